"""Tiled, in-place rendering of a grade, a matte and a backdrop at full resolution."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import product

import numpy as np

from tinct.photo.colour_management.source_space import SourceSpace
from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats, Samples, f32
from tinct.runtime.jit import compile_kernel
from tinct.runtime.kernel_maths import clamp_value
from tinct_portrait.grading.catchlights import CatchlightOverlay
from tinct_portrait.grading.colour_grade import ColourGrade
from tinct_portrait.imaging.filters import get_image_size, to_float32
from tinct_portrait.imaging.geometry import (
    Transform,
    get_corners,
    invert_transform,
    make_scaling,
    make_translation,
    transform_points,
    warp_image,
)
from tinct_portrait.matting.matte import Matte
from tinct_portrait.matting.spill_suppression import unmix_foreground
from tinct_portrait.rendering.framing import Viewport

TILE_HEIGHT, TILE_WIDTH = 128, 256
ALPHA_GAIN = 1.03  # with `ALPHA_OFFSET`, saturates alpha values that are nearly 0 or 1
ALPHA_OFFSET = 0.01  # removes the residual alpha that noise gives the background
DITHER_STEP_X = 0.7548777  # the R2 low-discrepancy sequence, which has little visible structure
DITHER_STEP_Y = 0.5698403  # the square of `DITHER_STEP_X`


@compile_kernel
def _read_tile(pixels: Samples, top: int, left: int, colours: Floats, width: int) -> None:
    """Copy a tile of `pixels` (h, w, 4) into `colours` (3, n), from 0 to 1."""
    white = f32(np.iinfo(pixels.dtype).max)
    for y in range(colours.shape[1] // width):
        row = pixels[top + y, left : left + width].ravel()
        red, green, blue = colours[0, y * width :], colours[1, y * width :], colours[2, y * width :]
        for x in range(width):
            red[x], green[x], blue[x] = row[4 * x] / white, row[4 * x + 1] / white, row[4 * x + 2] / white


@compile_kernel
def _evaluate_alpha(colours: Floats, coefficients: Floats) -> Floats:
    alpha = np.empty(colours.shape[1], f32)
    for i in range(len(alpha)):
        value = coefficients[4 * i + 3]
        for channel in range(3):
            value += coefficients[4 * i + channel] * colours[channel, i]
        alpha[i] = clamp_value(value * f32(ALPHA_GAIN) - f32(ALPHA_OFFSET), 0, 1)
    return alpha


@compile_kernel
def _write_tile(colours: Floats, pixels: Samples, top: int, left: int, width: int, strength: float) -> None:
    """Blend `colours` (3, n) into a tile of `pixels` by `strength`, with dithering to prevent banding."""
    blend_weight, white = f32(strength), f32(np.iinfo(pixels.dtype).max)
    for y in range(colours.shape[1] // width):
        row = pixels[top + y, left : left + width].ravel()
        red, green, blue = colours[0, y * width :], colours[1, y * width :], colours[2, y * width :]
        phase = f32((top + y) * DITHER_STEP_Y % 1 + left * DITHER_STEP_X % 1)
        for x in range(width):
            noise = phase + f32(x) * f32(DITHER_STEP_X)
            noise = f32(0.05) + f32(0.9) * (noise - np.floor(noise))
            for channel, value in enumerate((red[x], green[x], blue[x])):
                original = f32(row[4 * x + channel])
                row[4 * x + channel] = np.int32(original + blend_weight * (value * white - original) + noise)


@dataclass(frozen=True)
class _Tile:
    from_photo: Transform
    size: tuple[int, int]
    is_16_bit: bool  # whether the grade reads 16 bits of each sample

    def sample_map(self, image: Floats, to_image: Transform) -> Floats:
        """Return `image` sampled at the tile's pixels and flattened. `to_image` maps the photo to `image`."""
        return to_float32(warp_image(image, self.from_photo @ invert_transform(to_image), self.size)).ravel()

    def crop_map(self, image: Floats, to_image: Transform) -> Floats:
        """Return the region of `image` that the tile's pixels depend on. `to_image` must not rotate."""
        start, _, end, _ = transform_points(get_corners(self.size), to_image @ invert_transform(self.from_photo))
        left, top = np.clip(start - 3, 0, np.subtract(get_image_size(image), 1)).astype(int)
        right, bottom = np.maximum(end + 4, 1).astype(int)
        return image[top:bottom, left:right]


