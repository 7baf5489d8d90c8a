"""Trying out a lock or an environment: running its imports and probes, and explaining failures."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from resolve_env.config.access import index_access
from resolve_env.config.link_check import link_check_for
from resolve_env.config.load import Config
from resolve_env.config.machine import machine_as_installed
from resolve_env.diagnosis.explain import explain
from resolve_env.diagnosis.log import Log
from resolve_env.diagnosis.pasted import read_log
from resolve_env.link.import_statements import imports_to_try
from resolve_env.lockfile.installable import lock_order
from resolve_env.machine.gpus import detect_gpus
from resolve_env.machine.installed import Installed, read_installed
from resolve_env.machine.interpreter import Environment, check_fits, find_environment
from resolve_env.model.copies import replace
from resolve_env.model.finding import VERIFY_PREFIX, Finding, Unchecked
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Rule
from resolve_env.model.sources import Sources
from resolve_env.model.target import Target
from resolve_env.model.url import Url, redact
from resolve_env.sandbox.probes import BuiltInProbes, ProbeScript
from resolve_env.sandbox.process import SKIPPED, ProbeResult, run_probe
from resolve_env.sandbox.scratch import find_python, hold_exactly, scratch_environment
from resolve_env.system.progress import Progress

_ERROR_LINE = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b|Fatal).*", re.M)
_LONGEST_SYMPTOM = 400


@dataclass(frozen=True)
class Trial:
    """What a lock or an environment is tried out for."""

    config: Config
    target: Target
    direct: Collection[str] | None
    """The packages to import; None for those that no other requires."""
    inputs: Sequence[Path]
    """The files beside which the project's source lies, unless --source says otherwise."""
    progress: Progress
    signed_urls: tuple[Url, ...] = ()
    """The requirements' own addresses, with any credentials that a lock leaves out."""


@dataclass(frozen=True)
class FailedProbe:
    """A probe that failed, with its output and its cause."""

    script: ProbeScript
    result: ProbeResult
    finding: Finding


def try_lock(trial: Trial, path: Path, text: str, sources: Sources, scratch: Path) -> PartialReport:
    """Install a lock as `install_lock` does, and try that out."""
    return try_environment(trial, install_lock(trial, path, text, sources, scratch))


def install_lock(
    trial: Trial, path: Path, text: str, sources: Sources, scratch: Path
) -> Environment:
    """Make the environment in the folder `scratch` hold exactly a lock.

    The lock need not be written yet. `sources` have the credentials that its text leaves out.
    """
    settings, target = trial.config.settings, trial.target
    python = find_python(target.python) if target.python else find_environment(settings.venv)
    check_fits(path, target, python)
    environment = scratch_environment(scratch / "venv", python)
    trial.progress(f"installing {path.name}")
    order = lock_order(path, text, environment).with_options(sources, index_access(settings))
    signed_urls = (*order.signed_urls, *trial.signed_urls)
    knowledge = trial.config.knowledge
    hold_exactly(environment, replace(order, signed_urls=signed_urls, knowledge=knowledge))
    return environment


def try_environment(trial: Trial, environment: Environment) -> PartialReport:
    """Run every probe. Those that pass are `checked`, and those that cannot run `unchecked`."""
    report, failures = run_probes(trial, environment)
    return replace(report, findings=tuple(failure.finding for failure in failures))


def run_probes(trial: Trial, environment: Environment) -> tuple[PartialReport, list[FailedProbe]]:
    """Return what `try_environment` does, with the failures apart and in full."""
    knowledge = trial.config.knowledge
    trial = replace(trial, target=machine_as_installed(trial.target, environment, knowledge).target)
    rules = trial.config.rules_in_force()
    installed = read_installed(environment.sites)
    gpus_here = detect_gpus(knowledge).gpus or ()
    built_in = BuiltInProbes(knowledge)
    direct = installed.roots(environment.markers) if trial.direct is None else trial.direct
    scripts = [
        *_import_scripts(trial, installed, direct),
        *built_in.scripts_for(installed.versions, direct, trial.target, gpus_here),
    ]
    if not scripts:
        return PartialReport(unchecked=(Unchecked("Anything", "there is nothing to import"),)), []

    failures: dict[str, FailedProbe] = {}
    passed, skipped = [], []
    for script in scripts:
        trial.progress(script.name)
        if script.obstacle:
            skipped.append(Unchecked(script.name, script.obstacle))
            continue
        result = run_probe(
            environment, script.code, trial.config.settings.timeout, script.arguments
        )
        if result.status == 0:
            passed.append(script.name)
        elif result.status == SKIPPED:
            skipped.append(Unchecked(script.name, result.last_line))
        elif not gpus_here and built_in.asks_for_a_gpu(result.last_line):
            skipped.append(Unchecked(script.name, "it stops at once on a machine with no GPU"))
        else:
            failure = _failure(script, result, trial, rules, environment, installed)
            failures.setdefault(failure.id, FailedProbe(script, result, failure))
    return PartialReport((), tuple(passed), tuple(skipped)), list(failures.values())


def _import_scripts(
    trial: Trial, installed: Installed, direct: Collection[str]
) -> Iterator[ProbeScript]:
    with link_check_for(trial.config, trial.inputs) as link_check:
        world = link_check.world(link_check.trees_of(installed), trial.target)
        for imports in imports_to_try(world, direct, link_check.source):
            obstacle = "the source has it, but it is not installed" if imports.is_optional else ""
            code = "\n".join(imports.statements)
            yield ProbeScript(f"import {imports.module}", imports.package, code, obstacle=obstacle)


def _failure(
    script: ProbeScript,
    result: ProbeResult,
    trial: Trial,
    rules: Sequence[Rule],
    environment: Environment,
    installed: Installed,
) -> Finding:
    """Return a failed probe as an error, with its cause if that can be found."""
    settings, knowledge = trial.config.settings, trial.config.knowledge
    log = Log(read_log(io.BytesIO(result.output.encode())), knowledge)
    error_lines = _ERROR_LINE.findall(log.text) or [result.last_line]
    symptom = redact(error_lines[-1])[:_LONGEST_SYMPTOM] or f"exit status {result.status}"
    access = index_access(settings) if settings.link_check else None
    causes = explain(log, rules, knowledge, trial.target, environment, access).findings
    if causes and causes[0].confidence != "low":
        cause = f"Seen in {script.name}. {causes[0].cause}".strip()
        return replace(causes[0], severity="error", symptom=symptom, cause=cause)
    versions = installed.versions
    names = [script.package, *(name for frame in log.frames[-3:] for name in sorted(frame))]
    return Finding(
        id=VERIFY_PREFIX + "-".join(re.findall("[a-z0-9]+", script.name.lower())),
        severity="error",
        packages={name: str(versions[name]) for name in names if name in versions},
        summary=f"{script.name} fails",
        remedy="No rule knows this error. The packages named are those of its last frames.",
        symptom=symptom,
        evidence="reproduced",
    )
