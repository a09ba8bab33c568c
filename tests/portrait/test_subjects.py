"""Face detection and subject selection under different framings."""

import json

import numpy as np
import pytest
from PIL import Image

import tinct_embedded
from tests.support.images import coffee, compute_delta_e, decode_image, encode_image, load_grace_hopper
from tests.support.portrait_images import CHEEKS, HAIR, PORTRAIT_PIXELS, SUIT, WALL, adjust_exposure, resize_pixels
from tinct import TinctError

NOSE = (140, 126)


def contains_point(box, x, y):
    left, top, width, height = box
    return left < x < left + width and top < y < top + height


def capture_portrait_error(client, pixels, collection="studio", **options):
    with pytest.raises(TinctError) as error_info:
        client.portrait(encode_image(pixels), collection, **options)
    return error_info.value


@pytest.mark.parametrize("orientation", range(2, 9))
def test_portrait_with_exif_orientation_matches_upright_result(portrait_client, orientation):
    inverse_transpose = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}[orientation]
    exif = Image.Exif()
    exif[274] = orientation
    stored = np.asarray(Image.fromarray(PORTRAIT_PIXELS).transpose(Image.Transpose(inverse_transpose)))
    rotated_result = portrait_client.portrait(encode_image(stored, "PNG", exif=exif), "grey")
    assert rotated_result == portrait_client.portrait(encode_image(PORTRAIT_PIXELS, "PNG"), "grey")
    assert contains_point(rotated_result.subject, *NOSE)


@pytest.mark.parametrize(
    ("pixels", "nose"),
    [
        (np.asarray(Image.fromarray(PORTRAIT_PIXELS).rotate(25, Image.BICUBIC, center=NOSE)), NOSE),
        (np.asarray(Image.fromarray(PORTRAIT_PIXELS).rotate(-45, Image.BICUBIC, center=NOSE)), NOSE),
        (PORTRAIT_PIXELS[:, 110:], (30, 126)),
        (PORTRAIT_PIXELS[85:165], (140, 41)),
        (adjust_exposure(PORTRAIT_PIXELS, -5), NOSE),
        (np.pad(PORTRAIT_PIXELS, ((1500, 0), (2000, 700), (0, 0)), constant_values=90), (2140, 1626)),
    ],
    ids=["rotated 25", "rotated -45", "cropped at side", "cropped at brow and chin", "very dark", "small"],
)
def test_difficult_face_is_detected_and_stays_opaque(portrait_client, pixels, nose):
    result = portrait_client.portrait(encode_image(np.ascontiguousarray(pixels)), "studio")
    assert (result.height, result.width) == pixels.shape[:2]
    assert contains_point(result.subject, *nose)
    assert 60 < result.subject[2] < 130
    red, _, blue = decode_image(result.image)[nose[1] - 4, nose[0]].astype(int)
    assert red > max(130, blue + 15)


def test_equal_faces_are_listed_left_to_right_and_selected_by_index(portrait_client):
    pair = np.hstack([PORTRAIT_PIXELS, PORTRAIT_PIXELS[:, ::-1]])
    error = capture_portrait_error(portrait_client, pair)
    left, right = json.loads(error.metadata["boxes"])
    assert error.reason == "SEVERAL_FACES"
    assert contains_point(left, *NOSE)
    assert contains_point(right, 420, 126)
    assert list(portrait_client.portrait(encode_image(pair), "studio", face=1).subject) == right
    for face_index in -1, 2:
        assert capture_portrait_error(portrait_client, pair, face=face_index).metadata["field"] == "face"


def test_largest_face_is_subject_and_other_people_are_preserved(portrait_client):
    scene = np.hstack([np.pad(PORTRAIT_PIXELS, ((270, 0), (0, 0), (0, 0)), "edge"), load_grace_hopper()])
    result = portrait_client.portrait(encode_image(scene), "studio")
    assert contains_point(result.subject, 540, 230)
    for region in CHEEKS, HAIR, SUIT:
        assert compute_delta_e(decode_image(result.image)[270:][region], PORTRAIT_PIXELS[region]) < 20


def test_person_cropped_by_photo_border_is_preserved(restyle_pixels):
    y, x = np.mgrid[:330, :24]
    partial_face_mask = np.hypot((x - 52) / 52, (y - 115) / 55) < 1
    scene = np.pad(PORTRAIT_PIXELS, ((0, 0), (0, 80), (0, 0)))
    scene[:, 270:] = PORTRAIT_PIXELS[WALL].mean(axis=(0, 1))
    scene[:, -24:][partial_face_mask] = PORTRAIT_PIXELS[:, 92:116][partial_face_mask]
    cheek = np.s_[105:125, -6:]
    assert compute_delta_e(restyle_pixels(scene)[cheek], scene[cheek]) < 20


def test_torso_matching_background_is_preserved(restyle_pixels):
    y, x = np.mgrid[:330, :280, :1][:2]
    stripes = (40 + 30 * ((x + y) // 12 % 2)).astype(np.uint8)
    scene = np.where(np.hypot((x - 142) / 58, (y - 102) / 78) < 1, PORTRAIT_PIXELS, stripes)
    result, chest = restyle_pixels(scene), np.s_[250:, 70:210]
    assert np.corrcoef(result[chest][..., 1].ravel(), scene[chest][..., 1].ravel())[0, 1] > 0.9
    assert compute_delta_e(result[WALL], scene[WALL]) > 5


@pytest.mark.parametrize("pixels", [coffee(), np.zeros((1, 1, 3), np.uint8), np.full((40, 12000, 3), 255, np.uint8)])
def test_photo_without_face_is_rejected(portrait_client, pixels):
    assert capture_portrait_error(portrait_client, pixels).reason == "NO_FACE"


def test_subject_box_uses_full_size_coordinates_with_max_edge(portrait_client):
    result = portrait_client.portrait(encode_image(resize_pixels(PORTRAIT_PIXELS, 10)), "grey", max_edge=100)
    assert result.height == 100
    assert contains_point(result.subject, 1400, 1260)


def test_mediapipe_landmarks_match_dlib_result_without_dlib_model(collections_directory, portrait_client, monkeypatch):
    dlib_result = portrait_client.portrait(encode_image(PORTRAIT_PIXELS), "studio").image
    monkeypatch.setattr("tinct_portrait.face.landmarks._DLIB_PREDICTOR", None)
    with tinct_embedded.connect(collections=collections_directory, landmarks="mediapipe") as client:
        assert 0 < compute_delta_e(client.portrait(encode_image(PORTRAIT_PIXELS), "studio").image, dlib_result) < 2
