"""Summaries on every core.

These are plain subprocesses, since multiprocessing would import the caller's own script again.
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


class Workers:
    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._spare = threading.Semaphore(min(cores, _MOST_PROCESSES) if cores > 1 else 0)
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._started: list[subprocess.Popen[bytes]] = []
        self._done = 0

    def summarise(self, source: bytes, *, whole: bool) -> bytes:
        """The summary, encoded. Any thread may ask."""
        self._done += 1
        if self._done > _WORTH_A_PROCESS and self._idle.empty() and self._spare.acquire(False):
            self._start()
        if not self._started:
            return _encoded(source, whole=whole)
        worker = self._idle.get()
        try:
            assert worker.stdin and worker.stdout
            _send(worker.stdin, bytes([whole]) + source)
            # A worker that has died gives nothing.
            return _receive(worker.stdout) or _encoded(source, whole=whole)
        except OSError:
            return _encoded(source, whole=whole)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._started:
            worker.kill()
            worker.wait()

    def _start(self) -> None:
        # With -m, the user's folder would come first on the path, and its files could be imported.
        start = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as x; x.serve()"
        command = [sys.executable, "-I", "-S", "-c", start, *filter(None, sys.path)]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self._started.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet))
        self._idle.put(self._started[-1])


def serve() -> None:
    gc.set_threshold(200_000)
    while request := _receive(sys.stdin.buffer):
        _send(sys.stdout.buffer, _encoded(request[1:], whole=bool(request[0])))


def _encoded(source: bytes, *, whole: bool) -> bytes:
    from resolve_env.link.summary.summarise import summarise

    return msgspec.msgpack.encode(summarise(source, whole=whole))


def _send(stream: IO[bytes], data: bytes) -> None:
    stream.write(len(data).to_bytes(4, "big") + data)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    size = int.from_bytes(stream.read(4), "big")
    data = stream.read(size)
    return data if len(data) == size else b""
