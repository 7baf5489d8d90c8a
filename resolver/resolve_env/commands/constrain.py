"""`constrain`: keeping, in another tool's file, the bounds that lead it to a set that works."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from resolve_env.commands.constrain_targets import targets_for
from resolve_env.commands.lock import open_request, plan_lock, reading_evidence
from resolve_env.config.layers import Flags
from resolve_env.config.load import Config, load_config
from resolve_env.constraints.bound import Bound
from resolve_env.constraints.edit import our_lines, with_bounds
from resolve_env.constraints.merge import Solved, is_in_the_way, merged
from resolve_env.constraints.project import Project, find_project, solved_together, without_lines
from resolve_env.model.demand import Inputs
from resolve_env.model.finding import Finding, Unchecked, without_repeats
from resolve_env.model.results import NoSolutionError
from resolve_env.model.target import Target
from resolve_env.planner.plan import judge_plan
from resolve_env.planner.request import request_for_newest
from resolve_env.solver.policy import Resolution
from resolve_env.solver.problem import versions_of
from resolve_env.solver.steering import reason_for, steering_bounds
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_bytes, replace_file, shown
from resolve_env.system.progress import Progress


@dataclass
class Constrained:
    """What `constrain` found and did."""

    project: Project
    bounds: list[Bound] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """The old lines that are gone."""
    changed: bool = False
    solved: list[Solved] = field(default_factory=list)
    left_to_you: dict[str, str] = field(default_factory=dict)
    """What is needed and cannot be said in a line of ours, each with its reason."""
    findings: dict[str, Finding] = field(default_factory=dict)
    """What no bound avoids."""
    unchecked: tuple[Unchecked, ...] = ()


def constrain(flags: Flags, progress: Progress) -> Constrained:
    """Work out the bounds, and write them unless --check is set. Raises NoSolutionError."""
    named = [Path(text) for text in flags.get("inputs", ())]
    near = named[0].parent if named else Path()
    config = load_config("lock", flags, near)
    project = find_project(named or config.settings.inputs, config.knowledge)
    byte_order_mark, text = _text_of(project.file)
    old_lines = our_lines(text)
    result = Constrained(project)
    sets = solved_together(project, config.knowledge)
    sets = [without_lines(inputs, project.file, set(old_lines)) for inputs in sets]
    for inputs in sets:
        _solve_everywhere(
            result, inputs, targets_for(project, inputs, flags, config), config, progress
        )
    result.bounds = list(_writable(merged(result.solved), result, sets))
    new_text = with_bounds(project, text, result.bounds)
    result.changed = new_text != text
    kept = our_lines(new_text).values()
    result.removed = [line for line in old_lines.values() if line not in kept]
    if result.changed and not config.settings.check:
        replace_file(project.file, byte_order_mark + new_text.encode())
    return result


def _text_of(path: Path) -> tuple[bytes, str]:
    """Return a file's byte order mark and its text, which together give its bytes again."""
    data = read_bytes(path) if path.exists() else b""
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    try:
        return mark, data.removeprefix(mark).decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"{shown(path)} is not UTF-8, so it was not edited", "save it as UTF-8"
        ) from error


def _solve_everywhere(
    result: Constrained,
    inputs: Inputs,
    targets: Sequence[Target],
    config: Config,
    progress: Progress,
) -> None:
    """Solve for each target. One with no solution is passed over, unless all have none."""
    failures: list[NoSolutionError] = []
    for target in targets:
        request = request_for_newest(config, result.project.inputs, inputs, target)
        try:
            with open_request(request, progress) as opened:
                evidence = reading_evidence(opened)
                plan = plan_lock(opened, evidence)
                report = judge_plan(plan, evidence)
                _record(result, target, plan.resolution)
        except NoSolutionError as error:
            failures.append(error)
            continue
        result.findings |= {each.id: each for each in report.findings if not each.is_note}
        result.unchecked = without_repeats((*result.unchecked, *report.unchecked))
    if len(failures) == len(targets):
        raise failures[0]
    if failures:
        where = "; ".join(
            f"Python {each.target.python} on {each.target.platform}" for each in failures
        )
        result.unchecked += (Unchecked(where, "no set of releases works there"),)


def _record(result: Constrained, target: Target, resolution: Resolution) -> None:
    assert target.python and target.platform
    from_conda = _brought_by_conda(resolution)
    bounds = []
    for demand in steering_bounds(resolution):
        reason = reason_for(demand.name, resolution)
        if demand.name in from_conda:
            result.left_to_you[f"ask conda for {demand}"] = reason
        else:
            bounds.append(Bound(demand.name, str(demand.specifier), "", reason))
    for name, choice in resolution.solution.items():
        if rule := choice.added_by:
            result.left_to_you[f"add {name} to the dependencies"] = f"{rule.summary} [{rule.id}]"
    place = (target.python, target.platform)
    result.solved.append(Solved(place, versions_of(resolution.solution), bounds))


def _brought_by_conda(resolution: Resolution) -> set[str]:
    """Return what conda installs before the index is asked, so that no bound of ours reaches it."""
    names = {demand.name for demand in resolution.problem.demands if demand.conda}
    while more := {
        name
        for name, choice in resolution.solution.items()
        if name not in names and any(parent in names for parent, _ in choice.needed_by)
    }:
        names |= more
    return names


def _writable(bounds: list[Bound], result: Constrained, sets: Sequence[Inputs]) -> Iterator[Bound]:
    """Yield the bounds that the tool's file has a place for, and leave the others to the user."""
    project = result.project
    own_entries = {
        demand.name
        for inputs in sets
        for demand in inputs.demands
        if project.tool == "pixi" and not demand.project
    }
    for bound in bounds:
        has_twin = project.tool == "pixi" and sum(each.name == bound.name for each in bounds) > 1
        if is_in_the_way(bound, result.solved):
            result.left_to_you[f"ask for {bound} in the parts that need it"] = bound.reason
        elif bound.name in own_entries or has_twin:
            # A table has room for one entry of a name.
            result.left_to_you[f"narrow your own entry to {bound}"] = bound.reason
        else:
            yield bound
