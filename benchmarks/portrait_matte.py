"""The matte's accuracy, confidence and CPU time: `python -m benchmarks.portrait_matte PHOTOS [OUTPUT_DIRECTORY]`.

PHOTOS holds people-masked/ and people/. With OUTPUT_DIRECTORY, the cut-outs of people/ are saved for inspection.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tinct import photo
from tinct_portrait.face.subject_detection import find_faces
from tinct_portrait.imaging.filters import get_image_size
from tinct_portrait.imaging.geometry import ImagePyramid, invert_transform, make_scaling, warp_image
from tinct_portrait.matting.estimation import estimate_matte
from tinct_portrait.matting.spill_suppression import unmix_foreground

RELEASE_1_ERROR = 0.01556  # the mean error of version 1.0's matte, by the same measure
LARGE_ERROR = 0.02


def cut_out(pixels, matte):
    """Return (h, w, 4) of unmixed colour and alpha, from 0 to 1, for the photo of `matte`."""
    size, colours = get_image_size(pixels), pixels[..., :3] / np.float32(255)
    line = warp_image(matte.alpha_coefficients, invert_transform(matte.transform), size)
    alpha = np.clip(1.03 * ((line[..., :3] * colours).sum(axis=2) + line[..., 3]) - 0.01, 0, 1)  # as rendered
    to_photo = invert_transform(matte.transform) @ make_scaling(
        *np.divide(get_image_size(matte.alpha), get_image_size(matte.foreground))
    )
    planes = np.ascontiguousarray(colours.reshape(-1, 3).T)
    sides = (warp_image(side, to_photo, size).ravel() for side in (matte.foreground, matte.background))
    unmix_foreground(planes, alpha.ravel(), *sides)
    return np.dstack([planes.T.reshape(colours.shape), alpha])


def process_photo(path):
    """Return the cut-out of the photo at `path`, its confidence, and the CPU seconds of `estimate_matte`."""
    source = photo.read_photo(path.read_bytes(), photo.Limits())
    pyramid = ImagePyramid(source)
    people = find_faces(pyramid)
    start = time.process_time()
    matte = estimate_matte(pyramid, max(people, key=lambda person: person.width_px), people)
    cpu_seconds = time.process_time() - start
    return cut_out(source.pixels, matte), matte.confidence, cpu_seconds


def measure_error(alpha, mask_path):
    """Return the fraction of the reference mask's pixels at which `alpha`, thresholded at 0.5, differs from it."""
    expected = np.asarray(Image.open(mask_path).convert("L")) > 127
    return np.mean((cv2.resize(alpha, get_image_size(expected), interpolation=cv2.INTER_AREA) > 0.5) != expected)


def main(photos, output_directory=None):
    errors, durations = [], []
    for path in sorted((photos / "people-masked").glob("*.jpg")):
        rgba, _, cpu_seconds = process_photo(path)
        errors.append(measure_error(rgba[..., 3], path.parent / "masks" / f"{path.stem}.png"))
        durations.append(cpu_seconds)
    error, large_count = np.mean(errors), np.count_nonzero(np.array(errors) > LARGE_ERROR)
    print(f"Wrong pixels in {len(errors)} photos: {error:.2%}; {large_count} photos over {LARGE_ERROR:.0%}")
    print(f"  {1 - error / RELEASE_1_ERROR:.0%} fewer than version 1.0's {RELEASE_1_ERROR:.2%} (target 25%)")
    print(f"Median CPU time: {np.median(durations) * 1e3:.0f} ms")

    confidences = {}
    for path in sorted((photos / "people").glob("*.jpg")):
        rgba, confidences[path.stem], _ = process_photo(path)
        if output_directory:
            output_directory.mkdir(parents=True, exist_ok=True)
            image = Image.fromarray((255 * rgba).round().astype(np.uint8))
            image.save(output_directory / f"{path.stem}.png", compress_level=1)
    ranking = sorted(confidences, key=confidences.get)
    print("Confidence, lowest first:", ", ".join(f"{name} {confidences[name]:.2f}" for name in ranking))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
