"""Conversions between straight and premultiplied alpha, for (H, W, 4) uint8 or uint16 pixels."""

import cv2
import numpy as np

from tinct.runtime.array_types import MAX_16_BIT_LEVEL, Samples
from tinct.runtime.thread_pool import process_row_bands


def premultiply_alpha(pixels: Samples) -> Samples:
    """Return a copy of `pixels` with each colour multiplied by its alpha."""
    if pixels.itemsize == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA)
    result = pixels.copy()
    result[..., :3] = np.rint(pixels[..., :3] * (pixels[..., 3:] / np.float32(MAX_16_BIT_LEVEL)))
    return result


def unpremultiply_alpha(pixels: Samples) -> Samples:
    """Divide each colour of the contiguous `pixels` by its alpha in place, and return `pixels`."""
    if pixels.itemsize == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA, pixels)

    def divide_band(rows: slice) -> None:
        colours, alpha = pixels[rows, :, :3], np.maximum(pixels[rows, :, 3:], 1)
        colours[:] = np.rint(np.minimum(colours * (np.float32(MAX_16_BIT_LEVEL) / alpha), MAX_16_BIT_LEVEL))

    process_row_bands(divide_band, *pixels.shape[:2])
    return pixels


def has_transparent_pixel(pixels: Samples) -> bool:
    """Return whether any pixel is not fully opaque."""
    return bool(pixels[..., 3].min() < np.iinfo(pixels.dtype).max)
