"""Matching the contrast of each band (Eq. 8 of Song et al.) and then the tone distribution (Shih et al.).

The bands overlap and the tone curve changes their contrast, so both are found together by fixed-point iteration.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct_portrait.face.aligned_face import ALIGNED_STEP, MAP_STEP, get_frame_window, get_row_positions
from tinct_portrait.face.face_analysis import FaceAnalysis
from tinct_portrait.grading.collection_style import CollectionStyle
from tinct_portrait.grading.colour_grade import TONE_CURVE_KNOTS, apply_lightness_change
from tinct_portrait.grading.exemplar_maps import ExemplarMaps
from tinct_portrait.grading.laplacian_stack import BAND_SIGMAS, LaplacianStack
from tinct_portrait.grading.style_measurement import (
    FACE_WINDOW,
    NEUTRAL_MEASUREMENT,
    TONE_QUANTILES,
    StyleMeasurement,
    draw_face_mask,
    measure_band_contrasts,
)
from tinct_portrait.imaging.filters import (
    apply_smoothstep,
    blur_image,
    blur_weighted,
    get_image_size,
    resize_image,
    to_float32,
)
from tinct_portrait.imaging.geometry import get_frame_size

ITERATION_COUNT = 3
STEP_EXPONENT = 1.3  # above 1, because a band's gain moves its measured contrast by less than itself
MIN_BAND_GAIN = 0.95  # a face is never blurred
EDGE_AMPLITUDE = 4.0  # in RMS of a band; stronger edges are amplified less, which avoids halos
# In RMS of a band: weaker detail is skin texture and noise, which gets only the style's `texture_fraction` of a gain.
TEXTURE_AMPLITUDE = 0.9
TEXTURE_BAND_WEIGHTS = (1, 1, 0.6, 0, 0)  # coarser bands are the shape of the face
CONTRAST_LIGHTNESS_EXPONENT = 0.6  # contrast in L grows with the skin's lightness, but less than in proportion
RESOLUTION_RAMP = (0.35, 1.3)  # σ of a band in photo pixels; a finer band contains only noise
COLLAR_RAMP, COLLAR_GAIN_FRACTION = (1000, 880), 0.3  # in frame pixels; full contrast would mottle a bare neck
SILHOUETTE_RAMP = (0.75, 0.98)  # of the blurred person mask; edge pixels still contain the old background
LOCAL_GAIN_EXPONENT, LOCAL_LOG_GAIN_RANGE = 0.7, (-0.5, 0.4)  # of the exemplars' local energy ratio
AMPLITUDE_FLOOR = 0.003  # of L; regularises the ratio of amplitudes near the noise level
SHADOW_INDIVIDUALITY, HIGHLIGHT_INDIVIDUALITY = 1.3, 0.5  # shadows depend on beards and brows, highlights on light
MIN_SHADOW_SLOPE, HIGHLIGHT_SLOPE_RANGE, MAX_SHADOW_LIFT = 0.6, (0.75, 1.8), 1.25  # keep the curve monotone and smooth
CURVE_SMOOTHING_KNOTS = 3  # σ, in knots of the tone curve


@dataclass(frozen=True)
class ToneMatch:
    """L becomes `curve` of L + `change`. The maps are (h, w) at `ALIGNED_STEP`."""

    change: Floats
    fine_slope: Floats  # the gain of the finest band, less 1, which also applies to finer detail than the maps hold
    curve: Floats  # the output L at each of `TONE_CURVE_KNOTS`


def match_tones(
    analysis: FaceAnalysis,
    lightness: Floats,
    skin_lightness: float,
    style: CollectionStyle,
    exemplar_maps: ExemplarMaps | None,
    resolution: float,
) -> ToneMatch:
    """Return the change that gives the relit `lightness` (h, w) the contrast and tones of `style`.

    The cheeks end at `skin_lightness`. `resolution` is in photo pixels per frame pixel, reduced for noise.
    """
    stack = LaplacianStack.from_plane(lightness, analysis.person_mask)
    face, face_mask = to_float32(lightness[FACE_WINDOW]), draw_face_mask(analysis.aligned_face)
    reference = resize_image(analysis.skin.reference_mask, get_image_size(lightness))[FACE_WINDOW]
    cheek_mask = reference >= reference.max() / 2
    contrasts = measure_band_contrasts(face, face_mask) + f32(1e-4)
    target_contrasts, target_tones = _compute_targets(
        style, skin_lightness, contrasts, to_float32(np.quantile(face[face_mask], TONE_QUANTILES))
    )
    bands, texture = _separate_texture(stack.bands, contrasts, style.texture_fraction)
    skin_mask = resize_image(analysis.skin.core_mask, get_image_size(lightness))
    retouching = to_float32(-style.skin_smoothing * skin_mask * texture)
    local_gains = _compute_local_gains(stack, analysis, exemplar_maps, style.exemplar_confidence)
    weights = _compute_band_weights(resolution)
    interior = apply_smoothstep(blur_image(analysis.person_mask, 2), *SILHOUETTE_RAMP)

    def compute_slopes(gains: Floats, window: tuple[slice, slice]) -> list[Floats]:
        slopes = (np.clip(gains[:, None, None] * local_gains, MIN_BAND_GAIN, style.max_band_gain) - 1) * weights
        size = get_frame_size(ALIGNED_STEP)
        return [resize_image(to_float32(slope), size)[window] * interior[window] for slope in slopes]

    gains = np.ones(len(bands), f32)
    for iteration in range(ITERATION_COUNT + 1):
        slopes = compute_slopes(gains, FACE_WINDOW)
        change = sum(slope * band[FACE_WINDOW] for slope, band in zip(slopes, bands, strict=True))
        changed = apply_lightness_change(face, to_float32(change + retouching[FACE_WINDOW]))
        shadow, highlight = np.quantile(changed[face_mask][::3], TONE_QUANTILES).tolist()
        curve = _fit_tone_curve((shadow, float(np.median(changed[cheek_mask])), highlight), target_tones)
        if iteration < ITERATION_COUNT:
            result = to_float32(np.interp(changed, TONE_CURVE_KNOTS, curve))
            ratios = target_contrasts / (measure_band_contrasts(result, face_mask) + f32(1e-4))
            gains = to_float32(np.clip(gains * ratios**STEP_EXPONENT, MIN_BAND_GAIN, style.max_band_gain))
    slopes = compute_slopes(gains, np.s_[:, :])
    change = retouching + sum(slope * band for slope, band in zip(slopes, bands, strict=True))
    skin_slope = style.texture_fraction * slopes[0] - style.skin_smoothing
    return ToneMatch(to_float32(change), to_float32(slopes[0] + skin_mask * (skin_slope - slopes[0])), curve)


def _separate_texture(
    bands: Sequence[Floats], contrasts: Floats, texture_fraction: float
) -> tuple[list[Floats], Floats]:
    """Return the part of each band (h, w) that its gain applies to, and the sum of the bands' texture."""
    amplified_bands, textures = [], []
    for band, contrast, weight in zip(bands, contrasts, TEXTURE_BAND_WEIGHTS, strict=True):
        power = np.square(band / contrast)
        textures.append(f32(weight) * band / (1 + np.square(power / f32(TEXTURE_AMPLITUDE**2))))
        amplified = band - f32(1 - texture_fraction) * textures[-1]
        amplified_bands.append(amplified / np.sqrt(1 + power / f32(EDGE_AMPLITUDE**2)))
    return amplified_bands, to_float32(sum(textures))


