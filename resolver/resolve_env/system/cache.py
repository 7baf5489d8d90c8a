"""The disk cache. It only saves time: a damaged, full or read-only one changes no result."""

import hashlib
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import platformdirs

from resolve_env.system.errors import IncompleteError
from resolve_env.system.files import replace_file

T = TypeVar("T")
_LAYOUT = "v1"
_CHECKSUM_BYTES = 4
# An entry, or the half-written file that a kill leaves in the place of one.
_ENTRY_NAME = r"[0-9a-f]{40}|\.[0-9a-f]{40}\.[0-9a-f]{12}\.tmp"

MAX_CACHE_BYTES = 1_000_000_000
# Measuring the cache is slow, so it is done only each time that this share has been written.
_SHARE_BETWEEN_TRIMS = 0.1
# This file grows by one byte for each block that is written. Many processes can append at once.
_TALLY = "resolve-env-blocks-written"
_BLOCK_BYTES = 4096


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
        with suppress(IncompleteError, OSError):
            replace_file(Path(self._path(key)), _checksum(body) + body, durable=False, private=True)
            _keep_within_limit(_CHECKSUM_BYTES + len(body))

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, hashlib.sha256(key.encode()).hexdigest()[:40])


class Entry(NamedTuple):
    """One file of the cache."""

    path: str
    kind: str
    size: int
    last_used: float


def entries() -> Iterator[Entry]:
    """Yield each file that has the name and the place of an entry."""
    for kind in _children(os.path.join(cache_folder(), _LAYOUT)):
        if not kind.is_dir(follow_symlinks=False):
            continue
        for file in _children(kind.path):
            if re.fullmatch(_ENTRY_NAME, file.name) and file.is_file(follow_symlinks=False):
                # Another process may be trimming too.
                with suppress(FileNotFoundError):
                    found = file.stat()
                    last_used = max(found.st_atime, found.st_mtime)
                    yield Entry(file.path, kind.name, found.st_size, last_used)


def remove(entry: Entry) -> bool:
    """Remove an entry, and return whether that was done. Raises OSError if it is not allowed.

    The folder may hold the user's own files, so only a file with our checksum is removed.
    """
    path = Path(entry.path)
    with suppress(FileNotFoundError):
        if path.suffix == ".tmp" or _has_our_checksum(path):
            path.unlink()
            return True
    return False


def _children(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _has_our_checksum(path: Path) -> bool:
    with path.open("rb") as file:
        stored = file.read(_CHECKSUM_BYTES)
        running = 0
        while part := file.read(1 << 20):
            running = zlib.crc32(part, running)
    return stored == running.to_bytes(_CHECKSUM_BYTES, "big")


def _keep_within_limit(bytes_written: int) -> None:
    """Count what was just written, and trim the cache if that may have filled it."""
    tally = cache_folder() / _LAYOUT / _TALLY
    room = MAX_CACHE_BYTES * _SHARE_BETWEEN_TRIMS
    blocks = _blocks(bytes_written)
    with suppress(FileNotFoundError):
        found = tally.lstat()
        if stat.S_ISREG(found.st_mode) and (found.st_size + blocks) * _BLOCK_BYTES < room:
            with tally.open("ab") as file:
                file.write(b"." * blocks)
            return
    replace_file(tally, b"", durable=False, private=True)
    _trim_to(MAX_CACHE_BYTES - room)


def _trim_to(most_bytes: float) -> None:
    """Remove the entries that have gone unused for longest, until the rest fit."""
    oldest_first = sorted(entries(), key=lambda entry: entry.last_used)
    excess = sum(_blocks(entry.size) for entry in oldest_first) - most_bytes / _BLOCK_BYTES
    for entry in oldest_first:
        if excess <= 0:
            return
        with suppress(OSError):
            remove(entry)
        excess -= _blocks(entry.size)


def _blocks(size: int) -> int:
    """Return the blocks that a file takes on the disk. Most entries are smaller than one."""
    return size // _BLOCK_BYTES + 1


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "big")
