"""Bounded workers, queue and pixels; deadlines and cancellation."""

import operator
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest

import tinct
import tinct_embedded
from tests.support.load_generator import run_counted_calls, wait_until
from tests.support.rpc_calls import capture_error, find_call_log, freeze_server, open_delayed_requests
from tests.support.server_processes import ServerGroup, build_replica_target
from tinct.v1.gateway_pb2 import ApplyLookRequest, SuggestLooksRequest
from tinct.v1.gateway_pb2_grpc import GatewayServiceStub
from tinct.v1.photo_pb2 import IMAGE_FORMAT_AVIF, Output
from tinct.v1.selector_pb2 import GetStyleRequest
from tinct.v1.selector_pb2_grpc import SelectorServiceStub


@pytest.fixture(scope="module")
def single_worker_gateway(distributed_servers):
    """A gateway with one worker, two queue slots, and a budget for one test photo."""
    with ServerGroup() as server_group:
        yield server_group.start_gateway(
            distributed_servers,
            workers=1,
            queue=2,
            pixel_budget=500_000,
            default_deadline_seconds=3,
            backend_ping_timeout_seconds=60,  # a suspended backend holds its calls
        )


@pytest.fixture
def idle_client(single_worker_gateway):
    wait_until(
        lambda: (
            single_worker_gateway.get_metric("tinct_calls_in_flight")
            + single_worker_gateway.get_metric("tinct_pixels_in_flight")
            == 0
        )
    )
    with tinct.Client(single_worker_gateway.address) as client:
        yield client


def test_full_queue_rejects_calls_while_health_check_succeeds(single_worker_gateway, idle_client, distributed_servers):
    with ThreadPoolExecutor() as pool, freeze_server(distributed_servers["selector"]):
        calls = [pool.submit(idle_client.styles, timeout=60) for _ in range(3)]
        wait_until(lambda: single_worker_gateway.get_metric("tinct_calls_in_flight") == 3)
        error = capture_error(idle_client.styles)
        assert (error.reason, error.code) == ("OVERLOADED", grpc.StatusCode.RESOURCE_EXHAUSTED)
        assert single_worker_gateway.check_health() == "SERVING"
        assert idle_client.collections()
    assert all(call.result() for call in calls)


def test_call_waits_for_pixel_budget_and_single_call_always_fits(
    single_worker_gateway, idle_client, distributed_servers, photo
):
    with ThreadPoolExecutor() as pool:
        with freeze_server(distributed_servers["transfer"]):
            calls = [pool.submit(idle_client.apply, photo, reference=photo, timeout=60) for _ in range(2)]
            wait_until(lambda: single_worker_gateway.get_metric("tinct_calls_in_flight") == 2)
            wait_until(lambda: single_worker_gateway.get_metric("tinct_pixels_in_flight") == 500_000)
            wait_until(lambda: single_worker_gateway.get_metric("tinct_utilisation") > 0)
        assert [call.result().width for call in calls] == [600, 600]


def test_utilisation_reports_pixel_budget_when_workers_are_idle(server_group, distributed_servers, photo):
    gateway = server_group.start_gateway(distributed_servers, pixel_budget=500_000, backend_ping_timeout_seconds=60)
    with ThreadPoolExecutor() as pool, freeze_server(distributed_servers["transfer"]):
        pool.submit(tinct.Client(gateway.address).apply, photo, reference=photo)  # one of 64 workers
        wait_until(lambda: gateway.get_metric("tinct_utilisation") > 0.5)


def test_queued_call_fails_at_its_deadline(single_worker_gateway, idle_client, distributed_servers):
    with ThreadPoolExecutor() as pool, freeze_server(distributed_servers["selector"]):
        pool.submit(idle_client.styles, timeout=60)
        wait_until(lambda: single_worker_gateway.get_metric("tinct_calls_in_flight") == 1)
        assert capture_error(idle_client.styles, timeout=0.2, request_id="queued").reason == "DEADLINE_EXCEEDED"
        assert find_call_log(single_worker_gateway, "queued")["queue_ms"] > 100


