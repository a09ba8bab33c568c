"""Face detection at several scales and rotations, and selection of the portrait's subject."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tinct.errors import Reason, TinctError, create_field_error
from tinct.imaging import face_detection
from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats
from tinct_portrait.face import blazeface
from tinct_portrait.face.landmarks import brighten_shadows, predict_mesh_landmarks
from tinct_portrait.imaging.filters import to_float32
from tinct_portrait.imaging.geometry import (
    ImagePyramid,
    Points,
    get_corners,
    invert_transform,
    make_rotation,
    make_scaling,
    make_translation,
    transform_points,
)

DETECTION_LONG_EDGES = (768, 1536, 3072)  # in pixels, for each detection pass
MIN_DETECTABLE_WIDTH_PX = 72  # the detector's limit, in pixels of one pass
PADDING_FRACTION = 0.08  # padding lets the detector find a face that the photo's edge crops
RETRY_ROTATIONS_DEGREES = (-35, 35)  # the detector alone tolerates about 25°
MIN_SCORE, CONFIDENT_SCORE = -0.5, 1.0  # the face mesh accepts or rejects a detection between these
MIN_SUBJECT_AREA_RATIO = 2.0  # of the largest face to the second largest
WIDTH_PER_ROOT_AREA = 1.2  # converts the square root of the landmarks' hull area to a face width
PRESENCE_LOGIT_PER_SCORE = 10  # the presence logit required for each unit of detector score below 0.5
MIN_OCCLUDED_PRESENCE_LOGIT = 0.0  # of the face mesh, for a face that only BlazeFace detects


@dataclass(frozen=True)
class DetectedFace:
    """One face that was detected in a photo."""

    mesh_landmarks: Points  # (68, 2) in photo pixels, from the face mesh

    @property
    def width_px(self) -> float:
        """The width of the face in photo pixels, independent of its rotation."""
        return (
            float(np.sqrt(cv2.contourArea(cv2.convexHull(self.mesh_landmarks.astype(np.float32)))))
            * WIDTH_PER_ROOT_AREA
        )

    def get_bounding_box(self, image_size: tuple[int, int], full_size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return (left, top, width, height) in pixels of `full_size`, for a photo decoded at `image_size`."""
        points = self.mesh_landmarks * np.divide(full_size, image_size)
        top_left = np.clip(points.min(axis=0), 0, np.subtract(full_size, 1)).astype(int)
        bottom_right = np.clip(points.max(axis=0), top_left + 1, full_size).astype(int)
        return (
            int(top_left[0]),
            int(top_left[1]),
            int(bottom_right[0] - top_left[0]),
            int(bottom_right[1] - top_left[1]),
        )

    def get_relative_position(self, image_size: tuple[int, int]) -> Floats:
        """Return the face's centre (x, y) as fractions of `image_size`."""
        return to_float32(self.mesh_landmarks.mean(axis=0) / image_size)


def _run_detector(
    pyramid: ImagePyramid, long_edge: int, rotation_degrees: float, known_faces: Sequence[DetectedFace]
) -> list[DetectedFace]:
    """Return `known_faces` plus the new faces from one detection pass at `long_edge` and `rotation_degrees`."""
    transform = make_rotation(rotation_degrees) @ make_scaling(long_edge / max(pyramid.size))
    photo_corners = transform_points(get_corners(pyramid.size), transform)
    padding = PADDING_FRACTION * min(DETECTION_LONG_EDGES[0], np.ptp(photo_corners, axis=0).min())
    transform = make_translation(*(padding - photo_corners.min(axis=0))) @ transform
    width, height = np.ceil(np.ptp(photo_corners, axis=0) + 2 * padding).astype(int).tolist()
    grey = np.asarray(cv2.cvtColor(pyramid.sample_view(transform, (width, height)), cv2.COLOR_RGBA2GRAY), np.uint8)
    boxes = face_detection.detect_faces(brighten_shadows(grey, grey[::8, ::8].mean() * 2), threshold=MIN_SCORE)
    faces = list(known_faces)

    def is_new_face(centre: Points) -> bool:
        return all(np.linalg.norm(centre - other.mesh_landmarks.mean(axis=0)) > other.width_px / 2 for other in faces)

    for box in sorted(boxes, key=lambda box: -box.score):
        centre = np.array([[box.left + box.width / 2, box.top + box.height / 2]])
        if is_new_face(transform_points(centre, invert_transform(transform))):
            to_unit_square = (
                make_translation(0.5, 0.54) @ make_scaling(0.58 / box.width) @ make_translation(*-centre[0]) @ transform
            )
            mesh_landmarks, presence_logit = predict_mesh_landmarks(pyramid, to_unit_square)
            # A lower detector score requires a higher presence logit.
            if (
                box.score > CONFIDENT_SCORE or presence_logit > PRESENCE_LOGIT_PER_SCORE * (0.5 - box.score)
            ) and is_new_face(mesh_landmarks.mean(axis=0)):
                faces.append(DetectedFace(mesh_landmarks))
    return faces


