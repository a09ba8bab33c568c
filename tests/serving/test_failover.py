"""Replicas and canaries that freeze or fail."""

import sys

import pytest

import tinct
from tests.support.load_generator import run_continuous_calls, run_counted_calls, wait_until
from tests.support.rpc_calls import freeze_server
from tests.support.server_processes import ServerGroup, build_replica_target

pytestmark = pytest.mark.system

TIMEOUT_SECONDS = 5
# A server whose method runs the statement in a file, before each response.
FAULTY_SERVER = """
import pathlib, sys
import tinct_cli.main, tinct_transfer.service as service

fault_path, choose_looks = pathlib.Path(sys.argv.pop(1)), service.TransferService.choose_looks

def choose_looks_with_fault(self, requests, call):
    for index, response in enumerate(choose_looks(self, requests, call)):
        exec(fault_path.read_text())
        yield response

service.TransferService.choose_looks = choose_looks_with_fault
tinct_cli.main.main()
"""


@pytest.fixture(scope="module")
def fault_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("fault") / "fault.py"
    path.touch()
    return path


@pytest.fixture(scope="module")
def faulty_transfer(fault_path):
    with ServerGroup() as servers:
        yield servers.start_process([sys.executable, "-c", FAULTY_SERVER, fault_path, "serve", "transfer"])


@pytest.fixture(params=["replica", "canary"])
def role(request):
    return request.param


@pytest.fixture
def gateway(role, server_group, distributed_servers, faulty_transfer, fault_path):
    """A gateway that sends half of its calls to the faulty server, which has no fault yet."""
    fault_path.write_text("")
    settings = {
        "replica": {"transfer_target": build_replica_target(distributed_servers["transfer"], faulty_transfer)},
        "canary": {"transfer_canary_target": faulty_transfer.address, "transfer_canary_weight": 50},
    }
    return server_group.start_gateway(distributed_servers, **settings[role])


@pytest.fixture
def suggest_styles(gateway, photo):
    with tinct.Client(gateway.address) as client:
        yield lambda _: tuple(
            look.style_id for look in client.suggest(photo, 2, max_edge=64, method="paper", timeout=TIMEOUT_SECONDS)
        )


def wait_for_successful_call(server):
    initial_count = server.get_metric("tinct_calls_total", code="OK")
    wait_until(lambda: server.get_metric("tinct_calls_total", code="OK") > initial_count, 60)


def wait_for_outcomes(outcomes, call_count):
    expected_count = len(outcomes) + call_count
    wait_until(lambda: len(outcomes) >= expected_count, 60)


def assert_failover_is_reported(gateway, role):
    metric_name = {"replica": "tinct_replica_failovers_total", "canary": "tinct_canary_ejected"}[role]
    wait_until(lambda: gateway.get_metric(metric_name, backend="transfer") > 0)


def test_frozen_server_fails_no_call_and_is_used_again(role, gateway, suggest_styles, faulty_transfer):
    with run_continuous_calls(suggest_styles, thread_count=3) as outcomes:
        wait_for_successful_call(faulty_transfer)
        with freeze_server(faulty_transfer):
            assert_failover_is_reported(gateway, role)
            wait_for_outcomes(outcomes, 20)
        wait_for_outcomes(outcomes, 6)
        wait_for_successful_call(faulty_transfer)
        wait_until(lambda: gateway.get_metric("tinct_canary_ejected") == 0)
    assert {outcome.reason for outcome in outcomes} == {None}


def test_failing_server_fails_no_call_and_is_ejected(role, gateway, suggest_styles, faulty_transfer, fault_path):
    def is_ejected():
        initial_count = faulty_transfer.get_metric("tinct_calls_total")
        wait_for_outcomes(outcomes, 12)
        return faulty_transfer.get_metric("tinct_calls_total") == initial_count

    with run_continuous_calls(suggest_styles, thread_count=3) as outcomes:
        wait_for_successful_call(faulty_transfer)
        fault_path.write_text("raise RuntimeError")
        assert_failover_is_reported(gateway, role)
        wait_until(is_ejected, 60)
    assert {outcome.reason for outcome in outcomes} == {None}


@pytest.mark.parametrize("role", ["canary"])
def test_stream_that_hangs_on_canary_continues_on_stable(gateway, suggest_styles, fault_path):
    expected = suggest_styles(0)
    fault_path.write_text("if index == 2: call.cancelled.wait()")  # after the first look; pings are still answered
    outcomes = run_counted_calls(suggest_styles, count=3, threads=3)
    assert [outcome.result for outcome in outcomes] == [expected] * 3
    assert gateway.get_metric("tinct_backend_calls_total", backend_track="canary", code="DEADLINE_EXCEEDED") > 0
