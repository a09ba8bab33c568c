"""The grade that several references have in common: their difference from typical photos. L is in 0..1.

Unlike a match of statistics, it does not depend on the photo, so a dark or a green scene stays dark or green.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tinct.imaging.exemplar_grade import limit_toning, measure_zone_colours
from tinct.imaging.grade import CURVE_KNOTS, IDENTITY_GRADE, Grade
from tinct.imaging.style_statistics import StyleStatistics
from tinct.runtime.array_types import Doubles, Floats

QUANTILES = np.array([0.002, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.998])
# Medians over 550 photos of the default catalog's corpus.
TYPICAL_MIDTONES = np.array([0.167, 0.274, 0.38, 0.474, 0.558, 0.656, 0.775])  # L at the inner QUANTILES
TYPICAL_ZONE_COLOURS = np.array([[-0.5, 5.1], [-0.7, 6.2], [-0.3, 5.2]])
TYPICAL_LOG_DEVIATION = 2.09
DEVIATION_OFFSET = 0.5  # keeps the logarithm of a grey photo finite

# An estimate from n references is scaled by n / (n + k), where k is the ratio of content variance to grade variance.
LEVELS_VARIANCE_RATIO, TINT_VARIANCE_RATIO, TONE_VARIANCE_RATIO = 0.8, 2.0, 10.0
TINT_GAIN = 1.3  # the weight that selects near-neutral colours also hides a part of their cast
MAX_BLACK, MIN_WHITE, MAX_TINT_CHROMA = 0.25, 0.8, 14.0


@dataclass(frozen=True)
class GradeEvidence:
    """The measurements of one reference that its grade affects."""

    quantiles: Doubles  # L at QUANTILES
    zone_colours: Doubles  # (3, 2) the (a, b) of near-neutral shadows, midtones and highlights
    log_deviation: float  # the mean logarithm of the standard deviations of a and b


def measure_evidence(lab: Floats) -> GradeEvidence:
    """Return the evidence in a (3, n) colour sample."""
    quantiles = np.sort(lab[0])[(QUANTILES * lab.shape[1]).astype(np.intp)].astype(np.float64)
    log_deviation = float(np.log(lab[1:].std(axis=1) + DEVIATION_OFFSET).mean())
    return GradeEvidence(quantiles, measure_zone_colours(lab), log_deviation)


def estimate_house_grade(evidence: Sequence[GradeEvidence], mean: StyleStatistics, *, is_monochrome: bool) -> Grade:
    """Return the common grade of references with the given `evidence` and `mean` statistics."""
    levels_weight, tint_weight, tone_weight = (
        len(evidence) / (len(evidence) + ratio)
        for ratio in (LEVELS_VARIANCE_RATIO, TINT_VARIANCE_RATIO, TONE_VARIANCE_RATIO)
    )
    quantiles = np.array([entry.quantiles for entry in evidence])
    black = np.clip(levels_weight * quantiles[:, 0].min(), 0, MAX_BLACK)
    white = np.clip(1 - levels_weight * (1 - quantiles[:, -1].max()), MIN_WHITE, 1)
    shifts = np.median(quantiles[:, 1:-1], axis=0) - (black + (white - black) * TYPICAL_MIDTONES)
    curve = black + (white - black) * CURVE_KNOTS
    curve += tone_weight * np.interp(CURVE_KNOTS, np.r_[0, TYPICAL_MIDTONES, 1], np.r_[0, shifts, 0])
    grade = replace(IDENTITY_GRADE, tone_curve=np.maximum.accumulate(curve).clip(0, 1))
    if is_monochrome:
        return replace(grade, tints=limit_toning(mean.mean[None]).repeat(3, axis=0), chroma_gains=np.zeros(8))
    zone_colours = np.median([entry.zone_colours for entry in evidence], axis=0)
    tints = TINT_GAIN * tint_weight * (zone_colours - TYPICAL_ZONE_COLOURS)
    tints *= MAX_TINT_CHROMA / np.linalg.norm(tints, axis=1, keepdims=True).clip(MAX_TINT_CHROMA)
    gain = np.exp(tone_weight * (np.median([entry.log_deviation for entry in evidence]) - TYPICAL_LOG_DEVIATION))
    return replace(grade, tints=tints, chroma_gains=np.full(8, gain))
