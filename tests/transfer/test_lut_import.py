"""Recipes from .cube files and Hald images."""

import json

import cv2
import numpy as np
import pytest

from tests.support import images, known_grades
from tests.support.images import compute_delta_e, decode_image, encode_image
from tests.support.known_grades import apply_grade, create_nodes, cross_curves, format_cube, format_rows, split_tone
from tinct import Reason, TinctError

PIXELS = images.coffee()[::4, ::4]
CUBE = format_cube(cross_curves, 3)
CURVE_ROWS = format_rows(np.linspace(0, 1, 1024)[:, None] ** [0.7, 1, 1.4])
NODE_ROWS = format_rows(split_tone(create_nodes(9)))


def render_lut(client, lut, pixels=PIXELS, **options):
    recipe = client.create_recipe(lut=lut)
    return decode_image(client.apply(encode_image(pixels, "PNG"), recipe=recipe, format="png", **options).image)


@pytest.mark.parametrize(
    "text",
    [
        *(pytest.param(format_cube(split_tone, size), id=f"size-{size}") for size in (2, 13, 34)),
        pytest.param(f"LUT_1D_SIZE 1024\n{CURVE_ROWS}", id="1d"),
        pytest.param(f"LUT_3D_SIZE 9\nDOMAIN_MIN 0.1 0 -0.2\nDOMAIN_MAX 0.9 1 1.5\n{NODE_ROWS}", id="domain"),
        pytest.param(f"LUT_3D_SIZE 9\nLUT_3D_INPUT_RANGE 0 1.25\n{NODE_ROWS}", id="input-range"),
        pytest.param(f"LUT_1D_SIZE 1024\nLUT_3D_SIZE 9\n{CURVE_ROWS}{NODE_ROWS}", id="shaper"),
        pytest.param(f"LUT_3D_SIZE 2\n{format_rows(1.6 * create_nodes(2) - 0.3)}", id="outputs-beyond-1"),
    ],
)
def test_cube_file_renders_as_in_opencolorio(client, tmp_path, text):
    (path := tmp_path / "look.cube").write_text(text)
    assert compute_delta_e(render_lut(client, path), known_grades.apply_cube_file(path, PIXELS)) < 0.6


@pytest.mark.parametrize(
    "data",
    [
        CUBE.replace("\n", "\r\n").encode("utf-8-sig"),
        CUBE.replace("\n", "\r").encode(),
        CUBE.encode("utf-16"),
        ("# Créé par un éditeur\n" + CUBE.replace('"test"', '"Été #2"')).encode("cp1252"),
        CUBE.replace(" ", "\t").replace("\n", "  # row\n\n").lower().encode(),
        CUBE.replace(".", ",").encode(),
        CUBE.rstrip().encode(),
        CUBE,
    ],
)
def test_cube_file_variants_give_one_recipe(client, data):
    assert client.create_recipe(lut=data) == client.create_recipe(lut=CUBE.encode())


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("".join(CUBE.splitlines(keepends=True)[:20]), "line 20: the file ends after 18 of 27 rows"),
        (CUBE[:-10], "line 29: expected three numbers"),
        ("LUT_1D_SIZE 3\n0.0 0.0 0.0\n,,\n1 1 1", "line 3: expected three numbers"),
        ("LUT_3D_SIZE 2\n" + "0.5 0.5 0.5\n" * 7 + ",,", "line 9: expected three numbers"),
        pytest.param(f"LUT_1D_SIZE 2\n0 0 0\n1 1 1.{'0' * 1000}", "line 3: expected three numbers", id="long-row"),
        (CUBE + "0 0 0\n", "line 30: expected the end of the file"),
        (CUBE.replace("0.500000", "nan", 1), "line 4: expected three numbers"),
        (CUBE.replace("SIZE 3", "SIZE 129"), "line 2: LUT_3D_SIZE must be from 2 to 65, not '129'"),
        (f"LUT_3D_SIZE 2\n{format_rows(1023 * create_nodes(2))}", "line 3: expected values in which 1 is white"),
        ("DOMAIN_MAX 1 0 1\n" + CUBE, "each maximum must exceed its minimum"),
        ("DOMAIN_MAX 1 1\n" + CUBE, "line 1: DOMAIN_MAX must have 3 numbers"),
        ("", "neither an image nor a .cube file"),
        pytest.param(CUBE + " " * (32 << 20), "the limit for a .cube file is 33,554,432", id="oversized"),
    ],
)
def test_invalid_cube_file_error_names_line_or_limit(client, text, expected_message):
    with pytest.raises(TinctError, match=expected_message) as raised:
        client.create_recipe(lut=text.encode())
    assert (raised.value.reason, raised.value.metadata["field"]) == (Reason.INVALID_FIELD, "lut")


