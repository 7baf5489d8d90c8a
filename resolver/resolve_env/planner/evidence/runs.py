"""Real runs as evidence: each plan is installed and tried, and a failure becomes rules."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.model.finding import VERIFY_PREFIX, Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Rule
from resolve_env.planner.evidence.trial import FailedProbe, Trial, run_probes
from resolve_env.planner.plan import Objection, Plan
from resolve_env.planner.providers import Providers
from resolve_env.planner.request import Request
from resolve_env.planner.runs.bench import Bench, Check, Pins, pins_key
from resolve_env.planner.runs.outcome import Outcome, outcome_of
from resolve_env.planner.runs.search import Search
from resolve_env.planner.runs.trials import Tried
from resolve_env.planner.runs.wording import RUN_FAILS, RUN_IS_FLAKY, nothing_passes
from resolve_env.sandbox.command import Command
from resolve_env.sandbox.process import ProbeResult, run_probe
from resolve_env.system.progress import Progress

_LINES_OF_OUTPUT = 20
_INSTALLING = Check("installing the lock", lambda environment: ProbeResult(0, ""), code="pass")


class RunEvidence:
    """Objects to a plan that fails when it is really run, as `--run` and `--verify` ask."""

    def __init__(
        self,
        request: Request,
        providers: Providers,
        scratch: Path,
        progress: Progress,
        announce: Progress,
    ) -> None:
        """Every plan is installed into one environment, in the folder `scratch`."""
        direct = {demand.name for demand in request.inputs.demands}
        demands = (*request.inputs.demands, *request.inputs.located)
        urls = tuple(demand.url for demand in demands if demand.url)
        target = request.machine.target
        self._trial = Trial(request.config, target, direct, request.files, progress, urls)
        self.bench = Bench(request, self._trial, scratch, announce)
        self.to_share: dict[str, Rule] = {}
        """What the search has found, by the ids of rules that others could use."""
        self._request = request
        self._announce = announce
        self._search = partial(Search, request, self.bench, providers)
        commands = [Command.parse(text) for text in request.settings.run]
        self._commands = self.bench.commands_check(commands) if commands else None
        self._probed: dict[Pins, tuple[PartialReport, list[tuple[FailedProbe, Outcome]]]] = {}
        self._searched: set[tuple[str, Pins]] = set()
        self._unmended: dict[str, Finding | None] = {}
        """The checks that were given up, with the reason if the search found one."""

    def objections(self, plan: Plan) -> list[Objection]:
        """Run a new plan, and return the rules that mend its first failure."""
        check = self._commands or _INSTALLING
        outcome = self._first_outcome(plan)
        if not outcome.passed:
            return self._mend(check, Tried(plan, outcome))
        for failed, outcome in self._probe(plan)[1]:
            check = self._check_of(failed)
            self.bench.note(check, plan, outcome)
            if objections := self._mend(check, Tried(plan, outcome)):
                return objections
        return []

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report the failures that remain. Their repairs have been tried, or cannot be."""
        check = self._commands or _INSTALLING
        outcome = self._first_outcome(plan)
        if not outcome.passed or self._unmended.get(check.name):
            finding = self._unmended.get(check.name) or self._left_over(check, Tried(plan, outcome))
            last_lines = outcome.output.rstrip().splitlines()[-_LINES_OF_OUTPUT:]
            for line in ["Its output ended with:", *last_lines] if last_lines else ():
                self._announce(line)
            return PartialReport((finding.with_repair(None),))
        report, failures = self._probe(plan)
        findings = tuple(self._finding_of(failed) for failed, _ in failures)
        checked = (f"{check.name} passes", *report.checked) if self._commands else report.checked
        return replace(report, findings=findings, checked=checked)

    def _first_outcome(self, plan: Plan) -> Outcome:
        """Return how the user's commands end on a plan, or without any, whether it installs."""
        if self._commands:
            purpose = "the lock as it now stands" if self.bench.runs else self._commands.name
            return self.bench.run(self._commands, plan, purpose)
        if not self.bench.has_run(_INSTALLING, plan):
            installed = self.bench.install(plan)
            outcome = installed if isinstance(installed, Outcome) else Outcome(passed=True)
            self.bench.note(_INSTALLING, plan, outcome)
        return self.bench.run(_INSTALLING, plan, _INSTALLING.name)

    def _mend(self, check: Check, failure: Tried) -> list[Objection]:
        case = check.name, pins_key(failure.plan)
        if case in self._searched or check.name in self._unmended:
            return []
        self._searched.add(case)
        search = self._search(check, failure)
        if self._commands and not check.is_the_users:
            # The user's own test has passed, so a probe is not worth a long search.
            repair = search.repair(must_pass=self._commands)
            return [repair] if repair else []
        found = search.run()
        self.to_share |= {rule.id: rule for rule in found.to_share}
        if not found.objections:
            self._unmended[check.name] = found.finding
        return list(found.objections)

    def _probe(self, plan: Plan) -> tuple[PartialReport, list[tuple[FailedProbe, Outcome]]]:
        if pins_key(plan) not in self._probed:
            environment = self.bench.install(plan)
            assert isinstance(environment, Environment), "this plan has been installed before"
            report, failures = run_probes(self._trial, environment)
            outcomes = [(each, outcome_of(each.result, environment, 0)) for each in failures]
            self._probed[pins_key(plan)] = report, outcomes
        return self._probed[pins_key(plan)]

    def _check_of(self, failed: FailedProbe) -> Check:
        script, seconds = failed.script, self._request.settings.timeout
        run = partial(run_probe, code=script.code, seconds=seconds, arguments=script.arguments)
        return Check(script.name, run, script.code)

    def _finding_of(self, failed: FailedProbe) -> Finding:
        """Return a probe's failure. Beside the user's own test, which passes, it only warns."""
        finding = failed.finding.with_repair(None)
        searched = self._unmended.get(failed.script.name)
        is_unexplained = finding.id.startswith(VERIFY_PREFIX)
        if searched and searched.id in (RUN_FAILS, RUN_IS_FLAKY) and is_unexplained:
            finding = replace(finding, cause=searched.cause, remedy=searched.remedy)
        return replace(finding, severity="warning") if self._commands else finding

    def _left_over(self, check: Check, failure: Tried) -> Finding:
        """Return the error for a plan that fails although the search had found one that passes."""
        finding = nothing_passes(check, failure, (), ())
        cause = "The lock that passed in a trial is one that the rules or the pins do not allow."
        return replace(finding, summary=f"{check.name} fails", cause=cause)
