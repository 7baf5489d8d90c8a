"""The dependencies in Poetry's own tables, said as standard requirements."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import parse_demand
from resolve_env.inputs.places import Places
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.system.table import Table

BOUNDS_GROUP = "resolve-env"
"""The group in which `constrain` keeps its bounds. It is never installed."""
_PYTHON = "python"
# The other keys say where a package comes from; poetry_sources.py reads those.
_KEYS_OF_A_REQUIREMENT = ("python", "platform", "markers")


class PoetryTables:
    """The `[tool.poetry]` of one project. It may be empty."""

    def __init__(self, poetry: Table) -> None:
        self._poetry = poetry
        self._main = poetry.table("dependencies")

    @property
    def has_dependencies(self) -> bool:
        """Whether it lists more than Python."""
        return any(name.lower() != _PYTHON for name in self._main)

    @property
    def has_bounds(self) -> bool:
        return BOUNDS_GROUP in self._poetry.table("group")

    @property
    def extras(self) -> list[str]:
        return list(self._poetry.table("extras"))

    @property
    def groups(self) -> list[str]:
        """The names of the groups. The older `dev-dependencies` are a part of `dev`."""
        older = ["dev"] if "dev-dependencies" in self._poetry else []
        names = dict.fromkeys([*self._poetry.table("group"), *older])
        return [name for name in names if name != BOUNDS_GROUP]

    def required(self, places: Places, inputs: Inputs) -> list[Demand]:
        """Return what is always installed, and add the range of Pythons to `inputs`."""
        start = places.of_table("tool.poetry.dependencies").line
        if _PYTHON in self._main:
            origin = places.of_key(_PYTHON, start)
            allowed, _ = _range(self._main, _PYTHON, self._main.text(_PYTHON))
            inputs.requires_python.append((allowed, origin))
        listed = _listed(self._main, places, start, inputs)
        return [demand for demand, is_optional in listed if not is_optional]

    def in_extra(self, extra: str, places: Places, inputs: Inputs) -> list[Demand]:
        """Return what an extra adds. It only names entries of the main table."""
        names = set(map(canonicalize_name, self._poetry.table("extras").texts(extra)))
        start = places.of_table("tool.poetry.dependencies").line
        listed = _listed(self._main, places, start, inputs)
        return [demand for demand, is_optional in listed if is_optional and demand.name in names]

    def in_group(self, group: str, places: Places, inputs: Inputs) -> list[Demand]:
        """Return what a group itself lists."""
        own = self._poetry.table("group").table(group).table("dependencies")
        tables = {f"tool.poetry.group.{group}.dependencies": own}
        if group == "dev":
            tables["tool.poetry.dev-dependencies"] = self._poetry.table("dev-dependencies")
        return [
            demand
            for heading, table in tables.items()
            for demand, _ in _listed(table, places, places.of_table(heading).line, inputs)
        ]

    def included_by(self, group: str) -> list[str]:
        """Return the groups that a group includes."""
        return list(self._poetry.table("group").table(group).texts("include-groups"))


def marker_text(entry: Table) -> str:
    """Return the marker that an entry's `python`, `platform` and `markers` make; "" for none."""
    conditions = {key: entry.text(key) for key in _KEYS_OF_A_REQUIREMENT if key in entry}
    if not conditions:
        return ""
    from poetry.core.factory import Factory

    def convert(_: str) -> str:
        marker = Factory.create_dependency("any", {"version": "*", **conditions}).marker
        return 'sys_platform == "never"' if marker.is_empty() else str(marker)

    return entry.convert(next(iter(conditions)), convert, "")


def _listed(
    table: Table, places: Places, start: int, inputs: Inputs
) -> Iterator[tuple[Demand, bool]]:
    """Yield each entry of a table of dependencies, and whether it is optional."""
    for name in table:
        if name.lower() == _PYTHON:
            continue
        origin = places.of_key(name, start)
        for entry in table.entries(name, short_for="version"):
            yield _demand(name, entry, origin, inputs), entry.data.get("optional") is True


def _demand(name: str, entry: Table, origin: Origin, inputs: Inputs) -> Demand:
    allowed, has_gaps = _range(entry, "version", entry.text("version") or "*")
    if has_gaps:
        problem = "a requirement cannot say `||` between ranges that lie apart"
        inputs.refusals.append(entry.error("version", problem, "keep one of the ranges"))
    text = f"{name}[{','.join(entry.texts('extras'))}]"
    if marker := marker_text(entry):
        text += f"; {marker}"
    return replace(parse_demand(text, origin), specifier=allowed)


def _range(table: Table, key: str, text: str) -> tuple[SpecifierSet, bool]:
    """Return the least range that holds a constraint, and whether it holds more than that."""
    from poetry.core.constraints.version import Version, VersionUnion, parse_constraint

    constraint: Any = table.convert(key, parse_constraint, text)
    if constraint.is_empty():
        raise table.error(key, "no version meets this")
    if isinstance(constraint, Version):
        return table.convert(key, SpecifierSet, f"=={constraint}"), False
    if not isinstance(constraint, VersionUnion):
        return table.convert(
            key, SpecifierSet, "" if constraint.is_any() else str(constraint)
        ), False
    if "||" not in str(constraint):
        return table.convert(key, SpecifierSet, str(constraint)), False
    if "|" not in text:
        # It is a range with holes, as in `^1.2,!=1.5`. Each part can be said on its own.
        parts = (_range(table, key, part)[0] for part in text.split(","))
        return SpecifierSet(",".join(map(str, parts))), False
    first, last = constraint.ranges[0], constraint.ranges[-1]
    bounds = [f"{'>=' if first.include_min else '>'}{first.min}"] if first.min else []
    bounds += [f"{'<=' if last.include_max else '<'}{last.max}"] if last.max else []
    neighbours = pairwise(constraint.ranges)
    has_gaps = any(not _touch(lower, upper) for lower, upper in neighbours)
    return SpecifierSet(",".join(bounds)), has_gaps


def _touch(lower: Any, upper: Any) -> bool:
    """Whether no final release lies between two ranges, as with `^1 || ^2`."""
    return bool(upper.include_min and lower.max.stable == upper.min.stable)
