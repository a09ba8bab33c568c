"""The blocking client."""

from collections.abc import Callable, Generator
from functools import wraps
from typing import Any, Concatenate, Self, cast

from tinct.client import operations
from tinct.client.gateway_protocol import Gateway
from tinct.client.operations import Operation, OperationBuilder
from tinct.client.sources import PhotoReader
from tinct.rpc.gateway_client import GatewayClient
from tinct.rpc.request_validation import MAX_FILE_BYTES
from tinct.rpc.tls import Tls

type Method[**Parameters, Result] = Callable[Concatenate[Client, Parameters], Result]


def _define_unary_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, Result]:
    @wraps(build_operation)
    def call_unary(self: Client, /, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        operation = build_operation(self._reader, *arguments, **keywords)
        return operation.convert_response(self._send_request(operation))

    return call_unary


def _define_streaming_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, Generator[Result]]:
    @wraps(build_operation)
    def call_streaming(
        self: Client, /, *arguments: Parameters.args, **keywords: Parameters.kwargs
    ) -> Generator[Result]:
        return self._stream_results(build_operation(self._reader, *arguments, **keywords))

    return call_streaming


def _define_list_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, list[Result]]:
    @wraps(build_operation)
    def collect_stream(self: Client, /, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> list[Result]:
        return list(self._stream_results(build_operation(self._reader, *arguments, **keywords)))

    return collect_stream


def _define_aggregate_method[**Parameters, Result](
    build_operation: OperationBuilder[Parameters, Result],
) -> Method[Parameters, Result]:
    @wraps(build_operation)
    def convert_stream(self: Client, /, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        operation = build_operation(self._reader, *arguments, **keywords)
        return operation.convert_response(list(self._send_request(operation)))

    return convert_stream


class Client:
    """Calls the gateway at `target`. It is safe across threads, and every failure is a `TinctError`.

    A file over `max_bytes` is rejected without being read; the server has a limit of its own. A binary file object is
    read from its current position, to at most one byte past `max_bytes`, and is left open.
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
        self, target: str | Gateway = "localhost:50051", *, tls: Tls | None = None, max_bytes: int = MAX_FILE_BYTES
    ) -> None:
        self._grpc_client = GatewayClient(target, tls) if isinstance(target, str) else None
        self._gateway = cast(Gateway, self._grpc_client or target)
        self._reader = PhotoReader(max_bytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel calls in progress and close the connections."""
        if self._grpc_client:
            self._grpc_client.close()

    def _send_request(self, operation: Operation[Any]) -> Any:
        return getattr(self._gateway, operation.rpc.__name__)(operation.request, operation.call)

    def _stream_results[Result](self, operation: Operation[Result]) -> Generator[Result]:
        for response in self._send_request(operation):
            yield operation.convert_response(response)
