"""The sets of packages that a file can install. Each is judged on its own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from msgspec import Struct

from resolve_env.inputs.markers import possible_machines
from resolve_env.lockfile.choices import LockMarkers, choices_in
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.markers import marker_environment
from resolve_env.model.target import Target
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown


class Layout(Protocol):
    """Which of a file's lines are installed together."""

    @property
    def markers(self) -> set[str]:
        """Every marker that has a say in it."""

    def selections(self, markers: LockMarkers) -> Iterator[list[Demand]]:
        """Yield the lines that one machine gets, for each way of choosing extras and groups."""


class Install(Struct, frozen=True):
    """Lines that are installed together."""

    demands: list[Demand]
    constraints: list[Demand]
    example: Target
    """A Python and a platform that get them."""


class FlatLayout:
    """A list in which each line has its own marker."""

    def __init__(self, lines: Sequence[tuple[Demand, str]], by_default: Iterable[str] = ()) -> None:
        """`by_default` names the groups that are installed unless others are asked for."""
        self._lines = lines
        self._by_default = frozenset(by_default)
        self.markers = {marker for _, marker in lines}
        self._choices = frozenset[str]().union(*map(choices_in, self.markers))

    def selections(self, markers: LockMarkers) -> Iterator[list[Demand]]:
        """Yield the default, then each extra or group beside it, then all where they agree."""
        yield self._selected(markers, self._by_default)
        for choice in sorted(self._choices - self._by_default):
            yield self._selected(markers, self._by_default | {choice})
        if len(self._choices) > 1:
            everything = self._selected(markers, self._choices)
            if len({demand.name for demand in everything}) == len(everything):
                yield everything

    def _selected(self, markers: LockMarkers, chosen: frozenset[str]) -> list[Demand]:
        return [demand for demand, marker in self._lines if markers.holds(marker, chosen)]


class _PlainLayout(FlatLayout):
    """A list of requirements. An installer chooses no extra for it."""

    def selections(self, markers: LockMarkers) -> Iterator[list[Demand]]:
        yield self._selected(markers, frozenset())


def _fullest(selections: list[list[Demand]]) -> list[list[Demand]]:
    """Leave out each selection that is part of another.

    All that is broken in it is broken in the other too, except for want of a package. And a
    project that offers that package in an extra most likely means it to be chosen.
    """
    lines = [frozenset(map(id, demands)) for demands in selections]
    pairs = zip(selections, lines, strict=True)
    return [demands for demands, own in pairs if not any(own < other for other in lines)]


def with_markers(demands: Iterable[Demand]) -> list[tuple[Demand, str]]:
    """Pair each demand with the text of its marker."""
    return [(demand, str(demand.marker or "")) for demand in demands]


def installs_of(inputs: Inputs, target: Target, layout: Layout | None = None) -> list[Install]:
    """Return each distinct set of lines that some machine of the target's kind would install."""
    layout = layout or _PlainLayout(with_markers(inputs.demands))
    bounds = _PlainLayout(with_markers(inputs.constraints))
    texts = layout.markers | bounds.markers
    pythons = [allowed for allowed, _ in inputs.requires_python]
    found: dict[frozenset[int], Install] = {}
    for python, platform in possible_machines(target, pythons, texts):
        markers = LockMarkers(marker_environment(python, platform))
        try:
            constraints = next(bounds.selections(markers))
            selections = list(layout.selections(markers))
        except ValueError as error:
            problem = str(error).partition("\n")[0]
            raise InputError(f"{shown(inputs.files[0])}: {problem}") from error
        for demands in _fullest(selections):
            lines = frozenset(map(id, (*demands, *constraints)))
            found.setdefault(lines, Install(demands, constraints, Target(python, platform)))
        if not any(texts):
            break
    if inputs.demands and not found:
        problem = f"{shown(inputs.files[0])} has no packages for the target's platform"
        raise InputError(problem, "give one of its own with --platform")
    return list(found.values())
