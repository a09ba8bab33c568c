"""Adaptation of a batch of k grades to one photo. L is in 0..1, and after the correction unless stated."""

from dataclasses import replace

import numpy as np

from tinct.imaging.grade import ARRAY_FIELDS, CURVE_KNOTS, TINT_AXIS, WARM_AXIS, Grade
from tinct.runtime.array_types import Doubles, Floats
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis

# Normalisation, which gives every grade the range of tones and colours that it was designed for.
LEVEL_QUANTILES = 0.01, 0.99  # small shadows and highlights do not set the levels
TARGET_BLACK, TARGET_WHITE = 0.04, 0.95  # the L to which those quantiles move
BLACK_FRACTION, MAX_BLACK_SHIFT = 0.65, 0.13  # of the distance to the target; fog and high-key photos stay light
WHITE_FRACTION, MAX_WHITE_SHIFT = 0.8, 0.2  # dusk stays darker than day
TARGET_KEY, KEY_FRACTION, KEY_RANGE = 0.52, 0.45, (-0.04, 0.11)  # the mean L, and the shift of mid-grey towards it
TARGET_SHADOW_QUARTILE, SHADOW_FRACTION = 0.24, 0.6  # a darker first quartile sets a minimum key, for backlit scenes
TARGET_FACE_LIGHTNESS = 0.68  # of well-lit light skin; the key is lowered for a photo with a lighter face
SHADED_FACE_LIGHTNESS, SHADED_FACE_FRACTION = 0.4, 0.5  # a darker face sets a minimum key, even before a bright sky
TARGET_CONTRAST, CONTRAST_FRACTION, MAX_ADDED_SLOPE = 0.22, 0.5, 0.3  # a flat photo is expanded about its mean L
MAX_NORMALISATION_SLOPE = 1.55  # more amplifies noise, and shows the 8-bit steps of a sky
FULL_CONTRAST_RANGE = 0.24, 0.33  # standard deviation of L over which a grade's added contrast is reduced
MIN_CONTRAST_WEIGHT = 0.5  # the fraction that remains
SKIN_HUE_RANGE, SKIN_CHROMA_RANGE = (44.0, 58.0), (18.0, 27.0)  # of healthy skin of every tone in daylight
SKIN_FRACTION = 0.7  # of a face's distance from those ranges is removed
MAX_SKIN_ROTATION, SKIN_GAIN_RANGE = 10.0, (0.8, 1.15)  # larger errors are coloured light, which may be intended
SKIN_BAND_WEIGHTS = np.array([0.6, 1, 0.6, 0, 0, 0, 0, 0])  # skin lies between the first three hue bands
# The correction leaves weak casts, which a grade's added saturation would amplify.
NEUTRAL_CHROMA_SCALE, NEUTRAL_LIGHTNESS_RANGE = 12.0, (0.25, 0.95)  # the colours in which a cast is measured
NEUTRAL_PRIOR_WEIGHT = 0.08  # the estimate shrinks in a photo with a smaller fraction of such colours
WARM_CAST_FRACTION, COOL_CAST_FRACTION, TINT_CAST_FRACTION = 0.45, 0.35, 0.9  # green and magenta are seldom intended
MAX_REMOVED_CAST, MAX_REMOVED_WARMTH = 6.0, 3.0  # in CIELab units, so that wood and sunsets keep their colour
FACE_CAST_FRACTION, MAX_FACE_CAST = 0.6, 5.0  # of the hue error that the rotation of skin leaves, in CIELab units
# Brightening pushes saturated colours out of the gamut, where they turn pale. A lightness shift holds them back.
SATURATED_LIGHTNESS, SATURATED_SHIFT_GAIN, MAX_SATURATED_SHIFT = 0.65, 1.2, 0.14
MEAN_CHROMAS, CHROMA_GAINS = (8.0, 18.0, 36.0), (1.12, 1.05, 0.9)  # muted photos can take more than vivid ones

