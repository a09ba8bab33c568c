"""The Prometheus metrics of one server. No label's value comes from a caller."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from typing import Any

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from tinct.errors import STATUS_CODES
from tinct.rpc.call_context import CallContext
from tinct.rpc.method_descriptors import BACKENDS
from tinct.server.admission_control import AdmissionController

LATENCY_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
UTILISATION_WINDOW_SECONDS = 10  # the averaging window, which smooths the autoscaler's input
STATUS_CODE_NAMES = ("OK", *dict.fromkeys(code.name for code in STATUS_CODES.values()))


def _create_metric[Metric: (Counter, Gauge, Histogram)](
    metric_type: type[Metric], name: str, description: str, *labels: str
) -> Metric:
    options: dict[str, Any] = {"buckets": LATENCY_BUCKETS_SECONDS} if metric_type is Histogram else {}
    return metric_type(f"tinct_{name}", description, ("service", "track", *labels), **options)


disable_created_metrics()  # type: ignore[no-untyped-call]
CALLS = _create_metric(Counter, "calls", "Finished calls.", "method", "code")
CALL_SECONDS = _create_metric(Histogram, "call_seconds", "Time from arrival to the last response.", "method")
QUEUE_SECONDS = _create_metric(Histogram, "queue_seconds", "Time spent waiting for a worker.", "method")
STAGE_SECONDS = _create_metric(Histogram, "stage_seconds", "Time per processing stage.", "stage")
UTILISATION = _create_metric(
    Gauge,
    "utilisation",
    f"The larger of the used fractions of workers and pixel budget, over {UTILISATION_WINDOW_SECONDS} s.",
)
CALLS_IN_FLIGHT = _create_metric(
    Gauge, "calls_in_flight", "Calls that are running, queued or waiting for their caller."
)
PIXELS_IN_FLIGHT = _create_metric(Gauge, "pixels_in_flight", "The part of the pixel budget that is in use.")
BUILD = _create_metric(Gauge, "build_info", "The running release.", "version")
CATALOG = _create_metric(Gauge, "catalog_info", "The catalogs that are loaded.", "version")
BACKEND_CALLS = _create_metric(Counter, "backend_calls", "Requests to backends.", "backend", "backend_track", "code")
FALLBACKS = _create_metric(
    Counter, "canary_fallbacks", "Requests that fell back from a canary to the stable track.", "backend"
)
FAILOVERS = _create_metric(
    Counter, "replica_failovers", "Requests that were sent again after a stable replica failed or froze.", "backend"
)
CANARY_EJECTED = _create_metric(Gauge, "canary_ejected", "1 while a failing canary gets only probes.", "backend")
CERTIFICATE_EXPIRY = _create_metric(
    Gauge, "certificate_expiry_timestamp_seconds", "When the certificate that the server presents expires."
)
DEGRADED = _create_metric(Counter, "degraded_calls", "Suggestions made without the feature service.")


class Metrics:
    """Records metrics with the labels `service` and `track`."""

    def __init__(self, service: str, track: str) -> None:
        self._base_labels = service, track
        self._busy_samples: deque[tuple[float, list[float]]] = deque()
        BUILD.labels(*self._base_labels, version("tinct")).set(1)

    def initialise_series(self, methods: Iterable[str], catalog_versions: Iterable[str], *, is_gateway: bool) -> None:
        """Export the counters at zero, so that `rate` includes their first increment."""
        for method, code in itertools.product(methods, STATUS_CODE_NAMES):
            CALLS.labels(*self._base_labels, method, code)
        for catalog_version in catalog_versions:
            CATALOG.labels(*self._base_labels, catalog_version).set(1)
        if is_gateway:
            DEGRADED.labels(*self._base_labels)
            for backend, track, code in itertools.product(BACKENDS, ("stable", "canary"), STATUS_CODE_NAMES):
                BACKEND_CALLS.labels(*self._base_labels, backend, track, code)
                FALLBACKS.labels(*self._base_labels, backend)
                FAILOVERS.labels(*self._base_labels, backend)

    def export_canary_ejections(self, ejections: Mapping[str, Callable[[], bool]]) -> None:
        """Export, for each backend, the result of its function at the time of the scrape."""
        for backend, is_ejected in ejections.items():
            CANARY_EJECTED.labels(*self._base_labels, backend).set_function(is_ejected)

    def set_certificate_expiry(self, timestamp: float) -> None:
        """Record the expiry of the server's certificate, in seconds since the epoch."""
        CERTIFICATE_EXPIRY.labels(*self._base_labels).set(timestamp)

    def record_queue_wait(self, method: str, seconds: float) -> None:
        """Record one wait for a worker."""
        QUEUE_SECONDS.labels(*self._base_labels, method).observe(seconds)

    def record_call(self, method: str, code: str, seconds: float, call: CallContext) -> None:
        """Record one call. Rejected calls are excluded from the latency, which they would lower under overload."""
        CALLS.labels(*self._base_labels, method, code).inc()
        if code != "RESOURCE_EXHAUSTED":
            CALL_SECONDS.labels(*self._base_labels, method).observe(seconds)
        for stage in call.stages:
            STAGE_SECONDS.labels(*self._base_labels, stage.name).observe(stage.seconds)
        for attempt in call.backend_attempts:
            BACKEND_CALLS.labels(*self._base_labels, attempt.backend, attempt.track, attempt.code).inc()
            if attempt.fell_back:
                counter = FALLBACKS if attempt.track == "canary" else FAILOVERS
                counter.labels(*self._base_labels, attempt.backend).inc()
        if call.log_fields.get("degraded"):
            DEGRADED.labels(*self._base_labels).inc()

    def update_gauges(self, controllers: list[AdmissionController], call_count: int) -> None:
        """Update the gauges; utilisation is that of the busiest resource of any admission group."""
        CALLS_IN_FLIGHT.labels(*self._base_labels).set(call_count)
        PIXELS_IN_FLIGHT.labels(*self._base_labels).set(sum(controller.pixels.used_units for controller in controllers))
        resources = [resource for controller in controllers for resource in (controller.workers, controller.pixels)]
        now, busy_seconds = time.monotonic(), [resource.get_busy_seconds() for resource in resources]
        self._busy_samples.append((now, busy_seconds))
        while self._busy_samples[0][0] < now - UTILISATION_WINDOW_SECONDS:
            self._busy_samples.popleft()
        window_start, initial_busy_seconds = self._busy_samples[0]
        max_busy_seconds = max(
            current - initial for current, initial in zip(busy_seconds, initial_busy_seconds, strict=True)
        )
        UTILISATION.labels(*self._base_labels).set(
            min(1, max_busy_seconds / (now - window_start)) if now > window_start else 0
        )
