"""Calls through the five services as separate processes."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from PIL import Image

import tinct
import tinct_embedded
from tests.support import images, mixed_workloads
from tests.support.hdr_file_builders import encode_ultra_hdr, has_gain_map
from tests.support.image_file_builders import build_exif
from tests.support.rpc_calls import capture_error, find_call_log
from tinct.rpc.method_descriptors import BACKENDS
from tinct.v1 import transfer_pb2_grpc


def test_concurrent_calls_match_sequential_embedded_results(remote_client, collections, photo, portrait):
    rgba_pixels = np.dstack([images.chelsea(), images.chelsea()[..., 1]])[:120, :160]
    photos = [photo, images.encode_image(images.rocket()), images.encode_image(rgba_pixels, "PNG")]
    photos.append(images.encode_image(images.chelsea(), "WEBP"))
    calls = mixed_workloads.create_mixed_calls(photos, portrait, "studio")
    embedded = tinct_embedded.connect(collections=collections)
    expected = mixed_workloads.compute_result_digests(embedded, calls, thread_count=1)
    assert len({digest for digest in expected if isinstance(digest, bytes)}) == 16
    assert mixed_workloads.compute_result_digests(remote_client, calls, thread_count=16) == expected
    assert mixed_workloads.compute_result_digests(embedded, calls, thread_count=16) == expected


def test_colour_space_and_metadata_reach_transfer(remote_client):
    data = encode_ultra_hdr(images.coffee(), np.full((100, 150), 255, np.uint8), exif=build_exif(Model="Camera"))
    [preview] = remote_client.suggest(data, 1)
    result = remote_client.apply(data, recipe=preview.recipe, metadata="all")
    assert (has_gain_map(preview.image), b"Camera" in preview.image) == (False, False)
    assert (has_gain_map(result.image), b"Camera" in result.image) == (True, True)


def test_look_reports_tracks_and_catalog_version(remote_client, distributed_servers, photo):
    [look] = remote_client.suggest(photo, 1)
    assert look.tracks == dict.fromkeys(["gateway", "feature", "selector", "transfer"], "stable")
    assert (look.format, look.width, look.height, look.degraded) == ("jpeg", 600, 400, False)
    assert distributed_servers["selector"].get_metric("tinct_catalog_info", version=look.catalog_version) == 1


@pytest.mark.system
def test_40_megabyte_photo_round_trips_through_every_service(remote_client):
    photo = mixed_workloads.create_large_png(Image.fromarray(images.astronaut()), 40)
    [look] = remote_client.suggest(photo, 1, max_edge=0, format="tiff", strength=0)
    assert not look.degraded
    assert len(photo) > 40e6
    assert len(look.image) > 30e6
    assert np.array_equal(images.decode_image(look.image), images.decode_image(photo))
    assert remote_client.portrait(photo, "studio", max_edge=256).width == 256


def test_message_limit_fits_two_photos_of_maximum_size(server_group, photo):
    max_size_photo = photo.ljust(2_000_000, b"\0")
    backends = {"transfer": server_group.start_service("transfer", max_bytes=len(max_size_photo))}
    client = tinct.Client(server_group.start_gateway(backends, max_bytes=len(max_size_photo)).address)
    assert client.apply(max_size_photo, reference=max_size_photo).width == 600
    for excess_bytes in 1, 20_000_000:
        error = capture_error(client.apply, max_size_photo + bytes(excess_bytes), reference=photo)
        assert (error.reason, error.code) == ("PHOTO_TOO_LARGE", grpc.StatusCode.INVALID_ARGUMENT)


def test_request_id_appears_in_every_service_log(remote_client, distributed_servers, photo):
    remote_client.suggest(photo, 1, request_id='upload "7"\n')
    lines = [
        find_call_log(distributed_servers[name], "upload%20%227%22%0A")
        for name in ("gateway", "feature", "selector", "transfer")
    ]
    assert [line["method"] for line in lines] == ["SuggestLooks", "Embed", "Shortlist", "ChooseLooks"]
    assert {line["code"] for line in lines} == {"OK"}


def test_metrics_count_calls_stages_and_waits(remote_client, distributed_servers, photo):
    def read_counts():
        return np.array(
            [
                distributed_servers["gateway"].get_metric(
                    "tinct_calls_total", method="SuggestLooks", code="OK", track="stable"
                ),
                distributed_servers["gateway"].get_metric(
                    "tinct_calls_total", method="SuggestLooks", code="INVALID_ARGUMENT"
                ),
                distributed_servers["gateway"].get_metric("tinct_backend_calls_total", backend="transfer", code="OK"),
                distributed_servers["feature"].get_metric("tinct_call_seconds_count", service="feature"),
                distributed_servers["transfer"].get_metric("tinct_queue_seconds_count"),
                distributed_servers["transfer"].get_metric("tinct_stage_seconds_count", stage="encode"),
            ]
        )

    initial_counts = read_counts()
    remote_client.suggest(photo, 3)
    capture_error(remote_client.suggest, photo, 0)
    assert (read_counts() - initial_counts).tolist() == [1, 1, 1, 1, 1, 3]


@pytest.mark.parametrize("name", ["gateway", *BACKENDS])
def test_every_server_has_health_and_reflection(distributed_servers, name):
    service = f"tinct.v1.{name.title()}Service"
    assert distributed_servers[name].check_health() == distributed_servers[name].check_health(service) == "SERVING"
    with grpc.insecure_channel(distributed_servers[name].address) as channel:
        assert service in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_trace_links_gateway_span_to_backend_stages(server_group, distributed_servers, photo):
    spans = {}

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            spans.update(
                {
                    span.name: span
                    for resource in request.resource_spans
                    for scope in resource.scope_spans
                    for span in scope.spans
                }
            )
            return trace_service_pb2.ExportTraceServiceResponse()

    collector = grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), collector)
    endpoint = f"http://127.0.0.1:{collector.add_insecure_port('127.0.0.1:0')}"
    collector.start()
    server_group.callback(collector.stop, 0)
    feature = server_group.start_service("feature", otlp_endpoint=endpoint)
    backends = {"feature": feature, "transfer": distributed_servers["transfer"]}
    gateway = server_group.start_gateway(backends, otlp_endpoint=endpoint)
    capture_error(tinct.Client(gateway.address).suggest, photo)
    for server in gateway, feature:
        server.send_signal()
        assert server.process.wait(30) == 0
    assert spans["embed"].parent_span_id == spans["Embed"].span_id
    assert spans["Embed"].trace_id == spans["SuggestLooks"].trace_id
    assert spans["Embed"].parent_span_id != b""
    assert spans["SuggestLooks"].status.message == "UNAVAILABLE"


def test_gateway_returns_looks_from_transfer_without_choose_looks(server_group, distributed_servers, photo):
    channel = server_group.enter_context(grpc.insecure_channel(distributed_servers["transfer"].address))

    class RenderLooksRelay(transfer_pb2_grpc.TransferServiceServicer):
        def RenderLooks(self, request, context):
            return transfer_pb2_grpc.TransferServiceStub(channel).RenderLooks(request)

    relay = grpc.server(ThreadPoolExecutor(2))
    transfer_pb2_grpc.add_TransferServiceServicer_to_server(RenderLooksRelay(), relay)
    transfer = SimpleNamespace(address=f"127.0.0.1:{relay.add_insecure_port('127.0.0.1:0')}")
    relay.start()
    server_group.callback(relay.stop, 0)
    backends = {name: distributed_servers[name] for name in ("feature", "selector")} | {"transfer": transfer}
    looks = tinct.Client(server_group.start_gateway(backends).address).suggest(photo)
    assert [look.degraded for look in looks] == [False] * 5


def test_backend_calls_ignore_the_https_proxy(server_group, distributed_servers, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("https_proxy", f"http://{server_group.reserve_closed_address()}")
        patch.delenv("no_proxy", raising=False)
        gateway = server_group.start_gateway(distributed_servers)
    assert tinct.Client(gateway.address).styles()


def test_explain_is_rejected_unless_the_operator_allows_it(server_group, remote_client, collections, portrait):
    error = capture_error(remote_client.portrait, portrait, "studio", explain=True)
    assert (error.reason, error.metadata) == ("INVALID_FIELD", {"field": "explain"})
    gateway = server_group.start_gateway(
        {"portrait": server_group.start_service("portrait", collections=collections, allow_explain=True)}
    )
    assert tinct.Client(gateway.address).portrait(portrait, "studio", explain=True).explanation
