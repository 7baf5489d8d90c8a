"""`check --fix`: editing the pins at fault."""

import sys
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.commands.check import CheckedFile
from resolve_env.config.target import Machine
from resolve_env.inputs.edit import rewrite
from resolve_env.machine.targets import overlay
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.markers import applies
from resolve_env.model.target import Platform, Target
from resolve_env.planner.problem import binding
from resolve_env.rules.ranges import proven_moves
from resolve_env.rules.requirements import Judged
from resolve_env.solver.opening import Progress, open_session
from resolve_env.solver.policy import solve
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.relax import smallest_change
from resolve_env.system.errors import IncompleteError
from resolve_env.system.files import shown

Edits = dict[Demand, str]


def fix_file(file: CheckedFile, progress: Progress) -> Iterator[str]:
    """Edit one file, and say what was done."""
    failing = [pair for finding, pair in file.judged.items() if finding.severity != "note"]
    if failing and file.lock:
        yield f"{shown(file.path)} is generated, so it was not edited; write it again"
        return
    done: set[object] = set()
    for inputs in file.variants:
        faults = [x for x, source in failing if source is inputs and done.isdisjoint(x.demands)]
        if not faults:
            continue
        edits, caveat = _solved(file, inputs, faults, progress), ""
        if not edits:
            edits = dict(filter(None, (_by_rule(file, fault) for fault in faults)))
            caveat = " (from the rule alone: no index confirmed that the other pins allow it)"
        for demand, specifier in edits.items():
            done.add(demand)
            if rewrite(demand, specifier):
                yield f"{demand.origin}: {demand} -> {demand.name}{specifier}{caveat}"
            else:
                yield f"{demand.origin}: change {demand} to {demand.name}{specifier} by hand"


def _solved(file: CheckedFile, inputs: Inputs, faults: list[Judged], progress: Progress) -> Edits:
    """The smallest change that really resolves, if an index or the cache can tell."""
    fallback = Target(Version("{}.{}".format(*sys.version_info)), Platform.parse("linux"))
    machine = Machine(overlay(fallback, file.target), None)
    at_fault = {demand.name for fault in faults for demand in fault.demands}
    rules = binding(file.rules, {fault.finding.id for fault in faults})
    try:
        with open_session(file.options, machine, inputs.sources, progress) as session:
            environment = session.catalog.environment
            demands, constraints = (
                tuple(
                    x for x in listed if applies(x.marker, environment) and not (x.url or x.conda)
                )
                for listed in (inputs.demands, inputs.constraints)
            )
            problem = Problem(session.catalog, session.matcher, demands, constraints, rules)
            try:
                solve(problem)
            except ConflictError as error:
                others = {x.name for x in (*demands, *constraints)} - at_fault
                found = smallest_change(problem, error.proof, keep=others)
                return {x: _like(x, version) for x, version in found.moved.items()} if found else {}
    except IncompleteError:
        pass
    return {}


def _like(demand: Demand, version: Version) -> str:
    """A pin stays a pin, and a range stays a range."""
    if demand.pinned:
        return f"=={version}"
    unmet = (x for x in demand.specifier if not x.contains(version, prereleases=True))
    return f"{'<=' if any(x.operator[0] == '>' for x in unmet) else '>='}{version.public}"


def _by_rule(file: CheckedFile, fault: Judged) -> tuple[Demand, str] | None:
    out = fault.way_out
    demand = next((x for x in fault.demands if out and x.name == out.name and x.specifier), None)
    if out is None or demand is None:
        return None
    rule = next(rule for rule in file.rules if rule.id == fault.finding.id)
    proven = proven_moves(rule).get(out.name)
    if demand.pinned and proven and proven[1] in SpecifierSet(out.specifier):
        return demand, f"=={proven[1]}"
    return demand, out.specifier
