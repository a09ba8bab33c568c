"""Expansion of the narrow sample range of video, which a PNG's cICP chunk can declare."""

import numpy as np

from tinct.runtime.array_types import Samples
from tinct.runtime.thread_pool import process_row_bands

BLACK_LEVEL, WHITE_LEVEL = 16, 235  # at 8 bits; ITU-T H.273 shifts them left for greater depths


def expand_narrow_range(pixels: Samples) -> None:
    """Map the colour channels of (H, W, 4) uint8 or uint16 `pixels` to the full range, in place, with clipping."""
    max_level = np.iinfo(pixels.dtype).max
    levels = np.arange(max_level + 1) * 256 / (max_level + 1)
    table = np.rint(np.interp(levels, [BLACK_LEVEL, WHITE_LEVEL], [0, max_level])).astype(pixels.dtype)

    def expand_band(rows: slice) -> None:
        pixels[rows, :, :3] = table[pixels[rows, :, :3]]

    process_row_bands(expand_band, *pixels.shape[:2])
