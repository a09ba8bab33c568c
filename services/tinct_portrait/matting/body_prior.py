"""A fallback for clothes that neither network can tell from the background, which would leave a floating head."""

import cv2
import numpy as np

from tinct_portrait.face.subject_detection import DetectedFace
from tinct_portrait.imaging.filters import blur_image, to_float32
from tinct_portrait.imaging.geometry import (
    fit_frame_transform,
    get_scale_factor,
    make_scaling,
    make_translation,
    transform_points,
)
from tinct_portrait.matting.masks import LogitMap

# The right half of a narrow torso's outline, from the middle of the jaw, in pixels of the aligned frame.
HALF_TORSO = np.array([[150, 0], [165, 130], [300, 215], [480, 280], [560, 370], [600, 600], [600, 1500]], np.float64)
JAW_LANDMARKS = [3, 13]
TORSO_SIGMA = 20  # in the same pixels
TORSO_LOGIT = 7.0
MIN_TORSO_COVERAGE = 0.45  # the fraction of that torso that a correct mask covers in any pose


def add_missing_torso(logit_map: LogitMap, subject: DetectedFace) -> LogitMap:
    """Return `logit_map`, with an upright torso below the subject's face if it has none there."""
    jaw = subject.mesh_landmarks[JAW_LANDMARKS].mean(axis=0)
    to_grid = (
        logit_map.transform
        @ make_translation(*jaw)
        @ make_scaling(1 / get_scale_factor(fit_frame_transform(subject.mesh_landmarks)))
    )
    outline = transform_points(np.vstack([HALF_TORSO, HALF_TORSO[::-1] * (-1, 1)]), to_grid).round().astype(np.int32)
    torso = to_float32(cv2.fillPoly(np.zeros(logit_map.logits.shape, np.float32), [outline], 1))
    if torso[logit_map.logits > 0].sum() >= MIN_TORSO_COVERAGE * torso.sum():
        return logit_map
    torso = blur_image(torso, 0.5 + TORSO_SIGMA * get_scale_factor(to_grid))
    return LogitMap(to_float32(np.maximum(logit_map.logits, TORSO_LOGIT * (2 * torso - 1))), logit_map.transform)
