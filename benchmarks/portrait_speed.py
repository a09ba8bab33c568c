"""Warm portrait latency, from encoded input to encoded output: `python -m benchmarks.portrait_speed PHOTOS`."""

import io
import resource
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import tinct_embedded
from benchmarks.timing import time_interleaved
from tinct.rpc.call_context import CallContext
from tinct.v1.gateway_pb2 import StylizePortraitRequest
from tinct.v1.portrait_pb2 import RestyleRequest
from tinct_portrait.collection import builder
from tinct_portrait.service import PortraitService


def build_baseline_stacks(images):
    """Build five-band stacks and energies of float32 colour `images` with cv2.GaussianBlur, as the baseline."""
    for image in images:
        finer = image
        for sigma in 2, 4, 8, 16, 32:
            coarser = cv2.GaussianBlur(image, (0, 0), sigma)
            cv2.GaussianBlur((finer - coarser) ** 2, (0, 0), 2 * sigma)
            finer = coarser


def encode_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def transcode_jpeg(data):
    encode_jpeg(Image.open(io.BytesIO(data)))


def measure_peak_megabytes(collections_directory, data):
    """Return the peak resident memory of this process after one portrait, including the exemplars."""
    with tinct_embedded.connect(collections=collections_directory) as client:
        client.portrait(data, collection="54")
    if sys.platform == "linux":  # getrusage would report the parent's peak, which a child inherits
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def format_stage_times(collections_directory, data):
    service, seconds = PortraitService(collections_directory), defaultdict(list)
    for _ in range(6):
        call = CallContext()
        service.restyle(RestyleRequest(request=StylizePortraitRequest(photo=data, collection="54")), call)
        for name, _, elapsed_seconds in call.stages:
            seconds[name].append(elapsed_seconds)
    return ", ".join(f"{name} {np.median(elapsed_seconds) * 1e3:.0f}" for name, elapsed_seconds in seconds.items())


def main(photos_directory, collections_directory):
    london_paths = sorted((photos_directory / "headshots/london").glob("*.jpg"))
    for exemplar_count in 13, 54:
        start = time.perf_counter()
        builder.build_collection(
            london_paths[:exemplar_count], collections_directory / f"{exemplar_count}.collection", lambda *_: None
        )
    size_megabytes = (collections_directory / "54.collection").stat().st_size / 1e6
    print(f"Building 54 exemplars: {time.perf_counter() - start:.1f} s, {size_megabytes:.0f} MB")

    data, studio_image = london_paths[-1].read_bytes(), Image.open(london_paths[-1])
    images = [np.asarray(Image.open(path), np.float32) / 255 for path in london_paths[-2:]]
    casual_image = Image.open(photos_directory / "people/clic-000.jpg")
    jpegs_by_size = {
        "256 px": encode_jpeg(studio_image.resize((194, 256))),
        "12 MP": encode_jpeg(casual_image.resize((2830, 4240))),
        "24 MP": encode_jpeg(casual_image.resize((4000, 6000))),
        "24 MP, half length": encode_jpeg(Image.open(photos_directory / "large/craft-beer.jpg")),
    }
    with tinct_embedded.connect(collections=collections_directory) as client:
        render_portrait = partial(client.portrait, collection="54")
        baseline_seconds, seconds_54, seconds_13, paper_seconds, built_in_seconds = time_interleaved(
            partial(build_baseline_stacks, images),
            partial(render_portrait, data),
            partial(render_portrait, data, collection="13"),
            partial(render_portrait, data, method="paper"),
            partial(client.portrait, data),
            rounds=7,
        )
        print(f"OpenCV two-stack baseline: {baseline_seconds * 1e3:.0f} ms")
        print(
            f"1000×1320, 54 exemplars: {seconds_54 * 1e3:.0f} ms, {baseline_seconds / seconds_54:.1f}× faster"
            " (target 4×)"
        )
        print(
            f"  with 13: {seconds_13 * 1e3:.0f} ms, so 54 take {seconds_54 / seconds_13:.2f}× the time"
            " (target at most 2×)"
        )
        print(f"  method paper: {paper_seconds * 1e3:.0f} ms, {baseline_seconds / paper_seconds:.1f}× faster")
        print(f"  studio-light: {built_in_seconds * 1e3:.0f} ms, {baseline_seconds / built_in_seconds:.1f}× faster")
        print(f"  stages in ms: {format_stage_times(collections_directory, data)}")
        for name, file in jpegs_by_size.items():
            elapsed_seconds, codec_seconds = time_interleaved(
                partial(render_portrait, file), partial(transcode_jpeg, file), rounds=3
            )
            print(
                f"{name}: {elapsed_seconds * 1e3:.0f} ms; Pillow decode and encode alone: {codec_seconds * 1e3:.0f} ms"
            )
    for name, file in ("1000×1320", data), ("24 MP", jpegs_by_size["24 MP"]):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peak_megabytes = pool.submit(measure_peak_megabytes, collections_directory, file).result()
        print(f"Peak memory, {name}: {peak_megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(sys.argv[1]), Path(temporary_directory))
