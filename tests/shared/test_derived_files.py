import os
import subprocess
import sys

import numpy as np
import pytest

from tinct.imaging import face_detection
from tinct.storage import model_store
from tinct_cli.main import run_command
from tinct_feature.encoder import Encoder


def flip_bytes(content):
    """Return `content` with some weight bytes changed, which still parses."""
    damaged = bytearray(content)
    damaged[len(content) // 2] ^= 1
    return bytes(damaged)


CORRUPTIONS = {"flipped": flip_bytes, "truncated": lambda content: content[: len(content) // 2], "empty": lambda _: b""}


@pytest.fixture
def models_directory(tmp_path, monkeypatch):
    (tmp_path / model_store.RESNET_18.file_name).symlink_to(model_store.fetch_model(model_store.RESNET_18))
    monkeypatch.setenv("TINCT_MODELS_DIR", str(tmp_path))
    return tmp_path


def compute_embedding():
    return Encoder().embed_batch(np.ones((1, 3, 128, 128), np.float32))


def load_detector():
    subprocess.run(
        [sys.executable, "-c", f"import {face_detection.__name__} as f; f.preload_detectors(1)"],
        env=os.environ,
        check=True,
    )


@pytest.mark.parametrize("damage", CORRUPTIONS)
@pytest.mark.parametrize("trigger", ["use", "fetch"])
@pytest.mark.parametrize(("pattern", "load_file"), [("*.onnx", compute_embedding), ("*.svm", load_detector)])
def test_damaged_derived_file_is_repaired(models_directory, pattern, load_file, trigger, damage):
    expected_result = load_file()
    (path,) = models_directory.glob(pattern)
    expected_content = path.read_bytes()
    path.write_bytes(CORRUPTIONS[damage](expected_content))
    if trigger == "use":
        assert np.array_equal(load_file(), expected_result)
    else:
        assert run_command(["models", "fetch", "resnet-18"]) == 0
    is_repaired = path.read_bytes() == expected_content
    assert is_repaired
