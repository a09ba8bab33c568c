"""Conversion of batches of k natural recipes between the two formats."""

import numpy as np

from tinct.imaging.grade import BAND_DIRECTIONS, CURVE_KNOTS, Grade, compute_band_vectors, convert_matrices_to_bands
from tinct_transfer.colour_map.evaluation_v1 import apply_tone_curves
from tinct_transfer.colour_map.recipe_v1 import RecipeV1
from tinct_transfer.fitting import tone_fit
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis


def convert_to_grades(recipes: RecipeV1) -> Grade:
    """Return the grades with the tone curve and the affine chroma map of `recipes`."""
    curves = np.maximum.accumulate(apply_tone_curves(recipes, CURVE_KNOTS.astype(np.float32)).clip(0, 1), axis=1)
    hue_shifts, chroma_gains = convert_matrices_to_bands(recipes.chroma_matrix)
    tints = recipes.chroma_offset[:, None].repeat(3, axis=1)
    zeros = np.zeros_like(hue_shifts)
    return Grade(curves.astype(np.float64), tints, hue_shifts, chroma_gains, zeros, zeros[:, 0]).round_parameters()


def approximate_grades(grades: Grade, analysis: PhotoAnalysis) -> RecipeV1:
    """Return the format 1 recipes nearest to `grades`: one parametric curve, one linear map and the mean tint."""
    curves, output_levels = tone_fit.approximate_curves(analysis, grades.tone_curve)
    matrices = compute_band_vectors(grades) @ np.linalg.pinv(BAND_DIRECTIONS)
    input_levels = np.tile([0.0, 1.0], (len(curves), 1))
    offsets = grades.tints.mean(axis=1)
    return RecipeV1(True, input_levels, curves, output_levels, matrices, offsets, np.ones(len(curves)))
