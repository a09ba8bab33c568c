"""Where the subject can have hair, from the landmarks. Lengths are in pixels of the aligned frame unless stated."""

from dataclasses import dataclass

import cv2
import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.face.landmarks import BROWS
from tinct_portrait.face.subject_detection import DetectedFace
from tinct_portrait.imaging.filters import apply_smoothstep, blur_image, to_float32
from tinct_portrait.imaging.geometry import (
    Transform,
    fit_frame_transform,
    get_scale_factor,
    invert_transform,
    transform_points,
)

# Each pair is the range over which a weight rises from 0 to 1.
HEAD_CENTRE_Y, HEAD_ASPECT_RATIO, HEAD_RADIUS = 560, 0.8, (760, 560)
BEYOND_CHEEK, BEYOND_EAR = (-25, 0), (45, 80)  # horizontal distance outside the face
ABOVE_SHOULDERS, ABOVE_JAW, ABOVE_EARS = (1020, 920), (950, 830), (510, 460)  # y
OVER_FOREHEAD, FOREHEAD_HEIGHT = (0, -40), 130  # over the face, hair starts this much higher than beside it
EAR_WEIGHT = 0.2  # where a pixel may be an ear or a collar as well as hair
HAIRLINE_HEIGHT = 0.5  # above the brows, in distances from the chin to the nose bridge
JAW_INSET = 0.08  # the fraction of the distance to the nose; the background can be adjacent to the jaw
SKIN_BLUR, SKIN_RANGE = 0.02, (0.02, 0.15)  # a blur in face sizes and its thresholds, which dilate the skin mask


@dataclass(frozen=True)
class HeadRegions:
    """Soft masks of shape (h, w), from 0 to 1."""

    head: Floats  # where there can be hair
    above_shoulders: Floats  # the part of `head` with little clothing
    above_jaw: Floats  # the part of `head` with none
    hair: Floats  # where the person is little else: no face, ears or shoulders
    beside_face: Floats  # outside the width of the face, so neither forehead nor neck
    skin: Floats  # the face up to the hairline, which has no gaps


def _draw_skin(subject: DetectedFace, transform: Transform, size: tuple[int, int]) -> Floats:
    mesh = transform_points(subject.mesh_landmarks, transform)
    jaw, nose_tip, nose_bridge, chin = mesh[2:15], mesh[30], mesh[27], mesh[8]
    jaw += JAW_INSET * (nose_tip - jaw)
    hairline = mesh[BROWS] + HAIRLINE_HEIGHT * (nose_bridge - chin)
    hull = cv2.convexHull(np.vstack([mesh, hairline]).round().astype(np.int32))
    inside = to_float32(cv2.fillConvexPoly(np.zeros(size[::-1], np.float32), hull, 1))
    return apply_smoothstep(
        blur_image(inside, 0.5 + SKIN_BLUR * subject.width_px * get_scale_factor(transform)), *SKIN_RANGE
    )


def locate_head_regions(subject: DetectedFace, transform: Transform, size: tuple[int, int]) -> HeadRegions:
    """Return the regions on the grid of `size`, width and height, to which `transform` maps the photo."""
    to_frame = fit_frame_transform(subject.mesh_landmarks)
    matrix = to_float32(to_frame @ invert_transform(transform))
    columns, rows = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    left, right = transform_points(subject.mesh_landmarks[[1, 15]], to_frame)[:, 0].tolist()
    x = matrix[0, 0] * columns + matrix[0, 1] * rows + (matrix[0, 2] - (left + right) / 2)
    y = matrix[1, 0] * columns + matrix[1, 1] * rows + matrix[1, 2]
    head = apply_smoothstep(np.hypot(x, (y - HEAD_CENTRE_Y) * HEAD_ASPECT_RATIO), *HEAD_RADIUS)
    lateral = abs(x) - (right - left) / 2
    above_shoulders, above_jaw = apply_smoothstep(y, *ABOVE_SHOULDERS), apply_smoothstep(y, *ABOVE_JAW)
    beside_face = apply_smoothstep(lateral, *BEYOND_CHEEK)
    beside = (
        EAR_WEIGHT * beside_face * above_shoulders
        + (1 - EAR_WEIGHT) * apply_smoothstep(lateral, *BEYOND_EAR) * above_jaw
    )
    above = apply_smoothstep(y + FOREHEAD_HEIGHT * apply_smoothstep(lateral, *OVER_FOREHEAD), *ABOVE_EARS)
    hair, skin = head * np.maximum(beside, above), _draw_skin(subject, transform, size)
    return HeadRegions(head, head * above_shoulders, head * above_jaw, hair, beside_face, skin)
