"""Records each call in JSON logs, metrics and traces."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import structlog

from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import REQUEST_ID_KEY, CallContext
from tinct.server.settings import Settings
from tinct.server.telemetry.metrics import Metrics

LOG_LEVEL_BY_CODE = {"INTERNAL": logging.ERROR, "FAILED_PRECONDITION": logging.ERROR, "UNAVAILABLE": logging.WARNING}
SERVER_FILE_REASONS = Reason.MODEL_MISSING, Reason.FILE_UNUSABLE  # their messages have paths, and are only logged


class CallObserver:
    """Records the calls of one server. Request contents are never logged."""

    def __init__(self, service: str, settings: Settings) -> None:
        self.log = _create_json_logger(settings.log_level).bind(service=service, track=settings.track)
        self.metrics = Metrics(service, settings.track)
        self._tracer = None
        if settings.otlp_endpoint:
            from tinct.server.telemetry.tracing import CallTracer

            self._tracer = CallTracer(settings.otlp_endpoint, service, settings.track)

    @contextmanager
    def observe_call(self, method: str, call: CallContext) -> Iterator[None]:
        """Record one call. An unexpected exception is logged in full; the caller gets only the request id."""
        start, code = time.perf_counter(), "OK"
        with self._tracer.open_span(method, call) if self._tracer else nullcontext():
            try:
                yield
            except TinctError as error:
                call.log_fields["reason"], code = error.reason, error.code.name
                if code in LOG_LEVEL_BY_CODE:
                    call.log_fields["error"] = error.message
                if error.reason in SERVER_FILE_REASONS:
                    message = (
                        f"a model, catalog or collection cannot be loaded for request {call.metadata[REQUEST_ID_KEY]}"
                    )
                    raise TinctError(error.reason, message, error.metadata) from error
                raise
            except Exception as exception:
                call.log_fields["reason"] = code = "INTERNAL"
                self.log.exception("fault", request_id=call.metadata[REQUEST_ID_KEY], method=method)
                raise TinctError(
                    Reason.INTERNAL, f"internal error in request {call.metadata[REQUEST_ID_KEY]}"
                ) from exception
            finally:
                self._record_call(method, code, time.perf_counter() - start, call)

    @contextmanager
    def time_queue_wait(self, method: str, call: CallContext) -> Iterator[None]:
        """Time the wait for a worker."""
        start = time.perf_counter()
        try:
            yield
        finally:
            seconds = time.perf_counter() - start
            call.log_fields["queue_ms"] = round(seconds * 1000, 1)
            self.metrics.record_queue_wait(method, seconds)

    def _record_call(self, method: str, code: str, seconds: float, call: CallContext) -> None:
        self.metrics.record_call(method, code, seconds, call)
        level = LOG_LEVEL_BY_CODE.get(code, logging.INFO)
        fields = {"request_id": call.metadata[REQUEST_ID_KEY], "method": method, "code": code}
        self.log.log(level, "call", **fields, ms=round(seconds * 1000, 1), **call.log_fields)


def _create_json_logger(level: str) -> structlog.typing.FilteringBoundLogger:
    """Return a logger to standard error, where the libraries' warnings also go as JSON."""
    processors: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    json_renderer = structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=json_renderer, foreign_pre_chain=processors))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logger: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(
        structlog.WriteLogger(sys.stderr), [*processors, json_renderer], structlog.make_filtering_bound_logger(level)
    )
    return logger
