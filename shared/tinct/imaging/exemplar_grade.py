"""The grade of an exemplar: a fraction of its difference from a typical photo. L is in 0..1.

The rest of that difference is attributed to the exemplar's content. The grade does not depend on the photo that it
is applied to, so it does not move that photo towards the average.
"""

from dataclasses import replace

import numpy as np

from tinct.imaging.grade import CURVE_KNOTS, TINT_AXIS, WARM_AXIS, Grade, convert_matrices_to_bands
from tinct.imaging.style_statistics import StyleStatistics, compute_statistics
from tinct.runtime.array_types import Doubles, Flags, Floats

# Medians over the default catalog's corpus.
TYPICAL_MEAN = np.array([0.2, 3.9])  # of (a, b)
TYPICAL_DEVIATIONS = np.array([6.5, 11.5])  # root mean square of a and of b about TYPICAL_MEAN
TYPICAL_LIGHTNESS, TYPICAL_CONTRAST, TYPICAL_BLACK = 0.48, 0.22, 0.03  # mean L, its standard deviation, black point

KEY_FRACTION, KEY_RANGE = 0.35, (-0.07, 0.1)  # the shift of mid-grey; more changes the scene's time of day
BASE_CONTRAST, CONTRAST_GAIN, CONTRAST_RANGE = 0.25, 3.0, (0.05, 0.5)  # the weight of an S-curve
MAX_BLACK, MIN_WHITE = 0.15, 0.95  # beyond these, a matte look appears hazy
CHROMA_EXPONENT = 0.3  # of the ratio of deviations, of which content explains most
GAIN_RANGE = 0.8, 1.4  # along either principal axis
MAX_GAIN_RATIO = 1.3  # between the axes, which limits hue rotation to 8°
CAST_FRACTION = 0.55
WARMTH_RANGE, MAX_TINT = (-5.5, 9.0), 2.5  # real illuminants vary little in tint, and a cool cast harms skin first
NEUTRAL_CHROMA_SCALE = 15.0  # colours within about this chroma show a cast; more saturated ones show content
ZONE_CENTRES, ZONE_WIDTH = np.array([0.2, 0.5, 0.8]), 0.15  # shadows, midtones and highlights
ZONE_PRIOR_WEIGHT = 0.02  # a zone with a smaller fraction of near-neutral pixels has about the overall cast

MAX_MONOCHROME_EIGENVALUES = 1.0, 36.0  # a toned monochrome varies only along its own hue, and only slightly
WARM_TONING_HUES = np.radians([35.0, 76.0])  # toning in this range leaves faces with a plausible skin hue
MIN_WARM_TONING_COSINE = 0.5  # a hue within 60° of the centre of that range is clamped into it
MAX_WARM_TONING_CHROMA = 15.0  # a stronger sepia appears orange
MAX_OTHER_TONING_CHROMA = 5.0  # toning of any other hue stays too weak to discolour faces


def estimate_grades(styles: StyleStatistics) -> Grade:
    """Return the grades of a batch of k exemplars from their statistics, which give all three zones one tint."""
    offsets = styles.mean - TYPICAL_MEAN
    moments = styles.covariance + offsets[:, :, None] * offsets[:, None, :]
    values, vectors = np.linalg.eigh(moments / np.outer(TYPICAL_DEVIATIONS, TYPICAL_DEVIATIONS))
    gains = (values.clip(0) ** (CHROMA_EXPONENT / 2)).clip(*GAIN_RANGE)
    gains[:, 0] = np.maximum(gains[:, 0], gains[:, 1] / MAX_GAIN_RATIO)
    is_monochrome = detect_monochrome(styles)[:, None]
    matrices = (vectors * np.where(is_monochrome, 0, gains)[:, None, :]) @ vectors.swapaxes(-1, -2)
    hue_shifts, chroma_gains = convert_matrices_to_bands(matrices)
    casts = np.where(is_monochrome, limit_toning(styles.mean), _limit_casts(CAST_FRACTION * offsets))
    tints = casts[:, None].repeat(3, axis=1)
    curves = _estimate_tone_curves(styles)
    return Grade(curves, tints, hue_shifts, chroma_gains, np.zeros_like(hue_shifts), np.zeros(len(curves)))


