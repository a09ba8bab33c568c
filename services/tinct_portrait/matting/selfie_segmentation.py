"""A semantic mask of all people, from MediaPipe's selfie segmenter. Lengths are in face sizes unless stated.

The network's errors differ between crops, and are smallest when one person fills the crop, so crops are averaged.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats
from tinct_portrait.face.landmarks import brighten_shadows
from tinct_portrait.face.mediapipe_models import SEGMENTATION_MODEL
from tinct_portrait.face.subject_detection import DetectedFace
from tinct_portrait.imaging.filters import apply_smoothstep, to_float32
from tinct_portrait.imaging.geometry import (
    ImagePyramid,
    Transform,
    fit_grid,
    get_corners,
    invert_transform,
    make_scaling,
    make_translation,
    transform_points,
    warp_image,
)
from tinct_portrait.matting.masks import LogitMap, draw_faces


class _Crop(NamedTuple):
    span: float
    offset: float  # of the centre, below the face
    weight: float


INPUT_SIZE = 256  # pixels
MAX_LOGIT = 7.0  # limits the influence of one crop
BACKGROUND_WEIGHT = 0.005  # of a constant vote for background, which decides only where no crop reaches
BORDER_FADE = (4, 40)  # pixels from a crop's border, over which its weight rises from 0 to 1
SHARPEN_AMOUNT, SHARPEN_SIGMA = 0.7, 1.5  # an unsharp mask, which helps the network on soft photos
MAX_OTHER_PEOPLE = 12  # bounds the time for a crowd
GRID_PIXELS_PER_FACE_AREA, GRID_PIXEL_RANGE = 8_000, (100_000, 400_000)
SUBJECT_CROPS = (_Crop(10, 3.2, 0.2), _Crop(6, 1.4, 0.5), _Crop(4, 0.5, 0.8), _Crop(3.1, 0.3, 1), _Crop(2.3, -0.1, 1))
OTHER_CROPS = (_Crop(10, 3.2, 0.1), _Crop(4.5, 0.8, 0.6), _Crop(2.6, 0.1, 1))
FULL_FRAME_SPAN = 3.0  # a narrower crop covers less than the whole photo, so that a close-up's crops still differ
# A photo of this span also gets a whole-frame crop with this weight, for people whose faces were not detected.
WIDE_PHOTO_SPANS, WIDE_PHOTO_WEIGHT = (10, 20), 0.1


def _place_crop(photo_size: tuple[int, int], person: DetectedFace, crop: _Crop) -> Transform:
    """Return the transform from the photo to a crop's pixels. It stays inside the photo: padding causes errors."""
    max_extent = np.multiply(photo_size, min(1, (1 + crop.span / FULL_FRAME_SPAN) / 2))
    extent = np.minimum(crop.span * person.width_px, max_extent)
    centre = person.mesh_landmarks.mean(axis=0) + np.array([0, crop.offset * person.width_px])
    return make_scaling(*(INPUT_SIZE / extent)) @ make_translation(
        *-np.clip(centre - extent / 2, 0, photo_size - extent)
    )


def _segment_crop(pyramid: ImagePyramid, transform: Transform, face_brightness: float, *, mirror: bool) -> Floats:
    """Return (256, 256, 2) of weighted logits and weights. The weight fades at borders that are inside the photo."""
    image = cv2.resize(pyramid.sample_view(make_scaling(2) @ transform, (2 * INPUT_SIZE,) * 2), (INPUT_SIZE,) * 2)
    blurred = cv2.GaussianBlur(image, (0, 0), SHARPEN_SIGMA)
    image = cv2.addWeighted(image, 1 + SHARPEN_AMOUNT, blurred, -SHARPEN_AMOUNT, 0)
    step = -1 if mirror else 1
    (probability,) = SEGMENTATION_MODEL.run_inference(
        brighten_shadows(np.asarray(image, np.uint8), 255 * face_brightness)[:, ::step]
    )
    probability = probability.reshape(INPUT_SIZE, INPUT_SIZE)[:, ::step]
    logits = np.clip(np.log((probability + 1e-6) / (1 + 1e-6 - probability)), -MAX_LOGIT, MAX_LOGIT)
    weight = compute_border_fade(pyramid.size, transform, INPUT_SIZE, BORDER_FADE)
    return to_float32(cv2.merge([to_float32(logits * weight), weight]))