def _scale_to_skin(measurement: StyleMeasurement, skin_lightness: float) -> tuple[Floats, float, float]:
    """Return the band contrasts, shadow L and highlight L of `measurement` for cheeks of `skin_lightness`."""
    scale = (skin_lightness + 0.16) / (measurement.skin_lightness + 0.16)
    return (
        measurement.band_contrasts * f32(scale**CONTRAST_LIGHTNESS_EXPONENT),
        measurement.shadow_lightness * skin_lightness / max(measurement.skin_lightness, 0.01),
        skin_lightness + measurement.highlight_lightness - measurement.skin_lightness,
    )


def _compute_targets(
    style: CollectionStyle, skin_lightness: float, contrasts: Floats, tones: Floats
) -> tuple[Floats, tuple[float, float, float]]:
    """Return the style's band contrasts and (shadow, skin, highlight) L, moved towards the face's own."""
    style_contrasts, shadow, highlight = _scale_to_skin(style.target, skin_lightness)
    neutral_contrasts, neutral_shadow, neutral_highlight = _scale_to_skin(NEUTRAL_MEASUREMENT, skin_lightness)
    shadow += style.individuality * SHADOW_INDIVIDUALITY * (float(tones[0]) - neutral_shadow)
    highlight += style.individuality * HIGHLIGHT_INDIVIDUALITY * (float(tones[1]) - neutral_highlight)
    target_contrasts = style_contrasts * (contrasts / neutral_contrasts) ** f32(style.individuality)
    return to_float32(target_contrasts), (shadow, skin_lightness, highlight)


