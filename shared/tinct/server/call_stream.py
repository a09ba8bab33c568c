"""The messages and the status of one served call."""

import threading
from collections.abc import Callable, Iterator

import grpc
from google.protobuf.message import DecodeError, Message

from tinct.errors import TinctError, create_field_error
from tinct.rpc.call_context import CallContext
from tinct.rpc.status_conversion import convert_to_status
from tinct.server.admission_control import Lease
from tinct.server.message_buffers import MessageBuffers, create_memory_error

SendResponse = Callable[[bytes | None], None]  # None ends the call with the status that its context holds


class CallStream:
    """Receives and sends through `buffers`, which may evict the call from another thread."""

    def __init__(
        self,
        call: CallContext,
        requests: Iterator[bytes],
        context: grpc.ServicerContext,
        send: SendResponse,
        buffers: MessageBuffers,
    ) -> None:
        self._call = call
        self._requests = requests
        self._context = context
        self._send = send
        self._buffers = buffers
        self._is_evicted = False
        self._close_once = threading.Lock()

    def receive_request(self, request_type: type[Message]) -> tuple[Message, int]:
        """Return the request and its size in bytes."""
        try:
            data = self._buffers.receive_request(self._context.peer(), self._requests.__next__, self._evict_upload)
            self._check_active()
            return request_type.FromString(data), len(data)
        except StopIteration, DecodeError:
            self._check_active()
            raise create_field_error("request", f"must be one {request_type.__name__}") from None
        except grpc.RpcError as rpc_error:
            rpc_error.with_traceback(None)  # gRPC keeps the exception, and its frames would keep the request
            self._check_active()
            raise self._call.create_cancellation_error() from None

    def send_response(self, response: Message, lease: Lease | None = None) -> None:
        """Send one response. `lease` is suspended if the caller is slow to read it."""
        data = response.SerializeToString()
        self._buffers.send_response(len(data), lambda: self._send(data), self._evict_reader, lease)
        self._check_active()

    def close(self, error: TinctError | None = None) -> None:
        """End the call with the status of `error`, or OK. Only the first status is sent."""
        if not self._close_once.acquire(blocking=False):
            return
        if error:
            status = convert_to_status(error)
            self._context.set_code(status.code)
            self._context.set_details(status.details)
            self._context.set_trailing_metadata(tuple(status.trailing_metadata))
        self._send(None)

    def _check_active(self) -> None:
        if self._is_evicted:
            raise create_memory_error()
        if not self._context.is_active():
            raise self._call.create_cancellation_error()

    def _evict_upload(self) -> None:
        self._is_evicted = True
        self.close(create_memory_error())

    def _evict_reader(self) -> None:
        """Cancel the call, because a status would wait behind the unread response."""
        self._is_evicted = True
        self._context.cancel()
