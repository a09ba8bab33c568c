"""The solid silhouette: the segmentation's boundary, moved to the photo's edges. Lengths are in face sizes."""

import cv2
import numpy as np

from tinct.runtime.array_types import Flags, Floats
from tinct_portrait.imaging.filters import to_float32
from tinct_portrait.matting.closed_form import solve_alpha
from tinct_portrait.matting.colour_sampling import sample_alpha
from tinct_portrait.matting.masks import apply_morphology, compute_signed_distance, select_components

MAX_INWARD_SHIFT, MAX_OUTWARD_SHIFT = 0.03, 0.03  # of a boundary where the logits are decisive
DECISIVE_LOGIT = 1.0  # pixels with a smaller magnitude are in the trimap's unknown region
LOGIT_BIAS = 0.6  # subtracted from the logits: undecided regions are mostly shadows and adjacent objects
MAX_PRIOR_LOGIT = 4.5  # lets strong colour evidence override the segmentation
SAMPLE_DEPTH, SAMPLE_SPACING = 0.45, 0.04  # colours are sampled this far from the boundary, on a grid of this pitch
DATA_WEIGHT, SWEEP_COUNT = 0.25, 20  # of the closed-form solver
MIN_PART_RADIUS = 0.035  # thinner parts are noise or hair strands, which a later step recovers
MIN_ISLAND_AREA, MAX_HOLE_AREA = 0.3, 0.25
CERTAIN_LOGIT = 4.0  # keeps a small hole, as inside a bent arm, or a small island at the border, as of a neighbour
EDGE_RADIUS = 2  # pixels of fractional alpha that are kept around the solid mask


def _find_spurious_holes(mask: Flags, logits: Floats, face_size: float) -> Flags:
    return ~mask & ~select_components(~mask, logits < -CERTAIN_LOGIT, min_area=MAX_HOLE_AREA * face_size**2)


def estimate_coarse_matte(
    image: Floats, logits: Floats, faces: Flags, face_size: float, min_face_size: float
) -> Floats:
    """Return an (h, w) matte from 0 to 1, without hair strands, small islands or small holes.

    `image` is (h, w, 4) of sRGB from 0 to 1, and `faces` marks pixels that are always foreground. `face_size` and
    `min_face_size` are the subject's and the smallest face's size in pixels.
    """
    logits = logits - np.float32(LOGIT_BIAS)
    logits = to_float32(np.where(_find_spurious_holes(logits > 0, logits, face_size), DECISIVE_LOGIT, logits))
    depth = compute_signed_distance(logits > 0) / face_size
    person = faces | ((depth > MAX_INWARD_SHIFT) & (logits >= DECISIVE_LOGIT))
    background = (depth < -MAX_OUTWARD_SHIFT) & (logits <= -DECISIVE_LOGIT)
    unknown, sampled = ~(person | background), abs(depth) < SAMPLE_DEPTH
    prior = to_float32(1 / (1 + np.exp(-np.clip(logits, -MAX_PRIOR_LOGIT, MAX_PRIOR_LOGIT))))
    spacing = max(2, round(SAMPLE_SPACING * face_size))
    alpha = sample_alpha(image, prior, unknown, person & sampled, background & sampled, spacing=spacing)
    alpha[person], alpha[background] = 1, 0
    alpha = solve_alpha(image, alpha, unknown, data_weight=DATA_WEIGHT, sweep_count=SWEEP_COUNT)

    alpha[_find_spurious_holes(alpha > 0.5, logits, face_size)] = 1
    solid = person | apply_morphology(alpha > 0.5, cv2.MORPH_OPEN, MIN_PART_RADIUS * min_face_size)
    at_border = logits > CERTAIN_LOGIT
    at_border[1:-1, 1:-1] = False
    solid = select_components(solid, faces | at_border, min_area=MIN_ISLAND_AREA * face_size**2)
    return to_float32(alpha * apply_morphology(solid, cv2.MORPH_DILATE, EDGE_RADIUS))
