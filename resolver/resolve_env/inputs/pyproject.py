"""The dependencies in pyproject.toml (PEP 621 and PEP 735)."""

import os
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import note_ignores, odd_character, parse_demand
from resolve_env.inputs.requirements import MAX_INCLUDE_DEPTH, read_requirements
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import parse_toml, read_text, shown
from resolve_env.system.table import Table

_LONGEST_MARKER = 1000
_MOST_CONDITIONS = 50
_READ = ("dependencies", "optional-dependencies", "requires-python")
_KEY = re.compile(r"""\[*([\w.'"-]+)[]=]""")
_STRING = re.compile(r"""#.*|"((?:[^"\\]|\\.)*)"?|'([^']*)'?""")


@dataclass(frozen=True)
class Selection:
    """Which optional parts of a project are wanted."""

    extras: Collection[str] = ()
    all_extras: bool = False
    groups: Collection[str] = ()


class Pyproject:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = read_text(path)
        self._root = _parsed(self._text, shown(path))
        self._project = self._root.table("project")
        self._name = canonicalize_name(self._project.text("name"))
        self._optional = self._project.table("optional-dependencies")
        self._dynamic = self._root.table("tool").table("setuptools").table("dynamic")
        self._expanded_for: dict[str, set[Marker | None]] = {}

    @property
    def declares_dependencies(self) -> bool:
        self._check_keys()
        listed = self._project.data.get("dependencies") or self._optional.data
        return bool(listed or "dependencies" in self._dynamic)

    @cached_property
    def extras(self) -> dict[str, str]:
        names = (*self._optional, *self._dynamic.table("optional-dependencies"))
        return {canonicalize_name(name): name for name in names}

    @property
    def groups(self) -> list[str]:
        return list(self._root.table("dependency-groups"))

    def read(self, inputs: Inputs, selection: Selection) -> None:
        self._check_keys()
        self._expanded_for = {}
        if "project" not in self._root and not selection.groups:
            poetry = "poetry" in self._root.table("tool")
            hint = "move Poetry's dependencies to [project]" if poetry else ""
            raise InputError(f"{shown(self._path)} has no [project] table", hint)
        inputs.files.append(self._path)
        if python := self._project.parsed("requires-python", _python_range):
            inputs.requires_python.append((python, self._key_origin("requires-python")))
        dynamic = "dependencies" in self._project.texts("dynamic")
        if dynamic and "dependencies" not in self._dynamic:
            raise self._project.error(
                "dynamic", "only a build knows the dependencies", "give the file that lists them"
            )
        found = self._listed(self._project, self._dynamic, "dependencies", inputs)
        for extra in self.extras if selection.all_extras else selection.extras:
            found.append(Demand(self._name, extras=frozenset({canonicalize_name(extra)})))
        for group in selection.groups:
            found += self._group(group, (), set())
        inputs.demands += self._expanded(found, frozenset(), inputs)
        for number, line in enumerate(self._text.split("\n"), 1):
            note_ignores(inputs, Origin(self._path, number), line)
        tools = self._root.table("tool")
        routed = (tools.table("uv").table("sources"), tools.table("poetry").table("dependencies"))
        inputs.torch_elsewhere |= any(TORCH in table for table in routed)

    def _check_keys(self) -> None:
        """Unknown keys may be a later standard's, but a slip in ours would lock nothing."""
        near = ((self._root, ("project", "dependency-groups")), (self._project, _READ))
        for table, known in near:
            for key in table:
                if key not in known and (hint := did_you_mean(key, known)):
                    raise InputError(f"{self._key_origin(key)}: {key!r} is not a known key", hint)
        below = (self._project.data.get(key) for key in ("urls", "scripts", "gui-scripts"))
        for data in (self._root.data, *below):
            if isinstance(data, dict) and isinstance(data.get("dependencies"), list):
                problem = f"{self._key_origin('dependencies')}: dependencies is in the wrong table"
                raise InputError(problem, "move it to just below the line [project]")

    def _listed(self, static: Table, dynamic: Table, key: str, inputs: Inputs) -> list[Demand]:
        if key in static and not isinstance(static.data[key], list):
            raise static.error(key, "expected a list of requirements")
        start = self._key_origin(key).line
        found = [self._demand(text, start) for text in static.texts(key)]
        for name in dynamic.table(key).texts("file"):
            if not os.path.isfile(self._path.parent / name):
                raise dynamic.error(key, f"the file {name[:200]!r} does not exist")
            listed = Inputs(files=inputs.files, notices=inputs.notices)
            read_requirements(self._path.parent / name, listed)
            found += listed.demands
        return found

    def _expanded(
        self, demands: list[Demand], seen: frozenset[str], inputs: Inputs
    ) -> Iterator[Demand]:
        """A project's requirement on its own extras stands for what those extras list."""
        for demand in demands:
            if demand.name != self._name or demand.url:
                yield replace(demand, project=self._name)
                continue
            for extra in sorted(demand.extras - seen):
                if extra not in self.extras:
                    hint = did_you_mean(extra, self.extras)
                    raise InputError(f"{shown(self._path)} has no extra {extra!r}", hint)
                markers = self._expanded_for.setdefault(extra, set())
                if demand.marker in markers:
                    continue
                markers.add(demand.marker)
                if len(seen) > MAX_INCLUDE_DEPTH or len(markers) > _MOST_CONDITIONS:
                    problem = "too many other extras, or too long a chain of them, lead to this one"
                    raise self._optional.error(self.extras[extra], problem)
                dynamic = self._dynamic.table("optional-dependencies")
                listed = self._listed(self._optional, dynamic, self.extras[extra], inputs)
                listed = [replace(inner, marker=_both(demand, inner)) for inner in listed]
                yield from self._expanded(listed, seen | {extra}, inputs)

    def _group(self, name: str, within: tuple[str, ...], done: set[str]) -> list[Demand]:
        """packaging's resolver keeps duplicates, which can double at each level, and no lines."""
        table, keys = self._root.table("dependency-groups"), self._group_keys
        key, *twins = keys.get(canonicalize_name(name), [""])
        if not key:
            hint = did_you_mean(name, self.groups)
            raise InputError(f"{shown(self._path)} has no dependency group {name!r}", hint)
        if twins:
            raise table.error(key, f"{twins[0]!r} is the same name")
        if key in within or len(within) > MAX_INCLUDE_DEPTH:
            problem = f"it includes itself, or lies more than {MAX_INCLUDE_DEPTH} includes deep"
            raise table.error(key, problem)
        if key in done:
            return []
        done.add(key)
        items, found = table.data[key], []
        start = self._key_origin(key, self._key_origin("dependency-groups").line).line
        for item in items if isinstance(items, list) else [None]:
            match item:
                case str():
                    found.append(self._demand(item, start))
                case {"include-group": str(other), **rest} if not rest:
                    found += self._group(other, (*within, key), done)
                case _:
                    raise table.error(key, "expected a list of requirements and include-groups")
        return found

    @cached_property
    def _group_keys(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key in self.groups:
            keys.setdefault(canonicalize_name(key), []).append(key)
        return keys

    def _demand(self, text: str, start: int) -> Demand:
        return parse_demand(text, self._origin(("text", _plain(text)), start))

    def _key_origin(self, key: str, start: int = 0) -> Origin:
        return self._origin(("key", key), start)

    def _origin(self, wanted: tuple[str, str], start: int) -> Origin:
        """The first line from `start` on that holds this key or string, or else an earlier one."""
        lines = self._lines.get(wanted, [start])
        return Origin(self._path, lines[bisect_left(lines, start) % len(lines)])

    @cached_property
    def _lines(self) -> dict[tuple[str, str], list[int]]:
        """Where each key and each string is written; tomli gives no lines."""
        places: dict[tuple[str, str], list[int]] = {}
        for number, line in enumerate(self._text.split("\n"), 1):
            found = [("text", _plain("".join(forms))) for forms in _STRING.findall(line)]
            if key := _KEY.match("".join(line.split())):
                found.append(("key", key[1].rpartition(".")[2].strip("'\"")))
            for place in found:
                places.setdefault(place, []).append(number)
        return places


def _parsed(text: str, where: str) -> Table:
    try:
        return Table(parse_toml(text, where), where)
    except InputError as error:
        rest = text.replace("\r\n", "\n")[getattr(error.__cause__, "pos", len(text)) :]
        if rest.startswith("\r"):
            hint = "save the file with LF or CRLF line ends"
        elif rest.startswith("```"):
            hint = "delete the lines of the code fence"
        else:
            hint = odd_character(rest[:1])
        raise InputError(error.message, error.hint or hint) from error


def _plain(text: str) -> str:
    """The same for a string as it is written and as it is read."""
    return re.sub(r"""[\s'"\\]""", "", text)


def _python_range(text: str) -> SpecifierSet:
    try:
        (found := SpecifierSet(text)).to_range()
    except ValueError:
        raise InputError(f"{text[:200]!r} is not a range", 'write it as in ">=3.10"') from None
    return found


def _both(outer: Demand, inner: Demand) -> Marker | None:
    if not (outer.marker and inner.marker) or outer.marker == inner.marker:
        return outer.marker or inner.marker
    text = f"({outer.marker}) and ({inner.marker})"
    if len(text) > _LONGEST_MARKER:
        raise InputError(f"{outer.origin}: with those of its extras, the marker is too long")
    return Marker(text)
