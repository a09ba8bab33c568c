"""The FIFO weighted semaphore."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.load_generator import wait_until
from tests.support.rpc_calls import capture_error
from tinct.rpc.call_context import CallContext
from tinct.server import weighted_semaphore
from tinct.server.weighted_semaphore import WeightedSemaphore


def create_call(timeout_seconds=30):
    return CallContext(deadline=time.monotonic() + timeout_seconds)


def test_waiters_are_served_in_order_and_cancelled_waiter_is_removed():
    semaphore, served_indices, calls = WeightedSemaphore(3), [], [create_call() for _ in range(3)]

    def record_acquisition(index, units):
        with semaphore.hold_units(calls[index], units):
            served_indices.append(index)

    with ThreadPoolExecutor(3) as pool, semaphore.hold_units(create_call(), 2):
        futures = []
        for index, units in enumerate([2, 3, 1]):  # the last would fit immediately
            futures.append(pool.submit(record_acquisition, index, units))
            wait_until(lambda: len(semaphore.get_waiting_units()) == len(futures))
        calls[0].cancelled.set()
        assert futures[0].exception(10).reason == "CANCELLED"
        assert served_indices == []
    assert served_indices == [1, 2]


def test_skip_queue_is_served_before_earlier_waiters():
    semaphore = WeightedSemaphore(3)
    semaphore.acquire(create_call(), 2)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(semaphore.acquire, create_call(), 3)
        wait_until(semaphore.get_waiting_units)
        semaphore.acquire(create_call(), 1, skip_queue=True)
        assert semaphore.get_waiting_units() == [3]
        semaphore.release(3)


def test_request_above_capacity_acquires_all_units():
    semaphore = WeightedSemaphore(3)
    with semaphore.hold_units(create_call(), 10):
        assert semaphore.used_units == 3
    assert semaphore.used_units == 0


def test_zero_units_never_wait():
    semaphore = WeightedSemaphore(1)
    semaphore.acquire(create_call())
    semaphore.acquire(create_call(timeout_seconds=0), 0)
    assert semaphore.used_units == 1


def test_waiter_fails_at_its_deadline():
    semaphore = WeightedSemaphore(1)
    semaphore.acquire(create_call())
    assert capture_error(semaphore.acquire, create_call(timeout_seconds=0.02)).reason == "DEADLINE_EXCEEDED"
    assert (semaphore.used_units, semaphore.get_waiting_units()) == (1, [])


def test_units_are_released_after_exception():
    semaphore = WeightedSemaphore(1)
    with pytest.raises(KeyError), semaphore.hold_units(create_call()):
        raise KeyError
    assert semaphore.used_units == 0


def test_busy_seconds_count_whole_capacity_while_a_caller_waits(monkeypatch):
    now = 0
    monkeypatch.setattr(weighted_semaphore, "time", SimpleNamespace(monotonic=lambda: now))
    semaphore = WeightedSemaphore(10)
    with ThreadPoolExecutor() as pool, semaphore.hold_units(CallContext(), 6):
        now = 10
        pool.submit(semaphore.acquire, CallContext(), 6)
        wait_until(semaphore.get_waiting_units)
        now = 15
        assert semaphore.get_busy_seconds() == 0.6 * 10 + 5


def test_busy_seconds_integrate_used_fraction(monkeypatch):
    now = 0
    monkeypatch.setattr(weighted_semaphore, "time", SimpleNamespace(monotonic=lambda: now))
    semaphore = WeightedSemaphore(4)
    with semaphore.hold_units(CallContext(), 1):
        now = 8
    now = 20
    assert semaphore.get_busy_seconds() == 2
