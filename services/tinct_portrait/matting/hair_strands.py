"""Loose strands outside the silhouette and gaps inside it, by difference matting against the clean plate.

Lengths are in face sizes, and colour distances in sRGB from 0 to 1. A `_RANGE` maps a value to a weight from 0 to 1.
"""

import cv2
import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value
from tinct_portrait.imaging.filters import apply_smoothstep, blur_image, get_image_size, resize_image, to_float32
from tinct_portrait.matting.background_model import BackgroundModel
from tinct_portrait.matting.head_regions import HeadRegions
from tinct_portrait.matting.masks import apply_morphology, select_components

MIN_STRAND_DISTANCE, MAX_STRAND_DISTANCE = 0.02, 0.35  # from the silhouette, on a textured and a uniform background
SKIN_DISTANCE_FACTOR = 0.15  # scales the minimum outside the hair region
DISTANCE_RANGE, ADJACENT_RANGE = (-1, -0.3), (-0.4, 0)  # depth, as a fraction of the allowed distance
OUTSIDE_RANGE = (0.02, 0)  # depth
MAX_STRAND_WIDTH = 0.055  # wider structures are shadows or background objects
MIN_GAP_DEPTH, MAX_GAP_DEPTH = 0.15, 0.4  # the deepest gap on a textured and on a plain background
WEAK_LOGIT_RANGE = (7, 4)  # on a plain background, a weak segmentation marks sparse hair outside the hair region
SOLID_LOGIT_RANGE = (14, 10)  # a stronger segmentation marks a solid part, such as a forehead with a highlight
MIN_ALPHA = 0.06  # lower values are noise
PLATE_NOISE = 0.015  # sensor and compression noise
OPAQUE_FRACTION = 0.9  # of the contrast between plate and person, at which a pixel is opaque
STRAND_RESIDUAL_RANGE, GAP_RESIDUAL_RANGE = (0.6, 0.3), (0.14, 0.07)  # relative distance from the mixing line
OVERSHOOT_RANGE = (-3.0, -1.5)  # in noise levels; a pixel beyond the plate's colour is a highlight and not a gap
GAP_CONTRAST_RANGE, GAP_HAIR_RANGE = (0.22, 0.4), (0, 0.2)
GAP_DEPTH_RANGE = (1, 0.6)  # as a fraction of the deepest gap
PLATE_BRIGHTNESS_RANGE = (0.25, 0.45)  # a gap that shows a darker plate is indistinguishable from a shadow
OPEN_ALPHA = 0.15  # a pixel with less shows the plate
MIN_OPEN_DEPTH = 0.025  # nearer to the silhouette, the plate also shows beside a solid edge such as an ear
SPARSE_SIGMA, SPARSE_RANGE = 0.03, (0.005, 0.05)  # hair is sparse where this local fraction of pixels shows the plate
HAIR_SURFACE_RANGE = (0.1, 0.02)  # and at this depth in the hair region
DENSE_GAIN = 3.5  # multiplies alpha where hair is not sparse
MIN_SKIN_GAP_RADIUS = 0.01
SEED_DEPTH = 0.03  # strands must be connected to a pixel this deep


@compile_inline
def _ramp_value(value: np.float32, bounds: tuple[float, float]) -> np.float32:
    return clamp_value((value - f32(bounds[0])) / f32(bounds[1] - bounds[0]), 0, 1)


@compile_kernel
def _compare_with_plate(image: Floats, plate: Floats, person: Floats, maps: Floats) -> Floats:
    """Return (3, h, w): each pixel's alpha on the line from `plate` to `person`, and its fit as a strand and a gap.

    The channels of `maps` are the depth, the plate's variation, and the weights of strands and of gaps.
    """
    result = np.zeros((3, maps.shape[0], maps.shape[1]), f32)
    for y in range(maps.shape[0]):
        for x in range(maps.shape[1]):
            depth, variation, strand_weight, gap_weight = maps[y, x, 0], maps[y, x, 1], maps[y, x, 2], maps[y, x, 3]
            if max(strand_weight, gap_weight) <= 0 or depth < -MAX_STRAND_DISTANCE:
                continue
            projection = contrast = squared_distance = f32(1e-6)
            for channel in range(3):
                observed = image[y, x, channel] - plate[y, x, channel]
                opaque = person[y, x, channel] - plate[y, x, channel]
                projection += observed * opaque
                contrast += opaque * opaque
                squared_distance += observed * observed
            contrast, noise = np.sqrt(contrast), f32(PLATE_NOISE) + variation
            projection /= contrast
            residual = np.sqrt(max(squared_distance - projection * projection, f32(0)))
            gap_weight *= _ramp_value(contrast, GAP_CONTRAST_RANGE) * _ramp_value(projection / noise, OVERSHOOT_RANGE)
            result[0, y, x] = clamp_value(
                (projection - noise) / max(f32(OPAQUE_FRACTION) * contrast - noise, noise), 0, 1
            )
            result[1, y, x] = strand_weight * _ramp_value(residual / (abs(projection) + noise), STRAND_RESIDUAL_RANGE)
            result[2, y, x] = gap_weight * _ramp_value(residual / (contrast + noise), GAP_RESIDUAL_RANGE)
    return result


