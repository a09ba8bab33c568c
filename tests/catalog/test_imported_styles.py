"""Catalogs with LUTs and recipes, `--extend`, and the boost column."""

import re

import numpy as np
import pytest

import tinct_embedded
from tests.support import images
from tests.support.images import compute_delta_e, encode_image
from tests.support.known_grades import apply_grade, create_nodes, cross_curves, format_cube, quantise, split_tone
from tinct import TinctError
from tinct.rpc.call_context import CallContext
from tinct.v1.selector_pb2 import ShortlistRequest
from tinct_catalog.styles.csv_overrides import read_overrides
from tinct_cli.main import run_command
from tinct_selector.catalog import DEFAULT_CATALOG, read_catalog
from tinct_selector.service import SelectorService

PIXELS = images.coffee()[::4, ::4]
PHOTO = encode_image(PIXELS, "PNG")


def build_catalog(directory, *arguments):
    path = directory.with_suffix(".catalog")
    assert run_command(["catalog", "build", f"--styles={directory}", f"--output={path}", *arguments]) == 0
    return path


@pytest.fixture(scope="module")
def pack_catalog(client, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pack")
    (directory / "cross_process.cube").write_text(format_cube(cross_curves, 17))
    (directory / "green.cube").write_text(format_cube(lambda rgb: rgb * [0.6, 1, 0.6], 2))
    (directory / "dark.cube").write_text(format_cube(lambda rgb: 0.6 * rgb, 2))
    (directory / "grey.json").write_text(
        client.create_recipe(lut=format_cube(lambda rgb: rgb @ np.eye(3)[[1] * 3].T, 2))
    )
    (directory / "split.png").write_bytes(
        encode_image(quantise(split_tone(create_nodes(16))).reshape(64, 64, 3), "PNG")
    )
    (directory / "saved.json").write_text(client.suggest(PHOTO, 1)[0].recipe)
    (directory / "square.jpg").write_bytes(encode_image(images.astronaut()))
    (directory / "styles.csv").write_text("file,boost\ngreen.cube,8\ndark,8\nsplit.png,50\n")
    return build_catalog(directory, "--extend=default")


@pytest.fixture(scope="module")
def pack_client(pack_catalog):
    with tinct_embedded.connect(pack_catalog) as client:
        yield client


def test_extended_catalog_has_default_and_imported_styles(client, pack_client):
    imported = {style.id: style for style in pack_client.styles(["imported"])}
    assert imported.keys() == {"cross_process", "green", "dark", "grey", "split", "saved"}
    assert imported["cross_process"].name == "Cross Process"
    assert "black-and-white" in imported["grey"].tags
    assert {style.id for style in set(pack_client.styles()) ^ set(client.styles())} == {*imported, "square"}


@pytest.mark.parametrize(("style", "grade"), [("cross_process", cross_curves), ("split", split_tone)])
def test_imported_style_without_correction_equals_lut(pack_client, style, grade):
    look = pack_client.apply(PHOTO, style=style, correct=False, format="png")
    assert compute_delta_e(look.image, apply_grade(grade, PIXELS)) < 1


def test_suggestions_render_complete_table(pack_client):
    [look] = [look for look in pack_client.suggest(PHOTO) if look.style_id == "split"]
    assert look.recipe == pack_client.apply(PHOTO, style="split").recipe
    [album_look] = [look for look in pack_client.suggest_album([PHOTO]) if look.style_id == "split"]
    assert compute_delta_e(album_look.previews[0].image, look.image) < 0.3
    assert len(album_look.previews[0].recipe) == pytest.approx(len(look.recipe), abs=100)


def test_promoted_lut_that_harms_face_is_not_suggested(pack_client, portrait):
    assert not {"green", "dark"} & {look.style_id for look in pack_client.suggest(portrait, max_edge=64)}


def test_shortlist_has_coarse_tables(pack_catalog):
    shortlist = SelectorService([pack_catalog]).shortlist(ShortlistRequest(include_presets=True), CallContext())
    assert {style.id for style in shortlist.styles if style.has_coarse_table} == {"cross_process", "split"}
    assert len(shortlist.styles) == 128
    assert shortlist.ByteSize() < 150_000


def test_boost_promotes_and_demotes_default_styles(client, tmp_path):
    first_id = client.suggest(PHOTO)[0].style_id
    unpopular_id = client.styles(["warm"])[-1].id
    (directory := tmp_path / "styles").mkdir()
    (directory / "styles.csv").write_text(f"file,boost\n{first_id},0.1\n{unpopular_id},100\n")
    with tinct_embedded.connect(build_catalog(directory, "--extend=default")) as boosted_client:
        style_ids = [look.style_id for look in boosted_client.suggest(PHOTO)]
    assert unpopular_id in style_ids
    assert first_id not in style_ids


def test_extending_again_replaces_style_and_keeps_other_tables(pack_catalog, tmp_path):
    (directory := tmp_path / "styles").mkdir()
    (directory / "dark.cube").write_text(format_cube(lambda rgb: 0.8 * rgb, 3))
    catalog = read_catalog(build_catalog(directory, f"--extend={pack_catalog}"))
    sizes = {catalog.labels[index].id: table.size for index, table in catalog.tables.items()}
    assert sizes == {"cross_process": 17, "green": 2, "grey": 2, "split": 16, "dark": 3}
    assert len(catalog.labels) == len(read_catalog(DEFAULT_CATALOG).labels) + 7


def test_renaming_inherited_style_keeps_its_boost(pack_catalog, tmp_path):
    (directory := tmp_path / "styles").mkdir()
    (directory / "styles.csv").write_text("file,name,boost\ngreen,Moss,\n")
    labels = read_catalog(build_catalog(directory, f"--extend={pack_catalog}")).labels
    assert [(label.name, label.boost) for label in labels if label.id == "green"] == [("Moss", 8)]


def test_catalog_of_only_luts_suggests_them(tmp_path):
    (directory := tmp_path / "styles").mkdir()
    (directory / "split.cube").write_text(format_cube(split_tone, 5))
    with tinct_embedded.connect(build_catalog(directory)) as client:
        assert [look.style_id for look in client.suggest(PHOTO)] == ["split"]


@pytest.mark.parametrize(("cell", "expected"), [("", None), ("2", 2), ("0,5", 0.5), ("150 %", 1.5), ("3x", 3)])
def test_boost_cell_is_parsed(tmp_path, cell, expected):
    (tmp_path / "styles.csv").write_text(f"file;boost\na.jpg;{cell}\n")
    assert read_overrides(tmp_path / "styles.csv", {"a.jpg": "a"})["a"].boost == expected


@pytest.mark.parametrize("cell", ["0", "-1", "1000", "high", "nan"])
def test_invalid_boost_error_names_line(tmp_path, cell):
    (tmp_path / "styles.csv").write_text(f"file,boost\na.jpg,{cell}\n")
    with pytest.raises(TinctError, match=re.escape("line 2: boost must be a factor from 0.01 to 100")):
        read_overrides(tmp_path / "styles.csv", {"a.jpg": "a"})
