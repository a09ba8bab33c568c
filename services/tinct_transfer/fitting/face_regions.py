"""The locations and colours of a photo's faces. L is in 0..1."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.imaging.face_detection import FaceBox, detect_faces
from tinct.runtime.array_types import Floats, Pixels

# The measured part of a face: x and y ranges, as fractions of the detector's box. Face exposure freezes these.
CHEEK_REGION = (0.25, 0.75), (0.32, 0.52)  # excludes hair and background
FULL_BOX_REGION = (0.0, 1.0), (0.0, 1.0)
FACE_GRID_SIZE = 25  # samples along each axis of that part; odd, so that the median is a single sample


@dataclass(frozen=True)
class FaceRegion:
    """The location and colour of a detected face."""

    centre: tuple[float, float]  # (x, y), as fractions of the photo's width and height
    radius: tuple[float, float]  # (x, y), in the same units
    lightness: float  # median L
    chroma: tuple[float, float]  # median a and b
    lab_samples: Floats  # (3, n), a subsample of the measured part

    def map_colours(self, map_lab: Callable[[Floats], Floats]) -> Self:
        """Return this face with its colours passed through `map_lab`, a function of (3, n) Lab."""
        median = np.array([self.lightness, *self.chroma], np.float32).reshape(3, 1)
        lightness, a, b = map_lab(median)[:, 0].tolist()
        return replace(self, lightness=lightness, chroma=(a, b), lab_samples=map_lab(self.lab_samples))


def find_face_regions(thumbnail: Pixels, *, is_natural: bool) -> list[FaceRegion]:
    """Return the faces in an (h, w, 4) `thumbnail`. The paper measures the full box, the natural method the cheeks."""
    boxes = detect_faces(np.asarray(cv2.cvtColor(thumbnail, cv2.COLOR_RGBA2GRAY), np.uint8))
    return [measure_face(thumbnail, box, is_natural=is_natural) for box in boxes]


def measure_face(pixels: Pixels, box: FaceBox, *, is_natural: bool = True) -> FaceRegion:
    """Return the face at `box` in the (h, w, 4) image `pixels`."""
    height, width = pixels.shape[:2]
    x_range, y_range = CHEEK_REGION if is_natural else FULL_BOX_REGION
    columns = (box.left + box.width * np.linspace(*x_range, FACE_GRID_SIZE)).astype(int).clip(0, width - 1)
    rows = (box.top + box.height * np.linspace(*y_range, FACE_GRID_SIZE)).astype(int).clip(0, height - 1)
    lab = convert_pixels_to_lab(pixels[np.ix_(rows, columns)])
    lightness, a, b = np.sort(lab.reshape(3, -1))[:, FACE_GRID_SIZE**2 // 2].tolist()
    centre = (box.left + box.width / 2) / width, (box.top + box.height / 2) / height
    radius = box.width / 2 / width, box.height / 2 / height
    return FaceRegion(centre, radius, lightness, (a, b), lab[:, 2::5, ::3].reshape(3, -1))
