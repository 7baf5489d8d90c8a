"""Work that is done once, by whichever thread asks first."""

import queue
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class Once(Generic[K, T]):
    """A memo for threads. A failure is kept too, and raised for each caller."""

    def __init__(self, compute: Callable[[K], T]) -> None:
        self._compute = compute
        self._values: dict[K, T] = {}
        self._errors: dict[K, Exception] = {}
        self._locks: dict[K, threading.Lock] = {}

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
    """Guesses at what will be needed. They hold up neither an exit nor an interrupt."""

    def __init__(self, threads: int) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._spare = threading.Semaphore(threads)
        self._threads = threads
        self._closed = False

    def submit(self, job: Callable[[], object]) -> None:
        if self._closed:
            return
        self._jobs.put(job)
        if self._spare.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        self._closed = True
        for _ in range(self._threads):
            self._jobs.put(None)

    def _work(self) -> None:
        while (job := self._jobs.get()) and not self._closed:
            # A failed guess matters only if its result is needed, and then Once raises it.
            with suppress(Exception):
                job()
