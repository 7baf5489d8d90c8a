"""The locks of other tools, which are known by their names."""

from fnmatch import fnmatch
from pathlib import Path

from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

_READ = {"uv.lock": "uv", "poetry.lock": "Poetry"}
_NOT_READ = {
    "pdm.lock": "PDM",
    "pipfile.lock": "Pipenv",
    "pixi.lock": "pixi",
    "*conda-lock.y*ml": "conda-lock",
    "conda-linux-*.lock": "conda-lock",
    "conda-osx-*.lock": "conda-lock",
    "conda-win-*.lock": "conda-lock",
}


def owner_of(path: Path) -> str:
    """Return the tool whose own format a file's name stands for; "" if there is none."""
    name = path.name.lower()
    owners = (tool for pattern, tool in (_READ | _NOT_READ).items() if fnmatch(name, pattern))
    return next(owners, "")


def refuse_unread_format(path: Path) -> None:
    """Raise InputError for a lock that would otherwise be misread as a requirements file."""
    owner = owner_of(path)
    if owner in _NOT_READ.values():
        problem = f"{shown(path)} is {owner}'s own lock, which resolve-env cannot read"
        raise InputError(problem, "export it as a requirements file, or `audit` its environment")
