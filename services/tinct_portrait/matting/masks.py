"""Operations on binary masks and logit maps."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from tinct.runtime.array_types import Flags, Floats
from tinct_portrait.face.subject_detection import DetectedFace
from tinct_portrait.imaging.filters import to_float32
from tinct_portrait.imaging.geometry import Points, Transform, invert_transform, transform_points, warp_image

MAX_DISTANCE = 1e4  # in pixels; replaces the infinite distance from an empty mask
FIRST_NOSE_LANDMARK = 27  # it and the later landmarks are the nose, eyes and mouth


@dataclass(frozen=True)
class LogitMap:
    """The log odds that each pixel belongs to a person, over a rectangle of a photo."""

    logits: Floats  # (h, w)
    transform: Transform  # from the photo

    def resample(self, transform: Transform, size: tuple[int, int]) -> Floats:
        """Return the logits on the grid of `size`, width and height, to which `transform` maps the photo."""
        return to_float32(warp_image(self.logits, transform @ invert_transform(self.transform), size))


def compute_signed_distance(mask: Flags) -> Floats:
    """Return each pixel's distance from the boundary of `mask`, in pixels: positive inside, negative outside."""
    inside, outside = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (mask, ~mask))
    return to_float32(np.minimum(inside, MAX_DISTANCE) - np.minimum(outside, MAX_DISTANCE))


def compute_bounding_box(mask: Flags) -> Points:
    """Return the top left and bottom right corners of `mask`, (2, 2) in pixels."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([[left, top], [left + width, top + height]], np.float64)


def apply_morphology(mask: Flags, operation: int, radius: float) -> Flags:
    """Return `mask` after `operation`, a cv2.MORPH_ constant, with a disc of `radius` pixels."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), operation, disc) > 0)


def select_components(mask: Flags, seeds: Flags, *, min_area: float = np.inf) -> Flags:
    """Return the connected components of `mask` that contain one of `seeds` or have `min_area` pixels."""
    _, components, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    labels, selected = np.asarray(components, np.int32), statistics[:, cv2.CC_STAT_AREA] >= min_area
    selected[labels[seeds]] = True
    return np.asarray(mask & selected[labels])


def draw_faces(people: Iterable[DetectedFace], transform: Transform, size: tuple[int, int]) -> Flags:
    """Return the convex hull of each person's eyes, nose and mouth, on the grid that `transform` maps the photo to."""
    mask = np.zeros(size[::-1], np.uint8)
    for person in people:
        points = transform_points(person.mesh_landmarks[FIRST_NOSE_LANDMARK:], transform).astype(np.int32)
        cv2.fillConvexPoly(mask, cv2.convexHull(points), 1)
    return mask.view(np.bool_)
