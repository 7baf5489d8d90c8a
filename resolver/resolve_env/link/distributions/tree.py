"""The importable files of one distribution, wherever they are kept."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

import msgspec

from resolve_env.link.summary.code import REVISION, Summary
from resolve_env.link.summary.workers import Source, encoded_summary
from resolve_env.system.cache import Cache
from resolve_env.system.threads import Once

IMPORTABLE = re.compile(r"\.(?:pyi?|pyc|so|pyd|pth)$")
"""Matches the paths that bear on imports: modules, stubs, extensions and path files."""
# What is between the brackets of `__all__ = [...]`.
_ALL_LIST = re.compile(rb"\n__all__\b[^=\n]*=\s*[\[(]([^\])]*)")
_QUOTED_WORD = re.compile(rb"""["'](\w+)["']""")
# A class, function or variable that is defined at the start of a line.
_DEFINED_NAME = re.compile(rb"\n(?:class |def )?(\w+)[ (:]")
# What follows the `import` of an unindented statement, in brackets or on its line.
_IMPORTED_NAMES = re.compile(rb"\n(?:from \S+ )?import (\([^)]*|.*)")
_DECODER = msgspec.msgpack.Decoder(Summary)


class Tree(ABC):
    """A distribution's files and their summaries. Any thread may ask for a summary."""

    complete = True
    """Whether a module that is not among its files is certain not to be installed with it."""
    is_read_whole = False
    """Whether each of its summaries is the whole one."""

    def __init__(self, name: str, version: str) -> None:
        self.name = name
        self.version = version
        self.has_new_summaries = False
        """Whether anything has been worked out that the cache did not have."""
        self.exporters = Once[str, dict[str, list[str]]](self._exporters)
        """Given a folder, returns for each name the files below it that may export that name."""
        self._checksums: dict[str, str] = {}
        self._cache_key = f"{REVISION} {name} {version}"
        self._encoded = Once[None, dict[str, msgspec.Raw]](self._read_cache)
        self._summaries = Once[tuple[str, bool], Summary](self._summarise)

    @property
    @abstractmethod
    def key(self) -> str:
        """A text that identifies the content of the whole."""

    @abstractmethod
    def files(self) -> Collection[str]:
        """Return the paths of its files, below the folder that is on the import path."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """Return the content of one of its files."""

    def checksum(self, path: str) -> str:
        """Return a text that changes when a file does."""
        if path not in self._checksums:
            content = self.read(path)
            self._checksums[path] = f"{zlib.crc32(content)} {len(content)}"
        return self._checksums[path]

    def summary(self, path: str, *, whole: bool = False) -> Summary:
        """Return a file's summary. With `whole`, it has all function bodies and line numbers."""
        return self._summaries((path, whole or self.is_read_whole))

    def has_summary(self, path: str) -> bool:
        """Whether a file's usual summary has been made, in this run or an earlier one."""
        return self._summary_key(path, self.is_read_whole) in self._encoded(None)

    def source(self, path: str) -> Source:
        """Return what a worker needs to make a file's usual summary."""
        return Source(self.read(path), self.is_read_whole)

    def keep_summary(self, path: str, encoded: bytes) -> None:
        """Take a file's usual summary from a worker."""
        self._keep(self._summary_key(path, self.is_read_whole), encoded)

    @cached_property
    def modules(self) -> dict[str, str]:
        """Each module's file. A namespace package has "" instead."""
        paths: dict[str, str] = {}
        for path in sorted(self.files(), key=_precedence):
            folder, _, file = path.rpartition("/")
            if path.endswith((".pyi", ".pth")) or "." in folder or "__pycache__" in folder:
                continue
            stem = file.partition(".")[0]
            place = folder if stem == "__init__" else f"{folder}/{stem}"
            add_module(paths, place.strip("/").replace("/", "."), path)
        return paths

    @cached_property
    def listing(self) -> str:
        """Its files as one text, to search."""
        return "\n".join(self.files())

    @cached_property
    def top_level(self) -> list[str]:
        """The names of its top-level modules and folders."""
        return sorted(set(map(top_level_name, self.files())))

    def save(self) -> None:
        """Write any new summaries to the cache."""
        if self.has_new_summaries:
            Cache("summaries").put(self._cache_key, dict(self._encoded(None)))

    def warm(self) -> None:
        """Start on the list of files, if that is slow to get."""
        return

    def built_for(self, path: str, others: Mapping[str, "Tree"]) -> list[tuple[str, str]]:
        """Return each of the others that a compiled module cannot load beside, with what it needs.

        `audit` reads installed binaries by itself, so only a wheel answers.
        """
        return []

    def code_files(self) -> Collection[str]:
        """Return the modules and shared libraries that it certainly installs."""
        return ()

    def on_disk(self, path: str) -> str:
        """Return where a file lies, if it can be edited without a change of `key`; else ""."""
        return ""

    def is_at_hand(self, path: str) -> bool:
        """Whether a file can be read with no wait for the network."""
        return True

    def fetch_around(self, path: str) -> None:
        """Bring a module to hand, with those that are likely to be wanted next."""
        return

    def prefetch(self, paths: Iterable[str]) -> None:
        """Fetch together some files that are about to be read, if that is faster."""
        return

    def _read_cache(self, _: None) -> dict[str, msgspec.Raw]:
        """Return the cached summaries and exporters, each left encoded until it is needed."""
        return Cache("summaries").get(self._cache_key, dict[str, msgspec.Raw]) or {}

    def _summarise(self, request: tuple[str, bool]) -> Summary:
        path, whole = request
        encoded = self._encoded(None)
        key = self._summary_key(path, whole)
        if key not in encoded:
            self._keep(key, encoded_summary(Source(self.read(path), whole)))
        return _DECODER.decode(encoded[key])

    def _summary_key(self, path: str, whole: bool) -> str:
        return f"{self.checksum(path)} {whole:d} {path}"

    def _keep(self, key: str, encoded: bytes) -> None:
        self.has_new_summaries = True
        self._encoded(None)[key] = msgspec.Raw(encoded)

    def _exporters(self, folder: str) -> dict[str, list[str]]:
        encoded = self._encoded(None)
        key = f"{self.key} {folder}"
        if key not in encoded:
            self._keep(key, msgspec.msgpack.encode(self._search_for_exporters(folder)))
        return msgspec.msgpack.decode(encoded[key], type=dict[str, list[str]])

    def _search_for_exporters(self, folder: str) -> dict[str, list[str]]:
        # A lazy package can export from thousands of files, so they are searched and not parsed.
        paths = sorted(
            path for path in self.files() if path.startswith(folder) and path.endswith(".py")
        )
        self.prefetch(paths)
        exporters: dict[str, list[str]] = {}
        for path in paths:
            for name in dict.fromkeys(_exported_names(path, self.read(path))):
                exporters.setdefault(name.decode(), []).append(path)
        return exporters


def top_level_name(path: str) -> str:
    """Return the top-level module that a file is, or lies in."""
    return path.partition("/")[0].partition(".")[0]


def add_module(paths: dict[str, str], name: str, path: str) -> None:
    """Set a module's file, and add as namespace packages those of its parents that have none."""
    paths[name] = path
    parent = name.rpartition(".")[0]
    while parent and parent not in paths:
        paths[parent] = ""
        parent = parent.rpartition(".")[0]


def _precedence(path: str) -> tuple[bool, bool, bool]:
    """Return a key that sorts last the file that an import would choose.

    A package hides a file of its name, and an extension hides its own source.
    """
    return "/__init__." in path, not path.endswith(".pyc"), not path.endswith(".py")


def _exported_names(path: str, source: bytes) -> list[bytes]:
    """Return the names that a star import of a file may give, erring towards too many."""
    if path.endswith("__init__.py"):
        return _QUOTED_WORD.findall(source)
    # The patterns find the start of a line by the newline before it.
    source = b"\n" + source
    start = max(source.find(b"\n__all__"), 0)
    if lists := _ALL_LIST.findall(source, start):
        return _QUOTED_WORD.findall(b" ".join(lists))
    imported = b" ".join(_IMPORTED_NAMES.findall(source))
    return [*_DEFINED_NAME.findall(source), *re.findall(rb"\w+", imported)]
