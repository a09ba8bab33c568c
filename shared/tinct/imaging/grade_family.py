"""Classification of grades by their most visible effect."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from tinct.imaging.grade import WARM_AXIS, Grade

MIN_SPLIT = 7.0  # the warmth of the highlights' tint less that of the shadows', in CIELab units
MIN_CAST = 2.2  # the chroma of the mean tint from which it is visible
MIN_MATTE_BLACK = 0.055  # the output L of black, in 0..1


class Family(IntEnum):
    """A grade belongs to the first family that describes it."""

    MONOCHROME = 0
    MATTE = 1
    SPLIT_TONED = 2
    WARM = 3
    COOL = 4
    NEUTRAL = 5


def classify_grades(grades: Grade) -> NDArray[np.intp]:
    """Return the `Family` of each of `grades`."""
    warmth = grades.tints @ WARM_AXIS
    has_cast = np.linalg.norm(grades.tints.mean(axis=-2), axis=-1) >= MIN_CAST
    conditions = {
        Family.MONOCHROME: grades.is_monochrome,
        Family.MATTE: grades.tone_curve[..., 0] >= MIN_MATTE_BLACK,
        Family.SPLIT_TONED: (warmth[..., 2] - warmth[..., 0] >= MIN_SPLIT) & (warmth[..., 0] < 0),
        Family.WARM: has_cast & (warmth.mean(axis=-1) > 0),
        Family.COOL: has_cast,
    }
    return np.select(list(conditions.values()), list(conditions), Family.NEUTRAL)