# Bounds on the final curve.
MIN_SLOPE, MAX_SLOPE = 0.3, 1.9  # lower loses detail; higher shows banding
SHADOW_FLOOR = (0.0, 0.12, 0.25), (0.0, 0.06, 0.14)  # the minimum output, for the L before the correction
HIGHLIGHT_CEILING = (0.7, 0.9, 1.0), (0.9, 0.965, 1.0)  # the maximum output, likewise
DARK_SKIN_LIGHTNESS, DARK_SKIN_TOLERANCE = 0.35, 0.025  # skin stays within the tolerance of this or its input L
SKIN_LIGHTNESS_RANGE = 0.15, 0.5  # the input L of the colours to which that bound applies
SKIN_COVERAGE_RANGE = 0.0005, 0.003  # of the photo in one histogram bin; the bound fades in over it
FACE_LEVELS, MAX_FACE_INCREASES = (0.45, 0.6), (0.1, 0.06)  # by the face's L; more changes a person's skin tone
MAX_FACE_DECREASE = 0.03  # likewise
MAX_FACE_LIGHTNESS = 0.77  # no face is raised above this, where skin loses its colour
BOUND_SLOPES = 1.5, 0.7  # a bound at one L relaxes linearly on either side, so that it leaves no flat segment


def normalise_grades(grades: Grade, corrected: PhotoAnalysis) -> Grade:
    """Return `grades` composed with the levels, key, balance, saturation and skin colour that suit the photo."""
    base_curve = _fit_base_curve(corrected)
    lightness = corrected.selection_samples[0]
    normalised = np.interp(lightness, CURVE_KNOTS, base_curve)
    positions = base_curve * (len(CURVE_KNOTS) - 1)
    lower = np.minimum(positions.astype(int), len(CURVE_KNOTS) - 2)
    curves = grades.tone_curve[:, lower] + (positions - lower) * np.diff(grades.tone_curve)[:, lower]
    # A photo that already has deep shadows would lose them.
    weight = np.interp(normalised.std(), FULL_CONTRAST_RANGE, (1, MIN_CONTRAST_WEIGHT))
    curves = np.where(curves < base_curve, base_curve + weight * (curves - base_curve), curves)
    # At constant chromaticity, chroma is proportional to L + 0.16.
    gain = max(1, (normalised.mean() + 0.16) / (lightness.mean() + 0.16)) ** 0.5
    gain *= np.interp(np.hypot(*corrected.selection_samples[1:]).mean(), MEAN_CHROMAS, CHROMA_GAINS)
    skin_rotation, skin_gain, skin_tint = _fit_skin_colour(corrected, gain)
    tint = skin_tint - _estimate_residual_cast(corrected.selection_samples)
    gains = grades.chroma_gains * gain * skin_gain**SKIN_BAND_WEIGHTS
    brightening = np.interp(SATURATED_LIGHTNESS, CURVE_KNOTS, base_curve) - SATURATED_LIGHTNESS
    lightness_shifts = grades.lightness_shifts - np.clip(SATURATED_SHIFT_GAIN * brightening, 0, MAX_SATURATED_SHIFT)
    return replace(
        grades,
        tone_curve=curves,
        lightness_shifts=lightness_shifts.clip(*ARRAY_FIELDS["lightness_shifts"][1:]),
        tints=(grades.tints + ~grades.is_monochrome[:, None, None] * tint).clip(*ARRAY_FIELDS["tints"][1:]),
        hue_shifts=(grades.hue_shifts + skin_rotation * SKIN_BAND_WEIGHTS).clip(*ARRAY_FIELDS["hue_shifts"][1:]),
        chroma_gains=gains.clip(*ARRAY_FIELDS["chroma_gains"][1:]),
    )


