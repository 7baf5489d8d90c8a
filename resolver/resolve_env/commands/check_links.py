"""`check --link-check`: the links of the releases that a file pins, or would lead to."""

from collections.abc import Sequence

from packaging.version import Version

from resolve_env.commands.check_file import FileToCheck, only_from_index
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.link_check import link_check_for
from resolve_env.config.machine import Machine
from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.inputs.markers import possible_machines
from resolve_env.lockfile.installs import installs_of
from resolve_env.metadata.core import root_packages
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.finding import NO_LINK_CHECK, Finding, Unchecked
from resolve_env.model.markers import applicable
from resolve_env.model.results import PartialReport
from resolve_env.model.target import ASSUMED_TARGET
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.release import find_release
from resolve_env.solver.search import search_or_none
from resolve_env.system.files import shown


def check_links(file: FileToCheck, inputs: Inputs, known: Sequence[Finding]) -> PartialReport:
    """Report the broken links of a file, except those that a `known` finding explains."""
    config, target, lock = file.config, file.target, file.content.lock
    # With no target, take a Python that the file allows.
    pythons = [allowed for allowed, _ in inputs.requires_python]
    possible = [python for python, _ in possible_machines(target, pythons, ())]
    python = ASSUMED_TARGET.python if ASSUMED_TARGET.python in possible else possible[0]
    machine = Machine(replace(ASSUMED_TARGET, python=python).overlaid_with(target))
    installs = installs_of(inputs, machine.target, file.content.layout)
    asked: list[Demand] = max((install.demands for install in installs), key=len, default=[])
    with (
        catalog_for(config, machine, sources_for(config.settings, inputs.sources)) as catalog,
        link_check_for(config, inputs.files) as link_check,
    ):
        demands = only_from_index(asked)
        pins = {demand.name: demand.pinned for demand in demands if demand.pinned}
        versions = pins if lock else _fresh_install(catalog, demands, inputs)
        if versions is None:
            why = f"{shown(inputs.files[0])} does not resolve; `resolve-env lock` says why"
            return PartialReport(unchecked=(Unchecked(NO_LINK_CHECK.what, why),))
        catalog.prefetch_listings(versions)
        trees = ReleaseHistory(catalog, link_check.linker).trees(versions)
        has_all = len(trees) == len(versions) and len(demands) == len(asked)
        world = link_check.world(
            trees, machine.target, complete=has_all and not (lock and lock.left_out)
        )
        direct = _roots(catalog, versions) if lock else {demand.name for demand in demands}
        linked = link_check.linker.link(world, direct, widely=True)
        report = link_check.report(world, linked, known, file.rules)

    checked, unchecked = report.checked, report.unchecked
    if not (target.python and target.platform):
        checked = tuple(f"{text}, taking the target to be {machine.target}" for text in checked)
    if lost := sorted(versions.keys() - world.by_name.keys()):
        unchecked += (Unchecked(f"Links of {', '.join(lost)}", "not on the index"),)
    findings = tuple(_placed(finding, demands, pins) for finding in report.findings)
    return PartialReport(findings, checked, unchecked)


def _fresh_install(
    catalog: Catalog, demands: list[Demand], inputs: Inputs
) -> dict[str, Version] | None:
    """Return what an installer that knows no rules would choose, or None if it would fail."""
    constraints = applicable(inputs.constraints, catalog.markers)
    bounds = tuple(demand for demand in constraints if not demand.url)
    solution = search_or_none(Problem(catalog, catalog.matcher, tuple(demands), bounds))
    return None if solution is None else versions_of(solution)


def _roots(catalog: Catalog, versions: dict[str, Version]) -> set[str]:
    releases = (find_release(catalog, name, version) for name, version in versions.items())
    metadata = {release.name: release.metadata for release in releases if release and release.file}
    return root_packages(metadata, catalog.markers)


def _placed(finding: Finding, demands: list[Demand], pins: dict[str, Version]) -> Finding:
    """Point a finding at the file's lines. As with rules, it is a note unless they are pins."""
    lines = [
        demand.origin for name in finding.packages for demand in demands if demand.name == name
    ]
    finding = replace(finding, locations=(*finding.locations, *filter(None, lines)))
    if pins.keys() >= finding.packages.keys():
        return finding
    return replace(finding, severity="note", summary=f"in a fresh install, {finding.summary}")
