"""The error that the correction leaves on damaged photos and adds to undamaged ones, with contact sheets."""

import argparse
import io
import itertools
import time
from dataclasses import astuple
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage.color import rgb2lab

from tinct.photo import Photo
from tinct_transfer.colour_map.correction import apply_correction
from tinct_transfer.fitting.correction_fit import fit_correction
from tinct_transfer.fitting.face_regions import find_face_regions
from tinct_transfer.fitting.photo_analysis import create_thumbnail

# The gains and the veil level of each damage, in linear RGB. Their mean ΔE without a correction is about 16.4.
DAMAGES = {
    "1.5 stops down": ((2**-1.5,) * 3, 0.0),
    "warm cast": ((1.35, 1.0, 0.55), 0.0),
    "cool cast": ((0.65, 1.0, 1.5), 0.0),
    "veil": ((1.0, 1.0, 1.0), 0.11),
}
# These photos in scenes/ have real faults, so the correction should change them. The report has a row without them.
FAULTY_PREFIXES = ("backlit-", "misexposed-")
MAX_EDGE_PX = 640
SAMPLE_STRIDE = 5  # ΔE is measured on every fifth pixel of every fifth row
TILE_SIZE = 260, 200
LABEL_HEIGHT_PX = 14
PAIRS_PER_ROW, PAIRS_PER_SHEET = 3, 15


def read_pixels(path, max_edge=MAX_EDGE_PX):
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    image.thumbnail((max_edge, max_edge))
    return np.asarray(image)


def decode_srgb(pixels):
    levels = np.arange(256) / 255
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4).astype(np.float32)[pixels]


def encode_srgb(linear):
    linear = linear.clip(0, 1)
    encoded = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (encoded * 255).round().astype(np.uint8)


def damage_pixels(pixels, gains, veil_level, strength=1.0):
    """Return `pixels` with gains and a veil. `strength` scales the veil level and the logarithm of the gains."""
    linear = decode_srgb(pixels) * np.float32(gains) ** strength
    return encode_srgb(linear + veil_level * strength * (1 - linear))


def collect_evidence(pixels):
    """Return the thumbnail and the faces that the service would pass to `fit_correction`."""
    rgba = np.asarray(Image.fromarray(pixels).convert("RGBA"))
    small = create_thumbnail(Photo(rgba, has_alpha=False, full_size=pixels.shape[1::-1]))
    return small, find_face_regions(small, is_natural=True)


def estimate_correction(pixels):
    return fit_correction(*collect_evidence(pixels))


def render_correction(correction, pixels):
    corrected = apply_correction(correction, decode_srgb(pixels).reshape(-1, 3).T)
    return encode_srgb(corrected.T.reshape(pixels.shape))


def subsample_pixels(pixels):
    return pixels[::SAMPLE_STRIDE, ::SAMPLE_STRIDE]


def compute_delta_e(first, second):
    return np.linalg.norm(rgb2lab(first) - rgb2lab(second), axis=-1).mean()


def measure_errors(pixels, strength):
    """Return (2, 1 + len(DAMAGES)) ΔE from `pixels`: before and after correction, for the photo and each damage."""
    expected, errors = subsample_pixels(pixels), []
    for source in [pixels, *(damage_pixels(pixels, *damage, strength) for damage in DAMAGES.values())]:
        sample = subsample_pixels(source)
        corrected = render_correction(estimate_correction(source), sample)
        errors.append((compute_delta_e(sample, expected), compute_delta_e(corrected, expected)))
    return np.transpose(errors)


def report_errors(paths, strength):
    errors = np.array([measure_errors(read_pixels(path), strength) for path in paths])
    is_good = np.array([not path.name.startswith(FAULTY_PREFIXES) for path in paths])
    print("| photos | | undamaged | damaged |", " | ".join(DAMAGES), "|")
    print("|---" * (4 + len(DAMAGES)) + "|")
    for group, rows in ("all", errors), ("without real faults", errors[is_good]):
        for system, (undamaged, *damaged) in zip(("no change", "corrected"), rows.mean(axis=0), strict=True):
            figures = " | ".join(f"{error:.1f}" for error in (undamaged, np.mean(damaged), *damaged))
            print(f"| {group} ({len(rows)}) | {system} | {figures} |")


