"""The argument types that `tinct.Client` accepts."""

import io
import json

import pytest

from tinct import Client, TinctError


def test_recipe_as_dict_or_file_object_matches_text(client, photo, recipe):
    text = recipe.read_text()
    expected = client.apply(photo, recipe=text).image
    for source in json.loads(text), io.StringIO(text), io.BytesIO(text.encode()):
        assert client.apply(photo, recipe=source).image == expected
    assert client.lut(json.loads(text), size=2) == client.lut(text, size=2)


def test_photo_and_reference_as_file_objects_match_bytes(client, photo, portrait):
    stream = io.BytesIO(photo)
    assert client.apply(stream, reference=io.BytesIO(portrait)).image == client.apply(photo, reference=portrait).image
    assert not stream.closed


def test_file_object_is_read_only_to_the_size_limit():
    stream = io.BytesIO(bytes(5000))
    with pytest.raises(TinctError) as caught:
        Client(object(), max_bytes=1000).suggest(stream)
    assert (caught.value.reason, stream.tell()) == ("PHOTO_TOO_LARGE", 1001)


@pytest.mark.parametrize(
    "arguments",
    [
        {"photo": None},
        {"photo": 3},
        {"photo": io.StringIO("text")},
        {"recipe": [1]},
        {"recipe": {"version": 1, "curve_width": object()}},
        {"recipe": None, "reference": 3.5},
        {"timeout": "5"},
        {"format": ["png"]},
    ],
)
def test_wrong_type_is_an_invalid_field(client, photo, recipe, arguments):
    with pytest.raises(TinctError) as caught:
        client.apply(**{"photo": photo, "recipe": recipe} | arguments)
    assert caught.value.reason == "INVALID_FIELD"
