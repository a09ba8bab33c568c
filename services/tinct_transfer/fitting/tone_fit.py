"""Grid-search fit of the tone curve to a batch of k styles (Lee et al., Eq. 5). L is in 0..1."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tinct.imaging.grade import CURVE_KNOTS
from tinct.imaging.style_statistics import StyleStatistics
from tinct.runtime.array_types import Doubles, Floats
from tinct.runtime.jit import compile_kernel
from tinct_transfer.colour_map.recipe_v1 import MAX_CURVE_WIDTH, MIN_CURVE_WIDTH
from tinct_transfer.colour_map.tone_curve import evaluate_tone_curve
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis

PAPER_MAX_SHIFT = 0.4  # τ in Eq. 5: the maximum change of L at any percentile

# The natural method's limits on the curve.
NATURAL_MAX_SHIFT = 0.2  # replaces τ, so that low-key and high-key scenes keep their key
WELL_EXPOSED_RANGE = 0.7  # the range of L that a well-exposed photo spans
UNUSED_RANGE_SHIFT_GAIN = 0.6  # a badly exposed photo may shift further, by this fraction of its shortfall from that
MIN_SLOPE, MAX_SLOPE = 0.38, 2.2  # lower loses shadow or highlight detail; higher amplifies noise in fog and sky
MAX_OUTPUT_BLACK, MIN_OUTPUT_WHITE = 0.16, 0.94  # beyond these, a matte look appears hazy

# Its constraints on skin.
MAX_FACE_INCREASE, MAX_FACE_DECREASE = 0.09, 0.07  # of a face's median L, in a well-exposed photo
UNUSED_RANGE_FACE_GAIN = 2  # in an underexposed photo, a face may gain this × the shortfall × its own L
BRIGHT_FACE_LIGHTNESS = 0.7  # an overexposed face may always be lowered to this
MAX_FACE_LIGHTNESS = 0.86  # no face is raised above this, where skin loses its colour
DARK_SKIN_LIGHTNESS = 0.35  # skin is not darkened below this or its input L, whichever is lower
DARK_SKIN_TOLERANCE = 0.022  # subtracted from that bound, so that some contrast can still be added
CONSTRAINED_SKIN_RANGE = 0.15, 0.6  # the histogram bins to which that bound applies
SMALL_FACE_FRACTION = 0.001  # of the photo, in one histogram bin; a bin with less has a much lower penalty
CONSTRAINT_PENALTY = 100.0  # per unit of L outside a bound; dominates any fitting error


class _LightnessConstraint(NamedTuple):
    """Soft bounds on the curve's output for one input L."""

    input_lightness: float
    min_output: float
    max_output: float
    penalty: float


@functools.cache
def _build_candidate_grid(*, is_natural: bool) -> Floats:
    """Return the candidate (m, δ) pairs, (c, 2). Adjacent curves differ by about 0.005 in L."""
    if not is_natural:
        grid = np.meshgrid(np.linspace(0, 1, 161), np.geomspace(MIN_CURVE_WIDTH, MAX_CURVE_WIDTH, 96))
        return np.stack(grid, axis=-1, dtype=np.float32).reshape(-1, 2)
    grid = np.meshgrid(np.linspace(0, 1, 51), 1 / np.linspace(1 / MAX_CURVE_WIDTH, 4, 48))
    pairs = np.stack(grid, axis=-1).reshape(-1, 2)
    slopes = np.diff(evaluate_tone_curve(np.linspace(0, 1, 33), pairs)) * 32
    return np.asarray(pairs[(slopes.min(axis=1) >= MIN_SLOPE) & (slopes.max(axis=1) <= MAX_SLOPE)], np.float32)


def _compute_target_percentiles(source: Doubles, styles: Doubles, max_shift: float) -> Doubles:
    """Return L̃ of Eq. 5, (k, p): `source`, (p,), moved towards `styles`, (k, p), by at most `max_shift`.

    The paper misprints `max` as `min`.
    """
    shift = styles - source
    targets: Doubles = source + shift * max_shift / np.maximum(max_shift, np.abs(shift).max(axis=-1, keepdims=True))
    return targets


def _compute_fit_errors(source: Doubles, targets: Doubles, candidates: Floats) -> Floats:
    """Return Eq. 5's squared error, (k, c), for percentiles `source`, (p,), and `targets`, (k, p)."""
    outputs = np.ascontiguousarray(evaluate_tone_curve(source.astype(np.float32), candidates).T, np.float32)
    return _compute_squared_distances(np.ascontiguousarray(targets, np.float32), outputs)


@compile_kernel
def _compute_squared_distances(rows: Floats, columns: Floats) -> Floats:
    """Return the squared distances, (k, c), between `rows`, (k, p), and `columns`, (p, c).

    This avoids a matrix product, after which BLAS threads busy-wait for longer than the whole call takes.
    """
    distances = np.zeros((len(rows), columns.shape[1]), np.float32)
    for k in range(len(rows)):
        for p in range(len(columns)):
            row_value, column_values, sums = rows[k, p], columns[p], distances[k]
            for i in range(len(sums)):
                sums[i] += (column_values[i] - row_value) * (column_values[i] - row_value)
    return distances


def fit_paper_curves(source: StyleStatistics, styles: StyleStatistics) -> Doubles:
    """Return the (m, δ) pairs, (k, 2), that minimise Eq. 5."""
    candidates = _build_candidate_grid(is_natural=False)
    targets = _compute_target_percentiles(source.luminance, styles.luminance, PAPER_MAX_SHIFT)
    errors = _compute_fit_errors(source.luminance, targets, candidates)
    return np.asarray(candidates[errors.argmin(axis=1)], np.float64)


