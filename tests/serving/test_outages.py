"""Unreachable and unresponsive backends, and server shutdown."""

import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tinct
from tests.support.load_generator import wait_until
from tests.support.rpc_calls import capture_error, freeze_server, open_delayed_requests
from tests.support.server_processes import find_free_address
from tinct.v1.gateway_pb2 import ApplyLookRequest, ApplyLookResponse


def test_looks_are_degraded_when_feature_and_portrait_are_unreachable(
    server_group, distributed_servers, remote_client, photo, portrait
):
    gateway = server_group.start_gateway({name: distributed_servers[name] for name in ("selector", "transfer")})
    client = tinct.Client(gateway.address)
    popular_style_ids = [style.id for style in client.styles() if not style.id.startswith("preset-")]
    looks = client.suggest(photo, method="paper")
    assert [look.degraded for look in looks] == [True] * 5
    assert looks[0].style_id == popular_style_ids[0]
    assert "feature" not in looks[0].tracks
    assert gateway.get_metric("tinct_degraded_calls_total") == 1
    assert (
        client.apply(photo, style=popular_style_ids[1]).image
        == remote_client.apply(photo, style=popular_style_ids[1]).image
    )
    error = capture_error(client.portrait, portrait, "studio")
    assert (error.reason, error.metadata) == ("UNAVAILABLE", {"service": "portrait"})
    assert gateway.check_health() == "SERVING"


def test_unresponsive_feature_service_times_out_before_call_deadline(distributed_servers, remote_client, photo):
    with freeze_server(distributed_servers["feature"]):
        assert remote_client.suggest(photo, 1, timeout=4)[0].degraded
    wait_until(lambda: not remote_client.suggest(photo, 1)[0].degraded)


def test_blocked_portrait_calls_do_not_block_looks(server_group, distributed_servers, photo, portrait):
    gateway = server_group.start_gateway(
        distributed_servers,
        workers=1,
        queue=1,
        pixel_budget=2 * (512 * 512 + len(portrait)),
        backend_ping_timeout_seconds=60,
    )
    client = tinct.Client(gateway.address)
    client.collections()
    with ThreadPoolExecutor() as pool, freeze_server(distributed_servers["portrait"]):
        for _ in range(2):
            pool.submit(client.portrait, portrait, "studio")
        wait_until(lambda: gateway.get_metric("tinct_calls_in_flight") == 2)
        assert capture_error(client.portrait, portrait, "studio").reason == "OVERLOADED"
        assert len(client.suggest(photo)) == 5


def test_sigterm_serves_through_shutdown_delay_and_drains_calls(server_group, distributed_servers, photo):
    gateway = server_group.start_gateway(distributed_servers, shutdown_delay_seconds=2, health_listen="127.0.0.1:0")
    client = tinct.Client(gateway.address)
    channel = server_group.enter_context(grpc.insecure_channel(gateway.address))
    health_updates = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
    assert next(health_updates).status == health_pb2.HealthCheckResponse.SERVING
    with open_delayed_requests(gateway, 1, ApplyLookRequest(photo=photo, reference=photo)) as [call]:
        gateway.send_signal(signal.SIGTERM)
        assert next(health_updates).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert client.styles()
        wait_until(lambda: _is_unavailable(client))
        assert (gateway.check_health(), gateway.check_health("liveness")) == ("NOT_SERVING", "SERVING")
    assert ApplyLookResponse.FromString(call.result()).look.image.width_px == 600
    assert gateway.process.wait(20) == 0


def test_warming_server_accepts_no_connection_and_exits_on_sigterm(server_group):
    address = find_free_address()
    feature = server_group.start_service("feature", listen=address, triton_target=server_group.reserve_closed_address())
    feature.wait_for_event("waiting")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address.split(":"))
    feature.send_signal(signal.SIGTERM)
    assert feature.process.wait(20) == 0


def test_internal_error_is_logged_and_caller_gets_only_request_id(server_group):
    script = "import tinct_selector.service as s, tinct_cli.main as m; s.FindStylesResponse = None; m.main()"
    selector = server_group.start_process([sys.executable, "-c", script, "serve", "selector"])
    error = capture_error(
        tinct.Client(server_group.start_gateway({"selector": selector}).address).styles, request_id="r1"
    )
    assert (error.reason, str(error)) == ("INTERNAL", "internal error in request r1")
    assert "TypeError" in selector.wait_for_event("fault")["exception"]
    assert selector.check_health() == "SERVING"


def _is_unavailable(client):
    try:
        return not client.styles()
    except tinct.TinctError as error:
        return error.reason == "UNAVAILABLE"
