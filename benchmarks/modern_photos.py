"""The time of a look on a 12 MP photo with wide gamut and a gain map, relative to a plain sRGB JPEG."""

import argparse
import functools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import tinct_embedded
from benchmarks.sample_images import sample
from benchmarks.timing import time_interleaved
from tests.support.hdr_file_builders import encode_ultra_hdr
from tests.support.image_file_builders import DISPLAY_P3, build_exif, build_rgb_profile, encode_file

SIZE = 4000, 3000


def build_cases(image):
    """Return (name, index of the baseline case, file, keywords of `apply`) for each case."""
    pixels, p3 = np.asarray(image), {"icc_profile": build_rgb_profile(DISPLAY_P3)}
    rotated, grey = {"exif": build_exif(Orientation=6)}, image.convert("L")
    plain = encode_file(pixels, "JPEG")
    return [
        ("sRGB JPEG", 0, plain, {}),
        ("sRGB JPEG, srgb and credits", 0, plain, {"colour_space": "srgb", "metadata": "credits"}),
        ("P3 JPEG", 0, encode_file(pixels, "JPEG", **p3), {}),
        ("P3 JPEG, grey gain map at 1/4", 0, encode_ultra_hdr(pixels, grey.reduce(4), **p3), {}),
        ("P3 JPEG, grey gain map at 1/2", 0, encode_ultra_hdr(pixels, grey.reduce(2), **p3), {}),
        ("P3 JPEG, RGB gain map at full size", 0, encode_ultra_hdr(pixels, pixels, **p3), {}),
        ("rotated sRGB JPEG", 6, encode_file(pixels, "JPEG", **rotated), {}),
        ("rotated P3 JPEG, grey gain map at 1/2", 6, encode_ultra_hdr(pixels, grey.reduce(2), **p3, **rotated), {}),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory that contains large/*.jpg")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        cases = build_cases(Image.open(sample(arguments.photos, "scene", SIZE, "jpeg", Path(directory))).convert("RGB"))
    with tinct_embedded.connect() as client:
        recipe = client.suggest(cases[0][2], 1)[0].recipe
        calls = (functools.partial(client.apply, data, recipe=recipe, **options) for _, _, data, options in cases)
        durations = time_interleaved(*calls, rounds=arguments.rounds)
    for (name, baseline_index, _, _), seconds in zip(cases, durations, strict=True):
        print(
            f"{name:40} {1000 * seconds:5.0f} ms, {seconds / durations[baseline_index]:.2f}× {cases[baseline_index][0]}"
        )


if __name__ == "__main__":
    main()
