"""The one scratch environment in which plans are tried, and the tally of every run in it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from resolve_env.install.build_log import failed_build
from resolve_env.install.programs import InstallerError
from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.planner.build_lock import lock_text, pins_of
from resolve_env.planner.evidence.trial import Trial, install_lock
from resolve_env.planner.plan import Plan
from resolve_env.planner.request import Request
from resolve_env.planner.runs.outcome import Outcome, outcome_of
from resolve_env.sandbox.command import Command, ProgramNotInLockError
from resolve_env.sandbox.process import ProbeResult
from resolve_env.system.cache import Cache
from resolve_env.system.errors import IncompleteError
from resolve_env.system.progress import Progress
from resolve_env.system.text import count

DEFAULT_MOST_RUNS = 100
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")

Pins = frozenset[tuple[str, Version]]


class RunLimitError(IncompleteError):
    """The search has used up its runs."""


@dataclass(frozen=True)
class Check:
    """Something that must pass: the user's commands, or one probe."""

    name: str
    """Words that "passes" or "fails" can follow."""
    run: Callable[[Environment], ProbeResult]
    code: str
    """A Python program that does the same, for the probe of a rule."""
    is_the_users: bool = False


class Bench:
    """Installs plans, changing only what differs, and runs checks on them. No run is made twice."""

    def __init__(self, request: Request, trial: Trial, scratch: Path, announce: Progress) -> None:
        self.runs = 0
        self.users_runs = 0
        self.best_passed: Plan | None = None
        """The last plan with which the user's commands passed."""
        self.memory: Cache | None = None
        """Where outcomes are kept for later searches, if the checks depend on nothing else."""
        self._request = request
        self._trial = trial
        self._scratch = scratch
        self._announce = announce
        self._most_runs = request.settings.max_runs or DEFAULT_MOST_RUNS
        self._outcomes: dict[tuple[str, Pins], Outcome] = {}
        self._failed_builds: dict[tuple[str, Version], Outcome] = {}
        self._last_kind: str | None = None
        self._installed: tuple[Pins, Environment] | None = None

    def commands_check(self, commands: Sequence[Command]) -> Check:
        """Return the check that runs these commands in turn, until one fails."""

        def run_all(environment: Environment) -> ProbeResult:
            results = (self._run_command(command, environment) for command in commands)
            return next((result for result in results if result.status), ProbeResult(0, ""))

        name = " then ".join(f"`{command}`" for command in commands)
        code = "\n".join(command.as_python() for command in commands)
        return Check(name, run_all, code, is_the_users=True)

    def install(self, plan: Plan) -> Environment | Outcome:
        """Return the environment with a plan in it, or the failure of a build."""
        pins = pins_key(plan)
        if self._installed and self._installed[0] == pins:
            return self._installed[1]
        request = self._request
        path = request.output or Path("requirements.txt")
        text = lock_text(request, pins_of(request, plan), plan)
        try:
            environment = install_lock(self._trial, path, text, request.sources, self._scratch)
        except InstallerError as error:
            build = failed_build(error.log, request.config.knowledge.build_faults)
            if build is None or build.package not in plan.versions:
                raise
            name = build.package
            why = build.fault.cause if build.fault else build.error or "see its log"
            problem = f"{name} {plan.versions[name]} does not build: {why}"
            outcome = Outcome(False, problem, f"building {name}", error.log, (name,), unbuilt=name)
            self._failed_builds[name, plan.versions[name]] = outcome
            return outcome
        self._installed = pins, environment
        self._make_the_project_importable(environment)
        return environment

    def has_run(self, check: Check, plan: Plan) -> bool:
        return (check.name, pins_key(plan)) in self._outcomes

    def note(self, check: Check, plan: Plan, outcome: Outcome) -> None:
        """Remember the outcome of a run that was made elsewhere."""
        self._outcomes[check.name, pins_key(plan)] = outcome

    def run(self, check: Check, plan: Plan, purpose: str, runs_left: int = 0) -> Outcome:
        """Return how a check ends on a plan. Raises RunLimitError if no more runs are allowed."""
        # A build is isolated, so it fails beside any other versions too.
        for release, failure in self._failed_builds.items():
            if release in plan.versions.items():
                return failure
        if not self.has_run(check, plan):
            self.note(check, plan, self._recall_or_run(check, plan, purpose, runs_left))
        return self._outcomes[check.name, pins_key(plan)]

    def _recall_or_run(self, check: Check, plan: Plan, purpose: str, runs_left: int) -> Outcome:
        if self.memory is None:
            return self.run_again(check, plan, purpose, runs_left)
        key = repr((str(self._trial.target.python), check.code, sorted(pins_key(plan))))
        outcome = self.memory.get(key, Outcome)
        if outcome is None:
            outcome = self.run_again(check, plan, purpose, runs_left)
            if not outcome.timed_out:
                self.memory.put(key, outcome)
        return outcome

    def run_again(self, check: Check, plan: Plan, purpose: str, runs_left: int = 0) -> Outcome:
        """Run a check, whether or not its outcome is known."""
        if self.runs >= self._most_runs:
            problem = f"the search stopped after {count(self.runs, 'run')}, which is its limit"
            raise RunLimitError(problem, "raise --max-runs")
        if check.is_the_users and self.users_runs == 1:
            self._announce(
                f"To find a lock that passes, {check.name} will now run many times, "
                f"{self._most_runs} at most. Ctrl-C stops the search."
            )
        self.runs += 1
        self.users_runs += check.is_the_users
        to_go = f", about {runs_left} to go" if runs_left else ""
        self._announce(f"Run {self.runs}{to_go}: {purpose}")
        outcome = self._outcome(check, plan)
        verdict = "passes" if outcome.passed else "fails"
        error = "the same error" if outcome.kind == self._last_kind else outcome.error
        self._last_kind = outcome.kind or self._last_kind
        self._announce(f"  {verdict} in {outcome.seconds:.0f} s: {error}".removesuffix(": "))
        if outcome.passed and check.is_the_users:
            self.best_passed = plan
        return outcome

    def _outcome(self, check: Check, plan: Plan) -> Outcome:
        began = time.monotonic()
        environment = self.install(plan)
        if isinstance(environment, Outcome):
            return replace(environment, seconds=time.monotonic() - began)
        self._trial.progress(f"running {check.name}")
        began = time.monotonic()
        result = check.run(environment)
        return outcome_of(result, environment, time.monotonic() - began)

    def _run_command(self, command: Command, environment: Environment) -> ProbeResult:
        try:
            return command.run(environment, self._request.settings.run_timeout)
        except ProgramNotInLockError as error:
            # A tool such as pytest is then added, as it would be for `python -m pytest`.
            if self._request.config.knowledge.established_provider(error.program):
                return ProbeResult(1, f"ModuleNotFoundError: No module named {error.program!r}")
            raise

    def _make_the_project_importable(self, environment: Environment) -> None:
        """Put a packaged project's own code on the path, as `pip install -e .` would."""
        projects = [path.parent for path in self._request.files if path.name in _PROJECT_FILES]
        roots = [each / "src" if (each / "src").is_dir() else each for each in projects]
        lines = "".join(f"{root.absolute()}\n" for root in roots)
        (environment.purelib / "resolve-env-project.pth").write_text(lines, encoding="utf-8")


def pins_key(plan: Plan) -> Pins:
    """Return what tells one plan's lock from another's."""
    return frozenset(plan.versions.items())
