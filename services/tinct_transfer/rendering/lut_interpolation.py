"""Fixed-point tetrahedral interpolation in a 3D LUT, on packed RGBA pixels.

A node's three channels are lanes of one 64-bit word, so that one multiplication applies a weight to all three.
"""

import numpy as np
from numpy.typing import NDArray

from tinct.runtime.array_types import Floats
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value

PackedPixels = NDArray[np.uint32]  # one RGBA pixel each, red in the low byte
PackedLut = NDArray[np.uint64]  # (size³,) nodes; red varies fastest

LANE_BITS = 21  # per channel: 8 integer bits, 4 fractional bits, 8 bits for the weight, and 1 for overflow
BLOCK_PIXEL_COUNT = 256  # corners and weights are computed a block at a time, in a loop that vectorises

u32, u64 = np.uint32, np.uint64


@compile_kernel
def pack_lut(colours: Floats) -> PackedLut:
    """Pack `colours`, (3, size³) in 0..1. Each value is biased by half a level, so that truncation rounds."""
    table = np.zeros(colours.shape[1], u64)
    for channel in range(3):
        for i in range(len(table)):
            value = np.int32(clamp_value(colours[channel, i], 0, 1) * np.float32(255 * 16) + np.float32(8.5))
            table[i] |= u64(value) << u64(LANE_BITS * channel)
    return table


@compile_inline
def _locate_cell(pixel: np.uint32, shift: int, scale: np.uint32) -> tuple[np.uint32, np.uint32]:
    """Return the cell index of the channel at bit offset `shift`, and its fractional position in 0..255."""
    position = u32(u32(u32(pixel >> u32(shift)) & u32(255)) * scale) >> u32(8)
    return u32(position >> u32(8)), u32(position & u32(255))


@compile_kernel
def apply_lut(table: PackedLut, source: PackedPixels, target: PackedPixels) -> None:
    """Map the (n,) pixels of `source` through `table` into `target`, which may be `source`. Alpha is copied."""
    corners, weights, sums = (
        np.empty((3, BLOCK_PIXEL_COUNT), u32),
        np.empty((4, BLOCK_PIXEL_COUNT), u32),
        np.empty(BLOCK_PIXEL_COUNT, u64),
    )
    size = round(len(table) ** (1 / 3))
    red_stride, green_stride, blue_stride, diagonal = u32(1), u32(size), u32(size**2), u32(1 + size + size**2)
    scale = u32((size - 1) * 257)  # maps 255 to just below the last node, in 16-bit fixed point
    for start in range(0, len(source), BLOCK_PIXEL_COUNT):
        pixels, results = source[start : start + BLOCK_PIXEL_COUNT], target[start : start + BLOCK_PIXEL_COUNT]
        for i in range(len(pixels)):
            x, red = _locate_cell(pixels[i], 0, scale)
            y, green = _locate_cell(pixels[i], 8, scale)
            z, blue = _locate_cell(pixels[i], 16, scale)
            high, low = max(red, max(green, blue)), min(red, min(green, blue))
            middle = u32(red ^ green ^ blue ^ high ^ low)
            origin = u32(x + y * green_stride + z * blue_stride)
            corners[0, i] = origin
            corners[1, i] = origin + (red_stride if red == high else green_stride if green == high else blue_stride)
            corners[2, i] = (
                origin + diagonal - (blue_stride if blue == low else green_stride if green == low else red_stride)
            )
            weights[0, i], weights[1, i], weights[2, i], weights[3, i] = (
                u32(256) - high,
                high - middle,
                middle - low,
                low,
            )
        for i in range(len(pixels)):
            sums[i] = (
                table[corners[0, i]] * u64(weights[0, i])
                + table[corners[1, i]] * u64(weights[1, i])
                + table[corners[2, i]] * u64(weights[2, i])
                + table[corners[0, i] + diagonal] * u64(weights[3, i])
            )
        for i in range(len(pixels)):  # stages the output in `corners`, because `results` may alias `pixels`
            total = sums[i]
            colour = (total >> u64(12)) & u64(0xFF) | (total >> u64(LANE_BITS + 4)) & u64(0xFF00)
            corners[0, i] = u32(colour | (total >> u64(2 * LANE_BITS - 4)) & u64(0xFF0000)) | pixels[i] & u32(
                0xFF000000
            )
        for i in range(len(pixels)):
            results[i] = corners[0, i]
