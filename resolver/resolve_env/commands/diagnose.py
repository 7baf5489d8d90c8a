"""From a log to its likeliest cause."""

import shlex
from dataclasses import replace
from typing import IO

from resolve_env.config.load import Given, Options
from resolve_env.config.target import environment_of
from resolve_env.diagnosis import rank
from resolve_env.diagnosis.log import read_log
from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.results import Report
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.findings import ignored_gaps
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.rules.ranges import broken, proven_moves, way_out
from resolve_env.rules.rule_set import knowledge_date
from resolve_env.system.errors import InputError
from resolve_env.system.text import count

_MOST_ANSWERS = 5


def diagnose(stream: IO[bytes], given: Given) -> Report:
    options, log = Options(given), rank.Log(read_log(stream))
    if not log.squeezed:
        raise InputError("the log is empty", "give a file, or pipe the error in with 2>&1")
    return explain(log, options, _environment(options, log), options.described_target())


def explain(
    log: rank.Log, options: Options, environment: Environment | None, target: Target
) -> Report:
    rules = options.rules_in_force()
    if environment:
        packages = PackageSet(read_installed(environment.sites).versions)
    else:
        named = {x for rule in rules for x in rule.packages}.union(*log.frames)
        packages = PackageSet(log.versions(named), False)
    target = replace(
        target,
        python=environment.python if environment else log.python or target.python,
        platform=environment.platform if environment else target.platform,
    )
    target = target.with_likely_platform()
    matcher = Matcher(target)
    findings = rank.diagnose(log, rules, matcher, packages)[:_MOST_ANSWERS]
    checked = [f"the log against the symptoms of {count(len(rules), 'rule')}"]
    unchecked = ignored_gaps(options.ignored())
    if packages.versions:
        checked.append(
            f"{count(len(packages.versions), 'version')} from {environment or 'the log'}"
        )
    else:
        unchecked.append(Unchecked("Versions", "the log gives none; --venv reads an environment's"))
    answers = [replace(x, fix=_fix_text(x, rules, matcher, packages)) for x in findings]
    if all(x.confidence == "low" for x in answers) and options.flag("link-check", True):
        from resolve_env.diagnosis.missing_name import diagnose_link

        public = {name for rule in rules for name in rule.packages}
        derived, gaps = diagnose_link(log, options, target, packages, public)
        answers[:0], unchecked = derived, unchecked + gaps
    return Report(tuple(answers), tuple(checked), tuple(unchecked), knowledge_date())


def _environment(options: Options, log: rank.Log) -> Environment | None:
    """The one that is named, or the one in use if the log's frames lie in it."""
    if options.paths("venv"):
        return environment_of(options)
    try:
        found = environment_of(options) if log.frames else None
    except InputError:
        return None
    # A system's folders have the same names on other people's machines.
    ours = found and found.kind != "system" and any(x.as_posix() in log.text for x in found.sites)
    return found if ours else None


def _fix_text(
    finding: Finding, rules: tuple[Rule, ...], matcher: Matcher, packages: PackageSet
) -> str:
    """With no versions to go by, the probe's failing pins stand in for them."""
    rule = next(rule for rule in rules if rule.id == finding.id)
    matches = broken(matcher, [rule], packages)
    if (
        not matches
        and rule.probe
        and finding.confidence != "low"
        and (proven_moves(rule) or any(x.absent for x in rule.when))
    ):
        packages = PackageSet(rule.probe.pins("fails"))
        matches = broken(matcher, [rule], packages)
    out = way_out(matcher, rules, matches[0], packages) if matches else None
    return shlex.join(["python", "-m", "pip", "install", str(out)]) if out else ""
