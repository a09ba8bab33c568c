"""Rendering of a recipe on 8-bit or 16-bit pixels, in parallel bands of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tinct.photo import Photo
from tinct.photo.colour_management.source_space import SourceSpace
from tinct.photo.gain_map.editing import remove_colour
from tinct.runtime.array_types import MAX_16_BIT_LEVEL, Doubles, Floats, Pixels, Samples
from tinct.runtime.jit import compile_kernel
from tinct.runtime.thread_pool import process_row_bands
from tinct_transfer.colour_map.recipe import Recipe, get_table
from tinct_transfer.fitting.face_regions import FaceRegion
from tinct_transfer.rendering import face_exposure, lut
from tinct_transfer.rendering.float_interpolation import blend_16_bit_lut
from tinct_transfer.rendering.gamut_extension import compute_perceptual_axis, extend_lut, measure_chroma_gain
from tinct_transfer.rendering.lut_interpolation import PackedLut, PackedPixels, apply_lut, pack_lut

NATURAL_LUT_SIZE, PAPER_LUT_SIZE = 33, 65  # the paper clips at the gamut boundary, which needs a finer table
SOURCE_LUT_SIZE = 65  # the nodes of a wider space lie between those of the sRGB table, so they must be denser
MIN_COLOUR_CHROMA_GAIN, CHROMA_PROBE_LUT_SIZE = 0.5, 5  # a look that retains less chroma gets a grey gain map
MIN_BLEND_WEIGHT = 1 / 128  # below this spatial weight, a face correction changes no 8-bit value


@dataclass(frozen=True)
class _FaceCorrection:
    """A LUT that includes one face's exposure correction, and the separable weights that blend it in."""

    table: Floats  # (3, size³)
    row_weights: Floats  # (height,) in 0..1
    column_weights: Floats  # (width,) in 0..1


def render_photo(source: Photo, target: Photo, recipe: Recipe, faces: Sequence[FaceRegion], strength: float) -> Photo:
    """Call `render_recipe` on the pixels of two photos, and return `target` with a gain map that suits the look.

    A gain multiplies the light of the base image, so it stays valid when a look changes that light.
    """
    render_recipe(source.pixels, target.pixels, recipe, faces, strength, source.space)
    if (
        target.gain_map
        and measure_chroma_gain(lut.bake_lut(recipe, CHROMA_PROBE_LUT_SIZE, strength)) < MIN_COLOUR_CHROMA_GAIN
    ):
        return replace(target, gain_map=remove_colour(target.gain_map))
    return target


def render_recipe(
    source: Samples,
    target: Samples,
    recipe: Recipe,
    faces: Sequence[FaceRegion],
    strength: float,
    space: SourceSpace | None = None,
) -> None:
    """Apply `recipe` and face exposure correction to `source`, at a `strength` in 0..1, and write to `target`.

    Both are contiguous (h, w, 4) uint8 or uint16 arrays in `space`, where None means sRGB, and may be the same array.
    Alpha is copied.
    """
    if strength == 0:
        target[:] = source
        return
    height, width = source.shape[:2]
    is_16_bit = source.itemsize == 2
    axis = np.linspace(0, 1, SOURCE_LUT_SIZE if space else _get_lut_size(recipe))
    axis = compute_perceptual_axis(space, len(axis)) if space and is_16_bit else axis
    table = lut.bake_lut(recipe, _get_lut_size(recipe), strength)
    corrections = [
        _build_face_correction(recipe, face, gamma, strength, width, height)
        for face in faces
        if (gamma := face_exposure.compute_face_gamma(recipe, face)) < 1
    ]
    if space:
        table = extend_lut(table, space, axis)
        corrections = [replace(one, table=extend_lut(one.table, space, axis)) for one in corrections]
    if is_16_bit:
        _render_16_bit_pixels(source, target, table, corrections, axis)
    else:
        _render_8_bit_pixels(source, target, table, corrections)


