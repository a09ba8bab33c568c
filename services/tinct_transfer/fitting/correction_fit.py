"""Estimates the correction of one photo.

A network gives the probability of each kind of damage, and its size if present. Each part of the correction fades in
with its probability, so a good photo gets exactly the identity.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_conversion import LINEAR_FROM_BYTE
from tinct_transfer.colour_map.correction import PARAMETER_RANGES, Correction
from tinct_transfer.fitting.correction_eligibility import compute_eligibility
from tinct_transfer.fitting.correction_faces import Face, adjust_for_faces
from tinct_transfer.fitting.correction_features import IMAGE_SIDE, compute_features, resize_for_features
from tinct_transfer.fitting.correction_network import Output, run_networks

# The probabilities between which each part fades in. A narrower range would make the result depend on JPEG noise.
# A cast needs the most evidence, because strong colour is often intended. Chosen on `benchmarks.looks_correction`.
GATE_RANGES = {
    Output.UNDEREXPOSURE_LOGIT: (0.5, 0.95),
    Output.OVEREXPOSURE_LOGIT: (0.3, 0.85),
    Output.CAST_LOGIT: (0.6, 0.95),
    Output.VEIL_LOGIT: (0.4, 0.9),
}
WARM_CAST_REDUCTION = 0.8  # Some warmth is part of the mood of lamplight and of a low sun; a blue cast seldom is.
MAX_BRIGHTENING_STOPS = 1.8  # More amplifies noise, and makes dusk look like day.
MAX_DARKENING_STOPS = 1.6  # More makes the border of a clipped area conspicuous.
# The mean sRGB level, 0..255, over which darkening fades in. A photo of average brightness is not overexposed.
OVEREXPOSED_LEVEL_RANGE = (140, 170)
# The same for white balance, after brightening. In a night scene the colour of the light is the subject.
NIGHT_LEVEL_RANGE = (22, 38)
DISPLAY_GAMMA = 2.2  # approximates sRGB, to convert stops into levels
# Under tungsten light the blue channel is nearly empty, and no gain restores it. The whole reduction of red would then
# turn orange into olive. It is scaled by the ratio of mean blue to mean green that the blue gain achieves.
BLUE_RATIO_RANGE = (0.3, 0.6)
MIN_RED_REDUCTION = 0.35


def fit_correction(thumbnail: NDArray[np.uint8], faces: Sequence[Face], *, has_alpha: bool = False) -> Correction:
    """Return the correction for a photo. It has no state, and uses no random numbers.

    Args:
        thumbnail: The uncorrected photo as (h, w, 4) sRGB, with an area of at most about 320 × 320 pixels.
        faces: The faces detected in `thumbnail`.
        has_alpha: Whether the fourth channel is alpha. If it is not, it is ignored.
    """
    if thumbnail.ndim != 3 or thumbnail.shape[2] != 4 or not thumbnail.size:
        raise ValueError(f"thumbnail has shape {thumbnail.shape}; expected (height, width, 4), not empty")
    image, transparency = _prepare_image(thumbnail, has_alpha=has_alpha)
    eligibility = compute_eligibility(thumbnail, image, transparency)
    if eligibility == 0:
        return Correction()
    correction = adjust_for_faces(_predict_correction(image), thumbnail, faces)
    return _scale_correction(correction, eligibility)


def _prepare_image(thumbnail: NDArray[np.uint8], *, has_alpha: bool) -> tuple[NDArray[np.uint8], float]:
    """Return the network's RGB image, composited over the mean visible colour, and 1 minus the mean alpha."""
    if not has_alpha:
        return np.asarray(cv2.cvtColor(_resize_thumbnail(thumbnail), cv2.COLOR_RGBA2RGB), np.uint8), 0.0
    premultiplied = _resize_thumbnail(np.asarray(cv2.cvtColor(thumbnail, cv2.COLOR_RGBA2mRGBA), np.uint8))
    *mean_colour, mean_alpha = cv2.mean(premultiplied)
    fill = (255 - premultiplied[..., 3:]) * (np.array(mean_colour) / max(mean_alpha, 1))
    return (premultiplied[..., :3] + fill).clip(0, 255).astype(np.uint8), 1 - mean_alpha / 255


