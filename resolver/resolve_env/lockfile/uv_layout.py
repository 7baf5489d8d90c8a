"""What a uv.lock installs: the packages that its members lead to, along edges that have markers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from resolve_env.lockfile.choices import Chosen, LockMarkers
from resolve_env.model.demand import Demand
from resolve_env.model.graph import PROJECT_ITSELF

_MOST_COMBINATIONS = 32


class _Edge(msgspec.Struct, frozen=True):
    """A dependency. It gives a version and a source where the name alone has several."""

    name: str
    version: str = ""
    source: dict[str, Any] = {}
    extra: tuple[str, ...] = ()
    marker: str = ""


class _Package(msgspec.Struct, frozen=True, rename="kebab"):
    name: str
    version: str = ""
    source: dict[str, Any] = {}
    dependencies: tuple[_Edge, ...] = ()
    optional_dependencies: dict[str, tuple[_Edge, ...]] = {}
    dev_dependencies: dict[str, tuple[_Edge, ...]] = {}

    @property
    def edges(self) -> Iterator[_Edge]:
        yield from self.dependencies
        for listed in (*self.optional_dependencies.values(), *self.dev_dependencies.values()):
            yield from listed


class _Conflicting(msgspec.Struct, frozen=True):
    package: str
    extra: str = ""
    group: str = ""


class _Manifest(msgspec.Struct, frozen=True):
    members: tuple[str, ...] = ()


class _Document(msgspec.Struct, frozen=True, rename="kebab"):
    package: tuple[_Package, ...] = ()
    manifest: _Manifest = _Manifest()
    conflicts: tuple[tuple[_Conflicting, ...], ...] = ()
    supported_markers: tuple[str, ...] = ()


class UvLayout:
    """The graph in one uv.lock."""

    def __init__(self, data: object, pins: Sequence[Demand]) -> None:
        """`pins` has one demand for each package, in the file's order. Raises ValueError."""
        self._document = document = msgspec.convert(data, _Document)
        self._pins = pins
        self._packages = document.package
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, package in enumerate(self._packages):
            self._positions[package.name].append(position)
        self.members = [
            package
            for package in self._packages
            if package.name in document.manifest.members or "." in package.source.values()
        ]
        self.markers = {edge.marker for package in self._packages for edge in package.edges}
        self.markers.update(document.supported_markers)
        self._options = self._read_options()
        self._conflicts = [
            frozenset(_choice(each.package, each.extra, each.group) for each in conflict)
            for conflict in document.conflicts
        ]

    @property
    def parents(self) -> dict[str, set[str]]:
        """What needs each package, on any machine."""
        parents: dict[str, set[str]] = defaultdict(set)
        members = {member.name for member in self.members}
        for package in self._packages:
            for edge in package.edges:
                parents[edge.name].add(PROJECT_ITSELF if package.name in members else package.name)
        return dict(parents)

    def selections(self, markers: LockMarkers) -> Iterator[list[Demand]]:
        """Yield all extras and groups together, once for each way to settle their conflicts."""
        supported = self._document.supported_markers
        if supported and not any(markers.holds(marker, frozenset()) for marker in supported):
            return
        free = frozenset(self._options).difference(*self._conflicts)
        for exclusive in self._exclusive_choices:
            yield self._reached(free | exclusive, exclusive, markers)

    @cached_property
    def _exclusive_choices(self) -> list[frozenset[str]]:
        """The ways to choose among options that conflict: none, each alone, and then several."""
        contested = sorted(frozenset[str]().union(*self._conflicts))
        ways = [frozenset[str]()]
        for way in ways:
            for option in contested:
                wider = way | {option}
                is_allowed = all(len(wider & conflict) < 2 for conflict in self._conflicts)
                has_room = not way or len(ways) < _MOST_COMBINATIONS
                if is_allowed and has_room and wider not in ways:
                    ways.append(wider)
        return ways

    def _read_options(self) -> dict[str, Sequence[_Edge]]:
        """Return where each member, and each of its extras and groups, starts."""
        options: dict[str, Sequence[_Edge]] = {}
        for member in self.members:
            options[_choice(member.name)] = [_Edge(member.name, member.version)]
            for extra in member.optional_dependencies:
                options[_choice(member.name, extra)] = [_Edge(member.name, extra=(extra,))]
            for group, edges in member.dev_dependencies.items():
                options[_choice(member.name, group=group)] = edges
        return options

    def _reached(self, options: Chosen, exclusive: Chosen, markers: LockMarkers) -> list[Demand]:
        """Return the packages that some options lead to. Markers test only `exclusive` ones."""
        reached: set[tuple[int, str]] = set()
        edges = [edge for option in options for edge in self._options.get(option, ())]
        for edge in edges:
            if not markers.holds(edge.marker, exclusive):
                continue
            position = self._position_of(edge)
            package = self._packages[position]
            for extra in ("", *edge.extra):
                if (position, extra) not in reached:
                    reached.add((position, extra))
                    optional = package.optional_dependencies.get(extra, ())
                    edges += optional if extra else package.dependencies
        return [self._pins[position] for position, extra in sorted(reached) if not extra]

    def _position_of(self, edge: _Edge) -> int:
        for position in self._positions[edge.name]:
            package = self._packages[position]
            if edge.version in ("", package.version) and edge.source in ({}, package.source):
                return position
        raise ValueError(f"{edge.name} is needed, but is not listed")


def _choice(package: str, extra: str = "", group: str = "") -> str:
    """Return uv's own name, in markers, for a member or for one of its extras or groups."""
    if not (extra or group):
        return f"project-{len(package)}-{package}"
    return f"{'extra' if extra else 'group'}-{len(package)}-{package}-{extra or group}"
