import sys
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file

from tests.support.images import chelsea, coffee, encode_image
from tinct import TinctError
from tinct.photo import Limits, read_photo
from tinct.rpc.call_context import CallContext
from tinct.storage import model_store
from tinct.v1.feature_pb2 import EmbedRequest
from tinct_feature.encoder import Encoder
from tinct_feature.service import FeatureService, create_feature_service


def compute_embedding(encoder, pixels):
    return encoder.embed_batch(encoder.preprocess_photo(read_photo(encode_image(pixels, "PNG")))[None])[0]


@pytest.fixture(scope="module")
def resnet():
    return Encoder()


def test_resnet_embeddings_predict_imagenet_classes(resnet):
    classifier = load_file(model_store.fetch_model(model_store.RESNET_18))["fc.weight"]
    cat_classes, coffee_classes = range(281, 286), (967, 968)
    assert (classifier @ compute_embedding(resnet, chelsea())).argmax() in cat_classes
    assert (classifier @ compute_embedding(resnet, coffee())).argmax() in coffee_classes


def test_embedding_ignores_colour_of_transparent_pixels(resnet):
    first = np.dstack([coffee(), np.full((400, 600), 255, np.uint8)])
    first[:, :250, 3] = 0
    second = first.copy()
    second[:, :250, :3] = 0, 255, 0
    assert np.array_equal(compute_embedding(resnet, first), compute_embedding(resnet, second))


@pytest.mark.parametrize("batch", ["batch", "1"])
def test_custom_model_has_own_embeddings_and_fingerprint(resnet, tmp_path, batch):
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        mean (float[{batch}, 3, 32, 32] image) => (float[{batch}, 3, 1, 1] out) {{ out = GlobalAveragePool(image) }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "mean.onnx")
    encoder = Encoder(tmp_path / "mean.onnx")
    planes = np.ones((2, 3, 32, 32), np.float32) * np.float32([3, 0, 4])[:, None, None]

    assert encoder.edge == 32
    assert encoder.embed_batch(planes) == pytest.approx(np.array([[0.6, 0, 0.8]] * 2))
    assert encoder.fingerprint != resnet.fingerprint


def test_invalid_model_error_names_file(tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    with pytest.raises(TinctError, match=r"notes\.onnx"):
        compute_embedding(Encoder(tmp_path / "notes.onnx"), coffee())


def test_service_passes_call_context_to_runtime():
    runtime, call = Mock(), CallContext()
    runtime.run_inference.return_value = np.float32([[3, 4]])
    service = FeatureService(Encoder(create_runtime=lambda model: runtime))
    response = service.embed(EmbedRequest(photo=encode_image(coffee())), call)
    assert response.embedding.values == pytest.approx([0.6, 0.8])
    assert runtime.run_inference.call_args.args[1] is call


def test_triton_target_without_tritonclient_is_rejected(monkeypatch):
    monkeypatch.setitem(sys.modules, "tritonclient", None)
    with pytest.raises(TinctError, match=r"TINCT_TRITON_TARGET.*needs tritonclient"):
        create_feature_service(None, Limits(), thread_count=1, triton_target="127.0.0.1:1")
