"""Finding some lock that passes: one that is at hand, or else the solution of an earlier time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from resolve_env.lockfile.existing import read_lock
from resolve_env.lockfile.location import passed_lock_path
from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import find_environment
from resolve_env.model.copies import replace
from resolve_env.model.torch_build import TORCH
from resolve_env.planner.request import Request
from resolve_env.planner.runs.trials import Trials, Tried, Variant, Versions
from resolve_env.solver.release import Release
from resolve_env.solver.vintage import Vintage
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

# How far back to look, in days, and in releases for an index that gives no dates.
_STEPS_BACK = (
    *((30, 1), (91, 2), (182, 3), (365, 4), (547, 6), (730, 8)),
    *((1095, 12), (1461, 16), (1826, 32), (2191, 64), (2922, 128)),
)
_STEPS_FOR_AN_UNLIKELY_CAUSE = ((182, 3), (730, 8))
_MOST_DAYS_IN_BETWEEN = 10
_NARROWEST_GAP = timedelta(days=20)
# The walk back usually takes about this many runs.
_RUNS_AFTER_A_BASELINE = 15


@dataclass(frozen=True)
class Baseline:
    """A lock that was tried in the hope that it passes."""

    description: str
    tried: Tried
    day: date | None = None


class Baselines:
    """Looks for a lock that passes. `failed` has those that did not."""

    def __init__(self, trials: Trials, request: Request) -> None:
        self.failed: list[Baseline] = []
        self._trials = trials
        self._request = request
        self._failure = trials.failure

    def find(self) -> Tried | None:
        """Return the first that passes, if any does."""
        for description, variant in self._candidates():
            tried = self._trials.attempt(variant, description, _RUNS_AFTER_A_BASELINE)
            if tried is None:
                continue
            if tried.outcome.passed:
                return tried
            day = variant.vintage.day if variant.vintage else None
            self.failed.append(Baseline(description, tried, day))
        return None

    def _candidates(self) -> Iterator[tuple[str, Variant]]:
        for description, versions in self._locks_at_hand():
            yield description, Variant(preferred=versions, afresh=True)
        plan = self._failure.plan
        if plan.problem.preferred or plan.goal.remembered:
            yield "the newest releases", Variant(afresh=True)
        today = self._today()
        for day in self._request.commit_days:
            if day < today:
                yield from self._as_of(Vintage(day), ", when the project was committed")
        is_unlikely = self._failure.outcome.is_seldom_from_versions
        steps = _STEPS_FOR_AN_UNLIKELY_CAUSE if is_unlikely else _STEPS_BACK
        vintages = [Vintage(today - timedelta(days), releases) for days, releases in steps]
        for vintage in vintages:
            yield from self._as_of(vintage)
        if not is_unlikely:
            # Whatever was tried only with today's torch is now tried with that of its time.
            yield from (_of_its_time(vintage) for vintage in vintages)
            yield from self._days_in_between(today)

    def _as_of(self, vintage: Vintage, remark: str = "") -> Iterator[tuple[str, Variant]]:
        """Yield the lock of a time. torch is large, so it stays unless that changes the error."""
        description, variant = _of_its_time(vintage, remark)
        torch = self._failure.versions.get(TORCH)
        if torch and TORCH not in self._failure.outcome.suspects[:1]:
            count = len(self.failed)
            yield f"{description}, with torch {torch}", replace(variant, pinned={TORCH: torch})
            has_failed_alike = self.failed[count:] and self._is_the_same(self.failed[-1])
            if has_failed_alike and not remark:
                return
        yield description, variant

    def _days_in_between(self, today: date) -> Iterator[tuple[str, Variant]]:
        """Look between two days that fail differently: one error may begin after the other ends."""
        for _ in range(_MOST_DAYS_IN_BETWEEN):
            kinds = {each.day: each.tried.outcome.kind for each in self.failed if each.day}
            kinds[today] = self._failure.outcome.kind
            gaps = [
                (earlier, later)
                for earlier, later in pairwise(sorted(kinds))
                if kinds[earlier] != kinds[later] and later - earlier > _NARROWEST_GAP
            ]
            if not gaps:
                return
            earlier, later = gaps[-1]
            yield _of_its_time(Vintage(earlier + (later - earlier) / 2))

    def _locks_at_hand(self) -> Iterator[tuple[str, Versions]]:
        request, markers = self._request, self._failure.plan.problem.catalog.markers
        with suppress(InputError):
            path = passed_lock_path(request.output)
            yield f"the pins of {shown(path)}", read_lock(path).versions_for(markers)
        if request.existing and request.existing.versions:
            path = request.existing.path
            yield f"the pins of {shown(path)}", request.existing.versions_for(markers)
        with suppress(InputError):
            environment = request.machine.environment or find_environment(request.settings.venv)
            installed = read_installed(environment.sites).versions
            if any(demand.name in installed for demand in request.inputs.demands):
                yield f"the versions in {environment}", installed

    def _today(self) -> date:
        """Return the day of the failing plan's newest release. The clock is not repeatable."""
        plan = self._failure.plan
        chosen = plan.resolution.solution.items()
        days = (Release(plan.problem.catalog, name, each.position).day for name, each in chosen)
        return max(filter(None, days), default=date.today())

    def _is_the_same(self, baseline: Baseline) -> bool:
        return baseline.tried.outcome.kind == self._failure.outcome.kind


def _of_its_time(vintage: Vintage, remark: str = "") -> tuple[str, Variant]:
    return f"the releases of {vintage.day}{remark}", Variant(vintage=vintage)
