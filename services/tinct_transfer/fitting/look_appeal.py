"""Scores of how much a result improves on its photo. L is in 0..1, and a score of 1 is a clear preference.

The weights were tuned on model-labelled contact sheets.
"""

from typing import NamedTuple

import numpy as np

from tinct.runtime.array_types import Doubles, Flags, Floats
from tinct_transfer.colour_map.recipe import Recipe, compute_output_lab
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting.grade_fit import DARK_SKIN_LIGHTNESS, DARK_SKIN_TOLERANCE, TARGET_FACE_LIGHTNESS
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis
from tinct_transfer.fitting.skin_attenuation import detect_skin_artifacts

# A look is duller under 92% of the photo's contrast or 85% of its colour spread. The margin covers sampling error.
MIN_CONTRAST_RATIO, MIN_SPREAD_RATIO = 0.94, 0.88
MIN_COLOUR_SPREAD = 1.0  # a photo with a lower standard deviation of (a, b) has no colour to lose
DULLER_PENALTY = 0.7

# The best result has this multiple of the corrected photo's measure, by the value of that measure.
CONTRAST_LEVELS, CONTRAST_TARGETS = (0.14, 0.22, 0.3), (1.35, 1.18, 1.04)  # standard deviation of L
SPREAD_LEVELS, SPREAD_TARGETS = (8.0, 18.0, 32.0), (1.45, 1.3, 1.1)  # standard deviation of (a, b)
PORTRAIT_TARGET_FRACTION = 0.6  # of each increase, because strong contrast and colour harm faces
PORTRAIT_FACE_RADIUS = 0.08  # as a fraction of the photo's width; a smaller face is part of a scene
MONOCHROME_CONTRAST_GAIN = 1.2  # of the target, because tone is then the only contrast
CONTRAST_WEIGHT, SPREAD_WEIGHT = 6.0, 2.5  # per unit of log ratio from the target
DARKENING_WEIGHT = 14.0  # per unit of mean L lost, below WELL_EXPOSED_KEY
BRIGHTENING_WEIGHT = 8.0  # per unit of mean L gained, above BRIGHT_KEY
DIMMING_WEIGHT = 20.0  # per unit of L lost by the lightest fifth of the photo, which makes whites grey
WELL_EXPOSED_KEY, BRIGHT_KEY = 0.56, 0.6
MAX_BLACK_RATIO, HAZE_WEIGHT = 0.2, 14.0  # shadows raised above this fraction of the mean L appear hazy
MAX_CAST, CAST_WEIGHT = 16.0, 0.15  # per unit by which the mean (a, b) grows beyond this; it hides the other colours
IDEAL_SKIN_HUE, SKIN_HUE_WEIGHT = np.radians(50), 3.0  # per radian by which a face moves away from that hue
SKIN_CHROMA_RANGE, SKIN_CHROMA_WEIGHT = (17.0, 30.0), 0.12  # per unit by which a face moves out of that range

CLIPPED_SHADOW, CLIPPED_HIGHLIGHT = (0.115, 0.045), (0.905, 0.975)  # input and output L, with a sampling margin
MAX_CLIPPED_FRACTION = 0.02
MAX_TABLE_FACE_DECREASE = 0.07  # of L; more changes a person's skin tone
ARTIFACT_PENALTY = 10.0  # outweighs every preference


class Appeal(NamedTuple):
    """The assessment of k results."""

    scores: Doubles  # (k,)
    is_duller: Flags  # (k,)


