"""Smoothing, resizing and hole filling of float32 images of shape (h, w) or (h, w, channels)."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.runtime.array_types import Floats

MIN_LEVEL_SIGMA = 1.5  # in pixels of a pyramid level; a smaller σ leaves grid artifacts after upsampling
WEIGHT_EPSILON = 1e-4  # keeps a weighted mean defined where the weight is 0
MIN_SUPPORT_FRACTION = 0.02  # of the peak weight; a local mean with less support is noisy, so it is interpolated


def to_float32(array: Any) -> Floats:
    """Return `array` as C-contiguous float32, copying only if necessary."""
    return np.ascontiguousarray(array, np.float32)


def get_image_size(image: NDArray[Any]) -> tuple[int, int]:
    """Return the (width, height) of `image` in pixels."""
    return image.shape[1], image.shape[0]


def resize_image(image: Floats, size: tuple[int, int]) -> Floats:
    """Return `image` at `size` (width, height), area-averaged if narrower and bilinearly interpolated otherwise."""
    is_downsampling = size[0] < image.shape[1]
    return cast(Floats, cv2.resize(image, size, interpolation=cv2.INTER_AREA if is_downsampling else cv2.INTER_LINEAR))


def halve_image(image: Floats) -> Floats:
    """Return `image` at half its width and height, rounded up."""
    return to_float32(cv2.resize(image, ((image.shape[1] + 1) // 2, (image.shape[0] + 1) // 2)))


def blur_image(image: Floats, sigma: float) -> Floats:
    """Return the Gaussian blur of `image`, with `sigma` in pixels. A large `sigma` runs on a downsampled copy."""
    downsampled, variance = image, sigma**2
    while variance >= (2 * MIN_LEVEL_SIGMA) ** 2 and min(get_image_size(downsampled)) > 8:
        downsampled, variance = halve_image(downsampled), variance / 4
    if downsampled is not image:
        variance -= 1 / 4  # the variance that downsampling and upsampling add
    kernel_size = 2 * int(np.ceil(3 * variance**0.5)) + 1
    downsampled = to_float32(
        cv2.GaussianBlur(downsampled, (kernel_size, kernel_size), variance**0.5, borderType=cv2.BORDER_REPLICATE)
    )
    return downsampled if downsampled.shape == image.shape else resize_image(downsampled, get_image_size(image))


def _repeat_for_channels(plane: Floats, image: Floats) -> Floats:
    return plane if image.ndim == 2 else to_float32(cv2.merge([plane] * image.shape[2]))


def blur_weighted(image: Floats, weight: Floats, sigma: float) -> Floats:
    """Return the normalised convolution of `image` with a Gaussian of `sigma` pixels.

    `weight` is (h, w), from 0 to 1. Pixels of weight 0 do not contribute, so values do not leak across a mask's edge.
    """
    weight = weight + np.float32(WEIGHT_EPSILON)
    return blur_image(image * _repeat_for_channels(weight, image), sigma) / _repeat_for_channels(
        blur_image(weight, sigma), image
    )


def fill_holes(image: Floats, weight: Floats) -> Floats:
    """Return `image` where `weight` (h, w) is 1, and its push-pull interpolation where `weight` is 0."""

    def fill_level(weighted_sum: Floats, level_weight: Floats) -> Floats:
        if max(get_image_size(level_weight)) == 1:
            return to_float32(weighted_sum / np.maximum(level_weight, np.float32(1e-12)))
        coarse_estimate = resize_image(
            fill_level(to_float32(cv2.pyrDown(weighted_sum)), to_float32(cv2.pyrDown(level_weight))),
            get_image_size(level_weight),
        )
        normalisation = np.minimum(2 * level_weight, 1) / np.maximum(level_weight, np.float32(1e-12))
        return to_float32(weighted_sum * normalisation + coarse_estimate * (1 - level_weight * normalisation))

    weights = _repeat_for_channels(weight, image)
    return fill_level(image * weights, weights)


def compute_local_mean(image: Floats, weight: Floats, sigma: float) -> Floats:
    """Return the mean of `image` under `weight` (h, w) and a Gaussian of `sigma` pixels.

    Far from any weighted pixel, the result is interpolated by `fill_holes`.
    """
    downsample_factor = max(1, sigma / MIN_LEVEL_SIGMA)
    reduced_size = max(1, round(image.shape[1] / downsample_factor)), max(1, round(image.shape[0] / downsample_factor))
    weighted_sum, support = (
        blur_image(resize_image(to_float32(layer), reduced_size), sigma / downsample_factor)
        for layer in (image * _repeat_for_channels(weight, image), weight)
    )
    means = weighted_sum / _repeat_for_channels(support + np.float32(1e-12), image)
    return resize_image(
        fill_holes(means, apply_smoothstep(support, 0, MIN_SUPPORT_FRACTION * support.max() + 1e-9)),
        get_image_size(image),
    )


def apply_smoothstep(value: Any, start: float, end: float | np.floating) -> Floats:
    """Return the cubic step of `value` that is 0 at `start` and 1 at `end`. `end` may be less than `start`."""
    t = np.clip((np.asarray(value, np.float32) - np.float32(start)) * np.float32(1 / (end - start)), 0, 1)
    return cast(Floats, t * t * (3 - 2 * t))


def fit_guided_filter(
    guidance: Floats, target: Floats, mask: Floats, *, radius: int, epsilon: float
) -> tuple[Floats, Floats]:
    """Return (slope, offset) such that slope × guidance + offset is the guided filter of `target` (He et al. 2010).

    All arrays are (h, w). Each window is weighted by `mask`, from 0 to 1. `radius` is in pixels, and `epsilon` in
    squared units of `guidance`. Both results are smooth, so they can be resampled to any resolution of `guidance`.
    """
    kernel_size = (2 * radius + 1, 2 * radius + 1)
    weight = mask + np.float32(1e-4)
    scale = 1 / to_float32(cv2.blur(weight, kernel_size))

    def compute_box_mean(plane: Floats) -> Floats:
        return to_float32(to_float32(cv2.blur(plane * weight, kernel_size)) * scale)

    guidance_mean, target_mean = compute_box_mean(guidance), compute_box_mean(target)
    variance = compute_box_mean(guidance * guidance) - guidance_mean * guidance_mean
    slope = to_float32(
        (compute_box_mean(guidance * target) - guidance_mean * target_mean) / (variance + np.float32(epsilon))
    )
    return compute_box_mean(slope), compute_box_mean(target_mean - slope * guidance_mean)
