"""Files of each format version, which every release must open. Never regenerate these fixtures.

The scan is of the four scikit-image photos and their mirror images, in two shards. The styles are the four photos, and
the rocket in grey. The version 2 catalog has the same corpus, one exemplar and one preset.
"""

from pathlib import Path

import numpy as np
import pytest

import tinct_embedded
from tests.support import images
from tinct_catalog.scan.file_format import ScanPart, ShardManifest, find_shards, read_scan
from tinct_selector.catalog import read_catalog, read_corpus

SCAN_PATH = Path(__file__).parents[1] / "fixtures" / "scan-v1"
CATALOG_PATH = SCAN_PATH.with_name("catalog-v1.catalog")


def test_version_1_catalog_serves_suggestions(photo):
    with tinct_embedded.connect(catalog=CATALOG_PATH) as client:
        styles_by_id = {style.id: style for style in client.styles()}
        (look,) = client.suggest(images.encode_image(images.astronaut()), count=1, method="paper", max_edge=64)
        retired = client.apply(photo, style="grey", max_edge=64)
    assert styles_by_id.keys() == {"astronaut", "chelsea", "coffee", "rocket"}
    assert (styles_by_id["coffee"].name, list(styles_by_id["coffee"].tags)) == ("Café", ["warm", "food"])
    assert (look.style_id, look.name, look.catalog_version) == ("astronaut", "Sharp Sienna", "71910c57aa4b")
    assert np.abs(images.convert_to_lab(retired.image)[..., 1:]).mean() < 1


def test_version_2_catalog_serves_exemplar_and_preset(photo):
    with tinct_embedded.connect(catalog=CATALOG_PATH.with_name("catalog-v2.catalog")) as client:
        style_ids = {look.style_id for look in client.suggest(photo, max_edge=64)}
        paper_ids = {look.style_id for look in client.suggest(photo, method="paper", max_edge=64)}
        monochrome = client.apply(photo, style="preset-mono", max_edge=64)
    assert (style_ids, paper_ids) == ({"stock-054", "preset-mono"}, {"stock-054"})
    assert np.abs(images.convert_to_lab(monochrome.image)[..., 1:]).mean() < 1


def test_version_1_corpus_ranks_new_styles(build_catalog):
    assert read_corpus(CATALOG_PATH).sizes.tolist() == [1, 2, 1, 4]
    catalog = read_catalog(build_catalog("--base", CATALOG_PATH))
    assert [catalog.labels[style].id for style in catalog.votes[:3].argmax(axis=1)] == ["rocket", "astronaut", "rocket"]


def test_version_1_scan_builds_and_matches_new_scan(build_catalog, run_catalog_command, style_directory, tmp_path):
    assert read_corpus(build_catalog("--photos", SCAN_PATH)).sizes.sum() == 8
    run_catalog_command("scan", style_directory, "-o", tmp_path / "new")
    old, new = (read_scan(find_shards(scan)) for scan in (SCAN_PATH, tmp_path / "new"))
    old_row, new_row = (
        next(row for row in range(8) if scan.get_photo_path(row).name == "coffee.jpg") for scan in (old, new)
    )
    assert old.model_fingerprint == new.model_fingerprint
    assert old.embeddings[old_row] @ new.embeddings[new_row] > 0.9
    assert old.statistics[old_row] == pytest.approx(new.statistics[new_row], rel=0.1, abs=0.05)


@pytest.mark.parametrize("shard", sorted(SCAN_PATH.glob("shard-*")), ids=lambda shard: shard.name)
def test_rewritten_version_1_shard_has_identical_bytes(shard, tmp_path):
    ShardManifest.from_directory(shard).write_file(tmp_path)
    for path in shard.glob("part-*.npz"):
        ScanPart.from_file(path).write_file(tmp_path)
    actual, expected = ({path.name: path.read_bytes() for path in root.iterdir()} for root in (tmp_path, shard))
    assert actual == expected
