"""The asyncio client of the gateway, in protobuf messages. `tinct.AsyncClient` wraps it."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import Message

from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import CallContext
from tinct.rpc.method_descriptors import list_methods
from tinct.rpc.service_proxy import build_channel_options, compute_rpc_timeout
from tinct.rpc.status_conversion import convert_rpc_error
from tinct.rpc.tls import RenewingChannel, Tls
from tinct.v1.gateway_pb2_grpc import GatewayServiceStub

_RPC_NAMES = {method.python_name: method.name for method in list_methods("gateway")}


class AsyncGatewayClient:
    """Calls the gateway at `target`. `method_name` is an RPC's name in snake case, such as "apply_look"."""

    def __init__(self, target: str, tls: Tls | None = None) -> None:
        self._target = target
        self._tls = tls
        # The first call opens the channel, which binds to the running loop.
        self._channel = RenewingChannel(tls, self._open_channel, self._start_closing_channel)
        self._closing_tasks: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        """Cancel the calls in progress and close the channel."""
        self._channel.close()
        await asyncio.gather(*self._closing_tasks)

    async def call_unary(self, method_name: str, request: Message, call: CallContext) -> Any:
        """Return the response of a unary RPC."""
        with self._open_rpc(method_name, request, call) as rpc:
            return await rpc

    async def call_streaming(self, method_name: str, request: Message, call: CallContext) -> AsyncGenerator[Any]:
        """Yield the responses of a streaming RPC. Closing the generator cancels the RPC."""
        with self._open_rpc(method_name, request, call) as rpc:
            while (response := await rpc.read()) is not grpc.aio.EOF:
                yield response

    @contextmanager
    def _open_rpc(self, method_name: str, request: Message, call: CallContext) -> Iterator[Any]:
        """Yield an RPC that is cancelled on exit. A gRPC error in the block becomes a `TinctError`."""
        call.check_active()
        with self._channel.lease_channel() as channel:
            start_rpc = getattr(GatewayServiceStub(channel), _RPC_NAMES[method_name])
            rpc = start_rpc(request, timeout=compute_rpc_timeout(call), metadata=tuple(call.metadata.items()))
            try:
                yield rpc
            except asyncio.CancelledError:
                task = asyncio.current_task()
                if not self._channel.is_closed or (task and task.cancelling()):
                    raise
                raise TinctError(Reason.CANCELLED, "the client is closed") from None
            except grpc.RpcError as rpc_error:
                raise convert_rpc_error(rpc_error, "gateway") from None
            finally:
                rpc.cancel()

    def _open_channel(self, credentials: grpc.ChannelCredentials | None) -> grpc.aio.Channel:
        options = build_channel_options(self._tls, is_internal=False)
        if credentials:
            return grpc.aio.secure_channel(self._target, credentials, options)
        return grpc.aio.insecure_channel(self._target, options)

    def _start_closing_channel(self, channel: grpc.aio.Channel) -> None:
        task = asyncio.create_task(channel.close())
        self._closing_tasks.add(task)
        task.add_done_callback(self._closing_tasks.discard)
