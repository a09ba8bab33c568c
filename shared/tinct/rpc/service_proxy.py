"""The base of the typed gRPC clients: channel options, deadlines, cancellation and error conversion."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc

from tinct.errors import Reason
from tinct.rpc.call_context import CallContext
from tinct.rpc.status_conversion import convert_rpc_error
from tinct.rpc.tls import RenewingChannel, Tls

BACKEND_KEEPALIVE_MS = 1000  # the gateway's ping interval, which is the shortest that gRPC allows
KEEPALIVE_MS = 10_000  # ping interval and ping timeout, so a silent peer is dropped after 20 s
MAX_TIMEOUT_SECONDS = 365 * 24 * 3600  # gRPC treats a timeout that overflows its clock as expired
SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{}],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.025s",
                "maxBackoff": "0.2s",
                "backoffMultiplier": 2,
                # A stopping server cancels the calls that it has not started. A local cancellation is never retried.
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ],
    # Retries stop after 50 consecutive failures, so that an unreachable service fails fast and the fallback is prompt.
    "retryThrottling": {"maxTokens": 100, "tokenRatio": 1},
}


def build_channel_options(tls: Tls | None, *, is_internal: bool = True) -> list[tuple[str, Any]]:
    """Return the options for load balancing, retries and keepalive. With `is_internal`, no HTTP proxy is used."""
    options: dict[str, Any] = {
        "grpc.enable_http_proxy": int(not is_internal),
        "grpc.service_config": json.dumps(SERVICE_CONFIG),
        "grpc.service_config_disable_resolution": 1,  # no TXT look-ups
        "grpc.max_receive_message_length": -1,  # servers limit the request size, which bounds the response
        "grpc.per_rpc_retry_buffer_size": 2**31 - 1,  # the default of 256 KiB would leave photos without retries
        "grpc.dns_min_time_between_resolutions_ms": 1000,
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1000,
        "grpc.min_reconnect_backoff_ms": 3000,  # despite its name, the timeout of one connection attempt
        "grpc.keepalive_time_ms": KEEPALIVE_MS,
        "grpc.keepalive_timeout_ms": KEEPALIVE_MS,
        "grpc.http2.ping_timeout_ms": KEEPALIVE_MS,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.use_local_subchannel_pool": 1,
    }
    if tls and tls.server_name:
        options["grpc.default_authority"] = tls.server_name
    return list(options.items())


@dataclass(frozen=True)
class ProxyPolicy:
    """Deviations from the default behaviour of a `ServiceProxy`."""

    channel_options: Mapping[str, Any] = field(default_factory=dict)  # override those of `build_channel_options`
    # For a service that has a fallback. It limits each RPC, as does half of the call's remaining time.
    timeout_seconds: float | None = None


class ServiceProxy[Stub]:
    """A channel to `target`, and the generated stub of `service_name` ("gateway", "transfer", ...) on it.

    Each call selects its method from the current stub, which changes when the certificates are renewed.
    """

    def __init__(
        self,
        service_name: str,
        create_stub: Callable[[grpc.Channel], Stub],
        target: str,
        tls: Tls | None,
        policy: ProxyPolicy | None = None,
    ) -> None:
        policy = policy or ProxyPolicy()
        default_options = dict(build_channel_options(tls, is_internal=service_name != "gateway"))
        options = list({**default_options, **policy.channel_options}.items())

        def open_channel(credentials: grpc.ChannelCredentials | None) -> tuple[grpc.Channel, Stub]:
            channel = (
                grpc.secure_channel(target, credentials, options)
                if credentials
                else grpc.insecure_channel(target, options)
            )
            return channel, create_stub(channel)

        self._channel = RenewingChannel(tls, open_channel, lambda channel_and_stub: channel_and_stub[0].close())
        self._service_name = service_name
        self._timeout_seconds = policy.timeout_seconds

    def close(self) -> None:
        """Cancel the calls in progress and close the channel."""
        self._channel.close()

    def _call_unary[Request, Response](
        self,
        get_method: Callable[[Stub], grpc.UnaryUnaryMultiCallable[Request, Response]],
        request: Request,
        call: CallContext,
    ) -> Response:
        with self._open_rpc(lambda stub: get_method(stub).future, request, call) as rpc:
            response: Response = rpc.result()
            return response

    def _call_streaming[Response](
        self, get_method: Callable[[Stub], Callable[..., Iterator[Response]]], request: object, call: CallContext
    ) -> Iterator[Response]:
        with self._open_rpc(get_method, request, call) as rpc:
            yield from rpc

    @contextmanager
    def _open_rpc(
        self, get_method: Callable[[Stub], Callable[..., Any]], request: object, call: CallContext
    ) -> Iterator[Any]:
        """Yield an RPC that is cancelled with `call` or on exit. A gRPC error in the block becomes a `TinctError`."""
        call.check_active()
        with self._channel.lease_channel() as (_, stub):
            rpc = get_method(stub)(request, timeout=self._compute_timeout(call), metadata=tuple(call.metadata.items()))
            try:
                with call.cancelled.register_interrupt(rpc.cancel):
                    yield rpc
            except grpc.FutureCancelledError:
                raise call.create_cancellation_error() from None
            except grpc.RpcError as rpc_error:
                # The exception is the RPC object, and its traceback forms a cycle that would retain the photo.
                error = convert_rpc_error(rpc_error.with_traceback(None), self._service_name)
                is_local_cancellation = error.reason == Reason.CANCELLED and not call.is_active()
                raise (call.create_cancellation_error() if is_local_cancellation else error) from None
            finally:
                rpc.cancel()

    def _compute_timeout(self, call: CallContext) -> float | None:
        if self._timeout_seconds:
            return min(self._timeout_seconds, (call.deadline - time.monotonic()) / 2)
        return compute_rpc_timeout(call)


def compute_rpc_timeout(call: CallContext) -> float | None:
    """Return the `timeout` argument of an RPC that ends at the deadline of `call`."""
    remaining_seconds = call.get_remaining_seconds()
    return None if remaining_seconds is None else min(remaining_seconds, MAX_TIMEOUT_SECONDS)