class BackgroundMode(Enum):
    """What becomes of the photo's background."""

    REPLACE = auto()
    KEEP = auto()
    REMOVE = auto()


@dataclass(frozen=True)
class TileRenderer:
    """The grade, matte and backdrop of one photo, from which each tile is rendered independently."""

    viewport: Viewport
    grade: ColourGrade
    to_aligned_face: Transform
    matte: Matte
    background_mode: BackgroundMode
    # (3, h, w) of sRGB from 0 to 1, stretched over the viewport. Without it, what lies beyond the photo is transparent.
    backdrop: Floats | None
    margin_alpha: int = 255  # of the backdrop beyond the photo, from 0 to 255

    def render_photo(
        self, pixels: Samples, from_photo: Transform, strength: float, space: SourceSpace | None = None
    ) -> None:
        """Render in place the RGBA `pixels` (h, w, 4) that `Viewport.extract_pixels` returned with `from_photo`.

        `strength` blends from the input, at 0, to the full result, at 1. `pixels` is in `space`, where None means sRGB.
        """
        column_coverage, row_coverage = self.viewport.compute_axis_coverages(from_photo, get_image_size(pixels))
        is_16_bit = pixels.itemsize == 2 and self.grade.tone_curve is not None  # the paper's grade reads 8 bits

        def render_tile(corner: tuple[int, int]) -> None:
            top, left = corner
            rows, columns = slice(top, top + TILE_HEIGHT), slice(left, left + TILE_WIDTH)
            tile = _Tile(make_translation(-left, -top) @ from_photo, get_image_size(pixels[rows, columns]), is_16_bit)
            colours = np.empty((3, tile.size[0] * tile.size[1]), f32)
            _read_tile(pixels, top, left, colours, tile.size[0])
            if space:
                colours, excess = space.split_colours(colours)
            is_inside_photo = row_coverage[rows].min() == column_coverage[columns].min() == 1
            if is_inside_photo and self.backdrop is not None:
                coverage, colours, blend_weight = None, self._composite_tile(colours, tile), strength
            else:
                coverage, blend_weight = np.outer(row_coverage[rows], column_coverage[columns]).ravel(), 1.0
                colours = self._composite_with_coverage(colours, pixels[rows, columns, 3], coverage, tile, strength)
            if space:  # the part of a colour that lies beyond sRGB stays wherever the photo's own colours do
                retention = self._compute_colour_retention(tile)
                if coverage is not None:
                    is_visible = pixels[rows, columns, 3].ravel() > 0
                    retention = (1 - f32(strength) * (1 - retention)) * coverage * is_visible
                colours = space.merge_colours(to_float32(colours), to_float32(excess * retention))
            _write_tile(colours, pixels, top, left, tile.size[0], blend_weight)

        thread_pool.map_parallel(
            render_tile, product(range(0, len(pixels), TILE_HEIGHT), range(0, pixels.shape[1], TILE_WIDTH))
        )
        for overlay in self.grade.catchlights:
            _draw_catchlight(pixels, from_photo, overlay, strength)

    def _compute_colour_retention(self, tile: _Tile) -> Floats:
        """Return the weight of the photo's own colours in a tile at full strength, (n,) or (1,), from 0 to 1."""
        if self.grade.tint is not None:
            return np.zeros(1, f32)
        if self.background_mode == BackgroundMode.KEEP:
            return np.ones(1, f32)
        # Where alpha is fractional, the colour includes the old background's.
        return to_float32(np.maximum(2 * tile.sample_map(self.matte.alpha, self.matte.transform) - 1, 0) ** 2)

    def _composite_tile(self, colours: Floats, tile: _Tile) -> Floats:
        alpha = self._evaluate_matte(colours, tile)
        if alpha is None:
            return self._apply_grade(colours, tile)
        if not alpha.any():
            return self._render_background(colours, tile)
        background = self._render_background(colours.copy(), tile)
        return background + alpha * (self._render_foreground(colours, alpha, tile) - background)

    def _composite_with_coverage(
        self, colours: Floats, alpha_channel: Samples, coverage: Floats, tile: _Tile, strength: float
    ) -> Floats:
        """Return a tile that has transparency or lies partly beyond the photo, and update its `alpha_channel`."""
        weight, opacity = f32(strength), coverage
        if self.background_mode == BackgroundMode.REMOVE:
            alpha = self._evaluate_matte(colours, tile)
            person = weight * (np.ones_like(coverage) if alpha is None else alpha)
            foreground = self._render_foreground(colours.copy(), alpha, tile) if person.any() else colours
            colours = ((1 - weight) * colours + person * foreground) / np.maximum(1 - weight + person, f32(1e-6))
            opacity = (1 - weight + person) * coverage
        elif coverage.any():
            colours = colours + weight * (self._composite_tile(colours.copy(), tile) - colours)
        if self.backdrop is not None:
            backdrop = self._sample_backdrop(self.backdrop, tile)
            photo_weights = coverage.reshape(alpha_channel.shape)
            margin_alpha = self.margin_alpha * (np.iinfo(alpha_channel.dtype).max // 255)
            alpha_channel[:] = np.rint(photo_weights * alpha_channel + (1 - photo_weights) * margin_alpha)
            return backdrop + coverage * (colours - backdrop)
        alpha_channel[:] = np.rint(alpha_channel * opacity.reshape(alpha_channel.shape))
        return to_float32(colours * (alpha_channel.ravel() > 0))  # no colour of the old background stays in the file

    def _evaluate_matte(self, colours: Floats, tile: _Tile) -> Floats | None:
        """Return the alpha (n,) of a tile, or None if all of it is the person and free of the old background."""
        matte = self.matte
        coarse_alpha = tile.crop_map(matte.alpha, matte.transform)
        if not coarse_alpha.any():
            return np.zeros(colours.shape[1], f32)
        edge_maps = (tile.crop_map(image, self._get_edge_transform()) for image in (matte.foreground, matte.background))
        if coarse_alpha.min() == 1 and not any(edge_map[..., 3].any() for edge_map in edge_maps):
            return None
        return _evaluate_alpha(colours, tile.sample_map(matte.alpha_coefficients, matte.transform))

    def _get_edge_transform(self) -> Transform:
        """Return the transform from the photo to the matte's foreground and background colours."""
        scales = np.divide(get_image_size(self.matte.foreground), get_image_size(self.matte.alpha))
        return make_scaling(*scales) @ self.matte.transform

    def _render_foreground(self, colours: Floats, alpha: Floats | None, tile: _Tile) -> Floats:
        if alpha is not None and self.background_mode != BackgroundMode.KEEP:
            edge_colours = self.matte.foreground, self.matte.background
            unmix_foreground(
                colours, alpha, *(tile.sample_map(one, self._get_edge_transform()) for one in edge_colours)
            )
        return self._apply_grade(colours, tile)

    def _apply_grade(self, colours: Floats, tile: _Tile) -> Floats:
        self.grade.apply_to_planes(
            colours,
            *(tile.sample_map(grade_map, self.to_aligned_face) for grade_map in (self.grade.tone, self.grade.chroma)),
            is_16_bit=tile.is_16_bit,
        )
        return colours

    def _render_background(self, colours: Floats, tile: _Tile) -> Floats:
        if self.background_mode == BackgroundMode.REPLACE and self.backdrop is not None:
            return self._sample_backdrop(self.backdrop, tile)
        if self.grade.tint is not None:
            self.grade.apply_tint(colours, is_16_bit=tile.is_16_bit)
        return colours

    def _sample_backdrop(self, backdrop: Floats, tile: _Tile) -> Floats:
        scales = np.divide(get_image_size(backdrop[0]), self.viewport.size)
        to_backdrop = make_scaling(*scales) @ make_translation(*np.negative(self.viewport.origin))
        return to_float32([tile.sample_map(plane, to_backdrop) for plane in backdrop])


def _draw_catchlight(pixels: Samples, from_photo: Transform, overlay: CatchlightOverlay, strength: float) -> None:
    from_patch = from_photo @ invert_transform(overlay.to_patch)
    corners = transform_points(get_corners(get_image_size(overlay.layers)), from_patch)
    bounds = np.clip([corners.min(axis=0), corners.max(axis=0) + 1], 0, get_image_size(pixels))
    (left, top), (right, bottom) = bounds.astype(int).tolist()
    region = pixels[top:bottom, left:right, :3]
    if region.size:
        to_region = make_translation(-left, -top) @ from_patch
        layers = strength * warp_image(overlay.layers, to_region, get_image_size(region), border_value=0)
        white = np.iinfo(pixels.dtype).max
        region[:] = np.rint(white - (white - region * (1 - layers[..., :1])) * (1 - layers[..., 1:])).clip(0, white)
