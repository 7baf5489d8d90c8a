"""Sending requirements to the index, the path or the URL that a project gives for their names."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.sources import IndexPin, ProjectIndex
from resolve_env.model.url import Url
from resolve_env.system.errors import InputError
from resolve_env.system.files import relative

_MAX_MARKER_LENGTH = 1000


class Route(Struct, frozen=True):
    """Where a package comes from, and when. A `ProjectIndex` is an index, and not the package."""

    place: Url
    editable: bool = False
    is_virtual: bool = False
    """Whether only its dependencies are installed."""
    marker: Marker | None = None
    extra: str = ""
    group: str = ""


Routes = Mapping[str, Sequence[Route]]
"""By the normalised name of the package."""


def routed(
    demands: Iterable[Demand], routes: Routes, inputs: Inputs, extra: str = "", group: str = ""
) -> list[Demand]:
    """Return the demands of an extra, a group or the project, with their paths and URLs.

    The routes that are taken are added to `inputs`.
    """
    result = []
    for demand in demands:
        taken = [
            route
            for route in routes.get(demand.name, ())
            if route.extra in ("", extra) and route.group in ("", group)
        ]
        # Where no route's marker holds, the requirement stays as it is written.
        if all(route.marker or isinstance(route.place, ProjectIndex) for route in taken):
            result.append(demand)
        for route in taken:
            if located := _take(route, demand, inputs):
                result.append(located)
    return result


def add_routes_of(other: Inputs, inputs: Inputs, marker: Marker | None = None) -> None:
    """Add the routes that were taken in `other`, as weaker ones that count only under a marker."""
    for pin in other.sources.index_pins:
        weaker = IndexPin(pin.name, pin.index, joined_marker(marker, pin.marker, pin.name))
        if pin not in inputs.sources.index_pins and weaker not in inputs.sources.index_pins:
            inputs.sources.index_pins.append(weaker)
    for demand in other.located:
        located = replace(demand, marker=joined_marker(marker, demand.marker, demand.name))
        if located not in inputs.located:
            inputs.located.append(located)
    inputs.virtual |= other.virtual


def joined_marker(outer: Marker | None, inner: Marker | None, where: object) -> Marker | None:
    """Return a marker that holds where both do. `where` begins the error if it grows too long."""
    if not (outer and inner) or outer == inner:
        return outer or inner
    text = f"({outer}) and ({inner})"
    if len(text) > _MAX_MARKER_LENGTH:
        raise InputError(f"{where}: with those of its extras, the marker is too long")
    return Marker(text)


def path_from_here(folder: Path, text: str) -> str:
    """Return a path that starts from a folder, as a requirement in the current one gives it."""
    if os.path.isabs(text) or "://" in text:
        return text
    path = relative(folder / text, Path())
    return path if path.partition("/")[0] in (".", "..") or os.path.isabs(path) else f"./{path}"


def git_url(repository: str, ref: str, subdirectory: str) -> Url:
    """Return the parts of a git source as one URL, the way pip writes it."""
    text = f"git+{repository.removeprefix('git+')}"
    return with_subdirectory(f"{text}@{ref}" if ref else text, subdirectory)


def with_subdirectory(address: str, subdirectory: str) -> Url:
    """Return the URL of a project that lies in a folder of an archive or a repository."""
    if not subdirectory:
        return Url(address)
    return Url(f"{address}{'&' if '#' in address else '#'}subdirectory={subdirectory}")


def _take(route: Route, demand: Demand, inputs: Inputs) -> Demand | None:
    """Record that a demand takes a route. For a path or a URL, return the demand on that."""
    marker = joined_marker(demand.marker, route.marker, demand.origin)
    if isinstance(route.place, ProjectIndex):
        inputs.sources.index_pins.append(IndexPin(demand.name, route.place, marker, is_direct=True))
        return None
    # As in uv, what lies there is taken whatever its version.
    located = replace(
        demand, specifier=SpecifierSet(), marker=marker, url=route.place, editable=route.editable
    )
    inputs.located.append(located)
    if route.is_virtual:
        inputs.virtual.add(demand.name)
    return located
