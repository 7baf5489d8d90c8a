"""Turning broken links into rules for the solver, until a solution has none that can be mended."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from packaging.version import Version

from resolve_env.diagnosis.history import Releases
from resolve_env.link.check import Links
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.findings import describe_link, link_id, symptom
from resolve_env.link.linker import Linked
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.world import World
from resolve_env.model.bounds import Bounds
from resolve_env.model.rule import Conditions, Rule
from resolve_env.rules.rule_set import module_providers
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError

T = TypeVar("T")
MOST_ROUNDS = 30
# One mismatch breaks many links, and the move that mends the first few usually mends the rest.
_LINKS_A_ROUND = 4


@dataclass(frozen=True)
class Mended(Generic[T]):
    result: T
    rules: tuple[Rule, ...]
    world: World
    linked: Linked


class Mender:
    def __init__(
        self,
        links: Links,
        problem: Problem,
        direct: Collection[str],
        at_hand: Iterable[Tree] = (),
        *,
        pins_move: bool = False,
    ) -> None:
        self._links = links
        self._problem = problem
        self._direct = direct
        self._pins_move = pins_move
        self._at_hand = list(at_hand)
        self._releases = Releases(problem.catalog, links.linker, self._at_hand)

    def mend(self, solve: Callable[[Problem], tuple[T, Mapping[str, Version]]]) -> Mended[T]:
        """A ConflictError that owes nothing to a link is passed on."""
        rules: list[Rule] = []
        seen: set[object] = set()
        for left in reversed(range(MOST_ROUNDS)):
            result, versions = self._solve(solve, rules)
            world = self._world(versions)
            linked = self._links.linker.link(world, self._direct)
            pairs: Counter[tuple[str, str]] = Counter()
            before = len(rules)
            for miss in self._links.misses(linked) if left else ():
                pair = miss.importer, miss.provider
                key = (miss.link, *map(versions.get, pair))
                if miss.certain and key not in seen and pairs[pair] < _LINKS_A_ROUND:
                    seen.add(key)
                    if rule := self._rule(miss, world, versions):
                        pairs[pair] += 1
                        rules.append(rule)
            if len(rules) == before:
                break
        return Mended(result, tuple(rules), world, linked)

    def _solve(
        self, solve: Callable[[Problem], tuple[T, Mapping[str, Version]]], rules: list[Rule]
    ) -> tuple[T, Mapping[str, Version]]:
        """Links that the user's pins leave no way to mend are taken off the list."""
        while True:
            try:
                return solve(replace(self._problem, rules=(*self._problem.rules, *rules)))
            except ConflictError as error:
                if not rules:
                    raise
                cited = [rule for rule in rules if rule in error.proof.rules]
                rules.remove((cited or rules)[-1])

    def _world(self, versions: Mapping[str, Version]) -> World:
        trees = self._releases.trees(versions)
        owners = {tree.name for tree in trees}
        loose = (x for x in self._at_hand if not x.complete and x not in trees)
        trees[:0] = (x for x in loose if x.version == str(versions.get(x.name, "")))
        target = self._problem.matcher.target
        return self._links.world(trees, target, complete=owners >= versions.keys())

    def _rule(self, miss: Miss, world: World, versions: Mapping[str, Version]) -> Rule | None:
        own = miss.importer == PROJECT
        if not (own or miss.importer in versions) or miss.provider not in ("", *versions):
            return None
        if not miss.provider:
            usual = [x for x in module_providers().get(miss.module, ()) if x not in versions]
            if not usual or not versions or not self._releases.usable(usual[0]):
                return None
            # A rule must name a package that is present, and for the project's code any will do.
            anchor = self._problem.demands[0].name if own else miss.importer
            bounds = Bounds.parse("*" if own else f"=={versions[anchor].public}")
            when = Conditions({anchor: bounds}, absent=tuple(usual))
            return _as_rule(miss, describe_link(miss, world), when)
        day = None if own else self._releases.day(miss.importer, versions[miss.importer])
        if not (lacking := self._releases.lacking(miss, world, day)):
            return None
        summary = f"{miss.provider} {self._releases.way_out(miss.provider, lacking)}: {describe_link(miss, world)}"
        if own:
            return _as_rule(miss, summary, Conditions({miss.provider: lacking.bounds}))
        now = versions[miss.importer]
        bounds = Bounds.parse(f"=={now.public}")
        if any(x != now for x in self._allowed(miss.importer)):
            # Where a name was removed, an older importer is a way out only if nothing else is.
            stuck = all(x in lacking.bounds for x in self._allowed(miss.provider))
            down, up = bool(stuck or lacking.above), bool(stuck or lacking.below)
            needing = self._releases.needing(miss, world, down=down, up=up)
            bounds = needing.bounds
            if stuck and (way_out := self._releases.way_out(miss.importer, needing)):
                lacks = f"which {miss.provider} {versions[miss.provider]} lacks"
                summary = f"{miss.importer} {way_out}: {describe_link(miss, world)}, {lacks}"
        when = Conditions({miss.importer: bounds, miss.provider: lacking.bounds})
        return _as_rule(miss, summary, when)

    def _allowed(self, name: str) -> list[Version]:
        problem, usable = self._problem, self._releases.usable(name)
        bounds = [x for x in (*problem.demands, *problem.constraints) if x.name == name]
        return [v for v in usable if self._pins_move or all(v in x.specifier for x in bounds)]


def _as_rule(miss: Miss, summary: str, when: Conditions) -> Rule:
    remedy = f"Keep to this, or set it aside with --ignore {link_id(miss)}."
    return Rule(
        link_id(miss), summary, remedy, when=(when,), evidence="source", symptoms=(symptom(miss),)
    )
