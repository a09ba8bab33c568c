"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from functools import wraps
from typing import Any, Concatenate, Self

from tinct.client import operations
from tinct.client.operations import OperationBuilder
from tinct.client.sources import PhotoReader
from tinct.rpc.async_gateway_client import AsyncGatewayClient
from tinct.rpc.request_validation import MAX_FILE_BYTES
from tinct.rpc.tls import Tls

type Method[**Parameters, Result] = Callable[Concatenate[AsyncClient, Parameters], Result]


def _define_unary_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, Coroutine[Any, Any, Result]]:
    @wraps(build_operation)
    async def call_unary(self: AsyncClient, /, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        operation = await asyncio.to_thread(build_operation, self._reader, *arguments, **keywords)
        response = await self._gateway.call_unary(operation.rpc.__name__, operation.request, operation.call)
        return operation.convert_response(response)

    return call_unary


def _define_streaming_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, AsyncGenerator[Result]]:
    @wraps(build_operation)
    async def call_streaming(
        self: AsyncClient, /, *arguments: Parameters.args, **keywords: Parameters.kwargs
    ) -> AsyncGenerator[Result]:
        operation = await asyncio.to_thread(build_operation, self._reader, *arguments, **keywords)
        responses = self._gateway.call_streaming(operation.rpc.__name__, operation.request, operation.call)
        async with aclosing(responses):
            async for response in responses:
                yield operation.convert_response(response)

    return call_streaming


def _define_list_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, Coroutine[Any, Any, list[Result]]]:
    call_streaming = _define_streaming_method(build_operation)

    @wraps(build_operation)
    async def collect_stream(
        self: AsyncClient, /, *arguments: Parameters.args, **keywords: Parameters.kwargs
    ) -> list[Result]:
        return [result async for result in call_streaming(self, *arguments, **keywords)]

    return collect_stream


def _define_aggregate_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, Coroutine[Any, Any, Result]]:
    @wraps(build_operation)
    async def convert_stream(
        self: AsyncClient, /, *arguments: Parameters.args, **keywords: Parameters.kwargs
    ) -> Result:
        operation = await asyncio.to_thread(build_operation, self._reader, *arguments, **keywords)
        responses = self._gateway.call_streaming(operation.rpc.__name__, operation.request, operation.call)
        async with aclosing(responses):
            return await asyncio.to_thread(operation.convert_response, [response async for response in responses])

    return convert_stream


class AsyncClient:
    """`Client` for asyncio, with the same methods, results and errors. Cancelling a task cancels its RPC.

    Files are read in a worker thread. The client belongs to the event loop of its first call.
    """

    suggest = _define_list_method(operations.suggest)
    stream_suggestions = _define_streaming_method(operations.suggest)
    apply = _define_unary_method(operations.apply)
    suggest_album = _define_aggregate_method(operations.suggest_album)
    plan_album = _define_aggregate_method(operations.plan_album)
    create_recipe = _define_unary_method(operations.create_recipe)
    lut = _define_unary_method(operations.lut)
    portrait = _define_unary_method(operations.portrait)
    styles = _define_unary_method(operations.styles)
    collections = _define_unary_method(operations.collections)

    def __init__(
        self, target: str = "localhost:50051", *, tls: Tls | None = None, max_bytes: int = MAX_FILE_BYTES
    ) -> None:
        self._gateway = AsyncGatewayClient(target, tls)
        self._reader = PhotoReader(max_bytes)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancel calls in progress and close the connections."""
        await self._gateway.close()
