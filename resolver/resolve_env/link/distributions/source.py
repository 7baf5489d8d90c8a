"""The project's own code: scripts, packages and notebooks."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.installed import read_or_unparsable
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.miss import PROJECT
from resolve_env.link.summary.code import UNREADABLE, Summary
from resolve_env.link.summary.workers import Workers
from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.files import decode, shown

MOST_FILES = 20_000
_SUFFIXES = (".py", ".ipynb")
_NOT_SOURCE = {"site-packages", "dist-packages", "node_modules", "__pycache__", "build", "dist"}
_ASIDE = re.compile(
    rf"(?:^|/)(?:{SIDE_FOLDERS}|legacy|deprecated|third_party|vendor)/"
    r"|(?:^|/)(?:test_[^/]*|[^/]*_test|conftest|setup|noxfile)\.py$"
)
_MAGIC = re.compile(r"^([ \t]*)(?:[\w, ]+= *)?[%!?](?!=)(?:.*\\\n)*.*", re.M)
_COMMENT = re.compile(r"^\s*#.*", re.M)


class SourceTree(Tree):
    complete = False

    def __init__(self, paths: Sequence[Path], workers: Workers, *, named: bool) -> None:
        """`named` says that the user gave these paths."""
        super().__init__(PROJECT, "", workers)
        self._cache_key += repr([os.path.abspath(path) for path in paths])
        self.top_level = [PROJECT]
        self.named = named
        self.places: dict[str, Path] = {}
        self.singled_out: set[str] = set()
        self.is_cut = False
        for number, path in enumerate(paths):
            if not path.exists():
                raise InputError(f"the source {shown(path)} does not exist")
            root = path if path.is_dir() else path.parent
            for file in _walk(root) if path.is_dir() else [path]:
                self.is_cut = len(self.places) >= MOST_FILES
                if self.is_cut:
                    return
                key = f"{PROJECT}/{number}/{file.relative_to(root).as_posix()}"
                self.places[key] = file
                self.singled_out.update(() if path.is_dir() else [key])

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(repr((self.named, sorted(self.singled_out))).encode())
        for path in self.places:
            digest.update(os.fsencode(f"{path} {self.checksum(path)}\n"))
        return digest.hexdigest()

    @cached_property
    def modules(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for path in self.places:
            name = path.removesuffix(".py").removesuffix("/__init__")
            found[name := name.replace(".", "-").replace("/", ".")] = path
            while name := name.rpartition(".")[0]:
                found.setdefault(name, "")
        # What lies beside a single file is local too, though it is not read.
        for path in self.singled_out:
            folder = path.rpartition("/")[0].replace("/", ".")
            for beside in self.places[path].parent.iterdir():
                if beside.suffix == ".py" or beside.is_dir():
                    is_code = beside.suffix == ".py" or (beside / "__init__.py").exists()
                    found.setdefault(f"{folder}.{beside.stem}", "unread" * is_code)
        return found

    @cached_property
    def readable_modules(self) -> dict[str, str]:
        """Each module's file, without the folders and what only lies beside a single file."""
        return {name: path for name, path in self.modules.items() if path in self.places}

    def unparsable_files(self) -> tuple[str, ...]:
        """Return the files that could not be parsed."""
        paths = self.readable_modules.values()
        return tuple(path for path in paths if self.summary(path) == UNREADABLE)

    def files(self) -> Collection[str]:
        return self.places

    def read(self, path: str) -> bytes:
        data = read_or_unparsable(self.places[path])
        return _notebook_code(data) if path.endswith(".ipynb") else data

    def summary(self, path: str, *, whole: bool = True) -> Summary:
        return super().summary(path, whole=True)

    def is_aside(self, path: str) -> bool:
        """Tests, examples and the like need not work for the project to."""
        return path not in self.singled_out and bool(_ASIDE.search(path))

    def is_main(self, path: str) -> bool:
        """Whether this file is surely served by the requirements at hand."""
        at_the_top = self.named and path.count("/") == 2 and not self.is_aside(path)
        # A notebook's kernel brings packages of its own.
        return path in self.singled_out or (at_the_top and path.endswith(".py"))

    def uses(self, knowledge: Knowledge) -> set[str]:
        """The uses whose signs are in the code."""
        signs = knowledge.uses
        cache, key = Cache("uses"), f"{self.key} {knowledge.digest}"
        if (kept := cache.get(key, set[str])) is not None:
            return kept
        found: set[str] = set()
        for path in (path for path in self.places if not self.is_aside(path)):
            text = _COMMENT.sub("", self.read(path).decode(errors="replace"))
            for use in signs.keys() - found:
                found.update([use] if any(re.search(x, text) for x in signs[use]) else ())
        cache.put(key, found)
        return found


def _walk(root: Path) -> Iterator[Path]:
    ignored = _git_ignored(root)
    for folder, folders, files in os.walk(root):
        here = Path(folder)
        folders[:] = sorted(x for x in folders if _is_source(here / x) and here / x not in ignored)
        wanted = (here / name for name in sorted(files) if name.endswith(_SUFFIXES))
        yield from (path for path in wanted if path not in ignored and path.is_file())


def _is_source(folder: Path) -> bool:
    marked = any(os.path.exists(folder / x) for x in ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"))
    return not (folder.name.startswith(".") or folder.name in _NOT_SOURCE or marked)


def _git_ignored(root: Path) -> set[Path]:
    if not shutil.which("git"):
        return set()
    # A repository's own settings could name a program for git to run.
    command = [
        "git",
        "-c",
        "core.fsmonitor=",
        "ls-files",
        "-zoi",
        "--exclude-standard",
        "--directory",
    ]
    listed = subprocess.run(command, cwd=root, capture_output=True).stdout
    return {root / os.fsdecode(name) for name in listed.split(b"\0") if name}


def _notebook_code(data: bytes) -> bytes:
    """The code cells in order, without IPython's own syntax or cells that are not Python."""
    try:
        cells = [x for x in json.loads(decode(data))["cells"] if x["cell_type"] == "code"]
        texts = ["".join(cell["source"]) for cell in cells]
    except (ValueError, KeyError, TypeError, RecursionError):
        return b"\0"
    timed = ("%%time", "%%capture")
    python = (x for x in texts if not x.lstrip().startswith("%%") or x.lstrip().startswith(timed))
    return "\n".join(_MAGIC.sub(r"\1pass", text) for text in python).encode(errors="replace")
