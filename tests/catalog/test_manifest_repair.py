import shutil

import onnx
import pytest

from tinct_catalog.scan.file_format import find_shards, read_scan

CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[:-30],
    "flipped_path": lambda content: content.replace(b"photos", b"phntos"),
    "bad_offset": lambda content: content[:-6] + b"\xff\xff\xff\x7f\0\0",
}


@pytest.fixture
def photo_directory(photo_library, tmp_path):
    return shutil.copytree(photo_library / "coffee", tmp_path / "photos")


def damage_manifests(scan_root, damage="empty", pattern="*"):
    for path in scan_root.glob(f"{pattern}/manifest.npz"):
        path.write_bytes(CORRUPTIONS[damage](path.read_bytes()))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.glob("*/*")}


@pytest.mark.parametrize("damage", CORRUPTIONS)
def test_scan_repairs_manifest_and_keeps_parts(run_catalog_command, photo_directory, tmp_path, damage):
    scan_root = tmp_path / "scans"
    run_catalog_command("scan", photo_directory, "-o", scan_root)
    expected = read_files(scan_root)
    damage_manifests(scan_root, damage)
    assert "0 photos embedded, 30 kept" in run_catalog_command("scan", photo_directory, "-o", scan_root)
    assert read_files(scan_root) == expected


@pytest.mark.parametrize("pattern", ["shard-1-*", "*"])
def test_scan_repairs_sibling_manifests(run_catalog_command, photo_directory, tmp_path, pattern):
    scan_root = tmp_path / "scans"
    for index in range(3):
        run_catalog_command("scan", photo_directory, "-o", scan_root, "--shard", f"{index}/3")
    expected = read_files(scan_root)
    damage_manifests(scan_root, pattern=pattern)
    run_catalog_command("scan", photo_directory, "-o", scan_root, "--shard", "0/3")
    assert read_files(scan_root) == expected


def test_sibling_with_missing_parts_is_repaired_as_unfinished(
    run_catalog_command, build_catalog, photo_directory, tmp_path
):
    scan_root = tmp_path / "scans"
    run_catalog_command("scan", photo_directory, "-o", scan_root, "--shard", "1/2")
    damage_manifests(scan_root)
    next(scan_root.glob("*/part-*")).unlink()
    run_catalog_command("scan", photo_directory, "-o", scan_root, "--shard", "0/2")
    assert f"shard 1/2 of {photo_directory} is unfinished" in build_catalog("--photos", scan_root, expect_failure=True)
    run_catalog_command("scan", photo_directory, "-o", scan_root, "--shard", "1/2")
    assert len(read_scan(find_shards(scan_root)).embeddings) == 30


@pytest.mark.parametrize("damage", ["empty", "truncated"])
def test_damaged_scan_is_not_replaced_by_another(run_catalog_command, photo_directory, photo_library, tmp_path, damage):
    scan_root, encoder = tmp_path / "scans", tmp_path / "mean.onnx"
    text = """<ir_version: 8, opset_import: ["": 17]>
        mean (float[n, 3, 32, 32] image) => (float[n, 3, 1, 1] out) { out = GlobalAveragePool(image) }"""
    onnx.save(onnx.parser.parse_model(text), encoder)
    run_catalog_command("scan", photo_directory, "-o", scan_root)
    damage_manifests(scan_root, damage)
    expected = read_files(scan_root)
    assert "already holds" in run_catalog_command(
        "scan", photo_library / "rocket", "-o", scan_root, expect_failure=True
    )
    assert "already holds" in run_catalog_command(
        "scan", photo_directory, "-o", scan_root, "--shard", "0/2", expect_failure=True
    )
    assert "another model" in run_catalog_command(
        "scan", photo_directory, "-o", scan_root, "--encoder", encoder, expect_failure=True
    )
    assert read_files(scan_root) == expected


def test_build_repairs_cached_scan(build_catalog, photo_directory, tmp_path):
    expected = build_catalog("--photos", photo_directory).read_bytes()
    damage_manifests(tmp_path / "cached/scans", pattern="*/*")
    assert build_catalog("--photos", photo_directory, name="second").read_bytes() == expected
