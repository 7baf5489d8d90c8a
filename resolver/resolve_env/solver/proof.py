"""Why there is no solution: the facts that cannot all hold, in plain words."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from resolve_env.model.demand import Demand
from resolve_env.model.rule import Conditions, Rule
from resolve_env.model.torch_build import TORCH
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.menders import NODE_PREFIX
from resolve_env.solver.problem import Problem
from resolve_env.solver.pubgrub import Premise
from resolve_env.solver.release_set import ReleaseSet, newest_first, only

_MOST_SPECIFIERS = 3


class RuleClause(Struct, frozen=True):
    """One way to break a rule: the rule, with one of its sets of conditions."""

    rule: Rule
    when: Conditions


class Proof(Struct, frozen=True):
    """The facts that together leave no solution."""

    facts: tuple[str, ...]
    bounds: tuple[Demand, ...]
    """The requirements and constraints among the facts."""
    rules: tuple[Rule, ...]
    """The rules among the facts."""
    unlisted: tuple[str, ...]
    """Packages that the index does not have."""


class ConflictError(Exception):
    """A problem has no solution, and `proof` says why."""

    def __init__(self, proof: Proof) -> None:
        super().__init__("; ".join(proof.facts))
        self.proof = proof


def node_of(name: str, extra: str) -> str:
    """Return what the search calls a package, or one of its extras.

    An extra is searched as a package of its own, tied to its package's version.
    """
    return f"{name}[{extra}]" if extra else name


def split_node(node: str) -> tuple[str, str]:
    """Return a node's package and its extra, which is empty for the package itself."""
    name, _, extra = node.partition("[")
    return name, extra[:-1]


def build_proof(premises: Iterable[Premise], problem: Problem, candidates: Candidates) -> Proof:
    """Put the premises of a failed search into words.

    The derivation is left out: its premises are shorter, and are what a user can change.
    """
    causes = _Causes()
    for premise in premises:
        causes.add(premise)
    bounds = sorted(causes.bounds, key=_input_order)

    words = _Words(problem, candidates)
    facts = [words.bound(bound) for bound in bounds]
    for edge in _parents_first(causes.edges, bounds):
        facts += words.dependency(edge, causes.edges[edge])
    for rule_clause, masks in causes.rule_clauses.items():
        facts.append(words.rule(rule_clause, masks))
    for name, mask in causes.unavailable.items():
        facts += words.unavailable(name, mask)

    rules = {rule_clause.rule.id: rule_clause.rule for rule_clause in causes.rule_clauses}
    names = [bound.name for bound in bounds] + [edge.child for edge in causes.edges]
    unlisted = [name for name in names if not problem.catalog.releases(name).is_listed]
    return Proof(
        facts=tuple(dict.fromkeys(facts)),
        bounds=tuple(bounds),
        rules=tuple(rules.values()),
        unlisted=tuple(dict.fromkeys(unlisted)),
    )


class _Edge(NamedTuple):
    """A node, and a package that it needs."""

    node: str
    child: str

    @property
    def parent(self) -> str:
        """The package that has the dependency."""
        return _package_of(self.node)


class _Causes(Struct):
    """Premises by kind. Those that differ only in their releases are merged into one mask."""

    bounds: list[Demand] = []
    rule_clauses: dict[RuleClause, dict[str, int]] = {}
    edges: dict[_Edge, int] = {}
    unavailable: dict[str, int] = {}

    def add(self, premise: Premise) -> None:
        """File a premise under its kind."""
        node, mask = premise.terms[0] if premise.terms else ("", 0)
        if premise.origin is None and node.startswith(NODE_PREFIX):
            return  # The rule's own words name the packages that mend it.
        if isinstance(premise.origin, Demand) and premise.origin not in self.bounds:
            self.bounds.append(premise.origin)
        elif isinstance(premise.origin, RuleClause):
            self.rule_clauses[premise.origin] = dict(premise.terms)
        elif premise.kind == "dependency":
            needed_node, _ = premise.terms[-1]
            edge = _Edge(node, _package_of(needed_node))
            self.edges[edge] = self.edges.get(edge, 0) | mask
        elif premise.kind == "unavailable":
            name = _package_of(node)
            self.unavailable[name] = self.unavailable.get(name, 0) | mask


