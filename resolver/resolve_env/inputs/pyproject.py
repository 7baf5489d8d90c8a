"""Reading the dependencies in pyproject.toml (PEP 621, PEP 735 and Poetry's tables)."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import (
    CODE_FENCE_HINT,
    MAX_QUOTED_LENGTH,
    note_all_ignores,
    odd_character_hint,
    parse_demand,
)
from resolve_env.inputs.places import Places
from resolve_env.inputs.poetry import BOUNDS_GROUP, PoetryTables
from resolve_env.inputs.requirements import MAX_INCLUDE_DEPTH, read_requirements
from resolve_env.inputs.routes import joined_marker
from resolve_env.inputs.selection import Selection
from resolve_env.inputs.tool_tables import ToolTables
from resolve_env.inputs.uv_workspace import UvProject
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

_DEV_GROUP = "dev"
_MAX_MARKERS_PER_EXTRA = 50
_ROOT_KEYS = ("project", "dependency-groups")
_PROJECT_KEYS = ("dependencies", "optional-dependencies", "requires-python")


class Pyproject:
    """One pyproject.toml, from which any selection of extras and groups can be read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = read_text(path)
        self._root = _parse(self._text, shown(path))
        self._project = self._root.table("project")
        self._name = canonicalize_name(self._project.text("name"))
        self._optional = self._project.table("optional-dependencies")
        self._dynamic = self._root.table("tool").table("setuptools").table("dynamic")
        uv = self._root.table("tool").data.get("uv")
        self._uv = Table(uv if isinstance(uv, dict) else {}, shown(path), "tool.uv.")
        self._poetry = PoetryTables(self._root.table("tool").table("poetry"))
        # Beside a standard list, Poetry's own only says where those packages come from.
        self._is_poetrys = self._poetry.has_dependencies and "dependencies" not in self._project
        self._tools: ToolTables
        # For each extra, the markers under which the current `read` has expanded it.
        self._expanded_under: dict[str, set[Marker | None]] = {}

    @property
    def declares_dependencies(self) -> bool:
        """Whether it lists dependencies or extras, or names the files that list dependencies."""
        self._check_keys()
        listed = self._project.data.get("dependencies") or self._optional.data or self._is_poetrys
        return bool(listed or "dependencies" in self._dynamic or self._is_bare_workspace)

    @property
    def has_pixi_tables(self) -> bool:
        return "pixi" in self._root.table("tool")

    @property
    def needs_a_build(self) -> bool:
        """Whether its dependencies are dynamic, and not simply the lines of a file."""
        is_dynamic = "dependencies" in self._project.texts("dynamic")
        return is_dynamic and not ("dependencies" in self._dynamic or self._is_poetrys)

    @cached_property
    def extras(self) -> dict[str, str]:
        """The names of the extras as they are written, by their normal forms."""
        names = (*self._optional, *self._dynamic.table("optional-dependencies"))
        names += tuple(self._poetry.extras) if self._is_poetrys else ()
        return {canonicalize_name(name): name for name in names}

    @property
    def groups(self) -> list[str]:
        """The names of the dependency groups, as they are written."""
        return list(dict.fromkeys([*self._group_table, *self._poetry.groups]))

    def read(self, inputs: Inputs, selection: Selection) -> None:
        """Add the project's dependencies, and the selected extras and groups, to `inputs`."""
        self._check_keys()
        self._expanded_under = {}
        is_a_project = "project" in self._root or "poetry" in self._root.table("tool")
        if not (is_a_project or selection.groups or self._is_bare_workspace):
            raise InputError(f"{shown(self._path)} has no [project] table")
        inputs.files.append(self._path)
        if python := self._project.parsed("requires-python", _parse_python_range):
            inputs.requires_python.append((python, self._places.of_key("requires-python")))
        if self.needs_a_build:
            problem = "only a build knows the dependencies"
            hint = "give the file that lists them, or pass --allow-build"
            inputs.refusals.append(self._project.error("dynamic", problem, hint))
            inputs.unchecked.append((f"The dynamic dependencies of {shown(self._path)}", problem))
        self._tools = ToolTables(UvProject(self._path, self._root), inputs)
        inputs.demands += self._tools.finish(self._selected_demands(inputs, selection))
        if self._poetry.has_bounds:
            inputs.constraints += self._poetry.in_group(BOUNDS_GROUP, self._places, inputs)
        note_all_ignores(inputs, self._path, self._text)
        has_sources = "source" in self._root.table("tool").table("poetry")
        inputs.torch_elsewhere |= has_sources and any(d.name == TORCH for d in inputs.demands)

    def read_routes(self, inputs: Inputs, extras: Collection[str]) -> None:
        """Add only the sources to `inputs`, for a project that another needs with these extras."""
        self._tools = ToolTables(UvProject(self._path, self._root), inputs)
        if self._tools.has_routes:
            self._selected_demands(inputs, Selection(sorted(self.extras.keys() & set(extras))))
            self._tools.add_unselected_routes()

    @property
    def _is_bare_workspace(self) -> bool:
        """Whether it is the root of a workspace, and no project itself."""
        return "workspace" in self._uv and "project" not in self._root

    @cached_property
    def _group_table(self) -> Table:
        """The dependency groups. uv's `dev-dependencies` are a part of the group `dev`."""
        groups = dict(self._root.table("dependency-groups").data)
        more = self._uv.data.get("dev-dependencies")
        if isinstance(more, list) and isinstance(groups.get(_DEV_GROUP, []), list):
            groups[_DEV_GROUP] = [*groups.get(_DEV_GROUP, []), *more]
        return Table(groups, shown(self._path), "dependency-groups.")

    @cached_property
    def _places(self) -> Places:
        return Places(self._path, self._text)

    def _check_keys(self) -> None:
        """Refuse a misspelt or misplaced key of ours, with which nothing would be locked.

        Other unknown keys are left alone, since they may be a later standard's.
        """
        for table, known_keys in ((self._root, _ROOT_KEYS), (self._project, _PROJECT_KEYS)):
            for key in table:
                if key in known_keys:
                    continue
                if hint := did_you_mean(key, known_keys):
                    origin = self._places.of_key(key)
                    raise InputError(f"{origin}: {key!r} is not a known key", hint)
        subtables = [self._project.data.get(key) for key in ("urls", "scripts", "gui-scripts")]
        for data in (self._root.data, *subtables):
            if isinstance(data, dict) and isinstance(data.get("dependencies"), list):
                origin = self._places.of_key("dependencies")
                hint = "move it to just below the line [project]"
                raise InputError(f"{origin}: dependencies is in the wrong table", hint)

    def _selected_demands(self, inputs: Inputs, selection: Selection) -> list[Demand]:
        """Return what is asked for, each with its source."""
        listed = self._listed_under("dependencies", self._project, self._dynamic, inputs)
        if self._is_poetrys:
            listed += self._poetry.required(self._places, inputs)
        demands = self._tools.route(listed)
        if self._is_bare_workspace:
            demands += self._tools.member_demands()
        extras = self.extras if selection.all_extras else selection.extras
        for extra in extras:
            demands.append(Demand(self._name, extras=frozenset({canonicalize_name(extra)})))
        for group in selection.groups:
            listed = self._group_demands(group, (), set(), inputs)
            demands += self._tools.route(listed, group=group)
        return list(self._expand_own_extras(demands, frozenset(), inputs))

    def _listed_under(
        self, key: str, static: Table, dynamic: Table, inputs: Inputs
    ) -> list[Demand]:
        """Return the demands in a key's list, and in the files that setuptools reads for it."""
        if key in static and not isinstance(static.data[key], list):
            raise static.error(key, "expected a list of requirements")
        key_line = self._places.of_key(key).line
        demands = [self._demand(text, key_line) for text in static.texts(key)]
        for name in dynamic.table(key).texts("file"):
            path = self._path.parent / name
            if not os.path.isfile(path):
                raise dynamic.error(key, f"the file {name[:MAX_QUOTED_LENGTH]!r} does not exist")
            from_file = Inputs(files=inputs.files, notices=inputs.notices)
            read_requirements(path, from_file)
            demands += from_file.demands
        return demands

    def _expand_own_extras(
        self, demands: list[Demand], enclosing: frozenset[str], inputs: Inputs
    ) -> Iterator[Demand]:
        """Yield the demands, with what its extras list in place of any on the project itself.

        `enclosing` names the extras whose expansion has led here.
        """
        for demand in demands:
            if demand.name != self._name or demand.url:
                yield replace(demand, project=self._name)
                continue
            for extra in sorted(demand.extras - enclosing):
                listed = self._extra_demands(extra, demand, len(enclosing), inputs)
                yield from self._expand_own_extras(listed, enclosing | {extra}, inputs)

    def _extra_demands(
        self, extra: str, asked_by: Demand, depth: int, inputs: Inputs
    ) -> list[Demand]:
        """Return what an extra lists, under the asker's marker. A repeat gives nothing."""
        if extra not in self.extras:
            hint = did_you_mean(extra, self.extras)
            raise InputError(f"{shown(self._path)} has no extra {extra!r}", hint)
        key = self.extras[extra]
        markers = self._expanded_under.setdefault(extra, set())
        if asked_by.marker in markers:
            return []
        markers.add(asked_by.marker)
        if depth > MAX_INCLUDE_DEPTH or len(markers) > _MAX_MARKERS_PER_EXTRA:
            problem = "too many other extras, or too long a chain of them, lead to this one"
            raise self._optional.error(key, problem)
        dynamic = self._dynamic.table("optional-dependencies")
        listed = self._listed_under(key, self._optional, dynamic, inputs)
        if self._is_poetrys:
            listed += self._poetry.in_extra(key, self._places, inputs)
        listed = [
            replace(demand, marker=joined_marker(asked_by.marker, demand.marker, asked_by.origin))
            for demand in listed
        ]
        return self._tools.route(listed, extra=extra)

    def _group_demands(
        self, name: str, included_by: tuple[str, ...], already_read: set[str], inputs: Inputs
    ) -> list[Demand]:
        """Return what a dependency group lists, with the groups that it includes.

        packaging's resolver gives no lines, and keeps duplicates, which can double at each level.
        """
        table = self._group_table
        key = self._group_key(name, table)
        if key in included_by or len(included_by) > MAX_INCLUDE_DEPTH:
            problem = f"it includes itself, or lies more than {MAX_INCLUDE_DEPTH} includes deep"
            raise table.error(key, problem)
        if key in already_read:
            return []
        already_read.add(key)
        malformed = "expected a list of requirements and include-groups"
        items = table.data.get(key, [])
        if not isinstance(items, list):
            raise table.error(key, malformed)
        items = [*items, *({"include-group": each} for each in self._poetry.included_by(key))]
        table_line = self._places.of_key("dependency-groups").line
        key_line = self._places.of_key(key, table_line).line
        demands = self._poetry.in_group(key, self._places, inputs)
        for item in items:
            match item:
                case str():
                    demands.append(self._demand(item, key_line))
                case {"include-group": str(included), **other_keys} if not other_keys:
                    above = (*included_by, key)
                    demands += self._group_demands(included, above, already_read, inputs)
                case _:
                    raise table.error(key, malformed)
        return demands

    def _group_key(self, name: str, table: Table) -> str:
        """Return the one key under which a group is written."""
        spellings = self._group_spellings.get(canonicalize_name(name))
        if not name or not spellings:
            hint = did_you_mean(name, self.groups)
            raise InputError(f"{shown(self._path)} has no dependency group {name!r}", hint)
        if len(spellings) > 1:
            raise table.error(spellings[0], f"{spellings[1]!r} is the same name")
        return spellings[0]

    @cached_property
    def _group_spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for key in self.groups:
            spellings.setdefault(canonicalize_name(key), []).append(key)
        return spellings

    def _demand(self, text: str, key_line: int) -> Demand:
        return parse_demand(text, self._places.of_string(text, key_line))


def _parse(text: str, where: str) -> Table:
    """Parse TOML, with a hint if it failed on something that pasting or saving put in."""
    try:
        return Table(parse_toml(text, where), where)
    except InputError as error:
        # tomli counts its position after it has changed the line ends.
        position = getattr(error.__cause__, "pos", len(text))
        unread = text.replace("\r\n", "\n")[position:]
        if unread.startswith("\r"):
            hint = "save the file with LF or CRLF line ends"
        elif unread.startswith("```"):
            hint = CODE_FENCE_HINT
        else:
            hint = odd_character_hint(unread[:1])
        raise InputError(error.message, error.hint or hint) from error


def _parse_python_range(text: str) -> SpecifierSet:
    try:
        specifier = SpecifierSet(text)
        specifier.to_range()  # Some specifiers fail only when they are used.
    except ValueError:
        problem = f"{text[:MAX_QUOTED_LENGTH]!r} is not a range"
        raise InputError(problem, 'write it as in ">=3.10"') from None
    return specifier
