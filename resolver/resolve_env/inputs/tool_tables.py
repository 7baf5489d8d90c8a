"""What a project's tables for uv and for tools like it add to the requirements that it lists."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import parse_demand
from resolve_env.inputs.places import Places
from resolve_env.inputs.poetry_sources import add_other_indexes, add_poetry_indexes, poetry_routes
from resolve_env.inputs.routes import Route, add_routes_of, joined_marker, routed
from resolve_env.inputs.uv_indexes import is_on
from resolve_env.inputs.uv_settings import (
    apply_settings,
    refuse_misspelt_keys,
    setting,
    uv_settings,
)
from resolve_env.inputs.uv_sources import member_route, uv_routes
from resolve_env.inputs.uv_workspace import UvProject, Workspace, workspace_of
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_text, shown
from resolve_env.system.table import Table


class ToolTables:
    """Applies one project's tables to `inputs`.

    Nothing here raises. What is malformed becomes a refusal, so that `check` judges the rest.
    """

    def __init__(self, project: UvProject, inputs: Inputs) -> None:
        self._project = project
        self._inputs = inputs
        self._workspace = Workspace(project, {})
        self._settings = [Table({}, "")]
        self._routes: dict[str, list[Route]] = {}
        with self._refusing():
            self._workspace = workspace_of(project)
            self._settings = uv_settings(self._workspace.top, inputs)
            self._routes = self._routes_of(project)

    @property
    def has_routes(self) -> bool:
        """Whether the project gives a source for any package."""
        return bool(self._routes)

    def route(self, demands: Iterable[Demand], extra: str = "", group: str = "") -> list[Demand]:
        """Return the demands of an extra, a group or the project, each sent to its source."""
        return routed(demands, self._routes, self._inputs, extra, canonicalize_name(group))

    def member_demands(self) -> list[Demand]:
        """Return a demand on each member, which is what a workspace with no `[project]` needs."""
        members = self._workspace.members
        for name, member in members.items():
            # uv installs a member that nothing depends on only if it says how it is built.
            if not member.uv.data.get("package", "build-system" in member.root):
                self._inputs.virtual.add(name)
        routes = {name: [member_route(member)] for name, member in members.items()}
        demands = [Demand(name, origin=Origin(self._project.path)) for name in members]
        return routed(demands, routes, self._inputs)

    def finish(self, demands: list[Demand]) -> list[Demand]:
        """Add the indexes, bounds and settings, and return the demands as overrides leave them."""
        inputs, top = self._inputs, self._workspace.top
        with self._refusing():
            apply_settings(self._settings, top, inputs)
            if self._project is not top:
                refuse_misspelt_keys(self._project.uv, inputs)
            tools = self._project.root.table("tool")
            add_poetry_indexes(tools.table("poetry"), self._project.folder, inputs.sources)
            add_other_indexes(tools, self._project.folder, inputs.sources)
        with self._refusing():
            inputs.constraints += self._bounds("constraint-dependencies")
            demands = self._overridden(demands)
        self.add_unselected_routes()
        with self._refusing():
            self._note_what_has_no_effect()
        inputs.torch_elsewhere |= TORCH in self._routes
        return demands

    def add_unselected_routes(self) -> None:
        """Add the sources of what the workspace lists anywhere, since a dependency may need it.

        uv solves all members, extras and groups together, so each source counts for them all.
        """
        with self._refusing():
            others = [self._workspace.top, *self._workspace.members.values()]
            for project in (self._project, *others):
                if routes := self._routes_of(project):
                    taken = Inputs()
                    routed(_all_listed(project, routes), routes, taken)
                    add_routes_of(taken, self._inputs)

    def _routes_of(self, project: UvProject) -> dict[str, list[Route]]:
        routes = poetry_routes(project.root.table("tool").table("poetry"), project.folder)
        if is_on(setting(self._settings, "no-sources"), "no-sources"):
            return routes
        routes |= uv_routes(project, self._workspace)
        for name in setting(self._settings, "no-sources-package").texts("no-sources-package"):
            routes.pop(canonicalize_name(name), None)
        return routes

    def _overridden(self, demands: list[Demand]) -> list[Demand]:
        """Record the overrides and exclusions, and return the demands with those applied."""
        excluded = {demand.name for demand in self._listed("exclude-dependencies")}
        overrides = [
            each for each in self._bounds("override-dependencies") if each.name not in excluded
        ]
        replaced = excluded | {override.name for override in overrides}
        self._inputs.replaced |= replaced
        self._inputs.overrides += overrides
        self._inputs.constraints += overrides
        result = []
        for demand in demands:
            if demand.name not in replaced:
                result.append(demand)
            for override in overrides:
                if override.name == demand.name:
                    marker = joined_marker(demand.marker, override.marker, demand.origin)
                    result.append(replace(override, marker=marker))
        return result

    def _bounds(self, key: str) -> list[Demand]:
        """Return the constraints or the overrides, each sent to its source."""
        listed = self._listed(key)
        if not listed:
            return []
        return routed(listed, self._routes_of(self._workspace.top), self._inputs)

    def _listed(self, key: str) -> list[Demand]:
        """Return the requirements under a key of the workspace's `[tool.uv]` and uv.toml."""
        top = self._workspace.top
        tables = {table.file: table for table in (top.uv, self._settings[-1]) if key in table}
        demands = []
        for table in tables.values():
            entries = table.data[key]
            if isinstance(entries, list) and any(isinstance(entry, dict) for entry in entries):
                problem = "resolve-env cannot honour an entry that is limited to one package"
                raise table.error(key, problem, "write it as a plain requirement")
            path = top.path if table.file == top.uv.file else top.path.with_name("uv.toml")
            places = Places(path, read_text(path))
            for text in table.texts(key):
                demand = parse_demand(text, places.of_string(text, places.of_key(key).line))
                if not demand.name:
                    raise table.error(key, "each entry needs the name of a package")
                demands.append(replace(demand, project=top.name))
        return demands

    def _note_what_has_no_effect(self) -> None:
        """Say what uv itself would pass over, although the project may count on it."""
        project, inputs = self._project, self._inputs
        if project is not self._workspace.top:
            keys = [key for key in project.uv if key.endswith("-dependencies")]
            keys = [key for key in keys if key.startswith(("constraint", "override", "exclude"))]
            if any(not is_on(index, "explicit") for index in project.uv.tables("index")):
                keys.append("index")
            for key in keys:
                notice = f"{shown(project.path)}: `{key}` counts only at the root of a workspace"
                inputs.notices.append(notice)
        elif not self._workspace.members:
            listed = (*_all_listed(project, self._routes), *inputs.constraints)
            for name in sorted(self._routes.keys() - {demand.name for demand in listed}):
                notice = f"the source of {name} is not used, since the project does not list {name}"
                inputs.notices.append(f"{shown(project.path)}: {notice}")

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            gap = (f"The [tool] tables of {shown(self._project.path)}", error.message)
            if gap not in self._inputs.unchecked:
                self._inputs.unchecked.append(gap)
                self._inputs.refusals.append(error)


def _all_listed(project: UvProject, names: Iterable[str]) -> Iterator[Demand]:
    """Yield every valid requirement that a project lists. If only a build tells, `names` may be."""
    root = project.root
    table = root.table("project")
    is_left_to_setuptools = (
        project.path.suffix == ".toml" and "build-system" in root and not table.data
    )
    if is_left_to_setuptools or any("dependencies" in key for key in table.texts("dynamic")):
        yield from map(Demand, names)
        return
    lists = (
        root.data.get("dependencies"),  # A script's.
        table.data.get("dependencies"),
        *table.table("optional-dependencies").data.values(),
        *root.table("dependency-groups").data.values(),
        project.uv.data.get("dev-dependencies"),
    )
    for listed in lists:
        for text in listed if isinstance(listed, list) else ():
            # A fault in a part that is not selected does not stop a lock.
            with suppress(InputError):
                if isinstance(text, str):
                    yield parse_demand(text, Origin(project.path))
