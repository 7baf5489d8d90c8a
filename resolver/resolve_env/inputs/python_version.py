"""Reading `.python-version`, in which pyenv and uv look for a project's Python."""

import re
from pathlib import Path

from packaging.version import Version

from resolve_env.inputs.requirements import logical_lines
from resolve_env.system.files import read_text

FILE_NAME = ".python-version"
# Such as 3.12, 3.12.4, cpython@3.12 or cpython-3.12.4-linux-x86_64-gnu.
_REQUEST = re.compile(r"(?:c?python[-@]?)?(?P<minor>3\.\d+)(?:\.\d+)?(?:[-/].*)?")


def python_named_in(folder: Path) -> Version | None:
    """Return the minor version that the folder's file names first.

    The file may also name `system`, another implementation or a virtual environment, and so none.
    """
    path = folder / FILE_NAME
    first = next(logical_lines(read_text(path)), None) if path.is_file() else None
    request = _REQUEST.fullmatch(first.text.split()[0]) if first else None
    return Version(request["minor"]) if request else None
