"""The feature service on a real Triton server."""

import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import grpc
import numpy as np
import onnx
import pytest
import trustme
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup
from tritonclient.grpc.service_pb2 import ModelStatisticsRequest
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub

import tinct
from tests.support import images
from tests.support.load_generator import run_continuous_calls, run_counted_calls, wait_until
from tests.support.replica_scenarios import ReplicaDnsName
from tests.support.rpc_calls import capture_error, find_call_log
from tests.support.server_processes import ROOT, find_free_address
from tinct.rpc.backend_clients import FeatureClient
from tinct.rpc.call_context import CallContext
from tinct.v1.feature_pb2 import EmbedRequest
from tinct_feature.encoder import Encoder
from tinct_feature.service import FeatureService
from tinct_feature.triton_repository import write_repository


def save_pooling_encoder(path, batch_size=1, output_shape=(1, 3, 4, 4), output_type=onnx.TensorProto.FLOAT):
    """Save a model with a 4D output. By default its batch size is fixed at 1, as in many exported models."""
    pixels = onnx.helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [batch_size, 3, 32, 32])
    output = onnx.helper.make_tensor_value_info("output", output_type, output_shape)
    nodes = [
        onnx.helper.make_node("AveragePool", ["image"], ["pooled"], kernel_shape=[8, 8], strides=[8, 8]),
        onnx.helper.make_node("Cast", ["pooled"], ["output"], to=output_type),
    ]
    graph = onnx.helper.make_graph(nodes, "pool", [pixels], [output])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def read_config(model_directory):
    return text_format.Parse((model_directory / "config.pbtxt").read_text(), ModelConfig())


@contextmanager
def run_triton_server(repository, address, *options):
    subprocess.run([ROOT / "deploy/triton/install"], check=True)
    command = [ROOT / "deploy/triton/serve", repository, address, *options]
    with subprocess.Popen(command) as server:
        try:
            yield server
        finally:
            server.send_signal(signal.SIGCONT)
            server.terminate()
            server.wait(60)


def fetch_statistics(address):
    """Return the statistics of the server's only model, once the server is ready."""
    with grpc.insecure_channel(address, [("grpc.max_reconnect_backoff_ms", 200)]) as channel:
        [statistics] = (
            GRPCInferenceServiceStub(channel)
            .ModelStatistics(ModelStatisticsRequest(), 60, wait_for_ready=True)
            .model_stats
        )
    return statistics


def request_embedding(service, photo):
    return service.embed(EmbedRequest(photo=photo), CallContext()).embedding


def test_exported_repository_enables_gpu_batching(tmp_path):
    subprocess.run([sys.executable, "-m", "tinct_feature.triton_repository", tmp_path, "--instances", "3"], check=True)
    [model] = tmp_path.iterdir()
    config = read_config(model)
    assert (config.name, config.backend) == (model.name, "onnxruntime")
    assert config.max_batch_size > 1
    assert config.HasField("dynamic_batching")
    assert [(group.kind, group.count) for group in config.instance_group] == [(ModelInstanceGroup.KIND_GPU, 3)]
    assert [(tensor.name, tensor.dims) for tensor in (*config.input, *config.output)] == [
        ("pixels", [3, 128, 128]),
        ("embedding", [512]),
    ]
    assert sorted(sample.batch_size for sample in config.model_warmup) == list(range(1, config.max_batch_size + 1))
    assert config.parameters["cudnn_conv_algo_search"].string_value == "1"
    onnx.checker.check_model(model / "1/model.onnx")


@pytest.mark.parametrize("declared_shape", [None, ["batch", "channels", "rows", "columns"]])
def test_output_dims_come_from_inferred_shape(tmp_path, declared_shape):
    encoder = Encoder(save_pooling_encoder(tmp_path / "pool.onnx", "batch", declared_shape))
    config = read_config(write_repository(tmp_path, encoder))
    assert (config.max_batch_size, config.output[0].dims) == (64, [3, 4, 4])


def test_encoder_with_half_precision_output_is_rejected(tmp_path):
    encoder = Encoder(save_pooling_encoder(tmp_path / "pool.onnx", output_type=onnx.TensorProto.FLOAT16))
    error = capture_error(write_repository, tmp_path / "models", encoder)
    assert (error.reason, "tensor(float16)" in error.message) == ("FILE_UNUSABLE", True)
    assert not (tmp_path / "models").exists()


