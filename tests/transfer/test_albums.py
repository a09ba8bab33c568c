"""Looks for a set of photos."""

from dataclasses import replace
from unittest.mock import Mock

import imagecodecs
import pytest

import tinct_embedded
from tests.support import images
from tests.support.images import compute_delta_e, decode_image, encode_image
from tests.support.known_grades import CAPTURE_SETTINGS, measure_spread, simulate_capture
from tinct import Reason, TinctError
from tinct.photo import Limits
from tinct.rpc.call_context import CallContext
from tinct_transfer import album_exchange
from tinct_transfer.decoding import map_photo_files

BRACKET = [encode_image(simulate_capture(images.chelsea()[::3, ::3], *settings)) for settings in CAPTURE_SETTINGS]
SCENES = [encode_image(pixels[::3, ::3]) for pixels in (images.coffee(), images.rocket(), images.chelsea())]


@pytest.fixture(scope="module")
def bracket_looks(client):
    return client.suggest_album(BRACKET, format="png")


def test_album_has_five_styles_with_recipe_for_each_photo(client, bracket_looks):
    assert len({look.style_id for look in bracket_looks}) == 5
    for look in bracket_looks:
        assert [(preview.style_id, preview.name) for preview in look.previews] == [(look.style_id, look.name)] * 4
    for photo, preview in zip(BRACKET, bracket_looks[1].previews, strict=True):
        assert client.apply(photo, recipe=preview.recipe, format="png").image == preview.image


def test_album_look_halves_spread_of_one_scene(bracket_looks):
    for look in bracket_looks:
        assert measure_spread([preview.image for preview in look.previews]) < measure_spread(BRACKET) / 2


def test_album_look_halves_spread_of_shifted_framings(client):
    captures = [decode_image(photo) for photo in BRACKET]
    photos = [encode_image(pixels[:, 8 * index : 120 + 8 * index]) for index, pixels in enumerate(captures)]
    [look] = client.suggest_album(photos, 1)
    results = [
        client.apply(photo, recipe=entry.recipe).image for photo, entry in zip(BRACKET, look.previews, strict=True)
    ]
    assert measure_spread(results) < measure_spread(BRACKET) / 2


def test_album_of_different_scenes_keeps_their_colours(client):
    [look] = client.suggest_album(SCENES, 1)
    for photo, preview in zip(SCENES, look.previews, strict=True):
        assert compute_delta_e(preview.image, client.apply(photo, style=look.style_id).image) < 4


def test_plan_gives_later_photo_same_looks(client, bracket_looks):
    plan = client.plan_album(BRACKET)
    assert plan == bracket_looks[0].plan
    later_looks = client.suggest_album([BRACKET[2]], plan=plan, format="png")
    assert [look.previews[0].image for look in later_looks] == [look.previews[2].image for look in bracket_looks]


def test_photos_that_are_not_retained_give_same_looks(client, bracket_looks, monkeypatch):
    monkeypatch.setattr("tinct_transfer.album_exchange.MAX_RETAINED_PIXELS", 0)
    assert client.suggest_album(BRACKET, format="png") == bracket_looks


def test_album_applies_tags_exclusions_and_correct(client, bracket_looks):
    shown_id = bracket_looks[-1].style_id
    [look] = client.suggest_album(BRACKET[:2], 1, tags=["black-and-white"], exclude=[shown_id], correct=False)
    assert "black-and-white" in look.tags
    assert look.style_id != shown_id
    assert look.previews[0].recipe == client.apply(BRACKET[0], style=look.style_id, correct=False).recipe


@pytest.mark.parametrize(
    ("photos", "keywords", "expected_message"),
    [
        ([], {}, "photos must have from 1 to 100 photos, not 0"),
        (SCENES[:1] * 101, {}, "not 101"),
        ([SCENES[0], SCENES[1][:900]], {}, r"^photos\[1\]: "),
        (SCENES, {"count": 21}, "count must be from 1 to 20"),
        (SCENES, {"method": "paper"}, "must be natural"),
        (SCENES, {"tags": ["unknown"]}, "tags has 'unknown'"),
        (SCENES, {"plan": "text"}, "plan must be"),
    ],
)
def test_invalid_album_is_rejected(client, photos, keywords, expected_message):
    with pytest.raises(TinctError, match=expected_message):
        client.suggest_album(photos, **keywords)


@pytest.mark.parametrize(
    ("suffix", "expected_message"),
    [(b"\x12\x00", "plan.anchors must each have"), (b"\x0a\x01x", "no style has the id")],
)
def test_altered_plan_is_rejected(client, bracket_looks, suffix, expected_message):
    plan = bracket_looks[0].plan
    with pytest.raises(TinctError, match=expected_message):
        client.suggest_album(BRACKET[:1], plan=replace(plan, data=plan.data + suffix))


def test_album_over_twice_byte_limit_is_rejected():
    with tinct_embedded.connect(limits=Limits(max_bytes=len(SCENES[0]))) as client, pytest.raises(TinctError) as raised:
        client.suggest_album(SCENES[:1] * 3)
    assert (raised.value.reason, raised.value.metadata["limit"]) == (Reason.PHOTO_TOO_LARGE, str(2 * len(SCENES[0])))


def test_deadline_is_not_attributed_to_a_photo():
    with pytest.raises(TinctError) as raised:
        map_photo_files(lambda _: CallContext(deadline=0).check_active(), [("photos[0]", SCENES[0])], Limits())
    assert (raised.value.reason, raised.value.metadata) == (Reason.DEADLINE_EXCEEDED, {})


def test_album_keeps_16_bits_of_photos_that_exceed_retained_memory(client, monkeypatch):
    samples = images.coffee()[::4, ::4].astype("u2") * 257
    photos = [imagecodecs.png_encode(samples)] * 2
    keywords = {"colour_space": "source", "format": "png"}
    expected = client.suggest_album(photos, 1, **keywords)
    assert imagecodecs.png_decode(expected[0].previews[0].image).dtype == "u2"
    decode_photo = Mock(wraps=album_exchange.decode_request_photo)
    monkeypatch.setattr(album_exchange, "decode_request_photo", decode_photo)
    monkeypatch.setattr(album_exchange, "MAX_RETAINED_PIXELS", 2 * samples[..., 0].size)  # fits both at 8 bits
    assert (client.suggest_album(photos, 1, **keywords), decode_photo.call_count) == (expected, 4)
