"""Property-based tests over arbitrary recipes and photos."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.images import convert_to_lab
from tinct.imaging.exemplar_grade import measure_grade
from tinct.imaging.grade import ARRAY_FIELDS, IDENTITY_GRADE, Grade
from tinct.photo import Photo
from tinct_transfer.colour_map.correction import PARAMETER_RANGES, Correction
from tinct_transfer.colour_map.recipe import compute_output_lab, parse_recipe_message
from tinct_transfer.colour_map.recipe_v1 import RecipeV1
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting.face_regions import FaceRegion
from tinct_transfer.fitting.photo_analysis import analyse_photo
from tinct_transfer.fitting.recipe_fit import fit_grades, fit_paper_recipes, fit_reference
from tinct_transfer.rendering.lut import bake_lut
from tinct_transfer.rendering.renderer import render_recipe


def apply_fixed_seed(test):
    return seed(2016)(settings(deadline=None, database=None, max_examples=60)(test))


def generate_arrays(shape, low, high):
    return arrays(np.float64, shape, elements=st.floats(low, high))


def generate_recipes(max_gain=100, max_cast=10_000):
    return st.builds(
        RecipeV1,
        is_natural=st.booleans(),
        input_levels=st.tuples(st.floats(0, 0.499), st.floats(0.5, 1)).map(np.array),
        curve_parameters=st.tuples(st.floats(0, 1), st.floats(0.02, 20)).map(np.array),
        output_levels=generate_arrays(2, 0, 1).map(np.sort),
        chroma_matrix=generate_arrays((2, 2), -max_gain, max_gain),
        chroma_offset=generate_arrays(2, -max_cast, max_cast),
        skin_protection=generate_arrays((), 0, 1),
    )


def generate_v2_recipes():
    fields = {name: generate_arrays(*limits) for name, limits in ARRAY_FIELDS.items()}
    fields |= {"tone_curve": fields["tone_curve"].map(np.sort), "tints": generate_arrays((3, 2), -50, 50)}
    correction = st.builds(Correction, **{name: st.floats(*bounds) for name, bounds in PARAMETER_RANGES.items()})
    return st.builds(RecipeV2, correction, st.builds(Grade, **fields, vibrance=generate_arrays((), -1, 1)))


RGBA_IMAGES = arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(4)))
GREY_RAMP = np.repeat(np.arange(256, dtype=np.uint8), 4).reshape(1, 256, 4)
FACE = FaceRegion((0.5, 0.5), (0.3, 0.3), 0.4, (15, 15), np.float32([[0.4], [15], [15]]))


def render_copy(pixels, recipe, strength=1.0, faces=()):
    result = np.empty_like(pixels)
    render_recipe(pixels, result, recipe, faces, strength)
    return result


def fit_recipe(pixels, style, source, version):
    analysis, style_analysis = (
        analyse_photo(Photo(image, False, image.shape[1::-1]), is_natural=source != "paper", should_correct=version > 1)
        for image in (pixels, style)
    )
    if source == "paper":
        return fit_paper_recipes(analysis, style_analysis.statistics[None])[0]
    if source == "reference":
        return fit_reference(analysis, style_analysis.statistics, recipe_version=version)
    return fit_grades(analysis, measure_grade(style_analysis.lab_samples)[None], recipe_version=version)[0]


@apply_fixed_seed
@given(generate_recipes() | generate_v2_recipes())
def test_bake_lut_with_any_valid_recipe_stays_in_range(recipe):
    colours = bake_lut(recipe, 9, 1)
    assert ((colours >= 0) & (colours <= 1.0001)).all()


@apply_fixed_seed
@given(RGBA_IMAGES, RGBA_IMAGES, st.sampled_from(["paper", "reference", "grade"]), st.integers(1, 2))
@example(np.uint8([[[40, 0, 40, 0], [40] * 4]]), np.uint8([[[60, 0, 0, 0], *[[0] * 4] * 3, [0, 0, 50, 0]]]), "paper", 1)
def test_fit_with_any_photo_pair_passes_validation(pixels, style, source, version):
    message = fit_recipe(pixels, style, source, version).to_message()
    assert parse_recipe_message(message).to_message() == message


@apply_fixed_seed
@given(RGBA_IMAGES, RGBA_IMAGES, st.sampled_from(["reference", "grade"]), st.integers(1, 2))
def test_natural_recipe_is_monotonic_on_grey_ramp(pixels, style, source, version):
    def render_ramp(recipe):
        return convert_to_lab(render_copy(GREY_RAMP, recipe)[..., :3])[0, :, 0]

    recipe = fit_recipe(pixels, style, source, version)
    assert np.diff(render_ramp(recipe)).min() > -0.2  # one channel may round down
    # A haze correction compresses the levels below the photo's own, so only the style has a minimum slope.
    style_recipe = replace(recipe, correction=Correction()) if version == 2 else recipe
    assert np.diff(render_ramp(style_recipe)[::15]).min() > 0.5


@apply_fixed_seed
@given(generate_recipes(max_cast=0))
def test_any_tone_curve_is_monotonic(recipe):
    greys = compute_output_lab(recipe[None], np.stack([np.linspace(0, 1, 500), *np.zeros((2, 500))], dtype=np.float32))
    assert np.diff(greys[0, 0]).min() > -1e-4


def map_colours(lab, **parameters):
    recipe = RecipeV2(Correction(), replace(IDENTITY_GRADE, **parameters), skin_protection=0)
    return compute_output_lab(recipe[None], np.float32(lab).T.copy())[0].T


def test_tints_apply_to_separate_zones_and_spare_black_and_white():
    greys = [(lightness, 0, 0) for lightness in (0, 0.2, 0.5, 0.8, 1)]
    result = map_colours(greys, tints=np.array([(-4.0, -6), (3, 0), (2, 8)]))
    assert result[:, 1:] == pytest.approx(np.array([(0, 0), (-4, -6), (3, 0), (2, 8), (0, 0)]), abs=0.05)


def test_hue_band_changes_only_its_own_hue():
    is_blue = np.arange(8) == 6
    result = map_colours(
        [(0.5, 0, -20), (0.5, 20, 20)],
        hue_shifts=90.0 * is_blue,
        chroma_gains=1 + 0.5 * is_blue,
        lightness_shifts=-0.5 * is_blue,
    )
    assert result == pytest.approx(np.array([(0.4, 30, 0), (0.5, 20, 20)]), abs=0.01)


def test_vibrance_spares_skin_and_saturated_colours():
    colours = np.array([(0.6, -14, 14), (0.6, 14, 14), (0.6, -42, 42)])
    muted, skin, saturated = map_colours(colours, vibrance=np.array(0.4))[:, 2] / colours[:, 2]
    assert (muted, skin, saturated) == pytest.approx((1.3, 1.05, 1.1), abs=0.01)


@apply_fixed_seed
@given(RGBA_IMAGES, generate_recipes() | generate_v2_recipes())
def test_render_at_zero_strength_returns_input(pixels, recipe):
    assert np.array_equal(render_copy(pixels, recipe, 0.0, [FACE]), pixels)


@apply_fixed_seed
@given(RGBA_IMAGES, generate_recipes(max_gain=2, max_cast=20), st.floats(0, 1))
def test_render_strength_interpolates_linearly_and_preserves_alpha(pixels, recipe, strength):
    full_result, partial_result = (
        render_copy(pixels, recipe, 1.0, [FACE]),
        render_copy(pixels, recipe, strength, [FACE]),
    )
    assert np.abs(partial_result - (pixels + strength * (full_result.astype(float) - pixels))).max() <= 2
    assert np.array_equal(partial_result[..., 3], pixels[..., 3])


def test_render_identity_recipe_preserves_colours():
    full_range = np.array([0.0, 1.0])
    identity = RecipeV1(True, full_range, np.array([0.5, 20.0]), full_range, np.eye(2), np.zeros(2), np.array(1.0))
    pixels = np.random.default_rng(0).integers(0, 256, (300, 1000, 4), np.uint8)
    for recipe in identity, RecipeV2(Correction(), IDENTITY_GRADE):
        assert np.abs(render_copy(pixels, recipe).astype(int) - pixels).max() <= 1