def score_appeal(recipes: Recipe, results: Floats, analysis: PhotoAnalysis) -> Appeal:
    """Assess `results`, (k, 3, n), the output of `recipes` for `analysis.selection_samples`."""
    original, corrected = analysis.selection_samples, analysis.corrected.selection_samples
    is_colour = ~recipes.is_monochrome
    means, contrast, spread = _measure_colours(results)
    _, input_contrast, input_spread = _measure_colours(original)
    corrected_means, corrected_contrast, corrected_spread = _measure_colours(corrected)
    is_duller = (contrast < MIN_CONTRAST_RATIO * input_contrast) | (
        (spread < MIN_SPREAD_RATIO * input_spread) & (input_spread > MIN_COLOUR_SPREAD)
    )

    is_portrait = any(face.radius[0] > PORTRAIT_FACE_RADIUS for face in analysis.faces)
    exponent = PORTRAIT_TARGET_FRACTION if is_portrait else 1
    target_contrast = corrected_contrast * np.interp(corrected_contrast, CONTRAST_LEVELS, CONTRAST_TARGETS) ** exponent
    target_spread = corrected_spread * np.interp(corrected_spread, SPREAD_LEVELS, SPREAD_TARGETS) ** exponent
    target_contrasts = target_contrast * np.where(is_colour, 1, MONOCHROME_CONTRAST_GAIN)
    costs = CONTRAST_WEIGHT * np.abs(np.log(contrast / target_contrasts))
    if input_spread > MIN_COLOUR_SPREAD:
        costs += is_colour * (SPREAD_WEIGHT * np.abs(np.log(spread / target_spread)) + DULLER_PENALTY * is_duller)

    key, input_key = means[:, 0], corrected_means[0]
    costs += DARKENING_WEIGHT * (min(input_key, WELL_EXPOSED_KEY) - key).clip(0)
    costs += BRIGHTENING_WEIGHT * (key - max(input_key, BRIGHT_KEY)).clip(0)
    order = np.argsort(corrected[0])
    shadow_indices, highlight_indices = order[: len(order) // 20], order[-len(order) // 5 :]
    highlight_drop = corrected[0, highlight_indices].mean() - results[:, 0, highlight_indices].mean(axis=1)
    costs += DIMMING_WEIGHT * highlight_drop.clip(0)
    max_black = np.maximum(corrected[0, shadow_indices].mean(), MAX_BLACK_RATIO * key)
    costs += HAZE_WEIGHT * (results[:, 0, shadow_indices].mean(axis=1) - max_black).clip(0)
    costs += CAST_WEIGHT * (np.hypot(*means.T[1:]) - max(np.hypot(*corrected_means[1:]), MAX_CAST)).clip(0)
    costs += is_colour * _compute_skin_costs(recipes, analysis) + ~is_colour * CAST_WEIGHT * np.hypot(*means.T[1:])
    costs += ARTIFACT_PENALTY * (
        _detect_clipping(original[0], results[:, 0]) | detect_skin_artifacts(recipes, analysis)
    )
    costs += ARTIFACT_PENALTY * _detect_dark_faces(recipes, analysis)
    return Appeal(-costs.astype(np.float64), is_duller)


def _measure_colours(lab: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean, (..., 3), and the standard deviations of L and of (a, b), (...), of `lab`, (..., 3, n)."""
    means = lab.mean(axis=-1)
    variances = (np.einsum("...n,...n->...", lab, lab) / lab.shape[-1] - means**2).clip(1e-6)
    return means, np.sqrt(variances[..., 0]), np.sqrt(variances[..., 1] + variances[..., 2])


def _detect_clipping(input_lightness: Floats, lightness: Floats) -> Flags:
    is_clipped = (input_lightness > CLIPPED_SHADOW[0]) & (lightness < CLIPPED_SHADOW[1])
    is_clipped |= (input_lightness < CLIPPED_HIGHLIGHT[0]) & (lightness > CLIPPED_HIGHLIGHT[1])
    return np.asarray(np.count_nonzero(is_clipped, axis=1) > MAX_CLIPPED_FRACTION * len(input_lightness))


def _detect_dark_faces(recipes: Recipe, analysis: PhotoAnalysis) -> Flags | bool:
    """Return, (k,), whether a recipe's table makes a face too dark. A grade's tone curve is bounded instead."""
    if not analysis.faces or not isinstance(recipes, RecipeV2) or recipes.tables is None:
        return False
    colours = _get_face_colours(analysis)
    minimum = np.minimum(colours[0], DARK_SKIN_LIGHTNESS) - DARK_SKIN_TOLERANCE
    corrected_lightness = np.minimum(_get_face_colours(analysis.corrected)[0], TARGET_FACE_LIGHTNESS)
    minimum = np.maximum(minimum, corrected_lightness - MAX_TABLE_FACE_DECREASE)
    return np.asarray((compute_output_lab(recipes, colours)[:, 0] < minimum).any(axis=1) & recipes.tables.astype(bool))


def _get_face_colours(analysis: PhotoAnalysis) -> Floats:
    """Return the median Lab of each face, (3, faces)."""
    return np.array([(face.lightness, *face.chroma) for face in analysis.faces], np.float32).T.copy()


def _compute_skin_costs(recipes: Recipe, analysis: PhotoAnalysis) -> Doubles | float:
    """Return the mean cost, (k,), of the faces' output colours."""
    if not analysis.faces:
        return 0.0
    _, a, b = compute_output_lab(recipes, _get_face_colours(analysis)).swapaxes(0, 1)
    chroma = np.hypot(a, b)
    hue_costs = SKIN_HUE_WEIGHT * np.minimum(np.abs(np.arctan2(b, a) - IDEAL_SKIN_HUE), 1)
    costs = hue_costs + SKIN_CHROMA_WEIGHT * np.abs(chroma - chroma.clip(*SKIN_CHROMA_RANGE))
    return np.asarray(costs.mean(axis=1) - costs.mean(axis=1).min(), np.float64)
