"""Serves a plain service class over gRPC."""

import functools
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import grpc
from google.protobuf.message import Message

from tinct.errors import TinctError
from tinct.rpc.call_context import CALLER_KEY, REQUEST_ID_KEY, CallContext
from tinct.rpc.method_descriptors import MethodDescriptor, get_service_descriptor, list_methods
from tinct.rpc.service_proxy import MAX_TIMEOUT_SECONDS
from tinct.server.admission_control import AdmissionController, Lease
from tinct.server.call_stream import CallStream, SendResponse
from tinct.server.message_buffers import MessageBuffers
from tinct.server.request_cost import estimate_request_cost
from tinct.server.settings import Settings
from tinct.server.telemetry.call_observer import CallObserver
from tinct.server.upload_meter import UploadMeter

FORWARDED_METADATA_KEYS = (REQUEST_ID_KEY, CALLER_KEY, "traceparent", "tracestate")
PORTRAIT_METHODS = ("StylizePortrait", "ListCollections")  # a separate admission group, so they cannot block looks
SPARE_THREAD_COUNT = 16  # for calls that arrive while all others are in use, which are rejected or evict a transfer
EXPIRY_GRACE_SECONDS = 2  # past its deadline, in which a call can still end with the right status
BUFFER_BYTES_PER_PIXEL = 2  # of the pixel budget, for buffered messages
MAX_METADATA_VALUE_LENGTH = 512  # forwarded values are truncated, to stay within gRPC's header size limit


class RpcHandler:
    """Applies the deadline, admission control and telemetry to each call, and dispatches it to `service`."""

    def __init__(
        self, service_name: str, service: object, worker_count: int, settings: Settings, observer: CallObserver
    ) -> None:
        self._service_name = service_name
        self._service = service
        self._settings = settings
        self._observer = observer
        self._group_by_method = {
            method.name: "portraits" if method.name in PORTRAIT_METHODS else "looks"
            for method in list_methods(service_name)
        }
        self.admission_by_group = {
            group: AdmissionController(worker_count, settings.queue, settings.pixel_budget)
            for group in self._group_by_method.values()
        }
        self._buffers = MessageBuffers(
            BUFFER_BYTES_PER_PIXEL * settings.pixel_budget,
            settings.get_max_request_bytes(is_public=service_name == "gateway"),
            UploadMeter(settings.max_connection_age_seconds),
        )
        self._deadlines: dict[grpc.ServicerContext, float] = {}

    @property
    def call_count(self) -> int:
        """The number of calls that are running, queued, or waiting for their caller."""
        return len(self._deadlines)

    def create_grpc_handler(self) -> grpc.GenericRpcHandler:
        """Return the handler of every method.

        Each is registered as a stream in both directions, which is the same on the wire. So a call can be rejected
        before its photo is read, and the time that it waits for its caller can be separated from its processing time.
        """
        thread_count = (
            sum(controller.max_calls for controller in self.admission_by_group.values())
            + self._buffers.max_transfer_count
        )
        pool = ThreadPoolExecutor(thread_count + SPARE_THREAD_COUNT, "call")
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {}
        for method in list_methods(self._service_name):
            behaviour: Any = functools.partial(self._handle_call, method, getattr(self._service, method.python_name))
            behaviour.experimental_thread_pool = pool  # the server's own pool is left to health and reflection
            behaviour.experimental_non_blocking = True  # gRPC passes a function that sends, and expects no iterator
            handlers[method.name] = grpc.stream_stream_rpc_method_handler(behaviour)
        return grpc.method_handlers_generic_handler(get_service_descriptor(self._service_name).full_name, handlers)

    def supervise_calls(self) -> None:
        """Enforce the limits on slow callers, and cancel the calls that are still open after their deadline."""
        self._buffers.enforce_limits()
        for context, deadline in self._deadlines.copy().items():
            if time.monotonic() > deadline + EXPIRY_GRACE_SECONDS:
                context.cancel()

    def _handle_call(
        self,
        method: MethodDescriptor,
        service_method: Callable[..., Any],
        requests: Iterator[bytes],
        context: grpc.ServicerContext,
        send: SendResponse,
    ) -> None:
        call = self._create_call_context(context)
        stream = CallStream(call, requests, context, send, self._buffers)
        self._deadlines[context] = call.deadline
        try:
            with self._observer.observe_call(method.name, call):
                self._run_call(method, service_method, call, stream)
        except TinctError as error:
            stream.close(error)
        else:
            stream.close()
        finally:
            del self._deadlines[context]

    def _run_call(
        self, method: MethodDescriptor, service_method: Callable[..., Any], call: CallContext, stream: CallStream
    ) -> None:
        controller = self.admission_by_group[self._group_by_method[method.name]]
        controller.check_capacity()
        request, request_bytes = stream.receive_request(method.request_type)
        with Lease(controller, call) as lease:
            pixel_count = estimate_request_cost(request, self._settings.limits)
            with self._observer.time_queue_wait(method.name, call):
                with self._buffers.hold_request(request_bytes):
                    lease.acquire_pixels(pixel_count)
                lease.acquire_worker()
            call.check_active()
            if method.is_streaming:
                argument = _stream_requests(request, stream, lease) if method.has_request_stream else request
                with closing(service_method(argument, call)) as responses:
                    for response in responses:
                        stream.send_response(response, lease)
                        lease.resume()
                return
            response = service_method(request, call)
            del request  # a slow reader holds only the response
        stream.send_response(response)

    def _create_call_context(self, context: grpc.ServicerContext) -> CallContext:
        timeout_seconds = context.time_remaining()
        if timeout_seconds > 2 * MAX_TIMEOUT_SECONDS:  # gRPC reports no deadline as a very distant one
            timeout_seconds = self._settings.default_deadline_seconds
        metadata = {REQUEST_ID_KEY: uuid.uuid4().hex}
        for key, value in context.invocation_metadata():
            if key in FORWARDED_METADATA_KEYS and isinstance(value, str) and value.isascii() and value.isprintable():
                metadata[key] = value[:MAX_METADATA_VALUE_LENGTH]
        call = CallContext(time.monotonic() + timeout_seconds, metadata=metadata)
        if not context.add_callback(call.cancelled.set):
            call.cancelled.set()
        return call


def _stream_requests(first_request: Message, stream: CallStream, lease: Lease) -> Iterator[Message]:
    """Yield `first_request` and the later ones. While the call waits for its caller, it holds no worker."""
    yield first_request
    while True:
        lease.suspend()
        request, _ = stream.receive_request(type(first_request))
        lease.resume()
        yield request
