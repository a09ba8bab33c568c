"""Warm-up of the portrait pipeline, to load the models and JIT-compile the kernels before the first request."""

from dataclasses import replace

import numpy as np

from tinct.photo import Photo
from tinct.photo.colour_management.source_space import get_srgb_space
from tinct.rpc.call_context import CallContext
from tinct_portrait import pipeline
from tinct_portrait.collection.types import Collection
from tinct_portrait.face import landmarks
from tinct_portrait.face.face_statistics import TINT_KNOTS
from tinct_portrait.face.subject_detection import DetectedFace, find_faces
from tinct_portrait.imaging.geometry import ImagePyramid, make_scaling, make_translation

IMAGE_EDGE = 320


def warm_up_pipeline(collection: Collection, landmark_source: landmarks.LandmarkSource) -> None:
    """Run the pipeline once on a drawn head and shoulders, for which the face mesh returns an average face."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, IMAGE_EDGE)] * 2)
    is_person = (np.hypot(x / 0.35, y / 0.45) < 1) | (y > 0.3 + x * x)
    pixels = np.where(is_person[..., None], (200, 150, 120, 255), (60, 90, 120, 255)).astype(np.uint8)
    photo = Photo(pixels, False, (IMAGE_EDGE, IMAGE_EDGE))
    pyramid = ImagePyramid(photo)
    find_faces(pyramid)
    to_unit_square = make_translation(-0.5, -0.5) @ make_scaling(2 / IMAGE_EDGE)
    subject = DetectedFace(landmarks.predict_mesh_landmarks(pyramid, to_unit_square)[0])
    tinted_style = replace(collection.style, tint=np.zeros((2, len(TINT_KNOTS)), np.float32))
    options = pipeline.PortraitOptions(landmark_source=landmark_source)
    plan = pipeline.plan_portrait(
        pyramid, subject, [subject], replace(collection, style=tinted_style), options, CallContext()
    )
    pipeline.render_portrait(photo, plan, options, max_edge=0, strength=1.0)
    high_bit_depth_photo = replace(photo, pixels=pixels.astype(np.uint16), space=get_srgb_space())
    pipeline.render_portrait(high_bit_depth_photo, plan, options, max_edge=0, strength=1.0)
