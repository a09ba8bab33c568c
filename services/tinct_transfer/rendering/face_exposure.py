"""Face exposure correction (Lee et al., Eq. 6). L is in 0..1. Every constant here is frozen by the recipe formats."""

import math

import numpy as np

from tinct.runtime.array_types import Floats
from tinct_transfer.colour_map.evaluation_v1 import apply_tone_curves
from tinct_transfer.colour_map.evaluation_v2 import compute_lightness, correct_lab
from tinct_transfer.colour_map.recipe import Recipe, get_table
from tinct_transfer.colour_map.recipe_v1 import RecipeV1
from tinct_transfer.fitting.face_regions import FaceRegion

DARK_FACE_THRESHOLD = 0.4  # l_th, for which the paper gives no value
MIN_GAMMA = 0.5  # γ_th
PAPER_GAMMA_AT_THRESHOLD = 0.65  # the paper's γ is proportional to the face's L, and has this value at l_th
SPATIAL_FALLOFF = 0.45  # α_r, per squared face radius
CHROMA_FALLOFF = 0.001  # α_c, per squared CIELab unit
MIN_VISIBLE_LIGHTNESS = 0.004  # about one 8-bit level


def compute_face_gamma(recipe: Recipe, face: FaceRegion) -> float:
    """Return the γ, in MIN_GAMMA..1, that corrects `face` after `recipe`. 1 means no correction.

    The paper brightens every face below the threshold, including correctly exposed dark skin. The natural method
    restores at most the input lightness, and its γ is continuous at the threshold. A table is reproduced exactly.
    """
    if get_table(recipe):
        return 1.0
    lab = np.array([face.lightness, *face.chroma], np.float32).reshape(3, 1)
    if isinstance(recipe, RecipeV1):
        output_lightness = float(apply_tone_curves(recipe[None], lab[0])[0, 0])
    else:
        output_lightness = float(compute_lightness(recipe[None], correct_lab(recipe.correction, lab))[0, 0])
    if not recipe.is_natural:
        if output_lightness < DARK_FACE_THRESHOLD:
            return max(MIN_GAMMA, PAPER_GAMMA_AT_THRESHOLD * output_lightness / DARK_FACE_THRESHOLD)
        return 1.0
    target_lightness = min(face.lightness, DARK_FACE_THRESHOLD)
    if target_lightness - output_lightness < MIN_VISIBLE_LIGHTNESS:
        return 1.0
    return max(MIN_GAMMA, math.log(target_lightness) / math.log(max(output_lightness, MIN_VISIBLE_LIGHTNESS)))


def apply_face_gamma(output_lightness: Floats, lab: Floats, face: FaceRegion, gamma: float) -> Floats:
    """Apply Eq. 6, with a spatial weight of 1, to `output_lightness`, (..., n), of the input colours `lab`, (3, n)."""
    chroma_weight = np.exp(-CHROMA_FALLOFF * ((lab[1] - face.chroma[0]) ** 2 + (lab[2] - face.chroma[1]) ** 2))
    corrected: Floats = output_lightness + chroma_weight * (output_lightness.clip(0, 1) ** gamma - output_lightness)
    return corrected


def compute_spatial_weights(length_px: int, centre: float, radius: float) -> Floats:
    """Return one axis of the separable spatial weight of Eq. 6, (length_px,) in 0..1.

    `centre` and `radius` are fractions of `length_px`.
    """
    distance = ((np.arange(length_px) + 0.5) / length_px - centre) / radius
    return np.exp(-SPATIAL_FALLOFF * distance**2).astype(np.float32)
