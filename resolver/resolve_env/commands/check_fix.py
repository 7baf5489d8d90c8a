"""`check --fix`: editing the pins at fault."""

import sys
from collections.abc import Iterator, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.commands.check import FileToCheck, faults_in
from resolve_env.config.indexes import catalog_for
from resolve_env.config.machine import Machine
from resolve_env.inputs.edit import replace_specifier
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.markers import applicable
from resolve_env.model.target import Platform, Target
from resolve_env.planner.plan import Goal, find_plan
from resolve_env.rules.requirements import Fault
from resolve_env.rules.rule_set import as_errors
from resolve_env.rules.way_out import proven_moves
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.system.errors import IncompleteError
from resolve_env.system.files import shown
from resolve_env.system.progress import Progress

Edits = dict[Demand, str]
"""The new specifier for each requirement."""

_UNCONFIRMED = " (from the rule alone: no index confirmed that the other pins allow it)"


def fix_file(file: FileToCheck, progress: Progress) -> Iterator[str]:
    """Edit one file, and yield a sentence on each thing that was done or left undone."""
    edited: set[Demand] = set()
    seen = set()
    for inputs in file.content.selections:
        # A project's own dependencies come again with each extra.
        faults = [fault for fault in faults_in(file, inputs)[0] if fault.finding not in seen]
        seen |= {fault.finding for fault in faults}
        faults = [
            each for each in faults if not each.finding.is_note and edited.isdisjoint(each.demands)
        ]
        if not faults:
            continue
        if file.content.lock:
            yield f"{shown(file.content.path)} is generated, so it was not edited; write it again"
            return
        solved = _solved_edits(file, inputs, faults, progress)
        caveat = "" if solved else _UNCONFIRMED
        for demand, specifier in (solved or _edits_by_rule(faults)).items():
            edited.add(demand)
            if replace_specifier(demand, specifier):
                yield f"{demand.origin}: {demand} -> {demand.name}{specifier}{caveat}"
            else:
                yield f"{demand.origin}: change {demand} to {demand.name}{specifier} by hand"


def _solved_edits(
    file: FileToCheck, inputs: Inputs, faults: Sequence[Fault], progress: Progress
) -> Edits:
    """Return the smallest change that really has a solution, if an index or the cache can tell."""
    this_python = Version(f"{sys.version_info.major}.{sys.version_info.minor}")
    machine = Machine(Target(this_python, Platform.parse("linux")).overlaid_with(file.target))
    rules = as_errors(file.rules, {fault.rule.id for fault in faults})
    at_fault = {demand.name for fault in faults for demand in fault.demands}
    try:
        with catalog_for(file.config, machine, inputs.sources, progress) as catalog:
            demands = _from_index(inputs.demands, catalog.markers)
            constraints = _from_index(inputs.constraints, catalog.markers)
            others = {demand.name for demand in (*demands, *constraints)} - at_fault
            problem = Problem(catalog, catalog.matcher, demands, constraints, rules)
            relaxation = find_plan(Goal(problem, may_relax=True, keep=others)).relaxation
    except (ConflictError, IncompleteError):
        return {}
    moved = relaxation.moved if relaxation else {}
    return {demand: _specifier_for(demand, version) for demand, version in moved.items()}


def _from_index(demands: Sequence[Demand], markers: dict[str, str]) -> tuple[Demand, ...]:
    return tuple(demand for demand in applicable(demands, markers) if demand.is_from_index)


def _specifier_for(demand: Demand, version: Version) -> str:
    """Return a specifier that admits a version. A pin stays a pin, and a range stays a range."""
    if demand.pinned:
        return f"=={version}"
    unmet = [part for part in demand.specifier if not part.contains(version, prereleases=True)]
    moved_down = any(part.operator.startswith(">") for part in unmet)
    return f"<={version.public}" if moved_down else f">={version.public}"


def _edits_by_rule(faults: Sequence[Fault]) -> Edits:
    """Return each rule's own way out. A pin goes to the version that its probe proved, if any."""
    edits = {}
    for fault in faults:
        wanted = fault.way_out
        if wanted is None:
            continue
        bounded = [each for each in fault.demands if each.name == wanted.name and each.specifier]
        if not bounded:
            continue
        proven = proven_moves(fault.rule).get(wanted.name)
        if bounded[0].pinned and proven and proven.passing in SpecifierSet(wanted.specifier):
            edits[bounded[0]] = f"=={proven.passing}"
        else:
            edits[bounded[0]] = wanted.specifier
    return edits
