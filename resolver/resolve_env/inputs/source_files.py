"""The project's own code on disk: which files it is, and the Python in each."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from resolve_env.model.side_code import SIDE_FOLDERS
from resolve_env.system.files import MAX_INPUT_BYTES, decode

MOST_FILES = 20_000
CODE_SUFFIXES = (".py", ".ipynb")
_NOT_SOURCE = {"site-packages", "dist-packages", "node_modules", "__pycache__", "build", "dist"}
# A folder that holds one of these is an environment or a cache.
_MARKS_OF_NOT_SOURCE = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# Any file in such a folder, or a file with such a name.
_ASIDE = re.compile(
    rf"(?:^|/)(?:{SIDE_FOLDERS}|legacy|deprecated|third_party|vendor)/"
    r"|(?:^|/)(?:test_[^/]*|[^/]*_test|conftest|setup|noxfile)\.py$"
)
# A line such as `%time f()` or `files = !ls`, with those that continue it. Group 1 is its indent.
_IPYTHON_LINE = re.compile(r"^([ \t]*)(?:[\w, ]+= *)?[%!?](?!=)(?:.*\\\n)*.*", re.M)
_MAGICS_OF_PYTHON_CELLS = ("%%time", "%%capture")

MOST_SOURCE_BYTES = 1024 * 1024
"""A larger file is data or generated code, and parsing it takes hundreds of times its size."""


def python_code(path: Path) -> bytes | None:
    """Return the code of a script or a notebook; None if it cannot be read, or is too large."""
    is_notebook = path.suffix == ".ipynb"
    try:
        # Most of a notebook is its output, so only its code is held to the limit.
        if path.stat().st_size > (MAX_INPUT_BYTES if is_notebook else MOST_SOURCE_BYTES):
            return None
        content = path.read_bytes()
    except OSError:
        return None
    code = _notebook_code(content) if is_notebook else content
    return code if code is not None and len(code) <= MOST_SOURCE_BYTES else None


def is_aside(path: str) -> bool:
    """Whether a file is a test, an example or the like, which the project can work without."""
    return bool(_ASIDE.search(path))


def source_files(root: Path, suffixes: tuple[str, ...] = CODE_SUFFIXES) -> Iterator[Path]:
    """Yield the scripts and notebooks below a folder, apart from those that git ignores."""
    ignored = _git_ignored(root)
    for folder, subfolders, file_names in os.walk(root):
        here = Path(folder)
        subfolders[:] = sorted(
            name for name in subfolders if _is_source(here / name) and here / name not in ignored
        )
        wanted = (here / name for name in sorted(file_names) if name.endswith(suffixes))
        yield from (path for path in wanted if path not in ignored and path.is_file())


def _is_source(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _NOT_SOURCE:
        return False
    return not any(os.path.exists(folder / mark) for mark in _MARKS_OF_NOT_SOURCE)


def _git_ignored(root: Path) -> set[Path]:
    if not shutil.which("git"):
        return set()
    # A repository's own settings could name a program for git to run.
    git = ["git", "-c", "core.fsmonitor="]
    list_ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    listed = subprocess.run([*git, *list_ignored], cwd=root, capture_output=True).stdout
    return {root / os.fsdecode(name) for name in listed.split(b"\0") if name}


def _notebook_code(content: bytes) -> bytes | None:
    """Return the code cells in order, without IPython's own syntax or cells that are not Python."""
    try:
        cells = json.loads(decode(content))["cells"]
        texts = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    python = (_IPYTHON_LINE.sub(r"\1pass", text) for text in texts if _is_python_cell(text))
    return "\n".join(python).encode(errors="replace")


def _is_python_cell(text: str) -> bool:
    start = text.lstrip()
    return not start.startswith("%%") or start.startswith(_MAGICS_OF_PYTHON_CELLS)
