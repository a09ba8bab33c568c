"""The correction, presets, selection and recipe negotiation, through the client."""

import json

import cv2
import numpy as np
import pytest

import tinct
from tests.support.images import (
    astronaut,
    chelsea,
    coffee,
    compute_delta_e,
    convert_to_lab,
    decode_image,
    encode_image,
    rocket,
)
from tests.support.look_measures import is_duller
from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.imaging.exemplar_grade import measure_grade
from tinct.photo import read_photo
from tinct.rpc.call_context import CallContext
from tinct.v1 import gateway_pb2
from tinct_catalog.styles.name_generation import COOL_WORDS, WARM_WORDS
from tinct_transfer.fitting.photo_analysis import analyse_photo

NO_CORRECTION = {"black_offset": 0, "red_gain": 1, "blue_gain": 1, "exposure_stops": 0, "shadow_lift_stops": 0}


@pytest.fixture(scope="module")
def dark_photo():
    return encode_image((coffee() * 0.6).astype(np.uint8))


def test_auto_repairs_dark_photo_and_correct_false_leaves_it(client, dark_photo):
    look = client.apply(dark_photo, style="auto")
    assert (look.style_id, look.name) == ("auto", "Auto")
    assert compute_delta_e(look.image, coffee()) < 0.5 * compute_delta_e(dark_photo, coffee())
    assert compute_delta_e(client.apply(dark_photo, style="auto", correct=False, format="png").image, dark_photo) < 0.3


def test_correct_false_omits_correction_from_suggest_and_apply(client, dark_photo):
    looks = [*client.suggest(dark_photo, correct=False), client.apply(dark_photo, style="preset-vivid", correct=False)]
    assert [json.loads(look.recipe)["correction"] for look in looks] == [NO_CORRECTION] * 6
    assert json.loads(client.suggest(dark_photo)[0].recipe)["correction"]["exposure_stops"] > 0.5


@pytest.mark.parametrize("options", [{"method": "paper"}, {"max_recipe_version": 1}])
def test_auto_without_recipe_version_2_is_rejected(client, photo, options):
    with pytest.raises(tinct.TinctError, match="style_id is 'auto', which requires"):
        client.apply(photo, style="auto", **options)


def test_request_without_recipe_version_gets_version_1_and_no_presets(client, dark_photo):
    gateway = client._gateway
    responses = list(gateway.suggest_looks(gateway_pb2.SuggestLooksRequest(photo=dark_photo), CallContext()))
    styles = gateway.list_styles(gateway_pb2.ListStylesRequest(), CallContext()).styles
    assert len(responses) == 5
    assert not any(style.is_preset for style in styles)
    for look in (response.look for response in responses):
        assert (look.recipe.version, look.style_id.startswith("preset-")) == (1, False)
        assert max(field.number for field, _ in look.recipe.ListFields()) == 11  # the last field of release 1.0
        reapplied = gateway.apply_look(
            gateway_pb2.ApplyLookRequest(photo=dark_photo, recipe=look.recipe), CallContext()
        )
        assert reapplied.look.image.data == look.image.data


def test_recipe_version_is_lower_of_caller_and_server(client, photo):
    looks = [client.apply(photo, style="preset-vivid", max_recipe_version=limit, max_edge=32) for limit in (1, 2, 9)]
    assert [json.loads(look.recipe)["version"] for look in looks] == [1, 2, 2]
    with pytest.raises(tinct.TinctError, match="max_recipe_version"):
        client.suggest(photo, max_recipe_version=0)


@pytest.mark.parametrize("load_photo", [astronaut, chelsea, coffee, rocket])
def test_first_look_and_three_of_five_are_not_duller(client, load_photo):
    input_lab = convert_to_lab(load_photo()[::3, ::3]).reshape(-1, 3)
    renders = [decode_image(look.image)[::3, ::3] for look in client.suggest(encode_image(load_photo()))]
    duller_flags = [is_duller(input_lab, convert_to_lab(render).reshape(-1, 3)) for render in renders]
    assert not duller_flags[0]
    assert sum(duller_flags) <= 2


def test_second_page_repeats_no_look(client, portrait):
    first_page = client.suggest(portrait, max_edge=96)
    second_page = client.suggest(portrait, max_edge=96, exclude=[look.style_id for look in first_page])
    assert min(compute_delta_e(new.image, shown.image) for new in second_page for shown in first_page) > 4


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_suggested_recipes_do_not_depend_on_max_edge(client, format):
    options = {"quality": 90} if format == "JPEG" else {"quality": None}
    photo = encode_image(cv2.resize(astronaut(), (2100, 2100)), format, **options)
    pages = {max_edge: client.suggest(photo, max_edge=max_edge) for max_edge in (200, 1024, 0)}
    assert len({tuple(look.recipe for look in page) for page in pages.values()}) == 1
    for max_edge, (look, *_) in pages.items():
        assert client.apply(photo, recipe=look.recipe, max_edge=max_edge).image == look.image


def test_presets_keep_skin_hue_without_detected_face(client):
    skin_colours = np.uint8([(236, 205, 190), (214, 170, 145), (190, 165, 155), (150, 105, 80), (85, 58, 45)])
    scene = rocket()[::4, ::4].copy()
    scene[0, :5] = skin_colours
    photo = encode_image(scene, "PNG")
    presets = [style for style in client.styles() if style.id.startswith("preset-")]
    assert len(presets) >= 40
    for style in presets:
        look = client.apply(photo, style=style.id, correct=False, format="png")
        _, a, b = convert_to_lab(look.image)[0, :5].T
        hues = np.degrees(np.arctan2(b, a))
        assert ((np.hypot(a, b) < 6) | ((hues > 20) & (hues < 85))).all(), style.id


def test_name_of_exemplar_agrees_with_warmth_of_result(client):
    photo = encode_image(np.linspace(60, 200, 64).astype(np.uint8)[None, :, None].repeat(3, axis=2), "PNG")
    for words, sign in (WARM_WORDS, 1), (COOL_WORDS, -1):
        styles = [style for style in client.styles() if style.name.split()[-1] in words.split()]
        for style in [style for style in styles if not style.id.startswith("preset-")][:10]:
            look = client.apply(photo, style=style.id, format="png")
            assert sign * convert_to_lab(look.image)[..., 2].mean() > 0, style.name


def test_exemplar_grade_has_separate_shadow_and_highlight_tints():
    lab = convert_pixels_to_lab(astronaut()[::4, ::4]).reshape(3, -1)
    plain_tints = measure_grade(lab).tints
    lab[2] += 24 * (lab[0] - 0.5)
    shadow_change, _, highlight_change = (measure_grade(lab).tints - plain_tints)[:, 1]
    assert highlight_change - shadow_change > 4


def test_analysis_finds_face_too_small_for_thumbnail():
    scene = cv2.resize(rocket(), (1024, 683))
    scene[200:360, 100:260] = cv2.resize(astronaut()[20:220, 130:330], (160, 160), interpolation=cv2.INTER_AREA)
    analysis = analyse_photo(read_photo(encode_image(scene)), is_natural=True)
    assert not analysis.prominent_faces
    assert [face.centre for face in analysis.faces] == [pytest.approx((0.17, 0.42), abs=0.03)]
