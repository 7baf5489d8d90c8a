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


def cache_folder() -> Path:
    chosen = os.environ.get("RESOLVE_ENV_CACHE_DIR")
    return Path(chosen) if chosen else platformdirs.user_cache_path("resolve-env", appauthor=False)


class Cache:
    def __init__(self, kind: str) -> None:
        self._folder = os.path.join(cache_folder(), _LAYOUT, kind)

    def get(self, key: str, shape: type[T], max_age: float | None = None) -> T | None:
        try:
            with open(self._path(key), "rb") as file:
                age = time.time() - os.fstat(file.fileno()).st_mtime
                if max_age is not None and not 0 <= age + 1 <= max_age:
                    return None
                stored = file.read()
            body = memoryview(stored)[4:]
            return msgspec.msgpack.decode(body, type=shape) if stored[:4] == _sum(body) else None
        except (OSError, msgspec.MsgspecError):
            return None

    def put(self, key: str, value: object) -> None:
        body = msgspec.msgpack.encode(value)
        with suppress(IncompleteError):
            replace_file(Path(self._path(key)), _sum(body) + body, durable=False, private=True)

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, hashlib.sha256(key.encode()).hexdigest()[:40])


def _sum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(4, "big")
