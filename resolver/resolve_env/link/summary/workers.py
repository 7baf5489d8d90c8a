"""Summarising on every core.

The workers are plain subprocesses, since multiprocessing would import the caller's own script
again. A request is one byte for `whole` and then the source. The reply is the encoded summary.
"""

import gc
import os
import queue
import subprocess
import sys
import threading
from typing import IO

import msgspec

# A process takes as long to start as this many modules take to summarise.
_WORTH_A_PROCESS = 40
_MOST_PROCESSES = 8
# Each message starts with its length, in this many bytes.
_LENGTH_BYTES = 4
# Parsing makes many objects and no cycles, so frequent collections would be wasted.
_ALLOCATIONS_PER_COLLECTION = 200_000


class Workers:
    """A pool of processes that summarise modules. They start only once there is enough work."""

    def __init__(self) -> None:
        cores = _usable_cores()
        self._may_start = threading.Semaphore(min(cores, _MOST_PROCESSES) if cores > 1 else 0)
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._started: list[subprocess.Popen[bytes]] = []
        self._requests = 0

    def summarise(self, source: bytes, *, whole: bool) -> bytes:
        """Return the encoded summary of a module's source. Any thread may ask."""
        self._requests += 1
        wants_another = self._requests > _WORTH_A_PROCESS and self._idle.empty()
        if wants_another and self._may_start.acquire(blocking=False):
            self._start()
        if not self._started:
            return _summarise_here(source, whole=whole)
        worker = self._idle.get()
        try:
            assert worker.stdin and worker.stdout
            _send(worker.stdin, bytes([whole]) + source)
            # A worker that has died gives nothing.
            return _receive(worker.stdout) or _summarise_here(source, whole=whole)
        except OSError:
            return _summarise_here(source, whole=whole)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        """Stop the processes."""
        for worker in self._started:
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
        self._idle.put(worker)


def serve() -> None:
    """Answer requests from standard input until it closes. This is a worker's whole life."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    while request := _receive(sys.stdin.buffer):
        _send(sys.stdout.buffer, _summarise_here(request[1:], whole=bool(request[0])))


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _summarise_here(source: bytes, *, whole: bool) -> bytes:
    # A run that finds every summary in the cache need not load the summariser.
    from resolve_env.link.summary.summarise import summarise

    return msgspec.msgpack.encode(summarise(source, whole=whole))


def _send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(_LENGTH_BYTES, "big") + message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    """Return the next message, or nothing if the stream ends before all of it has come."""
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "big")
    message = stream.read(length)
    return message if len(message) == length else b""
