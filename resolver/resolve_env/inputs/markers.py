"""Splitting a file whose lines have markers into what each kind of machine would install."""

from collections.abc import Iterator
from itertools import product

from packaging.version import Version

from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.markers import applies, marker_environment
from resolve_env.model.target import SYSTEMS, Platform, Target

_PYTHONS = tuple(Version(f"3.{minor}") for minor in range(8, 16))


def split_by_markers(inputs: Inputs, target: Target) -> Iterator[tuple[list[Demand], list[Demand]]]:
    """Yield each distinct list of demands and constraints that the target leaves possible."""
    markers = {demand.marker for demand in (*inputs.demands, *inputs.constraints)}
    if not any(markers):
        yield inputs.demands, inputs.constraints
        return
    pythons = [target.python] if target.python else _allowed_pythons(inputs)
    platforms = [target.platform] if target.platform else [Platform.parse(name) for name in SYSTEMS]
    seen = set()
    for python, platform in product(pythons, platforms):
        environment = marker_environment(python, platform)
        holding = frozenset(marker for marker in markers if applies(marker, environment))
        if holding not in seen:
            seen.add(holding)
            yield (
                [demand for demand in inputs.demands if demand.marker in holding],
                [demand for demand in inputs.constraints if demand.marker in holding],
            )


def _allowed_pythons(inputs: Inputs) -> list[Version]:
    ranges = [allowed for allowed, _ in inputs.requires_python]
    pythons = [python for python in _PYTHONS if all(python in allowed for allowed in ranges)]
    return pythons or list(_PYTHONS)