def _compute_gaps(mix: Floats, fit: Floats, hair: Floats, depth: Floats, face_size: float) -> Floats:
    """Return the transparency of gaps, from each pixel's alpha on the mixing line and its `fit` to that line.

    A highlight on dark hair is on the same line, so a mixed pixel counts fully only where the hair is sparse.
    """
    coarse_size = get_image_size(depth)
    open_fraction = resize_image(fit * (mix < OPEN_ALPHA), coarse_size) * (depth > MIN_OPEN_DEPTH)
    open_fraction = blur_image(open_fraction, 0.5 + SPARSE_SIGMA * face_size * coarse_size[0] / mix.shape[1])
    sparse = np.maximum(
        apply_smoothstep(open_fraction, *SPARSE_RANGE), hair * apply_smoothstep(depth, *HAIR_SURFACE_RANGE)
    )
    gain = DENSE_GAIN + (1 - DENSE_GAIN) * sparse
    return to_float32(fit * (1 - np.minimum(mix * resize_image(gain, get_image_size(mix)), 1)))


def _remove_wide_structures(strands: Floats, keep: Floats, face_size: float) -> Floats:
    window = np.ones((2 * round(MAX_STRAND_WIDTH * face_size / 2) + 1,) * 2, np.uint8)
    return to_float32(
        strands - cv2.morphologyEx(strands, cv2.MORPH_OPEN, window) * resize_image(1 - keep, get_image_size(strands))
    )


def add_hair_detail(
    alpha: Floats,
    image: Floats,
    model: BackgroundModel,
    depth: Floats,
    logits: Floats,
    regions: HeadRegions,
    face_size: float,
) -> Floats:
    """Return `alpha`, (h, w) from 0 to 1, with strands added and gaps opened.

    `image` is (h, w, 4) of sRGB in which a face is `face_size` pixels wide. `model`, `regions`, the segmentation's
    `logits` and `depth`, the signed distance from the silhouette, share a grid that may be coarser.
    """
    size, weight = get_image_size(alpha), model.separability * regions.head
    sparse_hair = model.plainness * regions.above_shoulders * apply_smoothstep(logits, *WEAK_LOGIT_RANGE)
    hair = np.maximum(regions.hair, sparse_hair)
    allows_deep_gaps = model.plainness * np.maximum(regions.beside_face, apply_smoothstep(logits, *SOLID_LOGIT_RANGE))
    gap_depth = depth / (MIN_GAP_DEPTH + (MAX_GAP_DEPTH - MIN_GAP_DEPTH) * allows_deep_gaps)
    gap_weight = weight * apply_smoothstep(hair, *GAP_HAIR_RANGE) * apply_smoothstep(gap_depth, *GAP_DEPTH_RANGE)
    gap_weight *= apply_smoothstep(model.plate[..., :3].max(axis=2), *PLATE_BRIGHTNESS_RANGE)
    maps = to_float32(cv2.merge([depth, model.variation, weight * apply_smoothstep(depth, *OUTSIDE_RANGE), gap_weight]))
    upsampled = (resize_image(image, size) for image in (model.plate, model.person, maps))
    mix, strand_fit, gap_fit = _compare_with_plate(image, *upsampled)
    gaps = _compute_gaps(mix, gap_fit, regions.hair, depth, face_size)

    allowed_distance = MIN_STRAND_DISTANCE * (SKIN_DISTANCE_FACTOR + (1 - SKIN_DISTANCE_FACTOR) * regions.hair)
    allowed_distance += (MAX_STRAND_DISTANCE - MIN_STRAND_DISTANCE) * model.uniformity
    strand_depth = depth / allowed_distance
    adjacent = apply_smoothstep(strand_depth, *ADJACENT_RANGE) * regions.head
    strands = _remove_wide_structures(mix * strand_fit, adjacent, face_size)
    strands *= resize_image(apply_smoothstep(strand_depth, *DISTANCE_RANGE), size)

    detailed = np.maximum(np.minimum(alpha, 1 - gaps), strands - f32(MIN_ALPHA))
    connected = select_components(
        detailed > MIN_ALPHA, (resize_image(depth, size) > SEED_DEPTH) & (detailed > 1 - MIN_ALPHA)
    )
    detailed *= apply_morphology(connected, cv2.MORPH_DILATE, 1)
    # Where skin meets dark hair, the two can mix to the background's colour in a thin line, which is not a gap.
    wide_gaps = apply_morphology(
        gaps * resize_image(sparse_hair, size) > 0.5, cv2.MORPH_OPEN, MIN_SKIN_GAP_RADIUS * face_size
    )
    protected = resize_image(regions.skin, size) * ~apply_morphology(wide_gaps, cv2.MORPH_DILATE, 2)
    return to_float32(np.maximum(detailed, alpha * protected))
