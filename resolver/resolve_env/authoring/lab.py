"""Running one workload on releases of our choosing, in one scratch environment."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.config.indexes import catalog_for
from resolve_env.config.load import Config
from resolve_env.config.machine import Machine
from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.inputs.demands import parse_demand
from resolve_env.link.check import LinkCheck
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.model.workload import Workload
from resolve_env.planner.evidence.trial import Trial
from resolve_env.planner.plan import Goal, Plan, find_plan
from resolve_env.planner.problem import problem_for
from resolve_env.planner.providers import Providers
from resolve_env.planner.request import Request
from resolve_env.planner.runs.bench import Bench, Check
from resolve_env.planner.runs.repairs import Repairs
from resolve_env.planner.runs.trials import Trials, Tried, Versions
from resolve_env.sandbox.process import run_probe
from resolve_env.sandbox.scratch import find_python
from resolve_env.solver.effort import Effort, SearchLimitError
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.vintage import Vintage
from resolve_env.solver.wheels import may_not_build
from resolve_env.system.cache import Cache
from resolve_env.system.progress import Progress, no_progress

_MOST_STEPS = 20_000


class Lab:
    """Solves and runs one workload. Every solution keeps clear of the rules that it is given."""

    def __init__(
        self,
        workload: Workload,
        problem: Problem,
        history: ReleaseHistory,
        bench: Bench,
        check: Check,
        repairs: Repairs,
    ) -> None:
        self.workload = workload
        self.problem = problem
        self.history = history
        self.repairs = repairs
        self._bench = bench
        self._check = check

    @property
    def package(self) -> str:
        return self.problem.demands[0].name

    def keep_clear_of(self, rule: Rule) -> None:
        """Let no later solution break a rule."""
        self.problem = self.problem.with_rules([replace(rule, severity="error")])

    @contextmanager
    def avoiding(self, rules: Sequence[Rule]) -> Iterator[None]:
        """Within the block, let solutions break these rules only where their pins need to."""
        before = self.problem
        self.problem = before.with_rules([replace(rule, severity="warning") for rule in rules])
        try:
            yield
        finally:
            self.problem = before

    def releases(self, name: str) -> list[Version]:
        """Return the releases of a package that install without a doubtful build, oldest first."""
        catalog = self.problem.catalog
        positions = {version: at for at, version in enumerate(catalog.releases(name).versions)}
        usable = reversed(self.history.usable(name))
        return [each for each in usable if not may_not_build(catalog, name, positions[each])]

    def solve(self, pins: Versions, day: date | None, *, with_rules: bool = True) -> Plan | None:
        """Return the plan with these pins and the other releases of a day, if there is one."""
        bounds = (Demand(name, SpecifierSet(f"=={version}")) for name, version in pins.items())
        problem = replace(
            self.problem.constrained(*bounds),
            rules=self.problem.rules if with_rules else (),
            vintage=Vintage(day) if day else None,
            effort=Effort(_MOST_STEPS),
        )
        try:
            plan = find_plan(Goal(problem))
        except (ConflictError, SearchLimitError):
            return None
        return plan if plan.versions.keys() >= pins.keys() else None

    def attempt(self, pins: Versions, day: date | None) -> Tried | None:
        """Run the plan that `solve` gives."""
        plan = self.solve(pins, day)
        named = ", ".join(f"{name} {version}" for name, version in pins.items())
        purpose = f"{named or self.package}, as of {day or 'today'}"
        return Tried(plan, self._bench.run(self._check, plan, purpose)) if plan else None

    def trials(self, failure: Tried) -> Trials:
        """Return the trials with which a search looks for the cause of a failure."""
        return Trials(self._bench, self._check, failure, self.repairs)


@contextmanager
def open_lab(
    workload: Workload, config: Config, rules: Sequence[Rule], announce: Progress
) -> Iterator[Lab]:
    """Open a lab on this machine, with no GPU. It starts with these rules."""
    config = config.with_settings(link_check=False, max_runs=sys.maxsize, header=False)
    python = find_python(Version(workload.python))
    machine = Machine(Target(python.python, python.platform, gpus=()))
    inputs = Inputs([parse_demand(text, Origin(Path("workload"))) for text in workload.needs])
    request = Request(config, (), inputs, None, None, machine, False, inputs.sources)
    with (
        TemporaryDirectory(prefix="resolve-env-") as scratch,
        catalog_for(config, machine, request.sources) as catalog,
        LinkCheck(config.knowledge) as link_check,
    ):
        problem = problem_for(request, catalog, tuple(rules))
        history = ReleaseHistory(problem.catalog, link_check.linker)
        repairs = Repairs(request, Providers(problem, history, None), prefix="")
        trial = Trial(config, machine.target, None, (), no_progress)
        bench = Bench(request, trial, Path(scratch), announce)
        bench.memory = Cache("workload-runs")
        run = partial(run_probe, code=workload.code, seconds=config.settings.timeout, cut_off=True)
        check = Check("the workload", run, workload.code)
        yield Lab(workload, problem, history, bench, check, repairs)
