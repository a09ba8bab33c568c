"""Extension of a look, which is a LUT over sRGB, to a wider RGB space.

A colour is split into its clipped sRGB colour and an excess. The look maps the first, so it is unchanged inside sRGB.
The excess is added back, scaled by the look's effect on the saturation of that colour. The result is continuous across
the boundary of sRGB, the identity stays the identity, and a monochrome look leaves no colour.
"""

import numpy as np

from tinct.imaging.colour_table import create_grid, get_grid_size, interpolate_nodes
from tinct.photo.colour_management.rgb_spaces import linearise_srgb
from tinct.photo.colour_management.source_space import CURVE_INPUTS, SourceSpace
from tinct.runtime.array_types import Doubles, Floats, f32
from tinct.runtime.jit import compile_kernel
from tinct.runtime.kernel_maths import clamp_value
from tinct_transfer.rendering.lut import transpose_lut

MAX_CHROMA_GAIN = 1.0  # the excess is never amplified, which would push distinct colours to the gamut's boundary
MIN_SQUARED_CHROMA = 1e-6  # avoids dividing by zero at grey, which has no excess


def compute_perceptual_axis(space: SourceSpace, size: int) -> Doubles:
    """Return `size` encoded values of `space` that are evenly spaced in sRGB, which resolves the shadows."""
    axis = np.interp(linearise_srgb(np.linspace(0, 1, size)), space.curve, CURVE_INPUTS)
    axis[[0, -1]] = 0, 1
    return np.asarray(axis, np.float64)


def extend_lut(table: Floats, space: SourceSpace, axis: Doubles) -> Floats:
    """Return the sRGB `table`, (3, m³), as a table (3, n³) in `space` whose nodes have the n encoded values `axis`."""
    colours = np.empty((3, *[len(axis)] * 3), f32)
    colours[0], colours[1], colours[2] = axis, axis[:, None], axis[:, None, None]
    srgb, excess = space.split_colours(colours.reshape(3, -1))
    nodes = transpose_lut(table)
    mapped = interpolate_nodes(nodes, srgb)
    excess *= _compute_chroma_gains(nodes, srgb, mapped)
    return space.merge_colours(mapped, excess)


def measure_chroma_gain(table: Floats) -> float:
    """Return the median fraction, 0 to 1, of the input's chroma that the sRGB `table`, (3, size³), retains."""
    colours = create_grid(get_grid_size(table.shape[1]))
    return float(np.median(_compute_chroma_gains(transpose_lut(table), colours, np.ascontiguousarray(table, f32))))


def _compute_chroma_gains(nodes: Floats, colours: Floats, mapped: Floats) -> Floats:
    """Return the gain, (n,), along the chroma of each of `colours`, relative to the tint that the look gives grey."""
    grey = (colours[0] + colours[1] + colours[2]) / 3
    return _project_chroma(colours, mapped - interpolate_nodes(nodes, np.stack([grey] * 3)))


@compile_kernel
def _project_chroma(colours: Floats, differences: Floats) -> Floats:
    gains = np.empty(colours.shape[1], f32)
    for i in range(len(gains)):
        grey = (colours[0, i] + colours[1, i] + colours[2, i]) / f32(3)
        red, green, blue = colours[0, i] - grey, colours[1, i] - grey, colours[2, i] - grey
        projection = red * differences[0, i] + green * differences[1, i] + blue * differences[2, i]
        squared_chroma = max(red * red + green * green + blue * blue, f32(MIN_SQUARED_CHROMA))
        gains[i] = clamp_value(projection / squared_chroma, 0, MAX_CHROMA_GAIN)
    return gains
