"""Correction of an album's photos towards each other.

Photos of one scene are moved to their common tones and colours. Other photos move only slightly towards the album's
median, because a difference in content is not an error of exposure or white balance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.errors import create_field_error
from tinct.imaging.colour_conversion import LINEAR_FROM_BYTE
from tinct.runtime.array_types import Doubles, Floats, Pixels, f32
from tinct.runtime.jit import compile_kernel
from tinct.v1.gateway_pb2 import AlbumAnchor
from tinct_transfer.colour_map.correction import PARAMETER_RANGES, Correction, apply_correction
from tinct_transfer.fitting.photo_analysis import CORRECTION_DECIMALS, PhotoAnalysis

GRID_EDGE = 12  # cells along each side of a signature
ANCHOR_LENGTH = 3 * GRID_EDGE**2
LOG_OFFSET = 0.003  # in linear light; bounds the logarithm of black
CHROMA_LAYOUT_WEIGHT = 1.5  # of the log-chroma planes, which vary less than the log luminance
ROW_MEAN_SUPPRESSION = 0.6  # most outdoor photos share a bright top and a dark bottom

MAX_SHIFT, SHIFT_PENALTY = 3, 0.015  # in cells, between two framings of a scene; and per cell, on their correlation
SCENE_SIMILARITY_RANGE = 0.68, 0.8  # the correlation of layouts over which two photos become one scene
# A cell's log ratio may differ this much from the scene's before it counts as other content, such as another person.
CONTENT_RESIDUAL_RANGE = 0.25, 0.5
OWN_WEIGHT = 0.02  # of a photo that has no similar anchor
# Anchors with lighter highlights count for more, because brightening is exact and a clipped highlight cannot darken.
HIGHLIGHT_QUANTILE, HIGHLIGHT_EXPONENT = 0.9, 3
ALBUM_FRACTION = 0.3  # of a scene's distance from the album's median is removed
MAX_ALBUM_EXPOSURE_STOPS, MAX_ALBUM_BALANCE_STOPS = 0.3, 0.06

# The fit has the black offset, the stops of the red and blue gains, and the two exposure parameters.
IS_GAIN = np.array([name.endswith("_gain") for name in PARAMETER_RANGES])
PARAMETER_STIFFNESS = np.array([2.0, 0.02, 0.02, 0.02, 0.06])  # holds each near the photo's own correction
DERIVATIVE_STEP, ITERATION_COUNT = 0.002, 5
CONVERGED_CHANGE = 0.015  # of any level in one step, after which the remaining error is invisible


type Signature = Floats  # (3, GRID_EDGE²) the mean linear colour of each cell of a photo


def measure_signature(thumbnail: Pixels) -> Signature:
    """Return the signature of the visible pixels of an (h, w, 4) `thumbnail`."""
    pixels = np.asarray(cv2.resize(thumbnail, (8 * GRID_EDGE,) * 2, interpolation=cv2.INTER_LINEAR), np.uint8)
    linear, is_visible = LINEAR_FROM_BYTE[pixels[..., :3]], pixels[..., 3] > 0
    if is_visible.any():
        linear[~is_visible] = linear[is_visible].mean(axis=0)
    # Blurring makes a cell's colour depend less on a shift by a fraction of a cell.
    cells = cv2.resize(cv2.blur(linear, (7, 7)), (GRID_EDGE,) * 2, interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(cells.reshape(-1, 3).T.clip(0, 1), f32)


def create_anchor(signature: Signature, correction: Correction | None) -> AlbumAnchor:
    """Return the signature of one photo after its own `correction`, as a message."""
    return AlbumAnchor(values=apply_correction(correction or Correction(), signature).ravel().tolist())


@dataclass(frozen=True)
class Anchors:
    """The corrected signatures of k photos of an album."""

    log_colours: Floats  # (k, 3, GRID_EDGE, GRID_EDGE)
    layouts: Floats  # the same shape; independent of exposure and white balance
    weights: Doubles  # (k,)
    median_stops: Doubles  # (3,) of each channel's mean level

    @classmethod
    def from_messages(cls, messages: Sequence[AlbumAnchor]) -> Self:
        """Validate and convert `messages`."""
        if any(len(message.values) != ANCHOR_LENGTH for message in messages):
            raise create_field_error("plan.anchors", f"must each have {ANCHOR_LENGTH} values")
        signatures = np.array([message.values for message in messages], f32).reshape(len(messages), 3, -1)
        if not ((signatures >= 0) & (signatures <= 1)).all():
            raise create_field_error("plan.anchors", "must have values from 0 to 1")
        log_colours = _convert_to_log_grid(signatures)
        return cls(
            log_colours,
            _compute_layouts(log_colours),
            _weigh_highlights(signatures),
            np.median(_compute_mean_stops(signatures), axis=0),
        )


def match_to_album(analysis: PhotoAnalysis, signature: Signature, anchors: Anchors) -> PhotoAnalysis:
    """Return `analysis` with a correction that also moves the photo towards `anchors`."""
    if analysis.correction is None:
        return analysis
    scene = _estimate_scene_colours(apply_correction(analysis.correction, signature), anchors)
    shifts = ALBUM_FRACTION * (anchors.median_stops - _compute_mean_stops(scene))
    exposure = np.clip(shifts[1], -MAX_ALBUM_EXPOSURE_STOPS, MAX_ALBUM_EXPOSURE_STOPS)
    red, _, blue = 2 ** (shifts - shifts[1]).clip(-MAX_ALBUM_BALANCE_STOPS, MAX_ALBUM_BALANCE_STOPS)
    target = apply_correction(Correction(0.0, red, blue, exposure), scene)
    return replace(analysis, correction=_fit_correction(signature, target, analysis.correction))


def _estimate_scene_colours(signature: Signature, anchors: Anchors) -> Signature:
    """Return the mean of the corrected `signature` and of the anchors that show its scene, in its framing."""
    own = _convert_to_log_grid(signature)
    similarities, shifts = _align_layouts(_compute_layouts(own), anchors.layouts)
    weights = np.interp(similarities, SCENE_SIMILARITY_RANGE, (0, 1))
    own_weight = OWN_WEIGHT * _weigh_highlights(signature)
    weights *= anchors.weights
    change = np.zeros_like(own)
    for index in np.flatnonzero(weights).tolist():
        y, x = shifts[index].tolist()
        own_cells, anchor_cells = (
            np.s_[:, max(0, -sign * y) : GRID_EDGE - max(0, sign * y), max(0, -sign * x) : GRID_EDGE - max(0, sign * x)]
            for sign in (1, -1)
        )
        ratios = anchors.log_colours[index][anchor_cells] - own[own_cells]
        gains = np.median(ratios, axis=(1, 2), keepdims=True)
        residuals = ratios - gains
        change += weights[index] * gains
        change[own_cells] += (
            weights[index] * residuals * np.interp(abs(residuals).max(axis=0), CONTENT_RESIDUAL_RANGE, (1, 0))
        )
    colours = np.exp(own + change / (weights.sum() + own_weight)) - LOG_OFFSET
    return np.asarray(colours.clip(0, 1).reshape(3, -1), f32)


def _weigh_highlights(signatures: Floats) -> Doubles:
    levels = np.quantile(signatures.mean(axis=-2, dtype=np.float64), HIGHLIGHT_QUANTILE, axis=-1)
    return np.asarray((levels + LOG_OFFSET) ** HIGHLIGHT_EXPONENT)


def _convert_to_log_grid(signatures: Floats) -> Floats:
    return np.asarray(np.log(signatures + f32(LOG_OFFSET)).reshape(*signatures.shape[:-1], GRID_EDGE, GRID_EDGE))


def _compute_layouts(log_colours: Floats) -> Floats:
    """Return planes of log luminance and log chroma, with the shape of `log_colours`, (..., 3, edge, edge)."""
    green = log_colours[..., 1:2, :, :]
    planes = f32(CHROMA_LAYOUT_WEIGHT) * (log_colours - green)
    planes[..., 1:2, :, :] = green
    return np.asarray(planes - f32(ROW_MEAN_SUPPRESSION) * planes.mean(axis=-1, keepdims=True), f32)


@compile_kernel
def _align_layouts(own: Floats, layouts: Floats) -> tuple[Doubles, NDArray[np.intp]]:
    """Return the best correlation of `own` with each of `layouts`, (k,), and the (y, x) shift that gives it, (k, 2)."""
    similarities, shifts = np.full(len(layouts), -1.0), np.zeros((len(layouts), 2), np.intp)
    for k in range(len(layouts)):
        for shift_y in range(-MAX_SHIFT, MAX_SHIFT + 1):
            for shift_x in range(-MAX_SHIFT, MAX_SHIFT + 1):
                cell_count = (GRID_EDGE - abs(shift_y)) * (GRID_EDGE - abs(shift_x))
                covariance, own_variance, variance = 0.0, 1e-3, 1e-3
                for plane in range(3):
                    own_sum = other_sum = 0.0
                    for y in range(max(0, -shift_y), GRID_EDGE - max(0, shift_y)):
                        for x in range(max(0, -shift_x), GRID_EDGE - max(0, shift_x)):
                            first, second = float(own[plane, y, x]), float(layouts[k, plane, y + shift_y, x + shift_x])
                            own_sum, other_sum = own_sum + first, other_sum + second
                            covariance += first * second
                            own_variance += first * first
                            variance += second * second
                    covariance -= own_sum * other_sum / cell_count
                    own_variance -= own_sum * own_sum / cell_count
                    variance -= other_sum * other_sum / cell_count
                similarity = covariance / np.sqrt(max(own_variance * variance, 1e-6))
                similarity -= SHIFT_PENALTY * (abs(shift_y) + abs(shift_x))
                if similarity > similarities[k]:
                    similarities[k], shifts[k, 0], shifts[k, 1] = similarity, shift_y, shift_x
    return similarities, shifts


def _encode_levels(linear: Floats) -> Doubles:
    """Return values that are roughly proportional to lightness."""
    return np.cbrt(linear.astype(np.float64) + LOG_OFFSET)


def _compute_mean_stops(signatures: Floats) -> Doubles:
    return np.asarray(3 * np.log2(_encode_levels(signatures).mean(axis=-1)))


def _fit_correction(source: Floats, target: Floats, initial: Correction) -> Correction:
    """Return the correction near `initial` that maps the colours `source` to `target`, by Gauss-Newton steps."""
    start, lower, upper = np.array([list(vars(initial).values()), *zip(*PARAMETER_RANGES.values(), strict=True)])
    for values in start, lower, upper:
        values[IS_GAIN] = np.log2(values[IS_GAIN])
    target_levels = _encode_levels(target)

    def build_correction(parameters: Doubles) -> Correction:
        return Correction(*np.where(IS_GAIN, 2**parameters, parameters).round(CORRECTION_DECIMALS).tolist())

    def compute_residuals(parameters: Doubles) -> Doubles:
        errors = _encode_levels(apply_correction(build_correction(parameters), source)) - target_levels
        return np.concatenate([errors.ravel(), PARAMETER_STIFFNESS * (parameters - start)])

    parameters, upper = start, upper - DERIVATIVE_STEP
    for _ in range(ITERATION_COUNT):
        parameters = parameters.clip(lower, upper)
        residuals = compute_residuals(parameters)
        jacobian = np.array([compute_residuals(parameters + delta) for delta in DERIVATIVE_STEP * np.eye(len(start))])
        jacobian = (jacobian - residuals).T / DERIVATIVE_STEP
        is_free = (parameters > lower) | (residuals @ jacobian < 0)  # a parameter stays at a bound that it presses on
        step = np.linalg.lstsq(jacobian[:, is_free], residuals)[0]
        parameters[is_free] -= step
        if np.abs(jacobian[:, is_free] @ step).max() < CONVERGED_CHANGE:
            break
    return build_correction(parameters.clip(lower, upper))
