"""Lazy, thread-safe access to a loaded model."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class ModelHandle[Instance]:
    """Calls `load` on first use. A thread-safe instance is shared; otherwise each concurrent user gets its own."""

    def __init__(self, load: Callable[[], Instance], *, is_thread_safe: bool) -> None:
        self._load = load
        self._is_thread_safe = is_thread_safe
        self._shared_instance: Instance | None = None
        self._idle_instances: queue.SimpleQueue[Instance] = queue.SimpleQueue()
        self._load_lock = threading.Lock()

    @contextmanager
    def borrow_instance(self) -> Iterator[Instance]:
        """Yield an instance that the block may use."""
        if self._is_thread_safe:
            with self._load_lock:
                if self._shared_instance is None:
                    self._shared_instance = self._load()
            yield self._shared_instance
            return
        try:
            instance = self._idle_instances.get_nowait()
        except queue.Empty:
            instance = self._load()
        try:
            yield instance
        finally:
            self._idle_instances.put(instance)

    def preload_instances(self, user_count: int) -> None:
        """Load enough instances for `user_count` concurrent users."""
        if user_count:
            with self.borrow_instance():
                self.preload_instances(user_count - 1)
