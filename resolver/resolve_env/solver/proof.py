"""Why there is no solution: the facts that cannot all hold, in plain words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from resolve_env.model.demand import Demand
from resolve_env.model.rule import Conditions, Rule
from resolve_env.model.torch_build import TORCH
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.problem import Problem
from resolve_env.solver.pubgrub import Premise
from resolve_env.solver.release_set import ReleaseSet, newest_first

_MOST_SPECIFIERS = 3


@dataclass(frozen=True)
class RuleClause:
    rule: Rule
    when: Conditions


@dataclass(frozen=True)
class Proof:
    facts: tuple[str, ...]
    bounds: tuple[Demand, ...]
    """The requirements and constraints among the facts."""
    rules: tuple[Rule, ...]
    unlisted: tuple[str, ...]
    """Packages that the index does not have."""


class ConflictError(Exception):
    def __init__(self, proof: Proof) -> None:
        super().__init__("; ".join(proof.facts))
        self.proof = proof


def node_of(name: str, extra: str) -> str:
    """An extra is searched as a package of its own, tied to its package's version."""
    return f"{name}[{extra}]" if extra else name


def split_node(node: str) -> tuple[str, str]:
    name, _, extra = node.partition("[")
    return name, extra[:-1]


def build_proof(premises: Iterable[Premise], problem: Problem, candidates: Candidates) -> Proof:
    """The derivation is left out: its premises are shorter, and are what a user can change."""
    bounds: list[Demand] = []
    shapes: dict[RuleClause, dict[str, int]] = {}
    edges: dict[tuple[str, str], int] = {}
    gaps: dict[str, int] = {}
    for premise in premises:
        node, mask = premise.terms[0] if premise.terms else ("", 0)
        if isinstance(premise.origin, Demand) and premise.origin not in bounds:
            bounds.append(premise.origin)
        elif isinstance(premise.origin, RuleClause):
            shapes[premise.origin] = dict(premise.terms)
        elif premise.kind == "dependency":
            edge = (node, split_node(premise.terms[-1][0])[0])
            edges[edge] = edges.get(edge, 0) | mask
        elif premise.kind == "unavailable":
            name = split_node(node)[0]
            gaps[name] = gaps.get(name, 0) | mask
    bounds.sort(key=lambda x: (bool(x.why), x.origin.line if x.origin else 0))
    words = _Words(problem, candidates)
    facts = [
        *map(words.bound, bounds),
        *(x for edge in _from_roots(edges, bounds) for x in words.dependency(*edge, edges[edge])),
        *(words.rule(shape, masks) for shape, masks in shapes.items()),
        *(fact for name, mask in gaps.items() for fact in words.unavailable(name, mask)),
    ]
    rules = {shape.rule.id: shape.rule for shape in shapes}
    names = dict.fromkeys((*(bound.name for bound in bounds), *(child for _, child in edges)))
    unlisted = (name for name in names if not problem.catalog.releases(name).is_listed)
    return Proof(tuple(dict.fromkeys(facts)), tuple(bounds), tuple(rules.values()), tuple(unlisted))


def _from_roots(edges: Iterable[tuple[str, str]], bounds: list[Demand]) -> list[tuple[str, str]]:
    """Parents before their children, so that the facts read as a chain."""
    names, edges = [bound.name for bound in bounds if not bound.why], list(edges)
    for name in names:
        names += [x for node, x in edges if split_node(node)[0] == name and x not in names]
    order = {name: place for place, name in enumerate(names)}
    return sorted(edges, key=lambda edge: order.get(split_node(edge[0])[0], len(order)))


class _Words:
    def __init__(self, problem: Problem, candidates: Candidates) -> None:
        self._problem = problem
        self._catalog = problem.catalog
        self._candidates = candidates

    def bound(self, demand: Demand) -> str:
        if demand.why:
            return demand.why
        verb = "asks for" if demand in self._problem.demands else "allows only"
        return f"{demand.origin or 'the input'} {verb} {demand}{self._if_none([demand])}"

    def dependency(self, node: str, child: str, mask: int) -> Iterator[str]:
        name, extra = split_node(node)
        project = self._catalog.releases(name)
        needs = [
            demand
            for at in newest_first(mask & project.all)
            for demand in self._catalog.requires(name, at, extra)
            if demand.name == child
        ]
        if not needs:
            return
        texts = list(dict.fromkeys(map(str, needs)))
        if len(texts) > _MOST_SPECIFIERS:
            texts = [f"from {texts[-1]} to {texts[0]}, by release"]
        who = project.describe(mask).replace(name, node, 1)
        yield f"{who} needs {' or '.join(texts)}{self._if_none(needs)}"

    def rule(self, shape: RuleClause, masks: dict[str, int]) -> str:
        rule, when = shape.rule, shape.when
        what, detail = str(when), ""
        if when.build or when.cuda:
            torch = self._catalog.releases(TORCH)
            newest = torch.versions[masks[TORCH].bit_length() - 1]
            detail = f" {self._problem.matcher.on_release(when, TORCH, newest).detail}"
            what = torch.describe(masks[TORCH]) if when.build else what
        return f"rule {rule.id} forbids {what}: {rule.summary}.{detail}"

    def unavailable(self, name: str, mask: int) -> Iterator[str]:
        project = self._catalog.releases(name)
        by_problem: dict[str, int] = {}
        # Beside final releases, pre-releases are no part of the story.
        for at in newest_first(mask & project.finals or mask & project.all):
            problem = self._candidates.problem_with(name, at)
            by_problem[problem] = by_problem.get(problem, 0) | 1 << at
        for problem, releases in by_problem.items():
            yield f"{project.describe(releases)} {problem}"

    def _if_none(self, demands: list[Demand]) -> str:
        project = self._catalog.releases(demands[0].name)
        if any(project.matching(demand.specifier) for demand in demands):
            return ""
        return f", but {_what_exists(project)}"


def _what_exists(project: ReleaseSet) -> str:
    if not project.is_listed:
        return "the index has no such package"
    if not project.versions:
        return "it has no release before the --exclude-newer date"
    newest = project.versions[(project.finals or project.all).bit_length() - 1]
    return f"there is no such release (the newest is {newest})"
