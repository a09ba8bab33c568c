"""Callers that stall while uploading or reading, and their effect on other callers."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import grpc

import tinct
from tests.support.load_generator import compute_goodput, run_continuous_calls, wait_until
from tinct.v1.gateway_pb2 import SuggestLooksRequest
from tinct.v1.gateway_pb2_grpc import GatewayServiceStub

SUGGEST_METHOD = "/tinct.v1.GatewayService/SuggestLooks"
# Without probing, the client's window stays small, so that a reader which pauses blocks the server at once.
SMALL_WINDOW_OPTIONS = [("grpc.http2.bdp_probe", 0), ("grpc.max_receive_message_length", -1)]
RAMP_UP_SECONDS = 1  # excluded from the goodput, while the queue fills


class ThrottledRelay(ExitStack):
    """A loopback TCP relay to `address` for one connection: `burst_bytes` at full speed, then `bytes_per_second`."""

    def __init__(self, address, burst_bytes, bytes_per_second):
        super().__init__()
        self.forwarded_bytes = 0
        self._burst_bytes, self._bytes_per_second = burst_bytes, bytes_per_second
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._upstream = self.enter_context(socket.create_connection(address.split(":")))
        self.callback(self._disconnect_upstream)
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._forward_requests, daemon=True).start()

    def _disconnect_upstream(self):
        with suppress(OSError):
            self._upstream.shutdown(socket.SHUT_RDWR)

    def _forward_requests(self):
        with suppress(OSError), self._listener.accept()[0] as client:
            threading.Thread(target=self._forward_responses, args=[client], daemon=True).start()
            while data := client.recv(min(1 << 20, max(self._burst_bytes - self.forwarded_bytes, 1 << 12))):
                self._upstream.sendall(data)
                self.forwarded_bytes += len(data)
                if self.forwarded_bytes > self._burst_bytes:
                    time.sleep(len(data) / self._bytes_per_second)

    def _forward_responses(self, client):
        with suppress(OSError):
            while data := self._upstream.recv(1 << 20):
                client.sendall(data)


@contextmanager
def open_slow_uploads(server, count, photo, burst_bytes=0, bytes_per_second=100_000):
    """Yield `count` calls that each upload `photo` through a `ThrottledRelay`."""
    request = SuggestLooksRequest(photo=photo, count=1).SerializeToString()
    with ExitStack() as stack:
        calls = []
        for _ in range(count):
            relay = stack.enter_context(ThrottledRelay(server.address, burst_bytes, bytes_per_second))
            channel = stack.enter_context(grpc.insecure_channel(relay.address))
            calls.append(channel.unary_unary(SUGGEST_METHOD).future(request, timeout=120))
            wait_until(lambda relay=relay: relay.forwarded_bytes > burst_bytes or calls[-1].done())
        yield calls


@contextmanager
def open_paused_readers(server, count, photo, image_format="IMAGE_FORMAT_JPEG"):
    """Yield `count` streams of 20 full-size looks of `photo`, of which only the first look has been read."""
    request = SuggestLooksRequest(photo=photo, count=20, output={"max_edge_px": 0, "format": image_format})
    with ExitStack() as stack:
        streams = []
        for _ in range(count):
            channel = stack.enter_context(grpc.insecure_channel(server.address, SMALL_WINDOW_OPTIONS))
            streams.append(GatewayServiceStub(channel).SuggestLooks(request, timeout=120))
            next(streams[-1])
        yield streams


@dataclass
class SlowCallerResult:
    throughput_ratio: float  # of the other callers, against the runs before and after
    failure_count: int
    idle_megabytes: float
    peak_megabytes: float


def measure_slow_callers(server, photos, large_photo, seconds):
    """Compare four callers' throughput with and without twelve slow uploads and three paused readers."""
    with tinct.Client(server.address) as client:

        def run_callers():
            with run_continuous_calls(
                lambda index: len(client.suggest(photos[index % len(photos)])), thread_count=4
            ) as outcomes:
                time.sleep(seconds + RAMP_UP_SECONDS)
            return compute_goodput(outcomes, RAMP_UP_SECONDS), sum(outcome.reason is not None for outcome in outcomes)

        goodput_before, _ = run_callers()
        idle_megabytes = server.get_resident_megabytes()
        upload = large_photo.ljust(60 << 20, b"\0")
        with open_paused_readers(server, 3, large_photo), open_slow_uploads(server, 12, upload, burst_bytes=20 << 20):
            goodput_during, failure_count = run_callers()
        goodput_after, _ = run_callers()
    return SlowCallerResult(
        2 * goodput_during / (goodput_before + goodput_after),
        failure_count,
        idle_megabytes,
        server.get_peak_megabytes(),
    )
