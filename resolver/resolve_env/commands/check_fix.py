"""`check --fix`: editing the pins at fault, every copy of them, and nothing else."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.commands.check_file import FileToCheck, Judged, only_from_index, open_file
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.layers import Flags
from resolve_env.config.machine import Machine
from resolve_env.inputs.edit import replace_specifiers
from resolve_env.lockfile.installs import installs_of
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.repair import PackageRange
from resolve_env.model.target import ASSUMED_TARGET, Target
from resolve_env.planner.plan import Goal, find_plan
from resolve_env.rules.contradictions import allow_a_version
from resolve_env.rules.requirements import Fault
from resolve_env.rules.rule_set import as_errors
from resolve_env.rules.way_out import release_in
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.system.errors import IncompleteError
from resolve_env.system.files import shown
from resolve_env.system.progress import Progress

Edits = dict[Demand, str]
"""The new specifier for each requirement."""

_UNCONFIRMED = " (from the rule alone: no index confirmed that the other pins allow it)"


def fix_file(path: Path, flags: Flags, progress: Progress) -> Iterator[str]:
    """Edit one file, and yield a sentence on each thing that was done or left undone.

    The file is judged again after each edit, since one may mend several findings.
    """
    tried: set[object] = set()
    while True:
        file = open_file(path, flags)
        judged, faults = _next_to_mend(file, tried)
        if judged is None:
            return
        if file.content.lock:
            yield f"{shown(path)} is generated, so it was not edited; write it again"
            return
        if solved := _solved_edits(file, judged, faults, progress):
            tried.update(map(_identity, faults))
            yield from _apply(_with_copies(solved, file), "")
        else:
            tried.add(_identity(faults[0]))
            yield from _mend_by_rule(file, judged, faults[0])


def _identity(fault: Fault) -> object:
    return fault.rule.id, fault.finding.locations


def _next_to_mend(file: FileToCheck, tried: set[object]) -> tuple[Judged | None, list[Fault]]:
    for judged in file.judged:
        serious = (fault for fault in judged.faults if not fault.finding.is_note)
        if faults := [fault for fault in serious if _identity(fault) not in tried]:
            return judged, faults
    return None, []


def _apply(edits: Edits, caveat: str) -> Iterator[str]:
    is_done = replace_specifiers(edits)
    for demand, specifier in edits.items():
        if is_done:
            yield f"{demand.origin}: {demand} -> {demand.name}{specifier}{caveat}"
        else:
            yield f"{demand.origin}: change {demand} to {demand.name}{specifier} by hand"


def _with_copies(edits: Edits, file: FileToCheck) -> Edits:
    """Add the lines that are installed beside an edited one, and would then contradict it."""
    all_edits = dict(edits)
    for judged in file.judged:
        lines = (*judged.install.demands, *judged.install.constraints)
        for edited in filter(edits.__contains__, lines):
            new = replace(edited, specifier=SpecifierSet(edits[edited]))
            for line in lines:
                if line.name == edited.name and not allow_a_version([new, line]):
                    all_edits.setdefault(line, edits[edited])
    return all_edits


def _solved_edits(
    file: FileToCheck, judged: Judged, faults: Sequence[Fault], progress: Progress
) -> Edits:
    """Return the smallest change that really has a solution, if an index or the cache can tell."""
    config, install = file.config, judged.install
    machine = Machine(_machine_with(file, judged))
    rules = as_errors(file.rules, {fault.rule.id for fault in faults})
    demands = tuple(only_from_index(install.demands))
    constraints = tuple(only_from_index(install.constraints))
    at_fault = {demand.name for fault in faults for demand in fault.demands}
    others = {demand.name for demand in (*demands, *constraints)} - at_fault
    sources = sources_for(config.settings, judged.inputs.sources)
    try:
        with catalog_for(config, machine, sources, progress) as catalog:
            problem = Problem(catalog, catalog.matcher, demands, constraints, rules)
            relaxation = find_plan(Goal(problem, may_relax=True, keep=others)).relaxation
    except (ConflictError, IncompleteError):
        return {}
    moved = relaxation.moved if relaxation else {}
    return {demand: _specifier_for(demand, version) for demand, version in moved.items()}


def _machine_with(file: FileToCheck, judged: Judged) -> Target:
    """Return a target that installs these lines: the usual one if it does."""
    usual = ASSUMED_TARGET.overlaid_with(file.target)
    assert usual.python
    is_allowed = all(usual.python in allowed for allowed, _ in judged.inputs.requires_python)
    if is_allowed and installs_of(judged.inputs, usual)[0].demands == judged.install.demands:
        return usual
    return judged.install.example.overlaid_with(file.target)


def _specifier_for(demand: Demand, version: Version) -> str:
    """Return a specifier that admits a version. A pin stays a pin, and a range stays a range."""
    if demand.pinned:
        return f"=={version}"
    unmet = [part for part in demand.specifier if not part.contains(version, prereleases=True)]
    moved_down = any(part.operator.startswith(">") for part in unmet)
    return f"<={version.public}" if moved_down else f">={version.public}"


def _mend_by_rule(file: FileToCheck, judged: Judged, fault: Fault) -> Iterator[str]:
    """Take the rule's own way out. A pin stays a pin, of a real release and of the same build."""
    wanted = fault.way_out
    bounded = [each for each in fault.demands if wanted and each.name == wanted.name]
    bounded = [each for each in bounded if each.specifier]
    if wanted is None or not bounded:
        return
    line = next((each for each in bounded if each.pinned), bounded[0])
    specifier = _pin_within(wanted, line, file, judged) if line.pinned else wanted.specifier
    if specifier:
        yield from _apply(_with_copies({line: specifier}, file), _UNCONFIRMED)
    else:
        yield f"{line.origin}: {line} was left: only an index can tell which {wanted} would do"


def _pin_within(wanted: PackageRange, line: Demand, file: FileToCheck, judged: Judged) -> str:
    """Return a pin inside a range that suits the other pins too; "" if none is known."""
    assert line.pinned
    pins = {each.name: each.pinned for each in judged.install.demands if each.pinned}
    release = release_in(wanted, pins, file.rules, file.target, file.config.knowledge)
    if release is None:
        return ""
    return f"=={release}+{line.pinned.local}" if line.pinned.local else f"=={release}"
