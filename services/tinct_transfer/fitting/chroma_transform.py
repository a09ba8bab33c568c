"""The affine map from a photo's (a, b) distribution to a style's (Lee et al., Eq. 1-3).

Each public function fits one photo to a batch of k styles. Chroma is in CIELab units, and variance in their square.
"""

import numpy as np

from tinct.imaging.exemplar_grade import detect_monochrome, limit_toning
from tinct.imaging.grade import TINT_AXIS, WARM_AXIS
from tinct.imaging.style_statistics import StyleStatistics
from tinct.runtime.array_types import Doubles, Floats

MIN_CHROMA_VARIANCE = 7.5  # λr in Eq. 3. Below it, Eq. 2 amplifies the chroma noise of a near-grey image.
MIN_EIGENVALUE = 0.01  # Eq. 3 leaves the covariance of a sepia photo singular, and Eq. 2 needs its inverse
MAX_PAPER_GAIN = 70.0  # that inverse can otherwise give a matrix and an offset outside a recipe's valid range

# The limits on gain with which the natural method matches a reference.
MIN_GAIN, MAX_GAIN = 0.6, 1.6  # along either principal axis; a higher gain amplifies chroma noise
MAX_GAIN_RATIO = 1.6  # between the axes, which limits hue rotation to 14°
MAX_OUTPUT_CHROMA = 72.0  # lowers MAX_GAIN so that the photo's 95th-percentile chroma stays under this
SATURATED_PHOTO_MAX_GAIN = 1.15  # but not below this, so that a saturated photo can still gain some chroma

# Its limits on the colour cast, which is the offset added to grey.
MAX_WARM_CAST, MAX_COOL_CAST, MAX_TINT_CAST = 15.0, 11.0, 4.0  # real illuminants vary little in tint

# Its correction of blue skies that would shift to purple.
SKY_MIN_BLUE, SKY_BLUE_RAMP = 4, 20  # a colour's sky weight rises from 0 at b = −4 to 1 at b = −24
FULL_CORRECTION_SKY_FRACTION = 0.05  # the correction is scaled down in a photo with a lower mean sky weight
SKY_HUE_SLOPE = 0.3  # CIELab hue is not uniform in blue: at constant perceived hue, a falls this much per unit of b
MAX_SKY_RED_SHIFT = 1.0  # the tolerated increase in a, relative to that line
MAX_SKY_SHEAR = 0.3  # bounds the effect of the correction on other colours


def _clip_eigenvalues(
    matrix: Doubles, low: float | Doubles, high: float | Doubles = np.inf, *, power: float = 1
) -> Doubles:
    """Return the symmetric (..., 2, 2) `matrix` with its eigenvalues clipped, then raised to `power`."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * (values.clip(low, high) ** power)[..., None, :]) @ vectors.swapaxes(-1, -2))


def _compute_transport_matrix(source: Doubles, target: Doubles, min_eigenvalue: float) -> Doubles:
    """Return T of Eq. 2, the linear map from the covariance `source` to `target` with the least displacement."""
    root = _clip_eigenvalues(source, min_eigenvalue, power=0.5)
    inverse_root = _clip_eigenvalues(source, min_eigenvalue, power=-0.5)
    return inverse_root @ _clip_eigenvalues(root @ target @ root, 0, power=0.5) @ inverse_root


def fit_paper_transforms(source: StyleStatistics, styles: StyleStatistics) -> tuple[Doubles, Doubles]:
    """Return the matrices, (k, 2, 2), and the offsets, (k, 2), of Eq. 1."""
    covariance = source.covariance.copy()
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), MIN_CHROMA_VARIANCE))
    matrix = _compute_transport_matrix(covariance, styles.covariance, MIN_EIGENVALUE)
    matrix = _clip_eigenvalues(matrix, 0, MAX_PAPER_GAIN)
    return matrix, styles.mean - matrix @ source.mean


def fit_natural_transforms(
    source: StyleStatistics, styles: StyleStatistics, lab_samples: Floats
) -> tuple[Doubles, Doubles]:
    """Return the matrices, (k, 2, 2), and the offsets, (k, 2), of Eq. 1 with limited gain and cast.

    `lab_samples` is a (3, n) sample of the photo. A monochrome style gets a zero matrix, and its toning as the offset.
    """
    chroma_p95 = np.sort(np.hypot(*lab_samples[1:]))[lab_samples.shape[1] * 19 // 20]
    max_gain = np.clip(MAX_OUTPUT_CHROMA / max(chroma_p95, 1), SATURATED_PHOTO_MAX_GAIN, MAX_GAIN)
    matrix = _compute_transport_matrix(source.covariance, styles.covariance, MIN_CHROMA_VARIANCE)
    matrix = _clip_eigenvalues(matrix, MIN_GAIN, max_gain)
    mean_gain = np.sqrt(np.linalg.det(matrix))[:, None]
    matrix = _clip_eigenvalues(matrix, mean_gain / MAX_GAIN_RATIO**0.5, mean_gain * MAX_GAIN_RATIO**0.5)
    offset = _limit_colour_cast(styles.mean - matrix @ source.mean)
    matrix[:, 0, 1] += _compute_sky_shear(matrix, offset, lab_samples)
    is_monochrome = detect_monochrome(styles)[:, None]
    return np.where(is_monochrome[..., None], 0, matrix), np.where(is_monochrome, limit_toning(styles.mean), offset)


def _limit_colour_cast(cast: Doubles) -> Doubles:
    """Limit the (k, 2) `cast` to the range of daylight. Mean matching alone makes the greys of a green scene purple."""
    warmth = (cast @ WARM_AXIS).clip(-MAX_COOL_CAST, MAX_WARM_CAST)
    tint = MAX_TINT_CAST * np.tanh(cast @ TINT_AXIS / MAX_TINT_CAST)
    return np.asarray(np.outer(warmth, WARM_AXIS) + np.outer(tint, TINT_AXIS))


def _compute_sky_shear(matrix: Doubles, offset: Doubles, lab_samples: Floats) -> Doubles:
    """Return the Δa per unit of input b, (k,) in 0..MAX_SKY_SHEAR, that keeps blues from shifting to purple."""
    sky_weights = ((-lab_samples[2] - SKY_MIN_BLUE) / SKY_BLUE_RAMP).clip(0, 1)
    if not sky_weights.any():
        return np.zeros(len(matrix))
    sky_chroma = np.average(lab_samples[1:], axis=1, weights=sky_weights)
    shift = matrix @ sky_chroma + offset - sky_chroma
    excess_red = shift[:, 0] + SKY_HUE_SLOPE * shift[:, 1].clip(min=0) - MAX_SKY_RED_SHIFT
    correction_weight = min(1, sky_weights.mean() / FULL_CORRECTION_SKY_FRACTION)
    shear: Doubles = (excess_red / -sky_chroma[1]).clip(0, MAX_SKY_SHEAR) * correction_weight
    return shear
