"""Trees for what is installed in an environment."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.tree import IMPORTABLE, Tree
from resolve_env.link.summary.workers import Workers
from resolve_env.machine.installed import Distribution, Installed

_RECORDED = re.compile(r"^(\w[^,\n]*\.(?:pyi?|so|pyd|pth)),", re.M)


class _OnDisk(Tree):
    folder: Path

    def read(self, path: str) -> bytes:
        return read_or_unparsable(self.folder / path)

    def on_disk(self, path: str) -> str:
        return os.path.join(self.folder, path)


class _Recorded(_OnDisk):
    def __init__(self, found: Distribution, workers: Workers) -> None:
        super().__init__(found.name, str(found.version), workers)
        self._found = found
        self.folder = found.path.parent
        self.complete = bool(found.record) and not found.checkout

    @property
    def key(self) -> str:
        return f"{self._found.path} {self._found.path.stat().st_mtime_ns}"

    @cached_property
    def _files(self) -> frozenset[str]:
        return frozenset(_RECORDED.findall(self._found.record))

    def files(self) -> Collection[str]:
        return self._files


class _Loose(_OnDisk):
    """What lies on the import path under one name, with no record that lists it."""

    complete = False

    def __init__(self, path: Path, owner: str, version: str, workers: Workers) -> None:
        super().__init__(owner, version, workers)
        self._path = path
        self.folder = path.parent
        self.top_level = [path.name.partition(".")[0]]

    @property
    def key(self) -> str:
        return str(self._path)

    @cached_property
    def _files(self) -> frozenset[str]:
        return frozenset(_walk(self.folder, self._path.name))

    def files(self) -> Collection[str]:
        return self._files


def installed_trees(installed: Installed, workers: Workers, knowledge: Knowledge) -> list[Tree]:
    found = installed.distributions
    claimed = {(x.path.parent, top) for x in found.values() for top in x.top_level}
    loose: list[Tree] = []
    for folder in installed.folders:
        for name in sorted(os.listdir(folder)) if folder.is_dir() else ():
            top = name.partition(".")[0]
            is_module = name == top or (IMPORTABLE.search(name) and not name.endswith(".pth"))
            if (
                is_module
                and top.isidentifier()
                and top[:2] != "__"
                and (folder, top) not in claimed
            ):
                owner = min(knowledge.likely_providers(top), key=lambda x: (x not in found, x))
                version = str(found[owner].version) if owner in found else ""
                loose.append(_Loose(folder / name, owner, version, workers))
    return [*loose, *(_Recorded(x, workers) for x in found.values())]


def read_or_unparsable(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b"\0"


def _walk(folder: Path, path: str) -> Iterator[str]:
    if IMPORTABLE.search(path):
        yield path
        return
    with suppress(OSError), os.scandir(folder / path) as entries:
        for entry in entries:
            is_package = entry.name.isidentifier() and entry.is_dir(follow_symlinks=False)
            if (is_package and entry.name != "__pycache__") or IMPORTABLE.search(entry.name):
                yield from _walk(folder, f"{path}/{entry.name}")
