"""A 3D lookup table from encoded sRGB to encoded sRGB. Recipe format 2 and catalog format 2 freeze its layout."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tinct.runtime.array_types import Floats, Triple, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value
from tinct.v1 import look_pb2

MIN_TABLE_SIZE, MAX_TABLE_SIZE = 2, 65
CODE_TYPE = np.dtype("<u2")
MAX_CODE = 65535
BYTES_PER_NODE = 3 * CODE_TYPE.itemsize

# A table is stored at the first of these sizes that reproduces it within both errors, which are in 8-bit levels.
COMPACT_SIZES = 17, 33
MAX_MEAN_ERROR, MAX_PEAK_ERROR = 0.35, 3.0  # rounding a Hald image to 8 bits alone gives a mean of 0.25
PEAK_QUANTILE = 0.999
MONOCHROME_PROBE_SIZE, MAX_MONOCHROME_VARIATION = 7, 0.005  # of chroma, between outputs of adjacent brightness

type Tetrahedron = tuple[tuple[int, ...], tuple[np.float32, ...]]  # the indices and the weights of four nodes


@dataclass(frozen=True, eq=False)
class ColourTable:
    """The output colour at each node of a uniform grid over the sRGB cube."""

    codes: NDArray[np.uint16]  # (size³, 3), where MAX_CODE is 1; the red input varies fastest

    @property
    def size(self) -> int:
        """The number of nodes along each axis."""
        return get_grid_size(len(self.codes))

    @functools.cached_property
    def nodes(self) -> Floats:
        """The outputs, (size³, 3) in 0..1."""
        return np.multiply(self.codes, f32(1 / MAX_CODE), dtype=f32)

    @functools.cached_property
    def is_monochrome(self) -> bool:
        """Whether the output is grey or single-toned: nearly a function of its own mean."""
        colours = self.map_colours(create_grid(MONOCHROME_PROBE_SIZE))
        levels = colours.mean(axis=0)
        chroma = (colours - levels)[:, levels.argsort()]
        return bool(np.abs(np.diff(chroma)).mean() < MAX_MONOCHROME_VARIATION)

    @classmethod
    def from_colours(cls, colours: NDArray[np.floating]) -> Self:
        """Return the table with the outputs `colours`, (3, size³), which are clipped to 0..1."""
        return cls(np.rint(colours.T.clip(0, 1) * MAX_CODE).astype(CODE_TYPE, order="C"))

    def map_colours(self, rgb: Floats) -> Floats:
        """Return the outputs, (3, n), for the encoded sRGB colours `rgb`, (3, n)."""
        return interpolate_nodes(self.nodes, np.ascontiguousarray(rgb))

    def resample(self, size: int) -> Self:
        """Return this map with `size` nodes along each axis."""
        return self if size == self.size else self.from_colours(self.map_colours(create_grid(size)))

    def compact(self) -> Self:
        """Return the smallest table of `COMPACT_SIZES` that is visually identical to this one, or else this one."""
        for size in COMPACT_SIZES:
            if size < self.size:
                candidate = self.resample(size)
                errors = 255 * np.abs(candidate.map_colours(create_grid(self.size)) - self.nodes.T)
                if errors.mean() <= MAX_MEAN_ERROR and (errors <= MAX_PEAK_ERROR).mean() >= PEAK_QUANTILE:
                    return candidate
        return self

    def to_message(self) -> look_pb2.ColourTable:
        """Return the table as a protobuf message."""
        return look_pb2.ColourTable(size=self.size, values=self.codes.tobytes())

    @classmethod
    def from_message(cls, message: look_pb2.ColourTable) -> Self:
        """Return the table in `message`, which is not validated."""
        return cls(np.frombuffer(message.values, CODE_TYPE).reshape(-1, 3))


def get_grid_size(node_count: int) -> int:
    """Return the number of nodes along each axis of a grid of `node_count` nodes."""
    return round(float(np.cbrt(node_count)))


def create_grid(size: int) -> Floats:
    """Return the input colours, (3, size³) in 0..1, of a table's nodes."""
    axis = np.linspace(0, 1, size, dtype=f32)
    grid = np.empty((3, size, size, size), f32)
    grid[0], grid[1], grid[2] = axis, axis[:, None], axis[:, None, None]
    return grid.reshape(3, -1)


@compile_inline
def locate_tetrahedron(red: np.float32, green: np.float32, blue: np.float32, size: int) -> Tetrahedron:
    """Return the tetrahedron that encloses a colour, which is clamped to 0..1."""
    scale = f32(size - 1)
    red, green, blue = clamp_value(red, 0, 1) * scale, clamp_value(green, 0, 1) * scale, clamp_value(blue, 0, 1) * scale
    return locate_grid_position(red, green, blue, size)


@compile_inline
def locate_grid_position(red: np.float32, green: np.float32, blue: np.float32, size: int) -> Tetrahedron:
    """Return the tetrahedron that encloses a position, which is from 0 to `size` − 1 on each axis."""
    x, y, z = max(min(int(red), size - 2), 0), max(min(int(green), size - 2), 0), max(min(int(blue), size - 2), 0)
    red, green, blue = red - f32(x), green - f32(y), blue - f32(z)
    high, low = max(red, max(green, blue)), min(red, min(green, blue))
    middle = red + green + blue - high - low
    first = x + size * (y + size * z)
    last = first + 1 + size + size * size
    second = first + (1 if red == high else size if green == high else size * size)
    third = last - (size * size if blue == low else size if green == low else 1)
    return (first, second, third, last), (f32(1) - high, high - middle, middle - low, low)


@compile_inline
def blend_nodes(nodes: Floats, tetrahedron: Tetrahedron) -> Triple:
    """Return the weighted sum of the four of `nodes`, (size³, 3), that `tetrahedron` selects."""
    (first, second, third, last), (a, b, c, d) = tetrahedron
    return (
        a * nodes[first, 0] + b * nodes[second, 0] + c * nodes[third, 0] + d * nodes[last, 0],
        a * nodes[first, 1] + b * nodes[second, 1] + c * nodes[third, 1] + d * nodes[last, 1],
        a * nodes[first, 2] + b * nodes[second, 2] + c * nodes[third, 2] + d * nodes[last, 2],
    )


@compile_kernel
def interpolate_nodes(nodes: Floats, rgb: Floats) -> Floats:
    """Return the tetrahedral interpolation, (3, n), of `nodes`, (size³, 3), at `rgb`, (3, n)."""
    size = round(len(nodes) ** (1 / 3))
    output = np.empty(rgb.shape, f32)
    for i in range(rgb.shape[1]):
        tetrahedron = locate_tetrahedron(rgb[0, i], rgb[1, i], rgb[2, i], size)
        output[0, i], output[1, i], output[2, i] = blend_nodes(nodes, tetrahedron)
    return output