def measure_grade(lab: Floats) -> Grade:
    """Return the grade of the exemplar with the (3, n) colours `lab`, with a separate tint for each zone."""
    statistics = compute_statistics(lab)
    grade = estimate_grades(statistics[None])[0]
    if grade.is_monochrome:
        return grade
    zone_means = measure_zone_colours(lab)
    return replace(grade, tints=_limit_casts(grade.tints + CAST_FRACTION * (zone_means - zone_means[1])))


def measure_zone_colours(lab: Floats) -> Doubles:
    """Return the mean (a, b), (3, 2), of the near-neutral shadows, midtones and highlights of `lab`, (3, n)."""
    distances = ((lab[0] - ZONE_CENTRES[:, None]) / ZONE_WIDTH) ** 2 + (np.hypot(*lab[1:]) / NEUTRAL_CHROMA_SCALE) ** 2
    weights = np.exp(-distances / 2) / lab.shape[1]
    zone_sums = np.einsum("zn,cn->zc", weights, lab[1:]) + ZONE_PRIOR_WEIGHT * lab[1:].astype(np.float64).mean(axis=1)
    return np.asarray(zone_sums / (weights.sum(axis=1, keepdims=True) + ZONE_PRIOR_WEIGHT))


def detect_monochrome(styles: StyleStatistics) -> Flags:
    """Return, (k,), whether each style is black and white or toned in a single hue."""
    return np.asarray((np.linalg.eigvalsh(styles.covariance) < MAX_MONOCHROME_EIGENVALUES).all(axis=-1))


def limit_toning(mean: Doubles) -> Doubles:
    """Return the (a, b) toning, (k, 2), for monochrome styles with the given `mean` chroma."""
    chroma, hue = np.hypot(*mean.T), np.arctan2(mean[:, 1], mean[:, 0])
    is_warm = np.cos(hue - WARM_TONING_HUES.mean()) > MIN_WARM_TONING_COSINE
    hue = np.where(is_warm, hue.clip(*WARM_TONING_HUES), hue)
    chroma = np.minimum(chroma, np.where(is_warm, MAX_WARM_TONING_CHROMA, MAX_OTHER_TONING_CHROMA))
    return np.stack([chroma * np.cos(hue), chroma * np.sin(hue)], axis=-1)


def _limit_casts(casts: Doubles) -> Doubles:
    warmth, tint = (casts @ WARM_AXIS).clip(*WARMTH_RANGE), MAX_TINT * np.tanh(casts @ TINT_AXIS / MAX_TINT)
    return np.asarray(np.outer(warmth, WARM_AXIS) + np.outer(tint, TINT_AXIS))


def _estimate_tone_curves(styles: StyleStatistics) -> Doubles:
    """Return (k, 17) curves: a gamma for the key, an S-curve for the contrast, then the black and white points."""
    black, white = styles.levels[:, :1], styles.levels[:, 1:]
    lightness = black + (white - black) * styles.luminance
    key = (KEY_FRACTION * (lightness.mean(axis=1, keepdims=True) - TYPICAL_LIGHTNESS)).clip(*KEY_RANGE)
    contrast = BASE_CONTRAST + CONTRAST_GAIN * (lightness.std(axis=1, keepdims=True) - TYPICAL_CONTRAST)
    curves = CURVE_KNOTS + 4 * key * CURVE_KNOTS * (1 - CURVE_KNOTS)
    curves += contrast.clip(*CONTRAST_RANGE) * (curves * curves * (3 - 2 * curves) - curves)
    black, white = (black - TYPICAL_BLACK).clip(0, MAX_BLACK), white.clip(MIN_WHITE, 1)
    return np.asarray(black + (white - black) * curves)
