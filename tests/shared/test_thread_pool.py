"""The process-wide thread pool."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tinct.runtime import thread_pool
from tinct.runtime.thread_pool import map_ordered, map_parallel, process_row_bands, start_task

TIMEOUT_SECONDS = 30


@pytest.fixture(autouse=True)
def thread_count(request, monkeypatch):
    """Replaces the pool with a private one, of two threads unless the test is parametrised."""
    count = getattr(request, "param", 2)
    with ThreadPoolExecutor(count) as pool:
        monkeypatch.setattr(thread_pool, "get_thread_count", lambda: count)
        monkeypatch.setattr(thread_pool, "_get_pool", lambda: pool)
        yield count


@pytest.fixture
def saturated_pool(thread_count):
    """Blocks every pool thread during the test."""
    release = threading.Event()
    for _ in range(thread_count):
        start_task(lambda: release.wait(TIMEOUT_SECONDS))
    yield
    release.set()


with_thread_counts = pytest.mark.parametrize("thread_count", [1, 4], indirect=True)


@pytest.mark.usefixtures("saturated_pool")
def test_task_runs_on_calling_thread_when_pool_is_saturated():
    assert start_task(threading.get_ident)() == threading.get_ident()


@pytest.mark.parametrize("thread_count", [1], indirect=True)
def test_cancelled_task_does_not_run():
    results = []
    start_task(lambda: results.append(1)).cancel()
    assert results == []


def test_cancel_waits_for_running_task():
    has_started, has_finished = threading.Event(), threading.Event()

    def run_slowly():
        has_started.set()
        time.sleep(0.05)
        has_finished.set()

    task = start_task(run_slowly)
    assert has_started.wait(TIMEOUT_SECONDS)
    task.cancel()
    assert has_finished.is_set()


@with_thread_counts
@pytest.mark.parametrize("map_function", [map_parallel, map_ordered])
@pytest.mark.parametrize("item_count", [0, 1, 50])
def test_map_preserves_order(map_function, item_count):
    assert list(map_function(str, range(item_count))) == [str(index) for index in range(item_count)]


def test_map_parallel_runs_items_concurrently():
    barrier = threading.Barrier(2)
    assert sorted(map_parallel(lambda _: barrier.wait(TIMEOUT_SECONDS), range(2))) == [0, 1]


@with_thread_counts
def test_nested_map_parallel_does_not_deadlock():
    assert map_parallel(lambda _: sum(map_parallel(abs, range(10))), range(10)) == [45] * 10


@with_thread_counts
def test_map_parallel_leaves_no_item_running_after_exception():
    started_indices, finished_indices = [], []

    def fail_on_first_item(index):
        if index == 0:
            raise KeyError(index)
        started_indices.append(index)
        time.sleep(0.01)
        finished_indices.append(index)

    with pytest.raises(KeyError):
        map_parallel(fail_on_first_item, range(1000))
    assert sorted(started_indices) == sorted(finished_indices)
    assert len(started_indices) < 999


def test_map_ordered_prefetches_two_items_per_thread():
    items = iter(range(100))
    results = map_ordered(abs, items)
    assert next(results) == 0
    results.close()
    assert next(items) == 5


@with_thread_counts
def test_row_bands_cover_image_for_any_thread_count():
    bands = []
    process_row_bands(bands.append, height=10, width=5, band_pixels=20)
    assert sorted(bands) == [slice(0, 4), slice(4, 8), slice(8, 10)]
