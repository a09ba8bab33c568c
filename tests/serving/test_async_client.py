"""`AsyncClient`, and `stream_suggestions` on both clients."""

import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import tinct
from tests.support.rpc_calls import capture_error
from tests.support.server_processes import ROOT
from tinct.v1 import gateway_pb2 as v1
from tinct.v1 import gateway_pb2_grpc, look_pb2

TIMEOUT_SECONDS = 30


class StalledGateway(gateway_pb2_grpc.GatewayServiceServicer):
    """Sends one look, or no style, and then keeps the call open until the caller cancels it."""

    def __init__(self):
        self.call_started, self.call_ended = threading.Event(), threading.Event()

    def SuggestLooks(self, request, context):
        context.add_callback(self.call_ended.set)
        yield v1.SuggestLooksResponse(look=look_pb2.Look(name="first"))
        self.call_ended.wait()

    def ListStyles(self, request, context):
        context.add_callback(self.call_ended.set)
        self.call_started.set()
        self.call_ended.wait()
        return v1.ListStylesResponse()


@pytest.fixture
def stalled_gateway():
    gateway, server = StalledGateway(), grpc.server(ThreadPoolExecutor(2))
    gateway_pb2_grpc.add_GatewayServiceServicer_to_server(gateway, server)
    gateway.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield gateway
    gateway.call_ended.set()
    server.stop(None).wait()


def call_async(address, method_name, *arguments, **keywords):
    client = tinct.AsyncClient(address)  # before any event loop runs, as at the top of a module

    async def call_method():
        async with client:
            return await getattr(client, method_name)(*arguments, **keywords)

    return asyncio.run(call_method())


def test_clients_have_same_methods_and_parameters():
    def list_parameters(client_type):
        return {
            name: list(inspect.signature(method).parameters.values())
            for name, method in vars(client_type).items()
            if not name.startswith("_")
        }

    assert "stream_suggestions" in list_parameters(tinct.Client)
    assert list_parameters(tinct.AsyncClient) == list_parameters(tinct.Client)


def test_async_results_equal_blocking_results(remote_client, distributed_servers, photo, portrait):
    looks = remote_client.suggest(photo, 2, max_edge=64)
    assert list(remote_client.stream_suggestions(photo, 2, max_edge=64)) == looks

    async def call_every_method():
        async with tinct.AsyncClient(distributed_servers["gateway"].address) as client:
            assert [look async for look in client.stream_suggestions(photo, 2, max_edge=64)] == looks
            return await asyncio.gather(*call_methods(client))

    def call_methods(client):
        return [
            client.suggest(photo, 2, max_edge=64),
            client.apply(photo, recipe=looks[1].recipe, strength=0.5),
            client.lut(looks[0].recipe, 5),
            client.portrait(portrait, max_edge=64),
            client.styles("warm"),
            client.collections(),
        ]

    assert asyncio.run(call_every_method()) == call_methods(remote_client)


@pytest.mark.parametrize(
    ("method_name", "keywords", "reason"),
    [
        ("suggest", {"photo": b"text"}, "PHOTO_UNREADABLE"),
        ("lut", {"recipe": {"version": 1}, "size": 99}, "INVALID_FIELD"),
        ("apply", {"photo": ROOT / "examples/coffee.jpg", "style": "unknown"}, "STYLE_NOT_FOUND"),
        ("apply", {"photo": b"text"}, "INVALID_FIELD"),
        ("styles", {"timeout": 0}, "DEADLINE_EXCEEDED"),
    ],
)
def test_async_error_equals_blocking_error(remote_client, distributed_servers, method_name, keywords, reason):
    error = capture_error(call_async, distributed_servers["gateway"].address, method_name, **keywords)
    expected = capture_error(getattr(remote_client, method_name), **keywords)
    assert (error.reason, error.message, error.metadata) == (reason, expected.message, expected.metadata)


def test_async_transport_error_is_converted_to_reason(server_group, stalled_gateway):
    assert capture_error(call_async, server_group.reserve_closed_address(), "styles").reason == "UNAVAILABLE"
    assert capture_error(call_async, stalled_gateway.address, "suggest", b"", timeout=0.1).reason == "DEADLINE_EXCEEDED"


def test_blocking_stream_yields_before_end_and_cancels_on_close(stalled_gateway):
    with tinct.Client(stalled_gateway.address) as client:
        looks = client.stream_suggestions(b"")
        assert next(looks).name == "first"
        assert not stalled_gateway.call_ended.is_set()
        looks.close()
        assert stalled_gateway.call_ended.wait(TIMEOUT_SECONDS)


def test_async_stream_yields_before_end_and_cancels_on_break(stalled_gateway):
    async def read_first_look():
        async with tinct.AsyncClient(stalled_gateway.address) as client:
            async for look in client.stream_suggestions(b""):
                assert (look.name, stalled_gateway.call_ended.is_set()) == ("first", False)
                break
            assert await asyncio.to_thread(stalled_gateway.call_ended.wait, TIMEOUT_SECONDS)

    asyncio.run(read_first_look())


def test_cancelling_task_cancels_rpc(stalled_gateway):
    async def cancel_call():
        async with tinct.AsyncClient(stalled_gateway.address) as client:
            task = asyncio.create_task(client.styles())
            await asyncio.to_thread(stalled_gateway.call_started.wait, TIMEOUT_SECONDS)
            task.cancel()
            assert await asyncio.to_thread(stalled_gateway.call_ended.wait, TIMEOUT_SECONDS)
            assert task.cancelled()

    asyncio.run(cancel_call())


def test_closing_async_client_fails_open_and_later_calls_with_cancelled(stalled_gateway):
    async def close_during_calls():
        async with tinct.AsyncClient(stalled_gateway.address) as client:
            task, looks = asyncio.create_task(client.styles()), client.stream_suggestions(b"")
            await anext(looks)
            await asyncio.to_thread(stalled_gateway.call_started.wait, TIMEOUT_SECONDS)
        return await asyncio.gather(task, anext(looks), client.styles(), return_exceptions=True)

    assert [error.reason for error in asyncio.run(close_during_calls())] == ["CANCELLED"] * 3
