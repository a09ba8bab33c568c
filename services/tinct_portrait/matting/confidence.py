"""How likely a matte is to be free of visible faults. Lengths are in face sizes."""

from typing import NamedTuple

import cv2
import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.imaging.filters import blur_image, to_float32
from tinct_portrait.matting.masks import apply_morphology, compute_signed_distance
from tinct_portrait.matting.segmentation import Segmentation

AMBIGUOUS_LOGIT = 0.5  # SAM's logits below this magnitude are ambiguous
MIN_REGION_RADIUS = 0.02  # thinner ambiguous or disputed regions are the normal width of a boundary
EDGE_SIGMA = 1.0  # pixels; suppresses noise before the gradient is taken
MIN_EDGE_GRADIENT = 0.05  # the sRGB range, 0 to 1, in a 3×3 window at a visible edge


class Evidence(NamedTuple):
    """Independent signs of a fault. Each is 0 for an ideal matte."""

    ambiguity: float  # the area where SAM is undecided, over the boundary's length
    disagreement: float  # the area where SAM and the selfie segmenter disagree, over the boundary's length
    missing_edge: float  # the fraction of the boundary at which the photo has no edge
    iou_deficit: float  # 1 minus SAM's predicted IoU


# The value of each sign that alone gives a confidence of 0.5. A missing edge counts least: dark hair on a dark
# background has none, and is usually segmented correctly.
HALF_CONFIDENCE = Evidence(ambiguity=0.03, disagreement=0.06, missing_edge=1.2, iou_deficit=0.4)


def measure_evidence(segmentation: Segmentation, image: Floats, alpha: Floats) -> Evidence:
    """Return the signs of a fault in `alpha`, (h, w) from 0 to 1, for `image`, (h, w, 4) of sRGB from 0 to 1."""
    face_size, sam_mask = segmentation.face_size, segmentation.sam > 0
    boundary_length = max(np.count_nonzero(abs(compute_signed_distance(sam_mask)) <= 1) / 2, 1)
    ambiguous_area, disputed_area = (
        np.count_nonzero(apply_morphology(region, cv2.MORPH_OPEN, max(1, MIN_REGION_RADIUS * face_size)))
        for region in (abs(segmentation.sam) < AMBIGUOUS_LOGIT, sam_mask != segmentation.selfie_mask)
    )
    boundary = apply_morphology(alpha > 0.5, cv2.MORPH_GRADIENT, 1)
    gradient = to_float32(
        cv2.morphologyEx(blur_image(image, EDGE_SIGMA), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    )
    has_no_edge = gradient[boundary][:, :3].max(axis=1) < MIN_EDGE_GRADIENT
    return Evidence(
        float(ambiguous_area / boundary_length / face_size),
        float(disputed_area / boundary_length / face_size),
        float(has_no_edge.mean()) if has_no_edge.size else 0.0,
        1 - segmentation.predicted_iou,
    )


def score_confidence(evidence: Evidence) -> float:
    """Return a score from 0 to 1 that decreases with each sign in `evidence`."""
    return float(0.5 ** np.square(np.divide(evidence, HALF_CONFIDENCE)).sum())
