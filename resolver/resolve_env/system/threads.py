"""Sharing work between threads."""

import queue
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class Once(Generic[K, T]):
    """Computes each key's value once, in whichever thread asks first.

    A failure is kept too, and raised for each caller.
    """

    def __init__(self, compute: Callable[[K], T]) -> None:
        self._compute = compute
        self._values: dict[K, T] = {}
        self._errors: dict[K, Exception] = {}
        self._locks: dict[K, threading.Lock] = {}

    def __contains__(self, key: K) -> bool:
        return key in self._values

    def __call__(self, key: K) -> T:
        if key not in self._values:
            with self._locks.setdefault(key, threading.Lock()):
                if key in self._errors:
                    raise self._errors[key]
                if key not in self._values:
                    try:
                        self._values[key] = self._compute(key)
                    except Exception as error:
                        self._errors[key] = error
                        raise
        return self._values[key]


class Background:
    """Runs jobs whose results may be needed later. They hold up no exit and no interrupt."""

    def __init__(self, threads: int) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._spare = threading.Semaphore(threads)
        self._threads = threads
        self._closed = False

    def submit(self, job: Callable[[], object]) -> None:
        """Queue a job, and start another thread if there is room for one."""
        if self._closed:
            return
        self._jobs.put(job)
        if self._spare.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        """Drop the jobs that have not started. Those that have are not waited for."""
        self._closed = True
        for _ in range(self._threads):
            self._jobs.put(None)

    def _work(self) -> None:
        while (job := self._jobs.get()) and not self._closed:
            # A failed guess matters only if its result is needed, and then Once raises it.
            with suppress(Exception):
                job()