def create_hald(level):
    size = level**2
    nodes = np.moveaxis(np.indices((size,) * 3)[::-1], 0, -1) / (size - 1)
    return known_grades.quantise(split_tone(nodes)).reshape(level**3, level**3, 3)


@pytest.mark.parametrize(("level", "format"), [(4, "PNG"), (8, "JPEG"), (9, "TIFF")])
def test_hald_image_reproduces_grade(client, level, format):
    data = encode_image(
        create_hald(level), format, **({"quality": 98, "subsampling": 0} if format == "JPEG" else {"quality": None})
    )
    assert compute_delta_e(render_lut(client, data), apply_grade(split_tone, PIXELS)) < 1


def test_hald_image_with_subsampled_chroma_is_rejected(client):
    with pytest.raises(TinctError, match="export it as PNG or TIFF"):
        client.create_recipe(lut=encode_image(create_hald(8), subsampling=2))


def test_tiled_lookup_image_reproduces_grade(client):
    tiled = create_hald(4).reshape(4, 4, 16, 16, 3).swapaxes(1, 2).reshape(64, 64, 3)
    assert compute_delta_e(render_lut(client, encode_image(tiled, "PNG")), apply_grade(split_tone, PIXELS)) < 1


@pytest.mark.parametrize(
    "pixels", [images.astronaut(), cv2.GaussianBlur(images.astronaut(), (0, 0), 90), create_hald(4)[:60]]
)
def test_other_image_is_rejected_as_lut(client, pixels):
    with pytest.raises(TinctError, match="Hald image"):
        client.create_recipe(lut=encode_image(pixels))


def test_table_recipe_is_exact_on_face_and_blends_by_strength(client):
    pixels, darkening = images.astronaut()[:256, 128:384], format_cube(lambda rgb: 0.3 * rgb, 2)
    assert np.abs(render_lut(client, darkening, pixels) - 0.3 * pixels).max() <= 1
    assert np.abs(render_lut(client, darkening, pixels, strength=0.5) - 0.65 * pixels).max() <= 1.5


def test_exported_cube_imports_as_same_look(client, photo):
    recipe = client.suggest(photo, 2, max_edge=64)[1].recipe
    expected = client.apply(encode_image(PIXELS, "PNG"), recipe=recipe, format="png").image
    imported = client.create_recipe(lut=client.lut(recipe))
    assert compute_delta_e(render_lut(client, client.lut(imported)), expected) < 0.5


@pytest.mark.parametrize(
    ("change", "field"), [({"size": 4}, "values"), ({"size": 66}, "size"), ({"values": ""}, "values")]
)
def test_invalid_recipe_table_is_rejected(client, photo, change, field):
    recipe = json.loads(client.create_recipe(lut=CUBE))
    recipe["table"] |= change
    with pytest.raises(TinctError, match=f"recipe.table.{field} must be"):
        client.apply(photo, recipe=recipe)


@pytest.mark.parametrize("fields", [(), ("before",), ("lut", "before", "after")])
def test_create_recipe_requires_one_source(client, photo, fields):
    with pytest.raises(TinctError, match="either lut, or both before and after"):
        client.create_recipe(**dict.fromkeys(fields, photo))
