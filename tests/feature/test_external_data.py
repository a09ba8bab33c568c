import hashlib
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tinct import TinctError
from tinct_feature.encoder import Encoder
from tinct_feature.encoder_model import PREPROCESSING
from tinct_feature.triton_repository import write_repository

BATCH = np.ones((1, 3, 32, 32), np.float32)


def create_weights(seed):
    return np.random.default_rng(seed).random(BATCH.shape, np.float32)


def compute_expected_embedding(seed):
    return pytest.approx(create_weights(seed).reshape(1, -1) / np.linalg.norm(create_weights(seed)), abs=1e-6)


def save_encoder(directory, seed, location="weights.bin", storage="initializer"):
    """Save a model that multiplies its input by random weights, which are inline if `location` is None."""
    (directory / "data").mkdir(parents=True)
    weights = numpy_helper.from_array(create_weights(seed), "weights")
    constants = [helper.make_node("Constant", [], ["weights"], value=weights)] if storage == "attribute" else []
    nodes = [*constants, helper.make_node("Mul", ["image", "weights"], ["out"])]
    image, out = (helper.make_tensor_value_info(name, TensorProto.FLOAT, BATCH.shape) for name in ("image", "out"))
    graph = helper.make_graph(nodes, "scale", [image], [out], [] if constants else [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path = directory / "encoder.onnx"
    onnx.save(model, path, save_as_external_data=bool(location), location=location, convert_attribute=True)
    return path


@pytest.mark.parametrize("storage", ["initializer", "attribute"])
def test_fingerprint_covers_external_weights(tmp_path, storage):
    first, second, copy = (save_encoder(tmp_path / str(i), seed, storage=storage) for i, seed in enumerate([0, 1, 0]))
    assert first.read_bytes() == second.read_bytes()
    assert Encoder(copy).fingerprint == Encoder(first).fingerprint != Encoder(second).fingerprint


def test_single_file_fingerprint_is_unchanged(tmp_path):
    path = save_encoder(tmp_path, 0, location=None)
    text = f"{hashlib.sha256(path.read_bytes()).hexdigest()} 32 {PREPROCESSING}"
    assert Encoder(path).fingerprint == hashlib.sha256(text.encode()).hexdigest()[:16]


@pytest.mark.parametrize("location", ["weights.bin", "data/weights.bin"])
def test_triton_repository_includes_external_weights(tmp_path, location):
    model = write_repository(tmp_path / "repository", Encoder(save_encoder(tmp_path / "source", 0, location)))
    shutil.rmtree(tmp_path / "source")
    assert Encoder(model / "1/model.onnx").embed_batch(BATCH) == compute_expected_embedding(0)


@pytest.mark.parametrize("location", [None, "weights.bin"])
def test_overwriting_loaded_encoder_changes_neither_weights_nor_fingerprint(tmp_path, location):
    path = save_encoder(tmp_path / "served", 0, location)
    expected_fingerprint, encoder = Encoder(path).fingerprint, Encoder(path)
    encoder.embed_batch(BATCH)
    shutil.copytree(save_encoder(tmp_path / "new", 1, location).parent, path.parent, dirs_exist_ok=True)
    assert encoder.embed_batch(BATCH) == compute_expected_embedding(0)
    assert encoder.fingerprint == expected_fingerprint


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"short")])
def test_unusable_external_file_is_named(tmp_path, damage):
    path = save_encoder(tmp_path, 0)
    damage(tmp_path / "weights.bin")
    with pytest.raises(TinctError, match=r"weights\.bin"):
        Encoder(path).embed_batch(BATCH)
