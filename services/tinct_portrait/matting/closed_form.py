"""Closed-form matting (Levin et al. 2008): in every 3×3 window, alpha is a linear function of colour."""

import cv2
import numpy as np

from tinct.runtime.array_types import Flags, Floats, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct_portrait.imaging.filters import to_float32

MATTING_EPSILON = 2e-5  # the variance of colour under which a window counts as flat
UPSAMPLING_EPSILON = 2e-4  # larger, since the full-size photo has noise that the matte's image lacks
OVER_RELAXATION = 1.6  # of the Gauss-Seidel sweeps, which converge below 2


@compile_kernel
def _whiten_window(image: Floats, y: int, x: int, epsilon: float, centred: Floats, whitened: Floats) -> None:
    """Fill `centred` with a window's zero-mean colours, and `whitened` with those over their covariance."""
    for channel in range(3):
        mean = f32(0)
        for i in range(9):
            centred[channel, i] = image[y - 1 + i // 3, x - 1 + i % 3, channel]
            mean += centred[channel, i] * f32(1 / 9)
        for i in range(9):
            centred[channel, i] -= mean
    rr, gg, bb = (
        _dot_rows(centred, 0, 0) + 9 * epsilon,
        _dot_rows(centred, 1, 1) + 9 * epsilon,
        _dot_rows(centred, 2, 2) + 9 * epsilon,
    )
    rg, rb, gb = _dot_rows(centred, 0, 1), _dot_rows(centred, 0, 2), _dot_rows(centred, 1, 2)
    a, b, c = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
    d, e, f = rr * bb - rb * rb, rb * rg - rr * gb, rr * gg - rg * rg
    scale = 1 / (rr * a + rg * b + rb * c)
    for i in range(9):
        red, green, blue = centred[0, i] * scale, centred[1, i] * scale, centred[2, i] * scale
        whitened[0, i] = a * red + b * green + c * blue
        whitened[1, i] = b * red + d * green + e * blue
        whitened[2, i] = c * red + e * green + f * blue


@compile_inline
def _dot_rows(rows: Floats, first: int, second: int) -> float:
    total = 0.0
    for i in range(9):
        total += float(rows[first, i]) * float(rows[second, i])
    return total


@compile_kernel
def _relax_alpha(
    image: Floats, alpha: Floats, unknown: Flags, touched: Flags, data_weight: float, sweep_count: int
) -> None:
    """Minimise αᵀLα + data_weight × |α − start|² over the unknown pixels, none of which is within 2 of the edge."""
    rows, columns = np.nonzero(unknown)
    unknown_index = np.full(unknown.shape, -1, np.int32)
    for n in range(len(rows)):
        unknown_index[rows[n], columns[n]] = n
    stencils = np.zeros((len(rows), 5, 5), f32)
    centred, whitened = np.empty((3, 9), f32), np.empty((3, 9), f32)
    for y in range(1, unknown.shape[0] - 1):
        for x in range(1, unknown.shape[1] - 1):
            if touched[y, x]:
                _whiten_window(image, y, x, MATTING_EPSILON, centred, whitened)
                for i in range(9):
                    n = unknown_index[y - 1 + i // 3, x - 1 + i % 3]
                    if n >= 0:
                        red, green, blue = whitened[0, i], whitened[1, i], whitened[2, i]
                        for j in range(9):
                            affinity = f32(1 / 9) + red * centred[0, j] + green * centred[1, j] + blue * centred[2, j]
                            stencils[n, 2 + j // 3 - i // 3, 2 + j % 3 - i % 3] += affinity
    start, diagonal = alpha.copy(), f32(9 + data_weight)
    for sweep in range(sweep_count):
        for step in range(len(rows)):
            n = len(rows) - 1 - step if sweep % 2 else step
            top, left = (
                np.uint32(rows[n] - 2),
                np.uint32(columns[n] - 2),
            )  # unsigned, so that no index is checked for a sign
            residual = f32(data_weight) * start[top + 2, left + 2] - diagonal * alpha[top + 2, left + 2]
            for j in range(5):
                for i in range(5):
                    residual += stencils[n, j, i] * alpha[top + np.uint32(j), left + np.uint32(i)]
            alpha[top + 2, left + 2] += f32(OVER_RELAXATION) * residual / (diagonal - stencils[n, 2, 2])


def _dilate_mask(flags: Flags) -> Flags:
    return np.asarray(cv2.dilate(flags.view(np.uint8), np.ones((3, 3), np.uint8)), np.uint8).view(np.bool_)


def solve_alpha(image: Floats, alpha: Floats, unknown: Flags, *, data_weight: float, sweep_count: int) -> Floats:
    """Return the (h, w) matte, 0 to 1, that minimises the matting Laplacian of `image` on the `unknown` pixels.

    `image` is (h, w, 4) of sRGB from 0 to 1. `data_weight` weights the squared distance from the initial `alpha`.
    """
    padded, free = to_float32(np.pad(alpha, 2, "edge")), np.pad(unknown, 2)
    _relax_alpha(
        to_float32(cv2.copyMakeBorder(image, 2, 2, 2, 2, cv2.BORDER_REPLICATE)),
        padded,
        free,
        _dilate_mask(free),
        data_weight,
        sweep_count,
    )
    return to_float32(np.clip(padded[2:-2, 2:-2], 0, 1))


@compile_kernel
def _fit_lines(image: Floats, alpha: Floats, selected: Flags) -> Floats:
    lines = np.zeros((*alpha.shape, 4), f32)
    centred, whitened = np.empty((3, 9), f32), np.empty((3, 9), f32)
    for y in range(alpha.shape[0]):
        for x in range(alpha.shape[1]):
            lines[y, x, 3] = alpha[y, x]
            if selected[y, x] and 0 < y < alpha.shape[0] - 1 and 0 < x < alpha.shape[1] - 1:
                _whiten_window(image, y, x, UPSAMPLING_EPSILON, centred, whitened)
                lines[y, x, 3] = 0
                for i in range(9):
                    value = alpha[y - 1 + i // 3, x - 1 + i % 3]
                    lines[y, x, 3] += value * f32(1 / 9)
                    for channel in range(3):
                        lines[y, x, channel] += value * whitened[channel, i]
                for channel in range(3):
                    lines[y, x, 3] -= lines[y, x, channel] * (image[y, x, channel] - centred[channel, 4])
    return lines


def fit_alpha_coefficients(image: Floats, alpha: Floats) -> Floats:
    """Return (h, w, 4) coefficients whose product with (r, g, b, 1) is `alpha`, at this or a finer scale."""
    varies = cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    return to_float32(cv2.GaussianBlur(_fit_lines(image, alpha, varies), (3, 3), 0))
