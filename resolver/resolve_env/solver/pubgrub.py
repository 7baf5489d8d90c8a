"""The adapter to nab-resolver, which does the PubGrub search. No other module imports it.

A node is a string, a version is a number, and a set of versions is an int with one bit for each.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol

from msgspec import Struct
from nab_resolver.errors import ResolutionError, ResolutionTerminatedError
from nab_resolver.resolver import BaseProvider, Resolver, ResolverObserver
from nab_resolver.root import ROOT
from nab_resolver.types import (
    Incompatibility,
    IncompatibilityCause,
    RangeRelation,
    RootRequirement,
    Term,
)

from resolve_env.solver.effort import Effort
from resolve_env.system.errors import IncompleteError

_EVERY_VERSION = -1


class Clause(Struct, frozen=True):
    """A combination to forbid: each node of `present` is in its set, and `absent` is not chosen."""

    present: Mapping[str, int]
    origin: object
    """The caller's reason for it, which comes back in a premise."""
    absent: str = ""
    absent_from: int = _EVERY_VERSION
    """The versions of `absent` that count as chosen."""


class Premise(Struct, frozen=True):
    """A given fact that a refutation rests on."""

    kind: Literal["given", "dependency", "unavailable"]
    terms: tuple[tuple[str, int], ...]
    """Nodes with their sets. Of a dependency, the first is the one that needs the last."""
    origin: object


class RefutedError(Exception):
    """There is no solution, because these premises cannot all hold."""

    def __init__(self, premises: list[Premise]) -> None:
        super().__init__()
        self.premises = premises


class Strategy(Protocol):
    """What the search asks of its caller: the order of decisions, and the facts."""

    def rank(self, node: str, allowed: int) -> Any:
        """Return a node's sort key. The node with the lowest is decided next."""

    def choose(self, node: str, allowed: int, decided: Mapping[str, int]) -> int | None:
        """Return the version to try for a node.

        Return None if no version will do, or if there are clauses to take first.
        """

    def dependencies(self, node: str, version: int) -> Mapping[str, int]:
        """Return the nodes that a version needs, each with the set that it must be in."""

    def take_clauses(self) -> Iterable[Clause]:
        """Return the clauses that have come up since the last call."""


def search(
    strategy: Strategy, roots: Iterable[tuple[str, int, object]], effort: Effort
) -> dict[str, int]:
    """Return the version of every node that was decided, in the order of the decisions.

    Each root is a node, the set that it must be in, and the origin of that requirement.
    Raises RefutedError when there is no solution.
    """
    resolver: Resolver[str, int] = Resolver(
        _Provider(strategy),
        observer=_Meter(effort),
        max_iterations=sys.maxsize,  # `effort` has the limit.
        range_type=_Set,
        root_version=0,
    )
    try:
        resolver.solve([RootRequirement(node, _Set(mask), origin) for node, mask, origin in roots])
    except ResolutionTerminatedError as error:
        raise IncompleteError(f"the search failed: {error}", "please report it") from error
    except ResolutionError as error:
        assert error.incompatibility
        underived = (clause for clause in error.incompatibility.walk() if clause.cause_left is None)
        raise RefutedError([_premise(clause) for clause in underived]) from None
    # The library's own result leaves out the nodes that only a clause brought in.
    return _without_root(resolver.solution.decisions())


def _without_root(by_node: Mapping[str, int]) -> dict[str, int]:
    """Leave out the library's own node, which stands for the requirements."""
    return {node: value for node, value in by_node.items() if node is not ROOT}


def _premise(clause: Incompatibility[Any, Any]) -> Premise:
    terms: Any = [term for term in clause.terms if term.package is not ROOT]
    sets = tuple((term.package, term.constraint.bits) for term in terms)
    if clause.cause is IncompatibilityCause.DEPENDENCY:
        return Premise("dependency", sets, None)
    return Premise("unavailable" if clause.origin is None else "given", sets, clause.origin)


class _Meter(ResolverObserver[str, int]):
    """Counts the library's own work.

    It learns a clause from each dead end, and reads that again whenever one of its nodes changes.
    """

    def __init__(self, effort: Effort) -> None:
        self._effort = effort
        self._learnt_about: Counter[str] = Counter()

    def on_learned(self, incompatibility: Incompatibility[str, int]) -> None:
        for term in incompatibility.terms:
            if term.package is not ROOT:
                self._learnt_about[term.package] += 1

    def on_derivation(self, package: str, *, positive: bool, cause: Any) -> None:
        if package in self._learnt_about:
            self._effort.recall_dead_ends(self._learnt_about[package])


class _Provider(BaseProvider[str, int]):
    """A strategy, behind the interface that the library calls."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._decided: Mapping[str, int] = {}
        self._dependencies: dict[tuple[str, int], dict[str, _Set]] = {}

    def receive_partial_solution_hint(self, positive_ranges: Any, decisions: Any) -> None:
        self._decided = decisions

    def choose_version(self, package: str, version_range: Any) -> int | None:
        return self._strategy.choose(package, version_range.bits, self._decided)

    def has_satisfying_version(self, package: str, version_range: Any) -> bool:
        # Asked only about the library's own constraints; ours are clauses.
        return False

    def get_dependencies(self, package: str, version: int) -> Mapping[str, "_Set"]:
        if (package, version) not in self._dependencies:
            masks = self._strategy.dependencies(package, version)
            sets = {node: _Set(mask) for node, mask in masks.items()}
            self._dependencies[package, version] = sets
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
        terms.append(Term(clause.absent, _Set(clause.absent_from), positive=False))
    # The one cause that keeps `origin`: DEPENDENCY loses it when clauses merge. The library does
    # not document this, so a test compares the whole solver with brute force.
    return Incompatibility(terms, IncompatibilityCause.NO_VERSIONS, origin=clause.origin)


class _Set:
    """A mask, behind the library's interface for a set of versions."""

    __slots__ = ("bits",)

    def __init__(self, bits: int) -> None:
        self.bits = bits

    @classmethod
    def empty(cls) -> "_Set":
        return cls(0)

    @classmethod
    def full(cls) -> "_Set":
        return cls(_EVERY_VERSION)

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
