"""Applying an EXIF orientation to pixels."""

import cv2

from tinct.photo.buffer_pool import allocate_pixels
from tinct.runtime.array_types import Samples
from tinct.runtime.thread_pool import process_row_bands


def apply_orientation(pixels: Samples, orientation: int) -> Samples:
    """Return (H, W, 4) `pixels` with EXIF `orientation` applied: in place for 1 to 4, a (W, H, 4) copy for 5 to 8."""
    if orientation == 1:
        return pixels
    if orientation < 5:
        cv2.flip(pixels, {2: 1, 3: -1, 4: 0}[orientation], pixels)
        return pixels
    width, height = pixels.shape[:2]
    oriented = allocate_pixels((width, height), pixels.dtype)

    def transpose_band(rows: slice) -> None:
        from_right = orientation in {7, 8}
        band = oriented[rows]
        cv2.transpose(pixels[:, slice(height - rows.stop, height - rows.start) if from_right else rows], band)
        if orientation != 5:
            cv2.flip(band, {6: 1, 7: -1, 8: 0}[orientation], band)

    process_row_bands(transpose_band, height, width)
    return oriented
