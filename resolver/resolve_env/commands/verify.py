"""Really running an environment, or a lock in a scratch one."""

import io
import re
import shlex
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from resolve_env.commands.audit import Audited, inspect
from resolve_env.commands.diagnose import explain
from resolve_env.commands.sync import check_fits
from resolve_env.config.load import Given, Options
from resolve_env.config.target import environment_of
from resolve_env.diagnosis.log import read_log
from resolve_env.diagnosis.rank import Log
from resolve_env.link.check import open_links
from resolve_env.link.distributions.installed import installed_trees
from resolve_env.link.import_statements import import_trials
from resolve_env.lockfile.existing import ExistingLock, read_lock
from resolve_env.machine import gpus
from resolve_env.machine.interpreter import Environment
from resolve_env.model.finding import VERIFY_PREFIX, Finding, Unchecked
from resolve_env.model.results import Report
from resolve_env.planner.request import find_lock, recorded_job
from resolve_env.rules.rule_set import knowledge_date
from resolve_env.sandbox.probes import WANTS_A_GPU, ProbeScript, trials
from resolve_env.sandbox.process import SKIPPED, ProbeResult, run_probe
from resolve_env.sandbox.scratch import find_python, install, scratch_environment
from resolve_env.solver.opening import Progress, no_progress
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

_ERROR_LINE = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b|Fatal).*", re.M)


def verify(path: Path | None, given: Given, progress: Progress = no_progress) -> Report:
    if path and not path.exists():
        raise InputError(f"{shown(path)} does not exist", "name a lock or an environment")
    if path and (path.is_dir() or path.name.startswith("python")):
        options = Options({**given, "venv": str(path)})
        return try_environment(inspect(options), None, (), progress)
    lock = read_lock(path or find_lock(given))
    if not lock.looks_generated and not all(x.pinned or x.url for x in lock.inputs.demands):
        problem = f"{shown(lock.path)} is not a lock"
        raise InputError(problem, f"run `resolve-env lock --verify {shown(lock.path)}`")
    options = Options(given, lock.path.parent, (lock.path, lock.record) if lock.record else None)
    direct, inputs = _asked_for(lock, given)
    with tempfile.TemporaryDirectory(prefix="resolve-env-") as folder:
        report = try_lock(lock, options, Path(folder), direct, inputs, progress)
    # It is the lock that must change, and not an environment.
    fix = shlex.join(["resolve-env", "lock", "--refresh", shown(lock.path), "--verify"])
    findings = (replace(x, fix=fix if lock.record and x.fix else "") for x in report.findings)
    return replace(report, findings=tuple(findings))


def try_lock(
    lock: ExistingLock,
    options: Options,
    scratch: Path,
    direct: Collection[str] | None,
    inputs: Sequence[Path],
    progress: Progress,
) -> Report:
    target = options.described_target(as_locked=True)
    python = find_python(target.python) if target.python else environment_of(options)
    check_fits(lock.path, target, python)
    environment = scratch_environment(scratch / "venv", python)
    progress(f"installing {lock.path.name}")
    names = {demand.name for demand in lock.inputs.demands}
    install(environment, lock.path, names, offline=options.flag("offline"))
    return try_environment(inspect(options, environment, target), direct, inputs, progress)


def try_environment(
    audited: Audited, direct: Collection[str] | None, inputs: Sequence[Path], progress: Progress
) -> Report:
    options, installed, target = audited.options, audited.installed, audited.machine.target
    with open_links(options, inputs) as links:
        world = links.world(installed_trees(installed, links.linker.workers), target)
        planned = list(import_trials(links, world, audited.direct if direct is None else direct))
    has_gpu = bool(gpus.detect_gpus().gpus)
    planned += trials(installed.versions, target, has_gpu=has_gpu)
    findings: dict[str, Finding] = {}
    passed, skipped = [], []
    for trial in planned:
        progress(trial.name)
        ran = (
            ProbeResult(SKIPPED, trial.obstacle)
            if trial.obstacle
            else _run(trial, audited.environment, options)
        )
        if ran.status == SKIPPED:
            skipped.append(Unchecked(trial.name, ran.last_line))
        elif ran.status and not has_gpu and WANTS_A_GPU.search(ran.last_line):
            skipped.append(Unchecked(trial.name, "it stops at once on a machine with no GPU"))
        elif ran.status:
            finding = _finding(trial, ran, audited)
            findings.setdefault(finding.id, finding)
        else:
            passed.append(trial.name)
    if not planned:
        skipped.append(Unchecked("Anything", "there is nothing to import"))
    return Report(tuple(findings.values()), tuple(passed), tuple(skipped), knowledge_date())


def _run(trial: ProbeScript, environment: Environment, options: Options) -> ProbeResult:
    return run_probe(environment, trial.code, options.seconds(), trial.words)


def _finding(trial: ProbeScript, ran: ProbeResult, audited: Audited) -> Finding:
    log = Log(read_log(io.BytesIO(ran.output.encode())))
    errors = _ERROR_LINE.findall(log.text) or [ran.last_line]
    symptom = errors[-1][:400] or f"exit status {ran.status}"
    causes = explain(log, audited.options, audited.environment, audited.machine.target).findings
    if causes and causes[0].confidence != "low":
        cause = f"Seen in {trial.name}. {causes[0].cause}".strip()
        return replace(causes[0], severity="error", symptom=symptom, cause=cause)
    versions = audited.installed.versions
    names = [trial.package, *(name for frame in log.frames[-3:] for name in sorted(frame))]
    return Finding(
        id=VERIFY_PREFIX + "-".join(re.findall("[a-z0-9]+", trial.name.lower())),
        severity="error",
        packages={name: str(versions[name]) for name in names if name in versions},
        summary=f"{trial.name} fails",
        remedy="No rule knows this error. The packages named are those of its last frames.",
        symptom=symptom,
        evidence="reproduced",
    )


def _asked_for(lock: ExistingLock, given: Given) -> tuple[set[str] | None, list[Path]]:
    """The direct requirements and their files, where the lock's record leads to them."""
    try:
        job = recorded_job(given, lock.path)
    except InputError:
        return None, [lock.path]
    return {demand.name for demand in job.inputs.demands}, job.files
