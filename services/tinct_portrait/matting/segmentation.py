"""SAM's mask of the people around the subject, fused with the selfie mask. Lengths are in face sizes unless stated.

The selfie segmenter knows what a person is but not where one ends. SAM finds object boundaries, but needs a prompt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tinct.runtime.array_types import Flags, Floats
from tinct_portrait.face.landmarks import brighten_shadows
from tinct_portrait.face.subject_detection import DetectedFace
from tinct_portrait.imaging.filters import blur_image, get_image_size, to_float32
from tinct_portrait.imaging.geometry import (
    ImagePyramid,
    Points,
    Transform,
    get_scale_factor,
    invert_transform,
    make_scaling,
    make_translation,
    transform_points,
    warp_image,
)
from tinct_portrait.matting.mask_adaptation import adapt_logits
from tinct_portrait.matting.masks import (
    LogitMap,
    compute_bounding_box,
    compute_signed_distance,
    draw_faces,
    select_components,
)
from tinct_portrait.matting.sam import predictor
from tinct_portrait.matting.sam.predictor import INPUT_SIZE, MASK_SIZE, ImageEmbedding
from tinct_portrait.matting.selfie_segmentation import MAX_LOGIT, MAX_OTHER_PEOPLE, compute_border_fade

CROP_MARGIN = 0.7  # around the selfie mask, for the headwear that it omits
MAX_CROP = np.array([[-3.5, -2.5], [3.5, 5.0]])  # from the face's centre; a larger crop would not resolve the head
CROP_FADE = (1, 8)  # mask pixels from the crop's border, over which SAM replaces the selfie mask
CHECKERBOARD_SIGMA = 0.6  # mask pixels; removes the pattern of the decoder's transposed convolutions
SAM_WEIGHT = 2.0  # of SAM's adapted logits, which are about half as large as the selfie segmenter's
# Near its boundary, the selfie mask includes shadows and only breaks ties. Deep inside, it fills the seams of SAM's
# mask and adds what a person holds, which SAM treats as a separate object.
SELFIE_BOUNDARY_WEIGHT, SELFIE_INTERIOR_WEIGHT, SELFIE_INTERIOR_RANGE = 0.2, 1.0, (0.35, 0.7)
# Outside, it removes adjacent objects, except at this height above the face's centre, where it misses headwear.
SELFIE_EXTERIOR_WEIGHT, SELFIE_HEADWEAR_WEIGHT, HEADWEAR_HEIGHT_RANGE = 0.5, 0.1, (0.6, 0.9)
HEADWEAR_MARGIN = 0.1  # added above the second box, so that it does not clip a hat
# A box that nearly fills the crop may also mean the whole scene, so the second prompt has background points. They are
# this far from both masks, and this many mask pixels from the crop's border.
MIN_BACKGROUND_DISTANCE, BACKGROUND_POINT_INSET = 0.2, 3
NOSE_TIP = 30  # a landmark index


@dataclass(frozen=True)
class Segmentation:
    """The fused logits, and the evidence for their confidence."""

    logit_map: LogitMap
    sam: Floats  # (MASK_SIZE, MASK_SIZE) logits of SAM in its crop
    selfie_mask: Flags  # the selfie segmenter's mask on the same grid, for the people whom SAM was prompted with
    face_size: float  # the subject's, in pixels of that grid
    predicted_iou: float  # SAM's, for the subject


class _Prediction(NamedTuple):
    logits: Floats
    pixel_features: Floats
    predicted_iou: float


def _place_crop(pyramid: ImagePyramid, subject: DetectedFace, selfie: LogitMap, connected: Flags) -> Transform:
    """Return the transform from the photo to the unit square. SAM is trained on stretched images."""
    box = transform_points(compute_bounding_box(connected), invert_transform(selfie.transform))
    box += np.array([[-CROP_MARGIN], [CROP_MARGIN]]) * subject.width_px
    limits = subject.mesh_landmarks.mean(axis=0) + MAX_CROP * subject.width_px
    start, end = np.clip(np.clip(box, *limits), 0, pyramid.size)
    return make_scaling(*(1 / np.maximum(end - start, 1))) @ make_translation(*-start)


def _partition_mask(mask: Flags, people: Sequence[DetectedFace], to_mask: Transform) -> list[Flags]:
    """Return each person's part of `mask`: the pixels nearest to the vertical half-line below that person's face."""
    pixels = transform_points(
        np.indices(mask.shape, np.float64)[::-1].reshape(2, -1).T + 0.5, invert_transform(to_mask)
    )
    offsets = [(pixels - person.mesh_landmarks.mean(axis=0)) / person.width_px for person in people]
    nearest = np.argmin([np.hypot(x, np.minimum(y, 0)) for x, y in map(np.transpose, offsets)], axis=0)
    return [mask & (nearest.reshape(mask.shape) == index) for index in range(len(people))]


def _select_candidate(
    embedding: ImageEmbedding, point: Points, box: Points, background_points: Points, target: Flags
) -> _Prediction:
    """Return the candidate that best matches `target`. Coordinates are mask pixels."""
    candidates = predictor.predict_masks(
        embedding, *(np.clip(points / MASK_SIZE, 0, 1) for points in (point, box, background_points))
    )
    masks = candidates.logits > 0
    best = np.argmax((masks & target).sum(axis=(1, 2)) / np.maximum((masks | target).sum(axis=(1, 2)), 1))
    return _Prediction(candidates.logits[best], candidates.pixel_features, float(candidates.predicted_iou[best]))


def _find_background_points(mask: Flags, split_x: float, face_size: float) -> Points:
    """Return (n, 2) of at most two points: the farthest from `mask` on each side of the column `split_x`."""
    inset = BACKGROUND_POINT_INSET
    distance = np.pad(-compute_signed_distance(mask)[inset:-inset, inset:-inset], inset)
    is_left = np.arange(MASK_SIZE) < split_x
    sides = (np.where(side, distance, 0) for side in (is_left, ~is_left))
    indices = [side.argmax() for side in sides if side.max() > MIN_BACKGROUND_DISTANCE * face_size]
    return np.array([(index % MASK_SIZE, index // MASK_SIZE) for index in indices], np.float64).reshape(-1, 2) + 0.5


def _segment_person(
    embedding: ImageEmbedding, person: DetectedFace, to_mask: Transform, selfie_mask: Flags
) -> _Prediction:
    """Return the mean prediction of two prompts: the selfie mask's box, then that of SAM's own mask."""
    nose = transform_points(person.mesh_landmarks[NOSE_TIP], to_mask)
    face = draw_faces([person], to_mask, get_image_size(selfie_mask))
    first = _select_candidate(embedding, nose, compute_bounding_box(selfie_mask), np.empty((0, 2)), selfie_mask)
    union = (blur_image(first.logits, CHECKERBOARD_SIGMA) > 0) | selfie_mask | face
    box = compute_bounding_box(select_components(union, face))
    box[0, 1] -= HEADWEAR_MARGIN * person.width_px * to_mask[1, 1]
    background_points = _find_background_points(union, nose[0], person.width_px * get_scale_factor(to_mask))
    second = _select_candidate(embedding, nose, box, background_points, selfie_mask)
    return _Prediction(
        blur_image((first.logits + second.logits) / 2, CHECKERBOARD_SIGMA),
        blur_image((first.pixel_features + second.pixel_features) / 2, CHECKERBOARD_SIGMA),
        (first.predicted_iou + second.predicted_iou) / 2,
    )


def _compute_selfie_weights(selfie: LogitMap, subject: DetectedFace) -> Floats:
    face_size = subject.width_px * get_scale_factor(selfie.transform)
    depth = compute_signed_distance(selfie.logits > 0) / face_size
    height = (
        transform_points(subject.mesh_landmarks, selfie.transform)[:, 1].mean() - np.arange(len(depth))[:, None]
    ) / face_size
    inside = np.interp(depth, SELFIE_INTERIOR_RANGE, (SELFIE_BOUNDARY_WEIGHT, SELFIE_INTERIOR_WEIGHT))
    outside = np.interp(height, HEADWEAR_HEIGHT_RANGE, (SELFIE_EXTERIOR_WEIGHT, SELFIE_HEADWEAR_WEIGHT))
    return to_float32(np.where(depth > 0, inside, outside))


def refine_segmentation(
    pyramid: ImagePyramid,
    subject: DetectedFace,
    people: Sequence[DetectedFace],
    selfie: LogitMap,
    face_brightness: float,
) -> Segmentation:
    """Return `selfie` corrected by SAM around the subject. People who do not touch the subject keep their logits."""
    grid_size, mask_size = get_image_size(selfie.logits), (MASK_SIZE, MASK_SIZE)
    connected = select_components(selfie.logits > 0, draw_faces([subject], selfie.transform, grid_size))
    to_square = _place_crop(pyramid, subject, selfie, connected)
    to_mask = make_scaling(MASK_SIZE) @ to_square
    image = cv2.resize(
        pyramid.sample_view(make_scaling(2 * INPUT_SIZE) @ to_square, (2 * INPUT_SIZE,) * 2), (INPUT_SIZE,) * 2
    )
    embedding = predictor.embed_image(brighten_shadows(np.asarray(image, np.uint8), 255 * face_brightness))

    selfie_mask = LogitMap(to_float32(connected), selfie.transform).resample(to_mask, mask_size) > 0.5
    others = [
        other
        for other in people
        if other is not subject and (draw_faces([other], to_mask, mask_size) & selfie_mask).any()
    ]
    group = [subject, *others[:MAX_OTHER_PEOPLE]]
    results = [
        _segment_person(embedding, person, to_mask, part)
        for person, part in zip(group, _partition_mask(selfie_mask, group, to_mask), strict=True)
    ]
    prompted = to_float32(np.max([result.logits for result in results], axis=0))
    sam = adapt_logits(prompted, results[0].pixel_features, selfie.resample(to_mask, mask_size) > 0)

    to_grid = selfie.transform @ invert_transform(to_mask)
    fused = SAM_WEIGHT * warp_image(sam, to_grid, grid_size) + _compute_selfie_weights(selfie, subject) * selfie.logits
    fused = np.where((selfie.logits > 0) & ~connected, np.maximum(fused, selfie.logits), fused)
    weight = warp_image(compute_border_fade(pyramid.size, to_mask, MASK_SIZE, CROP_FADE), to_grid, grid_size)
    logits = to_float32(selfie.logits + weight * (fused - selfie.logits))
    logits[draw_faces(people, selfie.transform, grid_size)] = MAX_LOGIT
    face_size = subject.width_px * get_scale_factor(to_mask)
    return Segmentation(LogitMap(logits, selfie.transform), sam, selfie_mask, face_size, results[0].predicted_iou)
