"""The project's own code: scripts, packages and notebooks."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from resolve_env.inputs.source_files import MOST_FILES, is_aside, python_code, source_files
from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.installed import UNPARSABLE
from resolve_env.link.distributions.tree import Tree, add_module
from resolve_env.link.miss import PROJECT
from resolve_env.link.summary.code import UNREADABLE
from resolve_env.model.demand import Origin
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown, text_or_empty

# The path of a module that exists, and that is not read.
_UNREAD = "unread"
# A script, an app's page or a package, at the top or in src/. A notebook's kernel brings packages
# of its own.
_ENTRY = re.compile(r"(src/)?((pages/)?[^/]+|\w+/__init__|\w+/__main__)\.py")
_RUNS_A_FILE = re.compile(
    r"(?:python3?|torchrun|launch|deepspeed|run) [^\n]{0,200}?([\w./-]+\.py)\b"
)
_RUNS_A_MODULE = re.compile(r"python3? -m ([\w.]+)")
_STARTS_A_STATEMENT = re.compile(rb"[\w@]")
_FUNCTION = re.compile(rb"def (\w+)")
_COMMENT_LINE = re.compile(r"^\s*#.*", re.M)


class SourceTree(Tree):
    """The project's files, as one distribution.

    A file's path here is "<project>/N/" and then its path below the Nth of the given folders.
    """

    complete = False
    is_read_whole = True

    def __init__(self, paths: Sequence[Path], *, named: bool, served: bool = False) -> None:
        """Each path is a file or a folder. Raises InputError if one does not exist."""
        super().__init__(PROJECT, "")
        self._cache_key += repr([os.path.abspath(path) for path in paths])
        self.top_level = [PROJECT]
        self.named = named
        """Whether the user gave these paths."""
        self.is_served = named or served
        """Whether the requirements at hand are meant to be all that this code needs."""
        self.files_on_disk: dict[str, Path] = {}
        """Where each file really lies."""
        self.singled_out: set[str] = set()
        """The files that were given one by one, and not as part of a folder."""
        self.is_cut = False
        """Whether there were more than MOST_FILES."""
        self._roots = [path if path.is_dir() else path.parent for path in paths]
        for number, path in enumerate(paths):
            self._add(path, f"{PROJECT}/{number}")
            if self.is_cut:
                break

    @cached_property
    def key(self) -> str:
        """A hash of all its files, and of how they were given."""
        how_given = (
            self.named,
            self.is_served,
            sorted(self.singled_out),
            sorted(self._in_the_readme),
        )
        digest = hashlib.sha256(repr(how_given).encode())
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

    def is_aside(self, path: str) -> bool:
        """Whether a file is a test, an example or the like, which the project can work without."""
        return path not in self.singled_out and is_aside(path)

    def is_main(self, path: str) -> bool:
        """Whether a file is surely served by the requirements at hand."""
        if path in self.singled_out:
            return True
        _project, _number, below_folder = path.split("/", maxsplit=2)
        is_entry = _ENTRY.fullmatch(below_folder) or below_folder in self._in_the_readme
        return self.is_served and bool(is_entry) and not self.is_aside(path)

    def is_never_called(self, path: str, line: int) -> bool:
        """Whether a line lies in a plain function whose name comes nowhere else in the project."""
        before = self.read(path).splitlines()[:line]
        starts = [text for text in before if _STARTS_A_STATEMENT.match(text)]
        function = _FUNCTION.match(starts[-1]) if starts else None
        is_decorated = len(starts) > 1 and starts[-2].startswith(b"@")
        return bool(function and not is_decorated and self._times_written[function[1]] == 1)

    @cached_property
    def _times_written(self) -> Counter[bytes]:
        texts = map(self.read, self.files_on_disk)
        return Counter(word for text in texts for word in re.findall(rb"\w+", text))

    def origin(self, path: str, line: int) -> Origin:
        """Return where a line of one of its files lies."""
        file = self.files_on_disk[path]
        # A line of a notebook's joined cells is no line of its file.
        return Origin(file, 0 if file.suffix == ".ipynb" else line)

    @cached_property
    def _in_the_readme(self) -> set[str]:
        """The files that the README tells its reader to run."""
        readmes = (root / "README.md" for root in self._roots if self.is_served)
        text = "\n".join(map(text_or_empty, readmes))
        files = {name.removeprefix("./") for name in _RUNS_A_FILE.findall(text)}
        modules = (name.replace(".", "/") for name in _RUNS_A_MODULE.findall(text))
        return files.union(*((f"{each}.py", f"src/{each}.py") for each in modules))

    def has_namesake(self, module: str) -> bool:
        """Whether the project has a file or a folder, even an empty one, named as a module is."""
        is_in_the_code = any(name.rpartition(".")[2] == module for name in self.modules)
        return is_in_the_code or any((root / module).is_dir() for root in self._roots)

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
