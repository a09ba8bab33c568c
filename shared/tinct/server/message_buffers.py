"""Bounds the memory of messages that wait: incomplete uploads, queued requests and unread responses.

A call that waits for its caller holds no worker and no queue slot. It is evicted only when other calls need its
memory, and then the one with the most bytes and the least progress is evicted first.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tinct.errors import Reason, TinctError
from tinct.server.admission_control import AdmissionController, Lease
from tinct.server.upload_meter import UploadMeter

READ_AHEAD_BYTES = 2 << 20  # gRPC may buffer this much of any call, so it is also the minimum charge of a transfer
PROGRESS_BYTES = 1 << 20  # an upload counts as progressing each time it grows by this much
SLOW_TRANSFER_SECONDS = 0.02  # most transfers end sooner, and are neither measured nor suspended
STALL_SECONDS = 1.0  # a reader may pause this long before its pixel budget can be reclaimed
MAX_SUSPENDED_BUDGET_FRACTION = 0.5  # of the pixel budget, which paused readers may keep while other calls wait
RESPONSE_COPY_COUNT = 3  # the message, its serialisation, and gRPC's copy of that


def create_memory_error() -> TinctError:
    """Return the error of a call for which no buffer memory is left."""
    return TinctError(Reason.OVERLOADED, "the memory budget is full; try again later", {"full": "pixels"})


@dataclass(eq=False)
class Transfer:
    """A request that is being received, or a response that is being sent."""

    evict: Callable[[], object]  # ends the call; it runs on another thread
    byte_count: int = 0
    peer: str | None = None  # set for an upload
    lease: Lease | None = None  # set for a response that is followed by more work
    started_at: float = field(default_factory=time.monotonic)
    progressed_at: float = field(default_factory=time.monotonic)

    @property
    def charged_bytes(self) -> int:
        """The bytes that count against the capacity."""
        return max(self.byte_count, READ_AHEAD_BYTES)


class MessageBuffers:
    """Keeps waiting messages within `capacity_bytes`. `enforce_limits` must be called every few milliseconds."""

    def __init__(self, capacity_bytes: int, max_request_bytes: int, meter: UploadMeter) -> None:
        # Two of the largest requests always fit, so that one stalled upload cannot block another.
        self._capacity_bytes = max(capacity_bytes, 2 * max_request_bytes)
        self._max_request_bytes = max_request_bytes
        self._meter = meter
        self._transfers: set[Transfer] = set()
        self._queued_bytes = 0
        self._lock = threading.Lock()

    @property
    def max_transfer_count(self) -> int:
        """The number of transfers whose minimum charges fill the capacity."""
        return self._capacity_bytes // READ_AHEAD_BYTES

    def receive_request(self, peer: str, receive: Callable[[], bytes], evict: Callable[[], object]) -> bytes:
        """Return the result of `receive`, which blocks until the request from `peer` is complete."""
        transfer = Transfer(evict, peer=peer)
        self._meter.start_upload(peer)
        try:
            with self._track_transfer(transfer):
                data = receive()
            transfer.byte_count = len(data)
            return data
        finally:
            self._meter.finish_upload(peer, transfer.byte_count)

    def send_response(
        self, byte_count: int, send: Callable[[], object], evict: Callable[[], object], lease: Lease | None = None
    ) -> None:
        """Call `send`, which blocks until flow control accepts the response. `lease` is suspended if it is slow."""
        with self._track_transfer(Transfer(evict, RESPONSE_COPY_COUNT * byte_count, lease=lease)):
            send()

    @contextmanager
    def hold_request(self, byte_count: int) -> Iterator[None]:
        """Charge a queued request while the block runs, or raise OVERLOADED.

        Queued requests get half of the capacity, so that uploads still complete while the queue is long.
        """
        with self._lock:
            if self._queued_bytes + byte_count > self._capacity_bytes // 2:
                raise create_memory_error()
            self._queued_bytes += byte_count
        try:
            yield
        finally:
            with self._lock:
                self._queued_bytes -= byte_count

    def enforce_limits(self) -> None:
        """Measure slow uploads, suspend the leases of slow readers, and evict transfers while over capacity."""
        now = time.monotonic()
        with self._lock:
            slow_transfers = [
                transfer for transfer in self._transfers if now - transfer.started_at > SLOW_TRANSFER_SECONDS
            ]
        bytes_by_peer = self._meter.measure_uploads({transfer.peer for transfer in slow_transfers if transfer.peer})
        with self._lock:
            slow_transfers = [transfer for transfer in slow_transfers if transfer in self._transfers]
            for transfer in slow_transfers:
                if transfer.peer in bytes_by_peer:
                    byte_count = min(bytes_by_peer[transfer.peer], self._max_request_bytes)
                    if byte_count // PROGRESS_BYTES > transfer.byte_count // PROGRESS_BYTES:
                        transfer.progressed_at = now
                    transfer.byte_count = byte_count
                if transfer.lease:
                    transfer.lease.suspend()
            slow_transfers.sort(
                key=lambda transfer: (transfer.charged_bytes * (now - transfer.progressed_at), transfer.started_at),
                reverse=True,
            )
            self._reclaim_pixel_budgets(slow_transfers, now)
            self._reclaim_bytes(slow_transfers)

    @contextmanager
    def _track_transfer(self, transfer: Transfer) -> Iterator[None]:
        with self._lock:
            self._transfers.add(transfer)
        try:
            yield
        finally:
            with self._lock:
                self._transfers.discard(transfer)

    def _reclaim_bytes(self, candidates: list[Transfer]) -> None:
        excess_bytes = (
            self._queued_bytes + sum(transfer.charged_bytes for transfer in self._transfers) - self._capacity_bytes
        )
        for transfer in candidates:
            if excess_bytes > 0 and transfer in self._transfers and self._is_evictable(transfer):
                excess_bytes -= transfer.charged_bytes
                self._evict_transfer(transfer)

    def _is_evictable(self, transfer: Transfer) -> bool:
        """Return whether `transfer` is an upload, or a response that has stalled and competes with another transfer."""
        has_stalled = time.monotonic() - transfer.progressed_at > STALL_SECONDS
        return transfer.peer is not None or (has_stalled and len(self._transfers) > 1)

    def _reclaim_pixel_budgets(self, candidates: list[Transfer], now: float) -> None:
        held_pixels: dict[AdmissionController, int] = {}
        for transfer in reversed(candidates):  # the readers with the best progress keep their budget
            if not transfer.lease or now - transfer.progressed_at < STALL_SECONDS:
                continue
            controller = transfer.lease.controller
            total_pixels = held_pixels.get(controller, 0) + transfer.lease.pixel_count
            waiting_units, capacity = controller.pixels.get_waiting_units(), controller.pixels.capacity
            if waiting_units and total_pixels > min(
                capacity * MAX_SUSPENDED_BUDGET_FRACTION, capacity - waiting_units[0]
            ):
                self._evict_transfer(transfer)
            else:
                held_pixels[controller] = total_pixels

    def _evict_transfer(self, transfer: Transfer) -> None:
        self._transfers.remove(transfer)
        transfer.evict()
