"""How much of a photographer's style arrives, and how much alignment and the MRF contribute to that."""

import dataclasses
import io
from collections import defaultdict
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from benchmarks.portrait_fidelity import BenchmarkPortrait
from tinct_portrait.collection import builder
from tinct_portrait.imaging.geometry import FRAME_SIZE, fit_frame_transform, transform_points

BAND_SIGMAS = (2, 4, 8, 16, 32)
FLATTENING_SIGMA = 0.06  # in face widths
RETAINED_DETAIL, RETAINED_SHADING, FLAT_LIGHTNESS = 0.55, 0.25, 62


def measure_face(portrait, pixels):
    """Return the RMS of L in five difference-of-Gaussian bands and its 95th percentile, inside the aligned face."""
    transform = fit_frame_transform(portrait.subject.mesh_landmarks)
    aligned = cv2.warpAffine(pixels[..., :3], transform[:2], FRAME_SIZE, borderMode=cv2.BORDER_REPLICATE)
    lightness = cv2.cvtColor(aligned[250:1100, 130:830].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[..., 0]
    outline = cv2.convexHull((transform_points(portrait.subject.mesh_landmarks, transform) - (130, 250)).astype("i4"))
    is_face = cv2.fillConvexPoly(np.zeros(lightness.shape, np.uint8), outline, 1) > 0
    levels = [lightness, *(cv2.GaussianBlur(lightness, (0, 0), sigma) for sigma in BAND_SIGMAS)]
    contrasts = [np.sqrt(np.mean((finer - coarser)[is_face] ** 2)) for finer, coarser in pairwise(levels)]
    return [*contrasts, np.percentile(lightness[is_face], 95)]


def report_style_strength(client, name, exemplar_paths, input_paths, write_contact_sheet):
    """Print the median of `measure_face` over the results against that over the exemplars."""
    exemplars = [BenchmarkPortrait(path, max_edge=0) for path in exemplar_paths]
    expected = np.median([measure_face(exemplar, exemplar.photo.pixels) for exemplar in exemplars], axis=0)
    measures, sheet_images = [], []
    for path in input_paths:
        portrait = BenchmarkPortrait(path, max_edge=0)
        result = np.asarray(Image.open(io.BytesIO(client.portrait(path, name).image)))
        measures.append(measure_face(portrait, result))
        sheet_images += [portrait.photo.pixels[..., :3], result]
    write_contact_sheet(name, sheet_images, 8)
    actual = np.median(measures, axis=0)
    bands = ", ".join(f"{ratio:.0%}" for ratio in actual[:5] / expected[:5])
    total = np.linalg.norm(actual[:5]) / np.linalg.norm(expected[:5])
    print(f"{name}: local contrast {total:.0%} of the exemplars' (target 85 to 115%); by band {bands}")
    print(f"  highlights at L {actual[5]:.0f} against {expected[5]:.0f} (target within 8)")


def flatten_face(portrait):
    """Return the RGBA of a studio photo whose face has lost most of its light and about half of its contrast."""
    lab = cv2.cvtColor(portrait.photo.pixels[..., :3].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lightness, width = lab[..., 0].copy(), portrait.subject.width_px
    smooth = cv2.GaussianBlur(lightness, (0, 0), FLATTENING_SIGMA * width)
    flat = FLAT_LIGHTNESS + RETAINED_SHADING * (smooth - FLAT_LIGHTNESS) + RETAINED_DETAIL * (lightness - smooth)
    x, y = (np.mgrid[: lab.shape[1], : lab.shape[0]].T - portrait.subject.mesh_landmarks.mean(axis=0)).transpose(
        2, 0, 1
    )
    lab[..., 0] += np.clip((0.85 - np.hypot(x * 1.25, y) / width) / 0.2, 0, 1) * (flat - lightness)
    return cv2.cvtColor(cv2.convertScaleAbs(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), alpha=255), cv2.COLOR_RGB2RGBA)


def report_ablation(name, exemplar_paths, temporary_directory, write_contact_sheet):
    """Flatten every third exemplar, restyle it from the others, and print the face PSNR against the original."""
    other_paths = [path for index, path in enumerate(exemplar_paths) if index % 3]
    collection = builder.build_collection(other_paths, temporary_directory / ".ablation", lambda *_: None)
    variants = {
        "the style alone": (dataclasses.replace(collection, exemplars=None), {}),
        "with landmark alignment": (collection, {"use_flow": False, "use_patch_selection": False}),
        "with SIFT flow": (collection, {"use_patch_selection": False}),
        "with patch selection": (collection, {"use_pairwise_term": False}),
        "with the pairwise term": (collection, {}),
    }
    scores, sheet_images = defaultdict(list), []
    for path in exemplar_paths[::3]:
        portrait = BenchmarkPortrait(path)
        pixels, reference = flatten_face(portrait), portrait.sample_aligned(portrait.photo.pixels)
        results = {"the flattened input": portrait.sample_aligned(pixels)}
        results |= {
            label: portrait.render_restyled(one, pixels, **options) for label, (one, options) in variants.items()
        }
        is_face = portrait.aligned_face.draw_hull_mask(portrait.aligned_face.landmarks) > 0
        for label, result in results.items():
            scores[label].append(peak_signal_noise_ratio(reference[is_face], result[is_face], data_range=1))
        sheet_images += [(255 * image).astype(np.uint8) for image in (*results.values(), reference)]
    write_contact_sheet(f"{name}-ablation", sheet_images, len(scores) + 1)
    print("  face PSNR in dB:", "; ".join(f"{label} {np.mean(values):.2f}" for label, values in scores.items()))
