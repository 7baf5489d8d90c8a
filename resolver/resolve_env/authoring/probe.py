"""`rules probe`: installing both sides of a rule, and running its probe on each."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import chain, groupby
from pathlib import Path
from typing import Literal

from packaging.version import Version

from resolve_env.authoring.ledger import FORMAT, LONGEST_LINE, Entry, Ledger, SideEntry
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.load import Config
from resolve_env.config.machine import Machine
from resolve_env.diagnosis.log import Log
from resolve_env.inputs.demands import parse_demand
from resolve_env.lockfile.requirements_format import source_lines
from resolve_env.machine.interpreter import Environment
from resolve_env.model.demand import Origin
from resolve_env.model.rule import SIDES, Probe, Rule, Side
from resolve_env.model.target import Target
from resolve_env.model.torch_build import TORCH
from resolve_env.sandbox.process import SKIPPED, ProbeResult, run_probe
from resolve_env.sandbox.scratch import find_python, install, scratch_environment
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.release import find_release
from resolve_env.solver.search import search
from resolve_env.system.cache import Cache
from resolve_env.system.errors import IncompleteError

_LOCAL_FOLDER = re.compile(
    r"(?:[A-Z]:)?(?:[\\/][\w.+@-]+)+[\\/](?=site-packages|lib[\\/]python|bin[\\/])"
)


@dataclass(frozen=True)
class Outcome:
    """What became of one rule."""

    rule: Rule
    status: Literal["proven", "current", "unproven", "skipped"]
    detail: str = ""
    output: str = ""
    """That of the side which did not do as the rule says."""


@dataclass(frozen=True)
class _Experiment:
    """A rule's probe, ready to run."""

    rule: Rule
    python: Environment
    versions: dict[Side, dict[str, Version]]
    """Every package to install, for each side."""

    @property
    def torch_and_python(self) -> tuple[Version, Version]:
        """Experiments that agree in these share gigabytes of downloads."""
        return self.versions["fails"].get(TORCH, Version("0")), self.python.python

    def pin_lines(self, side: Side) -> list[str]:
        return [f"{name}=={version}" for name, version in sorted(self.versions[side].items())]


def probe_rules(ids: Sequence[str], config: Config) -> Iterator[Outcome]:
    """Probe these rules, or all that have code. Proven ones are skipped, so a run can resume."""
    ledger, prober = Ledger(config.knowledge), _Prober(config)
    rules = [config.rule_set.get(rule_id) for rule_id in ids]
    experiments = []
    standing = (rule for rule in config.rule_set.rules if not rule.withdrawn)
    for rule in rules or filter(ledger.probe_code, standing):
        if not (rule.probe and ledger.probe_code(rule)):
            yield Outcome(rule, "skipped", "it has no code or script to run")
        elif ledger.is_proven(rule) and not config.settings.again:
            yield Outcome(rule, "current")
        elif isinstance(prepared := prober.prepare(rule, rule.probe), Outcome):
            yield prepared
        else:
            experiments.append(prepared)
    experiments.sort(key=lambda experiment: experiment.torch_and_python)
    with tempfile.TemporaryDirectory() as temporary:
        folder = (config.settings.scratch or Path(temporary)).absolute()
        for _, group in groupby(experiments, key=lambda experiment: experiment.torch_and_python):
            with _installer_cache(folder / "cache"):
                yield from (prober.run(experiment, folder) for experiment in group)


def prove(rule: Rule, config: Config) -> Outcome:
    """Probe one rule that need not have been loaded, and record the outcome beside its file."""
    assert rule.probe
    prober = _Prober(config)
    prepared = prober.prepare(rule, rule.probe)
    if isinstance(prepared, Outcome):
        return prepared
    with tempfile.TemporaryDirectory() as folder:
        return prober.run(prepared, Path(folder))


@contextmanager
def _installer_cache(folder: Path) -> Iterator[None]:
    """Give the installers a cache that is emptied afterwards, unless the user names their own."""
    ours = [name for name in ("UV_CACHE_DIR", "PIP_CACHE_DIR") if name not in os.environ]
    os.environ.update(dict.fromkeys(ours, str(folder)))
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        shutil.rmtree(folder, ignore_errors=True)


