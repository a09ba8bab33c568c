"""A server's behaviour when the offered load exceeds its capacity, for tests and benchmarks."""

import time
from collections import Counter
from dataclasses import dataclass

import grpc
from grpc.experimental import ChannelOptions

from tests.support.load_generator import compute_goodput, run_continuous_calls, run_paced_calls
from tinct.rpc.status_conversion import convert_rpc_error
from tinct.v1.gateway_pb2 import SuggestLooksRequest

RAMP_UP_SECONDS = 1  # excluded from the goodput, while the queue fills
OVERLOAD_FACTOR = 4  # the offered rate, as a multiple of the peak
PROBE_INTERVAL_SECONDS = 0.5


@dataclass
class OverloadResult:
    peak_goodput: float  # successful calls per second
    overload_goodput: float
    offered_rate: float
    reasons: Counter
    rejection_seconds: list[float]
    health_statuses: Counter
    max_health_seconds: float


def measure_overload(server, photos, seconds):
    """Offer `server` a multiple of its peak rate, which is measured before and after."""
    # The callers share the server's cores, so they do as little as they can: no encoding, parsing or extra thread.
    requests = [SuggestLooksRequest(photo=photo).SerializeToString() for photo in photos]
    with grpc.insecure_channel(server.address, [(ChannelOptions.SingleThreadedUnaryStream, 1)]) as channel:
        suggest = channel.unary_stream("/tinct.v1.GatewayService/SuggestLooks")

        def send_call(index):
            try:
                return len(list(suggest(requests[index % len(requests)])))
            except grpc.RpcError as rpc_error:
                raise convert_rpc_error(rpc_error, "gateway") from None

        def measure_peak():
            with run_continuous_calls(send_call, thread_count=8) as outcomes:
                time.sleep(seconds / 2 + RAMP_UP_SECONDS)
            return compute_goodput(outcomes, RAMP_UP_SECONDS)

        def probe_health(_):
            time.sleep(PROBE_INTERVAL_SECONDS)
            return server.check_health()

        peak_before = measure_peak()
        with run_continuous_calls(probe_health, thread_count=1) as probes:
            outcomes = run_paced_calls(send_call, OVERLOAD_FACTOR * peak_before, seconds + RAMP_UP_SECONDS)
        peak_after = measure_peak()
    return OverloadResult(
        peak_goodput=(peak_before + peak_after) / 2,
        overload_goodput=compute_goodput(outcomes, RAMP_UP_SECONDS),
        offered_rate=len(outcomes) / (outcomes[-1].started_at - outcomes[0].started_at),
        reasons=Counter(outcome.reason for outcome in outcomes),
        rejection_seconds=sorted(outcome.seconds for outcome in outcomes if outcome.reason),
        health_statuses=Counter(outcome.result for outcome in probes),
        max_health_seconds=max(outcome.seconds for outcome in probes) - PROBE_INTERVAL_SECONDS,
    )
