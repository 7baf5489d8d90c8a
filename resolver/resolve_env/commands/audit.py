"""`audit`: judging an installed environment, offline and importing nothing from it."""

from collections.abc import Sequence

from msgspec import Struct

from resolve_env.audits.advice import with_fitting_repair
from resolve_env.audits.completeness import incomplete_packages
from resolve_env.audits.extensions import extension_findings
from resolve_env.audits.health import broken_records, lock_drift, unmet_requirements
from resolve_env.audits.known_breakages import installed_matcher, known_breakages
from resolve_env.audits.mixed_builds import mixed_builds
from resolve_env.audits.overlap import shared_modules
from resolve_env.config.link_check import link_check_for, rules_for_named_source
from resolve_env.config.load import Config
from resolve_env.config.machine import machine_as_installed
from resolve_env.config.relevance import relevance_for
from resolve_env.config.target import described_target
from resolve_env.machine.installed import Installed, read_installed
from resolve_env.machine.interpreter import Environment, find_environment
from resolve_env.model.copies import replace
from resolve_env.model.finding import NO_LINK_CHECK, Finding, Unchecked, worst_first
from resolve_env.model.repair import run_resolve_env
from resolve_env.model.results import PartialReport, Report
from resolve_env.model.rule import Rule
from resolve_env.rules.matcher import Matcher
from resolve_env.rules.rule_set import rule_count
from resolve_env.system.files import shown
from resolve_env.system.text import count


class EnvironmentToAudit(Struct, frozen=True):
    """An environment and what is installed in it, with the rules by which it is judged."""

    config: Config
    environment: Environment
    installed: Installed
    matcher: Matcher
    rules: tuple[Rule, ...]


def open_environment(config: Config) -> EnvironmentToAudit:
    """Read the environment that the options name, or else the one in use."""
    environment = find_environment(config.settings.venv)
    target = machine_as_installed(described_target(config), environment, config.knowledge).target
    installed = read_installed(environment.sites)
    matcher = installed_matcher(installed, target, config.knowledge)
    rules = rules_for_named_source(config)
    if config.settings.source:
        graph = installed.graph(environment.markers)
        rules = relevance_for(config, rules, inputs=()).applied_to(rules, graph)
    return EnvironmentToAudit(config, environment, installed, matcher, rules)


def audit(subject: EnvironmentToAudit) -> Report:
    """Run every check on an environment."""
    settings, knowledge = subject.config.settings, subject.config.knowledge
    report = _check_rules(subject) + _check_records(subject) + _check_drift(subject)
    if settings.link_check:
        # A finding that is ignored must not stand in for another.
        known = [finding for finding in report.findings if finding.id not in settings.ignore]
        report += _check_links(subject, known) + _check_binaries(subject, known)
    else:
        report += PartialReport(unchecked=(NO_LINK_CHECK,))
    never_run = Unchecked("Whether the packages run", "nothing was imported")
    report += PartialReport(unchecked=(*subject.config.ignored_gaps(), never_run))
    kept = worst_first(
        with_fitting_repair(finding, subject.installed, subject.environment)
        for finding in report.findings
        if finding.id not in settings.ignore
    )
    return replace(report, findings=kept).finished(knowledge.date)


def _check_rules(subject: EnvironmentToAudit) -> PartialReport:
    report = known_breakages(subject.installed, subject.environment, subject.matcher, subject.rules)
    size = count(len(subject.installed.distributions), "package")
    against = f"against {rule_count(subject.rules)} for {subject.matcher.target}"
    return replace(report, checked=(f"{size} in {subject.environment} {against}",))


def _check_records(subject: EnvironmentToAudit) -> PartialReport:
    installed, environment = subject.installed, subject.environment
    knowledge = subject.config.knowledge
    findings = (
        *unmet_requirements(installed, environment, knowledge),
        *mixed_builds(installed, environment, knowledge),
        *shared_modules(installed, environment, knowledge),
        *broken_records(installed, environment),
    )
    report = PartialReport(findings, checked=("their requirements, records and shared files",))
    return report + incomplete_packages(installed, environment)


def _check_drift(subject: EnvironmentToAudit) -> PartialReport:
    path, environment = subject.config.settings.lock, subject.environment
    if path is None:
        return PartialReport()
    from resolve_env.lockfile.existing import read_lock

    repair = run_resolve_env("sync", shown(path), "--venv", shown(environment.prefix))
    findings = lock_drift(read_lock(path).inputs.demands, subject.installed, environment, repair)
    return PartialReport(tuple(findings), checked=(f"drift from {shown(path)}",))


def _check_links(subject: EnvironmentToAudit, known: Sequence[Finding]) -> PartialReport:
    installed, environment = subject.installed, subject.environment
    with link_check_for(subject.config) as link_check:
        trees = link_check.trees_of(installed)
        world = link_check.world(trees, subject.matcher.target, complete=not installed.damaged)
        linked = link_check.linker.link(world, installed.roots(environment.markers), widely=True)
        report = link_check.report(world, linked, known, subject.rules)
    repair = run_resolve_env("audit", "--fix", shown(environment.prefix))
    findings = tuple(
        finding.with_repair(repair) if finding.severity == "error" else finding
        for finding in report.findings
    )
    return replace(report, findings=findings)


def _check_binaries(subject: EnvironmentToAudit, known: Sequence[Finding]) -> PartialReport:
    """Report extensions that do not fit, unless a known finding is about the same packages."""
    report = extension_findings(subject.installed, subject.environment, subject.config.knowledge)
    findings = tuple(
        finding
        for finding in report.findings
        if not any(_stands_for(other, finding) for other in known)
    )
    return PartialReport(findings, ("their binary extensions",), report.unchecked)


def _stands_for(known: Finding, finding: Finding) -> bool:
    """Whether a known finding is about the same packages as another, and is at least as bad."""
    is_as_bad = known.severity in ("error", finding.severity) or finding.is_note
    return is_as_bad and not known.is_note and finding.packages.keys() <= known.packages.keys()
