"""`lock --verify`: each lock is tried before it is written, and a failure becomes a rule."""

import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from resolve_env.commands.verify import try_lock
from resolve_env.lockfile.existing import is_pylock, read_lock
from resolve_env.model.bounds import Bounds
from resolve_env.model.finding import LINK_PREFIX, VERIFY_PREFIX, Finding, worst_first
from resolve_env.model.results import LockResult, NoSolutionError
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.request import Job
from resolve_env.solver.opening import Progress

MOST_TRIES = 5


def verified(
    job: Job, draft: Callable[[Sequence[Rule]], LockResult], progress: Progress
) -> LockResult:
    """The first draft that passes, or else the last one, with its failures as errors."""
    learnt: list[Rule] = []
    result, direct = draft(learnt), {demand.name for demand in job.inputs.demands}
    with tempfile.TemporaryDirectory(prefix="resolve-env-") as folder:
        path = Path(folder, "pylock.toml" if job.output and is_pylock(job.output) else "lock.txt")
        for left in reversed(range(MOST_TRIES)):
            path.write_text(result.text, encoding="utf-8", newline="")
            options = job.options.for_target(job.machine.target)
            report = try_lock(read_lock(path), options, Path(folder), direct, job.files, progress)
            lessons = [rule for x in report.findings if (rule := _lesson(x, job, result))]
            try:
                following = draft(learnt := [*learnt, *lessons]) if lessons and left else result
            except NoSolutionError:
                break
            if following.pins == result.pins:
                break
            result = following
    failed = {finding.id for finding in report.findings}
    others = (finding for finding in result.findings if finding.id not in failed)
    return replace(
        result,
        findings=worst_first((*(replace(x, fix="") for x in report.findings), *others)),
        checked=(*result.checked, *report.checked),
        unchecked=(*result.unchecked[:-1], *report.unchecked),
    )


def _lesson(finding: Finding, job: Job, result: LockResult) -> Rule | None:
    """A known rule becomes binding. A missing name bars the releases that lack it."""
    if known := next((x for x in job.options.knowledge().rules if x.id == finding.id), None):
        return replace(known, severity="error") if known.when else None
    if not (finding.id.startswith(LINK_PREFIX) and finding.fix and result.pins):
        return None
    needed = Requirement(shlex.split(finding.fix)[-1])
    if needed.name not in result.pins:
        when = Conditions({job.inputs.demands[0].name: Bounds.parse("*")}, absent=(needed.name,))
    elif (bound := next(iter(needed.specifier), None)) is None:
        return None
    else:
        outside = {">": "<=", "<=": ">", "==": "<"}[bound.operator] + Version(bound.version).public
        when = Conditions({needed.name: Bounds.parse(outside)})
    rule_id = VERIFY_PREFIX + finding.id.removeprefix(LINK_PREFIX)
    return Rule(rule_id, finding.summary, finding.remedy, when=(when,), evidence="reproduced")
