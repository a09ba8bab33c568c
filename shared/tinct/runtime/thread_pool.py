"""The process-wide thread pool, for work that releases the GIL."""

import functools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from tinct.runtime.environment import get_thread_count

PREFETCH_ITEMS_PER_THREAD = 2  # keeps every thread busy, and bounds the memory of unconsumed results
BAND_PIXELS = 1 << 18  # 1 MiB of RGBA: large against the dispatch overhead, and small enough to balance the load


@functools.cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(get_thread_count(), thread_name_prefix="tinct")


os.register_at_fork(
    after_in_child=_get_pool.cache_clear
)  # threads do not survive fork(), so a child needs its own pool


class Task[Result]:
    """A function submitted to the pool. Calling the task returns its result, and is allowed once.

    The caller runs the function itself if no pool thread has started it. A saturated pool therefore blocks no caller,
    and tasks can be nested without deadlock.
    """

    def __init__(self, function: Callable[[], Result]) -> None:
        # The pool's queue keeps a cancelled item until a thread reaches it, so the item must not retain `function`.
        pending = self._pending = [function]
        self._future = _get_pool().submit(lambda: pending.pop()()) if get_thread_count() > 1 else Future()

    def __call__(self) -> Result:
        return self._pending.pop()() if self._future.cancel() else self._future.result()

    def cancel(self) -> None:
        """Discard the function if it has not started, and otherwise wait for it to finish."""
        if self._future.cancel():
            self._pending.clear()
        else:
            self._future.exception()


def start_task[Result](function: Callable[[], Result]) -> Task[Result]:
    """Submit `function` to the pool."""
    return Task(function)


def map_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `function(item)` for each item, in order, computed on the calling thread and any idle ones.

    After an exception no further item is started, and none is still running when it propagates.
    """
    item_list = list(items)
    results: dict[int, Result] = {}
    indices = iter(range(len(item_list)))

    def process_items() -> None:
        try:
            for index in indices:
                results[index] = function(item_list[index])
        finally:
            deque(indices, maxlen=0)  # exhausts the iterator, which stops the other threads

    tasks = [start_task(process_items) for _ in range(min(get_thread_count(), len(item_list)) - 1)]
    try:
        process_items()
        for task in tasks:
            task()
    finally:
        for task in tasks:
            task.cancel()
    return [results[index] for index in range(len(item_list))]


def map_ordered[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """Yield `function(item)` for each item, in order. At most `PREFETCH_ITEMS_PER_THREAD` per thread are prefetched."""
    tasks: deque[Task[Result]] = deque()
    try:
        for item in items:
            tasks.append(start_task(functools.partial(function, item)))
            if len(tasks) > PREFETCH_ITEMS_PER_THREAD * get_thread_count():
                yield tasks.popleft()()
        while tasks:
            yield tasks.popleft()()
    finally:
        for task in reversed(tasks):
            task.cancel()


def process_row_bands(
    function: Callable[[slice], object], height: int, width: int, *, band_pixels: int = BAND_PIXELS
) -> None:
    """Call `function` on row slices of about `band_pixels` each. The slices do not depend on the thread count."""
    row_count = max(1, band_pixels // width)
    map_parallel(function, (slice(top, min(top + row_count, height)) for top in range(0, height, row_count)))
