import shutil

import numpy as np
import pytest

import tinct_embedded
from tests.support import images
from tinct_catalog.clustering import choose_cluster_count
from tinct_feature.encoder import Encoder
from tinct_selector.catalog import DEFAULT_CATALOG, read_catalog, read_corpus


def read_labels(catalog):
    return {label.id: label for label in read_catalog(catalog).labels}


@pytest.mark.parametrize("subject", ["astronaut", "chelsea", "coffee", "rocket"])
def test_suggest_ranks_style_of_matching_cluster_first(build_catalog, scan_root, subject):
    photo = images.encode_image(getattr(images, subject)())
    with tinct_embedded.connect(catalog=build_catalog("--photos", scan_root, "--clusters", 4)) as client:
        assert client.suggest(photo, count=1, method="paper", max_edge=64)[0].style_id == subject


@pytest.mark.parametrize(("photo_count", "expected_count"), [(1, 1), (120, 6), (8000, 200), (1_000_000, 1000)])
def test_default_cluster_count_scales_with_photo_count(photo_count, expected_count):
    assert choose_cluster_count(photo_count) == expected_count


@pytest.mark.parametrize("cluster_count", [0, 121])
def test_build_rejects_cluster_count_out_of_range(build_catalog, scan_root, cluster_count):
    assert "from 1 to the number of photos, 120" in build_catalog(
        "--photos", scan_root, "--clusters", cluster_count, expect_failure=True
    )


def test_build_from_directory_matches_scan_and_caches_embeddings(
    build_catalog, photo_library, scan_root, style_directory, monkeypatch
):
    assert (
        build_catalog("--photos", photo_library).read_bytes()
        == build_catalog("--photos", scan_root, name="scanned").read_bytes()
    )
    monkeypatch.setattr(Encoder, "embed_batch", lambda *_: pytest.fail("a photo was embedded again"))
    (style_directory / "rocket.jpg").unlink()
    assert len(read_labels(build_catalog("--photos", photo_library))) == 7


def test_ids_and_names_are_stable_when_styles_change(build_catalog, style_directory, photo_library):
    before = read_labels(build_catalog())
    (style_directory / "astronaut.jpg").unlink()
    (style_directory / "Summer").mkdir()
    shutil.copy(photo_library / "rocket/0.jpg", style_directory / "Summer" / "Cafe\u0301.JPG")
    after = read_labels(build_catalog())
    assert after.keys() ^ before.keys() == {"astronaut", "Summer/Café"}
    assert all(after[style_id] == before[style_id] for style_id in after.keys() & before.keys())


def test_build_without_photos_uses_default_corpus(build_catalog):
    catalog = build_catalog()
    assert np.array_equal(read_corpus(catalog).statistics, read_corpus(DEFAULT_CATALOG).statistics)
    with tinct_embedded.connect(catalog=catalog) as client:
        assert client.suggest(images.encode_image(images.chelsea()), count=1)[0].style_id in read_labels(catalog)


def test_build_from_base_catalog_matches_build_from_scan(build_catalog, scan_root, style_directory):
    base = build_catalog("--photos", scan_root, name="base")
    (style_directory / "coffee.jpg").unlink()
    assert (
        build_catalog("--base", base).read_bytes() == build_catalog("--photos", scan_root, name="scanned").read_bytes()
    )


def test_retired_style_is_not_suggested_but_can_be_applied(build_catalog, style_directory, photo):
    (style_directory / "styles.csv").write_text("file,retired\nrocket.jpg,yes\n")
    with tinct_embedded.connect(catalog=build_catalog()) as client:
        assert {style.id for style in client.styles()} == {path.stem for path in style_directory.glob("*.jpg")} - {
            "rocket"
        }
        assert "rocket" not in [look.style_id for look in client.suggest(photo, count=20, method="paper", max_edge=64)]
        assert client.apply(photo, style="rocket", max_edge=64).style_id == "rocket"


def test_build_rejects_invalid_style_directory(build_catalog, style_directory):
    shutil.copy(style_directory / "coffee.jpg", style_directory / "coffee.png")
    assert "would have the same style id" in build_catalog(expect_failure=True)
    (style_directory / "coffee.png").rename(style_directory / "bad.png").write_text("no photo")
    assert f"{style_directory / 'bad.png'}: " in build_catalog(expect_failure=True)
    for file in style_directory.iterdir():
        file.unlink()
    assert f"no photos in {style_directory}" in build_catalog(expect_failure=True)


def test_build_does_not_overwrite_other_file_types(run_catalog_command, style_directory, scan_root):
    for existing_path in style_directory / "coffee.jpg", next(scan_root.glob("*/manifest.npz")):
        before = existing_path.read_bytes()
        assert "not overwritten" in run_catalog_command(
            "build", "--styles", style_directory, "-o", existing_path, expect_failure=True
        )
        assert existing_path.read_bytes() == before
