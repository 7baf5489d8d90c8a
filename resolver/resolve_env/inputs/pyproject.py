"""Reading the dependencies in pyproject.toml (PEP 621 and PEP 735)."""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import (
    CODE_FENCE_HINT,
    MAX_QUOTED_LENGTH,
    note_ignores,
    odd_character_hint,
    parse_demand,
)
from resolve_env.inputs.requirements import MAX_INCLUDE_DEPTH, read_requirements
from resolve_env.inputs.selection import Selection
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

_MAX_MARKER_LENGTH = 1000
_MAX_MARKERS_PER_EXTRA = 50
_ROOT_KEYS = ("project", "dependency-groups")
_PROJECT_KEYS = ("dependencies", "optional-dependencies", "requires-python")
# The start of `[a.b]` or of `a.b = `, in a line whose spaces are taken out.
_DOTTED_KEY = re.compile(r"""\[*(?P<key>[\w.'"-]+)[]=]""")
_STRING = re.compile(
    r"#.*"  # A comment is matched so that its quotes are passed over.
    r'|"((?:[^"\\]|\\.)*)"?'
    r"|'([^']*)'?"
)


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
        # For each extra, the markers under which the current `read` has expanded it.
        self._expanded_under: dict[str, set[Marker | None]] = {}

    @property
    def declares_dependencies(self) -> bool:
        """Whether it lists dependencies or extras, or names the files that list dependencies."""
        self._check_keys()
        listed = self._project.data.get("dependencies") or self._optional.data
        return bool(listed or "dependencies" in self._dynamic)

    @cached_property
    def extras(self) -> dict[str, str]:
        """The names of the extras as they are written, by their normal forms."""
        names = (*self._optional, *self._dynamic.table("optional-dependencies"))
        return {canonicalize_name(name): name for name in names}

    @property
    def groups(self) -> list[str]:
        """The names of the dependency groups, as they are written."""
        return list(self._root.table("dependency-groups"))

    def read(self, inputs: Inputs, selection: Selection) -> None:
        """Add the project's dependencies, and the selected extras and groups, to `inputs`."""
        self._check_keys()
        self._expanded_under = {}
        if "project" not in self._root and not selection.groups:
            uses_poetry = "poetry" in self._root.table("tool")
            hint = "move Poetry's dependencies to [project]" if uses_poetry else ""
            raise InputError(f"{shown(self._path)} has no [project] table", hint)
        inputs.files.append(self._path)
        if python := self._project.parsed("requires-python", _parse_python_range):
            inputs.requires_python.append((python, self._places.of_key("requires-python")))
        demands = self._selected_demands(inputs, selection)
        inputs.demands += self._expand_own_extras(demands, frozenset(), inputs)
        for number, line in enumerate(self._text.split("\n"), 1):
            note_ignores(inputs, Origin(self._path, number), line)
        inputs.torch_elsewhere |= self._another_tool_routes_torch()

    @cached_property
    def _places(self) -> "_Places":
        return _Places(self._path, self._text)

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

    def _another_tool_routes_torch(self) -> bool:
        tools = self._root.table("tool")
        uv_sources = tools.table("uv").table("sources")
        poetry_dependencies = tools.table("poetry").table("dependencies")
        return TORCH in uv_sources or TORCH in poetry_dependencies

    def _selected_demands(self, inputs: Inputs, selection: Selection) -> list[Demand]:
        """Return what is asked for, with each extra as a demand on the project itself."""
        is_dynamic = "dependencies" in self._project.texts("dynamic")
        if is_dynamic and "dependencies" not in self._dynamic:
            raise self._project.error(
                "dynamic", "only a build knows the dependencies", "give the file that lists them"
            )
        demands = self._listed_under("dependencies", self._project, self._dynamic, inputs)
        extras = self.extras if selection.all_extras else selection.extras
        for extra in extras:
            demands.append(Demand(self._name, extras=frozenset({canonicalize_name(extra)})))
        for group in selection.groups:
            demands += self._group_demands(group, included_by=(), already_read=set())
        return demands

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
        return [replace(demand, marker=_joined_marker(asked_by, demand)) for demand in listed]

    def _group_demands(
        self, name: str, included_by: tuple[str, ...], already_read: set[str]
    ) -> list[Demand]:
        """Return what a dependency group lists, with the groups that it includes.

        packaging's resolver gives no lines, and keeps duplicates, which can double at each level.
        """
        table = self._root.table("dependency-groups")
        key = self._group_key(name, table)
        if key in included_by or len(included_by) > MAX_INCLUDE_DEPTH:
            problem = f"it includes itself, or lies more than {MAX_INCLUDE_DEPTH} includes deep"
            raise table.error(key, problem)
        if key in already_read:
            return []
        already_read.add(key)
        malformed = "expected a list of requirements and include-groups"
        if not isinstance(table.data[key], list):
            raise table.error(key, malformed)
        table_line = self._places.of_key("dependency-groups").line
        key_line = self._places.of_key(key, table_line).line
        demands = []
        for item in table.data[key]:
            match item:
                case str():
                    demands.append(self._demand(item, key_line))
                case {"include-group": str(included), **other_keys} if not other_keys:
                    demands += self._group_demands(included, (*included_by, key), already_read)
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


class _Places:
    """Finds the line on which a key or a string is written, since tomli gives no lines."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._key_lines: dict[str, list[int]] = defaultdict(list)
        self._string_lines: dict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(text.split("\n"), 1):
            for in_double_quotes, in_single_quotes in _STRING.findall(line):
                string = _comparable(in_double_quotes or in_single_quotes)
                self._string_lines[string].append(number)
            if dotted := _DOTTED_KEY.match("".join(line.split())):
                last_part = dotted["key"].rpartition(".")[2].strip("'\"")
                self._key_lines[last_part].append(number)

    def of_key(self, key: str, start: int = 0) -> Origin:
        """Return where a key is, looking from the line `start` on before looking above it."""
        return self._nearest(self._key_lines[key], start)

    def of_string(self, text: str, start: int) -> Origin:
        """Return where a string is, looking from the line `start` on before looking above it."""
        return self._nearest(self._string_lines[_comparable(text)], start)

    def _nearest(self, numbers: list[int], start: int) -> Origin:
        if not numbers:
            return Origin(self._path, start)
        index = bisect_left(numbers, start)
        return Origin(self._path, numbers[index] if index < len(numbers) else numbers[0])


def _comparable(text: str) -> str:
    """Return a form of a string that is the same as it is written and as it is read."""
    return re.sub(r"""[\s'"\\]""", "", text)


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


def _joined_marker(outer: Demand, inner: Demand) -> Marker | None:
    """Return a marker that holds where those of both demands do."""
    if not (outer.marker and inner.marker) or outer.marker == inner.marker:
        return outer.marker or inner.marker
    text = f"({outer.marker}) and ({inner.marker})"
    if len(text) > _MAX_MARKER_LENGTH:
        raise InputError(f"{outer.origin}: with those of its extras, the marker is too long")
    return Marker(text)
