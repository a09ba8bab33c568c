"""The irises and scleras of a face."""

from dataclasses import dataclass

import cv2
import numpy as np

from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.runtime.array_types import Doubles, Floats, f32
from tinct_portrait.face.aligned_face import compute_relative_chroma
from tinct_portrait.imaging.filters import apply_smoothstep, blur_image, to_float32
from tinct_portrait.imaging.geometry import ImagePyramid, Transform, make_translation

# The mesh vertices along the eyelids. The first and the ninth of each eye are its corners.
EYELID_VERTICES = (
    [33, 7, 163, 144, 145, 153, 154, 155, 133, 173, 157, 158, 159, 160, 161, 246],
    [263, 249, 390, 373, 374, 380, 381, 382, 362, 398, 384, 385, 386, 387, 388, 466],
)
IRIS_RADIUS = 18  # in frame pixels: an iris is 11.7 mm wide in nearly everyone, and the eyes are 63 mm apart
IRIS_PATCH_EDGE = 40
SEARCH_SIZE = (128, 80)  # of the patch around an eye, in frame pixels
MAX_IRIS_OFFSET = (24, 6)  # from the middle of the eye opening
SCLERA_QUANTILES = (0.7, 0.95)  # of L inside the eye opening; brighter pixels are reflections
SCLERA_CHROMA_QUANTILE = 0.2  # low, because contamination by the eyelids only increases a and b
IRIS_CONTRAST_RAMP = (0.16, 0.3)  # relative L between iris and sclera; it is lower behind tinted lenses
OPENING_HEIGHT_RAMP = (12, 20)  # in frame pixels; a narrower eye is closed or squinting


@dataclass(frozen=True)
class Eye:
    """One eye. Patches are (IRIS_PATCH_EDGE, IRIS_PATCH_EDGE) in frame pixels, centred on the iris."""

    to_patch: Transform  # from the photo
    lightness: Floats  # L from 0 to 1
    iris_mask: Floats  # the part of the iris that the eyelids leave visible, from 0 to 1
    confidence: float  # from 0 to 1: that an open eye is visible
    sclera_lightness: float
    sclera_chroma: Floats  # (2,): relative a and b


def locate_eyes(pyramid: ImagePyramid, to_frame: Transform, vertices: Doubles) -> list[Eye]:
    """Return both eyes of the face whose mesh has `vertices` (468, 3), in frame pixels."""
    return [_locate_eye(pyramid, to_frame, vertices[indices, :2]) for indices in EYELID_VERTICES]


def _locate_eye(pyramid: ImagePyramid, to_frame: Transform, eyelid: Doubles) -> Eye:
    centre = np.divide(SEARCH_SIZE, 2).astype(int)
    offset = centre - eyelid.mean(axis=0)
    to_search_patch = make_translation(*offset) @ to_frame
    lab = convert_pixels_to_lab(pyramid.sample_view(to_search_patch, SEARCH_SIZE))
    opening = np.zeros(lab.shape[1:], f32)
    cv2.fillPoly(opening, [np.round(eyelid + offset - 0.5).astype(np.int32)], 1)
    opening[centre[1], centre[0]] = 1

    samples = lab[:, opening > 0]
    first, last = np.multiply(SCLERA_QUANTILES, samples.shape[1]).astype(int)
    sclera = samples[:, np.argsort(samples[0])[first : last + 1]]
    sclera_lightness = float(np.median(sclera[0]))

    # The iris is the disc with the most darkness inside the opening.
    coordinates = np.arange(IRIS_PATCH_EDGE) + 0.5 - IRIS_PATCH_EDGE / 2
    disc = apply_smoothstep(np.hypot(coordinates, coordinates[:, None]), IRIS_RADIUS + 1, IRIS_RADIUS - 2)
    darkness = to_float32((np.quantile(samples[0], 0.55) - lab[0]) * opening)
    start = centre - MAX_IRIS_OFFSET - IRIS_PATCH_EDGE // 2
    end = centre + MAX_IRIS_OFFSET + IRIS_PATCH_EDGE // 2
    scores = cv2.matchTemplate(darkness[start[1] : end[1], start[0] : end[0]], disc, cv2.TM_CCORR)
    left, top = start + cv2.minMaxLoc(scores)[3]
    patch = np.s_[top : top + IRIS_PATCH_EDGE, left : left + IRIS_PATCH_EDGE]
    iris_mask = disc * apply_smoothstep(blur_image(opening, 1.5), 0.4, 0.9)[patch]

    iris_lightness = np.average(lab[0][patch], weights=iris_mask + 1e-9)
    contrast = (sclera_lightness - iris_lightness) / (sclera_lightness + 0.16)
    opening_height = opening.sum(axis=0).max()
    return Eye(
        make_translation(-left, -top) @ to_search_patch,
        to_float32(lab[0][patch]),
        iris_mask,
        float(apply_smoothstep(contrast, *IRIS_CONTRAST_RAMP) * apply_smoothstep(opening_height, *OPENING_HEIGHT_RAMP)),
        sclera_lightness,
        to_float32(np.quantile(compute_relative_chroma(sclera), SCLERA_CHROMA_QUANTILE, axis=1)),
    )
