"""The locks of other tools, which are known by their names."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatch
from pathlib import Path

from msgspec import Struct

from resolve_env.lockfile.installs import Layout
from resolve_env.model.demand import Inputs

_OWNERS = {
    "uv.lock": "uv",
    "poetry.lock": "Poetry",
    "pdm.lock": "PDM",
    "pipfile.lock": "Pipenv",
    "pixi.lock": "pixi",
    "*conda-lock.y*ml": "conda-lock",
    "conda-linux-*.lock": "conda-lock",
    "conda-osx-*.lock": "conda-lock",
    "conda-win-*.lock": "conda-lock",
}


class ForeignPins(Struct, frozen=True):
    """What another tool's lock holds."""

    inputs: Inputs
    layout: Layout
    parents: Mapping[str, Collection[str]] = {}


def owner_of(path: Path) -> str:
    """Return the tool whose own format a file's name stands for; "" if there is none."""
    name = path.name.lower()
    if "lock" not in name:
        return ""
    return next((tool for pattern, tool in _OWNERS.items() if fnmatch(name, pattern)), "")
