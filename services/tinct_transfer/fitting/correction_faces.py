"""Adjusts a correction by the detected faces, which the network's training photos are too small to show.

Dark skin and underexposed light skin have the same colour. The whites of the eyes distinguish them, because their
reflectance does not depend on skin tone. L runs from 0 to 1 throughout.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct_transfer.colour_map.correction import Correction

EYE_COLUMNS, EYE_ROWS = (-0.5, 0.5), (-0.65, -0.15)  # from the centre of the detector's box, in its radii
EYE_QUANTILE = 0.997  # The whites of the eyes are the lightest few pixels of that region.
RESOLVED_WIDTH_RANGE_PX = (50, 70)  # In a narrower face, the whites of the eyes are averaged with the skin.
SHADED_EYE_RANGE = (0.4, 0.48)  # L of the eyes. Well-exposed headshots of dark skin have 0.5 or more.
LIT_EYE_RANGE = (0.44, 0.5)
DARK_SKIN_CONTRAST_RANGE = (1.45, 1.7)  # L of the eyes over L of the cheeks; light skin has about 1.2
SHADED_CHEEK_RANGE = (0.15, 0.21)  # darker than any well-exposed skin
BACKGROUND_QUANTILE = 0.85
BACKLIGHT_RANGE = (0.55, 0.8)  # L at that quantile of the photo. Below it, a dark face belongs to a low-key photo.
MAX_LIFT_STOPS = 1.3  # More shows noise, and flattens the background.
MAX_BRIGHTENED_CHEEK = 0.75  # L of well-exposed light skin
MIN_DARKENED_CHEEK = 0.65  # If a face is darker than this, a light background is not a sign of overexposure.


class Face(Protocol):
    """A face in the uncorrected photo."""

    @property
    def centre(self) -> tuple[float, float]:
        """The (x, y) centre of the detector's box, as fractions of the photo's width and height."""

    @property
    def radius(self) -> tuple[float, float]:
        """Half the width and height of the box, in the same units."""

    @property
    def lightness(self) -> float:
        """The median L of the cheeks."""


@dataclass(frozen=True)
class _FaceExposure:
    """What one face indicates about exposure. The weights run from 0 to 1."""

    shade_weight: float  # the evidence that the face has too little light
    dark_skin_weight: float  # the evidence that it is dark skin with enough light


def adjust_for_faces(correction: Correction, thumbnail: NDArray[np.uint8], faces: Sequence[Face]) -> Correction:
    """Return `correction` with an exposure that suits every face, and a shadow lift if every face is backlit.

    `thumbnail` is the (h, w, 4) sRGB image in which `faces` were detected.
    """
    if not faces:
        return correction
    exposures = [_measure_exposure(thumbnail, face) for face in faces]
    lightest_cheek = max(face.lightness for face in faces)
    dark_skin_weight = max(exposure.dark_skin_weight for exposure in exposures)

    max_stops = max(_compute_brightening_stops(lightest_cheek), 0) * (1 - dark_skin_weight)
    exposure_stops = min(correction.exposure_stops * (1 - dark_skin_weight), max_stops)
    if correction.exposure_stops < 0:
        exposure_stops = max(correction.exposure_stops, min(_compute_darkening_stops(lightest_cheek), 0))

    background = _compute_lightness_quantile(thumbnail[::8, ::8], BACKGROUND_QUANTILE)
    backlight_weight = float(np.interp(background, BACKLIGHT_RANGE, (0, 1)))
    lift_stops = MAX_LIFT_STOPS * backlight_weight * min(exposure.shade_weight for exposure in exposures)
    remaining_stops = max(lift_stops - max(exposure_stops, 0), 0)
    return replace(correction, exposure_stops=exposure_stops, shadow_lift_stops=remaining_stops)


def _measure_exposure(thumbnail: NDArray[np.uint8], face: Face) -> _FaceExposure:
    """Return the evidence from the cheeks of `face` and, if they are resolved, from its eyes."""
    height, width = thumbnail.shape[:2]
    left, right = (max(round((face.centre[0] + offset * face.radius[0]) * width), 0) for offset in EYE_COLUMNS)
    top, bottom = (max(round((face.centre[1] + offset * face.radius[1]) * height), 0) for offset in EYE_ROWS)
    eye_pixels = thumbnail[top:bottom, left:right]
    cheek_shade = float(np.interp(face.lightness, SHADED_CHEEK_RANGE, (1, 0)))
    if not eye_pixels.size:
        return _FaceExposure(cheek_shade, 0.0)
    eyes = _compute_lightness_quantile(eye_pixels, EYE_QUANTILE)
    resolution = np.interp(2 * face.radius[0] * width, RESOLVED_WIDTH_RANGE_PX, (0, 1))
    eye_shade = resolution * np.interp(eyes, SHADED_EYE_RANGE, (1, 0))
    contrast = np.interp(eyes / max(face.lightness, SHADED_CHEEK_RANGE[0]), DARK_SKIN_CONTRAST_RANGE, (0, 1))
    dark_skin_weight = contrast * np.interp(eyes, LIT_EYE_RANGE, (0, 1)) * (1 - cheek_shade)
    return _FaceExposure(max(cheek_shade, float(eye_shade)), float(dark_skin_weight))


def _compute_lightness_quantile(pixels: NDArray[np.uint8], quantile: float) -> float:
    """Return a quantile of the L of (h, w, 4) sRGB `pixels`."""
    lightness = np.sort(convert_pixels_to_lab(pixels)[0], axis=None)
    return float(lightness[round(quantile * (len(lightness) - 1))])


def _convert_lightness_to_luminance(lightness: float) -> float:
    """Return the relative luminance for an L above 0.08, and a small positive value below it."""
    return ((lightness + 0.16) / 1.16) ** 3


def _compute_brightening_stops(lightness: float) -> float:
    """Return the stops of linear gain, as in positive exposure, that map `lightness` to MAX_BRIGHTENED_CHEEK."""
    source, target = map(_convert_lightness_to_luminance, (lightness, MAX_BRIGHTENED_CHEEK))
    return math.log2(target / source)


def _compute_darkening_stops(lightness: float) -> float:
    """Return the stops of rational gain, as in negative exposure, that map `lightness` to MIN_DARKENED_CHEEK."""
    source, target = map(_convert_lightness_to_luminance, (min(lightness, 0.99), MIN_DARKENED_CHEEK))
    return math.log2(target / (1 - target) * (1 - source) / source)
