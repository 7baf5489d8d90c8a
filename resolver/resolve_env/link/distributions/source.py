"""The project's own code: scripts, packages and notebooks."""

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from resolve_env.inputs.source_files import MOST_FILES, is_aside, python_code, source_files
from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.installed import UNPARSABLE
from resolve_env.link.distributions.tree import Tree, add_module
from resolve_env.link.miss import PROJECT
from resolve_env.link.summary.code import UNREADABLE, Summary
from resolve_env.link.summary.workers import Workers
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

# The path of a module that exists, and that is not read.
_UNREAD = "unread"
_COMMENT_LINE = re.compile(r"^\s*#.*", re.M)


class SourceTree(Tree):
    """The project's files, as one distribution.

    A file's path here is "<project>/N/" and then its path below the Nth of the given folders.
    """

    complete = False

    def __init__(self, paths: Sequence[Path], workers: Workers, *, named: bool) -> None:
        """Each path is a file or a folder. Raises InputError if one does not exist."""
        super().__init__(PROJECT, "", workers)
        self._cache_key += repr([os.path.abspath(path) for path in paths])
        self.top_level = [PROJECT]
        self.named = named
        """Whether the user gave these paths."""
        self.files_on_disk: dict[str, Path] = {}
        """Where each file really lies."""
        self.singled_out: set[str] = set()
        """The files that were given one by one, and not as part of a folder."""
        self.is_cut = False
        """Whether there were more than MOST_FILES."""
        for number, path in enumerate(paths):
            self._add(path, f"{PROJECT}/{number}")
            if self.is_cut:
                break

    @cached_property
    def key(self) -> str:
        """A hash of all its files, and of how they were given."""
        digest = hashlib.sha256(repr((self.named, sorted(self.singled_out))).encode())
        for path in self.files_on_disk:
            digest.update(os.fsencode(f"{path} {self.checksum(path)}\n"))
        return digest.hexdigest()

    @cached_property
    def modules(self) -> dict[str, str]:
        """Each module's file. A plain folder has "" instead."""
        paths: dict[str, str] = {}
        for path in self.files_on_disk:
            place = path.removesuffix(".py").removesuffix("/__init__")
            add_module(paths, place.replace(".", "-").replace("/", "."), path)
        # What lies beside a single file is local too, though it is not read.
        for path in self.singled_out:
            folder = path.rpartition("/")[0].replace("/", ".")
            for beside in self.files_on_disk[path].parent.iterdir():
                if beside.suffix == ".py" or beside.is_dir():
                    is_code = beside.suffix == ".py" or (beside / "__init__.py").exists()
                    paths.setdefault(f"{folder}.{beside.stem}", _UNREAD if is_code else "")
        return paths

    @cached_property
    def readable_modules(self) -> dict[str, str]:
        """Each module's file, without the folders and what only lies beside a single file."""
        return {name: path for name, path in self.modules.items() if path in self.files_on_disk}

    def unparsable_files(self) -> tuple[str, ...]:
        """Return the files that could not be parsed."""
        paths = self.readable_modules.values()
        return tuple(path for path in paths if self.summary(path) == UNREADABLE)

    def files(self) -> Collection[str]:
        """Return the paths of its scripts and notebooks."""
        return self.files_on_disk

    def read(self, path: str) -> bytes:
        """Return the Python code in a file."""
        code = python_code(self.files_on_disk[path])
        return UNPARSABLE if code is None else code

    def summary(self, path: str, *, whole: bool = True) -> Summary:
        """Return a file's summary, which for the project's own code is always the whole one."""
        return super().summary(path, whole=True)

    def is_aside(self, path: str) -> bool:
        """Whether a file is a test, an example or the like, which the project can work without."""
        return path not in self.singled_out and is_aside(path)

    def is_main(self, path: str) -> bool:
        """Whether a file is surely served by the requirements at hand."""
        if path in self.singled_out:
            return True
        _project, _number, below_folder = path.split("/", maxsplit=2)
        is_at_the_top = self.named and "/" not in below_folder and not self.is_aside(path)
        # A notebook's kernel brings packages of its own.
        return is_at_the_top and path.endswith(".py")

    def uses(self, knowledge: Knowledge) -> set[str]:
        """Return the uses whose signs are in the code."""
        cache = Cache("uses")
        key = f"{self.key} {knowledge.digest}"
        uses = cache.get(key, set[str])
        if uses is None:
            uses = self._search_for_uses(knowledge.uses)
            cache.put(key, uses)
        return uses

    def _add(self, given: Path, prefix: str) -> None:
        """Add a file, or the files below a folder, until there are too many."""
        if not given.exists():
            raise InputError(f"the source {shown(given)} does not exist")
        is_folder = given.is_dir()
        root = given if is_folder else given.parent
        files = source_files(root) if is_folder else [given]
        for file in files:
            if len(self.files_on_disk) >= MOST_FILES:
                self.is_cut = True
                return
            path = f"{prefix}/{file.relative_to(root).as_posix()}"
            self.files_on_disk[path] = file
            if not is_folder:
                self.singled_out.add(path)

    def _search_for_uses(self, signs: dict[str, list[str]]) -> set[str]:
        uses: set[str] = set()
        for path in self.files_on_disk:
            if self.is_aside(path):
                continue
            text = _COMMENT_LINE.sub("", self.read(path).decode(errors="replace"))
            for use in signs.keys() - uses:
                if any(re.search(sign, text) for sign in signs[use]):
                    uses.add(use)
        return uses
