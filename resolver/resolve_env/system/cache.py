"""The disk cache. It only saves time: a damaged, full or read-only one changes no result."""

import hashlib
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from resolve_env.system.errors import IncompleteError
from resolve_env.system.files import replace_file

T = TypeVar("T")
_LAYOUT = "v1"
_CHECKSUM_BYTES = 4


def cache_folder() -> Path:
    """Return the folder that RESOLVE_ENV_CACHE_DIR names, or else the platform's own."""
    chosen = os.environ.get("RESOLVE_ENV_CACHE_DIR")
    return Path(chosen) if chosen else platformdirs.user_cache_path("resolve-env", appauthor=False)


class Cache:
    """The entries of one kind. A key must hold everything that its value depends on."""

    def __init__(self, kind: str) -> None:
        self._folder = os.path.join(cache_folder(), _LAYOUT, kind)

    def get(self, key: str, kind: type[T], max_age: float | None = None) -> T | None:
        """Return an entry, or None if it is missing, damaged or older than `max_age` seconds."""
        try:
            with open(self._path(key), "rb") as file:
                # The extra second allows for a file system whose clock is slightly ahead.
                age = time.time() - os.fstat(file.fileno()).st_mtime + 1
                if max_age is not None and not 0 <= age <= max_age:
                    return None
                stored = file.read()
            body = memoryview(stored)[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] != _checksum(body):
                return None
            return msgspec.msgpack.decode(body, type=kind)
        except (OSError, msgspec.MsgspecError):
            return None

    def put(self, key: str, value: object) -> None:
        """Store an entry, if the disk allows."""
        body = msgspec.msgpack.encode(value)
        with suppress(IncompleteError):
            replace_file(Path(self._path(key)), _checksum(body) + body, durable=False, private=True)

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, hashlib.sha256(key.encode()).hexdigest()[:40])


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "big")