def _render_8_bit_pixels(source: Pixels, target: Pixels, table: Floats, corrections: Sequence[_FaceCorrection]) -> None:
    packed_table, packed_corrections = pack_lut(table), [(pack_lut(one.table), one) for one in corrections]
    packed_source, packed_target = source.view(np.uint32)[..., 0], target.view(np.uint32)[..., 0]

    def render_band(rows: slice) -> None:
        band_corrections = [pair for pair in packed_corrections if pair[1].row_weights[rows].max() >= MIN_BLEND_WEIGHT]
        # Corrections read the input after `apply_lut` may have overwritten it.
        source_band = packed_source[rows].copy() if band_corrections else packed_source[rows]
        target_band = packed_target[rows]
        apply_lut(packed_table, source_band.reshape(-1), target_band.reshape(-1))
        for face_table, correction in band_corrections:
            _blend_face_correction(
                face_table, source_band, target_band, correction.row_weights[rows], correction.column_weights
            )

    process_row_bands(render_band, *source.shape[:2])


def _render_16_bit_pixels(
    source: Samples, target: Samples, table: Floats, corrections: Sequence[_FaceCorrection], axis: Doubles
) -> None:
    """`axis` holds the encoded values, 0 to 1, of the tables' nodes."""
    height, width = source.shape[:2]
    positions = np.interp(np.arange(MAX_16_BIT_LEVEL + 1) / MAX_16_BIT_LEVEL, axis, np.arange(len(axis))).astype(
        np.float32
    )
    layers = [(lut.transpose_lut(table), np.ones(height, np.float32), np.ones(width, np.float32))]
    layers += [(lut.transpose_lut(one.table), one.row_weights, one.column_weights) for one in corrections]

    def render_band(rows: slice) -> None:
        source_band = source[rows].copy() if corrections else source[rows]
        for nodes, row_weights, column_weights in layers:
            blend_16_bit_lut(nodes, positions, source_band, target[rows], row_weights[rows], column_weights)

    process_row_bands(render_band, height, width)


def _get_lut_size(recipe: Recipe) -> int:
    if table := get_table(recipe):  # subdividing its cells leaves tetrahedral interpolation unchanged
        return (table.size - 1) * math.ceil((NATURAL_LUT_SIZE - 1) / (table.size - 1)) + 1
    return NATURAL_LUT_SIZE if recipe.is_natural else PAPER_LUT_SIZE


def _build_face_correction(
    recipe: Recipe, face: FaceRegion, gamma: float, strength: float, width: int, height: int
) -> _FaceCorrection:
    lut_size = _get_lut_size(recipe)
    lab = lut.compute_node_lab(lut_size)
    adjust_lightness = partial(face_exposure.apply_face_gamma, lab=lab, face=face, gamma=gamma)
    return _FaceCorrection(
        lut.bake_lut(recipe, lut_size, strength, adjust_lightness),
        face_exposure.compute_spatial_weights(height, face.centre[1], face.radius[1]),
        face_exposure.compute_spatial_weights(width, face.centre[0], face.radius[0]),
    )


@compile_kernel
def _blend_face_correction(
    table: PackedLut, source: PackedPixels, target: PackedPixels, row_weights: Floats, column_weights: Floats
) -> None:
    """Blend `table` applied to `source` into `target`, both (h, w), by the outer product of the weights."""
    left, right = 0, len(column_weights)
    while left < right and column_weights[left] < MIN_BLEND_WEIGHT:
        left += 1
    while left < right and column_weights[right - 1] < MIN_BLEND_WEIGHT:
        right -= 1
    corrected_row, byte_weights = np.empty(right - left, np.uint32), np.repeat(column_weights[left:right], 4)
    corrected_bytes = corrected_row.view(np.uint8)
    for row in range(len(source)):
        apply_lut(table, source[row, left:right], corrected_row)
        target_bytes = target[row, left:right].view(np.uint8)
        for i in range(len(target_bytes)):
            delta = row_weights[row] * byte_weights[i] * (np.float32(corrected_bytes[i]) - np.float32(target_bytes[i]))
            target_bytes[i] = np.int32(np.float32(target_bytes[i]) + delta + np.float32(0.5))
