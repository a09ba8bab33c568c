"""Downscaling by area averaging."""

import dataclasses

import cv2
import numpy as np

from tinct.photo.alpha import premultiply_alpha, unpremultiply_alpha
from tinct.photo.buffer_pool import allocate_pixels
from tinct.photo.types import Photo, Size
from tinct.runtime.array_types import Samples
from tinct.runtime.thread_pool import process_row_bands

Extent = tuple[float, float]  # width and height in pixels, possibly fractional

HALVING_BAND_PIXELS = 1 << 19  # 2 MiB of input, so that a band stays in the CPU cache


def fit_size(size: Size, max_edge: int) -> Size:
    """Return `size` scaled down so that its longest edge is at most `max_edge`; 0 means no limit."""
    scale = max_edge / max(size)
    return (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))) if 0 < scale < 1 else size


def shrink_photo(photo: Photo, max_edge: int) -> Photo:
    """Return `photo` downscaled to a longest edge of `max_edge`, or `photo` itself if it fits or `max_edge` is 0."""
    if not 0 < max_edge < max(photo.size):
        return photo
    # Scaling `full_size` avoids rounding twice, but is wrong if the pixels were cropped after decoding.
    size = fit_size(photo.full_size, max_edge)
    size_from_pixels = fit_size(photo.size, max_edge)
    size = (
        size if max(abs(size[0] - size_from_pixels[0]), abs(size[1] - size_from_pixels[1])) <= 1 else size_from_pixels
    )
    return dataclasses.replace(photo, pixels=resize_pixels(photo.pixels, size, has_alpha=photo.has_alpha))


def count_halvings(size: Size, min_size: Size) -> int:
    """Return how many times `size` can be halved before either edge is less than that of `min_size`."""
    return max(1, min(size[0] // min_size[0], size[1] // min_size[1])).bit_length() - 1


def resize_pixels(pixels: Samples, size: Size, *, has_alpha: bool, extent: Extent | None = None) -> Samples:
    """Return (H, W, 4) `pixels` area-averaged down to `size`, which is (width, height).

    With `has_alpha`, colours are premultiplied, so transparent pixels do not contribute. The image is first halved
    repeatedly, like a JPEG decoder's scaled output, so the result is nearly independent of the file format. `extent` is
    the top-left region of `pixels` that maps to the result; the default is the whole image.
    """
    width, height = extent or (pixels.shape[1], pixels.shape[0])
    pixels = pixels[: int(height), : int(width)]
    if (width, height) == size:
        return np.ascontiguousarray(pixels)
    halving_count = count_halvings((int(width), int(height)), size)
    reduced = _halve_pixels(pixels, halving_count, premultiply=has_alpha) if halving_count or has_alpha else pixels
    scale_x, scale_y = (size[0] << halving_count) / width, (size[1] << halving_count) / height
    if (scale_x, scale_y) != (1, 1):
        # Halving drops a fractional last row and column. Replicating the border preserves the sampling grid.
        padded = cv2.copyMakeBorder(reduced, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
        scaled = cv2.resize(padded, None, fx=scale_x, fy=scale_y, interpolation=cv2.INTER_AREA)
        reduced = np.ascontiguousarray(scaled[: size[1], : size[0]])
    return unpremultiply_alpha(reduced) if has_alpha else reduced


def _halve_pixels(pixels: Samples, halving_count: int, *, premultiply: bool) -> Samples:
    """Return `pixels` halved `halving_count` times, which is OpenCV's only fast path for area averaging.

    Each row band goes through all steps while it is in the CPU cache. With `premultiply`, the result is premultiplied.
    """
    height, width = pixels.shape[0] >> halving_count, pixels.shape[1] >> halving_count
    reduced = allocate_pixels((width, height), pixels.dtype)

    def halve_band(rows: slice) -> None:
        band = pixels[rows.start << halving_count : rows.stop << halving_count, : width << halving_count]
        if premultiply:
            band = premultiply_alpha(band)
        for _ in range(halving_count):
            band = cv2.resize(band, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        reduced[rows] = band

    process_row_bands(halve_band, height, width << 2 * halving_count, band_pixels=HALVING_BAND_PIXELS)
    return reduced
