"""`rules probe`: building both sides of a rule, and running its probe on each."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Literal

from packaging.version import Version

from resolve_env.authoring import ledger
from resolve_env.config.load import Given, Options
from resolve_env.config.target import Machine
from resolve_env.diagnosis.rank import Log
from resolve_env.inputs.demands import parse_demand
from resolve_env.lockfile.requirements_format import source_lines
from resolve_env.machine.interpreter import Environment
from resolve_env.model.demand import Origin, Sources
from resolve_env.model.rule import Probe, Rule
from resolve_env.model.target import Target
from resolve_env.sandbox.process import SKIPPED, ProbeResult, run_probe
from resolve_env.sandbox.scratch import find_python, install, scratch_environment
from resolve_env.solver.opening import Progress, add_source_options, open_session
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.search import search
from resolve_env.system.cache import Cache
from resolve_env.system.errors import IncompleteError

_SIDES = ("fails", "passes")
_PATH = re.compile(r"(?:[A-Z]:)?(?:[\\/][\w.+@-]+)+[\\/](?=site-packages|lib[\\/]python|bin[\\/])")


@dataclass(frozen=True)
class Probed:
    rule: Rule
    outcome: Literal["proven", "current", "unproven", "skipped"]
    detail: str = ""
    output: str = ""
    """Of the side that did not do as the rule says."""


@dataclass(frozen=True)
class _Plan:
    rule: Rule
    python: Environment
    pins: dict[str, dict[str, Version]]
    """For each side, every package."""

    @property
    def build(self) -> tuple[Version, Version]:
        return self.pins["fails"].get("torch", Version("0")), self.python.python


def probe_rules(ids: Sequence[str], given: Given, progress: Progress) -> Iterator[Probed]:
    """Rules with a current proof are passed over, so a run that was stopped resumes."""
    options = Options(given)
    knowledge, plans = options.knowledge(), []
    add_source_options(options, sources := Sources())
    for rule in [knowledge.get(x) for x in ids] or filter(ledger.probe_code, knowledge.rules):
        if not (rule.probe and ledger.probe_code(rule)):
            yield Probed(rule, "skipped", "it has no code or script to run")
        elif ledger.is_proven(rule) and not options.flag("again"):
            yield Probed(rule, "current")
        elif isinstance(plan := _plan(rule, rule.probe, options, sources, progress), _Plan):
            plans.append(plan)
        else:
            yield plan
    plans.sort(key=lambda plan: plan.build)
    with ExitStack() as stack:
        kept = next(iter(options.paths("scratch")), None)
        folder = kept or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for _, group in groupby(plans, key=lambda plan: plan.build):
            with _installer_cache(folder / "cache"):
                yield from (_run(x, folder.absolute(), options, sources, progress) for x in group)


@contextmanager
def _installer_cache(folder: Path) -> Iterator[None]:
    """Emptied after each torch build, which takes gigabytes. A cache that the user names stays."""
    ours = [name for name in ("UV_CACHE_DIR", "PIP_CACHE_DIR") if name not in os.environ]
    os.environ.update(dict.fromkeys(ours, str(folder.absolute())))
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        shutil.rmtree(folder, ignore_errors=True)


def _plan(
    rule: Rule, probe: Probe, options: Options, sources: Sources, progress: Progress
) -> _Plan | Probed:
    try:
        python = find_python(Version(probe.python))
    except IncompleteError as error:
        return Probed(rule, "skipped", error.message)
    if probe.platform and not python.platform.is_one_of((probe.platform,)):
        return Probed(rule, "skipped", f"it needs {probe.platform}")
    machine = Machine(Target(python.python, python.platform, ()), None)
    origin, pins = Origin(rule.path or Path(rule.id)), {}
    with open_session(options, machine, sources, progress) as session:
        days = []
        for name, version in (pair for side in _SIDES for pair in probe.pins(side).items()):
            project = session.catalog.releases(name)
            days.append(None if (at := project.position(version)) is None else project.day(at))
        catalog = session.catalog.as_of(probe.date or str(max(filter(None, days), default="")))
        for side in _SIDES:
            demands = tuple(parse_demand(text, origin) for text in getattr(probe, side))
            try:
                pins[side] = versions_of(search(Problem(catalog, session.matcher, demands)))
            except ConflictError as error:
                return Probed(rule, "unproven", f"{side}: {'; '.join(error.proof.facts)}")
    return _Plan(rule, python, pins)


def _run(
    plan: _Plan, folder: Path, options: Options, sources: Sources, progress: Progress
) -> Probed:
    rule, ran = plan.rule, {}
    for side in _SIDES:
        progress(f"{rule.id}: {side}")
        try:
            ran[side] = _run_side(plan, side, folder, options, sources)
        except IncompleteError as error:
            return Probed(rule, "skipped", f"{side}: {error.message}", error.hint)
        if ran[side].status == SKIPPED:
            return Probed(rule, "skipped", ran[side].last_line)
    fails, passes = ran["fails"], ran["passes"]
    if not fails.status:
        result = Probed(rule, "unproven", "the failing side works", fails.output)
    elif not any(Log(fails.output).find(symptom) >= 0 for symptom in rule.symptoms):
        result = Probed(rule, "unproven", "the failing side shows another error", fails.output)
    elif passes.status:
        result = Probed(rule, "unproven", "the passing side fails", passes.output)
    else:
        result = Probed(rule, "proven", _seen(rule, fails))
    machine = f"Python {plan.python.python}, {plan.python.platform}"
    sides = (
        ledger.Side(x.status, _seen(rule, x), " ".join(_lines(plan.pins[side])))
        for side, x in ran.items()
    )
    proven, today = result.outcome == "proven", date.today().isoformat()
    ledger.record(
        rule, ledger.Entry(ledger.FORMAT, ledger.digest(rule), proven, today, machine, *sides)
    )
    return result


def _run_side(
    plan: _Plan, side: str, folder: Path, options: Options, sources: Sources
) -> ProbeResult:
    """A run is kept, so that an edit to a rule's ranges or symptoms is judged at once."""
    code, lines = ledger.probe_code(plan.rule), _lines(plan.pins[side])
    cache, key = Cache("probe-runs"), repr((str(plan.python.python), lines, code))
    kept = None if options.flag("again") else cache.get(key, ProbeResult)
    if kept and (side == "fails" or not kept.status):
        return kept
    environment = scratch_environment(folder / f"python{plan.python.python}", plan.python)
    (file := folder / "pins.txt").write_text("\n".join([*source_lines(sources), *lines]))
    install(environment, file, plan.pins[side], offline=options.flag("offline"))
    ran = run_probe(environment, code, options.seconds())
    if ran.status in (0, 1):
        cache.put(key, ran)
    return ran


def _lines(pins: dict[str, Version]) -> list[str]:
    return [f"{name}=={pins[name]}" for name in sorted(pins)]


def _seen(rule: Rule, ran: ProbeResult) -> str:
    """Without this machine's folders."""
    lines = reversed(ran.output.splitlines()[-200:])
    shown = next((x for x in lines if any(Log(x).find(y) >= 0 for y in rule.symptoms)), None)
    return _PATH.sub("", shown or ran.last_line).strip()[:240] if ran.status else ""