def _estimate_residual_cast(lab: Floats) -> Doubles:
    """Return the part, (2,), of the mean (a, b) of the near-neutral colours in `lab`, (3, n), that is removed."""
    chroma = np.hypot(*lab[1:])
    scale = max(NEUTRAL_CHROMA_SCALE, np.sort(chroma)[len(chroma) // 3])  # a strong cast leaves no neutral colours
    weights = np.exp(-((chroma / scale) ** 2) / 2)
    weights *= (lab[0] > NEUTRAL_LIGHTNESS_RANGE[0]) & (lab[0] < NEUTRAL_LIGHTNESS_RANGE[1])
    cast = (lab[1:] * weights).mean(axis=1) / (weights.mean() + NEUTRAL_PRIOR_WEIGHT)
    warmth = cast @ WARM_AXIS
    warmth = min(WARM_CAST_FRACTION * warmth, MAX_REMOVED_WARMTH) if warmth > 0 else COOL_CAST_FRACTION * warmth
    removed = warmth * WARM_AXIS + TINT_CAST_FRACTION * (cast @ TINT_AXIS) * TINT_AXIS
    return np.asarray(removed * MAX_REMOVED_CAST / max(np.hypot(*removed), MAX_REMOVED_CAST))


def _fit_skin_colour(corrected: PhotoAnalysis, chroma_gain: float) -> tuple[float, float, Doubles]:
    """Return the rotation in degrees, the gain after `chroma_gain`, and the tint that move faces to healthy skin."""
    if not corrected.faces:
        return 0.0, 1.0, np.zeros(2)
    areas = [face.radius[0] * face.radius[1] for face in corrected.faces]
    a, b = np.average([face.chroma for face in corrected.faces], axis=0, weights=areas)
    hue, chroma = np.degrees(np.arctan2(b, a)), max(chroma_gain * np.hypot(a, b), 1)
    rotation = np.clip(SKIN_FRACTION * (np.clip(hue, *SKIN_HUE_RANGE) - hue), -MAX_SKIN_ROTATION, MAX_SKIN_ROTATION)
    gain = np.clip((np.clip(chroma, *SKIN_CHROMA_RANGE) / chroma) ** SKIN_FRACTION, *SKIN_GAIN_RANGE)
    hues = np.radians([hue + rotation, np.clip(hue + rotation, *SKIN_HUE_RANGE)])
    tint = FACE_CAST_FRACTION * chroma * np.diff([np.cos(hues), np.sin(hues)])[:, 0]
    return float(rotation), float(gain), tint * MAX_FACE_CAST / max(np.hypot(*tint), MAX_FACE_CAST)


def _fit_base_curve(corrected: PhotoAnalysis) -> Doubles:
    """Return the curve, (17,), that extends the photo's range of L and moves its mean towards `TARGET_KEY`."""
    lightness = corrected.selection_samples[0]
    black, white = np.sort(lightness)[(np.array(LEVEL_QUANTILES) * len(lightness)).astype(int)].tolist()
    black_shift = np.clip(BLACK_FRACTION * (black - TARGET_BLACK), 0, MAX_BLACK_SHIFT)
    white_shift = np.clip(WHITE_FRACTION * (TARGET_WHITE - white), 0, MAX_WHITE_SHIFT)
    added_range = max(black_shift + white_shift, 1e-6)
    scale = min(1, (MAX_NORMALISATION_SLOPE - 1) * (white - black) / added_range)
    shifts = np.interp(CURVE_KNOTS, (0, black, white, 1), (0, -scale * black_shift, scale * white_shift, 0))
    curve = CURVE_KNOTS + _smooth_knots(shifts)
    stretched = np.interp(lightness, CURVE_KNOTS, curve)
    added_slope = np.clip(CONTRAST_FRACTION * (TARGET_CONTRAST / max(stretched.std(), 1e-3) - 1), 0, MAX_ADDED_SLOPE)
    curve += added_slope * (curve - stretched.mean()) * 4 * curve * (1 - curve)
    key_shift = KEY_FRACTION * (TARGET_KEY - stretched.mean())
    shadow_deficit = TARGET_SHADOW_QUARTILE - np.sort(stretched)[len(stretched) // 4]
    key_shift = max(key_shift, SHADOW_FRACTION * shadow_deficit)
    if corrected.faces:
        lightest_face = np.interp(max(face.lightness for face in corrected.faces), CURVE_KNOTS, curve)
        min_shift = SHADED_FACE_FRACTION * (SHADED_FACE_LIGHTNESS - lightest_face)
        key_shift = min(max(key_shift, min_shift), TARGET_FACE_LIGHTNESS - lightest_face)
    # The cubic peaks at L = 1/3, so it opens shadows and leaves highlights their contrast.
    return np.asarray(curve + np.clip(key_shift, *KEY_RANGE) * 6.75 * curve * (1 - curve) ** 2).clip(0, 1)


def bound_tone_curves(grades: Grade, analysis: PhotoAnalysis, corrected: PhotoAnalysis) -> Grade:
    """Return `grades` with curves that clip no tones, and neither darken nor bleach skin.

    A bound applies to every colour of one L. Changing only skin colours would turn chroma noise into blotches.
    """
    order = np.argsort(analysis.selection_samples[0])
    input_levels = np.r_[0, analysis.selection_samples[0, order], 1]
    corrected_levels = np.r_[0, np.sort(corrected.selection_samples[0]), 1]
    input_at_knots = np.interp(CURVE_KNOTS, corrected_levels, input_levels)
    floor = np.minimum(np.interp(input_at_knots, *SHADOW_FLOOR), CURVE_KNOTS)
    ceiling = np.maximum(np.interp(input_at_knots, *HIGHLIGHT_CEILING), CURVE_KNOTS)

    def extend_bound(lightness: float, bound: float, slopes: tuple[float, float]) -> Doubles:
        return bound + (CURVE_KNOTS - lightness) * np.where(lightness > CURVE_KNOTS, *slopes)

    bin_count = len(analysis.skin_histogram)
    for bin_index, fraction in enumerate(analysis.skin_histogram.tolist()):
        level = (bin_index + 0.5) / bin_count
        if fraction > SKIN_COVERAGE_RANGE[0] and SKIN_LIGHTNESS_RANGE[0] < level < SKIN_LIGHTNESS_RANGE[1]:
            corrected_level = float(np.interp(level, input_levels, corrected_levels))
            bound = min(level, corrected_level, DARK_SKIN_LIGHTNESS) - DARK_SKIN_TOLERANCE
            weight = np.interp(fraction, SKIN_COVERAGE_RANGE, (0.5, 1))
            floor = np.maximum(floor, extend_bound(corrected_level, weight * bound, BOUND_SLOPES))
    for input_face, face in zip(analysis.faces, corrected.faces, strict=True):
        minimum = min(face.lightness - MAX_FACE_DECREASE, TARGET_FACE_LIGHTNESS)
        minimum = max(minimum, min(input_face.lightness, DARK_SKIN_LIGHTNESS))
        increase = float(np.interp(face.lightness, FACE_LEVELS, MAX_FACE_INCREASES))
        maximum = max(minimum, face.lightness, min(face.lightness + increase, MAX_FACE_LIGHTNESS))
        floor = np.maximum(floor, extend_bound(face.lightness, minimum, BOUND_SLOPES))
        ceiling = np.minimum(ceiling, _extend_face_ceiling(face.lightness, maximum))
    curves = np.minimum(np.maximum(grades.tone_curve, floor), ceiling)
    return replace(grades, tone_curve=_limit_slopes(curves))


def _extend_face_ceiling(lightness: float, maximum: float) -> Doubles:
    """Return a ceiling, (17,), that is `maximum` at `lightness` and leaves black and white free."""
    slopes = np.where(lightness > CURVE_KNOTS, BOUND_SLOPES[1], BOUND_SLOPES[0])
    return np.asarray(np.maximum(maximum + (CURVE_KNOTS - lightness) * slopes, CURVE_KNOTS))


def _smooth_knots(values: Doubles) -> Doubles:
    """Return `values`, (17,), after a binomial filter that keeps both ends."""
    return np.asarray(np.r_[values[0], (values[:-2] + 2 * values[1:-1] + values[2:]) / 4, values[-1]])


def _limit_slopes(curves: Doubles) -> Doubles:
    """Return `curves`, (k, 17), with slopes in `MIN_SLOPE`..`MAX_SLOPE` and values in 0..1."""
    steep_line, flat_line = MAX_SLOPE * CURVE_KNOTS, MIN_SLOPE * CURVE_KNOTS
    curves = np.minimum.accumulate(curves - steep_line, axis=1) + steep_line
    return np.asarray(np.maximum.accumulate(curves - flat_line, axis=1).clip(0, 1 - MIN_SLOPE) + flat_line)