def _detect_occluded_faces(pyramid: ImagePyramid) -> list[DetectedFace]:
    """Return the faces that BlazeFace detects and the face mesh confirms, such as those behind a face mask."""
    predictions = (predict_mesh_landmarks(pyramid, transform) for transform in blazeface.detect_faces(pyramid))
    return [DetectedFace(landmarks) for landmarks, logit in predictions if logit > MIN_OCCLUDED_PRESENCE_LOGIT]


def find_faces(pyramid: ImagePyramid) -> list[DetectedFace]:
    """Return the faces from left to right. The resolution increases until half the largest width is detectable."""
    photo_long_edge = max(pyramid.size)
    long_edge = min(DETECTION_LONG_EDGES[0], 2 * photo_long_edge)
    faces = _run_detector(pyramid, long_edge, 0, [])
    if not faces:
        faces = max(
            thread_pool.map_parallel(
                lambda rotation_degrees: _run_detector(pyramid, long_edge, rotation_degrees, []),
                RETRY_ROTATIONS_DEGREES,
            ),
            key=len,
        )
    for next_long_edge in DETECTION_LONG_EDGES[1:]:
        required_long_edge = (
            min(2 * MIN_DETECTABLE_WIDTH_PX / max((face.width_px for face in faces), default=1), 2) * photo_long_edge
        )
        if long_edge >= required_long_edge:
            break
        long_edge = min(next_long_edge, math.ceil(required_long_edge))
        faces = _run_detector(pyramid, long_edge, 0, faces)
    return sorted(faces or _detect_occluded_faces(pyramid), key=lambda face: face.mesh_landmarks[:, 0].mean())


def select_subject(
    faces: Sequence[DetectedFace], face_index: int | None, image_size: tuple[int, int], full_size: tuple[int, int]
) -> DetectedFace:
    """Return `faces[face_index]`, or the dominant face if `face_index` is None.

    Raises NO_FACE if `faces` is empty, and SEVERAL_FACES if no face has `MIN_SUBJECT_AREA_RATIO` times the area of
    every other. The boxes in that error are in pixels of `full_size`.
    """
    if not faces:
        raise TinctError(Reason.NO_FACE, "no face was found in the photo")
    if face_index is not None:
        if not 0 <= face_index < len(faces):
            raise create_field_error("face", f"must be from 0 to {len(faces) - 1} in this photo, not {face_index}")
        return faces[face_index]
    largest, *others = sorted(faces, key=lambda face: -face.width_px)
    if others and largest.width_px**2 < MIN_SUBJECT_AREA_RATIO * others[0].width_px ** 2:
        boxes = [face.get_bounding_box(image_size, full_size) for face in faces]
        box_descriptions = "; ".join(f"{i}: {w}×{h} at ({x}, {y})" for i, (x, y, w, h) in enumerate(boxes))
        message = f"the photo has {len(faces)} faces and no clear subject, so set face to one of {box_descriptions}"
        raise TinctError(Reason.SEVERAL_FACES, message, {"boxes": json.dumps(boxes)})
    return largest