def _compute_local_gains(
    stack: LaplacianStack, analysis: FaceAnalysis, exemplar_maps: ExemplarMaps | None, confidence: float
) -> Floats:
    """Return (bands, rows, columns): where in the face the aligned exemplars have their contrast, with a mean of 1."""
    if not exemplar_maps:
        return np.ones_like(stack.amplitudes)
    weight = resize_image(analysis.person_mask, get_frame_size(MAP_STEP)) * exemplar_maps.person_mask
    face_mask = analysis.aligned_face.draw_hull_mask(analysis.aligned_face.landmarks, step=MAP_STEP)
    log_gains = []
    for amplitude, target, sigma in zip(stack.amplitudes, exemplar_maps.amplitudes, BAND_SIGMAS, strict=True):
        ratio = np.log((target + f32(AMPLITUDE_FLOOR)) / (amplitude + f32(AMPLITUDE_FLOOR)))
        ratio = blur_weighted(ratio, weight, max(2, sigma / MAP_STEP))
        log_gains.append(ratio - np.average(ratio, weights=face_mask * amplitude * amplitude + 1e-12))
    return to_float32(np.exp(np.clip(LOCAL_GAIN_EXPONENT * confidence**2 * np.array(log_gains), *LOCAL_LOG_GAIN_RANGE)))


def _compute_band_weights(resolution: float) -> Floats:
    """Return (bands, rows, columns) from 0 to 1: how much of each band's gain applies where."""
    above_collar = apply_smoothstep(get_row_positions(), *COLLAR_RAMP)
    weight = get_frame_window() * (COLLAR_GAIN_FRACTION + (1 - COLLAR_GAIN_FRACTION) * above_collar)
    return to_float32(apply_smoothstep(np.multiply(BAND_SIGMAS, resolution), *RESOLUTION_RAMP)[:, None, None] * weight)


def _fit_tone_curve(tones: tuple[float, float, float], target_tones: tuple[float, float, float]) -> Floats:
    """Return a monotone curve from 0 to 1 that takes the (shadow, skin, highlight) `tones` to `target_tones`."""
    skin, target_skin = float(np.clip(tones[1], 0.05, 0.95)), float(np.clip(target_tones[1], 0.05, 0.95))
    shadow, highlight = np.clip(tones[0], 0.01, 0.85 * skin), np.clip(tones[2], skin + 0.04, 0.995)
    target_shadow = np.clip(target_tones[0], 0.3 * shadow, MAX_SHADOW_LIFT * shadow)
    target_shadow = max(min(target_shadow, target_skin - MIN_SHADOW_SLOPE * (skin - shadow)), 0.002)
    rise = np.clip(target_tones[2] - target_skin, *np.multiply(HIGHLIGHT_SLOPE_RANGE, highlight - skin))
    outputs = [0, target_shadow, target_skin, min(target_skin + rise, 0.985), 1]
    polyline = np.interp(TONE_CURVE_KNOTS, [0, shadow, skin, highlight, 1], outputs)
    radius = 3 * CURVE_SMOOTHING_KNOTS
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / CURVE_SMOOTHING_KNOTS) ** 2)
    padded = np.pad(polyline, radius, "reflect", reflect_type="odd")  # keeps both ends in place
    return to_float32(np.convolve(padded, kernel / kernel.sum(), "valid"))
