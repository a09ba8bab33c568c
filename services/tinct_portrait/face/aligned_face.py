"""A face resampled into the frame. Inputs and exemplars use the same representation."""

import functools
import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.runtime.array_types import Floats
from tinct_portrait.imaging.filters import apply_smoothstep, to_float32
from tinct_portrait.imaging.geometry import (
    ImagePyramid,
    Points,
    Transform,
    fit_frame_transform,
    get_frame_size,
    get_scale_factor,
    make_scaling,
    transform_points,
)

ALIGNED_STEP = 2  # frame pixels per pixel of an aligned face
MAP_STEP = 8  # frame pixels per pixel of a smooth map: energy, light or flow
CHEEK_EXTENT = 0.75  # of the distance from the nose tip to the jawline, which excludes sideburns and background


@dataclass(frozen=True)
class AlignedFace:
    """The frame around one face, sampled at `ALIGNED_STEP`."""

    transform: Transform  # from the photo to `lab` and `visibility`
    landmarks: Points  # (68, 2), in frame pixels
    lab: Floats  # (3, h, w), with L from 0 to 1 and a and b in CIELab units
    visibility: Floats  # (h, w): 1 inside the photo, 0 outside it and where it is transparent

    @classmethod
    def from_landmarks(cls, pyramid: ImagePyramid, landmarks: Points) -> Self:
        """Resample the face that has `landmarks` (68, 2), in photo pixels, into the frame."""
        to_frame = fit_frame_transform(landmarks)
        transform = make_scaling(1 / ALIGNED_STEP) @ to_frame
        lab = convert_pixels_to_lab(pyramid.sample_view(transform, get_frame_size(ALIGNED_STEP)))
        visibility = to_float32(
            pyramid.sample_view(transform, get_frame_size(ALIGNED_STEP), border_value=0)[..., 3]
        ) * np.float32(1 / 255)
        return cls(transform, transform_points(landmarks, to_frame), lab, visibility)

    @property
    def resolution(self) -> float:
        """Photo pixels per frame pixel."""
        return 1 / (ALIGNED_STEP * get_scale_factor(self.transform))

    def draw_hull_mask(self, *point_sets: Points, dilation_px: int = 0, step: int = ALIGNED_STEP) -> Floats:
        """Return a binary mask, sampled at `step`, of the convex hull of each of `point_sets`.

        The points and `dilation_px` are in frame pixels.
        """
        mask = np.zeros(get_frame_size(step)[::-1], np.uint8)
        for points in point_sets:
            hull = cv2.convexHull(np.round((points / step - 0.5) * 16).astype(np.int32))
            cv2.fillConvexPoly(mask, hull, 1, shift=4)
            if dilation_px:
                cv2.polylines(mask, [hull], True, 1, 2 * dilation_px // step, shift=4)
        return to_float32(mask)

    def draw_cheek_mask(self, step: int = ALIGNED_STEP) -> Floats:
        """Return a binary mask, sampled at `step`, of the cheeks and nose, below the eyes and above any beard."""
        points = self.landmarks
        cheek_points = points[30] + CHEEK_EXTENT * (points[[1, 2, 14, 15]] - points[30])
        return self.draw_hull_mask(np.vstack([cheek_points, points[[29, 30]]]), step=step)


@functools.cache
def get_frame_window() -> Floats:
    """Return weights (rows, columns) at `MAP_STEP` that taper to 0 at the border of the frame."""
    column_distance, row_distance = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in get_frame_size(MAP_STEP))
    return to_float32(np.outer(apply_smoothstep(row_distance, 0, 20), apply_smoothstep(column_distance, 0, 16)))


def get_row_positions() -> Floats:
    """Return y (rows, 1) of each row at `MAP_STEP`, in frame pixels."""
    return to_float32((np.arange(get_frame_size(MAP_STEP)[1])[:, None] + 0.5) * MAP_STEP)


def compute_log_luminance(lightness: Floats) -> Floats:
    """Return the natural log of the luminance for `lightness` (0 to 1), by the cube law, which is finite at 0."""
    return to_float32(3 * np.log((lightness + np.float32(0.16)) / np.float32(1.16)))


def compute_lightness(log_luminance: float) -> float:
    """Return the L for which `compute_log_luminance` gives `log_luminance`."""
    return 1.16 * math.exp(log_luminance / 3) - 0.16


def compute_log_gain(lightness: float, target_lightness: float) -> float:
    """Return the natural log of the linear gain that takes `lightness` to `target_lightness`, both from 0 to 1."""
    return 3 * math.log((target_lightness + 0.16) / (lightness + 0.16))


def compute_relative_chroma(lab: Floats) -> Floats:
    """Return a and b (2, ...) of `lab` (3, ...) normalised to L = 0.64, which makes them invariant to exposure."""
    return to_float32(lab[1:] * (np.float32(0.8) / (lab[0] + np.float32(0.16))))
