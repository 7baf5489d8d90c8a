"""The importable files of one distribution, wherever they are kept."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property

import msgspec

from resolve_env.link.summary.code import REVISION, Summary
from resolve_env.link.summary.workers import Workers
from resolve_env.system.cache import Cache
from resolve_env.system.threads import Once

IMPORTABLE = re.compile(r"\.(?:pyi?|pyc|so|pyd|pth)$")
_ALL = re.compile(rb"\n__all__\b[^=\n]*=\s*[\[(]([^\])]*)")
_QUOTED = re.compile(rb"""["'](\w+)["']""")
_DEFINED = re.compile(rb"\n(?:class |def )?(\w+)[ (:]")
_IMPORTED = re.compile(rb"\n(?:from \S+ )?import (\([^)]*|.*)")
_DECODER = msgspec.msgpack.Decoder(Summary)


class Tree(ABC):
    complete = True
    """Whether a module that is not among its files is certain not to be installed with it."""

    def __init__(self, name: str, version: str, workers: Workers) -> None:
        self.name = name
        self.version = version
        self.has_new_summaries = False
        self._workers = workers
        self._cache_key = f"{REVISION} {name} {version}"
        self._kept = Once[None, dict[str, msgspec.Raw]](self._load)
        self._summaries = Once[tuple[str, bool], Summary](self._summarise)
        self.exporters = Once[str, dict[str, list[str]]](self._exporters)

    @property
    @abstractmethod
    def key(self) -> str:
        """Identifies the content of the whole."""

    @abstractmethod
    def files(self) -> Collection[str]:
        """Paths below the folder that is on the import path."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    def checksum(self, path: str) -> str:
        data = self.read(path)
        return f"{zlib.crc32(data)} {len(data)}"

    def summary(self, path: str, *, whole: bool = False) -> Summary:
        return self._summaries((path, whole))

    @cached_property
    def modules(self) -> dict[str, str]:
        """Each module's file. A namespace package has "" instead."""
        found: dict[str, str] = {}
        for path in sorted(self.files(), key=_precedence):
            folder, _, file = path.rpartition("/")
            if path.endswith((".pyi", ".pth")) or "." in folder or "__pycache__" in folder:
                continue
            stem = file.partition(".")[0]
            name = (folder if stem == "__init__" else f"{folder}/{stem}").strip("/")
            found[name := name.replace("/", ".")] = path
            while (name := name.rpartition(".")[0]) and name not in found:
                found[name] = ""
        return found

    @cached_property
    def listing(self) -> str:
        """Its files as one text, to search."""
        return "\n".join(self.files())

    @cached_property
    def top_level(self) -> list[str]:
        return sorted({path.partition("/")[0].partition(".")[0] for path in self.files()})

    def save(self) -> None:
        if self.has_new_summaries:
            Cache("summaries").put(self._cache_key, dict(self._kept(None)))

    def warm(self) -> None:
        """Start on the list of files, if that is slow to get."""
        return

    def on_disk(self, path: str) -> str:
        """Where a file lies, if it can be edited without a change of `key`."""
        return ""

    def prefetch(self, paths: Iterable[str]) -> None:
        """These are about to be read."""
        return

    def _load(self, _: None) -> dict[str, msgspec.Raw]:
        return Cache("summaries").get(self._cache_key, dict[str, msgspec.Raw]) or {}

    def _summarise(self, asked: tuple[str, bool]) -> Summary:
        path, whole = asked
        kept, key = self._kept(None), f"{self.checksum(path)} {whole:d} {path}"
        if key not in kept:
            self.has_new_summaries = True
            kept[key] = msgspec.Raw(self._workers.summarise(self.read(path), whole=whole))
        return _DECODER.decode(kept[key])

    def _exporters(self, folder: str) -> dict[str, list[str]]:
        """For each name that a file below a folder may export, those files.

        A lazy package can export from thousands of files, so they are searched and not parsed.
        """
        kept, key = self._kept(None), f"{self.key} {folder}"
        if key not in kept:
            found: dict[str, list[str]] = {}
            paths = sorted(x for x in self.files() if x.startswith(folder) and x.endswith(".py"))
            self.prefetch(paths)
            for path in paths:
                for name in dict.fromkeys(_exports(path, b"\n" + self.read(path))):
                    found.setdefault(name.decode(), []).append(path)
            self.has_new_summaries = True
            kept[key] = msgspec.Raw(msgspec.msgpack.encode(found))
        return msgspec.msgpack.decode(kept[key], type=dict[str, list[str]])


def _precedence(path: str) -> tuple[bool, bool, bool]:
    """As on import: a package hides a file of its name, and an extension hides its own source."""
    return "/__init__." in path, not path.endswith(".pyc"), not path.endswith(".py")


def _bound(source: bytes) -> list[bytes]:
    imported = b" ".join(_IMPORTED.findall(source))
    return [*_DEFINED.findall(source), *re.findall(rb"\w+", imported)]


def _exports(path: str, source: bytes) -> list[bytes]:
    if path.endswith("__init__.py"):
        return _QUOTED.findall(source)
    listed = _ALL.findall(source, max(source.find(b"\n__all__"), 0))
    return _QUOTED.findall(b" ".join(listed)) if listed else _bound(source)
