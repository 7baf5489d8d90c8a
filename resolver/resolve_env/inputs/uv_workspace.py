"""A project as uv sees it: its folder, its `[tool.uv]`, and the workspace that it belongs to."""

import glob
import os
from fnmatch import fnmatch
from pathlib import Path

from msgspec import Struct
from packaging.utils import canonicalize_name

from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

PYPROJECT = "pyproject.toml"


class UvProject(Struct, frozen=True):
    """A pyproject.toml, or a script's block of metadata."""

    path: Path
    root: Table

    @staticmethod
    def read(path: Path) -> "UvProject":
        """Read a pyproject.toml."""
        return UvProject(path, Table(parse_toml(read_text(path), shown(path)), shown(path)))

    @property
    def folder(self) -> Path:
        return Path(os.path.abspath(self.path.parent))

    @property
    def name(self) -> str:
        return canonicalize_name(self.root.table("project").text("name"))

    @property
    def uv(self) -> Table:
        """Its `[tool.uv]`."""
        return self.root.table("tool").table("uv")


class Workspace(Struct, frozen=True):
    """The projects that are developed together. A project outside any is alone in its own."""

    top: UvProject
    """The one whose settings, constraints and overrides count for all."""
    members: dict[str, UvProject]
    """By name. It is empty for a project that is alone."""


def workspace_of(project: UvProject) -> Workspace:
    """Return the workspace that a project declares, or the one above that lists it."""
    if "workspace" in project.uv:
        return Workspace(project, _members(project))
    above = (folder / PYPROJECT for folder in project.folder.parents)
    nearest = next((path for path in above if os.path.isfile(path)), None)
    # A file that cannot declare a workspace is not parsed: it may be anybody's, and invalid.
    if project.path.name == PYPROJECT and nearest and "workspace" in read_text(nearest):
        top = UvProject.read(nearest)
        if project.folder in _member_folders(top):
            return Workspace(top, _members(top))
    return Workspace(project, {})


def _members(top: UvProject) -> dict[str, UvProject]:
    files = [folder / PYPROJECT for folder in _member_folders(top) if folder != top.folder]
    members: dict[str, UvProject] = {}
    for member in (top, *map(UvProject.read, filter(os.path.isfile, files))):
        if member.name in members:
            raise top.uv.error("workspace", f"two of its members are named {member.name}")
        if member.name and member.uv.data.get("managed") is not False:
            members[member.name] = member
    return members


def _member_folders(top: UvProject) -> list[Path]:
    """Return the folders that match a workspace's `members`, and not its `exclude`."""
    table = top.uv.table("workspace")
    excluded = [os.path.normpath(pattern) for pattern in table.texts("exclude")]
    found = {
        os.path.normpath(name)
        for pattern in table.texts("members")
        for name in glob.glob(pattern, root_dir=top.folder, recursive=True)
    }
    kept = [name for name in sorted(found) if not any(fnmatch(name, each) for each in excluded)]
    return [Path(os.path.normpath(top.folder / name)) for name in kept]
