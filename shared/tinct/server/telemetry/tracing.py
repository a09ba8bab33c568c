"""OpenTelemetry traces: a span for each call, with its stages as children."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tinct.rpc.call_context import REQUEST_ID_KEY, CallContext

EXPORT_TIMEOUT_SECONDS = 3  # also how long an unreachable collector delays the exit


class CallTracer:
    """Sends spans to an OTLP collector. OpenTelemetry's OTEL_* variables configure sampling and headers."""

    def __init__(self, endpoint: str, service: str, track: str) -> None:
        provider = TracerProvider(resource=Resource.create({"service.name": f"tinct-{service}", "tinct.track": track}))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint, timeout=EXPORT_TIMEOUT_SECONDS)))
        self._tracer = provider.get_tracer("tinct")
        self._propagator = TraceContextTextMapPropagator()

    @contextmanager
    def open_span(self, method: str, call: CallContext) -> Iterator[None]:
        """Continue the caller's trace, and make this call the parent of its backends' spans."""
        attributes = {"rpc.system": "grpc", "rpc.method": method, "tinct.request_id": call.metadata[REQUEST_ID_KEY]}
        span = self._tracer.start_span(
            method, self._propagator.extract(call.metadata), trace.SpanKind.SERVER, attributes
        )
        context = trace.set_span_in_context(span)
        self._propagator.inject(call.metadata, context)
        call.log_fields["trace_id"] = trace.format_trace_id(span.get_span_context().trace_id)
        try:
            yield
        finally:
            for name, start_ns, seconds in call.stages:
                self._tracer.start_span(name, context, start_time=start_ns).end(start_ns + int(seconds * 1e9))
            if reason := call.log_fields.get("reason"):
                span.set_status(trace.StatusCode.ERROR, str(reason))
            span.end()
