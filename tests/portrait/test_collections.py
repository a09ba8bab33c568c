"""Building, listing and loading collections, through the library and the CLI."""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tinct_embedded
from tests.support.images import coffee, convert_to_lab, encode_image
from tests.support.portrait_images import CHEEKS, PORTRAIT_PIXELS, STUDIO_DIRECTORY, WALL, compute_median_lab
from tinct import TinctError
from tinct.photo import Limits
from tinct.rpc.call_context import CallContext
from tinct.v1.portrait_pb2 import FindCollectionsRequest
from tinct_cli.main import run_command
from tinct_portrait.collection.file_format import read_collection
from tinct_portrait.collection.registry import CollectionRegistry
from tinct_portrait.service import PortraitService

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "fixtures"
BUILT_IN_NAMES = ["studio-dark", "studio-light", "studio-mono", "studio-white"]


def run_cli(*arguments):
    return run_command([str(argument) for argument in arguments])


def extract_fixture(version, path):
    path.write_bytes(lzma.decompress((FIXTURES_DIRECTORY / f"collection-v{version}.collection.xz").read_bytes()))
    return path


@pytest.mark.parametrize("version", [1, 2])
def test_released_collection_format_loads_and_renders(tmp_path, version):
    extract_fixture(version, tmp_path / "old.collection")
    with tinct_embedded.connect(collections=tmp_path) as client:
        listed = client.collections()[0]
        result = client.portrait(encode_image(PORTRAIT_PIXELS), "old").image
    assert (listed.name, listed.exemplar_count, listed.monochrome) == ("old", 1, False)
    assert np.linalg.norm(compute_median_lab(result, WALL) - (22, -2, -7)) < 6  # the slate backdrop
    assert abs(compute_median_lab(result, CHEEKS)[0] - compute_median_lab(PORTRAIT_PIXELS, CHEEKS)[0]) < 8


def test_migrated_style_matches_style_of_same_exemplar_in_version_2(tmp_path):
    migrated, built = (read_collection(extract_fixture(version, tmp_path / "a")).style.target for version in (1, 2))
    assert migrated.light[:2] == pytest.approx(built.light[:2], abs=0.25)  # across and down the face
    assert migrated.band_contrasts == pytest.approx(built.band_contrasts, rel=0.3)
    assert migrated.highlight_lightness == pytest.approx(built.highlight_lightness, abs=0.04)


def test_installed_collection_overrides_built_in_collection(collections_directory):
    registry = CollectionRegistry({"studio-light": collections_directory / "grey.collection"}, "dlib", Limits())
    assert registry.get_collection("studio-light").exemplar_count == 1
    assert registry.list_names() == BUILT_IN_NAMES


def test_collections_are_listed_by_name(portrait_client):
    listed = [
        (collection.name, collection.exemplar_count, collection.monochrome)
        for collection in portrait_client.collections()
    ]
    assert listed[:4] == [("grey", 1, True), ("lit-from-right", 1, False), ("sepia", 1, True), ("studio", 2, False)]
    assert listed[4:] == [(name, 0, name == "studio-mono") for name in BUILT_IN_NAMES]


@pytest.mark.parametrize("name", ["nowhere", "../studio", str(STUDIO_DIRECTORY)])
def test_portrait_rejects_unknown_name_or_path_as_collection(portrait_client, name):
    with pytest.raises(TinctError, match="there are: grey, ") as error_info:
        portrait_client.portrait(encode_image(PORTRAIT_PIXELS), name)
    assert error_info.value.reason == "COLLECTION_NOT_FOUND"


def test_warm_up_succeeds_with_and_without_collections(collections_directory):
    for collections, expected_count in (None, 4), (collections_directory, 8):
        service = PortraitService(collections)
        service.warm_up()
        assert len(service.find_collections(FindCollectionsRequest(), CallContext()).collections) == expected_count


@pytest.mark.parametrize(
    ("corrupt_data", "expected_message"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-4] + (3).to_bytes(4, "little"), "format version 3"),
    ],
)
def test_loading_corrupt_collection_reports_cause(collections_directory, tmp_path, corrupt_data, expected_message):
    (tmp_path / "bad.collection").write_bytes(corrupt_data((collections_directory / "grey.collection").read_bytes()))
    with pytest.raises(TinctError, match=expected_message):
        read_collection(tmp_path / "bad.collection")


