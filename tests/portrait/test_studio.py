"""The built-in collections: relighting, the headshot crop and the backgrounds."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.support.images import compute_delta_e, convert_to_lab, decode_image, encode_image
from tests.support.portrait_images import (
    CHEEKS,
    LEFT_CHEEK,
    PORTRAIT_PIXELS,
    RIGHT_CHEEK,
    SUIT,
    WALL,
    adjust_exposure,
    compute_median_lab,
    resize_pixels,
)
from tinct import TinctError
from tinct.photo import Photo, read_photo
from tinct_cli.main import run_command
from tinct_portrait.face.subject_detection import find_faces
from tinct_portrait.imaging.geometry import ImagePyramid
from tinct_portrait.rendering.framing import Viewport

ROWS, COLUMNS = np.mgrid[:330, :280, :1][:2]


@pytest.fixture(scope="module")
def studio_pixels(restyle_pixels):
    return restyle_pixels(PORTRAIT_PIXELS, None)


def compute_cheek_difference(pixels):
    return compute_median_lab(pixels, LEFT_CHEEK)[0] - compute_median_lab(pixels, RIGHT_CHEEK)[0]


def test_built_in_collections_have_distinct_backdrops(restyle_pixels, studio_pixels):
    assert 50 < compute_median_lab(studio_pixels, WALL)[0] < 85
    assert restyle_pixels(PORTRAIT_PIXELS, "studio-white")[WALL].min() >= 254
    assert compute_median_lab(restyle_pixels(PORTRAIT_PIXELS, "studio-dark"), WALL)[0] < 25
    assert np.ptp(restyle_pixels(PORTRAIT_PIXELS, "studio-mono"), axis=2).max() <= 1


def test_relighting_replaces_side_light(restyle_pixels, studio_pixels):
    side_lit = adjust_exposure(PORTRAIT_PIXELS, np.clip((COLUMNS - 165) / 45, -1.5, 0))
    input_change = compute_cheek_difference(side_lit) - compute_cheek_difference(PORTRAIT_PIXELS)
    output_change = compute_cheek_difference(restyle_pixels(side_lit, None)) - compute_cheek_difference(studio_pixels)
    assert input_change < -15
    assert abs(output_change) < abs(input_change) / 2


def test_backlit_face_is_exposed_independently_of_background(restyle_pixels, studio_pixels):
    backlit = adjust_exposure(PORTRAIT_PIXELS, -2.5)
    backlit[:130, 215:] = backlit[:130, :65] = 255
    assert compute_median_lab(backlit, CHEEKS)[0] < 40
    assert compute_median_lab(restyle_pixels(backlit, None), CHEEKS)[0] > 55


@pytest.mark.parametrize("lamp_stops", [(-1.2, -1.0, 0.8), (-0.9, 0.1, -0.7)], ids=["blue", "green"])
def test_stage_light_is_removed_from_skin(restyle_pixels, lamp_stops):
    _, a, b = compute_median_lab(restyle_pixels(adjust_exposure(PORTRAIT_PIXELS, np.array(lamp_stops)), None), CHEEKS)
    assert 25 < np.degrees(np.arctan2(b, a)) < 75
    assert np.hypot(a, b) > 10


@pytest.mark.parametrize("mask_colour", [(130, 180, 220), (22, 22, 25)], ids=["blue", "black"])
def test_face_mask_keeps_its_colour_and_does_not_change_forehead(restyle_pixels, studio_pixels, mask_colour):
    is_masked = (np.hypot((COLUMNS - 140) / 46, (ROWS - 128) / 48) < 1) & (ROWS > 114)
    masked = np.where(is_masked, np.uint8(mask_colour), PORTRAIT_PIXELS)
    result, mouth, forehead = restyle_pixels(masked, None), np.s_[135:155, 125:155], np.s_[76:88, 128:155]
    assert np.hypot(*(compute_median_lab(result, mouth) - compute_median_lab(masked, mouth))[1:]) < 8
    assert np.linalg.norm(compute_median_lab(result, forehead) - compute_median_lab(studio_pixels, forehead)) < 9


def test_catchlight_is_added_to_both_eyes(restyle_pixels):
    pixels = resize_pixels(PORTRAIT_PIXELS, 3).copy()
    irises = np.s_[296:310, 349:365], np.s_[304:318, 478:494]
    for iris in irises:
        pixels[iris] = np.minimum(pixels[iris], 70)
    result = convert_to_lab(restyle_pixels(pixels, None))
    assert all(result[iris][..., 0].max() > 65 for iris in irises)


def test_headshot_crop_is_independent_of_face_position_and_size(portrait_client):
    eye_positions = []
    for scale, padding in (1, ((0, 300), (0, 500))), (2, ((400, 0), (600, 0))):
        pixels = np.pad(resize_pixels(PORTRAIT_PIXELS, scale), (*padding, (0, 0)), constant_values=150)
        result = portrait_client.portrait(encode_image(pixels), crop="headshot")
        assert result.width / result.height == pytest.approx(4 / 5, abs=0.01)
        (face,) = find_faces(ImagePyramid(read_photo(result.image)))
        eye_positions.append(face.mesh_landmarks[[36, 45]] / (result.width, result.height))
    assert abs(eye_positions[0] - eye_positions[1]).max() < 0.02
    assert eye_positions[0].mean(axis=0) == pytest.approx((0.5, 0.43), abs=0.03)


def test_headshot_crop_invents_no_body_beyond_photo(portrait_client):
    options = {"crop": "headshot", "aspect_ratio": "2:1", "background": "transparent"}
    result = portrait_client.portrait(encode_image(np.ascontiguousarray(PORTRAIT_PIXELS[:200])), **options)
    alpha = decode_image(result.image, "RGBA")[..., 3]
    assert result.width / result.height == pytest.approx(2, abs=0.02)
    assert alpha[result.height // 2, result.width // 2] == 255
    assert not alpha[-5:].any()
    assert not alpha[:, :40].any()


def test_downscaled_crop_at_photo_edge_has_no_empty_column():
    photo = Photo(np.full((330, 280, 4), 200, np.uint8), has_alpha=False, full_size=(280, 330))
    for left in range(70, 150):
        viewport = Viewport(photo.size, (left, 5), (280 - left, 1.5 * (280 - left)))
        assert viewport.extract_pixels(photo, max_edge=64)[0].pixels.min() == 200


def test_transparent_background_composites_to_flat_background(portrait_client, restyle_pixels):
    result = portrait_client.portrait(encode_image(PORTRAIT_PIXELS, "PNG"), background="transparent")
    cutout, flat = decode_image(result.image, "RGBA"), restyle_pixels(PORTRAIT_PIXELS, None, background="#0A64c8")
    alpha = cutout[..., 3:] / 255
    assert not cutout[WALL].any()  # the old background is not hidden in the colour channels
    assert alpha[CHEEKS].min() == alpha[SUIT].min() == 1
    assert (flat[WALL] == (10, 100, 200)).all()
    assert compute_delta_e((alpha * cutout[..., :3] + (1 - alpha) * (10, 100, 200)).round().astype(np.uint8), flat) < 1


@pytest.mark.parametrize(("padding", "input_alpha"), [(250, 255), (0, 45)], ids=["transparent-canvas", "translucent"])
def test_transparent_background_is_removed_from_mostly_transparent_input(restyle_pixels, padding, input_alpha):
    pixels = np.dstack([PORTRAIT_PIXELS, np.full((330, 280), input_alpha, np.uint8)])
    result = restyle_pixels(np.pad(pixels, ((0, padding), (0, padding), (0, 0))), None, background="transparent")
    assert not result[WALL].any()
    assert result[CHEEKS][..., 3].min() == input_alpha


def test_cutout_input_keeps_its_alpha_and_loses_hidden_background(portrait_client, restyle_pixels):
    result = portrait_client.portrait(encode_image(PORTRAIT_PIXELS, "PNG"), background="transparent")
    alpha = decode_image(result.image, "RGBA")[..., 3]
    cutout = restyle_pixels(np.dstack([PORTRAIT_PIXELS, alpha]), None, background="transparent")
    assert np.array_equal(cutout[..., 3], alpha)
    assert not cutout[alpha == 0].any()


def test_headshot_crop_of_circular_avatar_has_transparent_margin(restyle_pixels):
    alpha = np.uint8(255) * (np.hypot((COLUMNS - 140) / 140, (ROWS - 165) / 165) < 1)
    result = restyle_pixels(np.dstack([PORTRAIT_PIXELS, alpha]), None, crop="headshot", aspect_ratio="2:1")
    assert not result[:, :40, 3].any()
    assert result[result.shape[0] // 2, result.shape[1] // 2, 3] == 255


@pytest.mark.parametrize(
    ("options", "expected_field"),
    [
        ({"background": "#12345"}, "background"),
        ({"background": "blue"}, "background"),
        ({"background": "transparent", "format": "jpeg"}, "background"),
        ({"crop": "square"}, "crop"),
        ({"aspect_ratio": "1:1"}, "aspect_ratio"),
        *(({"crop": "headshot", "aspect_ratio": ratio}, "aspect_ratio") for ratio in ("0:0", "1:4", "wide", "-4:5")),
        ({"method": "paper"}, "method"),
        ({"explain": True}, "explain"),
    ],
    ids=str,
)
def test_invalid_option_is_rejected_with_field_name(portrait_client, options, expected_field):
    with pytest.raises(TinctError) as error_info:
        portrait_client.portrait(encode_image(PORTRAIT_PIXELS), **options)
    assert (error_info.value.reason, error_info.value.metadata["field"]) == ("INVALID_FIELD", expected_field)


def test_batch_writes_transparent_headshots_without_collection(tmp_path, capsys):
    (directory := tmp_path / "in").mkdir()
    for name, pixels in ("a", PORTRAIT_PIXELS), ("b", PORTRAIT_PIXELS[:, ::-1]):
        (directory / f"{name}.jpg").write_bytes(encode_image(np.ascontiguousarray(pixels)))
    options = ["--crop", "headshot", "--aspect-ratio", "1:1", "--background", "transparent", "--json"]

    assert run_command(["portrait", str(directory), "-o", str(tmp_path / "out"), *options]) == 0

    assert [0.5 < json.loads(line)["matte_confidence"] <= 1 for line in capsys.readouterr().out.splitlines()] == [1, 1]
    for name in "a", "b":
        with Image.open(tmp_path / f"out/{name}.png") as image:
            assert (image.mode, image.width) == ("RGBA", image.height)
