"""From a check that fails to the rules that mend it, or to the reason why none does."""

from dataclasses import dataclass

from resolve_env.model.finding import RUN_PREFIX, VERIFY_PREFIX, Finding
from resolve_env.model.rule import Rule
from resolve_env.planner.plan import Objection
from resolve_env.planner.providers import Providers
from resolve_env.planner.request import Request
from resolve_env.planner.runs import wording
from resolve_env.planner.runs.baselines import Baselines
from resolve_env.planner.runs.bench import Bench, Check
from resolve_env.planner.runs.repairs import Repairs
from resolve_env.planner.runs.trials import Trials, Tried, Variant
from resolve_env.planner.runs.walk import Walk

# A result is confirmed by one more run, or by several if they are quick.
_MOST_REPEATS = 4
_SECONDS_FOR_REPEATS = 8


@dataclass(frozen=True)
class Found:
    """The end of a search: objections that mend the failure, or else a finding."""

    objections: tuple[Objection, ...] = ()
    to_share: tuple[Rule, ...] = ()
    finding: Finding | None = None


class _FlakyError(Exception):
    """A lock has both passed and failed. The message is the failure's."""


class Search:
    """The search for what mends one failure."""

    def __init__(
        self, request: Request, bench: Bench, providers: Providers, check: Check, failure: Tried
    ) -> None:
        self._request = request
        self._bench = bench
        self._check = check
        self._failure = failure
        self._prefix = RUN_PREFIX if check.is_the_users else VERIFY_PREFIX
        self._repairs = Repairs(request, providers, self._prefix)
        self._trials = Trials(bench, check, failure, self._repairs)

    def run(self) -> Found:
        """Try what the error suggests. Failing that, find a lock that passes and walk back."""
        if repair := self.repair():
            return Found((repair,))
        try:
            return self._by_trials()
        except _FlakyError as error:
            if self._check.is_the_users:
                self._bench.best_passed = None
            return Found(finding=wording.flaky(self._check, str(error)))

    def repair(self, must_pass: Check | None = None) -> Objection | None:
        """Return the first suggested rule with which the error goes, and `must_pass` passes."""
        plan, outcome = self._failure.plan, self._failure.outcome
        raised = {(each.rule.id, each.rule.summary) for each in plan.objections}
        for rule in self._repairs.suggested_by(outcome, plan):
            if (rule.id, rule.summary) in raised or rule.id in self._request.settings.ignore:
                continue
            raised.add((rule.id, rule.summary))
            objection = Objection(rule, may_move_pins=True, is_from_a_run=True)
            mended = self._trials.solve(Variant(preferred=plan.problem.preferred), [rule])
            if mended is None and plan.goal.may_relax:
                return objection
            if mended is None or mended.versions == plan.versions:
                continue
            changed = dict(mended.versions.items() - plan.versions.items())
            moves = ", ".join(
                f"{name} {changed[name]}" for name in sorted(rule.mentioned & changed.keys())
            )
            purpose = f"{moves or 'other releases'}, as the error suggests"
            after = self._bench.run(self._check, mended, purpose)
            if after.kind == outcome.kind or after.unbuilt not in ("", outcome.unbuilt):
                continue
            if must_pass is None or self._bench.run(must_pass, mended, "the same lock").passed:
                return objection
        return None

    def _by_trials(self) -> Found:
        self._confirm(self._failure)
        baselines = Baselines(self._trials, self._request)
        baseline = baselines.find()
        if baseline is None:
            diagnosis = self._repairs.diagnosis(self._failure.outcome, self._failure.plan)
            finding = wording.nothing_passes(
                self._check, self._failure, baselines.failed, diagnosis
            )
            return Found(finding=finding)
        walk = Walk(self._trials, baseline)
        culprits = walk.run()
        for culprit in culprits:
            self._confirm(culprit.failing)
        self._confirm(walk.good)
        holds = (wording.holding_rule(culprit, self._prefix) for culprit in culprits)
        objections = [Objection(rule, may_move_pins=False, is_from_a_run=True) for rule in holds]
        objections += self._trials.repairs_needed_by(walk.good.plan)
        to_share = (wording.rule_to_share(culprit, self._check) for culprit in culprits)
        return Found(tuple(objections), tuple(filter(None, to_share)))

    def _confirm(self, tried: Tried) -> None:
        """Run a trial again. Raises _FlakyError if it ends otherwise."""
        first = tried.outcome
        if first.unbuilt or first.timed_out:
            return
        repeats = min(int(_SECONDS_FOR_REPEATS / max(first.seconds, 0.001)), _MOST_REPEATS)
        verb = "passes" if first.passed else "fails"
        for _ in range(max(repeats, 1)):
            again = self._bench.run_again(self._check, tried.plan, f"whether it {verb} again")
            if again.passed != first.passed:
                raise _FlakyError(first.error or again.error)
