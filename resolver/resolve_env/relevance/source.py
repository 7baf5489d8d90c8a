"""What a project's source does with some top-level modules, read without running it."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from resolve_env.inputs.source_files import (
    CODE_SUFFIXES,
    MOST_FILES,
    is_aside,
    python_code,
    source_files,
)
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, shown

# Raise this when the same files would give another `SourceUse`.
_REVISION = 1
# Hydra and its like name classes in these.
_CONFIG_SUFFIXES = (".yaml", ".yml")
# Such a folder holds the requirements of the project above it.
_FOLDER_OF_REQUIREMENTS = re.compile(r"requirements?|requires|reqs|deps|constraints|locks", re.I)
_IMPORTED_TOP = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.M)


class SourceUse(Struct, frozen=True):
    """The names that the source reaches, of those below the modules that were asked about."""

    certain: dict[str, str] = {}
    """What running the project is sure to import, each with a file that does."""
    imported: set[str] = set()
    """What any statement imports."""
    used: set[str] = set()
    """What is used in a way that may lead to anything below it."""
    is_whole: bool = False
    """Whether all the source was read, so that what is not listed is not reached."""
    from_above: set[str] = set()
    """Every top-level module that is imported and is not among the files read."""


def read_source(
    named: Sequence[Path], inputs: Sequence[Path], modules: Collection[str]
) -> SourceUse:
    """Read the source that the user named, or else that beside the first input."""
    if named:
        return _read(named, modules)
    if not inputs or inputs[0] == STDIO:
        return SourceUse()
    folder = Path(os.path.abspath(inputs[0].parent))
    if _FOLDER_OF_REQUIREMENTS.fullmatch(folder.name):
        folder = folder.parent
    use = _read([folder], modules)
    # A service may share code with its neighbours, which then runs on its requirements too.
    for above in _folders_above(folder):
        if any(_local_files(above, name) or _holds_code(above / name) for name in use.from_above):
            wider = _read([above], modules)
            return SourceUse(use.certain, wider.imported, wider.used, wider.is_whole)
    return use


def _folders_above(folder: Path) -> list[Path]:
    """Return the folders above one, outermost first, within its repository or the current one."""
    chain = [folder, *folder.parents]
    tops = (each for each in chain if (each / ".git").exists())
    top = next(tops, Path.cwd())
    return [each for each in reversed(chain[1:]) if each.is_relative_to(top)]


def _holds_code(folder: Path) -> bool:
    return any(folder.glob("*.py"))


def _read(paths: Sequence[Path], modules: Collection[str]) -> SourceUse:
    files = list(islice(_files_of(paths), MOST_FILES + 1))
    if not any(path.suffix in CODE_SUFFIXES for path in files):
        return SourceUse()
    cache = Cache("source-use")
    places = [os.path.abspath(path) for path in paths]
    key = repr((_REVISION, os.getcwd(), places, sorted(modules), list(map(_stamp, files))))
    use = cache.get(key, SourceUse)
    if use is None:
        use = _Reader(paths, files, modules).read()
        cache.put(key, use)
    return use


def _files_of(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise InputError(f"the source {shown(path)} does not exist")
        yield from source_files(path, CODE_SUFFIXES + _CONFIG_SUFFIXES) if path.is_dir() else [path]


def _stamp(path: Path) -> tuple[object, ...]:
    status = path.stat()
    return str(path), status.st_ctime_ns, status.st_mtime_ns, status.st_size


def _local_files(folder: Path, name: str) -> list[Path]:
    """Return the files of a folder that importing a dotted name would run, outermost first."""
    found = []
    for part in filter(None, name.split(".")):
        folder /= part
        candidates = (folder / "__init__.py", folder.with_name(f"{part}.py"))
        found += [path for path in candidates if os.path.isfile(path)][:1]
    return found


class _Reader:
    """Works out one `SourceUse`. Only the files that could add to it are parsed."""

    def __init__(self, paths: Sequence[Path], files: list[Path], modules: Collection[str]) -> None:
        self._paths = paths
        self._files = files
        folders = [path if path.is_dir() else path.parent for path in paths]
        self._roots = [*folders, *(folder / "src" for folder in folders)]
        # A module of the project's own hides a package of that name.
        hidden = {name for name in modules for root in self._roots if _local_files(root, name)}
        self._modules = set(modules) - hidden
        self._mention = re.compile(rf"\b(?:{'|'.join(sorted(modules))})\b[\w.]*".encode())

    def read(self) -> SourceUse:
        imported: set[str] = set()
        used: set[str] = set()
        tops: set[bytes] = set()
        is_whole = len(self._files) <= MOST_FILES
        for path in self._files:
            code = python_code(path)
            if path.suffix in _CONFIG_SUFFIXES:
                mentions = self._mention.findall(code or b"")
                used.update(name.decode() for name in mentions if b"." in name.strip(b"."))
            elif code is None:
                is_whole = False
            else:
                tops.update(_IMPORTED_TOP.findall(code))
                self._add_names(code, imported, used)
        own = {part for path in self._files for part in (path.stem, path.parent.name)}
        from_above = {top.decode() for top in tops} - own
        return SourceUse(self._certain(), imported, used, is_whole, from_above)

    def _add_names(self, code: bytes, imported: set[str], used: set[str]) -> None:
        from resolve_env.relevance import names

        mentions = self._mention.findall(code)
        if not mentions:
            return
        tree = names.parse(code)
        if tree is None:
            used.update(mention.decode().partition(".")[0] for mention in mentions)
            return
        imported.update(filter(self._is_wanted, names.possible_imports(tree)))
        for name in names.used_names(tree):
            # The module may have been passed on, as in `self.transformers.Trainer`.
            parts = name.split(".")
            ends = (".".join(parts[start:]) for start in range(len(parts)))
            used.update(filter(self._is_wanted, ends))

    def _is_wanted(self, name: str) -> bool:
        return name.partition(".")[0] in self._modules

    def _certain(self) -> dict[str, str]:
        """Follow the imports that have no condition, from the files at which the project starts."""
        from resolve_env.relevance import names

        certain: dict[str, str] = {}
        queue = list(self._entry_files())
        seen = set(queue)
        for path in queue:
            tree = names.parse(python_code(path) or b"")
            for name in names.certain_imports(tree) if tree else ():
                local = self._files_behind(name, path)
                if not local and self._is_wanted(name):
                    certain.setdefault(name, shown(path))
                queue += [each for each in local if each not in seen]
                seen.update(local)
        return certain

    def _entry_files(self) -> Iterator[Path]:
        """Yield the scripts and the packages at the top of the project, and any file named."""
        for path in self._files:
            is_package = path.name == "__init__.py"
            folder = path.parent.parent if is_package else path.parent
            is_at_the_top = folder in self._roots and path.suffix == ".py"
            if path in self._paths or (
                is_at_the_top and not is_aside(path.relative_to(folder).as_posix())
            ):
                yield path

    def _files_behind(self, name: str, importer: Path) -> list[Path]:
        dots = len(name) - len(name.lstrip("."))
        if dots:
            return _local_files(importer.parent.joinpath(*[".."] * (dots - 1)).resolve(), name)
        return next(filter(None, (_local_files(root, name) for root in self._roots)), [])
