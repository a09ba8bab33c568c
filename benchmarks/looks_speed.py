"""The speed of looks, relative to other libraries and to the JPEG codec in the same run."""

import argparse
import io
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
from color_matcher import ColorMatcher
from PIL import Image, ImageFilter, ImageOps

import tinct
from benchmarks.timing import time_interleaved
from tests.support.artifact_detection import compute_delta_e, sample_lab_colours
from tests.support.server_processes import ServerGroup
from tinct.photo import read_photo
from tinct.rpc import recipe_json
from tinct.runtime.environment import get_thread_count
from tinct.runtime.thread_pool import process_row_bands
from tinct_transfer.colour_map.recipe import parse_recipe_message
from tinct_transfer.rendering.renderer import render_recipe

FFMPEG_FRAME_COUNT = 10  # amortises the start-up time of the process


def encode_jpeg(image):
    """Encode with the settings that Tinct uses by default."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def decode_image(jpeg_data):
    image = Image.open(io.BytesIO(jpeg_data))
    image.load()
    return image


def print_comparison(workload, seconds, baseline_name, baseline_seconds, *, as_speed_up):
    ratio = (
        f"{baseline_seconds / seconds:.1f}× faster" if as_speed_up else f"{seconds / baseline_seconds:.2f}× the time"
    )
    print(f"{workload}: {seconds * 1000:.1f} ms; {baseline_name}: {baseline_seconds * 1000:.1f} ms; {ratio}")


def benchmark_five_looks(client, photos_directory):
    """Time `suggest` against color-matcher, cycling through six scenes and six portraits."""
    paths = [
        path
        for directory in ("scenes", "people")
        for path in sorted(photos_directory.glob(f"{directory}/*.jpg"))[::2][:6]
    ]
    jpeg_files = [encode_jpeg(ImageOps.fit(Image.open(path).convert("RGB"), (1024, 1024))) for path in paths]
    styles = sorted(photos_directory.glob("styles/*.jpg"))[::200][:5]
    exemplars = [np.asarray(ImageOps.fit(Image.open(path).convert("RGB"), (256, 256))) for path in styles]
    tinct_inputs, baseline_inputs = itertools.cycle(jpeg_files), itertools.cycle(jpeg_files)

    def run_color_matcher():
        pixels = np.asarray(decode_image(next(baseline_inputs)))
        results = (ColorMatcher().transfer(src=pixels, ref=exemplar, method="mkl") for exemplar in exemplars)
        return [encode_jpeg(Image.fromarray(result.clip(0, 255).astype(np.uint8))) for result in results]

    def run_codec():
        image = decode_image(next(baseline_inputs))
        return [encode_jpeg(image) for _ in exemplars]

    # color-matcher is not interleaved, because its BLAS threads busy-wait after it returns.
    tinct_seconds, codec_seconds = time_interleaved(
        lambda: client.suggest(next(tinct_inputs)), run_codec, rounds=5 * len(jpeg_files)
    )
    (baseline_seconds,) = time_interleaved(run_color_matcher, rounds=len(jpeg_files))
    print_comparison("five looks, 1024×1024, gRPC", tinct_seconds, "color-matcher", baseline_seconds, as_speed_up=True)
    print_comparison("the same", tinct_seconds, "one decode and five encodes", codec_seconds, as_speed_up=False)


def benchmark_large_photo(client, jpeg_data):
    recipe = client.suggest(jpeg_data)[0].recipe
    seconds, codec_seconds = time_interleaved(
        lambda: client.apply(jpeg_data, recipe=recipe), lambda: encode_jpeg(decode_image(jpeg_data)), rounds=11
    )
    print_comparison("one recipe, 24 MP, gRPC", seconds, "decode and encode", codec_seconds, as_speed_up=False)
    seconds, codec_seconds = time_interleaved(
        lambda: client.suggest(jpeg_data, max_edge=512), lambda: decode_image(jpeg_data), rounds=11
    )
    print_comparison("five 512 px previews, 24 MP, gRPC", seconds, "full decode", codec_seconds, as_speed_up=False)


def run_ffmpeg(frame_path, size, filters, *output):
    """Filter a raw frame. It is first made planar and 16-bit, for which lut3d has SIMD code."""
    source = ["-f", "rawvideo", "-pix_fmt", "rgba", "-s", "{}x{}".format(*size), "-i", frame_path]
    graph = ["-filter_threads", str(get_thread_count()), "-vf", ",".join(["format=gbrp16le", *filters])]
    return subprocess.run(["ffmpeg", "-v", "error", *source, *graph, *output], check=True, capture_output=True).stdout


def benchmark_rendering(client, jpeg_data, temporary_directory):
    """Time LUT rendering. Each baseline gets a prebuilt .cube file and equal threads; Tinct's time includes baking."""
    recipe_text = next(look.recipe for look in client.suggest(jpeg_data) if "black-and-white" not in look.tags)
    recipe = parse_recipe_message(recipe_json.parse_recipe(recipe_text))
    cube_path, frame_path = temporary_directory / "look.cube", temporary_directory / "frame.raw"
    cube_path.write_text(client.lut(recipe_text))
    source = read_photo(jpeg_data).pixels
    source.tofile(frame_path)
    height, width = source.shape[:2]
    tinct_output, ocio_output = np.empty_like(source), np.empty_like(source)

    table = ImageFilter.Color3DLUT(33, np.loadtxt(cube_path, skiprows=2, dtype=np.float32))
    transform = ocio.FileTransform(str(cube_path), interpolation=ocio.INTERP_TETRAHEDRAL)
    bit_depth = ocio.BIT_DEPTH_UINT8
    processor = ocio.Config.CreateRaw().getProcessor(transform)
    processor = processor.getOptimizedCPUProcessor(bit_depth, bit_depth, ocio.OPTIMIZATION_DEFAULT)

    def run_pillow(rows):
        Image.frombuffer("RGBX", (width, len(source[rows])), source[rows], "raw", "RGBX", 0, 1).filter(table)

    def run_opencolorio(rows):
        strides = 1, 4, 4 * width
        bands = (
            ocio.PackedImageDesc(array[rows], width, len(array[rows]), 4, bit_depth, *strides)
            for array in (source, ocio_output)
        )
        processor.apply(*bands)

    lut3d, loop = f"lut3d={cube_path}", f"loop={FFMPEG_FRAME_COUNT - 1}:1"
    seconds, *baseline_durations, with_lut_seconds, without_lut_seconds = time_interleaved(
        lambda: render_recipe(source, tinct_output, recipe, [], 1.0),
        lambda: process_row_bands(run_pillow, height, width),
        lambda: process_row_bands(run_opencolorio, height, width),
        lambda: run_ffmpeg(frame_path, (width, height), [loop, lut3d], "-f", "null", "-"),
        lambda: run_ffmpeg(frame_path, (width, height), [loop], "-f", "null", "-"),
        rounds=5,
    )
    baseline_durations.append((with_lut_seconds - without_lut_seconds) / FFMPEG_FRAME_COUNT)
    for name, baseline_seconds in zip(("Pillow", "OpenColorIO", "ffmpeg lut3d"), baseline_durations, strict=True):
        print_comparison("rendering alone, 12 MP", seconds, name, baseline_seconds, as_speed_up=True)

    raw = run_ffmpeg(frame_path, (width, height), [lut3d], "-f", "rawvideo", "-pix_fmt", "rgba", "-")
    for name, pixels in ("OpenColorIO", ocio_output), ("ffmpeg", np.frombuffer(raw, np.uint8).reshape(source.shape)):
        difference = compute_delta_e(sample_lab_colours(tinct_output[..., :3]), sample_lab_colours(pixels[..., :3]))
        print(f"the .cube file in {name}: mean ΔE {difference:.2f} from Tinct's render")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    photos_directory = parser.parse_args().photos
    smaller, larger = sorted(
        map(Image.open, photos_directory.glob("large/*.jpg")), key=lambda image: image.width * image.height
    )
    with (
        ServerGroup() as servers,
        tinct.Client(servers.start_service("all").address) as client,
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        benchmark_large_photo(client, encode_jpeg(larger))
        benchmark_rendering(client, encode_jpeg(smaller), Path(temporary_directory))
        benchmark_five_looks(client, photos_directory)


if __name__ == "__main__":
    main()
