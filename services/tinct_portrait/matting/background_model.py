"""A clean plate of the background, and how well colour separates it from the person.

Lengths are in face sizes, and colour distances in sRGB from 0 to 1. A `_RANGE` maps a value to a weight from 0 to 1.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.imaging.filters import (
    apply_smoothstep,
    blur_image,
    compute_local_mean,
    fill_holes,
    get_image_size,
    resize_image,
    to_float32,
)
from tinct_portrait.matting.colour_vectors import compute_colour_dot

PLATE_MARGIN = 0.03  # nearer to the silhouette, background pixels are mixed with the person
MEDIAN_RADIUS = 0.06  # removes strands from the plate
PLATE_INLIER_RANGE = (0.06, 0.03)  # a pixel's distance from the median
MAX_OUTLIER_DISTANCE = 0.3  # limits the influence of one outlier on the variation
OUTLIER_DEPTH_RANGE = (-0.1, -0.4)  # outliers near the silhouette are probably hair, and are not variation
GRADIENT_SCALE = 1 / 120  # the length over which the plate's gradient counts as variation
BACKGROUND_DEPTH, RIM_DEPTHS = 0.8, (0.01, 0.2)  # the bands outside and inside the silhouette that are measured
PERSON_SIGMA, CONTRAST_SIGMA, LOCAL_SIGMA, WIDE_SIGMA = 0.04, 0.02, 0.1, 0.35
PERSON_WEIGHT_FLOOR = 0.002  # rim pixels are weighted by the fourth power of their distance from the plate, plus this
SIMILAR_COLOUR_RANGE, SIMILAR_FRACTION_RANGE = (0.32, 0.15), (0.24, 0.1)  # of rim pixels that resemble the plate
# In hair that is darker than the plate, this fraction of such pixels counts as gaps. The range is of the person's
# brightness over the plate's, and is wider on a plain background, whose plate is more reliable.
TEXTURED_DISCOUNT, TEXTURED_DARKNESS_RANGE = 0.75, (0.4, 0.28)
PLAIN_DISCOUNT, PLAIN_DARKNESS_RANGE = 0.95, (0.7, 0.5)
PLAINNESS_RANGE = (0.02, 0.01)  # wide variation; a painted wall or a studio backdrop is below it
LOCAL_NOISE, WIDE_NOISE = 0.012, 0.004  # added to the variation, so that a flat background has a finite ratio
SEPARABILITY_RANGE, UNIFORMITY_RANGE = (5.0, 12.0), (16.0, 40.0)  # contrast over local and over wide variation


@dataclass(frozen=True)
class BackgroundModel:
    """Smooth maps of both sides of a silhouette. Colours are (h, w, 4), and the other maps are (h, w)."""

    plate: Floats  # the background without thin structures, continued behind the person
    person: Floats  # the colour just inside the silhouette
    variation: Floats  # the background's typical distance from the plate
    separability: Floats  # 1 where colour alone separates person from background, and 0 where it cannot
    uniformity: Floats  # 1 where nothing in the background resembles a strand
    plainness: Floats  # 1 where the plate is so even that it can be extrapolated far behind the person


def _compute_norm(colours: Floats) -> Floats:
    return to_float32(np.sqrt(compute_colour_dot(colours, colours)))


def _compute_median(image: Floats, radius: float) -> Floats:
    scale = 255 / max(1.0, float(image[..., :3].max()))  # OpenCV's wide median filter takes only bytes
    return to_float32(cv2.medianBlur(cv2.convertScaleAbs(image, alpha=scale), 2 * max(1, round(radius)) + 1)) / scale


def _estimate_person_colour(fine_image: Floats, plate: Floats, rim: Floats, face_size: float) -> Floats:
    """Return the local mean of the `rim` pixels that differ most from `plate`. Thin strands need the fine grid."""
    distance = _compute_norm(fine_image - resize_image(plate, get_image_size(fine_image)))
    weight = np.square(np.square(distance)) + np.float32(PERSON_WEIGHT_FLOOR)
    coarse_weight = resize_image(weight, get_image_size(plate))
    colours = (
        resize_image(fine_image * to_float32(cv2.merge([weight] * 4)), get_image_size(plate)) / coarse_weight[..., None]
    )
    return compute_local_mean(colours, rim * coarse_weight, PERSON_SIGMA * face_size)


def fit_background_model(image: Floats, fine_image: Floats, depth: Floats, face_size: float) -> BackgroundModel:
    """Return the model of `image`, (h, w, 4) of sRGB, in which a face is `face_size` pixels wide.

    `depth` is the (h, w) signed distance from the silhouette in face sizes, positive inside. `fine_image` is
    `image` at a higher resolution.
    """
    outside = to_float32(depth < -PLATE_MARGIN)
    median = _compute_median(fill_holes(image, outside), MEDIAN_RADIUS * face_size)
    deviation = _compute_norm(image - median)
    inliers = outside * apply_smoothstep(deviation, *PLATE_INLIER_RANGE)
    plate = fill_holes(image, to_float32(cv2.erode(inliers, np.ones((2, 2), np.uint8))))

    gradient = _compute_norm(to_float32(cv2.morphologyEx(median, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))))
    outliers = np.minimum(deviation, MAX_OUTLIER_DISTANCE) * apply_smoothstep(depth, *OUTLIER_DEPTH_RANGE)
    pixel_variation = outliers + gradient * np.float32(GRADIENT_SCALE * face_size)
    nearby = outside * (depth > -BACKGROUND_DEPTH)
    variation, wide_variation = (
        compute_local_mean(pixel_variation, nearby, sigma * face_size) for sigma in (LOCAL_SIGMA, WIDE_SIGMA)
    )

    rim, distance = to_float32((depth > RIM_DEPTHS[0]) & (depth < RIM_DEPTHS[1])), _compute_norm(image - plate)
    person = _estimate_person_colour(fine_image, plate, rim, face_size)
    contrast = blur_image(_compute_norm(person - plate), CONTRAST_SIGMA * face_size)
    # Black hair on a black background is not separable, although the adjacent forehead gives a high contrast.
    similar_fraction = compute_local_mean(
        apply_smoothstep(distance, *SIMILAR_COLOUR_RANGE), rim, LOCAL_SIGMA * face_size
    )
    # In dark hair on a bright background, the pixels that resemble the plate are gaps.
    brightness_ratio = _compute_norm(person) / (_compute_norm(plate) + LOCAL_NOISE)
    mean_variation = (pixel_variation * nearby).sum() / max(float(nearby.sum()), 1)
    plainness = apply_smoothstep(np.maximum(wide_variation, mean_variation), *PLAINNESS_RANGE)
    similar_fraction *= 1 - np.maximum(
        TEXTURED_DISCOUNT * apply_smoothstep(brightness_ratio, *TEXTURED_DARKNESS_RANGE),
        PLAIN_DISCOUNT * apply_smoothstep(brightness_ratio, *PLAIN_DARKNESS_RANGE) * plainness,
    )
    separability = apply_smoothstep(contrast / (variation + LOCAL_NOISE), *SEPARABILITY_RANGE)
    separability *= apply_smoothstep(similar_fraction, *SIMILAR_FRACTION_RANGE)
    uniformity = apply_smoothstep(contrast / (wide_variation + WIDE_NOISE), *UNIFORMITY_RANGE)
    return BackgroundModel(plate, person, variation, separability, uniformity, plainness)
