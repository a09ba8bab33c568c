"""Admission slots, leases and message buffers, without a server."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.load_generator import wait_until
from tests.support.rpc_calls import capture_error
from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import CallContext
from tinct.server import admission_control, message_buffers
from tinct.server.admission_control import AdmissionController, Lease
from tinct.server.message_buffers import MessageBuffers

MIB = 1 << 20


class FakeUploadMeter:
    """Reports the upload sizes in `bytes_by_peer`."""

    def __init__(self, **bytes_by_peer):
        self.bytes_by_peer = bytes_by_peer

    def start_upload(self, peer):
        pass

    def finish_upload(self, peer, byte_count):
        pass

    def measure_uploads(self, peers):
        return {peer: self.bytes_by_peer[peer] for peer in peers}


@pytest.fixture
def advance_clock(monkeypatch):
    """A function that adds seconds to the clock of the modules under test."""
    offsets = []
    for module in admission_control, message_buffers:
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + sum(offsets)))
    return offsets.append


@pytest.fixture
def controller():
    return AdmissionController(worker_count=1, queue_length=7, pixel_budget=100)


def count_free_slots(controller):
    with ExitStack() as stack:
        for slot_count in range(100):
            try:
                stack.enter_context(Lease(controller, CallContext()))
            except TinctError:
                return slot_count
    pytest.fail("the controller admitted 100 calls; expected OVERLOADED")


def test_full_queue_rejects_call_unless_forced(controller):
    for _ in range(8):
        controller.acquire_slot()
    error = capture_error(controller.acquire_slot)
    assert (error.reason, error.metadata) == ("OVERLOADED", {"full": "queue"})
    controller.acquire_slot(force=True)


def test_lease_releases_all_resources_after_exception(controller):
    def fail_with_lease():
        with Lease(controller, CallContext()) as lease:
            lease.acquire_pixels(500)
            lease.acquire_worker()
            assert (controller.pixels.used_units, controller.workers.used_units) == (100, 1)
            raise TinctError(Reason.INTERNAL, "fake error")

    capture_error(fail_with_lease)
    assert (controller.pixels.used_units, controller.workers.used_units, count_free_slots(controller)) == (0, 0, 8)


def test_suspended_lease_holds_only_pixels_until_resumed(controller):
    with Lease(controller, CallContext()) as lease:
        lease.acquire_pixels(40)
        lease.acquire_worker()
        lease.suspend()
        assert (controller.pixels.used_units, controller.workers.used_units, count_free_slots(controller)) == (40, 0, 8)
        lease.resume()
        lease.resume()
        assert (controller.workers.used_units, count_free_slots(controller)) == (1, 7)


@pytest.mark.parametrize(("full_resource", "expected_slot_count"), [("queue", 3), ("pixels", 8)])
def test_only_full_backend_queue_lowers_limit_temporarily(
    controller, advance_clock, full_resource, expected_slot_count
):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(Lease(controller, CallContext()))
        with pytest.raises(TinctError), Lease(controller, CallContext()):
            raise TinctError(Reason.OVERLOADED, "fake error", {"full": full_resource})
    assert count_free_slots(controller) == expected_slot_count
    advance_clock(3)
    assert count_free_slots(controller) == 8


def test_concurrency_limit_is_at_least_one(controller):
    controller.reduce_concurrency_limit()
    assert count_free_slots(controller) == 1


def test_queued_requests_are_limited_to_half_of_capacity():
    buffers = MessageBuffers(10 * MIB, MIB, FakeUploadMeter())
    with buffers.hold_request(5 * MIB):
        assert capture_error(buffers.hold_request(1).__enter__).metadata == {"full": "pixels"}
    with buffers.hold_request(5 * MIB):
        pass


def test_capacity_fits_two_requests_of_maximum_size():
    assert MessageBuffers(1, 8 * MIB, FakeUploadMeter()).max_transfer_count == 8  # 16 MiB, at 2 MiB each


@pytest.mark.parametrize(("capacity_mib", "expected_evictions"), [(12, []), (10, ["stalled"])])
def test_stalled_upload_is_evicted_only_over_capacity(advance_clock, capacity_mib, expected_evictions):
    meter, evictions = FakeUploadMeter(stalled=3 * MIB, active=2 * MIB), []
    buffers = MessageBuffers(capacity_mib * MIB, 5 * MIB, meter)

    def receive_active_upload():
        advance_clock(1)
        buffers.enforce_limits()
        meter.bytes_by_peer["active"] = 5 * MIB
        advance_clock(1)
        with buffers.hold_request(3 * MIB):
            buffers.enforce_limits()
        return b""

    def receive_stalled_upload():
        return buffers.receive_request("active", receive_active_upload, lambda: evictions.append("active"))

    buffers.receive_request("stalled", receive_stalled_upload, lambda: evictions.append("stalled"))
    assert evictions == expected_evictions


@pytest.mark.parametrize(("waiting_pixel_count", "expected_eviction_count"), [(0, 0), (80, 1)])
def test_paused_reader_is_suspended_and_evicted_only_if_its_pixels_are_needed(
    controller, advance_clock, waiting_pixel_count, expected_eviction_count
):
    buffers, evictions = MessageBuffers(10 * MIB, MIB, FakeUploadMeter()), []

    def send_slowly():
        advance_clock(2)
        buffers.enforce_limits()

    with ThreadPoolExecutor(1) as pool, Lease(controller, CallContext()) as lease:
        lease.acquire_pixels(40)
        lease.acquire_worker()
        waiter = pool.submit(controller.pixels.acquire, CallContext(), waiting_pixel_count)
        wait_until(lambda: waiter.done() or controller.pixels.get_waiting_units())
        buffers.send_response(100, send_slowly, lambda: evictions.append(lease), lease)
        assert controller.workers.used_units == 0
    assert len(evictions) == expected_eviction_count