def test_call_without_deadline_gets_default_deadline(single_worker_gateway, idle_client, distributed_servers):
    with (
        open_delayed_requests(single_worker_gateway, 1, ApplyLookRequest()) as [stalled_call],
        freeze_server(distributed_servers["selector"]),
    ):
        assert capture_error(idle_client.styles).reason == "DEADLINE_EXCEEDED"
        wait_until(stalled_call.done)


@pytest.mark.system
def test_gateway_rejects_calls_early_when_backend_queue_is_full(server_group, distributed_servers, photo):
    transfer = server_group.start_service("transfer", workers=1, queue=0)
    client = tinct.Client(server_group.start_gateway(distributed_servers | {"transfer": transfer}).address)
    initial_embed_count = distributed_servers["feature"].get_metric("tinct_calls_total")
    outcomes = run_counted_calls(lambda _: client.suggest(photo, 1), count=300, threads=6)
    assert {outcome.reason for outcome in outcomes} == {None, "OVERLOADED"}
    rejected_count = sum(outcome.reason is not None for outcome in outcomes)
    assert (
        distributed_servers["feature"].get_metric("tinct_calls_total") - initial_embed_count
        < 300 - rejected_count * 3 / 4
    )


def test_call_rejected_by_full_replica_is_retried_on_idle_replica(server_group, distributed_servers):
    script = "import time, tinct_selector.service as s, tinct_cli.main as m\n"
    script += "s.SelectorService.get_style = lambda *_: time.sleep(60)\nm.main()"
    full_replica = server_group.start_process([sys.executable, "-c", script, "serve", "selector"], workers=1, queue=0)
    client = tinct.Client(
        server_group.start_gateway(
            distributed_servers, selector_target=build_replica_target(full_replica, distributed_servers["selector"])
        ).address
    )

    def count_calls():
        return [server.get_metric("tinct_calls_total") for server in (full_replica, distributed_servers["selector"])]

    # A new channel balances only over the replicas that have connected, so wait until both have served a call.
    initial_counts = count_calls()
    wait_until(lambda: client.styles() and all(map(operator.gt, count_calls(), initial_counts, strict=True)))
    with grpc.insecure_channel(full_replica.address) as channel:
        blocking_call = SelectorServiceStub(channel).GetStyle.future(GetStyleRequest())
        wait_until(lambda: full_replica.get_metric("tinct_calls_in_flight") == 1)
        wait_until(
            lambda: client.styles() and full_replica.get_metric("tinct_calls_total", code="RESOURCE_EXHAUSTED") > 3
        )
        assert not blocking_call.done()


def test_cancellation_and_deadline_stop_backend_work(distributed_servers, photo):
    def count_encoded_looks(request_id, timeout):
        initial_count = distributed_servers["transfer"].get_metric("tinct_stage_seconds_count", stage="encode")
        with grpc.insecure_channel(distributed_servers["gateway"].address) as channel, suppress(grpc.RpcError):
            start = time.monotonic()
            looks = GatewayServiceStub(channel).SuggestLooks(request, timeout, [("x-request-id", request_id)])
            list(looks) if timeout else next(looks)
        seconds = time.monotonic() - start
        assert find_call_log(distributed_servers["transfer"], request_id)["code"] in ("CANCELLED", "DEADLINE_EXCEEDED")
        return distributed_servers["transfer"].get_metric(
            "tinct_stage_seconds_count", stage="encode"
        ) - initial_count, seconds

    request = SuggestLooksRequest(photo=photo, count=20, output=Output(format=IMAGE_FORMAT_AVIF, quality=100))
    look_count, seconds_to_first = count_encoded_looks("cancelled", None)
    assert look_count < 20
    look_count, _ = count_encoded_looks("late", seconds_to_first)
    assert look_count < 20


def test_embedded_client_waits_when_pixel_budget_is_exhausted(photo):
    client = tinct_embedded.connect(pixel_budget=1)
    outcomes = run_counted_calls(lambda _: client.apply(photo, reference=photo).image, count=6, threads=6)
    assert {outcome.result for outcome in outcomes} == {client.apply(photo, reference=photo).image}
