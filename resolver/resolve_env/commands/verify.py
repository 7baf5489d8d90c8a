"""`verify`: really running an environment, or a lock in a scratch one."""

import tempfile
from pathlib import Path

from resolve_env.config.indexes import sources_for
from resolve_env.config.layers import Flags
from resolve_env.config.load import load_config
from resolve_env.config.target import described_target, locked_target
from resolve_env.inputs.project import signed_urls
from resolve_env.lockfile.existing import ExistingLock, read_lock
from resolve_env.lockfile.location import find_lock
from resolve_env.machine.interpreter import find_environment
from resolve_env.model.copies import replace
from resolve_env.model.repair import run_resolve_env
from resolve_env.model.results import Report
from resolve_env.planner.evidence.trial import Trial, try_environment, try_lock
from resolve_env.planner.request import recorded_request
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown
from resolve_env.system.progress import Progress, no_progress


def verify(path: Path | None, flags: Flags, progress: Progress = no_progress) -> Report:
    """Try out an environment or a lock; by default, the project's lock."""
    if path and not path.exists():
        raise InputError(f"{shown(path)} does not exist", "name a lock or an environment")
    config = load_config("verify", flags)
    if path and (path.is_dir() or path.name.startswith("python")):
        trial = Trial(config, described_target(config), direct=None, inputs=(), progress=progress)
        return try_environment(trial, find_environment(path)).finished(config.knowledge.date)
    return _verify_lock(read_lock(find_lock(path or config.settings.output_file)), flags, progress)


def _verify_lock(lock: ExistingLock, flags: Flags, progress: Progress) -> Report:
    is_pinned = all(demand.pinned or demand.url for demand in lock.inputs.demands)
    if not (lock.looks_generated or is_pinned):
        problem = f"{shown(lock.path)} is not a lock"
        command = run_resolve_env("lock", "--verify", shown(lock.path)).as_shell_text()
        raise InputError(problem, f"run `{command}`")
    config = load_config("verify", flags, lock.path.parent, lock.recorded)
    direct, inputs = _asked_for(lock, flags)
    trial = Trial(config, locked_target(config), direct, inputs, progress, signed_urls(inputs))
    with tempfile.TemporaryDirectory(prefix="resolve-env-") as scratch:
        report = try_lock(trial, lock.path, lock.text, sources_for(config.settings), Path(scratch))
    # It is the lock that must change, and not the scratch environment.
    relock = run_resolve_env("lock", "--refresh", shown(lock.path), "--verify")
    findings = tuple(
        finding.with_repair(relock if lock.record and finding.repair else None)
        for finding in report.findings
    )
    return replace(report, findings=findings).finished(config.knowledge.date)


def _asked_for(lock: ExistingLock, flags: Flags) -> tuple[set[str] | None, tuple[Path, ...]]:
    """Return a lock's direct requirements and its input files, if its record leads to them."""
    try:
        request = recorded_request(flags, lock.path)
    except InputError:
        return None, (lock.path,)
    return {demand.name for demand in request.inputs.demands}, request.files
