"""From a log to its likeliest causes: by the rules first, and failing those by its frames."""

from collections.abc import Sequence

from resolve_env.diagnosis.failed_build import after_the_install, explain_build
from resolve_env.diagnosis.log import Log
from resolve_env.diagnosis.rank import rank_rules
from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.index_access import IndexAccess
from resolve_env.model.repair import Repair, pip_install
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.rules.rule_set import packages_of
from resolve_env.rules.way_out import proven_moves, way_out
from resolve_env.system.text import count

_MOST_ANSWERS = 5


def explain(
    log: Log,
    rules: Sequence[Rule],
    knowledge: Knowledge,
    target: Target,
    environment: Environment | None,
    access: IndexAccess | None,
    locked: PackageSet | None = None,
) -> PartialReport:
    """Return the causes of a log's error, likeliest first.

    Versions come from the environment, or else a lock, or else the log. With no `access`, an
    error that no rule knows is not looked into.
    """
    origin = str(environment or ("the lock" if locked else "the log"))
    if environment:
        installed = read_installed(environment.sites)
        packages = PackageSet(installed.versions, from_conda=installed.from_conda)
        target = replace(target, python=environment.python, platform=environment.platform)
    else:
        names = packages_of(rules) | log.packages_in_frames
        packages = locked or PackageSet(log.versions(names), complete=False)
        target = replace(target, python=log.python or target.python)
    matcher = Matcher(target.with_likely_platform(), knowledge)
    return _coverage(rules, packages, origin) + causes(log, rules, matcher, packages, access)


def causes(
    log: Log,
    rules: Sequence[Rule],
    matcher: Matcher,
    packages: PackageSet,
    access: IndexAccess | None,
) -> PartialReport:
    """Return what `explain` does, for a log whose machine and versions are known."""
    builds: tuple[Finding, ...] = ()
    if build := explain_build(log.text, matcher.knowledge):
        builds = (build,)
        # What a build misses is missing from its own environment, and not from the user's.
        log = Log(after_the_install(log.text), matcher.knowledge)
    ranked = rank_rules(log, rules, matcher, packages)[:_MOST_ANSWERS]
    findings = tuple(
        found.with_repair(_repair(found, rules, matcher, packages)) for found in ranked
    )
    by_name = PartialReport()
    if access and all(finding.confidence == "low" for finding in findings):
        from resolve_env.diagnosis.without_a_rule import explain_without_a_rule

        by_name = explain_without_a_rule(log, packages, packages_of(rules), matcher, access)
    return by_name + PartialReport((*findings, *builds))


def _coverage(rules: Sequence[Rule], packages: PackageSet, origin: str) -> PartialReport:
    symptoms = f"the log against the symptoms of {count(len(rules), 'rule')}"
    if not packages.versions:
        gap = Unchecked("Versions", "the log gives none; --venv or --lock can give them")
        return PartialReport(checked=(symptoms,), unchecked=(gap,))
    versions = f"{count(len(packages.versions), 'version')} from {origin}"
    return PartialReport(checked=(symptoms, versions))


def _repair(
    finding: Finding, rules: Sequence[Rule], matcher: Matcher, packages: PackageSet
) -> Repair | None:
    """Return the install that clears a rule. Lacking versions, its probe's pins stand in."""
    rule = next(rule for rule in rules if rule.id == finding.id)
    matches = matcher.broken([rule], packages)
    probe_shows_a_way = proven_moves(rule) or any(when.absent for when in rule.when)
    if not matches and rule.probe and probe_shows_a_way and finding.confidence != "low":
        packages = PackageSet(rule.probe.pins("fails"))
        matches = matcher.broken([rule], packages)
    requirement = way_out(matcher, rules, matches[0], packages) if matches else None
    return pip_install(requirement) if requirement else None