def restore_percentiles(statistics: StyleStatistics) -> Doubles:
    """Return the percentiles of L, (..., 32), as they were before the stretch to 0..1."""
    black, white = statistics.levels[..., :1], statistics.levels[..., 1:]
    return black + (white - black) * statistics.luminance


def fit_natural_curves(analysis: PhotoAnalysis, styles: StyleStatistics) -> tuple[Doubles, Doubles]:
    """Return the (m, δ) pairs, (k, 2), and the output black and white points, (k, 2).

    The input is not stretched, because a stretch clips and depends on the few brightest pixels. The curve alone can
    add the same contrast, and rolls off at both ends.
    """
    # Exclude the highest percentile (98.4), so that small highlights do not affect the fit.
    source = restore_percentiles(analysis.statistics)[:-1]
    black = (styles.levels[:, :1] - analysis.statistics.levels[0] / 2).clip(0, MAX_OUTPUT_BLACK)
    white = styles.levels[:, 1:].clip(MIN_OUTPUT_WHITE, 1)
    unused_range = max(0, WELL_EXPOSED_RANGE - (source[-1] - source[1]))
    max_shift = NATURAL_MAX_SHIFT + UNUSED_RANGE_SHIFT_GAIN * unused_range
    targets = _compute_target_percentiles(source, restore_percentiles(styles)[:, :-1], max_shift)
    return _search_natural_curves(analysis, source, targets, np.hstack([black, white]), unused_range)


def approximate_curves(analysis: PhotoAnalysis, curves: Doubles) -> tuple[Doubles, Doubles]:
    """Return the (m, δ) pairs and the output levels, each (k, 2), nearest to `curves`, (k, 17) at `CURVE_KNOTS`."""
    return _search_natural_curves(analysis, CURVE_KNOTS, curves, curves[:, [0, -1]], unused_range=0)


def _search_natural_curves(
    analysis: PhotoAnalysis, source: Doubles, targets: Doubles, levels: Doubles, unused_range: float
) -> tuple[Doubles, Doubles]:
    """Return the (m, δ) pairs that best map `source`, (p,), to `targets`, (k, p), within the skin constraints."""
    black, white = levels[:, :1], levels[:, 1:]
    candidates = _build_candidate_grid(is_natural=True)
    errors = _compute_fit_errors(source, (targets - black) / (white - black), candidates)
    for input_lightness, min_output, max_output, penalty in _generate_skin_constraints(analysis, unused_range):
        bounds = ((np.array([min_output, max_output]) - black) / (white - black)).astype(np.float32)
        outputs = np.asarray(evaluate_tone_curve(np.array([input_lightness]), candidates)[:, 0], np.float32)
        _add_constraint_penalty(errors, outputs, bounds, penalty)
    return candidates[errors.argmin(axis=1)].astype(np.float64), levels


def _generate_skin_constraints(analysis: PhotoAnalysis, unused_range: float) -> Iterator[_LightnessConstraint]:
    """Yield constraints for each detected face, then for each skin histogram bin, which covers undetected faces.

    A constraint applies to the curve, and so to every colour of that L. Brightening only skin colours would convert
    chroma noise into lightness blotches.
    """
    for face in analysis.faces:
        median = face.lightness
        max_increase = max(MAX_FACE_INCREASE, UNUSED_RANGE_FACE_GAIN * unused_range * median)
        min_output = min(median - MAX_FACE_DECREASE, BRIGHT_FACE_LIGHTNESS)
        max_output = min(median + max_increase, max(median, MAX_FACE_LIGHTNESS))
        yield _LightnessConstraint(median, min_output, max_output, CONSTRAINT_PENALTY)
        lower_quartile = float(np.sort(face.lab_samples[0])[face.lab_samples.shape[1] // 4])  # the shaded side
        yield _create_dark_skin_constraint(median, CONSTRAINT_PENALTY)
        yield _create_dark_skin_constraint(lower_quartile, CONSTRAINT_PENALTY)
    for bin_index, fraction in enumerate(analysis.skin_histogram.tolist()):
        bin_centre = (bin_index + 0.5) / len(analysis.skin_histogram)
        if fraction and CONSTRAINED_SKIN_RANGE[0] < bin_centre < CONSTRAINED_SKIN_RANGE[1]:
            penalty = CONSTRAINT_PENALTY * min(1.0, fraction / SMALL_FACE_FRACTION) ** 4
            yield _create_dark_skin_constraint(bin_centre, penalty)


def _create_dark_skin_constraint(lightness: float, penalty: float) -> _LightnessConstraint:
    return _LightnessConstraint(lightness, min(lightness, DARK_SKIN_LIGHTNESS) - DARK_SKIN_TOLERANCE, 1.0, penalty)


@compile_kernel
def _add_constraint_penalty(errors: Floats, outputs: Floats, bounds: Floats, penalty: float) -> None:
    """Add to `errors`, (k, c), `penalty` times the distance of `outputs`, (c,), outside `bounds`, (k, 2)."""
    for k in range(len(errors)):
        row, lower, upper = errors[k], bounds[k, 0], bounds[k, 1]
        for i in range(len(row)):
            row[i] += np.float32(penalty) * max(lower - outputs[i], outputs[i] - upper, np.float32(0))
