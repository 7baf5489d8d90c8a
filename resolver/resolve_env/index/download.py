"""Receiving one reply, within limits of size and pace."""

import hashlib
import io
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from tempfile import TemporaryFile
from typing import IO

from urllib3 import BaseHTTPResponse

SLOWEST_BYTES_PER_SECOND = 1024
_HOUR_SECONDS = 3600
LONGEST_SECONDS = 2 * _HOUR_SECONDS
_CHUNK_BYTES = 1 << 20
_MOST_IN_MEMORY = 2 << 20


class RefusedError(Exception):
    """Another attempt would end the same way."""


class TooSlowError(OSError):
    """A reply is coming too slowly to wait for."""


class Download:
    """One reply, read to its end unless it is too large or too slow.

    A socket's timeout starts again with each byte, so a thread reads and the caller watches.
    """

    def __init__(self, send: Callable[[], BaseHTTPResponse], limit: int, *, ranged: bool) -> None:
        """`limit` is the most bytes to take. `ranged` is whether a span was asked for."""
        self.response: BaseHTTPResponse
        self.content: IO[bytes] = io.BytesIO()
        self.size = 0
        self.hash = hashlib.sha256()
        self._send = send
        self._limit = limit
        self._ranged = ranged
        self._error: Exception | None = None
        self._abandoned = False

    def finish(self, patience: float) -> None:
        """Send the request and wait for all of the reply, checking its pace as it comes.

        `patience` is the number of seconds between checks.
        """
        reader = threading.Thread(target=self._run, daemon=True)
        deadline = time.monotonic() + LONGEST_SECONDS
        reader.start()
        try:
            while True:
                size_before = self.size
                reader.join(patience)
                if not reader.is_alive():
                    break
                if self.size - size_before < SLOWEST_BYTES_PER_SECOND * patience:
                    raise TooSlowError
                if time.monotonic() > deadline:
                    hours = LONGEST_SECONDS // _HOUR_SECONDS
                    raise RefusedError(f"not finished after {hours} hours")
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
            self._error = error
            # Closing writes what is still buffered, which fails again on a full disk.
            with suppress(OSError):
                self.content.close()

    def _receive(self, response: BaseHTTPResponse) -> None:
        if self._ranged and response.status == HTTPStatus.OK:
            # An sdist, or a wheel from a server that ignores Range, may be gigabytes.
            is_small = response.length_remaining and response.length_remaining < _MOST_IN_MEMORY
            self.content = io.BytesIO() if is_small else TemporaryFile()  # noqa: SIM115
        self._check_size(response.length_remaining or 0)
        while not self._abandoned:
            chunk = response.read1(_CHUNK_BYTES, decode_content=True)
            if not chunk:
                break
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
