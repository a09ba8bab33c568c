"""Functions that keep a server's calls open, capture errors, and find the log line of a call."""

import signal
import threading
from contextlib import contextmanager

import grpc
import pytest

from tests.support.load_generator import wait_until
from tinct import TinctError


def capture_error(call, *arguments, **keywords):
    """Return the `TinctError` that `call` raises."""
    with pytest.raises(TinctError) as raised:
        call(*arguments, **keywords)
    return raised.value


@contextmanager
def freeze_server(server):
    """Suspend the server during the block: its connections stay open, and it sends no response."""
    server.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.send_signal(signal.SIGCONT)


@contextmanager
def open_delayed_requests(server, count, request, method="/tinct.v1.GatewayService/ApplyLook"):
    """Open `count` calls whose request is sent only when the block ends. Yields their futures."""
    should_send = threading.Event()

    def iterate_requests():
        should_send.wait()
        yield request.SerializeToString()

    with grpc.insecure_channel(server.address) as channel:
        calls = [channel.stream_unary(method).future(iterate_requests()) for _ in range(count)]
        try:
            wait_until(lambda: server.get_metric("tinct_calls_in_flight") == count)
            yield calls
        finally:
            should_send.set()
        for call in calls:
            call.exception(60)


def find_call_log(server, request_id):
    """Return the server's log line for `request_id`."""

    def find_matching_lines():
        return [line for line in server.read_log() if line.get("request_id") == request_id and line["event"] == "call"]

    wait_until(find_matching_lines)
    return find_matching_lines()[0]
