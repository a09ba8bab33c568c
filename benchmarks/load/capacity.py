"""The latency and CPU cost of serving over gRPC."""

import statistics
import time

import tinct
import tinct_embedded
from benchmarks.timing import time_interleaved
from tests.support.load_generator import run_counted_calls


def measure_latencies(servers, photo, round_count):
    """Return the median seconds of a single call for five looks: embedded, and then through each server."""
    clients = [tinct_embedded.connect(), *(tinct.Client(server.address) for server in servers)]
    return time_interleaved(*(lambda client=client: client.suggest(photo) for client in clients), rounds=round_count)


def measure_looks_per_cpu_second(servers, photos, call_count, round_count):
    """Return the medians for embedded mode, for the five processes, and for those with the client's own CPU time."""
    rates = []
    with tinct_embedded.connect() as embedded, tinct.Client(servers["gateway"].address) as remote_client:

        def measure_cpu_seconds(client):
            server_start = sum(server.get_cpu_seconds() for server in servers.values())
            client_start = time.process_time()
            outcomes = run_counted_calls(
                lambda index: len(client.suggest(photos[index % len(photos)])), call_count, threads=4
            )
            client_seconds = time.process_time() - client_start
            assert [outcome.result for outcome in outcomes] == [5] * call_count
            return sum(server.get_cpu_seconds() for server in servers.values()) - server_start, client_seconds

        for _ in range(round_count + 1):
            _, embedded_seconds = measure_cpu_seconds(embedded)
            server_seconds, client_seconds = measure_cpu_seconds(remote_client)
            cpu_seconds = embedded_seconds, server_seconds, server_seconds + client_seconds
            rates.append([5 * call_count / seconds for seconds in cpu_seconds])
    return [statistics.median(column) for column in zip(*rates[1:], strict=True)]
