"""Judging an installed environment: offline, and importing nothing from it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from resolve_env.audits.extensions import native_findings
from resolve_env.audits.health import broken_records, drift, unmet_requirements
from resolve_env.audits.overlap import shared_modules
from resolve_env.config.load import Given, Options
from resolve_env.config.target import Machine, environment_of, find_machine
from resolve_env.link.check import LinkReport, open_links, rules_for_named_source, unneeded
from resolve_env.link.distributions.installed import installed_trees
from resolve_env.lockfile.existing import read_lock
from resolve_env.machine.installed import Installed, read_installed
from resolve_env.machine.installer import pip_text
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.torch_build import installed_build, mixed_builds
from resolve_env.model.finding import NO_LINK_CHECK, Finding, Unchecked, worst_first
from resolve_env.model.markers import marker_environment
from resolve_env.model.results import Report
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.model.torch_table import tabled_build
from resolve_env.rules.findings import finding_of, ignored_gaps, judge_all
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.rules.ranges import broken, way_out
from resolve_env.rules.rule_set import knowledge_date, rule_count
from resolve_env.system.files import shown
from resolve_env.system.text import count


@dataclass(frozen=True)
class Audited:
    options: Options
    environment: Environment
    machine: Machine
    installed: Installed
    matcher: Matcher
    rules: tuple[Rule, ...]

    @property
    def direct(self) -> set[str]:
        metadata = {name: found.metadata for name, found in self.installed.distributions.items()}
        here = self.environment
        return unneeded(metadata, marker_environment(here.python, here.platform))

    @property
    def packages(self) -> PackageSet:
        found = self.installed.distributions.values()
        damaged = (
            path.stem.partition("-")[0].replace("_", "-") for path, _ in self.installed.damaged
        )
        return PackageSet(
            self.installed.versions,
            checkouts=frozenset(x.name for x in found if x.checkout),
            unversioned=frozenset(name.lower() for name in damaged),
        )


def audit(given: Given) -> Report:
    return report_of(inspect(Options(given)))


def inspect(
    options: Options, environment: Environment | None = None, described: Target | None = None
) -> Audited:
    environment = environment or environment_of(options)
    # Flags may describe other GPUs, but the Python and the platform are what is installed.
    described = replace(described or options.described_target(), python=None, platform=None)
    machine = find_machine(described, environment)
    installed, target = read_installed(environment.sites), machine.target
    torch = installed.distributions.get("torch")
    build = torch and installed_build(torch, architectures=bool(target.nvidia_gpus))
    matcher = Matcher(
        target,
        lambda version: (
            build
            if build and torch and version == torch.version
            else tabled_build(version, target.platform)
        ),
    )
    rules = rules_for_named_source(options)
    return Audited(options, environment, machine, installed, matcher, rules)


def report_of(audited: Audited) -> Report:
    options, installed, environment = audited.options, audited.installed, audited.environment
    findings = [
        *rule_findings(audited),
        *unmet_requirements(installed, environment),
        *mixed_builds(installed, environment),
        *shared_modules(installed, environment),
        *broken_records(installed, environment),
    ]
    size = count(len(installed.distributions), "package")
    checked = [
        f"{size} in {environment} against {rule_count(audited.rules)} for {audited.machine.target}",
        "their requirements, records and shared files",
    ]
    for path in options.paths("lock"):
        findings += drift(
            read_lock(path).inputs.demands, installed, environment, _sync(audited, path)
        )
        checked.append(f"drift from {shown(path)}")
    ignored = options.ignored()
    linked = _links(audited, findings)
    findings += linked.findings
    checked += linked.checked
    unchecked = [*judge_all(audited.matcher, audited.rules, audited.packages)[1], *linked.unchecked]
    unchecked += ignored_gaps(ignored)
    unchecked.append(Unchecked("Whether the packages run", "nothing was imported"))
    kept = worst_first(finding for finding in findings if finding.id not in ignored)
    return Report(kept, tuple(checked), tuple(unchecked), knowledge_date())


def rule_findings(audited: Audited) -> Iterator[Finding]:
    packages = audited.packages
    for match in broken(audited.matcher, audited.rules, packages):
        out = way_out(audited.matcher, audited.rules, match, packages)
        fix = pip_text(audited.environment, "install", str(out)) if out else ""
        yield replace(finding_of(match, packages), fix=fix)


def _links(audited: Audited, known: list[Finding]) -> LinkReport:
    if not audited.options.flag("link-check", True):
        return LinkReport(unchecked=[NO_LINK_CHECK])
    with open_links(audited.options) as links:
        trees = installed_trees(audited.installed, links.linker.workers)
        world = links.world(trees, audited.machine.target, complete=not audited.installed.damaged)
        report = links.report(world, links.linker.link(world, audited.direct), known)
    fix = shlex.join(["resolve-env", "audit", "--fix", shown(audited.environment.prefix)])
    report.findings = [replace(x, fix=fix) if x.severity == "error" else x for x in report.findings]
    native, gaps = native_findings(audited.installed, audited.environment)
    told = [x.packages.keys() for x in known if x.severity != "note"]
    report.findings += (x for x in native if not any(x.packages.keys() <= y for y in told))
    report.unchecked += gaps
    report.checked.append("their binary extensions")
    return report


def _sync(audited: Audited, lock: Path) -> str:
    return shlex.join(
        ["resolve-env", "sync", shown(lock), "--venv", shown(audited.environment.prefix)]
    )
