"""The 68 facial landmarks in iBUG order, from dlib's shape predictor or MediaPipe's face mesh."""

from typing import Any, Literal

import cv2
import dlib
import numpy as np

from tinct.runtime.array_types import Doubles, Pixels
from tinct.runtime.model_handle import ModelHandle
from tinct.storage import model_store
from tinct_portrait.face.mediapipe_models import FACE_MESH_MODEL
from tinct_portrait.imaging.geometry import (
    ImagePyramid,
    Points,
    Transform,
    fit_frame_transform,
    get_scale_factor,
    invert_transform,
    make_scaling,
    make_translation,
    transform_points,
)

LandmarkSource = Literal["dlib", "mediapipe"]

JAW, BROWS, MOUTH, INNER_MOUTH = slice(0, 17), slice(17, 27), slice(48, 60), slice(60, 68)
EYES = slice(36, 42), slice(42, 48)

MESH_EDGE = 192
# The index of the mesh vertex that corresponds to each of the 68 landmarks.
MESH_VERTICES = [
    *(162, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 389),
    *(71, 63, 105, 66, 107, 336, 296, 334, 293, 301),
    *(168, 197, 5, 4, 75, 97, 2, 326, 305),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
]
# The square crops of the frame that match each model's training data.
_FRAME_TO_MESH = make_scaling(MESH_EDGE / 800) @ make_translation(-80, -250)
_FRAME_TO_DLIB = make_scaling(0.4) @ make_translation(-80, -250)
_DLIB_EDGE, _DLIB_BOX = 320, (68, 76, 252, 260)
TARGET_BRIGHTNESS = 0.45  # in sRGB from 0 to 1; the models are unreliable on darker faces
MIN_GAMMA = 0.35  # limits the amplification of shadow noise


def brighten_shadows(image: Pixels, brightness: float) -> Pixels:
    """Return `image` with the gamma, at most 1, that maps `brightness` (0 to 255) towards `TARGET_BRIGHTNESS`."""
    gamma = np.clip(np.log(TARGET_BRIGHTNESS) / np.log(np.clip(brightness, 1, 254) / 255), MIN_GAMMA, 1)
    table = (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8)
    return np.asarray(cv2.LUT(image, table), np.uint8)


def _sample_face_crop(pyramid: ImagePyramid, transform: Transform, edge: int) -> Pixels:
    crop = pyramid.sample_view(transform, (edge, edge))
    centre = slice(edge // 3, 2 * edge // 3, 2)
    return brighten_shadows(crop, crop[centre, centre, :3].mean())


def predict_mesh_landmarks(pyramid: ImagePyramid, to_unit_square: Transform) -> tuple[Points, float]:
    """Return the landmarks (68, 2) in photo pixels, and the logit that a face is present.

    `to_unit_square` maps the approximate region of the face in the photo to the unit square.
    """
    transform = make_scaling(MESH_EDGE) @ to_unit_square
    for _ in range(2):  # the second pass uses an upright, centred crop
        vertices, presence_logit = FACE_MESH_MODEL.run_inference(_sample_face_crop(pyramid, transform, MESH_EDGE))
        points = transform_points(
            vertices.reshape(-1, 3)[MESH_VERTICES, :2].astype(np.float64), invert_transform(transform)
        )
        transform = _FRAME_TO_MESH @ fit_frame_transform(points)
    return points, float(presence_logit[0])


def predict_mesh_vertices(pyramid: ImagePyramid, landmarks: Points) -> Doubles:
    """Return the mesh (468, 3) of the face that has `landmarks`, in photo pixels. z increases away from the camera."""
    transform = _FRAME_TO_MESH @ fit_frame_transform(landmarks)
    vertices = FACE_MESH_MODEL.run_inference(_sample_face_crop(pyramid, transform, MESH_EDGE))[0].reshape(-1, 3)
    points = transform_points(vertices[:, :2].astype(np.float64), invert_transform(transform))
    return np.column_stack([points, vertices[:, 2] / get_scale_factor(transform)])


def _load_dlib_predictor() -> Any:
    return model_store.load_model(model_store.DLIB_LANDMARKS, lambda path: dlib.shape_predictor(str(path)))


_DLIB_PREDICTOR = ModelHandle(_load_dlib_predictor, is_thread_safe=True)


def locate_landmarks(pyramid: ImagePyramid, mesh_landmarks: Points, source: LandmarkSource) -> Points:
    """Return the landmarks (68, 2) in photo pixels from `source`, given the `mesh_landmarks` of the same face.

    dlib's predictor is not rotation invariant, so it runs on an upright crop.
    """
    if source == "mediapipe":
        return mesh_landmarks
    transform = _FRAME_TO_DLIB @ fit_frame_transform(mesh_landmarks)
    grey = cv2.cvtColor(_sample_face_crop(pyramid, transform, _DLIB_EDGE), cv2.COLOR_RGBA2GRAY)
    with _DLIB_PREDICTOR.borrow_instance() as predictor:
        shape = predictor(grey, dlib.rectangle(*_DLIB_BOX))
    return transform_points(
        np.array([(point.x, point.y) for point in shape.parts()]) + 0.5, invert_transform(transform)
    )
