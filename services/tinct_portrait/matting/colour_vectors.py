"""Per-pixel vector operations on RGBA images."""

import cv2
import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.imaging.filters import to_float32

_SUM_RGB = np.array([[1, 1, 1, 0]], np.float32)


def compute_colour_dot(first: Floats, second: Floats) -> Floats:
    """Return the (h, w) dot product of two (h, w, 4) images, without their last channel."""
    return to_float32(cv2.transform(first * second, _SUM_RGB))
