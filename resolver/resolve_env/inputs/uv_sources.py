"""`[tool.uv.sources]`: the index, path, repository or URL that each requirement comes from."""

import os
from pathlib import Path

from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import parse_marker, parse_url
from resolve_env.inputs.routes import Route, git_url, path_from_here, with_subdirectory
from resolve_env.inputs.uv_indexes import is_on, read_index
from resolve_env.inputs.uv_workspace import PYPROJECT, UvProject, Workspace
from resolve_env.model.sources import ProjectIndex
from resolve_env.model.url import Url
from resolve_env.system.errors import did_you_mean
from resolve_env.system.table import Table

_REFS = ("rev", "tag", "branch")
_CONDITIONS = ("marker", "extra", "group")
# Each kind of source, and the keys that may stand beside it.
_KINDS = {
    "git": (*_REFS, "subdirectory", "lfs"),
    "url": ("subdirectory",),
    "path": ("editable", "package"),
    "index": (),
    "workspace": ("editable",),
}


def uv_routes(project: UvProject, workspace: Workspace) -> dict[str, list[Route]]:
    """Return a project's sources, with those of its workspace for the names that it leaves open."""
    # uv refuses a member that has no source. The index's package of that name would be a stranger.
    routes = {name: [member_route(member)] for name, member in workspace.members.items()}
    for owner in (workspace.top, project):
        sources = owner.uv.table("sources")
        for name in sources:
            indexes = (project, workspace.top)
            routes[canonicalize_name(name)] = [
                _read_route(table, canonicalize_name(name), owner.folder, indexes, workspace)
                for table in sources.tables(name)
            ]
    routes.pop(project.name, None)  # It names itself only to include its own extras.
    return routes


def member_route(member: UvProject, *, editable: bool = True) -> Route:
    """Return the route to a member of a workspace."""
    is_virtual = member.uv.data.get("package") is False
    return Route(Url(path_from_here(member.folder, ".")), editable, is_virtual)


def _read_route(
    table: Table, name: str, folder: Path, index_owners: tuple[UvProject, ...], workspace: Workspace
) -> Route:
    kind = next((kind for kind in _KINDS if kind in table), None)
    if kind is None:
        raise table.error(next(iter(table), ""), f"a source needs one of {', '.join(_KINDS)}")
    for key in table:
        if key not in (kind, *_KINDS[kind], *_CONDITIONS):
            raise table.error(key, f"resolve-env cannot honour this key in a source with `{kind}`")
    if kind == "index":
        route = Route(_named_index(table, index_owners))
    elif kind == "workspace":
        route = _workspace_route(table, name, workspace)
    elif kind == "path":
        route = _path_route(table, folder)
    else:
        route = Route(_remote_url(table, kind))
    return Route(
        route.place,
        route.editable,
        route.is_virtual,
        table.parsed("marker", parse_marker),
        canonicalize_name(table.text("extra")),
        canonicalize_name(table.text("group")),
    )


def _named_index(source: Table, owners: tuple[UvProject, ...]) -> ProjectIndex:
    wanted = source.text("index")
    names = []
    for owner in owners:
        for table in owner.uv.tables("index"):
            if table.text("name") == wanted:
                return read_index(table, owner.folder)
            names.append(table.text("name"))
    hint = did_you_mean(wanted, names, "declare it under [[tool.uv.index]] in the same file")
    raise source.error("index", "the project declares no index of this name", hint)


def _workspace_route(table: Table, name: str, workspace: Workspace) -> Route:
    if table.data["workspace"] is not True:
        problem = "resolve-env can honour only `workspace = true`"
        raise table.error("workspace", problem, "give the package's folder with `path`")
    if name not in workspace.members:
        problem = f"{name} is not a member of the workspace"
        raise table.error("workspace", problem, "list its folder under [tool.uv.workspace]")
    editable = "editable" not in table or is_on(table, "editable")
    return member_route(workspace.members[name], editable=editable)


def _path_route(table: Table, folder: Path) -> Route:
    table.require("path")
    path = table.convert("path", parse_url, table.text("path")).typed
    is_package = table.data.get("package")
    if is_package is None and os.path.isfile(folder / path / PYPROJECT):
        is_package = UvProject.read(folder / path / PYPROJECT).uv.data.get("package")
    return Route(Url(path_from_here(folder, path)), is_on(table, "editable"), is_package is False)


def _remote_url(table: Table, kind: str) -> Url:
    address = table.convert(kind, parse_url, table.text(kind)).typed
    if "://" not in address:
        raise table.error(kind, "expected a URL, such as one that starts with https://")
    if kind == "url":
        return with_subdirectory(address, table.text("subdirectory"))
    if is_on(table, "lfs"):
        raise table.error("lfs", "a lock cannot tell an installer to fetch files from Git LFS")
    refs = [key for key in _REFS if key in table]
    if len(refs) > 1:
        raise table.error(refs[1], f"give only one of {', '.join(_REFS)}")
    return git_url(address, table.text(refs[0]) if refs else "", table.text("subdirectory"))
