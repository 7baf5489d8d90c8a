"""`check --link-check`: the links of the releases that a file pins, or would lead to."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from resolve_env.config.load import Options
from resolve_env.config.target import Machine
from resolve_env.diagnosis.history import Releases
from resolve_env.link.check import LinkReport, open_links, unneeded
from resolve_env.lockfile.existing import ExistingLock
from resolve_env.machine.targets import ASSUMED_TARGET, overlay
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.markers import applies
from resolve_env.model.target import Target
from resolve_env.solver.opening import Session, no_progress, open_session
from resolve_env.solver.policy import search_or_none
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.system.files import shown


def check_links(
    options: Options,
    target: Target,
    inputs: Inputs,
    lock: ExistingLock | None,
    known: Sequence[Finding],
) -> LinkReport:
    machine = Machine(overlay(ASSUMED_TARGET, target), None)
    with (
        open_session(options, machine, inputs.sources, no_progress) as session,
        open_links(options, inputs.files) as links,
    ):
        catalog = session.catalog
        asked = [x for x in inputs.demands if applies(x.marker, catalog.environment)]
        listed = [x for x in asked if not (x.url or x.conda)]
        pins = {x.name: x.pinned for x in listed if x.pinned}
        if (versions := pins if lock else _fresh(session, listed, inputs)) is None:
            why = f"{shown(inputs.files[0])} does not resolve; `resolve-env lock` says why"
            return LinkReport(unchecked=[Unchecked("Imports between packages", why)])
        catalog.load(versions)
        trees = Releases(catalog, links.linker).trees(versions)
        whole = len(trees) == len(versions) and len(listed) == len(asked)
        world = links.world(trees, machine.target, complete=whole and not (lock and lock.left_out))
        direct = _direct(session, versions) if lock else {x.name for x in listed}
        report = links.report(world, links.linker.link(world, direct), known)
    report.findings = [_placed(finding, listed, pins) for finding in report.findings]
    if not (target.python and target.platform):
        report.checked[0] += f", taking the target to be {machine.target}"
    if lost := sorted(versions.keys() - world.by_name.keys()):
        report.unchecked.append(Unchecked(f"Links of {', '.join(lost)}", "not on the index"))
    return report


def _fresh(session: Session, demands: list[Demand], inputs: Inputs) -> dict[str, Version] | None:
    """What an installer that knows no rules would choose."""
    environment = session.catalog.environment
    bounds = tuple(x for x in inputs.constraints if applies(x.marker, environment) and not x.url)
    solution = search_or_none(Problem(session.catalog, session.matcher, tuple(demands), bounds))
    return None if solution is None else versions_of(solution)


def _direct(session: Session, versions: dict[str, Version]) -> set[str]:
    catalog = session.catalog
    places = {name: catalog.releases(name).position(x) for name, x in versions.items()}
    metadata = {
        name: catalog.metadata(name, at)
        for name, at in places.items()
        if at is not None and catalog.chosen_file(name, at).file
    }
    return unneeded(metadata, catalog.environment)


def _placed(finding: Finding, demands: list[Demand], pins: dict[str, Version]) -> Finding:
    """As with rules, ranges that leave a way out get only a note."""
    lines = (x.origin for name in finding.packages for x in demands if x.name == name and x.origin)
    finding = replace(finding, locations=(*finding.locations, *lines))
    if pins.keys() >= finding.packages.keys():
        return finding
    return replace(finding, severity="note", summary=f"in a fresh install, {finding.summary}")
