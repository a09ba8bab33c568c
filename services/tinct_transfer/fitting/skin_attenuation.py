"""Attenuation of the chroma transform in recipes that would give a detected face an implausible colour.

Hues are in degrees; chroma and b are in CIELab units.
"""

from dataclasses import replace

import numpy as np

from tinct.imaging.grade import Grade
from tinct.runtime.array_types import Doubles, Flags, Floats
from tinct_transfer.colour_map.recipe import Recipe, compute_output_lab
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis

MIN_SKIN_HUE, MAX_SKIN_HUE = 26.0, 79.0  # beyond these, skin appears magenta or green
MIN_HUE_IMPROVEMENT = 2.0  # a face whose input hue is outside that range must move at least this far towards it
NEUTRAL_CHROMA = 4.0  # below this, hue is dominated by noise and is ignored
MAX_FACE_CHROMA = 39.0  # above this, skin appears oversaturated
MAX_CHROMA_INCREASE = 2  # allowed even above MAX_FACE_CHROMA, for a face that is already saturated
MIN_B_DECILE = -3.0  # a cool cast makes specular highlights blue long before it moves the median
MAX_B_DECILE_DECREASE = 1  # allowed even below MIN_B_DECILE, for a face that already has blue highlights
ATTENUATION_FACTORS = np.linspace(0.9, 0, 10)  # the first that leaves no artifact is used
SKIN_BANDS = np.arange(8) < 3  # the hue bands at 0°, 45° and 90°; the others do not affect skin
ATTENUATED_DECIMALS = 6  # a fitted parameter has 5 decimals, and a factor has 1


def detect_skin_artifacts(recipes: Recipe, analysis: PhotoAnalysis) -> Flags:
    """Return, (k,), whether each recipe gives any face an out-of-range hue or chroma, or blue patches."""
    has_artifact = np.zeros_like(recipes.is_monochrome)
    for face in analysis.faces:
        input_chroma, input_hue = map(float, _compute_median_chroma_and_hue(face.lab_samples))
        input_hue = input_hue if input_chroma > NEUTRAL_CHROMA else (MIN_SKIN_HUE + MAX_SKIN_HUE) / 2
        min_hue = min(MIN_SKIN_HUE, input_hue + MIN_HUE_IMPROVEMENT)
        max_hue = max(MAX_SKIN_HUE, input_hue - MIN_HUE_IMPROVEMENT)
        min_b_decile = min(MIN_B_DECILE, float(_compute_b_decile(face.lab_samples)) - MAX_B_DECILE_DECREASE)

        results = compute_output_lab(recipes, face.lab_samples)
        chroma, hue = _compute_median_chroma_and_hue(results)
        has_artifact |= _compute_b_decile(results) < min_b_decile
        has_artifact |= ((hue < min_hue) | (hue > max_hue)) & (chroma > NEUTRAL_CHROMA)
        has_artifact |= chroma > max(MAX_FACE_CHROMA, input_chroma + MAX_CHROMA_INCREASE)
    return has_artifact


def _compute_median_chroma_and_hue(lab: Floats) -> tuple[Floats, Floats]:
    """Return the chroma and the hue, each (...), of the median (a, b) of `lab`, (..., 3, n)."""
    median = np.sort(lab[..., 1:, :])[..., lab.shape[-1] // 2]
    return np.hypot(median[..., 0], median[..., 1]), np.degrees(np.arctan2(median[..., 1], median[..., 0]))


def _compute_b_decile(lab: Floats) -> Floats:
    """Return the 10th percentile of b, (...), of `lab`, (..., 3, n)."""
    return np.sort(lab[..., 2, :])[..., lab.shape[-1] // 10]


def attenuate_for_skin(recipes: Recipe, analysis: PhotoAnalysis) -> Recipe:
    """Return `recipes`, with each chroma transform scaled by the largest factor that causes no skin artifact."""
    failing_indices = np.flatnonzero(detect_skin_artifacts(recipes, analysis))
    if not len(failing_indices):
        return recipes
    factor_count = len(ATTENUATION_FACTORS)
    candidates = _scale_chroma_transforms(
        recipes[failing_indices.repeat(factor_count)], np.tile(ATTENUATION_FACTORS, len(failing_indices))
    )
    has_artifact = detect_skin_artifacts(candidates, analysis).reshape(-1, factor_count)
    has_artifact[:, -1] = False  # factor 0 is the fallback
    factors = np.ones(len(recipes.is_monochrome))
    factors[failing_indices] = ATTENUATION_FACTORS[has_artifact.argmin(axis=1)]
    return _scale_chroma_transforms(recipes, factors)


def _scale_chroma_transforms(recipes: Recipe, factors: Doubles) -> Recipe:
    """Interpolate each chroma transform from the identity by `factors`, (k,) in 0..1. A zero matrix stays zero."""
    if isinstance(recipes, RecipeV2):
        return replace(recipes, grade=_scale_grades(recipes.grade, factors))
    matrix_factors = np.where(recipes.is_monochrome, 1, factors)[:, None, None]
    matrix = np.eye(2) + matrix_factors * (recipes.chroma_matrix - np.eye(2))
    offset = factors[:, None] * recipes.chroma_offset
    return replace(
        recipes, chroma_matrix=matrix.round(ATTENUATED_DECIMALS), chroma_offset=offset.round(ATTENUATED_DECIMALS)
    )


def _scale_grades(grades: Grade, factors: Doubles) -> Grade:
    """Interpolate the tints, and the hue bands of skin, from the identity. A monochrome grade stays monochrome."""
    band_factors = np.where(SKIN_BANDS & ~grades.is_monochrome[:, None], factors[:, None], 1)
    return replace(
        grades,
        tints=factors[:, None, None] * grades.tints,
        hue_shifts=band_factors * grades.hue_shifts,
        chroma_gains=1 + band_factors * (grades.chroma_gains - 1),
        vibrance=np.sqrt(factors) * grades.vibrance,
    ).round_parameters()
