"""`diagnose`: from a log to its likeliest cause."""

from pathlib import Path
from typing import IO

from resolve_env.config.access import index_access
from resolve_env.config.load import Config
from resolve_env.config.schema import Settings
from resolve_env.config.target import described_target
from resolve_env.diagnosis.explain import explain
from resolve_env.diagnosis.log import Log
from resolve_env.diagnosis.pasted import read_log
from resolve_env.lockfile.existing import read_lock
from resolve_env.machine.interpreter import Environment, find_environment
from resolve_env.model.markers import marker_environment
from resolve_env.model.results import PartialReport, Report
from resolve_env.model.target import ASSUMED_TARGET, Target
from resolve_env.rules.matcher import PackageSet
from resolve_env.system.errors import InputError


def diagnose(stream: IO[bytes], config: Config) -> Report:
    """Return the causes of the error in a log, likeliest first."""
    settings, knowledge = config.settings, config.knowledge
    rules = config.rules_in_force()
    log = Log(read_log(stream, [text for rule in rules for text in rule.symptoms]), knowledge)
    if not log.squeezed:
        raise InputError("the log is empty", "give a file, or pipe the error in with 2>&1")
    target = described_target(config)
    locked = _locked(settings.lock, log, target) if settings.lock else None
    environment = None if locked else _environment_of(log, settings)
    access = index_access(settings) if settings.link_check else None
    report = explain(log, rules, knowledge, target, environment, access, locked)
    return (PartialReport(unchecked=config.ignored_gaps()) + report).finished(knowledge.date)


def _locked(path: Path, log: Log, target: Target) -> PackageSet:
    """Return the versions that a lock gives the machine of a log."""
    lock, machine = read_lock(path), ASSUMED_TARGET.overlaid_with(target.with_likely_platform())
    assert machine.python and machine.platform
    markers = marker_environment(log.python or machine.python, machine.platform)
    return PackageSet(lock.versions_for(markers), complete=bool(lock.generator))


def _environment_of(log: Log, settings: Settings) -> Environment | None:
    """Return the environment that is named, or the one in use if the log's frames lie in it."""
    if settings.venv:
        return find_environment(settings.venv)
    if not log.frames:
        return None
    try:
        in_use = find_environment()
    except InputError:
        return None
    # A system's folders have the same names on other people's machines.
    if in_use.kind != "system" and any(site.as_posix() in log.text for site in in_use.sites):
        return in_use
    return None
