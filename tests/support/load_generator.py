"""Generates load that is bounded in count or time, and records the outcome of each call."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from tinct import TinctError

MAX_LOAD_SECONDS = 120  # continuous load stops by itself, even if the test hangs
MAX_PACED_THREAD_COUNT = 256  # more than a server admits, so that slow responses do not lower the rate
POLL_INTERVAL_SECONDS = 0.05


class Outcome(NamedTuple):
    result: object
    reason: str | None  # None if the call succeeded
    started_at: float
    ended_at: float

    @property
    def seconds(self):
        return self.ended_at - self.started_at


def attempt_call(call, index):
    started_at = time.monotonic()
    try:
        return Outcome(call(index), None, started_at, time.monotonic())
    except TinctError as error:
        return Outcome(None, error.reason, started_at, time.monotonic())


def run_counted_calls(call, count, threads):
    """Return the outcomes of call(0) to call(count - 1), made by a pool of size `threads`."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(attempt_call, itertools.repeat(call), range(count)))


@contextmanager
def run_continuous_calls(call, thread_count):
    """Call back to back on `thread_count` threads while the block runs. Yields the growing list of outcomes."""
    outcomes, indices, should_stop = [], itertools.count(), threading.Event()
    deadline = time.monotonic() + MAX_LOAD_SECONDS

    def call_repeatedly():
        while not should_stop.is_set() and time.monotonic() < deadline:
            outcomes.append(attempt_call(call, next(indices)))

    with ThreadPoolExecutor(thread_count) as pool:
        callers = [pool.submit(call_repeatedly) for _ in range(thread_count)]
        try:
            yield outcomes
        finally:
            should_stop.set()
    for caller in callers:
        caller.result()


def run_paced_calls(call, calls_per_second, seconds):
    """Return the outcomes of calls that start at a fixed rate, regardless of the response time."""
    start, futures = time.monotonic(), []
    with ThreadPoolExecutor(MAX_PACED_THREAD_COUNT) as pool:
        for index in range(int(calls_per_second * seconds)):
            time.sleep(max(0, start + index / calls_per_second - time.monotonic()))
            futures.append(pool.submit(attempt_call, call, index))
    return [future.result() for future in futures]


def compute_goodput(outcomes, skip_seconds):
    """Return successful calls per second, from `skip_seconds` after the first call until the last call started."""
    window_start = min(outcome.started_at for outcome in outcomes) + skip_seconds
    window_end = max(outcome.started_at for outcome in outcomes)
    return sum(outcome.reason is None and window_start <= outcome.ended_at < window_end for outcome in outcomes) / (
        window_end - window_start
    )


def wait_until(condition, timeout_seconds=30):
    """Poll until `condition()` is true, and return the elapsed seconds."""
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > timeout_seconds:
            raise TimeoutError(f"{condition.__qualname__} was still false after timeout_seconds={timeout_seconds}")
        time.sleep(POLL_INTERVAL_SECONDS)
    return time.monotonic() - start