class _Prober:
    """Prepares and runs experiments, and writes their outcomes in the ledger."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._sources = sources_for(config.settings)
        self._ledger = Ledger(config.knowledge)

    def prepare(self, rule: Rule, probe: Probe) -> _Experiment | Outcome:
        """Find the Python and solve both sides, or return why that cannot be done."""
        try:
            python = find_python(Version(probe.python))
        except IncompleteError as error:
            return Outcome(rule, "skipped", error.message)
        if probe.platform and not python.platform.is_one_of((probe.platform,)):
            return Outcome(rule, "skipped", f"it needs {probe.platform}")
        machine = Machine(Target(python.python, python.platform, gpus=()))
        origin, versions = Origin(Path(rule.file)), {}
        with catalog_for(self._config, machine, self._sources) as catalog:
            dated = catalog.as_of(probe.date or _day_of_newest_pin(probe, catalog))
            for side in SIDES:
                demands = tuple(parse_demand(text, origin) for text in probe.requirements(side))
                try:
                    versions[side] = versions_of(search(Problem(dated, catalog.matcher, demands)))
                except ConflictError as error:
                    return Outcome(rule, "unproven", f"{side}: {'; '.join(error.proof.facts)}")
        return _Experiment(rule, python, versions)

    def run(self, experiment: _Experiment, folder: Path) -> Outcome:
        """Run both sides, and record the outcome unless one of them could not run."""
        rule = experiment.rule
        results: dict[Side, ProbeResult] = {}
        for side in SIDES:
            try:
                results[side] = self._run_side(experiment, side, folder)
            except IncompleteError as error:
                return Outcome(rule, "skipped", f"{side}: {error.message}", error.hint)
            if results[side].status == SKIPPED:
                return Outcome(rule, "skipped", results[side].last_line)
        outcome = self._judge(rule, results["fails"], results["passes"])
        entry = Entry(
            format=FORMAT,
            digest=self._ledger.digest(rule),
            proven=outcome.status == "proven",
            date=date.today().isoformat(),
            machine=f"Python {experiment.python.python}, {experiment.python.platform}",
            fails=self._side_entry(experiment, "fails", results["fails"]),
            passes=self._side_entry(experiment, "passes", results["passes"]),
        )
        self._ledger.record(rule, entry)
        return outcome

    def _run_side(self, experiment: _Experiment, side: Side, folder: Path) -> ProbeResult:
        """Run one side. Results are cached, so an edit to ranges or symptoms is judged at once."""
        settings, python = self._config.settings, experiment.python
        code, pins = self._ledger.probe_code(experiment.rule), experiment.pin_lines(side)
        cache, key = Cache("probe-runs"), repr((str(python.python), pins, code))
        cached = None if settings.again else cache.get(key, ProbeResult)
        if cached and (side == "fails" or cached.status == 0):
            return cached
        environment = scratch_environment(folder / f"python{python.python}", python)
        pins_file = folder / "pins.txt"
        pins_file.write_text("\n".join([*source_lines(self._sources), *pins]))
        install(environment, pins_file, experiment.versions[side], offline=settings.offline)
        result = run_probe(environment, code, settings.timeout, cut_off=True)
        # A crash or a timeout may be the machine's doing, and is not kept.
        if result.status in (0, 1):
            cache.put(key, result)
        return result

    def _judge(self, rule: Rule, fails: ProbeResult, passes: ProbeResult) -> Outcome:
        if fails.status == 0:
            return Outcome(rule, "unproven", "the failing side works", fails.output)
        if not self._has_symptom(fails.output, rule):
            return Outcome(rule, "unproven", "the failing side shows another error", fails.output)
        if passes.status != 0:
            return Outcome(rule, "unproven", "the passing side fails", passes.output)
        return Outcome(rule, "proven", self._error_line(fails, rule))

    def _side_entry(self, experiment: _Experiment, side: Side, result: ProbeResult) -> SideEntry:
        saw = self._error_line(result, experiment.rule) if result.status else ""
        return SideEntry(result.status, saw, " ".join(experiment.pin_lines(side)))

    def _error_line(self, result: ProbeResult, rule: Rule) -> str:
        """Return the last line with a symptom, or else the symptom, or else the last line."""
        last_lines = reversed(result.output.splitlines()[-200:])
        lines = (line for line in last_lines if self._has_symptom(line, rule))
        over_several_lines = filter(Log(result.output, self._config.knowledge).shows, rule.symptoms)
        line = next(chain(lines, over_several_lines), result.last_line)
        return _LOCAL_FOLDER.sub("", line).strip()[:LONGEST_LINE]

    def _has_symptom(self, text: str, rule: Rule) -> bool:
        return any(map(Log(text, self._config.knowledge).shows, rule.symptoms))


def _day_of_newest_pin(probe: Probe, catalog: Catalog) -> str:
    """Return the day as of which a probe's other packages are taken; "" if no pin has a date."""
    pins = [pin for side in SIDES for pin in probe.pins(side).items()]
    releases = [find_release(catalog, name, version) for name, version in pins]
    days = [release.day for release in releases if release and release.day]
    return str(max(days)) if days else ""
