"""Kernels that convert RGB and CMYK pixels to sRGB."""

import numpy as np

from tinct.photo.colour_management.rgb_spaces import SRGB_CURVE
from tinct.runtime.array_types import Doubles, Floats, Pixels
from tinct.runtime.jit import compile_kernel
from tinct.runtime.thread_pool import process_row_bands

LINEAR_STEPS = 16383  # one step is 0.2 of an 8-bit level where the sRGB curve is steepest
_BYTE_FROM_LINEAR = np.interp(np.linspace(0, 1, LINEAR_STEPS + 1), SRGB_CURVE, np.arange(256)).round().astype(np.uint8)

# Neugebauer's model of coated web offset printing, fitted to the SWOP v2 profile by least squares. Row i is the
# unclipped sRGB of the solid inks in the bits of i, lowest first: cyan, magenta, yellow, black.
# fmt: off
_OVERPRINTS = np.array([
    [255, 255, 255], [-70, 149, 218], [221, 37, 128], [56, 57, 145],
    [256, 219, 45], [-20, 161, 86], [219, 52, 43], [62, 56, 54],
    [29, 27, 34], [-40, 32, 40], [37, -17, 13], [-18, -35, 12],
    [31, 37, -15], [-41, 17, -6], [30, -18, -25], [-11, -11, -15],
], np.float32)
# fmt: on
_INK_LEVELS = np.arange(256) / 255
_DOT_GAINS = (-0.304, -0.054, -0.059, -0.226)  # for each ink, the quadratic term of its area coverage
_COVERAGE = (_INK_LEVELS + np.outer(_DOT_GAINS, _INK_LEVELS * (1 - _INK_LEVELS))).astype("f4")


def convert_rgb(pixels: Pixels, curve: Doubles, matrix: Doubles) -> None:
    """Convert (H, W, 4) uint8 `pixels` to sRGB in place, preserving alpha.

    `curve`, of shape (256,), gives each level's linear value in 0 to 1. `matrix`, (3, 3), maps those to linear sRGB.
    """
    # contributions[c, v] is the term of level v of channel c in the three linear outputs, in 1/LINEAR_STEPS.
    contributions = np.zeros((3, 256, 4), np.float32)
    contributions[..., :3] = curve[None, :, None] * matrix.T[:, None, :] * LINEAR_STEPS
    process_row_bands(
        lambda rows: _apply_curve_and_matrix(pixels[rows].reshape(-1), contributions, _BYTE_FROM_LINEAR),
        *pixels.shape[:2],
    )


def convert_cmyk(pixels: Pixels) -> None:
    """Convert (H, W, 4) uint8 CMYK `pixels`, where 255 is solid ink, to opaque sRGB in place with the SWOP model."""
    process_row_bands(
        lambda rows: _apply_neugebauer_model(pixels[rows].reshape(-1), _COVERAGE, _OVERPRINTS), *pixels.shape[:2]
    )


@compile_kernel
def _apply_curve_and_matrix(samples: Pixels, contributions: Floats, byte_from_linear: Pixels) -> None:
    for pixel in range(samples.size // 4):
        red, green, blue = samples[4 * pixel], samples[4 * pixel + 1], samples[4 * pixel + 2]
        for channel in range(3):
            linear_value = (
                contributions[0, red, channel]
                + contributions[1, green, channel]
                + contributions[2, blue, channel]
                + np.float32(0.5)
            )
            step = np.uint32(min(max(linear_value, np.float32(0)), np.float32(LINEAR_STEPS)))
            samples[4 * pixel + channel] = byte_from_linear[step]


@compile_kernel
def _apply_neugebauer_model(samples: Pixels, coverage: Floats, overprints: Floats) -> None:
    """Average the (16, 3) `overprints` by their Demichel areas. `coverage`, (4, 256), is each ink's area in 0 to 1."""
    areas = np.empty(16, np.float32)
    for pixel in range(samples.size // 4):
        areas[0] = 1
        for ink in range(4):
            ink_area = coverage[ink, samples[4 * pixel + ink]]
            for lower_inks in range(1 << ink):
                areas[lower_inks + (1 << ink)] = areas[lower_inks] * ink_area
                areas[lower_inks] -= areas[lower_inks] * ink_area
        for channel in range(3):
            level = np.float32(0.5)
            for overprint in range(16):
                level += areas[overprint] * overprints[overprint, channel]
            samples[4 * pixel + channel] = np.uint8(min(max(level, np.float32(0)), np.float32(255)))
        samples[4 * pixel + 3] = 255
