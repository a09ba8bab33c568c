import json
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
import pytest

import tinct
from tests.support.images import coffee, compute_delta_e, decode_image, encode_image, load_grace_hopper

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("method", ["natural", "paper"])
def test_apply_with_recipe_or_style_id_reproduces_suggested_look(client, method):
    photo = encode_image(load_grace_hopper() // 2)
    for look in client.suggest(photo, method=method):
        reapplied = client.apply(photo, recipe=look.recipe)
        assert (reapplied.image, reapplied.recipe) == (look.image, look.recipe)
        assert compute_delta_e(client.apply(photo, style=look.style_id, method=method).image, look.image) < 0.5


@pytest.mark.parametrize("strength", [1, 0.5])
def test_cube_file_rendered_by_opencolorio_matches_look(client, tmp_path, strength):
    photo = encode_image(coffee() // 2)
    for look_index, look in enumerate(client.suggest(photo, format="png", strength=strength, count=3)):
        assert json.loads(look.recipe)["correction"]["exposure_stops"] > 0.5
        path = tmp_path / f"{look_index}.cube"
        path.write_text(client.lut(look.recipe, strength=strength))
        pixels = decode_image(photo).astype(np.float32) / 255
        processor = ocio.Config.CreateRaw().getProcessor(ocio.FileTransform(str(path)))
        processor.getDefaultCPUProcessor().applyRGB(pixels)
        assert compute_delta_e(pixels, look.image) < 1


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("version", 3),
        ("grade", {}),
        ("curve_width", 0),
        ("curve_midpoint", "NaN"),
        ("input_white", 0),
        ("output_black", None),
        ("method", None),
        ("chroma_matrix", [1, 0, 0]),
        ("chroma_offset", [0, "Infinity"]),
    ],
)
def test_apply_invalid_recipe_raises_error_naming_field(client, photo, field, value):
    recipe = json.loads((FIXTURES / "natural-v1.json").read_text()) | {field: value}
    with pytest.raises(tinct.TinctError, match=field) as error_info:
        client.apply(photo, recipe=json.dumps(recipe))
    assert error_info.value.reason == "INVALID_FIELD"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("method", "METHOD_PAPER"),
        ("curve_width", 1),
        ("correction.red_gain", 0),
        ("correction.exposure_stops", None),
        ("grade.vibrance", "NaN"),
        ("grade.tints", [0, 0]),
        ("grade.chroma_gains", [-1] * 8),
        ("grade.tone_curve", [1] + [0.5] * 16),
    ],
)
def test_apply_invalid_format_2_recipe_raises_error_naming_field(client, photo, path, value):
    recipe = json.loads((FIXTURES / "natural-v2.json").read_text())
    parent, _, name = path.rpartition(".")
    (recipe[parent] if parent else recipe)[name] = value
    with pytest.raises(tinct.TinctError, match=f"recipe.{path}"):
        client.apply(photo, recipe=recipe)


@pytest.mark.parametrize("name", ["natural-v1", "paper-v1", "natural-v2", "table-v2"])
def test_apply_stored_recipe_matches_stored_pixels(client, name):
    look = client.apply(FIXTURES / "colours.png", recipe=FIXTURES / f"{name}.json", format="png")
    expected = decode_image((FIXTURES / f"{name}.png").read_bytes())
    assert np.abs(decode_image(look.image).astype(int) - expected).max() <= 1  # rounding differs between CPUs
