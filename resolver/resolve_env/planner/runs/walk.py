"""From a lock that passes back to the newest lock that passes.

Every package that differs starts out *held* at its passing version. Groups of them are set *free*
to take their newest, halving a group that fails until one package is left: a *culprit*. Bisection
finds its newest passing release, where it is then held. The lock in hand passes at every step.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.planner.runs.trials import Trials, Tried, Variant
from resolve_env.solver.candidates import Candidates
from resolve_env.solver.problem import Solution
from resolve_env.solver.release_set import newer_than, older_than
from resolve_env.solver.wheels import may_not_build
from resolve_env.system.text import count

_SUSPECTS_TRIED_ALONE = 2
# After this many different errors in one package's releases, any failure counts as the same.
_MOST_ERRORS_TOLD_APART = 3
_MOST_SECOND_LOOKS = 2
_RUNS_FOR_A_BISECTION = 6
_MOST_NAMES = 3


@dataclass(frozen=True)
class Culprit:
    """A package that cannot be newer, with the two trials that show it."""

    name: str
    passing: Tried
    failing: Tried


class Walk:
    """One walk. `good` is the newest lock that has passed so far."""

    def __init__(self, trials: Trials, baseline: Tried) -> None:
        self.good = baseline
        self._trials = trials
        self._newest = trials.failure.versions
        # Otherwise a solver could meet a hold by taking some other package further back.
        self._floors = {
            name: min(version, self._newest.get(name, version))
            for name, version in baseline.versions.items()
        }
        self._free: set[str] = set()
        self._culprits: dict[str, Culprit] = {}
        self._cleared: set[tuple[str, Version]] = set()

    def run(self) -> list[Culprit]:
        """Walk as far as the check allows, and return the packages that must stay behind."""
        leads = self._hold_only_a_suspect()
        self._free_all_that_can_be(leads)
        for _ in range(_MOST_SECOND_LOOKS):
            if not self._look_again():
                break
            self._free_all_that_can_be([])
        return [each for each in self._culprits.values() if each.name in self.good.versions]

    def _hold_only_a_suspect(self) -> list[str]:
        """Try the packages that the traceback names. Return those that remain worth a look."""
        suspects = [name for name in self._trials.failure.outcome.suspects if name in self._held()]
        for name in suspects[:_SUSPECTS_TRIED_ALONE]:
            others = set(self._held()) - {name}
            purpose = f"the newest, with only {name} at {self.good.versions[name]}"
            tried = self._set_free(others, purpose, _RUNS_FOR_A_BISECTION)
            if tried.outcome.passed or not _is_same(tried, self._trials.failure):
                return [name]
        return suspects

    def _free_all_that_can_be(self, leads: Sequence[str]) -> None:
        while held := self._held():
            failing = self._set_free(held, f"the newest of {_listed(held)}", len(held).bit_length())
            if not failing.outcome.passed:
                self._settle(*self._isolate(held, failing, leads))
                leads = []

    def _isolate(self, group: list[str], failing: Tried, leads: Sequence[str]) -> tuple[str, Tried]:
        """Return one package of a group that fails when it is set free, and that trial."""
        direct = [demand.name for demand in failing.plan.problem.demands]
        hints = [leads, failing.outcome.suspects or direct]
        while len(group) > 1:
            first, second = _split(group, hints)
            left = len(group).bit_length() + _RUNS_FOR_A_BISECTION
            tried = self._set_free(first, f"the newest of {_listed(first)}", left)
            if not (tried.outcome.passed or _is_same(tried, failing)):
                # Another problem is in the way. It may go when the other half is free too.
                other = self._set_free(second, f"the newest of {_listed(second)}", left)
                if other.outcome.passed or _is_same(other, failing):
                    first, second, tried = second, first, other
            group, failing = (second, failing) if tried.outcome.passed else (first, tried)
        return group[0], failing

    def _settle(self, name: str, failing: Tried) -> None:
        """Take a package that fails at its newest as far as it can go, and hold it there."""
        if not self._passes_without_its_company(name, failing):
            failing = self._bisect(name, failing)
            if not self._passes_without_its_company(name, failing):
                self._culprits[name] = Culprit(name, self.good, failing)

    def _passes_without_its_company(self, name: str, failing: Tried) -> bool:
        """Whether the fault lies with the packages that moved along with this one.

        If so, they are held again in its place.
        """
        good = self.good.versions
        company = {each for each in good if failing.versions.get(each, good[each]) != good[each]}
        company -= {name}
        if not company or name not in good or (name, good[name]) in self._cleared:
            return False
        variant = self._variant(self._free.union([name]) - company, also_held=company)
        plan = self._trials.solve(variant)
        if plan is None or plan.versions.get(name) == good[name]:
            return False
        purpose = f"{name} {plan.versions.get(name, 'left out')}, without moving {_listed(company)}"
        tried = self._trials.attempt(variant, purpose, _RUNS_FOR_A_BISECTION)
        if not (tried and tried.outcome.passed):
            return False
        self._cleared.add((name, good[name]))
        self._free = self._free.union([name]) - company
        self.good = tried
        return True

    def _bisect(self, name: str, failing: Tried) -> Tried:
        """Move a package to its newest passing release. Return the trial of the next one."""
        for errors_left in reversed(range(_MOST_ERRORS_TOLD_APART)):
            versions = self._releases_between(name, failing)
            other_failure = None
            while versions:
                middle = len(versions) // 2
                tried = self._try_release(name, versions[middle], len(versions).bit_length() - 1)
                if tried is None:
                    del versions[middle]
                elif tried.outcome.passed:
                    self.good, other_failure, versions = tried, None, versions[middle + 1 :]
                elif _is_same(tried, failing) or not errors_left:
                    failing, versions = tried, versions[:middle]
                else:
                    # A different problem says nothing of this one, and a later release may pass.
                    other_failure, versions = tried, versions[middle + 1 :]
            if other_failure is None:
                break
            failing = other_failure
        return failing

    def _look_again(self) -> bool:
        """Retry each culprit whose company has changed since. Return whether any could move."""
        for name, culprit in list(self._culprits.items()):
            version = culprit.failing.versions.get(name)
            if culprit.passing.versions == self.good.versions or name not in self.good.versions:
                continue
            tried = self._try_release(name, version, len(self._culprits)) if version else None
            if tried and tried.outcome.passed:
                self.good = tried
                del self._culprits[name]
            else:
                self._culprits[name] = Culprit(name, self.good, tried or culprit.failing)
        return bool(self._held())

    def _set_free(self, names: Collection[str], purpose: str, runs_left: int) -> Tried:
        """Try the lock in hand with these packages free too. If it passes, they stay free."""
        free = self._free.union(names)
        # The lock in hand meets every variant, so only the search's limit can leave no answer.
        tried = self._trials.attempt(self._variant(free), purpose, runs_left) or self.good
        if tried.outcome.passed:
            self._free, self.good = free, tried
        return tried

    def _try_release(self, name: str, version: Version, runs_left: int) -> Tried | None:
        """Try one release. What is held moves only if the release needs it, and then least."""
        strict = self._variant(self._free)
        strict = replace(strict, pinned={**strict.pinned, name: version})
        yielding = {each: self.good.versions[each] for each in self._held() if each != name}
        loose = replace(
            strict,
            pinned={each: pin for each, pin in strict.pinned.items() if each not in yielding},
            preferred={**strict.preferred, **yielding},
            nearest=yielding,
        )
        for variant in (strict, loose):
            plan = self._trials.solve(variant)
            if plan and name in plan.versions:
                return self._trials.attempt(variant, f"{name} {version}", runs_left)
        return None

    def _variant(self, free: Collection[str], also_held: Collection[str] = ()) -> Variant:
        pinned = {
            name: version
            for name, version in self.good.versions.items()
            if name in also_held or (name not in free and version != self._newest.get(name))
        }
        # A pre-release or a yanked release can be chosen only where it is preferred.
        return Variant(pinned, self._floors, preferred={**self._newest, **pinned})

    def _held(self) -> list[str]:
        """Return the packages that are held and not yet known to matter, in the order to free them.

        A new package beside old dependencies is what metadata describes, and the reverse is not.
        So those that need others come first. torch is the slowest to change, and comes last.
        """
        plan = self.good.plan
        differing = (name for name, pin in plan.versions.items() if pin != self._newest.get(name))
        held = [name for name in differing if name not in self._free.union(self._culprits)]
        heavy = plan.problem.catalog.knowledge.torch_family
        solution = plan.resolution.solution
        return sorted(held, key=lambda name: (name in heavy, len(needers_of(name, solution)), name))

    def _releases_between(self, name: str, failing: Tried) -> list[Version]:
        """Return the releases to try between the passing one and the failing, oldest first."""
        problem = self.good.plan.problem
        low = self.good.plan.resolution.solution.get(name)
        high = failing.plan.resolution.solution.get(name)
        if not (low and high):
            return []
        releases = problem.catalog.releases(name)
        between = newer_than(low.position) & older_than(high.position)
        positions = Candidates(replace(problem, preferred={}, nearest={})).listed(name, between)
        usable = (each for each in positions if not may_not_build(problem.catalog, name, each))
        return sorted(releases.versions[position] for position in usable)


def _is_same(tried: Tried, other: Tried) -> bool:
    return tried.outcome.kind == other.outcome.kind


def _split(group: list[str], hints: list[Sequence[str]]) -> tuple[list[str], list[str]]:
    """Part a group by the next hint that divides it, which is then used up, or else in halves."""
    while hints:
        hint = hints.pop(0)
        hinted = [name for name in group if name in hint]
        if 0 < len(hinted) <= len(group) // 2:
            return hinted, [name for name in group if name not in hint]
    return group[: len(group) // 2], group[len(group) // 2 :]


def needers_of(name: str, solution: Solution) -> set[str]:
    """Return every package that leads to this one."""
    found: set[str] = set()
    waiting = [name]
    while waiting:
        parents = {parent for parent, _ in solution[waiting.pop()].needed_by} - found
        found |= parents
        waiting += parents
    return found


def _listed(names: Collection[str]) -> str:
    first, others = sorted(names)[:_MOST_NAMES], len(names) - _MOST_NAMES
    return ", ".join(first) + (f" and {count(others, 'other')}" if others > 0 else "")
