"""Receiving one reply, within limits of size and pace."""

import hashlib
import io
import threading
import time
from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from typing import IO

from urllib3 import BaseHTTPResponse

SLOWEST_BYTES_PER_SECOND = 1024
LONGEST_SECONDS = 2 * 3600
_MOST_IN_MEMORY = 2 << 20


class RefusedError(Exception):
    """Another attempt would end the same way."""


class TooSlowError(OSError):
    pass


class Download:
    """A socket's timeout starts again with each byte, so a thread reads and the caller watches."""

    def __init__(self, send: Callable[[], BaseHTTPResponse], limit: int, *, ranged: bool) -> None:
        self.response: BaseHTTPResponse
        self.content: IO[bytes] = io.BytesIO()
        self.size = 0
        self.hash = hashlib.sha256()
        self._send, self._limit, self._ranged = send, limit, ranged
        self._error: Exception | None = None
        self._abandoned = False

    def finish(self, patience: float) -> None:
        reader = threading.Thread(target=self._run, daemon=True)
        deadline = time.monotonic() + LONGEST_SECONDS
        reader.start()
        try:
            while True:
                before = self.size
                reader.join(patience)
                if not reader.is_alive():
                    break
                if self.size - before < SLOWEST_BYTES_PER_SECOND * patience:
                    raise TooSlowError
                if time.monotonic() > deadline:
                    raise RefusedError(f"not finished after {LONGEST_SECONDS // 3600} hours")
        finally:
            self._abandoned = True
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            self.response = self._send()
            with self.response:
                self._receive(self.response)
        except Exception as error:
            self.content.close()
            self._error = error

    def _receive(self, response: BaseHTTPResponse) -> None:
        if self._ranged and response.status == 200:
            # A server that ignores Range sends all of a wheel, which may be gigabytes.
            self.content = SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115
        self._check_size(response.length_remaining or 0)
        while not self._abandoned and (chunk := response.read1(1 << 20, decode_content=True)):
            self.size += len(chunk)
            self._check_size(self.size)
            self.hash.update(chunk)
            try:
                self.content.write(chunk)
                self.content.flush()
            except OSError as error:
                raise RefusedError(f"cannot write a temporary file: {error.strerror}") from error

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise RefusedError(f"larger than {self._limit >> 20:,} MiB")