def compute_border_fade(photo_size: tuple[int, int], transform: Transform, size: int, fade: tuple[int, int]) -> Floats:
    """Return (size, size) weights that fall to 0 at those borders of a square crop that are inside the photo.

    `transform` maps the photo to the crop. The weight is 0 at `fade[0]` pixels from such a border and 1 at `fade[1]`.
    """
    start, _, end, _ = transform_points(get_corners(photo_size), transform)
    position = np.arange(size) + 0.5
    columns, rows = (
        np.maximum(apply_smoothstep(position, *fade), low > -1)
        * np.maximum(apply_smoothstep(size - position, *fade), high < size + 1)
        for low, high in zip(start, end, strict=True)
    )
    return to_float32(np.outer(rows, columns))


def segment_people(
    pyramid: ImagePyramid, subject: DetectedFace, people: Sequence[DetectedFace], face_brightness: float
) -> LogitMap:
    """Return logits from -MAX_LOGIT to MAX_LOGIT. `face_brightness` is the subject's mean sRGB value, 0 to 1.

    Crops are averaged for each person and the maximum is taken, so that one person's crops cannot remove another.
    """
    others = sorted((person for person in people if person is not subject), key=lambda person: -person.width_px)
    crop_sets = [
        [(_place_crop(pyramid.size, person, crop), crop.weight) for crop in crops]
        for person, crops in [(subject, SUBJECT_CROPS), *((other, OTHER_CROPS) for other in others[:MAX_OTHER_PEOPLE])]
    ]
    if WIDE_PHOTO_SPANS[0] < max(pyramid.size) / subject.width_px < WIDE_PHOTO_SPANS[1]:
        crop_sets[0].append((make_scaling(*np.divide(INPUT_SIZE, pyramid.size)), WIDE_PHOTO_WEIGHT))
    covered = np.vstack(
        [
            transform_points(get_corners((INPUT_SIZE, INPUT_SIZE)), invert_transform(crop))
            for crops in crop_sets
            for crop, _ in crops
        ]
    )
    start, end = covered.min(axis=0), covered.max(axis=0)
    pixel_count = np.clip(GRID_PIXELS_PER_FACE_AREA * (end - start).prod() / subject.width_px**2, *GRID_PIXEL_RANGE)
    to_grid, grid_size = fit_grid(start, end, pixel_count)

    def average_crops(crops: list[tuple[Transform, float]]) -> Floats:
        # In a close-up the wide crops are all the whole photo, so equal inputs share one inference.
        weights: defaultdict[tuple[bytes, bool], float] = defaultdict(float)
        for index, (transform, crop_weight) in enumerate(crops):
            weights[transform.tobytes(), index % 2 == 1] += crop_weight

        def compute_vote(key: tuple[bytes, bool]) -> Floats:
            transform, weight = np.frombuffer(key[0]).reshape(3, 3), weights[key]
            vote = _segment_crop(pyramid, transform, face_brightness, mirror=key[1])
            return to_float32(warp_image(vote * np.float32(weight), to_grid @ invert_transform(transform), grid_size))

        total, weight = cv2.split(to_float32(sum(thread_pool.map_parallel(compute_vote, weights))))
        return to_float32((total - MAX_LOGIT * BACKGROUND_WEIGHT) / (weight + BACKGROUND_WEIGHT))

    logits = to_float32(np.max([average_crops(crops) for crops in crop_sets], axis=0))
    logits[draw_faces(people, to_grid, grid_size)] = MAX_LOGIT
    return LogitMap(logits, to_grid)
