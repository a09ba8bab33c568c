"""Regression of a colour table on pairs of colours, in encoded sRGB from 0 to 1.

A global model of curves and channel mixing comes first, and extrapolates to the colours that the pairs do not cover.
Grids of increasing size then fit its residual, and fade to zero away from the pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_table import ColourTable, create_grid, interpolate_nodes, locate_tetrahedron
from tinct.runtime.array_types import Doubles, Floats, f32
from tinct.runtime.jit import compile_kernel
from tinct_transfer.colour_map.correction import LUMINANCE_WEIGHTS

TABLE_SIZE = 33
KNOT_COUNT = 17  # of each of the four curves: red, green, blue and luma

# Penalties are relative to a data term whose weights sum to 1.
CURVATURE_PENALTY, CROSS_CURVATURE_PENALTY = 2e-3, 2.0  # an output's own channel and luma; the other two channels
SLOPE_PENALTY = 2e-5  # resolves the ambiguity between channels in a nearly grey photo
GRID_PENALTIES = {5: 3e-4, 9: 1e-4, 17: 4e-5}  # by grid size, on the differences between adjacent nodes
DECAY_RATIO = 0.05  # of that penalty, on the nodes' values
ITERATION_COUNT = 16  # of conjugate gradients, for each grid
OUTLIER_RATIO, MIN_OUTLIER_ERROR = 4.0, 0.02  # a pair with this multiple of the median error has half its weight


@dataclass(frozen=True)
class ColourPairs:
    """The colours of n points before and after a colour map."""

    source: Floats  # (3, n)
    target: Floats  # (3, n)
    weights: Floats  # (n,) positive

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the pairs of all `parts`, subsampled to the length of the longest."""
        step = -(-sum(len(part.weights) for part in parts) // max(len(part.weights) for part in parts))
        columns = zip(*((part.source, part.target, part.weights) for part in parts), strict=True)
        return cls(*(np.concatenate([array[..., ::step] for array in arrays], axis=-1) for arrays in columns))


@dataclass(frozen=True)
class TableFit:
    """A fitted table, and how well one colour map explains the pairs."""

    table: ColourTable
    explained_variance: float  # the fraction of the targets' weighted variance; at most 1


def fit_table(pairs: ColourPairs) -> TableFit:
    """Return the smooth colour map from `pairs.source` to `pairs.target`, with outliers discounted."""
    weights = pairs.weights / pairs.weights.sum()
    errors = _compute_errors(_fit_weighted_table(pairs, weights, grid_sizes=(9,), table_size=KNOT_COUNT), pairs)
    robust_weights = weights / (
        1 + np.square(errors / max(OUTLIER_RATIO * float(np.median(errors)), MIN_OUTLIER_ERROR))
    )
    table = _fit_weighted_table(pairs, robust_weights / robust_weights.sum(), tuple(GRID_PENALTIES), TABLE_SIZE)
    deviations = pairs.target - (pairs.target * weights).sum(axis=1, keepdims=True)
    variance = max(float((np.square(deviations) * weights).sum()), 1e-9)
    return TableFit(table, 1 - float((np.square(_compute_errors(table, pairs)) * weights).sum()) / variance)


def _compute_errors(table: ColourTable, pairs: ColourPairs) -> Floats:
    return np.asarray(np.linalg.norm(table.map_colours(pairs.source) - pairs.target, axis=0), f32)


def _fit_weighted_table(pairs: ColourPairs, weights: Floats, grid_sizes: Sequence[int], table_size: int) -> ColourTable:
    weights, grid = weights.astype(f32), create_grid(table_size)
    curves = _fit_curves(pairs, weights)
    colours, residuals = _apply_curves(curves, grid), pairs.target - _apply_curves(curves, pairs.source)
    for size in grid_sizes:
        nodes = _solve_grid(*_accumulate_grid(pairs.source, residuals, weights, size), size, GRID_PENALTIES[size])
        colours += interpolate_nodes(nodes, grid)
        residuals -= interpolate_nodes(nodes, pairs.source)
    return ColourTable.from_colours(colours)


def _locate_knots(rgb: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return the index of the lower knot among those of all four curves, and the upper knot's weight, each (4, n)."""
    luma = sum(f32(weight) * channel for weight, channel in zip(LUMINANCE_WEIGHTS, rgb, strict=True))
    positions = np.vstack([rgb, luma]).clip(0, 1 - 1e-6) * f32(KNOT_COUNT - 1)
    lower = np.floor(positions)
    return lower.astype(np.intp) + KNOT_COUNT * np.arange(4)[:, None], np.asarray(positions - lower, f32)


def _fit_curves(pairs: ColourPairs, weights: Floats) -> Floats:
    """Return the knots, (3, 4 × KNOT_COUNT), of the four curves whose sum is the change of each output channel."""
    gram, moments = _accumulate_curves(*_locate_knots(pairs.source), pairs.target - pairs.source, weights)
    slopes, curvatures = (np.diff(np.eye(KNOT_COUNT), order, axis=0) for order in (1, 2))
    gram += np.kron(np.eye(4), SLOPE_PENALTY * slopes.T @ slopes + 1e-9 * np.eye(KNOT_COUNT))
    curves = []
    for channel in range(3):
        penalties = [CURVATURE_PENALTY if curve in (channel, 3) else CROSS_CURVATURE_PENALTY for curve in range(4)]
        curves.append(np.linalg.solve(gram + np.kron(np.diag(penalties), curvatures.T @ curvatures), moments[channel]))
    return np.array(curves, f32)


def _apply_curves(curves: Floats, rgb: Floats) -> Floats:
    """Return the output, (3, n) in 0..1, of the global model."""
    return _sum_curves(curves, *_locate_knots(rgb), rgb)


@compile_kernel
def _sum_curves(curves: Floats, knots: NDArray[np.intp], fractions: Floats, rgb: Floats) -> Floats:
    output = np.empty(rgb.shape, f32)
    for channel in range(3):
        for i in range(rgb.shape[1]):
            value = rgb[channel, i]
            for curve in range(4):
                lower = curves[channel, knots[curve, i]]
                value += lower + fractions[curve, i] * (curves[channel, knots[curve, i] + 1] - lower)
            output[channel, i] = min(max(value, f32(0)), f32(1))
    return output


@compile_kernel
def _accumulate_curves(
    knots: NDArray[np.intp], fractions: Floats, changes: Floats, weights: Floats
) -> tuple[Doubles, Doubles]:
    """Return the normal equations of the curves: a square matrix, and a right-hand side for each channel."""
    gram, moments = np.zeros((4 * KNOT_COUNT, 4 * KNOT_COUNT)), np.zeros((3, 4 * KNOT_COUNT))
    indices, basis = np.empty(8, np.intp), np.empty(8)
    for i in range(len(weights)):
        for curve in range(4):
            indices[2 * curve], indices[2 * curve + 1] = knots[curve, i], knots[curve, i] + 1
            basis[2 * curve], basis[2 * curve + 1] = 1 - fractions[curve, i], fractions[curve, i]
        for row in range(8):
            for column in range(8):
                gram[indices[row], indices[column]] += weights[i] * basis[row] * basis[column]
            for channel in range(3):
                moments[channel, indices[row]] += weights[i] * basis[row] * changes[channel, i]
    return gram, moments


@compile_kernel
def _accumulate_grid(rgb: Floats, residuals: Floats, weights: Floats, size: int) -> tuple[Doubles, Doubles]:
    """Return the normal equations of a grid: the bands, (8, size³), and the right-hand sides, (3, size³).

    Band b couples each node to the one that is a step further along the axes whose bits are set in b.
    """
    bands, moments = np.zeros((8, size**3)), np.zeros((3, size**3))
    band_by_offset = np.zeros(size * size + size + 2, np.intp)
    for band in range(8):
        band_by_offset[(band & 1) + size * (band >> 1 & 1) + size * size * (band >> 2)] = band
    for i in range(len(weights)):
        indices, basis = locate_tetrahedron(rgb[0, i], rgb[1, i], rgb[2, i], size)
        for row in range(4):
            weight = weights[i] * basis[row]
            for column in range(row, 4):
                bands[band_by_offset[indices[column] - indices[row]], indices[row]] += weight * basis[column]
            for channel in range(3):
                moments[channel, indices[row]] += weight * residuals[channel, i]
    return bands, moments


def _solve_grid(bands: Doubles, moments: Doubles, size: int, penalty: float) -> Floats:
    """Return the nodes, (size³, 3), by conjugate gradients with a diagonal preconditioner. `bands` is modified."""
    offsets = np.array([(band & 1) + size * (band >> 1 & 1) + size * size * (band >> 2) for band in range(8)])
    bands[0] += DECAY_RATIO * penalty
    for axis, has_successor in enumerate(create_grid(size) < 1):
        bands[1 << axis] -= penalty * has_successor
        bands[0] += penalty * has_successor + penalty * np.roll(has_successor, size**axis)
    nodes, residuals = np.zeros_like(moments), moments
    direction, product = np.zeros_like(moments), np.ones((3, 1))
    for _ in range(ITERATION_COUNT):
        preconditioned = residuals / bands[0]
        previous_product, product = product, _multiply_rows(residuals, preconditioned)
        direction = preconditioned + product / previous_product * direction
        image = _multiply_bands(bands, offsets, direction)
        step = product / _multiply_rows(direction, image)
        nodes += step * direction
        residuals = residuals - step * image
    return nodes.T.astype(f32, order="C")


def _multiply_rows(first: Doubles, second: Doubles) -> Doubles:
    """Return the dot product of each pair of rows, (3, 1). It is positive, so that a converged channel can divide."""
    return np.asarray(np.einsum("cn,cn->c", first, second)[:, None] + 1e-30)


@compile_kernel
def _multiply_bands(bands: Doubles, offsets: NDArray[np.intp], vectors: Doubles) -> Doubles:
    """Return the symmetric banded matrix times each row of `vectors`."""
    products = np.zeros(vectors.shape)
    for channel in range(3):
        vector, product = vectors[channel], products[channel]
        for band in range(8):
            offset, coefficients = offsets[band], bands[band]
            shifted_vector, shifted_product = vector[offset:], product[offset:]
            for i in range(len(shifted_vector)):
                product[i] += coefficients[i] * shifted_vector[i]
            for i in range(len(shifted_vector) if offset else 0):
                shifted_product[i] += coefficients[i] * vector[i]
    return products
