"""Fitting of a recipe to one or more reference photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tinct.imaging.colour_table import ColourTable
from tinct.imaging.grade import Grade
from tinct.imaging.style_statistics import StyleStatistics, compute_statistics
from tinct.photo import Photo
from tinct_transfer.colour_map.recipe import Recipe, compute_output_lab
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting.grade_fit import DARK_SKIN_LIGHTNESS, bound_tone_curves
from tinct_transfer.fitting.house_grade import GradeEvidence, estimate_house_grade, measure_evidence
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis, create_thumbnail, sample_style_colours
from tinct_transfer.fitting.recipe_fit import compute_style_distance, fit_reference
from tinct_transfer.fitting.shared_content import MatchImage, find_shared_colours
from tinct_transfer.fitting.skin_attenuation import attenuate_for_skin
from tinct_transfer.fitting.table_fit import ColourPairs, fit_table

MIN_EXPLAINED_VARIANCE = 0.85  # with less, the shared content is lit differently, and its colours define no grade
MIN_FACE_RATIO = 0.5  # of a face's L, or of that of dark skin if it is lower; no usable grade darkens a face more
SHARED_CONTENT_WEIGHT = 4  # of a reference that shares content with the photo, relative to one that does not
# The typical distance between two references over which they come to differ in content, which then averages out.
DIVERSITY_RANGE = 5.0, 14.0


@dataclass(frozen=True)
class Reference:
    """The measurements of one reference photo."""

    statistics: StyleStatistics
    evidence: GradeEvidence
    shared_colours: ColourPairs | None  # None if it shares no content with the photo


def measure_reference(reference: Photo, source: MatchImage | None, *, is_natural: bool) -> Reference:
    """Measure `reference`, and search it for the content of `source`, if that is given."""
    thumbnail = create_thumbnail(reference)
    lab = sample_style_colours(reference, thumbnail, is_natural=is_natural)
    pairs = find_shared_colours(source, MatchImage(thumbnail)) if source else None
    return Reference(compute_statistics(lab), measure_evidence(lab), pairs)


def average_statistics(references: Sequence[Reference]) -> StyleStatistics:
    """Return the statistics of a typical photo in the style of `references`, in which their content averages out."""
    if len(references) == 1:
        return references[0].statistics
    return StyleStatistics.from_rows(np.mean([reference.statistics.to_rows() for reference in references], axis=0))


def fit_unrelated_references(
    analysis: PhotoAnalysis, references: Sequence[Reference], *, recipe_version: int
) -> Recipe:
    """Return the natural recipe for references that share no content with the photo.

    One or two references cannot separate their grade from their content, so the photo is matched to their mean
    statistics. With more references, and more varied ones, the recipe approaches their common grade.
    """
    count, mean = len(references), average_statistics(references)
    recipe = fit_reference(analysis, mean, recipe_version=recipe_version)
    if count <= 2 or not isinstance(recipe, RecipeV2):
        return recipe
    variance = sum(compute_style_distance(reference.statistics, mean) ** 2 for reference in references) / (count - 1)
    weight = np.interp(np.sqrt(2 * variance), DIVERSITY_RANGE, (0, (count - 2) / (count - 1)))
    evidence = [reference.evidence for reference in references]
    house_grade = estimate_house_grade(evidence, mean, is_monochrome=bool(recipe.is_monochrome))
    grades = Grade.from_rows(weight * house_grade.to_rows() + (1 - weight) * recipe.grade.to_rows())[None]
    grades = bound_tone_curves(grades, analysis, analysis if recipe.correction.is_identity else analysis.corrected)
    return attenuate_for_skin(replace(recipe, grade=grades.round_parameters()), analysis)[0]


def fit_shared_content(analysis: PhotoAnalysis, references: Sequence[Reference]) -> tuple[ColourTable, float] | None:
    """Return the colour map that shared content shows, and its weight in 0..1 among all `references`.

    Return None if there is none, or if it would leave a face nearly black.
    """
    pairs = [reference.shared_colours for reference in references if reference.shared_colours]
    if not pairs or (fit := fit_table(ColourPairs.concatenate(pairs))).explained_variance < MIN_EXPLAINED_VARIANCE:
        return None
    recipes = RecipeV2.from_table(fit.table)[None]
    for face in analysis.faces:
        lightness = np.median(compute_output_lab(recipes, face.lab_samples)[0, 0])
        if lightness < MIN_FACE_RATIO * min(face.lightness, DARK_SKIN_LIGHTNESS):
            return None
    weight = SHARED_CONTENT_WEIGHT * len(pairs)
    return fit.table, weight / (weight + len(references) - len(pairs))
