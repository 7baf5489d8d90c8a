"""Trees for what is installed in an environment."""

import os
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.tree import IMPORTABLE, Tree, top_level_name
from resolve_env.machine.installed import Distribution, Installed
from resolve_env.model.overlap import CODE_IN_RECORD

UNPARSABLE = b"\0"
"""What is read in place of a file that cannot be. Python's parser refuses a null byte."""
# The path that starts a line of a RECORD file, if it is importable and not outside the folder.
_RECORDED_PATH = re.compile(r"^(\w[^,\n]*\.(?:pyi?|so|pyd|pth)),", re.M)


class _OnDisk(Tree):
    """Files in a folder that is on the import path."""

    folder: Path

    def files(self) -> Collection[str]:
        """Return the paths of its files, which are listed only once."""
        return self._files

    def read(self, path: str) -> bytes:
        """Return the content of a file, or UNPARSABLE."""
        return read_or_unparsable(self.folder / path)

    def on_disk(self, path: str) -> str:
        """Return where a file lies."""
        return os.path.join(self.folder, path)

    @cached_property
    def _files(self) -> frozenset[str]:
        return frozenset(self._list_files())

    @abstractmethod
    def _list_files(self) -> Iterable[str]: ...


class _Recorded(_OnDisk):
    """The files that an installed distribution's RECORD lists."""

    def __init__(self, distribution: Distribution) -> None:
        super().__init__(distribution.name, str(distribution.version))
        self._distribution = distribution
        self.folder = distribution.path.parent
        self.complete = bool(distribution.record) and not distribution.checkout

    @property
    def key(self) -> str:
        """Where it is installed, and when it was."""
        path = self._distribution.path
        return f"{path} {path.stat().st_mtime_ns}"

    def code_files(self) -> Collection[str]:
        """Return the modules and shared libraries that its record lists."""
        return [path for path, _ in CODE_IN_RECORD.findall(self._distribution.record)]

    def _list_files(self) -> Iterable[str]:
        return _RECORDED_PATH.findall(self._distribution.record)


class _Loose(_OnDisk):
    """What lies on the import path under one name, with no record that lists it."""

    complete = False

    def __init__(self, path: Path, owner: str, version: str) -> None:
        super().__init__(owner, version)
        self._path = path
        self.folder = path.parent
        self.top_level = [top_level_name(path.name)]

    @property
    def key(self) -> str:
        """Where it lies."""
        return str(self._path)

    def _list_files(self) -> Iterable[str]:
        return _importable_files(self.folder, self._path.name)


def installed_trees(installed: Installed, knowledge: Knowledge) -> list[Tree]:
    """Return a tree for each module that no distribution claims, then one for each distribution."""
    distributions = installed.distributions
    trees: list[Tree] = []
    for path in _unclaimed_modules(installed):
        owner = _likely_owner(top_level_name(path.name), distributions, knowledge)
        version = str(distributions[owner].version) if owner in distributions else ""
        trees.append(_Loose(path, owner, version))
    trees += (_Recorded(distribution) for distribution in distributions.values())
    return trees


def read_or_unparsable(path: Path) -> bytes:
    """Return the content of a file, or UNPARSABLE if it cannot be read."""
    try:
        return path.read_bytes()
    except OSError:
        return UNPARSABLE


def _unclaimed_modules(installed: Installed) -> Iterator[Path]:
    claimed = {
        (distribution.path.parent, top)
        for distribution in installed.distributions.values()
        for top in distribution.top_level
    }
    for folder in installed.folders:
        if not folder.is_dir():
            continue
        for name in sorted(os.listdir(folder)):
            if _is_module_name(name) and (folder, top_level_name(name)) not in claimed:
                yield folder / name


def _is_module_name(file_name: str) -> bool:
    """Whether a file or folder of this name could be imported."""
    top = top_level_name(file_name)
    if not top.isidentifier() or top.startswith("__") or file_name.endswith(".pth"):
        return False
    return file_name == top or IMPORTABLE.search(file_name) is not None


def _likely_owner(top: str, distributions: Mapping[str, Distribution], knowledge: Knowledge) -> str:
    """Return the distribution that a module probably belongs to, preferring an installed one."""
    providers = knowledge.likely_providers(top)
    installed = providers & distributions.keys()
    return min(installed or providers)


def _importable_files(folder: Path, path: str) -> Iterator[str]:
    """Yield a path below a folder if it is importable, or else such paths below it."""
    if IMPORTABLE.search(path):
        yield path
        return
    with suppress(OSError), os.scandir(folder / path) as entries:
        for entry in entries:
            is_package = entry.name.isidentifier() and entry.is_dir(follow_symlinks=False)
            if (is_package and entry.name != "__pycache__") or IMPORTABLE.search(entry.name):
                yield from _importable_files(folder, f"{path}/{entry.name}")