def _package_of(node: str) -> str:
    name, _ = split_node(node)
    return name


def _input_order(bound: Demand) -> tuple[bool, int]:
    """Sort the user's bounds by line, and the solver's own after them."""
    line = bound.origin.line if bound.origin else 0
    return bool(bound.why), line


def _parents_first(edges: dict[_Edge, int], bounds: list[Demand]) -> list[_Edge]:
    """Return the edges from the user's packages downwards, so that the facts read as a chain."""
    names = [bound.name for bound in bounds if not bound.why]
    # The list grows while it is walked, which makes this a breadth-first search.
    for name in names:
        names += [edge.child for edge in edges if edge.parent == name and edge.child not in names]
    places = {name: place for place, name in enumerate(names)}
    return sorted(edges, key=lambda edge: places.get(edge.parent, len(places)))


class _Words:
    """Puts each kind of cause into words."""

    def __init__(self, problem: Problem, candidates: Candidates) -> None:
        self._problem = problem
        self._catalog = problem.catalog
        self._candidates = candidates

    def bound(self, demand: Demand) -> str:
        """Say who set a requirement or a constraint."""
        if demand.why:
            return demand.why
        verb = "asks for" if demand in self._problem.demands else "allows only"
        return f"{demand.origin or 'the input'} {verb} {demand}{self._if_unmatched([demand])}"

    def dependency(self, edge: _Edge, mask: int) -> Iterator[str]:
        """Say what some releases need of another package, if their metadata names it."""
        name, extra = split_node(edge.node)
        releases = self._catalog.releases(name)
        needs = [
            demand
            for position in newest_first(mask & releases.all)
            for demand in self._catalog.requires(name, position, extra)
            if demand.name == edge.child
        ]
        if not needs:
            return
        texts = list(dict.fromkeys(map(str, needs)))
        if len(texts) > _MOST_SPECIFIERS:
            texts = [f"from {texts[-1]} to {texts[0]}, by release"]
        subject = releases.describe(mask).replace(name, edge.node, 1)
        yield f"{subject} needs {' or '.join(texts)}{self._if_unmatched(needs)}"

    def rule(self, rule_clause: RuleClause, masks: dict[str, int]) -> str:
        """Say what a rule forbids. `masks` has the releases that break it, by package."""
        rule, when = rule_clause.rule, rule_clause.when
        forbidden = str(when)
        detail = ""
        if when.depends_on_build_of(TORCH):
            torch = self._catalog.releases(TORCH)
            newest = torch.newest_in(masks[TORCH])
            detail = f" {self._problem.matcher.on_release(when, TORCH, newest).detail}"
            if when.build:
                forbidden = torch.describe(masks[TORCH])
        return f"rule {rule.id} forbids {forbidden}: {rule.summary}.{detail}"

    def unavailable(self, name: str, mask: int) -> Iterator[str]:
        """Say why none of some releases could be chosen, in one fact for each reason."""
        releases = self._catalog.releases(name)
        by_problem: dict[str, int] = {}
        # Beside final releases, pre-releases are no part of the story.
        for position in newest_first(releases.finals_if_any(mask)):
            problem = self._candidates.problem_with(name, position)
            by_problem[problem] = by_problem.get(problem, 0) | only(position)
        for problem, affected in by_problem.items():
            yield f"{releases.describe(affected)} {problem}"

    def _if_unmatched(self, demands: list[Demand]) -> str:
        """Return words to add where no release matches any of these demands on one package."""
        releases = self._catalog.releases(demands[0].name)
        if any(releases.matching(demand.specifier) for demand in demands):
            return ""
        return f", but {_what_exists(releases)}"


def _what_exists(releases: ReleaseSet) -> str:
    if not releases.is_listed:
        return "the index has no such package"
    if not releases.versions:
        return "it has no release before the --exclude-newer date"
    newest = releases.newest_in(releases.finals_if_any())
    before = " before the cut-off date" if releases.is_cut else ""
    return f"there is no such release{before} (the newest is {newest})"
