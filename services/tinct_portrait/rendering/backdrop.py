"""Estimation of a collection's backdrop from its exemplars, and its alignment to a new subject."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from tinct.photo import Photo
from tinct.runtime.array_types import Floats
from tinct_portrait.imaging.filters import blur_image, fill_holes, resize_image, to_float32
from tinct_portrait.imaging.geometry import ImagePyramid, invert_transform, warp_image
from tinct_portrait.matting.matte import Matte

BACKDROP_EDGE = 64
BORDER_WIDTH = 3  # in backdrop pixels; excluded because scanned prints have borders


def extract_background(pyramid: ImagePyramid, matte: Matte) -> Floats:
    """Return the background as (BACKDROP_EDGE, BACKDROP_EDGE, 3) in sRGB from 0 to 1, inpainted behind people."""
    image, transform = pyramid.create_thumbnail(256)
    size = image.shape[1], image.shape[0]
    alpha = warp_image(matte.alpha, transform @ invert_transform(matte.transform), size)
    dilated_alpha = cv2.dilate(alpha, np.ones((11, 11), np.uint8))
    colour = resize_image(to_float32(image / 255), (BACKDROP_EDGE, BACKDROP_EDGE))
    is_background = resize_image(to_float32(dilated_alpha == 0), (BACKDROP_EDGE, BACKDROP_EDGE)) * colour[..., 3] > 0.99
    is_background = np.pad(is_background[BORDER_WIDTH:-BORDER_WIDTH, BORDER_WIDTH:-BORDER_WIDTH], BORDER_WIDTH)
    return (
        fill_holes(to_float32(colour[..., :3]), to_float32(is_background))
        if is_background.any()
        else np.full_like(colour[..., :3], 0.5)
    )


def estimate_backdrop(backgrounds: Sequence[Floats]) -> Floats:
    """Return the blurred mean of the half of `backgrounds` that is closest to their median."""
    stacked = to_float32(backgrounds)
    deviation = abs(stacked - np.median(stacked, axis=0)).mean(axis=(1, 2, 3))
    return blur_image(to_float32(stacked[deviation <= np.median(deviation) + 1e-6].mean(axis=0)), 4)


def align_backdrop(backdrop: Floats, source_position: Floats, target_position: Floats) -> Floats:
    """Return `backdrop` as planes (3, h, w), warped so that `source_position` moves to `target_position`.

    Both positions are (x, y) of a face's centre, as fractions of the photo's width and height.
    """
    edge = 4 * BACKDROP_EDGE
    fractions = (np.arange(edge) + 0.5) / edge
    target_position = np.clip(target_position, 0.2, 0.8)
    x, y = (
        odds_ratio * fractions / (1 + (odds_ratio - 1) * fractions)
        for odds_ratio in source_position * (1 - target_position) / (target_position * (1 - source_position))
    )
    positions = to_float32(np.dstack(np.meshgrid(x, y))) * BACKDROP_EDGE - np.float32(0.5)
    stretched = cv2.remap(backdrop, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return to_float32(blur_image(to_float32(stretched), 8).transpose(2, 0, 1))


def create_flat_backdrop(colour: Sequence[int]) -> Floats:
    """Return planes (3, 2, 2) of the 8-bit sRGB `colour`."""
    return to_float32(np.broadcast_to(np.divide(colour, 255)[:, None, None], (3, 2, 2)))


def flatten_alpha(photo: Photo, colour: Sequence[int]) -> Photo:
    """Return `photo` composited in place over the 8-bit sRGB `colour`."""
    if photo.has_alpha:
        white, encoded = np.iinfo(photo.pixels.dtype).max, to_float32(np.divide(colour, 255))[:, None]
        levels = white * (photo.space.merge_colours(encoded, 0 * encoded) if photo.space else encoded)[:, 0]
        for row in photo.pixels:
            row[:, :3] = np.rint(levels + row[:, 3:] / white * (row[:, :3] - levels))
            row[:, 3] = white
    return replace(photo, has_alpha=False)
