"""One search, in which dependencies, constraints and rules are all facts for PubGrub."""

import sys
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from functools import partial

from packaging.version import Version

from resolve_env.model.demand import Demand
from resolve_env.model.rule import Conditions
from resolve_env.rules.matcher import PackageSet, Verdict
from resolve_env.solver import pubgrub
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.menders import NODE_PREFIX, MenderChoice, menders_of
from resolve_env.solver.problem import Choice, Problem, Solution, versions_of
from resolve_env.solver.proof import ConflictError, RuleClause, build_proof, node_of, split_node
from resolve_env.solver.pubgrub import Clause
from resolve_env.solver.release_set import ANY_RELEASE, includes, is_single, older_than, only

# A package that has lost this many releases to one of its own dependencies is decided before that
# dependency instead. Otherwise `numpy numba` would buy the newest numpy with an ancient numba.
_LOSSES_BEFORE_REORDERING = 5
# The further a walk back through a package's releases has gone, the further it is likely to go.
_PREFETCHED_PER_FAILURE = 2
_MOST_PREFETCHED = 32
_SAME_RELEASE = "an extra has the version of its package"
_LAST_RANK = (sys.maxsize,)


class _RestartError(Exception):
    """Something was learnt that earlier decisions should have known."""


def search(problem: Problem) -> Solution:
    """Return the best solution that breaks none of the problem's rules, whatever their severity.

    Raises ConflictError when there is none, and SearchLimitError when it is too hard to tell.
    """
    strategy = _Search(problem)
    while True:
        try:
            return strategy.run()
        except _RestartError:
            continue


def search_or_none(problem: Problem) -> Solution | None:
    """Return what `search` does, or None where there is no solution."""
    try:
        return search(problem)
    except ConflictError:
        return None


def _rule_clauses(problem: Problem) -> dict[str, list[RuleClause]]:
    """Return the ways in which rules can be broken on the target, under each package they name."""
    by_package: dict[str, list[RuleClause]] = {}
    for rule in problem.rules:
        for when in rule.when:
            if problem.matcher.on_machine(when).verdict is Verdict.BROKEN and not when.checkout:
                for name in when.packages:
                    by_package.setdefault(name, []).append(RuleClause(rule, when))
    return by_package


