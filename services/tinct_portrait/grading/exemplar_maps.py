"""The smooth maps that are transferred from an exemplar, and their weighted blend over exemplars."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_kernel
from tinct_portrait.face.aligned_face import MAP_STEP, AlignedFace
from tinct_portrait.face.face_analysis import FaceAnalysis
from tinct_portrait.grading.laplacian_stack import LaplacianStack
from tinct_portrait.grading.style_measurement import compute_shading
from tinct_portrait.imaging.filters import resize_image, to_float32
from tinct_portrait.imaging.geometry import get_frame_size

PackedMaps = NDArray[np.int16]  # (rows, columns, CHANNEL_COUNT) in fixed point

CHANNEL_COUNT = 16
FIXED_POINT_SCALE = 8192
CHROMA_UNIT = 100  # brings a and b to the scale of L
CHROMA_BANDS = slice(3, 5)  # the finer bands of a and b are never changed
PERSON_MASK_CHANNEL = 14
MIN_BLEND_WEIGHT = 0.02  # the weight of an exemplar's background, which keeps the total weight positive


@dataclass(frozen=True)
class ExemplarMaps:
    """The maps of an aligned face, each (..., rows, columns) at `MAP_STEP`. Chroma is divided by `CHROMA_UNIT`."""

    amplitudes: Floats  # (5, rows, columns) of L's bands
    chroma_amplitudes: Floats  # (2, 2, rows, columns) of CHROMA_BANDS of a and of b
    residual: Floats  # (3, rows, columns)
    light: Floats  # the skin's log luminance minus its median, times `skin_mask`
    skin_mask: Floats
    person_mask: Floats

    @classmethod
    def from_analysis(cls, analysis: FaceAnalysis) -> Self:
        """Compute the maps of an exemplar."""
        stacks = build_channel_stacks(analysis.aligned_face, analysis.person_mask)
        map_size = get_frame_size(MAP_STEP)
        return cls(
            stacks[0].amplitudes,
            to_float32([stack.amplitudes[CHROMA_BANDS] for stack in stacks[1:]]),
            to_float32([resize_image(stack.residual, map_size) for stack in stacks]),
            *compute_shading(analysis),
            resize_image(analysis.person_mask, map_size),
        )

    def to_packed(self) -> PackedMaps:
        """Return the maps in their stored form. The last channel is 1, so that it accumulates a blend's weights."""
        chroma = self.chroma_amplitudes.reshape(4, *self.skin_mask.shape)
        planes = [
            *self.amplitudes,
            *chroma,
            *self.residual,
            self.light,
            self.skin_mask,
            self.person_mask,
            np.ones_like(self.skin_mask),
        ]
        return np.asarray(np.rint(np.dstack(planes) * FIXED_POINT_SCALE), np.int16)

    @classmethod
    def from_packed(cls, packed: NDArray[np.number]) -> Self:
        """Return the maps in `packed`, which holds one exemplar or a weighted sum of several."""
        planes = to_float32(packed.transpose(2, 0, 1))
        planes /= planes[-1].copy()
        return cls(planes[:5], planes[5:9].reshape(2, 2, *planes.shape[1:]), planes[9:12], *planes[12:15])


def build_channel_stacks(aligned_face: AlignedFace, person_mask: Floats) -> list[LaplacianStack]:
    """Return the Laplacian stacks of L, a and b."""
    lightness, a, b = aligned_face.lab
    return thread_pool.map_parallel(
        lambda plane: LaplacianStack.from_plane(plane, person_mask), (lightness, a / CHROMA_UNIT, b / CHROMA_UNIT)
    )


@compile_kernel
def _accumulate_maps(packed_maps: PackedMaps, flow_field: Floats, weight: Floats, total: Floats) -> None:
    """Add `packed_maps`, warped by `flow_field` and weighted by `weight` and their person mask, to `total`."""
    row_count, column_count = weight.shape
    for row in range(row_count):
        for column in range(column_count):
            if weight[row, column] <= 0:
                continue
            x = min(max(f32(column) + flow_field[row, column, 0] / f32(MAP_STEP), f32(0)), f32(column_count - 1.001))
            y = min(max(f32(row) + flow_field[row, column, 1] / f32(MAP_STEP), f32(0)), f32(row_count - 1.001))
            left, top = int(x), int(y)
            x_fraction, y_fraction = x - f32(left), y - f32(top)
            sample_weight = weight[row, column] * (
                f32(MIN_BLEND_WEIGHT) + f32(packed_maps[top, left, PERSON_MASK_CHANNEL]) / f32(FIXED_POINT_SCALE)
            )
            for i in range(CHANNEL_COUNT):
                upper = (
                    f32(packed_maps[top, left, i]) * (f32(1) - x_fraction)
                    + f32(packed_maps[top, left + 1, i]) * x_fraction
                )
                lower = (
                    f32(packed_maps[top + 1, left, i]) * (f32(1) - x_fraction)
                    + f32(packed_maps[top + 1, left + 1, i]) * x_fraction
                )
                total[row, column, i] += sample_weight * (upper + (lower - upper) * y_fraction)


def blend_maps(packed_maps: PackedMaps, flow_fields: Floats, weights: Floats) -> ExemplarMaps:
    """Return the weighted mean of `packed_maps` (n, rows, columns, CHANNEL_COUNT), warped by `flow_fields`.

    `weights` is (n, patch rows, patch columns), from `PatchBeliefs.compute_weights`.
    """

    def sum_exemplars(indices: range) -> Floats:
        total = np.zeros(packed_maps.shape[1:], f32)
        for index in indices:
            _accumulate_maps(
                packed_maps[index], flow_fields[index], resize_image(weights[index], get_frame_size(MAP_STEP)), total
            )
        return total

    even, odd = thread_pool.map_parallel(sum_exemplars, (range(0, len(packed_maps), 2), range(1, len(packed_maps), 2)))
    return ExemplarMaps.from_packed(even + odd)
