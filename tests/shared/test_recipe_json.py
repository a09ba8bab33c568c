"""Serialisation and parsing of recipe JSON."""

import json

import pytest

from tinct import TinctError
from tinct.rpc import recipe_json
from tinct.v1.look_pb2 import Recipe

RECIPE = Recipe(version=1, method="METHOD_PAPER", input_black=0, curve_width=0.1 + 0.2, chroma_offset=[1 / 3, -1e-300])
TEXT = recipe_json.serialise_recipe(RECIPE)


def test_serialised_recipe_round_trips_exactly():
    assert recipe_json.parse_recipe(TEXT) == RECIPE
    assert json.loads(TEXT)["input_black"] == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parse_recipe_accepts_reformatted_and_reencoded_text(encoding):
    data = json.dumps(json.loads(TEXT), indent="\t", sort_keys=True).replace("\n", "\r\n").encode(encoding)
    assert recipe_json.parse_recipe(data) == RECIPE


@pytest.mark.parametrize(
    "text",
    [f"```json\n{TEXT}```\n", f'// "warm"\n{TEXT}', f"# warm\n{TEXT}", TEXT.replace("\n}", ", /* last\n field */\n}")],
    ids=["fence", "line-comment", "hash-comment", "trailing-comma"],
)
def test_parse_recipe_ignores_comments_fences_and_trailing_commas(text):
    assert recipe_json.parse_recipe(text) == RECIPE


def test_parse_recipe_accepts_quoted_numbers():
    assert recipe_json.parse_recipe(json.dumps(json.loads(TEXT, parse_int=str, parse_float=str))) == RECIPE


def test_parse_recipe_accepts_byte_order_mark():
    assert recipe_json.parse_recipe("\ufeff" + TEXT) == RECIPE


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "not JSON"),
        (b"\xff\xd8\xff\xe0", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "version"),
        ("{}", "version"),
        ('{"version": 3, "new_field": 1}', "recipe.version must be 1 or 2, not 3"),
        ('{"version": 1, "curve_widht": 1}', "curve_widht"),
        ('{"version": 1, "curve_width": "steep"}', "curve_width"),
        ('{"version": 1, "curve_width": NaN}', "curve_width"),
        ('{"version": 1, "curve_width": 1e999}', "curve_width"),
        ('{"version": 1, "curve_width": null}', "curve_width is null"),
        ('{"version": 1, "chroma_matrix": 3}', "chroma_matrix"),
        ('{"version": 1, "method": ["x"]}', "method"),
    ],
    ids=lambda value: value[:40],
)
def test_parse_recipe_rejects_malformed_text_with_one_line_message(text, expected_message):
    with pytest.raises(TinctError, match=expected_message) as raised:
        recipe_json.parse_recipe(text)
    assert raised.value.reason == "INVALID_FIELD"
    assert "\n" not in raised.value.message
