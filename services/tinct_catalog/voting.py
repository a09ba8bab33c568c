"""Each photo of a cluster votes for the styles that resemble it (Lee et al., section 5.2)."""

import numpy as np

from tinct.imaging.style_statistics import PERCENTILES, StyleStatistics
from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import cast_bits_to_float, compile_inline, compile_kernel
from tinct.runtime.thread_pool import map_parallel
from tinct_selector.catalog import Corpus

LUMINANCE_SCALE = 0.005  # λl, on the mean squared difference: on the sum, one photo decides each cluster
CHROMA_SCALE = 0.05  # λc
MEAN_OFFSET = 1.0  # ε
VARIANCE_FLOOR = 1.0  # added to both variances, since a black-and-white photo has a singular covariance
PERCENTILE_COUNT = len(PERCENTILES)
LUMINANCE_OFFSET = 6  # the index of the first luminance percentile in a feature row


def count_votes(corpus: Corpus, styles: StyleStatistics) -> Floats:
    """Return the votes of Eq. 9, (clusters, styles) float32. Each is a sum of per-photo similarities in (0, 1]."""
    style_features = np.ascontiguousarray(_build_feature_rows(styles).T)
    clusters = np.split(corpus.statistics, np.cumsum(corpus.sizes)[:-1])
    return np.array(
        map_parallel(
            lambda rows: _sum_similarities(_build_feature_rows(StyleStatistics.from_rows(rows)), style_features),
            clusters,
        ),
        f32,
    )


def _build_feature_rows(statistics: StyleStatistics) -> Floats:
    """Return (n, 38) float32: mean a and b, covariance aa, ab and bb (CIELab units), |Σ|^¼, and 32 percentiles."""
    covariance = statistics.covariance + VARIANCE_FLOOR * np.eye(2)
    aa, bb = covariance[:, 0, 0], covariance[:, 1, 1]
    max_covariance = np.sqrt(aa * bb - VARIANCE_FLOOR**2)  # float16 rounding can take a singular covariance past this
    ab = covariance[:, 0, 1].clip(-max_covariance, max_covariance)
    return np.column_stack([statistics.mean, aa, ab, bb, (aa * bb - ab**2) ** 0.25, statistics.luminance]).astype(f32)


@compile_inline
def _compute_negative_exp(x: np.float32) -> np.float32:
    """Return e^-x for x ≥ 0, to six digits and no less than 2^-100, in a form that vectorises."""
    base2_exponent = min(x * f32(np.log2(np.e)), f32(100))
    integer_part: np.float32 = np.rint(base2_exponent)
    remainder = (integer_part - base2_exponent) * f32(np.log(2))
    series = f32(1) + remainder * (
        f32(1)
        + remainder * (f32(1 / 2) + remainder * (f32(1 / 6) + remainder * (f32(1 / 24) + remainder * f32(1 / 120))))
    )
    return series * cast_bits_to_float(np.int32((f32(127) - integer_part) * f32(1 << 23)))


@compile_kernel
def _sum_similarities(photos: Floats, styles: Floats) -> Floats:
    """Return Eq. 7 summed over `photos`, (n, 38), for each column of `styles`, (38, style_count)."""
    style_count = styles.shape[1]
    votes = np.zeros(style_count, f32)
    luminance_distances = np.empty(style_count, f32)
    for photo in photos:
        for style_index in range(style_count):
            luminance_distances[style_index] = 0
        for feature_index in range(LUMINANCE_OFFSET, LUMINANCE_OFFSET + PERCENTILE_COUNT):
            level, levels = photo[feature_index], styles[feature_index]
            for style_index in range(style_count):
                luminance_distances[style_index] += (level - levels[style_index]) * (level - levels[style_index])
        mean_a, mean_b, var_a, cov_ab, var_b, determinant_root = (
            photo[0],
            photo[1],
            photo[2],
            photo[3],
            photo[4],
            photo[5],
        )
        for style_index in range(style_count):
            a = abs(mean_a - styles[0, style_index]) + f32(MEAN_OFFSET)
            b = abs(mean_b - styles[1, style_index]) + f32(MEAN_OFFSET)
            aa = f32(0.5) * (var_a + styles[2, style_index])
            ab = f32(0.5) * (cov_ab + styles[3, style_index])
            bb = f32(0.5) * (var_b + styles[4, style_index])
            inverse_determinant = f32(1) / max(aa * bb - ab * ab, f32(VARIANCE_FLOOR**2))
            squared_mahalanobis = max((bb * a * a - f32(2) * ab * a * b + aa * b * b) * inverse_determinant, f32(0))
            hellinger = f32(1) - determinant_root * styles[5, style_index] * np.sqrt(
                inverse_determinant
            ) * _compute_negative_exp(squared_mahalanobis * f32(1 / 8))  # Eq. 8
            exponent = luminance_distances[style_index] * f32(
                1 / (PERCENTILE_COUNT * LUMINANCE_SCALE)
            ) + hellinger * hellinger * f32(1 / CHROMA_SCALE)
            votes[style_index] += _compute_negative_exp(exponent)
    return votes
