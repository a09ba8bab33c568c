"""Time and peak additional memory per pixel of a large photo. Each case runs in a new process."""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from PIL import Image

import tinct_embedded

# Megapixels, input format, operation, look count and output format.
CASES = [
    (6, "jpeg", "apply", 1, "jpeg"),
    (30, "jpeg", "apply", 1, "jpeg"),
    (120, "jpeg", "apply", 1, "jpeg"),
    (120, "jpeg", "suggest", 1, "jpeg"),
    (120, "jpeg", "suggest", 5, "jpeg"),
    (120, "jpeg", "suggest", 20, "jpeg"),
    *((24, format, "apply", 1, "jpeg") for format in ("png", "webp", "avif", "heic", "tiff")),
    *((24, "jpeg", "suggest", 2, format) for format in ("png", "webp", "avif", "heic", "tiff")),
]


def measure_case(path, operation, look_count, format):
    """Return the time and peak RSS of one call to a warm embedded client, including its input and output files."""
    warm_up_jpeg = io.BytesIO()
    Image.effect_noise((256, 256), 40).save(warm_up_jpeg, "JPEG")
    client = tinct_embedded.connect()
    recipe = client.suggest(warm_up_jpeg.getvalue(), 1, format=format)[0].recipe
    process, stop_event = psutil.Process(), threading.Event()
    baseline_rss = peak_rss = process.memory_info().rss

    def poll_peak_rss():
        nonlocal peak_rss
        while not stop_event.wait(0.002):
            peak_rss = max(peak_rss, process.memory_info().rss)

    threading.Thread(target=poll_peak_rss, daemon=True).start()
    start_time = time.perf_counter()
    if operation == "suggest":
        looks = client.suggest(path, int(look_count), format=format, max_edge=0)
    else:
        looks = [client.apply(path, recipe=recipe, format=format)]
    seconds = time.perf_counter() - start_time
    stop_event.set()
    pixel_count = looks[0].width * looks[0].height
    return {
        "width": looks[0].width,
        "height": looks[0].height,
        "nanoseconds_per_pixel": seconds / pixel_count * 1e9,
        "bytes_per_pixel": (peak_rss - baseline_rss) / pixel_count,
        "result_bytes_per_pixel": sum(len(look.image) for look in looks) / pixel_count,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?", help="a directory that contains large/*.jpg")
    parser.add_argument(
        "--measure", nargs=4, metavar=("FILE", "OPERATION", "COUNT", "FORMAT"), help="run a single case"
    )
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure_case(*arguments.measure)))
        return
    from benchmarks.sample_images import sample

    with tempfile.TemporaryDirectory() as temporary_directory:
        for megapixels, input_format, operation, look_count, format in CASES:
            width = int((megapixels * 1.5e6) ** 0.5)
            path = sample(
                arguments.photos, "scene", (width, megapixels * 10**6 // width), input_format, Path(temporary_directory)
            )
            command = [sys.executable, "-m", "benchmarks.memory", "--measure", path, operation, str(look_count), format]
            measurement = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            print(
                f"{megapixels:3} MP {input_format:4} {operation:7} -> {look_count:2} {format:4}: "
                f"{measurement['nanoseconds_per_pixel']:6.1f} ns/pixel, "
                f"{measurement['bytes_per_pixel']:4.1f} bytes/pixel, "
                f"of which the results are {measurement['result_bytes_per_pixel']:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