@pytest.mark.system
def test_triton_batches_matches_local_and_recovers_from_outage(
    server_group, distributed_servers, remote_client, photo, tmp_path
):
    write_repository(tmp_path, Encoder(), instance_count=1, max_batch_size=4)
    address = find_free_address()
    feature = server_group.start_service("feature", triton_target=address)
    feature.wait_for_event("waiting")

    with run_triton_server(tmp_path, address) as server:
        feature_client, local_service = FeatureClient(feature.address), FeatureService(Encoder())
        photos = [images.encode_image(images.coffee()[shift:]) for shift in range(0, 320, 10)]
        for outcome, data in zip(
            run_counted_calls(lambda index: request_embedding(feature_client, photos[index]), 32, threads=16),
            photos,
            strict=True,
        ):
            assert outcome.result.model_fingerprint == request_embedding(local_service, data).model_fingerprint
            assert np.allclose(outcome.result.values, request_embedding(local_service, data).values, atol=1e-5)
        statistics = fetch_statistics(address)  # the warm-up of sizes 1 to 4 is 4 executions and 10 inferences
        assert statistics.execution_count - 4 < statistics.inference_count - 10 == 33

        client = tinct.Client(server_group.start_gateway(distributed_servers | {"feature": feature}).address)
        assert client.suggest(photo) == remote_client.suggest(photo)
        server.send_signal(signal.SIGSTOP)
        assert client.suggest(photo, timeout=4, request_id="stuck")[0].degraded
        assert find_call_log(feature, "stuck")["ms"] < 10_000  # it did not wait for Triton

    assert client.suggest(photo)[0].degraded
    with run_triton_server(tmp_path, address):
        wait_until(lambda: not client.suggest(photo)[0].degraded, 60)


@pytest.mark.system
def test_custom_encoder_runs_on_triton_over_mutual_tls(server_group, photo, tmp_path):
    model = save_pooling_encoder(tmp_path / "pool.onnx")
    write_repository(tmp_path / "models", Encoder(model), instance_count=1)
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "identity.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    address = find_free_address()
    options = [
        "--grpc-use-ssl-mutual=true",
        f"--grpc-root-cert={ca}",
        f"--grpc-server-cert={pem}",
        f"--grpc-server-key={pem}",
    ]
    with run_triton_server(tmp_path / "models", address, *options):
        feature = server_group.start_service(
            "feature", encoder=model, triton_target=address, tls_ca=ca, tls_cert=pem, tls_key=pem
        )
        values = request_embedding(FeatureClient(feature.address, tinct.Tls(ca)), photo).values
    assert len(values) == 48
    assert np.allclose(values, request_embedding(FeatureService(Encoder(model)), photo).values, atol=1e-6)


@pytest.mark.system
def test_triton_replicas_share_calls_and_roll_over_without_failure(server_group, tmp_path):
    model = save_pooling_encoder(tmp_path / "pool.onnx", "batch", None)
    photo = images.encode_image(images.coffee()[:32, :32])
    dns_name = ReplicaDnsName(server_group)
    first, second, third = (SimpleNamespace(address=f"127.0.0.{host}:{dns_name.port}") for host in (2, 3, 4))
    dns_name.set_addresses(first, second)
    feature = server_group.start_service("feature", encoder=model, triton_target=dns_name.target)

    def count_inferences(replica):
        return fetch_statistics(replica.address).inference_count

    def stop_replica(replica):
        replica.process.terminate()
        assert replica.process.wait(60) == 0
        call_count = len(outcomes)
        wait_until(lambda: len(outcomes) > call_count + 50)

    def embed_photo(_):
        return request_embedding(feature_client, photo)

    with ExitStack() as stack:
        for replica in first, second, third:
            repository = write_repository(tmp_path / replica.address, Encoder(model), instance_count=1).parent
            replica.process = stack.enter_context(
                run_triton_server(repository, replica.address, "--grpc-max-connection-age=5000")
            )
        assert [batch.batch_size for batch in fetch_statistics(third.address).batch_stats] == list(range(1, 65))
        warmup_count = count_inferences(third)
        feature_client = FeatureClient(feature.address)
        wait_until(lambda: embed_photo(0) and min(map(count_inferences, (first, second))) > warmup_count)

        initial_count = count_inferences(first)
        assert {outcome.reason for outcome in run_counted_calls(embed_photo, 400, threads=8)} == {None}
        assert 160 <= count_inferences(first) - initial_count <= 240

        with run_continuous_calls(embed_photo, thread_count=8) as outcomes:
            dns_name.set_addresses(first, second, third)
            wait_until(lambda: count_inferences(third) > warmup_count)
            dns_name.set_addresses(second, third)
            stop_replica(first)  # with no shutdown delay, so it still receives calls
            stop_replica(second)  # it stays in DNS
    assert {outcome.reason for outcome in outcomes} == {None}
