"""Fractional alpha along a silhouette, at the matte's full resolution. Lengths are in face sizes unless stated."""

import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.imaging.filters import apply_smoothstep, blur_image, get_image_size, resize_image, to_float32
from tinct_portrait.matting.closed_form import solve_alpha
from tinct_portrait.matting.colour_sampling import sample_alpha
from tinct_portrait.matting.masks import compute_signed_distance

SILHOUETTE_SIGMA = 0.018  # smooths a silhouette that colour cannot locate
ANTIALIAS_SIGMA = 0.6  # pixels
BAND_RADIUS, MIN_BAND_RADIUS = 0.014, 2  # of the unknown region; the second is added, in pixels
PRIOR_WIDTH = 0.004  # of the prior's transition
MAX_PRIOR = 0.999  # lets colour evidence override the prior
SAMPLE_DEPTH, SAMPLE_SPACING = 0.15, 0.025
DATA_WEIGHT, SWEEP_COUNT = 0.7, 6  # of the closed-form solver
FEATHER_SIGMA = 0.007  # of an edge that colour cannot locate
FEATHER_CENTRE = 0.53  # the blurred alpha at the middle of such an edge; above 0.5, so that it has no halo
SOLID_SOFTNESS, HAIR_SOFTNESS = 0.2, 0.45  # half the range of blurred alpha that such an edge spans
MIN_HAIR_FEATHER = 0.6  # the weight of that edge in any hair, whose crisp outline looks jagged on a new backdrop
CHOKE_RANGE = (0.12, 0.95)  # stretched to 0 to 1: a slightly thin edge is invisible, and a halo is not


def _solve_band(image: Floats, silhouette: Floats, face_size: float) -> Floats:
    depth = blur_image(compute_signed_distance(silhouette > 0.5), 1)
    radius = MIN_BAND_RADIUS + BAND_RADIUS * face_size
    person, background = depth > radius, depth < -radius
    unknown, sampled = ~(person | background), abs(depth) < SAMPLE_DEPTH * face_size
    scaled_depth = depth / np.float32(ANTIALIAS_SIGMA + PRIOR_WIDTH * face_size)
    prior = to_float32(0.5 + (MAX_PRIOR - 0.5) * scaled_depth / np.sqrt(1 + scaled_depth**2))
    spacing = max(2, round(SAMPLE_SPACING * face_size))
    alpha = sample_alpha(image, prior, unknown, person & sampled, background & sampled, spacing=spacing)
    alpha[person], alpha[background] = 1, 0
    return solve_alpha(image, alpha, unknown, data_weight=DATA_WEIGHT, sweep_count=SWEEP_COUNT)


def refine_edge(image: Floats, coarse: Floats, separability: Floats, hair: Floats, face_size: float) -> Floats:
    """Return the (h, w) matte, 0 to 1, of `image`, (h, w, 4) of sRGB in which a face is `face_size` pixels wide.

    `coarse`, `separability` and `hair` are from 0 to 1, on one grid that may be coarser. The edge follows the image
    where `separability` is 1. Where it is 0 the edge is smooth, and feathered if it is `hair`.
    """
    size = get_image_size(image)
    sharp = blur_image(coarse, ANTIALIAS_SIGMA)
    smooth = blur_image(coarse, SILHOUETTE_SIGMA * face_size * coarse.shape[1] / size[0])
    alpha = _solve_band(image, resize_image(smooth + separability * (sharp - smooth), size), face_size)
    softness = resize_image(SOLID_SOFTNESS + (HAIR_SOFTNESS - SOLID_SOFTNESS) * hair, size)
    feathered = apply_smoothstep(
        (blur_image(alpha, ANTIALIAS_SIGMA + FEATHER_SIGMA * face_size) - FEATHER_CENTRE) / softness, -1, 1
    )
    alpha += resize_image(np.maximum(1 - separability, MIN_HAIR_FEATHER * hair), size) * (feathered - alpha)
    return to_float32(np.clip((alpha - CHOKE_RANGE[0]) / (CHOKE_RANGE[1] - CHOKE_RANGE[0]), 0, 1))
