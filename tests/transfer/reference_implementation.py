"""Eq. 1-6 of Lee et al., evaluated per pixel in float64 as a test oracle. Independent of the product's code."""

import warnings

import numpy as np
from scipy.linalg import sqrtm
from scipy.optimize import minimize
from skimage.color import lab2rgb, rgb2lab

PERCENTILES = (np.arange(32) + 0.5) / 32 * 100


def convert_to_stretched_lab(rgb):
    lab = rgb2lab(rgb)
    black, white = np.percentile(lab[..., 0], [0.5, 99.5])
    return np.clip((lab[..., 0] - black) / (white - black), 0, 1), lab[..., 1:]


def transfer_chroma(chroma, style_chroma):
    source, target = chroma.reshape(-1, 2), style_chroma.reshape(-1, 2)
    covariance = np.cov(source.T)
    covariance[[0, 1], [0, 1]] = np.maximum(covariance.diagonal(), 7.5)
    root = sqrtm(covariance)
    matrix = np.linalg.inv(root) @ sqrtm(root @ np.cov(target.T) @ root).real @ np.linalg.inv(root)
    return (chroma - source.mean(axis=0)) @ matrix.T + target.mean(axis=0)


def evaluate_curve(lightness, midpoint, width):
    return (np.arctan(midpoint / width) + np.arctan((lightness - midpoint) / width)) / (
        np.arctan(midpoint / width) + np.arctan((1 - midpoint) / width)
    )


def transfer_lightness(lightness, style_lightness):
    source, style = np.percentile(lightness, PERCENTILES), np.percentile(style_lightness, PERCENTILES)
    target = source + (style - source) * 0.4 / max(0.4, np.abs(style - source).max())

    def compute_cost(parameters):
        return ((evaluate_curve(source, parameters[0], np.exp(parameters[1])) - target) ** 2).sum()

    bounds = [(0, 1), (np.log(0.02), np.log(20))]
    fits = [minimize(compute_cost, (midpoint, -1), bounds=bounds) for midpoint in (0, 0.25, 0.5, 0.75, 1)]
    midpoint, log_width = min(fits, key=lambda fit: fit.fun).x
    return evaluate_curve(lightness, midpoint, np.exp(log_width))


def correct_face_exposure(lightness, chroma, box):
    left, top, width, height = box
    face_region = np.s_[top : top + height, left : left + width]
    median = np.median(lightness[face_region])
    if median >= 0.4:
        return lightness
    y, x = np.indices(lightness.shape) + 0.5
    squared_distance = ((x - left - width / 2) ** 2 + (y - top - height / 2) ** 2) / (width / 2) ** 2
    face_chroma = np.median(chroma[face_region].reshape(-1, 2), axis=0)
    weight = np.exp(-0.45 * squared_distance) * np.exp(-0.001 * ((chroma - face_chroma) ** 2).sum(axis=-1))
    return (1 - weight) * lightness + weight * lightness ** max(0.5, 0.65 * median / 0.4)


def stylize_reference(rgb, style_rgb, face_boxes=()):
    (lightness, chroma), (style_lightness, style_chroma) = (
        convert_to_stretched_lab(rgb),
        convert_to_stretched_lab(style_rgb),
    )
    lightness = transfer_lightness(lightness, style_lightness)
    for box in face_boxes:
        lightness = correct_face_exposure(lightness, chroma, box)
    with warnings.catch_warnings(action="ignore"):  # lab2rgb warns when it clips out-of-gamut colours
        result = lab2rgb(np.dstack([lightness * 100, transfer_chroma(chroma, style_chroma)]))
    return (result * 255).round().astype(np.uint8)
