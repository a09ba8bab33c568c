"""Short versions of `make load`."""

import signal

import pytest
from PIL import Image

import tinct
from tests.support import images, mixed_workloads, overload_scenario, replica_scenarios
from tests.support.load_generator import run_continuous_calls, run_counted_calls
from tinct.rpc.backend_clients import SelectorClient
from tinct.rpc.call_context import CallContext
from tinct.v1.selector_pb2 import ShortlistRequest

pytestmark = pytest.mark.system


def test_overload_rejects_excess_calls_while_health_stays_serving(server_group, photo):
    result = overload_scenario.measure_overload(server_group.start_service(queue=8), [photo], seconds=3)
    assert result.reasons.keys() == {None, "OVERLOADED"}
    assert result.health_statuses.keys() == {"SERVING"}


def test_replica_churn_fails_no_call(server_group, distributed_servers):
    large_photo = images.encode_image(images.coffee(), "PNG")
    assert len(large_photo) > 256 << 10
    result = replica_scenarios.measure_replica_churn(server_group, distributed_servers, large_photo)
    assert result.seconds_to_new_replica < 30
    assert (result.exit_statuses, result.failed_by_sigterm, result.failed_by_sigkill) == ([0, 0], 0, {})


def test_memory_is_stable_over_mixed_sizes(distributed_servers):
    with tinct.Client(distributed_servers["gateway"].address) as client:
        failure_count, megabytes = mixed_workloads.measure_memory_by_quarter(
            client, distributed_servers, [Image.fromarray(images.coffee())], 600
        )
    assert failure_count == 0
    assert {name: quarters for name, quarters in megabytes.items() if quarters[3] > 1.25 * quarters[1]} == {}


def test_concurrent_maximum_size_uploads_stay_within_memory_budget(server_group, distributed_servers, photo):
    gateway = server_group.start_gateway(distributed_servers)
    max_size_photo = photo.ljust(64 << 20, b"\0")
    with tinct.Client(gateway.address) as client:
        outcomes = run_counted_calls(lambda _: len(client.suggest(max_size_photo, 1)), count=16, threads=16)
    assert {outcome.reason for outcome in outcomes} == {None, "OVERLOADED"}
    assert gateway.get_peak_megabytes() < 12 * 200


def test_call_to_stopping_replica_is_retried_on_another(server_group):
    servers = [server_group.start_service("selector", shutdown_delay_seconds=0) for _ in range(7)]
    for server in servers:
        server.wait_for_event("serving")
    selector = SelectorClient("ipv4:" + ",".join(server.address for server in servers))
    server_group.callback(selector.close)
    with run_continuous_calls(
        lambda _: len(selector.shortlist(ShortlistRequest(), CallContext()).styles), thread_count=16
    ) as outcomes:
        for server in servers[1:]:
            server.send_signal(signal.SIGTERM)
            server.process.wait(30)
    assert {outcome.reason for outcome in outcomes} == {None}
