"""Fitting of recipes to one photo, from grades or from the statistics of exemplars."""

from dataclasses import replace
from typing import cast

import numpy as np

from tinct.imaging.grade import IDENTITY_GRADE, Grade
from tinct.imaging.style_statistics import StyleStatistics, compute_frechet_distance
from tinct_transfer.colour_map.correction import Correction
from tinct_transfer.colour_map.recipe import Recipe
from tinct_transfer.colour_map.recipe_v1 import RecipeV1
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting import chroma_transform, grade_fit, recipe_conversion, tone_fit
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis
from tinct_transfer.fitting.shortlist import Shortlist
from tinct_transfer.fitting.skin_attenuation import attenuate_for_skin

RECIPE_DECIMALS = 5  # keeps the recipe's JSON short
# A detected face is checked on its own colours. Full protection would make the looks of a close-up nearly the same.
PORTRAIT_SKIN_PROTECTION = 0.6
FULL_RANGE = np.array([0.0, 1.0])  # black and white points that leave L unchanged


def create_correction_recipe(analysis: PhotoAnalysis) -> RecipeV2:
    """Return the recipe that applies the photo's correction and no style."""
    return RecipeV2(analysis.correction or Correction(), IDENTITY_GRADE, skin_protection=0.0)


def fit_grades(analysis: PhotoAnalysis, grades: Grade, *, recipe_version: int) -> Recipe:
    """Return a batch of k natural recipes for k `grades`. Without a correction, the photo is not normalised."""
    corrected = analysis.corrected
    if analysis.correction:
        grades = grade_fit.normalise_grades(grades, corrected)
    grades = grade_fit.bound_tone_curves(grades, analysis, corrected).round_parameters()
    if recipe_version == 1:
        return attenuate_for_skin(_round_parameters(recipe_conversion.approximate_grades(grades, analysis)), analysis)
    protection = PORTRAIT_SKIN_PROTECTION if analysis.prominent_faces else 1.0
    return attenuate_for_skin(RecipeV2(analysis.correction or Correction(), grades, protection), analysis)


def fit_styles(analysis: PhotoAnalysis, styles: Shortlist, *, recipe_version: int) -> Recipe:
    """Return `fit_grades` of `styles`. A style with a table gets the fit of a neutral grade, followed by its table."""
    if styles.tables is None or recipe_version == 1:
        return fit_grades(analysis, styles.grades, recipe_version=recipe_version)
    rows = np.where(styles.tables.astype(bool)[:, None], IDENTITY_GRADE.to_rows(), styles.grades.to_rows())
    recipes = cast(RecipeV2, fit_grades(analysis, Grade.from_rows(rows), recipe_version=recipe_version))
    return replace(recipes, tables=styles.tables)


def fit_reference(analysis: PhotoAnalysis, reference: StyleStatistics, *, recipe_version: int) -> Recipe:
    """Return the natural recipe that matches the photo's statistics to those of one `reference`.

    The correction is included only if it moves the photo towards the reference, whose cast may be intended.
    """
    source = min(
        analysis, analysis.corrected, key=lambda candidate: compute_style_distance(candidate.statistics, reference)
    )
    matrices, offsets = chroma_transform.fit_natural_transforms(
        source.statistics, reference[None], source.selection_samples
    )
    curves, output_levels = tone_fit.fit_natural_curves(source, reference[None])
    recipes = _round_parameters(RecipeV1(True, FULL_RANGE[None], curves, output_levels, matrices, offsets, np.ones(1)))
    if recipe_version == 1:
        return attenuate_for_skin(recipes, analysis)[0]
    correction = analysis.correction if analysis.correction and source is not analysis else Correction()
    return attenuate_for_skin(RecipeV2(correction, recipe_conversion.convert_to_grades(recipes)), analysis)[0]


def fit_paper_recipes(analysis: PhotoAnalysis, styles: StyleStatistics) -> RecipeV1:
    """Return a batch of k recipes for k `styles`: the chroma transform (Eq. 1-3) and the tone curve (Eq. 4-5)."""
    style_count = len(styles.mean)
    matrices, offsets = chroma_transform.fit_paper_transforms(analysis.statistics, styles)
    curves = tone_fit.fit_paper_curves(analysis.statistics, styles)
    input_levels = np.tile(analysis.statistics.levels, (style_count, 1))
    output_levels = np.tile(FULL_RANGE, (style_count, 1))
    skin_protection = np.zeros(style_count)
    return _round_parameters(RecipeV1(False, input_levels, curves, output_levels, matrices, offsets, skin_protection))


def compute_style_distance(first: StyleStatistics, second: StyleStatistics) -> float:
    """Return the hypotenuse of Eq. 10 and the RMS difference of the percentiles of L, in CIELab units."""
    tone_differences = tone_fit.restore_percentiles(first) - tone_fit.restore_percentiles(second)
    return float(np.hypot(compute_frechet_distance(first, second), 100 * np.sqrt((tone_differences**2).mean())))


def _round_parameters(recipes: RecipeV1) -> RecipeV1:
    arrays = {name: value for name, value in vars(recipes).items() if isinstance(value, np.ndarray)}
    # Adding 0.0 normalises -0.0.
    return replace(recipes, **{name: array.round(RECIPE_DECIMALS) + 0.0 for name, array in arrays.items()})  # type: ignore[arg-type]
