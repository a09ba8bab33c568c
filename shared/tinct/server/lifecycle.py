"""The server lifecycle: warm up, serve, and drain on a signal."""

import ctypes
import gc
import os
import platform
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from tinct.errors import create_field_error
from tinct.rpc.method_descriptors import BACKENDS, get_service_descriptor, list_methods
from tinct.rpc.service_proxy import BACKEND_KEEPALIVE_MS, KEEPALIVE_MS
from tinct.server.message_buffers import READ_AHEAD_BYTES
from tinct.server.rpc_handler import RpcHandler
from tinct.server.server_certificate import ServerCertificate
from tinct.server.settings import Settings
from tinct.server.telemetry.call_observer import CallObserver

DEFAULT_PORTS = {name: 50051 + offset for offset, name in enumerate(("gateway", *BACKENDS))}
LIVENESS_HEALTH_NAME = "liveness"  # a health name that stays SERVING through the drain
TICK_SECONDS = 0.02  # uploads can exceed their memory limit by what the network delivers in this time
LINGER_SECONDS = 2.0  # how long a draining server without calls waits for its connections to close
HEALTH_THREAD_COUNT = 16  # for health checks and reflection, separate from the threads of calls

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
MALLOC_OPTIONS = {
    M_ARENA_MAX: 1,  # memory that one thread frees is reused by all
    M_MMAP_THRESHOLD: 16 << 20,  # previews reuse the heap, because their page faults cost more than gRPC
    M_TRIM_THRESHOLD: 64 << 20,  # free heap beyond this is returned to the system
}


@dataclass(frozen=True)
class ServiceRegistration:
    """A warmed-up service, and the parameters for serving it."""

    service_name: str  # "gateway" or a backend
    service: object
    default_worker_count: int  # TINCT_WORKERS overrides it
    catalog_versions: Sequence[str] = ()
    canary_ejections: Mapping[str, Callable[[], bool]] = field(default_factory=dict)  # by backend: is it ejected?


def run_server(name: str, create_service: Callable[[], ServiceRegistration], settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. The port opens only after `create_service`, so a cold replica gets no calls."""
    _tune_allocator()
    observer = CallObserver(name, settings)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: os._exit(0))  # an exception could be lost inside a library's import
    ports = {"metrics_port": _start_metrics_server(settings.metrics_listen)} if settings.metrics_listen else {}
    observer.log.info("warming")
    registration = create_service()
    gc.freeze()  # the libraries' objects would make each full collection a pause of 100 ms

    handler = RpcHandler(
        registration.service_name,
        registration.service,
        settings.workers or registration.default_worker_count,
        settings,
        observer,
    )
    method_names = [method.name for method in list_methods(registration.service_name)]
    observer.metrics.initialise_series(
        method_names, registration.catalog_versions, is_gateway=registration.service_name == "gateway"
    )
    observer.metrics.export_canary_ejections(registration.canary_ejections)
    full_name = get_service_descriptor(registration.service_name).full_name
    health_servicer = health.HealthServicer()
    for health_name in ("", full_name, LIVENESS_HEALTH_NAME):
        health_servicer.set(health_name, health_pb2.HealthCheckResponse.SERVING)

    server = _create_grpc_server(health_servicer, settings, is_public=registration.service_name == "gateway")
    server.add_generic_rpc_handlers([handler.create_grpc_handler()])
    reflection.enable_server_reflection([full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    address = settings.listen or f"127.0.0.1:{DEFAULT_PORTS[registration.service_name]}"
    certificate = ServerCertificate(settings.server_tls, observer) if settings.server_tls else None
    ports["port"] = _bind_port(
        server, "TINCT_LISTEN", address, certificate.create_credentials() if certificate else None
    )
    health_server = _create_grpc_server(health_servicer, settings, is_public=False) if settings.health_listen else None
    if health_server and settings.health_listen:
        ports["health_port"] = _bind_port(health_server, "TINCT_HEALTH_LISTEN", settings.health_listen, None)

    received_signals: list[int] = []
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda received, _: received_signals.append(received))

    def run_tick() -> None:
        observer.metrics.update_gauges(list(handler.admission_by_group.values()), handler.call_count)
        handler.supervise_calls()
        if certificate:
            certificate.reload_files()
        time.sleep(TICK_SECONDS)

    server.start()
    if health_server:
        health_server.start()
    observer.log.info("serving", address=f"{address.rpartition(':')[0]}:{ports['port']}", **ports)
    while not received_signals:
        run_tick()

    observer.log.info("draining")
    for health_name in ("", full_name):
        health_servicer.set(health_name, health_pb2.HealthCheckResponse.NOT_SERVING)
    drain_starts_at = time.monotonic() + settings.shutdown_delay_seconds
    while time.monotonic() < drain_starts_at and signal.SIGINT not in received_signals:
        run_tick()
    stopped_event = server.stop(settings.drain_seconds)
    last_busy_at = time.monotonic()
    # A health watch never ends by itself, so an idle server waits only LINGER_SECONDS. A second SIGINT stops it.
    while (
        not stopped_event.is_set()
        and time.monotonic() < last_busy_at + LINGER_SECONDS
        and received_signals.count(signal.SIGINT) < 2
    ):
        run_tick()
        if handler.call_count:
            last_busy_at = time.monotonic()
    for listener in filter(None, (server, health_server)):
        listener.stop(0).wait()
    observer.log.info("stopped")


def _tune_allocator() -> None:
    """Configure glibc to reuse preview-sized buffers, and to return larger ones to the system."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def _create_grpc_server(health_servicer: health.HealthServicer, settings: Settings, *, is_public: bool) -> grpc.Server:
    options = {
        "grpc.max_receive_message_length": settings.get_max_request_bytes(is_public=is_public),
        # Clients re-resolve DNS only when a connection closes. Calls in progress finish on the old connection.
        "grpc.max_connection_age_ms": int(settings.max_connection_age_seconds * 1000),
        "grpc.http2.min_ping_interval_without_data_ms": (KEEPALIVE_MS if is_public else BACKEND_KEEPALIVE_MS) // 2,
        "grpc.keepalive_time_ms": KEEPALIVE_MS,  # detects a dead peer, which releases its worker
        # With probing, gRPC grows the window until it buffers the whole photo of every call not yet admitted.
        "grpc.http2.bdp_probe": 0,
        "grpc.http2.lookahead_bytes": READ_AHEAD_BYTES,
        "grpc.http2.max_frame_size": READ_AHEAD_BYTES,
        "grpc.so_reuseport": 0,  # or a second server on the port would silently share its calls
    }
    server = grpc.server(ThreadPoolExecutor(HEALTH_THREAD_COUNT, "health"), options=list(options.items()))
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    return server


def _bind_port(server: grpc.Server, variable: str, address: str, credentials: grpc.ServerCredentials | None) -> int:
    try:
        return server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
    except RuntimeError as error:
        raise create_field_error(variable, f"cannot be '{address}': the address is in use, or is not local") from error


def _start_metrics_server(address: str) -> int:
    host, _, port = address.rpartition(":")
    try:
        server, _ = prometheus_client.start_http_server(int(port), host.strip("[]"))
    except OSError as error:
        raise create_field_error("TINCT_METRICS_LISTEN", f"cannot be '{address}': {error.strerror}") from error
    return server.server_port
