"""A circuit breaker: it stops attempts that keep failing, and lets a probe through at intervals."""

import threading
import time

FAILURE_THRESHOLD = 5
PROBE_INTERVAL_SECONDS = 5.0


class CircuitBreaker:
    """Opens after FAILURE_THRESHOLD consecutive failures, and closes after one success."""

    def __init__(self) -> None:
        self._failure_count = 0
        self._next_probe_at = 0.0
        self._lock = threading.Lock()

    def is_open(self) -> bool:
        """Return whether only probes are allowed."""
        return self._failure_count >= FAILURE_THRESHOLD

    def allow_attempt(self) -> bool:
        """Return True if the breaker is closed, and once in PROBE_INTERVAL_SECONDS if it is open."""
        with self._lock:
            if not self.is_open():
                return True
            if is_probe := time.monotonic() >= self._next_probe_at:
                self._next_probe_at = time.monotonic() + PROBE_INTERVAL_SECONDS
            return is_probe

    def record_success(self) -> None:
        """Close the breaker."""
        with self._lock:
            self._failure_count = 0

    def record_failure(self) -> None:
        """Count a failure, and delay the next probe."""
        with self._lock:
            self._failure_count += 1
            self._next_probe_at = time.monotonic() + PROBE_INTERVAL_SECONDS
