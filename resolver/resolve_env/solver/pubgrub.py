"""The adapter to nab-resolver, which does the PubGrub search. No other module imports it.

A node is a string, a version is a number, and a set of versions is an int with one bit for each.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from nab_resolver.errors import ResolutionError, ResolutionLimitError, ResolutionTerminatedError
from nab_resolver.resolver import BaseProvider, Resolver
from nab_resolver.root import ROOT
from nab_resolver.types import (
    Incompatibility,
    IncompatibilityCause,
    RangeRelation,
    RootRequirement,
    Term,
)

from resolve_env.system.errors import IncompleteError

MAX_STEPS = 200_000
# Each one leaves a clause that slows every later step, so steps alone would allow hours.
MAX_DEAD_ENDS = 10_000
ANY = -1


@dataclass(frozen=True)
class Clause:
    """These must not all hold: each node is in its set, and `absent` is not chosen."""

    present: Mapping[str, int]
    origin: object
    absent: str = ""


@dataclass(frozen=True)
class Premise:
    """A given fact that a refutation rests on."""

    kind: Literal["given", "dependency", "unavailable"]
    terms: tuple[tuple[str, int], ...]
    origin: object


class RefutedError(Exception):
    def __init__(self, premises: list[Premise]) -> None:
        super().__init__()
        self.premises = premises


class Strategy(Protocol):
    def rank(self, node: str, allowed: int) -> Any:
        """The node with the lowest rank is decided next."""

    def choose(self, node: str, allowed: int, decided: Mapping[str, int]) -> int | None:
        """None if no version will do, or if there are clauses to take first."""

    def dependencies(self, node: str, version: int) -> Mapping[str, int]: ...

    def take_clauses(self) -> Iterable[Clause]: ...


def search(strategy: Strategy, roots: Iterable[tuple[str, int, object]]) -> dict[str, int]:
    """Every decision made, in order. Raises RefutedError when there is no solution."""

    def check_effort() -> None:
        if resolver.stats.conflicts >= MAX_DEAD_ENDS:
            raise ResolutionLimitError("too many conflicts")

    resolver: Resolver[str, int] = Resolver(
        _Provider(strategy, check_effort), max_iterations=MAX_STEPS, range_type=_Set, root_version=0
    )
    try:
        resolver.solve([RootRequirement(node, _Set(mask), origin) for node, mask, origin in roots])
    except ResolutionLimitError as error:
        # Running out of steps is no proof that there is no solution.
        stats = resolver.stats
        blamed = Counter({x: n for x, n in stats.package_conflict_counts.items() if x is not ROOT})
        names = ", ".join(sorted(node for node, _ in blamed.most_common(3))) or "the requirements"
        raise IncompleteError(
            f"the search gave up after {stats.rounds:,} steps and {stats.conflicts:,} dead ends",
            f"add lower bounds to {names}, to narrow it",
        ) from error
    except ResolutionTerminatedError as error:
        raise IncompleteError(f"the search failed: {error}", "please report it") from error
    except ResolutionError as error:
        assert error.incompatibility
        given = (x for x in error.incompatibility.walk() if x.cause_left is None)
        raise RefutedError([_premise(clause) for clause in given]) from None
    # The library's own result leaves out the nodes that only a clause brought in.
    return {node: at for node, at in resolver.solution.decisions().items() if node is not ROOT}


def _premise(clause: Incompatibility[Any, Any]) -> Premise:
    terms: Any = [term for term in clause.terms if term.package is not ROOT]
    sets = tuple((term.package, term.constraint.bits) for term in terms)
    if clause.cause is IncompatibilityCause.DEPENDENCY:
        return Premise("dependency", sets, None)
    return Premise("unavailable" if clause.origin is None else "given", sets, clause.origin)


class _Provider(BaseProvider[str, int]):
    def __init__(self, strategy: Strategy, check_effort: Callable[[], None]) -> None:
        self._strategy = strategy
        self._check_effort = check_effort
        self._decided: Mapping[str, int] = {}
        self._dependencies: dict[tuple[str, int], dict[str, _Set]] = {}

    def receive_partial_solution_hint(self, positive_ranges: Any, decisions: Any) -> None:
        self._decided = decisions

    def choose_version(self, package: str, version_range: Any) -> int | None:
        self._check_effort()
        return self._strategy.choose(package, version_range.bits, self._decided)

    def has_satisfying_version(self, package: str, version_range: Any) -> bool:
        # Asked only about the library's own constraints; ours are clauses.
        return False

    def get_dependencies(self, package: str, version: int) -> Mapping[str, "_Set"]:
        if (package, version) not in self._dependencies:
            found = self._strategy.dependencies(package, version)
            self._dependencies[package, version] = {x: _Set(mask) for x, mask in found.items()}
        return self._dependencies[package, version]

    def prioritize(
        self, package: str, version_range: Any, conflict_counts: Any, culprit_counts: Any = None
    ) -> Any:
        return self._strategy.rank(package, version_range.bits)

    def widen_decision(self, package: str, version: int) -> None:
        return None

    def consume_pending_clauses(self) -> list[Incompatibility[str, int]]:
        return [_incompatibility(clause) for clause in self._strategy.take_clauses()]


def _incompatibility(clause: Clause) -> Incompatibility[str, int]:
    terms = [Term[str, int](node, _Set(mask)) for node, mask in clause.present.items()]
    if clause.absent:
        terms.append(Term(clause.absent, _Set(ANY), positive=False))
    # The one cause that keeps `origin`: DEPENDENCY loses it when clauses merge. The library does
    # not document this, so a test compares the whole solver with brute force.
    return Incompatibility(terms, IncompatibilityCause.NO_VERSIONS, origin=clause.origin)


class _Set:
    __slots__ = ("bits",)

    def __init__(self, bits: int) -> None:
        self.bits = bits

    @classmethod
    def empty(cls) -> "_Set":
        return cls(0)

    @classmethod
    def full(cls) -> "_Set":
        return cls(ANY)

    @classmethod
    def singleton(cls, version: int) -> "_Set":
        return cls(1 << version)

    @property
    def is_empty(self) -> bool:
        return not self.bits

    def __contains__(self, version: int, /) -> bool:
        return bool(self.bits >> version & 1)

    def __and__(self, other: Any) -> "_Set":
        return _Set(self.bits & other.bits)

    def __or__(self, other: Any) -> "_Set":
        return _Set(self.bits | other.bits)

    def __sub__(self, other: Any) -> "_Set":
        return _Set(self.bits & ~other.bits)

    def __invert__(self) -> "_Set":
        return _Set(~self.bits)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Set) and self.bits == other.bits

    def __hash__(self) -> int:
        return hash(self.bits)

    def is_subset(self, other: "_Set") -> bool:
        return not self.bits & ~other.bits

    def is_superset(self, other: "_Set") -> bool:
        return other.is_subset(self)

    def is_disjoint(self, other: "_Set") -> bool:
        return not self.bits & other.bits

    def relation(self, other: "_Set") -> RangeRelation:
        shared = self.bits & other.bits
        if shared == self.bits:
            return RangeRelation.SUBSET if shared else RangeRelation.EMPTY
        return RangeRelation.OVERLAPPING if shared else RangeRelation.DISJOINT
