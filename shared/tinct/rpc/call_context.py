"""The per-call context: deadline, cancellation, metadata and telemetry."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from tinct.errors import Reason, TinctError

REQUEST_ID_KEY = "x-request-id"
CALLER_KEY = "tinct-caller-key"

# A caller that times out cancels slightly before the server's deadline, because each hop rounds the timeout up.
DEADLINE_TOLERANCE_SECONDS, DEADLINE_TOLERANCE_FRACTION = 0.05, 0.02


class Cancellation(threading.Event):
    """An event that also runs callbacks, which interrupt the call's blocking operations."""

    def __init__(self) -> None:
        super().__init__()
        self._interrupts: list[Callable[[], object]] = []

    def set(self) -> None:
        super().set()
        for interrupt in self._interrupts.copy():
            interrupt()

    @contextmanager
    def register_interrupt(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Run `interrupt`, possibly twice, if the call is cancelled before the block ends."""
        self._interrupts.append(interrupt)
        try:
            if self.is_set():
                interrupt()
            yield
        finally:
            self._interrupts.remove(interrupt)


class StageTiming(NamedTuple):
    """The timing of one stage of a call."""

    name: str
    start_ns: int  # since the epoch
    seconds: float


class BackendAttempt(NamedTuple):
    """One request of the gateway to a backend."""

    backend: str
    track: str
    code: str
    fell_back: bool = False  # the server failed, and the request was sent to another


@dataclass(frozen=True)
class CallContext:
    """The deadline and cancellation of one call, and the telemetry that it collects."""

    deadline: float = math.inf  # on the clock of time.monotonic()
    cancelled: Cancellation = field(default_factory=Cancellation)
    metadata: dict[str, str] = field(default_factory=dict)  # forwarded to every backend
    stages: list[StageTiming] = field(default_factory=list)
    backend_attempts: list[BackendAttempt] = field(default_factory=list)
    log_fields: dict[str, object] = field(default_factory=dict)  # for the call's log line
    started_at: float = field(default_factory=time.monotonic)

    def get_remaining_seconds(self) -> float | None:
        """Return the time to the deadline, or None if there is none."""
        return None if self.deadline == math.inf else self.deadline - time.monotonic()

    def is_active(self) -> bool:
        """Return whether the call is neither cancelled nor past its deadline."""
        return time.monotonic() < self.deadline and not self.cancelled.is_set()

    def check_active(self) -> None:
        """Raise CANCELLED or DEADLINE_EXCEEDED if the call is not active."""
        if not self.is_active():
            raise self.create_cancellation_error()

    def create_cancellation_error(self) -> TinctError:
        """Return the error of a call that has ended: DEADLINE_EXCEEDED at or just before its deadline, or CANCELLED."""
        tolerance = DEADLINE_TOLERANCE_SECONDS + DEADLINE_TOLERANCE_FRACTION * (self.deadline - self.started_at)
        if self.deadline < math.inf and time.monotonic() >= self.deadline - tolerance:
            return TinctError(Reason.DEADLINE_EXCEEDED, "the call's deadline has passed")
        return TinctError(Reason.CANCELLED, "the call was cancelled")

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        """Record the duration of the block as stage `name`. Raise before the block if the call is not active."""
        self.check_active()
        start_ns, start = time.time_ns(), time.perf_counter()
        yield
        self.stages.append(StageTiming(name, start_ns, time.perf_counter() - start))
