"""The headshot crop: one head size and eye line for everyone."""

from dataclasses import dataclass, replace

import numpy as np

from tinct.photo import Photo, shrink_photo
from tinct.photo.buffer_pool import allocate_pixels
from tinct.photo.metadata.policy import drop_positions
from tinct.runtime.array_types import Doubles, Flags, Floats
from tinct_portrait.face.eyes import EYELID_VERTICES
from tinct_portrait.imaging.filters import apply_smoothstep, to_float32
from tinct_portrait.imaging.geometry import Transform, invert_transform, make_scaling, make_translation, warp_image
from tinct_portrait.matting.matte import Matte

# Lengths are in head units: the RMS distance of the mesh's vertices from their centre, which no pose changes.
CROP_HEIGHT = 7.2  # the head takes about 60% of it, which leaves room for hair and hats
MIN_CROP_WIDTH = 5.6  # a narrower aspect ratio gets more height instead
EYE_LINE = 0.43  # of the height
EYE_CENTRING = 0.5  # the horizontal centre lies this far from the middle of the face towards the eyes
# A person whom the photo's left, top, right or bottom edge cuts fades out over up to these widths.
MAX_FADE_WIDTHS, MIN_FADE_WIDTH = (0.6, 0.25, 0.6, 0.9), 0.05
EDGE_SAMPLE_COUNT = 128
FADE_FRACTION = 0.7  # of the distance from the face to that edge, so that the face itself never fades


@dataclass(frozen=True)
class Viewport:
    """The rectangle of the photo's plane that the result shows. It may extend beyond the photo."""

    photo_size: tuple[int, int]
    origin: tuple[float, float]  # in photo pixels, like all lengths here
    size: tuple[float, float]
    fade_widths: tuple[float, ...] = (0, 0, 0, 0)  # inside the photo's left, top, right and bottom edge; 0 for none

    @property
    def exceeds_photo(self) -> bool:
        """Whether a part of the viewport has no photo."""
        return any(self.fade_widths)

    def compute_coverage(self, axis: int, positions: Floats) -> Floats:
        """Return the photo's weight, from 0 to 1, at `positions` along `axis`, which is 0 for x and 1 for y."""
        coverage = np.ones_like(positions)
        for distances, width in zip(
            (positions, self.photo_size[axis] - positions), self.fade_widths[axis::2], strict=True
        ):
            if width:
                coverage *= apply_smoothstep(distances, 0, width)
        return coverage

    def compute_axis_coverages(self, from_photo: Transform, size: tuple[int, int]) -> list[Floats]:
        """Return the photo's weight in each column and in each row of an image of `size` that `from_photo` maps to."""
        to_photo = invert_transform(from_photo)
        return [
            self.compute_coverage(
                axis, to_float32(to_photo[axis, axis] * (np.arange(length) + 0.5) + to_photo[axis, 2])
            )
            for axis, length in enumerate(size)
        ]

    def extract_pixels(self, photo: Photo, max_edge: int) -> tuple[Photo, Transform]:
        """Return the viewport's part of `photo`, and the transform from the photo to it.

        The result has no edge over `max_edge`, unless that is 0, and a crop has no more pixels than `photo`.
        """
        if self == Viewport(photo.size, (0, 0), photo.size):
            result = shrink_photo(photo, max_edge)
            return result, make_scaling(*np.divide(result.size, photo.size))
        scale = min(1, (max_edge or np.inf) / max(self.size), np.sqrt(np.prod(photo.size) / np.prod(self.size)))
        source = shrink_photo(photo, max(1, round(scale * max(photo.size))))
        scales = np.divide(source.size, photo.size)
        origin = np.round(self.origin * scales).astype(int)
        width, height = np.maximum(np.round(np.multiply(self.size, scale)), 1).astype(int).tolist()
        # Rounding must not move the crop past a right or bottom edge that has no fade, where it would be black.
        max_origin = np.maximum(np.subtract(source.size, (width, height)), np.minimum(origin, 0))
        origin = np.where(self.fade_widths[2:], origin, np.minimum(origin, max_origin))
        pixels = allocate_pixels((width, height), photo.pixels.dtype)
        pixels[..., 3] = np.iinfo(pixels.dtype).max
        (left, top), (right, bottom) = np.clip([origin, origin + np.array([width, height])], 0, source.size)
        x, y = left - origin[0], top - origin[1]
        pixels[y : y + bottom - top, x : x + right - left] = source.pixels[top:bottom, left:right]
        metadata = photo.metadata and drop_positions(photo.metadata)
        result = replace(photo, pixels=pixels, full_size=(width, height), metadata=metadata)
        return result, make_translation(*-origin) @ make_scaling(*scales)


def frame_headshot(photo_size: tuple[int, int], vertices: Doubles, matte: Matte, aspect_ratio: float) -> Viewport:
    """Return the viewport of `aspect_ratio`, width over height, for the face mesh `vertices` (468, 3) in the photo."""
    centre = vertices.mean(axis=0)
    head_unit = float(np.sqrt(np.square(vertices - centre).sum(axis=1).mean()))
    eyes = vertices[np.ravel(EYELID_VERTICES), :2].mean(axis=0)
    height = head_unit * max(CROP_HEIGHT, MIN_CROP_WIDTH / aspect_ratio)
    size = np.array([height * aspect_ratio, height])
    origin = np.array([centre[0] + EYE_CENTRING * (eyes[0] - centre[0]), eyes[1]]) - size * (0.5, EYE_LINE)
    overhangs = np.concatenate([-origin, origin + size - photo_size])
    margins = np.concatenate([vertices[:, :2].min(axis=0), photo_size - vertices[:, :2].max(axis=0)])
    widths = np.minimum(FADE_FRACTION * margins, np.multiply(MAX_FADE_WIDTHS, head_unit))
    widths = np.maximum(widths * _find_cutting_edges(photo_size, matte), MIN_FADE_WIDTH * head_unit)
    # A viewport that barely leaves the photo needs only a narrow fade.
    fade_widths = np.where(overhangs > 0, np.minimum(widths, 1 + 4 * overhangs), 0)
    return Viewport(photo_size, tuple(origin.tolist()), tuple(size.tolist()), tuple(fade_widths.tolist()))


def _find_cutting_edges(photo_size: tuple[int, int], matte: Matte) -> Flags:
    """Return whether a person touches the photo's left, top, right and bottom edge."""
    to_grid = make_scaling(*np.divide(EDGE_SAMPLE_COUNT, photo_size)) @ invert_transform(matte.transform)
    is_person = warp_image(matte.alpha, to_grid, (EDGE_SAMPLE_COUNT, EDGE_SAMPLE_COUNT)) > 0.5
    return np.array([edge.any() for edge in (is_person[:, 0], is_person[0], is_person[:, -1], is_person[-1])])