def test_build_skips_unusable_photos_and_reports_reasons(tmp_path, capsys):
    (directory := tmp_path / "headshots").mkdir()
    photos = {
        "good": PORTRAIT_PIXELS,
        "cup": coffee(),
        "pair": np.hstack([PORTRAIT_PIXELS, PORTRAIT_PIXELS]),
        "tiny": PORTRAIT_PIXELS[::2, ::2],
    }
    for name, pixels in photos.items():
        (directory / f"{name}.jpg").write_bytes(encode_image(np.ascontiguousarray(pixels)))
    (directory / "empty.jpg").touch()

    assert run_cli("collection", "build", directory, "-o", tmp_path / "new/one.collection") == 0

    captured = capsys.readouterr()
    assert "1 of 5 photos" in captured.out
    for line in "cup.jpg: no face", "pair.jpg: the photo has several", "tiny.jpg: the face is too small", "empty.jpg: ":
        assert line in captured.err
    assert list(read_collection(tmp_path / "new/one.collection").exemplars.names) == ["good.jpg"]


def test_build_writes_nothing_if_output_is_photo_or_no_exemplar_is_usable(tmp_path):
    (tmp_path / "cup.jpg").write_bytes(data := encode_image(coffee()))
    assert run_cli("collection", "build", STUDIO_DIRECTORY, "-o", tmp_path / "cup.jpg") != 0
    assert run_cli("collection", "build", tmp_path, "-o", tmp_path / "none.collection") != 0
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [data]


def test_photo_directory_is_cached_until_modified(tmp_path, collection_cache_directory):
    (directory := tmp_path / "style").mkdir()
    shutil.copy(STUDIO_DIRECTORY / "hopper.jpg", directory)

    def get_cache_state():
        with tinct_embedded.connect(collections={"style": directory}) as client:
            (listed,) = (collection for collection in client.collections() if collection.name == "style")
        (cached,) = collection_cache_directory.iterdir()
        return listed.exemplar_count, cached.stat().st_mtime_ns

    assert get_cache_state() == get_cache_state()
    shutil.copy(STUDIO_DIRECTORY / "hopper-mirrored.jpg", directory)
    assert get_cache_state()[0] == 2


def test_readme_command_writes_portrait_and_explanation(tmp_path):
    photo, result, explanation_path = (
        STUDIO_DIRECTORY.with_name("portrait.jpg"),
        tmp_path / "out/portrait.jpg",
        tmp_path / "why.png",
    )
    assert (
        run_cli("portrait", photo, "--collection", STUDIO_DIRECTORY, "-o", result, "--explain", explanation_path) == 0
    )
    assert Image.open(result).size == Image.open(photo).size
    assert convert_to_lab(result.read_bytes())[:20, -20:, 0].max() < 30
    assert Image.open(explanation_path).format == "PNG"


def test_portrait_batch_reports_photo_without_face_and_continues(collections_directory, tmp_path, capsys):
    (directory := tmp_path / "in").mkdir()
    (directory / "a.jpg").write_bytes(encode_image(coffee()))
    (directory / "b.jpg").write_bytes(encode_image(PORTRAIT_PIXELS))

    exit_code = run_cli(
        "portrait",
        directory,
        "--collection",
        "sepia",
        "--collections",
        collections_directory,
        "-o",
        tmp_path / "out",
        "--json",
    )

    failed, succeeded = map(json.loads, capsys.readouterr().out.splitlines())
    assert exit_code == 1
    assert failed["error"]["reason"] == "NO_FACE"
    assert 80 < succeeded["subject"]["left"] < 110
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["b.jpg"]


def test_directory_names_that_differ_in_suffix_are_distinct_collections(tmp_path):
    for name in "studio.v1", "studio.v2":
        shutil.copytree(STUDIO_DIRECTORY, tmp_path / name)
    assert CollectionRegistry(tmp_path, "dlib", Limits()).list_names() == [*BUILT_IN_NAMES, "studio.v1", "studio.v2"]