def report_stability(paths):
    """Print the ΔE between the corrections fitted to a photo and to a copy of 400 px at JPEG quality 50."""
    differences = []
    for path in paths:
        pixels, file = read_pixels(path, max_edge=2048), io.BytesIO()
        Image.fromarray(read_pixels(path, max_edge=400)).save(file, "JPEG", quality=50)
        corrections = estimate_correction(pixels), estimate_correction(read_pixels(file))
        differences.append(compute_delta_e(*(render_correction(c, subsample_pixels(pixels)) for c in corrections)))
    worst_name = paths[np.argmax(differences)].name
    print(f"smaller, coarser copy: mean ΔE {np.mean(differences):.2f}, maximum {max(differences):.1f} ({worst_name})")


def report_skin_lightening(paths):
    """Print the largest increase in cheek L over well-exposed headshots."""
    increases = []
    for path in paths:
        pixels = read_pixels(path)
        small, faces = collect_evidence(pixels)
        corrected = measure_face_lightness(render_correction(fit_correction(small, faces), small[..., :3]), faces)
        increases.extend(corrected - measure_face_lightness(small[..., :3], faces))
    print(f"cheek L of {len(increases)} headshots: changes from {min(increases):+.1f} to {max(increases):+.1f}")


def measure_face_lightness(pixels, faces):
    """Return the median L, 0..100, of the central half of each face's box."""
    size, medians = np.array(pixels.shape[1::-1]), []
    for face in faces:
        corners = (np.array(face.centre) + np.outer([-0.5, 0.5], face.radius)) * size
        (left, top), (right, bottom) = corners.astype(int).clip(0)
        medians.append(np.median(rgb2lab(pixels[top:bottom, left:right])[..., 0]))
    return np.array(medians)


def report_cpu_time(paths):
    durations = []
    for path in paths:
        evidence = collect_evidence(read_pixels(path))
        start = time.thread_time()
        fit_correction(*evidence)
        durations.append(1000 * (time.thread_time() - start))
    print(f"CPU time of fit_correction: median {np.median(durations):.2f} ms, maximum {max(durations):.2f} ms")


def write_sheets(paths, output_directory, name):
    """Write each photo beside its correction, labelled with the parameters."""
    width, height = TILE_SIZE[0], TILE_SIZE[1] + LABEL_HEIGHT_PX
    for sheet_index, batch in enumerate(itertools.batched(paths, PAIRS_PER_SHEET, strict=False)):
        sheet = Image.new("RGB", (2 * width * PAIRS_PER_ROW, height * -(-len(batch) // PAIRS_PER_ROW)), "grey")
        for index, path in enumerate(batch):
            pixels = read_pixels(path)
            correction = estimate_correction(pixels)
            original = np.asarray(ImageOps.contain(Image.fromarray(pixels), (width - 4, TILE_SIZE[1])))
            left, top = index % PAIRS_PER_ROW * 2 * width, index // PAIRS_PER_ROW * height
            sheet.paste(Image.fromarray(np.hstack([original, render_correction(correction, original)])), (left, top))
            label = "{}  black {:.3f}  red {:.2f}  blue {:.2f}  exposure {:+.2f}  lift {:.2f}"
            ImageDraw.Draw(sheet).text((left, top + TILE_SIZE[1]), label.format(path.stem, *astuple(correction)))
        sheet.save(output_directory / f"correction-{name}-{sheet_index}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--output-directory", type=Path, default=Path("out"))
    parser.add_argument("--strength", type=float, default=1.0, help="scales every damage")
    arguments = parser.parse_args()
    scenes, people, flawed, headshots = (
        sorted((arguments.photos / name).glob("*.jpg")) for name in ("scenes", "people", "flawed", "headshots/london")
    )
    report_errors(scenes + people, arguments.strength)
    report_stability(scenes + people + flawed)
    report_skin_lightening(headshots)
    report_cpu_time(people)
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    write_sheets(flawed, arguments.output_directory, "flawed")


if __name__ == "__main__":
    main()
