"""BlazeFace, short range (Bazarevsky et al. 2019). Unlike the HOG detector, it finds a face whose mouth is covered."""

import numpy as np

from tinct_portrait.face.landmarks import brighten_shadows
from tinct_portrait.face.mediapipe_models import FACE_DETECTOR_MODEL
from tinct_portrait.imaging.geometry import ImagePyramid, Transform, make_rotation, make_scaling, make_translation

INPUT_SIZE = 128  # pixels
ANCHOR_GRIDS = ((16, 2), (8, 6))  # the cells along each side, and the anchors in each cell
MIN_LOGIT = 0.5  # a probability of 0.62
FACE_MARGIN = 1.5  # the face mesh's input size over the detector's box size

_ANCHORS = np.vstack(
    [
        (np.indices((cells, cells))[::-1].reshape(2, -1).T.repeat(count, axis=0) + 0.5) * INPUT_SIZE / cells
        for cells, count in ANCHOR_GRIDS
    ]
)


def detect_faces(pyramid: ImagePyramid) -> list[Transform]:
    """Return, for each face, the transform from the photo that puts it upright in the unit square.

    A face must be at least about a tenth as wide as the photo's long edge.
    """
    long_edge = max(pyramid.size)
    to_input = make_scaling(INPUT_SIZE / long_edge) @ make_translation(*(long_edge - np.array(pyramid.size)) / 2)
    image = pyramid.sample_view(to_input, (INPUT_SIZE, INPUT_SIZE), border_value=0)
    regressions, logits = FACE_DETECTOR_MODEL.run_inference(brighten_shadows(image, 2 * image[..., :3].mean()))
    # For each anchor: the box's centre, its size, the two eyes and four more keypoints, in pixels from the anchor.
    regressions = regressions.reshape(len(_ANCHORS), -1, 2)
    centres = _ANCHORS + regressions[:, 0]
    remaining, transforms = logits > MIN_LOGIT, []
    while remaining.any():
        best = np.argmax(np.where(remaining, logits, -np.inf))
        size, (eye_dx, eye_dy) = max(regressions[best, 1].mean(), 1), regressions[best, 3] - regressions[best, 2]
        upright = make_rotation(-np.degrees(np.arctan2(eye_dy, eye_dx))) @ make_translation(*-centres[best])
        transforms.append(make_translation(0.5, 0.5) @ make_scaling(1 / (FACE_MARGIN * size)) @ upright @ to_input)
        remaining &= np.linalg.norm(centres - centres[best], axis=1) > size / 2
    return transforms
