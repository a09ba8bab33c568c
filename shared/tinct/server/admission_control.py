"""Admission control: the queue slots, workers and pixel budget that calls compete for."""

import threading
import time
from typing import Self

from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import CallContext
from tinct.server.weighted_semaphore import WeightedSemaphore

BACKOFF_FRACTION = 0.75  # of the active calls, which becomes the concurrency limit when a backend's queue is full


class AdmissionController:
    """`worker_count` workers, a queue of `queue_length` calls, and a budget for the pixels being processed."""

    def __init__(self, worker_count: int, queue_length: int, pixel_budget: int) -> None:
        self.workers = WeightedSemaphore(worker_count)
        self.pixels = WeightedSemaphore(pixel_budget)
        self.max_calls = worker_count + queue_length
        self._active_call_count = 0
        self._concurrency_limit, self._backed_off_at = self.max_calls, time.monotonic()
        self._lock = threading.RLock()

    def check_capacity(self) -> None:
        """Raise OVERLOADED if every slot is in use."""
        if self._active_call_count >= self._get_concurrency_limit():
            raise TinctError(Reason.OVERLOADED, "the queue is full; try again later", {"full": "queue"})

    def acquire_slot(self, *, force: bool = False) -> None:
        """Acquire a slot among the workers and the queue. Without `force`, raise OVERLOADED if none is free."""
        with self._lock:
            if not force:
                self.check_capacity()
            self._active_call_count += 1

    def release_slot(self) -> None:
        """Release a slot."""
        with self._lock:
            self._active_call_count -= 1

    def reduce_concurrency_limit(self) -> None:
        """Lower the limit to `BACKOFF_FRACTION` of the active calls (minimum 1), after a backend reports a full queue.

        Excess calls are then rejected on arrival, and not after other backends have processed them.
        """
        with self._lock:
            limit = min(self._get_concurrency_limit(), int(self._active_call_count * BACKOFF_FRACTION))
            self._concurrency_limit, self._backed_off_at = max(1, limit), time.monotonic()

    def _get_concurrency_limit(self) -> int:
        """Return the limit, which recovers by the square of the seconds since it was reduced."""
        return min(self.max_calls, self._concurrency_limit + int((time.monotonic() - self._backed_off_at) ** 2))


class Lease:
    """One call's resources from an `AdmissionController`. Entering acquires a slot; exiting releases everything."""

    def __init__(self, controller: AdmissionController, call: CallContext) -> None:
        self.controller = controller
        self.pixel_count = 0
        self._call = call
        self._has_slot = self._has_worker = False

    def __enter__(self) -> Self:
        self.controller.acquire_slot()
        self._has_slot = True
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, TinctError) and error.metadata.get("full") == "queue":
            self.controller.reduce_concurrency_limit()
        self.suspend()
        self.controller.pixels.release(self.pixel_count)
        self.pixel_count = 0

    def acquire_pixels(self, pixel_count: int) -> None:
        """Wait for `pixel_count` units of the budget, in order of arrival, so that a large photo is not starved."""
        self.controller.pixels.acquire(self._call, pixel_count)
        self.pixel_count = min(pixel_count, self.controller.pixels.capacity)

    def acquire_worker(self, *, skip_queue: bool = False) -> None:
        """Wait for a worker."""
        self.controller.workers.acquire(self._call, skip_queue=skip_queue)
        self._has_worker = True

    def suspend(self) -> None:
        """Release the slot and the worker. The pixels stay allocated, so their budget stays held."""
        if self._has_worker:
            self.controller.workers.release()
        if self._has_slot:
            self.controller.release_slot()
        self._has_slot = self._has_worker = False

    def resume(self) -> None:
        """Undo `suspend`, ahead of the calls that have not started. It does nothing if the lease is not suspended."""
        if not self._has_slot:
            self.controller.acquire_slot(force=True)
            self._has_slot = True
            self.acquire_worker(skip_queue=True)