def _resize_thumbnail(thumbnail: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return `resize_for_features` of `thumbnail`, in steps of 2, for which OpenCV's area filter is fastest."""
    square = cv2.resize(thumbnail, (4 * IMAGE_SIDE,) * 2, interpolation=cv2.INTER_LINEAR)
    half = cv2.resize(square, (2 * IMAGE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    return resize_for_features(np.asarray(half, np.uint8))


def _predict_correction(image: NDArray[np.uint8]) -> Correction:
    """Return the network's correction for an image from `_prepare_image`."""
    features, black_level = compute_features(image)
    outputs: list[float] = run_networks(features).tolist()
    gates = {
        logit: float(np.interp(0.5 + 0.5 * math.tanh(outputs[logit] / 2), probabilities, (0, 1)))
        for logit, probabilities in GATE_RANGES.items()
    }
    mean_level = float(image.mean())
    brightening_stops = gates[Output.UNDEREXPOSURE_LOGIT] * max(outputs[Output.BRIGHTENING_STOPS], 0)
    brightening_stops = min(brightening_stops, MAX_BRIGHTENING_STOPS)
    darkening_weight = gates[Output.OVEREXPOSURE_LOGIT] * np.interp(mean_level, OVEREXPOSED_LEVEL_RANGE, (0, 1))
    darkening_stops = min(darkening_weight * max(outputs[Output.DARKENING_STOPS], 0), MAX_DARKENING_STOPS)
    brightened_level = mean_level * 2 ** (brightening_stops / DISPLAY_GAMMA)
    cast_weight = gates[Output.CAST_LOGIT] * float(np.interp(brightened_level, NIGHT_LEVEL_RANGE, (0, 1)))
    red_stops, blue_stops = _limit_white_balance(
        image, cast_weight * outputs[Output.RED_GAIN_STOPS], cast_weight * outputs[Output.BLUE_GAIN_STOPS]
    )
    parameters = {
        "black_offset": gates[Output.VEIL_LOGIT] * min(outputs[Output.VEIL_FRACTION], 1) * black_level,
        "red_gain": 2**red_stops,
        "blue_gain": 2**blue_stops,
        "exposure_stops": brightening_stops - darkening_stops,
    }
    return Correction(**{name: float(np.clip(value, *PARAMETER_RANGES[name])) for name, value in parameters.items()})


def _limit_white_balance(image: NDArray[np.uint8], red_stops: float, blue_stops: float) -> tuple[float, float]:
    """Return the stops of the red and blue gains, reduced where they would remove warmth from `image`."""
    if blue_stops > 0:
        blue_stops *= WARM_CAST_REDUCTION
    if red_stops < 0:
        _, green, blue, _ = cv2.mean(LINEAR_FROM_BYTE[image[::2, ::2]])
        blue_ratio = blue * 2**blue_stops / max(green, float(LINEAR_FROM_BYTE[1]))
        red_stops *= float(np.interp(blue_ratio, BLUE_RATIO_RANGE, (MIN_RED_REDUCTION, WARM_CAST_REDUCTION)))
    return red_stops, blue_stops


def _scale_correction(correction: Correction, fraction: float) -> Correction:
    """Return the correction that is `fraction`, 0 to 1, of the way from the identity to `correction`."""
    return Correction(
        black_offset=correction.black_offset * fraction,
        red_gain=correction.red_gain**fraction,
        blue_gain=correction.blue_gain**fraction,
        exposure_stops=correction.exposure_stops * fraction,
        shadow_lift_stops=correction.shadow_lift_stops * fraction,
    )
