"""Floating-point tetrahedral interpolation in a 3D LUT, for 16-bit pixels."""

import numpy as np

from tinct.imaging.colour_table import blend_nodes, locate_grid_position
from tinct.runtime.array_types import MAX_16_BIT_LEVEL, Floats, Samples, f32
from tinct.runtime.jit import compile_kernel

MIN_WEIGHT = 2**-17  # below this, blending changes no 16-bit value


@compile_kernel
def blend_16_bit_lut(
    nodes: Floats, positions: Floats, source: Samples, target: Samples, row_weights: Floats, column_weights: Floats
) -> None:
    """Blend the LUT's output for `source` into `target`, both (h, w, 4) uint16, by the product of the weights.

    `positions`, (65536,), is each level's position among the nodes. Alpha is copied.
    """
    size = round(len(nodes) ** (1 / 3))
    for y in range(source.shape[0]):
        for x in range(source.shape[1]):
            weight = row_weights[y] * column_weights[x]
            if weight >= f32(MIN_WEIGHT):
                red, green, blue = positions[source[y, x, 0]], positions[source[y, x, 1]], positions[source[y, x, 2]]
                for channel, value in enumerate(blend_nodes(nodes, locate_grid_position(red, green, blue, size))):
                    level = (f32(1) - weight) * f32(target[y, x, channel]) + weight * value * f32(MAX_16_BIT_LEVEL)
                    target[y, x, channel] = min(np.int32(level + f32(0.5)), MAX_16_BIT_LEVEL)
                target[y, x, 3] = source[y, x, 3]
