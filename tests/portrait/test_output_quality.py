"""Visual properties of the portrait output."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support.images import compute_delta_e, convert_to_lab, decode_image, encode_image
from tests.support.portrait_images import (
    CHEEKS,
    HAIR,
    LEFT_CHEEK,
    PORTRAIT_PIXELS,
    RIGHT_CHEEK,
    STUDIO_DIRECTORY,
    SUIT,
    TEETH,
    WALL,
    adjust_exposure,
    compute_median_lab,
    resize_pixels,
)


@pytest.fixture(scope="module")
def restyled_pixels(restyle_pixels):
    return restyle_pixels(PORTRAIT_PIXELS)


def test_background_is_replaced_by_collection_backdrop(restyled_pixels):
    backdrop = convert_to_lab((STUDIO_DIRECTORY / "hopper.jpg").read_bytes())[20:100, 430:500].mean(axis=(0, 1))
    flag = np.s_[:150, :12]
    for region in WALL, flag:
        assert np.linalg.norm(convert_to_lab(restyled_pixels)[region] - backdrop, axis=-1).max() < 8


def test_background_keep_leaves_background_unchanged(restyle_pixels):
    kept = restyle_pixels(PORTRAIT_PIXELS, "lit-from-right", background="keep")
    assert np.array_equal(kept[WALL], PORTRAIT_PIXELS[WALL])
    assert compute_delta_e(kept[CHEEKS], PORTRAIT_PIXELS[CHEEKS]) > 3


def test_natural_method_preserves_subject_colours(restyled_pixels):
    assert abs(compute_median_lab(restyled_pixels, CHEEKS)[0] - compute_median_lab(PORTRAIT_PIXELS, CHEEKS)[0]) < 8
    for region in TEETH, HAIR, SUIT:
        assert (
            np.hypot(*(compute_median_lab(restyled_pixels, region) - compute_median_lab(PORTRAIT_PIXELS, region))[1:])
            < 7
        )


def test_oversaturated_skin_is_desaturated_uniformly(restyle_pixels):
    def compute_chroma(image, region):
        return np.hypot(*compute_median_lab(image, region)[1:])

    chin = np.s_[158:170, 128:150]
    lamp_stops = np.tile([0.3, -0.9, -2.5], (330, 280, 1))
    lamp_stops[153:180] += 0.2, -1.4, -1.6
    tinted_pixels = adjust_exposure(PORTRAIT_PIXELS, lamp_stops)
    restyled_pixels = restyle_pixels(tinted_pixels)
    assert compute_chroma(restyled_pixels, CHEEKS) < 0.85 * compute_chroma(tinted_pixels, CHEEKS)
    assert (
        compute_chroma(restyled_pixels, chin) / compute_chroma(tinted_pixels, chin)
        < compute_chroma(restyled_pixels, CHEEKS) / compute_chroma(tinted_pixels, CHEEKS) + 0.13
    )


def test_light_direction_matches_exemplar(restyle_pixels):
    def compute_cheek_difference(image):
        return compute_median_lab(image, RIGHT_CHEEK)[0] - compute_median_lab(image, LEFT_CHEEK)[0]

    assert (
        compute_cheek_difference(restyle_pixels(PORTRAIT_PIXELS, "lit-from-right"))
        > compute_cheek_difference(PORTRAIT_PIXELS) + 10
    )


def test_dark_skin_is_preserved_by_natural_and_lightened_by_paper(restyle_pixels):
    y, x = np.mgrid[:330, :280]
    eyes = np.minimum(np.hypot(x - 119, 2 * (y - 101)), np.hypot(x - 162, 2 * (y - 104))) < 10
    head = np.hypot((x - 140) / 70, (y - 110) / 95) < 1
    dark_pixels = adjust_exposure(PORTRAIT_PIXELS, -2.2 * (head & ~eyes)[..., None])
    input_lightness = compute_median_lab(dark_pixels, CHEEKS)[0]
    assert abs(compute_median_lab(restyle_pixels(dark_pixels), CHEEKS)[0] - input_lightness) < 8
    assert compute_median_lab(restyle_pixels(dark_pixels, method="paper"), CHEEKS)[0] > input_lightness + 12


def test_underexposed_input_matches_normally_exposed_result(restyle_pixels, restyled_pixels):
    assert (
        abs(
            compute_median_lab(restyle_pixels(adjust_exposure(PORTRAIT_PIXELS, -2)), CHEEKS)[0]
            - compute_median_lab(restyled_pixels, CHEEKS)[0]
        )
        < 10
    )


@pytest.mark.parametrize("options", [{}, {"method": "paper"}, {"background": "keep"}], ids=str)
def test_monochrome_collection_gives_grey_output(restyle_pixels, options):
    assert np.ptp(restyle_pixels(PORTRAIT_PIXELS, "grey", **options), axis=2).max() <= 1


def test_sepia_collection_tints_all_midtones(restyle_pixels):
    toned = convert_to_lab(restyle_pixels(PORTRAIT_PIXELS, "sepia"))
    _, a, b = toned[abs(toned[..., 0] - 55) < 30].T
    assert 60 < np.degrees(np.arctan2(b, a)).min() < np.degrees(np.arctan2(b, a)).max() < 100


def test_strength_interpolates_between_input_and_result(restyle_pixels, restyled_pixels):
    assert np.array_equal(restyle_pixels(PORTRAIT_PIXELS, strength=0), PORTRAIT_PIXELS)
    errors = abs(restyle_pixels(PORTRAIT_PIXELS, strength=0.5) - (PORTRAIT_PIXELS / 2 + restyled_pixels / 2))
    assert np.count_nonzero(errors.max(axis=2) > 1.5) < 20  # a catchlight is drawn over the blend


def test_result_is_independent_of_resolution(restyle_pixels, restyled_pixels):
    assert compute_delta_e(resize_pixels(restyle_pixels(resize_pixels(PORTRAIT_PIXELS, 4)), 1 / 4), restyled_pixels) < 3
    preview = restyle_pixels(resize_pixels(PORTRAIT_PIXELS, 4), max_edge=330)
    assert preview.shape == PORTRAIT_PIXELS.shape
    assert compute_delta_e(preview, restyled_pixels) < 3


@pytest.mark.parametrize("method", ["natural", "paper"])
def test_output_has_no_seam_at_frame_or_tile_borders(restyle_pixels, method):
    tall_pixels = np.vstack([PORTRAIT_PIXELS[:250], np.zeros((400, 280, 3), np.uint8)])
    tall_pixels[235:] = PORTRAIT_PIXELS[WALL].mean(axis=(0, 1))
    image = Image.fromarray(tall_pixels)
    ImageDraw.Draw(image).rounded_rectangle((20, 200, 260, 700), 60, (70, 90, 140))
    shirt = convert_to_lab(restyle_pixels(np.asarray(image), "lit-from-right", method=method, background="keep"))[
        225:, 90:190
    ]
    assert abs(shirt[0] - convert_to_lab(np.asarray(image))[225, 90:190]).max() > 3
    assert abs(np.diff(shirt, axis=0)).mean(axis=1).max() < 1


def test_matte_on_uniform_background_keeps_strands_without_halo(restyle_pixels):
    head = Image.new("L", (1120, 1320))
    draw = ImageDraw.Draw(head)
    draw.ellipse((330, 110, 790, 720), 255)
    draw.rounded_rectangle((380, 650, 740, 1400), 60, 255)
    draw.rounded_rectangle((100, 900, 1020, 1500), 200, 255)
    scene = Image.composite(
        Image.fromarray(resize_pixels(PORTRAIT_PIXELS, 4)), Image.new("RGB", head.size, (90, 230, 120)), head
    )
    ImageDraw.Draw(scene).line((680, 170, 745, 105), (150, 120, 70), 5)

    restyled_pixels = restyle_pixels(np.asarray(scene.reduce(2)))

    assert convert_to_lab(restyled_pixels)[..., 1].min() > -14  # the wall's a is -59
    strand, adjacent = convert_to_lab(restyled_pixels)[70, 355], convert_to_lab(restyled_pixels)[62, 345]
    assert strand[2] > adjacent[2] + 12


def test_skin_with_background_colour_stays_opaque(restyle_pixels):
    wall_colour, region = (150, 200, 150), np.s_[186:196, 196:199]
    y, x = np.mgrid[:660, :560, :1][:2]
    head = np.hypot((x - 282) / 96, (y - 215) / 150) < 1
    body = (abs(x - 282) < 70 + 2 * np.maximum(y - 420, 0)) & (y > 300)
    scene = np.where(head | body, resize_pixels(PORTRAIT_PIXELS, 2), np.uint8(wall_colour))
    scene[(head & (x < 193) & (y < 260))[..., 0]] = 20
    scene[region] = wall_colour
    assert compute_delta_e(restyle_pixels(scene)[region], scene[region]) < 20


def test_alpha_is_preserved_and_transparent_pixels_are_ignored(restyle_pixels):
    alpha = np.clip((np.arange(280) - 20) * 8, 0, 255).astype(np.uint8)[None].repeat(330, axis=0)
    original, modified = np.dstack([PORTRAIT_PIXELS, alpha]), np.dstack([PORTRAIT_PIXELS, alpha])
    modified[alpha == 0, :3] = 255, 0, 255
    first, second = restyle_pixels(original), restyle_pixels(modified)
    assert np.array_equal(first[..., 3], alpha)
    assert np.array_equal(first[alpha > 0], second[alpha > 0])


def test_explanation_shows_patches_from_both_exemplars(portrait_client):
    assert portrait_client.portrait(encode_image(PORTRAIT_PIXELS), "studio").explanation is None
    explanation = decode_image(
        portrait_client.portrait(encode_image(PORTRAIT_PIXELS), "studio", explain=True).explanation
    )
    # The face in the last panel, where the first exemplar is red and the second blue.
    a = convert_to_lab(explanation)[250:450, -330:-150, 1]
    assert 0.05 < (a > 25).mean() < 0.95
