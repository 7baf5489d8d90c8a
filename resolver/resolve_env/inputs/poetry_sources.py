"""The indexes and per-package sources of Poetry, PDM and Rye."""

from pathlib import Path

from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import parse_marker, parse_url
from resolve_env.inputs.poetry import marker_text
from resolve_env.inputs.routes import Route, git_url, path_from_here, with_subdirectory
from resolve_env.inputs.uv_indexes import address_from, is_on, variable_part
from resolve_env.model.sources import ProjectIndex, Sources
from resolve_env.model.url import Url
from resolve_env.system.table import Table

_PRIORITIES = ("", "default", "primary", "secondary", "supplemental", "explicit")
_DEFAULT_NAME = "pypi"


def poetry_routes(poetry: Table, folder: Path) -> dict[str, list[Route]]:
    """Return the sources that Poetry's tables of dependencies give."""
    lists = {"": poetry.table("dependencies")}
    groups = poetry.table("group")
    lists |= {canonicalize_name(name): groups.table(name).table("dependencies") for name in groups}
    routes: dict[str, list[Route]] = {}
    for group, listed in lists.items():
        for name in listed:
            if isinstance(listed.data[name], str):
                continue
            for table in listed.tables(name):
                if place := _place(table, poetry, folder):
                    text = marker_text(table)
                    marker = table.convert("markers", parse_marker, text) if text else None
                    route = Route(place, is_on(table, "develop"), marker=marker, group=group)
                    routes.setdefault(canonicalize_name(name), []).append(route)
    return routes


def add_poetry_indexes(poetry: Table, folder: Path, sources: Sources) -> None:
    """Add Poetry's indexes. A primary one hides the default index, unless that is listed too."""
    tables = poetry.tables("source")
    primary = [table for table in tables if _is_primary(table)]
    supplemental = [
        table for table in tables if table not in primary and table.text("priority") != "explicit"
    ]
    is_past_the_default = not primary
    for table in (*primary, *supplemental):
        if _is_the_default(table):
            is_past_the_default = True
        elif is_past_the_default:
            sources.last_indexes.append(_poetry_index(table, folder))
        else:
            sources.extra_index_urls.append(_poetry_index(table, folder))
    sources.no_default_index |= not is_past_the_default


def add_other_indexes(tools: Table, folder: Path, sources: Sources) -> None:
    """Add the indexes of PDM and of Rye. In each, one name stands for the default index."""
    for tool, key, default_name in (
        ("pdm", "source", _DEFAULT_NAME),
        ("rye", "sources", "default"),
    ):
        for table in tools.table(tool).tables(key):
            for unknown in ("include_packages", "exclude_packages"):
                if unknown in table:
                    raise table.error(unknown, "resolve-env cannot honour this key")
            if "url" not in table:
                continue  # Its address is in the user's own settings.
            address = address_from(table, "url", table.text("url"), folder).typed
            if table.text("type").replace("_", "-") == "find-links":
                sources.find_links.append(Url(address))
            elif table.text("name") == default_name:
                sources.index_url = sources.index_url or ProjectIndex(address)
            else:
                sources.extra_index_urls.append(ProjectIndex(address))


def _place(table: Table, poetry: Table, folder: Path) -> Url | None:
    """Return where a dependency comes from; None for the usual indexes."""
    place: Url | None = None
    if "git" in table:
        ref = table.text("rev") or table.text("tag") or table.text("branch")
        repository = table.convert("git", parse_url, table.text("git"))
        place = git_url(repository.typed, ref, table.text("subdirectory"))
    elif "url" in table:
        archive = table.convert("url", parse_url, table.text("url"))
        place = with_subdirectory(archive.typed, table.text("subdirectory"))
    elif "path" in table:
        place = Url(path_from_here(folder, table.text("path")))
    elif "source" in table and table.text("source").lower() != _DEFAULT_NAME:
        place = _poetry_index(_named_source(table, poetry), folder)
    return place


def _named_source(dependency: Table, poetry: Table) -> Table:
    for table in poetry.tables("source"):
        if table.text("name").lower() == dependency.text("source").lower():
            return table
    hint = "declare it under [[tool.poetry.source]]"
    raise dependency.error("source", "the project declares no source of this name", hint)


def _poetry_index(table: Table, folder: Path) -> ProjectIndex:
    table.require("name", "url")
    address = address_from(table, "url", table.text("url"), folder).typed
    return ProjectIndex(
        address, variable_prefix=f"POETRY_HTTP_BASIC_{variable_part(table.text('name'))}"
    )


def _is_primary(table: Table) -> bool:
    is_first = table.choice("priority", _PRIORITIES) in ("", "default", "primary")
    return is_first and not is_on(table, "secondary")


def _is_the_default(table: Table) -> bool:
    return table.text("name").lower() == _DEFAULT_NAME and "url" not in table
