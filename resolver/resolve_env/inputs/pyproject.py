"""The dependencies in pyproject.toml (PEP 621 and PEP 735)."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import note_ignores, parse_demand
from resolve_env.inputs.requirements import read_requirements
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.errors import InputError, did_you_mean
from resolve_env.model.files import parse_toml, read_text, shown
from resolve_env.model.table import Table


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
        self._root = Table(parse_toml(self._text, shown(path)), shown(path))
        self._project = self._root.table("project")
        self._name = canonicalize_name(self._project.text("name"))
        self._optional = self._project.table("optional-dependencies")
        self._dynamic = self._root.table("tool").table("setuptools").table("dynamic")

    @property
    def declares_dependencies(self) -> bool:
        listed = self._project.data.get("dependencies") or self._optional.data
        return bool(listed or "dependencies" in self._dynamic)

    @property
    def extras(self) -> dict[str, str]:
        names = (*self._optional, *self._dynamic.table("optional-dependencies"))
        return {canonicalize_name(name): name for name in names}

    @property
    def groups(self) -> list[str]:
        return list(self._root.table("dependency-groups"))

    def read(self, inputs: Inputs, selection: Selection) -> None:
        if "project" not in self._root and not selection.groups:
            poetry = "poetry" in self._root.table("tool")
            hint = "move Poetry's dependencies to [project]" if poetry else ""
            raise InputError(f"{shown(self._path)} has no [project] table", hint)
        inputs.files.append(self._path)
        if python := self._project.parsed("requires-python", SpecifierSet):
            inputs.requires_python.append((python, self._origin("requires-python", 0)))
        dynamic = "dependencies" in self._project.texts("dynamic")
        if dynamic and "dependencies" not in self._dynamic:
            raise self._project.error(
                "dynamic", "only a build knows the dependencies", "give the file that lists them"
            )
        found = self._listed(self._project, self._dynamic, "dependencies", inputs)
        for extra in self.extras if selection.all_extras else selection.extras:
            found.append(Demand(self._name, extras=frozenset({canonicalize_name(extra)})))
        for group in selection.groups:
            found += self._group(group)
        inputs.demands += self._expanded(found, frozenset(), inputs)
        for number, line in enumerate(self._text.split("\n"), 1):
            note_ignores(inputs, Origin(self._path, number), line)
        tools = self._root.table("tool")
        routed = (tools.table("uv").table("sources"), tools.table("poetry").table("dependencies"))
        inputs.torch_elsewhere |= any("torch" in table for table in routed)

    def _listed(self, static: Table, dynamic: Table, key: str, inputs: Inputs) -> list[Demand]:
        if key in static and not isinstance(static.data[key], list):
            raise static.error(key, "expected a list of requirements")
        start = self._origin(key, 0).line
        found = [self._demand(text, start) for text in static.texts(key)]
        for name in dynamic.table(key).texts("file"):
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
                dynamic = self._dynamic.table("optional-dependencies")
                listed = self._listed(self._optional, dynamic, self.extras[extra], inputs)
                for inner in self._expanded(listed, seen | {extra}, inputs):
                    yield replace(inner, marker=_both(demand.marker, inner.marker))

    def _group(self, name: str) -> list[Demand]:
        from packaging.dependency_groups import resolve_dependency_groups
        from packaging.errors import ExceptionGroup

        if canonicalize_name(name) not in map(canonicalize_name, self.groups):
            hint = did_you_mean(name, self.groups)
            raise InputError(f"{shown(self._path)} has no dependency group {name!r}", hint)
        try:
            texts = resolve_dependency_groups(self._root.table("dependency-groups").data, name)
        except (ExceptionGroup, ValueError, TypeError, LookupError) as error:
            first = getattr(error, "exceptions", [error])[0]
            raise self._root.error("dependency-groups", str(first).splitlines()[0]) from error
        start = self._origin("[dependency-groups", 0).line
        return [self._demand(text, start) for text in texts]

    def _demand(self, text: str, start: int) -> Demand:
        return parse_demand(text, self._origin(text, start))

    def _origin(self, text: str, start: int) -> Origin:
        """The first line from `start` on that holds this key or string; tomli gives no lines."""
        wanted = "".join(text.split()).replace("'", '"').partition(";")[0]
        forms = (f'"{wanted}"', f'"{wanted};')
        lines = list(enumerate(self._text.split("\n"), 1))
        for number, line in (*lines[max(start - 1, 0) :], *lines):
            squeezed = "".join(line.split()).replace("'", '"').partition("#")[0]
            is_key = not start and squeezed.startswith((f"{wanted}=", f"{wanted}]"))
            if is_key or (start and any(form in squeezed for form in forms)):
                return Origin(self._path, number)
        return Origin(self._path, start)


def _both(first: Marker | None, second: Marker | None) -> Marker | None:
    return Marker(f"({first}) and ({second})") if first and second else first or second
