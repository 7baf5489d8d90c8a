"""Summarising on every core.

The workers are plain subprocesses, since multiprocessing would import the caller's own script
again. Modules go to them in batches, since each exchange interrupts the thread that interprets.
"""

import gc
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NamedTuple

from msgspec import msgpack

_MOST_PROCESSES = 8
# Each message starts with its length, in this many bytes.
_LENGTH_BYTES = 4
# Parsing makes many objects and no cycles, so frequent collections would be wasted.
_ALLOCATIONS_PER_COLLECTION = 200_000


class Source(NamedTuple):
    """A module's text, and whether its whole summary is wanted."""

    content: bytes
    whole: bool


OnDone = Callable[[list[bytes]], None]
"""Takes the encoded summaries of a batch, in order. There are none if its worker has died."""


class Workers:
    """A pool of processes that summarise modules. They start with the first batches."""

    def __init__(self) -> None:
        self.size = min(_usable_cores() - 1, _MOST_PROCESSES)
        """How many processes it may have. One core is left to the caller."""
        self._batches: queue.SimpleQueue[tuple[bytes, OnDone] | None] = queue.SimpleQueue()
        self._started: list[subprocess.Popen[bytes]] = []

    def submit(self, batch: list[Source], on_done: OnDone) -> None:
        """Queue a batch. Another thread calls `on_done`."""
        if len(self._started) < self.size:
            self._start()
        self._batches.put((msgpack.encode(batch), on_done))

    def close(self) -> None:
        """Stop the processes."""
        for worker in self._started:
            self._batches.put(None)
            worker.kill()
            worker.wait()

    def _start(self) -> None:
        # With -m, the user's folder would come first on the path, and its files could be imported.
        script = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
        command = [sys.executable, "-I", "-S", "-c", script, *filter(None, sys.path)]
        worker = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._started.append(worker)
        threading.Thread(target=self._feed, args=[worker], daemon=True).start()

    def _feed(self, worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdin and worker.stdout
        while batch := self._batches.get():
            request, on_done = batch
            reply = b""
            with suppress(OSError):
                _send(worker.stdin, request)
                reply = _receive(worker.stdout)
            on_done(msgpack.decode(reply, type=list[bytes]) if reply else [])


def serve() -> None:
    """Answer requests from standard input until it closes. This is a worker's whole life."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    while request := _receive(sys.stdin.buffer):
        batch = msgpack.decode(request, type=list[Source])
        _send(sys.stdout.buffer, msgpack.encode([encoded_summary(each) for each in batch]))


def encoded_summary(source: Source) -> bytes:
    """Summarise a module in this process."""
    # A run that finds every summary in the cache need not load the summariser.
    from resolve_env.link.summary.summarise import summarise

    return msgpack.encode(summarise(source.content, whole=source.whole))


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(_LENGTH_BYTES, "big") + message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    """Return the next message, or nothing if the stream ends before all of it has come."""
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "big")
    message = stream.read(length)
    return message if len(message) == length else b""
