"""A FIFO semaphore whose callers acquire different numbers of units."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tinct.rpc.call_context import CallContext


@dataclass(eq=False)
class _Waiter:
    units: int
    wakeup: threading.Event = field(default_factory=threading.Event)


class WeightedSemaphore:
    """FIFO semaphore with `capacity` units. A request for more than `capacity` gets all of them."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used_units = 0
        self._lock = threading.Lock()
        self._waiters: deque[_Waiter] = deque()
        self._unit_seconds = 0.0
        self._updated_at = time.monotonic()

    def get_busy_seconds(self) -> float:
        """Return the used fraction of the capacity, integrated over time.

        The fraction is 1 while a caller waits, because the free units are then too few to be usable.
        """
        with self._lock:
            self._add_used_units(0)
            return self._unit_seconds / self.capacity

    def get_waiting_units(self) -> list[int]:
        """Return the number of units that each waiter needs, in queue order."""
        with self._lock:
            return [waiter.units for waiter in self._waiters]

    @contextmanager
    def hold_units(self, call: CallContext, units: int = 1) -> Iterator[None]:
        """Hold `units` while the block runs."""
        self.acquire(call, units)
        try:
            yield
        finally:
            self.release(units)

    def acquire(self, call: CallContext, units: int = 1, *, skip_queue: bool = False) -> None:
        """Wait for `units`. Raise CANCELLED or DEADLINE_EXCEEDED if `call` ends while queued. Zero units never wait."""
        units = min(units, self.capacity)
        if not units or self._try_acquire(units, None):
            return
        waiter = _Waiter(units)
        with self._lock:
            self._add_used_units(0)
            self._waiters.insert(0 if skip_queue else len(self._waiters), waiter)
        try:
            with call.cancelled.register_interrupt(waiter.wakeup.set):
                while not self._try_acquire(units, waiter):
                    call.check_active()
                    timeout = call.get_remaining_seconds()
                    waiter.wakeup.wait(None if timeout is None else min(timeout, threading.TIMEOUT_MAX))
                    waiter.wakeup.clear()
        finally:
            with self._lock:
                self._add_used_units(0)
                self._waiters.remove(waiter)
                self._wake_first_waiter()

    def release(self, units: int = 1) -> None:
        """Release `units` that `acquire` granted."""
        with self._lock:
            self._add_used_units(-min(units, self.capacity))
            self._wake_first_waiter()

    def _try_acquire(self, units: int, waiter: _Waiter | None) -> bool:
        with self._lock:
            is_first = not self._waiters or self._waiters[0] is waiter
            is_granted = is_first and self.used_units + units <= self.capacity
            if is_granted:
                self._add_used_units(units)
            return is_granted

    def _add_used_units(self, units: int) -> None:
        now = time.monotonic()
        self._unit_seconds += (self.capacity if self._waiters else self.used_units) * (now - self._updated_at)
        self._updated_at = now
        self.used_units += units

    def _wake_first_waiter(self) -> None:
        if self._waiters:
            self._waiters[0].wakeup.set()