class _Search:
    """The `pubgrub.Strategy` for one problem. What it learns in one run, it keeps for the next."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._catalog = problem.catalog
        self._candidates = Candidates(problem)
        self._rule_clauses = _rule_clauses(problem)

        # These last from run to run.
        self._ranks: dict[str, tuple[int, ...]] = {}
        self._asked: set[str] = set()
        """The nodes for which a release has been asked."""
        self._tried: dict[str, set[int]] = {}
        self._losses: Counter[tuple[str, str]] = Counter()
        """How many releases a package has lost to the version chosen for one dependency."""
        self._reordered: set[frozenset[str]] = set()
        self._must_add: set[Conditions] = set()
        """Conditions that a run has left broken for want of any of their absent packages."""

        # These start afresh in each run.
        self._entered: set[str] = set()
        self._exhausted: set[str] = set()
        """The packages that have had no release left to try."""
        self._pending: list[Clause] = []
        self._mender_choices: dict[str, MenderChoice] = {}

    def run(self) -> Solution:
        """Search from the start. Raises _RestartError if that has to be done again."""
        self._entered.clear()
        self._exhausted.clear()
        self._pending = []
        self._mender_choices.clear()
        demands = self._problem.demands
        roots = [
            (node, mask, demand)
            for demand in demands
            for node, mask in self._node_masks([demand], siblings=demands).items()
        ]
        try:
            decided = pubgrub.search(self, roots, self._problem.effort)
        except pubgrub.RefutedError as error:
            proof = build_proof(error.premises, self._problem, self._candidates)
            raise ConflictError(proof) from None
        return self._solution(decided)

    def rank(self, node: str, allowed: int) -> tuple[bool, tuple[int, ...], str]:
        """Return a node's place in the order of decisions. A package comes before its extras."""
        if node in self._mender_choices:
            return not is_single(allowed), _LAST_RANK, ""
        name, extra = split_node(node)
        # With one release left there is nothing to choose, and its dependencies narrow the rest.
        return not is_single(allowed), self._rank_of(name), extra

    def choose(self, node: str, allowed: int, decided: Mapping[str, int]) -> int | None:
        """Return the release to try; None if there is none, or if clauses are waiting."""
        if node in self._mender_choices:
            return self._mender_choices[node].choose(allowed, decided)
        name, extra = split_node(node)
        self._enter(name)
        if self._pending:
            return None
        if node in self._asked:
            self._problem.effort.choose_again()
        self._asked.add(node)
        if extra and name in decided:
            if includes(allowed, decided[name]):
                return decided[name]
            release = only(decided[name])
            self._pending.append(Clause({name: release, node: ~release}, _SAME_RELEASE))
            return None
        return self._choose_release(name, allowed, decided)

    def dependencies(self, node: str, version: int) -> Mapping[str, int]:
        """Return the nodes that a release needs. To PubGrub, a position is a version."""
        if node in self._mender_choices:
            return self._mender_choices[node].needs(version)
        name, extra = split_node(node)
        requires = self._catalog.requires(name, version, extra)
        masks = self._node_masks(requires, siblings=requires)
        if extra:
            masks[name] = masks.get(name, ANY_RELEASE) & only(version)
        for needed in requires:
            if self._candidates.admit_prereleases(needed) and needed.name in self._exhausted:
                raise _RestartError
        return masks

    def take_clauses(self) -> list[Clause]:
        """Return the clauses that are waiting, and forget them."""
        clauses = self._pending
        self._pending = []
        return clauses

    def _choose_release(self, name: str, allowed: int, decided: Mapping[str, int]) -> int | None:
        position = self._candidates.best(name, allowed)
        tried = self._tried.setdefault(name, set())
        if position in tried:
            return position
        most_tries = self._problem.most_tries
        if most_tries and len(tried) >= most_tries:
            return None
        if position is None:
            self._exhausted.add(name)
            return None
        self._problem.effort.read_release(name, position)
        older = allowed & self._catalog.releases(name).finals_if_any() & older_than(position)
        count = min(_PREFETCHED_PER_FAILURE * len(tried), _MOST_PREFETCHED)
        self._catalog.prefetch_newest(name, older, count)
        tried.add(position)
        self._count_losses(name, position, decided)
        return position

    def _node_masks(self, demands: Iterable[Demand], siblings: Iterable[Demand]) -> dict[str, int]:
        """Return the releases that these demands allow, by node. `siblings` will be needed soon."""
        masks: dict[str, int] = {}
        for demand in demands:
            releases = self._catalog.releases(demand.name)
            if demand.name not in self._entered:
                self._prefetch(siblings)
                self._enter(demand.name)
            allowed = releases.matching(demand.specifier)
            for extra in ("", *sorted(demand.extras)):
                node = node_of(demand.name, extra)
                masks[node] = masks.get(node, ANY_RELEASE) & allowed
        return masks

    def _prefetch(self, demands: Iterable[Demand]) -> None:
        """Once one listing has had to be fetched, start on those that will be needed next."""
        if self._catalog.index.transport.used:
            for demand in demands:
                self._catalog.prefetch(demand, self._problem.preferred)

    def _rank_of(self, name: str) -> tuple[int, ...]:
        """Return a package's rank, giving it the next one if it has none.

        That is input order for direct requirements, then the order in which others were needed.
        """
        return self._ranks.setdefault(name, (len(self._ranks),))

    def _enter(self, name: str) -> None:
        """Bring a package into this run, with its constraints and the rules that it completes."""
        if name in self._entered:
            return
        self._entered.add(name)
        self._rank_of(name)
        releases = self._catalog.releases(name)
        for bound in self._candidates.bounds_on(name):
            excluded = releases.all & ~releases.matching(bound.specifier)
            # A requirement is one of the roots already.
            if excluded and not any(bound is demand for demand in self._problem.demands):
                self._pending.append(Clause({name: excluded}, bound))
        for rule_clause in self._rule_clauses.get(name, ()):
            self._enter_rule(rule_clause)

    def _enter_rule(self, rule_clause: RuleClause) -> None:
        """Bring in a rule once all of its packages have entered, so it never causes a fetch."""
        when = rule_clause.when
        if not self._entered.issuperset(when.packages):
            return
        # PubGrub does not branch on a choice between absent packages; see _solution.
        if len(when.absent) > 1 and when not in self._must_add:
            return
        broken = {name: self._broken_releases(when, name) for name in when.packages}
        if not all(broken.values()):
            return
        if when.unless:
            node = f"{NODE_PREFIX}{len(self._mender_choices)}"
            choice = self._mender_choices[node] = MenderChoice.of(when, self._catalog)
            self._pending.append(Clause(broken, rule_clause, node, choice.versions))
        else:
            absent = when.absent[0] if when.absent else ""
            self._pending.append(Clause(broken, rule_clause, absent))

    def _broken_releases(self, when: Conditions, name: str) -> int:
        """Return the mask of the releases of one package that meet a rule's conditions."""
        releases = self._catalog.releases(name)
        suspects = releases.within(when.packages[name])
        # Judging a torch that the table lacks reads its wheel, so only possible ones are judged.
        for bound in self._candidates.bounds_on(name):
            if not bound.why:
                suspects &= releases.matching(bound.specifier)
        if releases.has_known_versions and not when.depends_on_build_of(name):
            return suspects
        return releases.where(partial(self._is_broken, when, name), suspects)

    def _is_broken(self, when: Conditions, name: str, version: Version) -> bool:
        return self._problem.matcher.on_release(when, name, version).verdict is Verdict.BROKEN

    def _count_losses(self, name: str, position: int, decided: Mapping[str, int]) -> None:
        """Count the earlier decisions that rule out a release; reorder if one often has."""
        for needed in self._catalog.requires(name, position):
            dependency = needed.name
            if dependency not in decided or self._rank_of(dependency) >= self._rank_of(name):
                continue
            allowed = self._catalog.releases(dependency).matching(needed.specifier)
            if includes(allowed, decided[dependency]):
                continue
            self._losses[name, dependency] += 1
            has_lost_enough = self._losses[name, dependency] >= _LOSSES_BEFORE_REORDERING
            pair = frozenset((name, dependency))
            if has_lost_enough and pair not in self._reordered:
                self._reordered.add(pair)
                # The longer tuple sorts just after the package's own.
                self._ranks[dependency] = (*self._rank_of(name), len(self._reordered))
                raise _RestartError

    def _solution(self, decided: Mapping[str, int]) -> Solution:
        """Return the decided packages that the requirements lead to, or that a rule calls for.

        A rule that any of several packages would satisfy is at first left out of the search. If
        none of them was decided anyway, the next run requires the first.
        """
        solution: Solution = {}
        self._collect(solution, decided, self._problem.demands)
        while broken := self._broken_by_absence(solution):
            added = self._decided_mender(broken.when, decided)
            if added is None:
                self._must_add.add(broken.when)
                raise _RestartError
            self._collect(solution, decided, [Demand(added)])
            solution[added].added_by = broken.rule
        return solution

    def _decided_mender(self, when: Conditions, decided: Mapping[str, int]) -> str | None:
        """Return the first package that mends these conditions at the release decided for it."""
        for name, bounds in menders_of(when):
            if name in decided and self._catalog.releases(name).versions[decided[name]] in bounds:
                return name
        return None

    def _broken_by_absence(self, solution: Solution) -> RuleClause | None:
        """Return a rule that the packages so far break for want of another."""
        packages = PackageSet(versions_of(solution))
        judge = self._problem.matcher.judge
        for name in solution:
            for rule_clause in self._rule_clauses.get(name, ()):
                when = rule_clause.when
                if (when.absent or when.unless) and judge(when, packages).is_broken:
                    return rule_clause
        return None

    def _collect(
        self, solution: Solution, decided: Mapping[str, int], roots: Iterable[Demand]
    ) -> None:
        """Add these packages to a solution, and all that they need, breadth first."""
        queue = deque(("", demand) for demand in roots)
        while queue:
            parent, demand = queue.popleft()
            name = demand.name
            position = decided[name]
            if name not in solution:
                solution[name] = Choice(self._catalog.releases(name).versions[position], position)
                queue.extend((name, needed) for needed in self._catalog.requires(name, position))
            choice = solution[name]
            if parent and parent != name:
                choice.needed_by.append((parent, demand))
            for extra in sorted(demand.extras - choice.extras):
                choice.extras.add(extra)
                requires = self._catalog.requires(name, position, extra)
                queue.extend((name, needed) for needed in requires)
