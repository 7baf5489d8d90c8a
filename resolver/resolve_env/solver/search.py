"""One search: dependencies, constraints and rules, all as incompatibilities."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from functools import partial

from packaging.version import Version

from resolve_env.model.demand import Demand
from resolve_env.model.rule import Conditions, Rule
from resolve_env.rules.matcher import PackageSet, Verdict
from resolve_env.solver import pubgrub
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.problem import Choice, Problem, Solution, versions_of
from resolve_env.solver.proof import ConflictError, RuleClause, build_proof, node_of, split_node
from resolve_env.solver.pubgrub import Clause

# A package that has lost this many releases to one of its own dependencies is decided before that
# dependency instead. Otherwise `numpy numba` would buy the newest numpy with an ancient numba.
_PATIENCE = 5
_SAME_RELEASE = "an extra has the version of its package"


class _RestartError(Exception):
    """Something was learnt that earlier decisions should have known."""


def search(problem: Problem) -> Solution:
    """Every rule of the problem is binding. Raises ConflictError when there is no solution."""
    search = _Search(problem)
    while True:
        try:
            return search.run()
        except _RestartError:
            continue


def search_or_none(problem: Problem) -> Solution | None:
    """Return what `search` does, or None where there is no solution."""
    try:
        return search(problem)
    except ConflictError:
        return None


class _Search:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._catalog = problem.catalog
        self._candidates = Candidates(problem)
        self._preferred = dict(problem.preferred)
        self._shapes: dict[str, list[RuleClause]] = {}
        for rule in problem.rules:
            for when in rule.when:
                machine = problem.matcher.on_machine(when)
                if machine.verdict is Verdict.BROKEN and not when.checkout:
                    for name in when.packages:
                        self._shapes.setdefault(name, []).append(RuleClause(rule, when))
        self._ranks: dict[str, tuple[int, ...]] = {}
        self._deferred: set[frozenset[str]] = set()
        self._must_add: set[Conditions] = set()
        self._seen: set[str] = set()
        self._exhausted: set[str] = set()
        self._pending: list[Clause] = []
        self._tried: dict[str, set[int]] = {}
        self._losses: Counter[tuple[str, str]] = Counter()

    def run(self) -> Solution:
        self._seen, self._exhausted, self._pending = set(), set(), []
        demands = self._problem.demands
        roots = [
            (node, mask, x) for x in demands for node, mask in self._needs([x], demands).items()
        ]
        try:
            decided = pubgrub.search(self, roots)
        except pubgrub.RefutedError as error:
            proof = build_proof(error.premises, self._problem, self._candidates)
            raise ConflictError(proof) from None
        return self._solution(decided)

    def rank(self, node: str, allowed: int) -> tuple[bool, tuple[int, ...], str]:
        name, extra = split_node(node)
        # With one release left there is nothing to choose, and its dependencies narrow the rest.
        return allowed.bit_count() != 1 or allowed < 0, self._rank_of(name), extra

    def choose(self, node: str, allowed: int, decided: Mapping[str, int]) -> int | None:
        name, extra = split_node(node)
        self._see(name)
        if self._pending:
            return None
        if extra and name in decided:
            bit = 1 << decided[name]
            if allowed & bit:
                return decided[name]
            self._pending.append(Clause({name: bit, node: ~bit}, _SAME_RELEASE))
            return None
        at = self._candidates.best(name, allowed)
        limit, tried = self._problem.most_tries, self._tried.setdefault(name, set())
        if limit and len(tried) >= limit and at not in tried:
            return None
        if at is None:
            self._exhausted.add(name)
        elif at not in tried:
            tried.add(at)
            project = self._catalog.releases(name)
            older = allowed & (project.finals or project.all) & (1 << at) - 1
            self._catalog.guess_older(name, older, min(2 * len(tried) - 2, 32))
            self._count_losses(name, at, decided)
        return at

    def dependencies(self, node: str, version: int) -> Mapping[str, int]:
        name, extra = split_node(node)
        requires = self._catalog.requires(name, version, extra)
        needs = self._needs(requires, requires)
        if extra:
            needs[name] = needs.get(name, pubgrub.ANY) & 1 << version
        for needed in requires:
            if self._candidates.admit_prereleases(needed) and needed.name in self._exhausted:
                raise _RestartError
        return needs

    def take_clauses(self) -> list[Clause]:
        clauses, self._pending = self._pending, []
        return clauses

    def _needs(self, demands: Iterable[Demand], siblings: Iterable[Demand]) -> dict[str, int]:
        needs: dict[str, int] = {}
        for demand in demands:
            if demand.name not in self._seen:
                self._load(demand.name, siblings)
            mask = self._catalog.releases(demand.name).matching(demand.specifier)
            for extra in ("", *sorted(demand.extras)):
                node = node_of(demand.name, extra)
                needs[node] = needs.get(node, pubgrub.ANY) & mask
        return needs

    def _load(self, name: str, siblings: Iterable[Demand]) -> None:
        """Once one listing has had to be fetched, start on those that will be needed next."""
        self._catalog.releases(name)
        if self._catalog.index.transport.used:
            for sibling in siblings:
                self._catalog.guess(sibling, self._preferred)
        self._see(name)

    def _rank_of(self, name: str) -> tuple[int, ...]:
        """Input order for direct requirements, then the order in which others were first needed."""
        return self._ranks.setdefault(name, (len(self._ranks),))

    def _see(self, name: str) -> None:
        """A rule enters the search once all of its packages have, so it never causes a fetch."""
        if name in self._seen:
            return
        self._seen.add(name)
        self._rank_of(name)
        project = self._catalog.releases(name)
        for bound in self._candidates.user_bounds.get(name, ()):
            outside = project.all & ~project.matching(bound.specifier)
            if outside and not any(bound is demand for demand in self._problem.demands):
                self._pending.append(Clause({name: outside}, bound))
        for shape in self._shapes.get(name, ()):
            when = shape.when
            # PubGrub does not branch on a choice between absent packages; see _solution.
            waits = len(when.absent) > 1 and when not in self._must_add
            if not waits and self._seen.issuperset(when.packages):
                present = {other: self._broken_releases(when, other) for other in when.packages}
                if all(present.values()):
                    self._pending.append(Clause(present, shape, next(iter(when.absent), "")))

    def _broken_releases(self, when: Conditions, name: str) -> int:
        project, allowed = self._catalog.releases(name), pubgrub.ANY
        # Judging a torch that the table lacks reads its wheel, so only possible ones are judged.
        for bound in self._candidates.user_bounds.get(name, ()):
            allowed &= project.matching(bound.specifier) if not bound.why else allowed
        allowed &= project.within(when.packages[name])
        if project.is_plain and not when.depends_on_build_of(name):
            return allowed
        return project.where(partial(self._holds, when, name), allowed)

    def _holds(self, when: Conditions, name: str, version: Version) -> bool:
        return self._problem.matcher.on_release(when, name, version).verdict is Verdict.BROKEN

    def _count_losses(self, name: str, at: int, decided: Mapping[str, int]) -> None:
        for needed in self._catalog.requires(name, at):
            other = needed.name
            if other not in decided or self._rank_of(other) >= self._rank_of(name):
                continue
            if self._catalog.releases(other).matching(needed.specifier) >> decided[other] & 1:
                continue
            self._losses[name, other] += 1
            pair = frozenset((name, other))
            if self._losses[name, other] >= _PATIENCE and pair not in self._deferred:
                self._deferred.add(pair)
                self._ranks[other] = (*self._rank_of(name), len(self._deferred))
                raise _RestartError

    def _solution(self, decided: Mapping[str, int]) -> Solution:
        solution: Solution = {}
        self._collect(solution, decided, self._problem.demands)
        while addition := self._addition(solution):
            rule, when = addition
            name = next((name for name in when.absent if name in decided), None)
            if name is None:
                self._must_add.add(when)
                raise _RestartError
            self._collect(solution, decided, [Demand(name)])
            solution[name].added_by = rule
        return solution

    def _addition(self, solution: Solution) -> tuple[Rule, Conditions] | None:
        """A rule that the packages so far break for want of another."""
        packages = PackageSet(versions_of(solution))
        for name in solution:
            for shape in self._shapes.get(name, ()):
                answer = shape.when.absent and self._problem.matcher.judge(shape.when, packages)
                if answer and answer.verdict is Verdict.BROKEN:
                    return shape.rule, shape.when
        return None

    def _collect(
        self, solution: Solution, decided: Mapping[str, int], roots: Iterable[Demand]
    ) -> None:
        queue = deque(("", demand) for demand in roots)
        while queue:
            parent, demand = queue.popleft()
            name, at = demand.name, decided[demand.name]
            fresh = [] if name in solution else [""]
            choice = solution.setdefault(
                name, Choice(self._catalog.releases(name).versions[at], at)
            )
            if parent and parent != name:
                choice.needed_by.append((parent, demand))
            fresh += sorted(demand.extras - choice.extras)
            choice.extras |= demand.extras
            queue += ((name, x) for extra in fresh for x in self._catalog.requires(name, at, extra))
