"""`diagnose`: from a log to its likeliest cause."""

from typing import IO

from resolve_env.config.access import index_access
from resolve_env.config.load import Config
from resolve_env.config.schema import Settings
from resolve_env.config.target import described_target
from resolve_env.diagnosis.explain import explain
from resolve_env.diagnosis.log import Log
from resolve_env.diagnosis.pasted import read_log
from resolve_env.machine.interpreter import Environment, find_environment
from resolve_env.model.results import PartialReport, Report
from resolve_env.system.errors import InputError


def diagnose(stream: IO[bytes], config: Config) -> Report:
    """Return the causes of the error in a log, likeliest first."""
    settings, knowledge = config.settings, config.knowledge
    rules = config.rules_in_force()
    log = Log(read_log(stream, [text for rule in rules for text in rule.symptoms]), knowledge)
    if not log.squeezed:
        raise InputError("the log is empty", "give a file, or pipe the error in with 2>&1")
    environment = _environment_of(log, settings)
    target = described_target(config)
    access = index_access(settings) if settings.link_check else None
    report = explain(log, rules, knowledge, target, environment, access)
    return (PartialReport(unchecked=config.ignored_gaps()) + report).finished(knowledge.date)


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
