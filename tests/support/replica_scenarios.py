"""Replica turnover under load, and canary traffic, for tests and benchmarks."""

import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass

import tinct
from tests.support.load_generator import run_continuous_calls, run_counted_calls, wait_until
from tests.support.server_processes import find_free_address, install_program
from tinct.rpc.call_context import CallContext
from tinct.rpc.gateway_client import GatewayClient
from tinct.v1.gateway_pb2 import SuggestLooksRequest


class ReplicaDnsName:
    """A DNS name with an address for each replica, like a headless Service's, from a real CoreDNS."""

    def __init__(self, server_group):
        self._hosts = server_group.directory / "hosts"
        self._hosts.touch()
        self.port = find_free_address().rpartition(":")[2]
        resolver = find_free_address()
        config = server_group.directory / "Corefile"
        config.write_text(
            f".:{resolver.rpartition(':')[2]} {{\nbind 127.0.0.1\nhosts {self._hosts} {{\nreload 1s\n}}\n}}\n"
        )
        dns = server_group.enter_context(subprocess.Popen([install_program("coredns"), "-quiet", "-conf", config]))
        server_group.callback(dns.kill)
        self.target = f"dns://{resolver}/replicas.test:{self.port}"

    def set_addresses(self, *servers):
        """Make the name resolve to the addresses of `servers`."""
        self._hosts.write_text("".join(f"{server.address.rpartition(':')[0]} replicas.test\n" for server in servers))


@dataclass
class ChurnResult:
    call_count: int
    seconds_to_new_replica: float
    exit_statuses: list[int]
    failed_by_sigterm: int
    failed_by_sigkill: Counter  # by whether the stream had begun


def measure_replica_churn(server_group, backends, photo):
    """Under load, add a third transfer replica, then send SIGTERM to one of three and of two, and SIGKILL."""
    dns_name = ReplicaDnsName(server_group)
    first, second, third, fourth = (
        server_group.start_service("transfer", listen=f"127.0.0.{host}:{dns_name.port}") for host in (2, 3, 4, 5)
    )
    dns_name.set_addresses(first, second)
    third.wait_for_event("serving")
    gateway = GatewayClient(server_group.start_gateway(backends, transfer_target=dns_name.target).address)
    server_group.callback(gateway.close)

    def count_looks(_):
        """Return how many of the five looks were received."""
        look_count = 0
        try:
            for _ in gateway.suggest_looks(SuggestLooksRequest(photo=photo), CallContext()):
                look_count += 1
        except tinct.TinctError:
            pass
        return look_count

    def count_served_calls(server):
        return server.get_metric("tinct_calls_total", code="OK")

    def wait_for_calls(call_count):
        target_count = len(outcomes) + call_count
        wait_until(lambda: len(outcomes) >= target_count, 60)

    exit_statuses = []
    wait_until(lambda: count_looks(0) == 5)
    with run_continuous_calls(count_looks, thread_count=8) as outcomes:
        wait_until(lambda: count_served_calls(first) and count_served_calls(second))
        dns_name.set_addresses(first, second, third)
        seconds_to_new_replica = wait_until(lambda: count_served_calls(third), 60)
        for replica in first, second:
            replica.send_signal(signal.SIGTERM)
            exit_statuses.append(replica.process.wait(60))
            wait_for_calls(24)
        dns_name.set_addresses(third, fourth)
        wait_until(lambda: count_served_calls(fourth), 60)
        wait_for_calls(24)
        killed_at = time.monotonic()
        third.kill()
        wait_for_calls(40)
    failures = [outcome for outcome in outcomes if outcome.result != 5]
    return ChurnResult(
        call_count=len(outcomes),
        seconds_to_new_replica=seconds_to_new_replica,
        exit_statuses=exit_statuses,
        failed_by_sigterm=sum(outcome.ended_at < killed_at for outcome in failures),
        failed_by_sigkill=Counter(
            "begun" if outcome.result else "not begun" for outcome in failures if outcome.ended_at >= killed_at
        ),
    )


def measure_canary_traffic(server_group, backends, photo, call_count):
    """Return the call count of a 10% selector canary, from the responses, its own metrics and the gateway's."""
    canary = server_group.start_service("selector", track="canary")
    gateway = server_group.start_gateway(backends, selector_canary_target=canary.address, selector_canary_weight=10)
    with tinct.Client(gateway.address) as client:
        style = client.styles()[0].id
        initial_count = canary.get_metric("tinct_calls_total", track="canary", code="OK")
        outcomes = run_counted_calls(
            lambda _: client.apply(photo, style=style).tracks["selector"], call_count, threads=4
        )
    return (
        Counter(outcome.result for outcome in outcomes),
        canary.get_metric("tinct_calls_total", track="canary", code="OK") - initial_count,
        gateway.get_metric("tinct_backend_calls_total", backend="selector", backend_track="canary", code="OK")
        - initial_count,
    )
