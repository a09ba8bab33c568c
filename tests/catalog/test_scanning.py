import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

import tinct_embedded
from tests.support import images
from tests.support.server_processes import ServerGroup
from tinct import TinctError
from tinct_catalog.scan.file_format import find_shards, read_scan

KILLED_SCAN_SCRIPT = """
import os, signal, sys
from pathlib import Path
from tinct_catalog.scan import scanner
from tinct_catalog.scan.embedders import LocalEmbedder

scanner.MAX_PHOTOS_PER_PART = 8
listener = scanner.ScanListener(lambda done_count, _: done_count > 16 and os.kill(os.getpid(), signal.SIGKILL))
scanner.scan_directory(Path(sys.argv[1]), Path(sys.argv[2]), LocalEmbedder(), shard=(1, 3), listener=listener)
"""


@pytest.fixture
def photo_directory(photo_library, tmp_path):
    """30 photos that a test may modify."""
    return shutil.copytree(photo_library / "coffee", tmp_path / "few")


@pytest.fixture
def encoder_path(tmp_path):
    """An ONNX image encoder that averages each quarter of the frame."""
    text = """<ir_version: 8, opset_import: ["" : 17]>
    quarters (float[n, 3, 32, 32] image) => (float[n, 3, 2, 2] means) {
        means = AveragePool <kernel_shape = [16, 16], strides = [16, 16]> (image)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "quarters.onnx")
    return tmp_path / "quarters.onnx"


def test_killed_and_resumed_shard_gives_identical_catalog(
    run_catalog_command, build_catalog, photo_library, scan_root, tmp_path
):
    shards = tmp_path / "shards"
    run_catalog_command("scan", photo_library, "-o", shards, "--shard", "0/3")
    run_catalog_command("scan", photo_library, "-o", shards, "--shard", "2/3")
    assert f"shard 1/3 of {photo_library} is missing" in build_catalog("--photos", shards, expect_failure=True)
    assert (
        subprocess.run([sys.executable, "-c", KILLED_SCAN_SCRIPT, photo_library, shards]).returncode == -signal.SIGKILL
    )
    assert f"shard 1/3 of {photo_library} is unfinished" in build_catalog("--photos", shards, expect_failure=True)
    assert "16 kept from before" in run_catalog_command("scan", photo_library, "-o", shards, "--shard", "1/3")
    assert (
        build_catalog("--photos", shards).read_bytes()
        == build_catalog("--photos", scan_root, name="whole").read_bytes()
    )


def test_rescan_embeds_only_changed_files(run_catalog_command, photo_directory, photo_library, tmp_path):
    run_catalog_command("scan", photo_directory, "-o", tmp_path / "old")
    (photo_directory / "0.jpg").unlink()
    shutil.copy(photo_library / "rocket/1.jpg", photo_directory / "1.jpg")
    shutil.copy(photo_library / "rocket/2.jpg", photo_directory / "new.jpg")
    assert "2 photos embedded, 28 kept" in run_catalog_command("scan", photo_directory, "-o", tmp_path / "old")
    run_catalog_command("scan", photo_directory, "-o", tmp_path / "new")
    updated, expected = (read_scan(find_shards(tmp_path / name)) for name in ("old", "new"))
    assert len(updated.embeddings) == 30
    assert np.array_equal(updated.embeddings, expected.embeddings)


def test_scan_reports_and_skips_invalid_files(run_catalog_command, photo_directory, tmp_path):
    (photo_directory / "empty.jpg").touch()
    (photo_directory / "cut.jpg").write_bytes((photo_directory / "0.jpg").read_bytes()[:1500])
    (photo_directory / "huge.jpg").touch()
    os.truncate(photo_directory / "huge.jpg", 10**10)
    (photo_directory / "notes.txt").write_text("not a photo")
    message = run_catalog_command("scan", photo_directory, "-o", tmp_path / "scans")
    assert "30 photos embedded, 0 kept from before, 3 skipped" in message
    assert all(f"skipped {photo_directory / name}: " in message for name in ("empty.jpg", "cut.jpg", "huge.jpg"))


def test_scan_deduplicates_identical_files(run_catalog_command, photo_directory, tmp_path):
    shutil.copy(photo_directory / "0.jpg", photo_directory / "0 (copy).jpg")
    run_catalog_command("scan", photo_directory, "-o", tmp_path / "scans")
    assert len(read_scan(find_shards(tmp_path / "scans")).embeddings) == 30


def test_damaged_part_fails_build_until_rescanned(run_catalog_command, build_catalog, photo_directory, tmp_path):
    run_catalog_command("scan", photo_directory, "-o", tmp_path / "scans")
    (part,) = tmp_path.glob("scans/*/part-*")
    content = bytearray(part.read_bytes())
    content[len(content) // 2] ^= 1
    part.write_bytes(content)
    assert f"{part} is damaged" in build_catalog("--photos", tmp_path / "scans", expect_failure=True)
    assert "30 photos embedded" in run_catalog_command("scan", photo_directory, "-o", tmp_path / "scans")
    build_catalog("--photos", tmp_path / "scans")


def test_build_rejects_duplicate_shards(run_catalog_command, build_catalog, photo_directory, tmp_path):
    full_scan, half_scan = tmp_path / "whole", tmp_path / "half"
    run_catalog_command("scan", photo_directory, "-o", full_scan)
    run_catalog_command("scan", photo_directory, "-o", half_scan, "--shard", "0/2")
    copy = shutil.copytree(full_scan, tmp_path / "copy")
    assert f"shard 0/1 of {photo_directory} is repeated" in build_catalog(
        "--photos", full_scan, "--photos", copy, expect_failure=True
    )
    assert "repeats photos of shard 0/1" in build_catalog(
        "--photos", full_scan, "--photos", half_scan, expect_failure=True
    )


def test_scan_rejects_conflicting_output_directory(
    run_catalog_command, photo_directory, photo_library, scan_root, encoder_path
):
    before = {path: path.read_bytes() for path in scan_root.glob("*/*")}
    assert "already holds" in run_catalog_command("scan", photo_directory, "-o", scan_root, expect_failure=True)
    assert "already holds" in run_catalog_command(
        "scan", photo_library, "-o", scan_root, "--shard", "0/2", expect_failure=True
    )
    assert "another model" in run_catalog_command(
        "scan", photo_library, "-o", scan_root, "--encoder", encoder_path, expect_failure=True
    )
    assert before == {path: path.read_bytes() for path in scan_root.glob("*/*")}


@pytest.mark.parametrize("shard", ["3/3", "0/0", "-1/2", "1", "a/b"])
def test_scan_rejects_invalid_shard(run_catalog_command, photo_library, tmp_path, shard):
    assert "I/N" in run_catalog_command(
        "scan", photo_library, "-o", tmp_path / "scans", f"--shard={shard}", expect_failure=True
    )


def test_directory_without_photos_is_rejected(run_catalog_command, build_catalog, tmp_path):
    empty = tmp_path / "empty"
    empty.mkdir()
    assert f"no photos in {empty}" in run_catalog_command("scan", empty, "-o", tmp_path / "scans", expect_failure=True)
    assert f"no photos in {empty}" in build_catalog("--photos", empty, expect_failure=True)
    assert "is not a directory" in build_catalog("--photos", tmp_path / "absent", expect_failure=True)
    (empty / "bad.jpg").write_text("no photo")
    assert "no readable photo" in build_catalog("--photos", empty, expect_failure=True)


def test_custom_encoder_catalog_rejects_other_encoders(
    run_catalog_command, build_catalog, photo_directory, scan_root, encoder_path, tmp_path
):
    run_catalog_command("scan", photo_directory, "-o", tmp_path / "other", "--encoder", encoder_path)
    assert "another model" in build_catalog("--photos", scan_root, "--photos", tmp_path / "other", expect_failure=True)
    assert "another model" in build_catalog("--photos", scan_root, "--encoder", encoder_path, expect_failure=True)
    assert "another model" in build_catalog("--encoder", encoder_path, expect_failure=True)
    catalog, photo = build_catalog("--photos", tmp_path / "other"), images.encode_image(images.rocket())
    with tinct_embedded.connect(catalog=catalog, encoder=encoder_path) as client:
        assert len(client.suggest(photo, count=2)) == 2
    with tinct_embedded.connect(catalog=catalog) as client, pytest.raises(TinctError) as error_info:
        client.suggest(photo)
    assert error_info.value.reason == "MODEL_MISMATCH"


def test_overloaded_feature_service_scan_matches_local_scan(run_catalog_command, photo_directory, tmp_path):
    with ServerGroup() as server_group:
        address = server_group.start_service("feature", workers=1, queue=1).address
        assert "30 photos embedded" in run_catalog_command(
            "scan", photo_directory, "-o", tmp_path / "remote", "--feature", address
        )
    run_catalog_command("scan", photo_directory, "-o", tmp_path / "local")
    remote_client, local = (read_scan(find_shards(tmp_path / name)) for name in ("remote", "local"))
    assert remote_client.model_fingerprint == local.model_fingerprint
    assert np.array_equal(remote_client.statistics, local.statistics)
    assert remote_client.embeddings == pytest.approx(local.embeddings, abs=1e-3)
