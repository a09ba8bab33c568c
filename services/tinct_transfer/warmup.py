"""Compiles or loads every kernel of the look pipeline before the first request."""

from dataclasses import replace

import numpy as np

from tinct.imaging.grade import IDENTITY_GRADE
from tinct.photo import Photo
from tinct.photo.colour_management.source_space import get_srgb_space
from tinct.v1.look_pb2 import Style
from tinct_transfer.colour_map.correction import Correction
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting.album_matching import Anchors, create_anchor, match_to_album, measure_signature
from tinct_transfer.fitting.face_regions import FaceRegion
from tinct_transfer.fitting.pair_fit import fit_edit
from tinct_transfer.fitting.photo_analysis import analyse_photo
from tinct_transfer.fitting.recipe_fit import fit_reference
from tinct_transfer.fitting.shared_content import MatchImage
from tinct_transfer.pipeline import choose_looks
from tinct_transfer.rendering.renderer import render_recipe


def compile_kernels() -> None:
    """Fit, select and render both recipe versions on a small image of noise, which the correction does not skip."""
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 4), np.uint8)
    analysis = analyse_photo(Photo(pixels, has_alpha=False, full_size=(64, 64)), is_natural=True, should_correct=True)
    faces = [FaceRegion((0.5, 0.5), (0.2, 0.2), 0.4, (15, 15), analysis.selection_samples)]
    analysis = replace(analysis, faces=faces, correction=Correction(exposure_stops=1))
    style = Style(statistics=analysis.statistics.to_message())
    for recipe_version in 1, 2:
        [(recipe, _)] = choose_looks(analysis, [style], [], look_count=1, recipe_version=recipe_version)
        render_recipe(pixels, pixels, recipe, faces, 1)
        fit_reference(analysis, analysis.statistics, recipe_version=recipe_version)
    signature = measure_signature(pixels)
    match_to_album(analysis, signature, Anchors.from_messages([create_anchor(signature, None)]))
    image = MatchImage(pixels)
    render_recipe(pixels, pixels.copy(), RecipeV2.from_table(fit_edit(image, image)), [], 1)
    # Darkening a face triggers face exposure correction, which has its own kernel.
    render_recipe(pixels, pixels, RecipeV2(Correction(exposure_stops=-2), IDENTITY_GRADE), faces, 1)
    for samples in pixels, pixels.astype(np.uint16):
        render_recipe(samples, samples, recipe, [], 1, get_srgb_space())
