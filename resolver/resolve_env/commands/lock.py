"""Writing a lock."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from resolve_env.config.load import Given
from resolve_env.model.finding import FOUND_PREFIXES, Unchecked
from resolve_env.model.lock import Pin, Reason
from resolve_env.model.results import LockResult
from resolve_env.model.rule import Rule
from resolve_env.planner.build_lock import adjustments_of, pins_of
from resolve_env.planner.plan import plan_job
from resolve_env.planner.rendering import render
from resolve_env.planner.request import Job, new_job, recorded_job
from resolve_env.planner.torch_backend import job_session
from resolve_env.rules.findings import ignored_gaps
from resolve_env.solver.opening import Progress, Session, no_progress
from resolve_env.solver.problem import Problem, Solution
from resolve_env.system.files import replace_file
from resolve_env.system.text import count

_BUILD_RULES = {"torch-gpu-architecture", "torch-driver-too-old"}


def lock(given: Given, progress: Progress = no_progress) -> LockResult:
    return run_job(new_job(given), progress)


def refresh(given: Given, path: Path, progress: Progress = no_progress) -> LockResult:
    """Write a lock again for the inputs, options and target that it records."""
    return run_job(recorded_job(given, path), progress)


def run_job(job: Job, progress: Progress) -> LockResult:
    options = job.options
    with job_session(job, progress) as session:
        if options.flag("verify"):
            from resolve_env.planner.evidence.runs import verified

            result = verified(job, partial(_draft, job, session), progress)
        else:
            result = _draft(job, session, ())
    withheld = options.flag("dry-run") or options.flag("check") or result.failed
    if not (job.output and result.changed) or withheld:
        return result
    replace_file(job.output, result.text.encode())
    return replace(result, written=True)


def _draft(job: Job, session: Session, learnt: Sequence[Rule]) -> LockResult:
    existing, record = job.existing, job.record
    reasons = existing.reasons if existing else {}
    # While the inputs are the same, a kept pin keeps its reason; else it is worked out anew.
    if not (existing and existing.record and existing.record.digest == record.digest):
        reasons = {name: kept for name, kept in reasons.items() if _from_a_run(kept)}
    explain = existing.reasons.keys() - reasons.keys() if existing else ()
    plan = plan_job(job, session, explain, learnt)
    pins = pins_of(job, session.directs, plan.resolution, plan.findings, reasons)
    text = render(job, pins, session)
    notices = (
        *_notices(job, plan.resolution.problem, plan.resolution.solution),
        *_hints(job, pins),
    )
    previous = existing.versions_for(session.catalog.environment) if existing else {}
    return LockResult(
        path=job.output,
        text=text,
        changed=existing is None or existing.text != text,
        written=False,
        target=job.machine.target,
        pins={pin.name: str(pin.version) for pin in pins},
        previous={name: str(version) for name, version in previous.items()},
        adjustments=adjustments_of(pins, plan.resolution),
        relaxed=plan.relaxed,
        findings=plan.findings,
        checked=plan.checked,
        unchecked=(*plan.unchecked, *_unchecked(job, pins)),
        notices=(*job.machine.notices, *job.inputs.notices, *notices, *session.notices),
    )


def _from_a_run(reasons: list[Reason]) -> bool:
    """What an earlier run found and mended is not found again, so its reason stays."""
    return any(x.rule.startswith(FOUND_PREFIXES) and x.effect == "held back" for x in reasons)


def _notices(job: Job, problem: Problem, solution: Solution) -> Iterator[str]:
    catalog = problem.catalog
    locked = job.existing.versions_for(catalog.environment) if job.existing else {}
    as_installed, undated = [], []
    for name, choice in solution.items():
        project, file = catalog.releases(name), catalog.chosen_file(name, choice.position).file
        if file and file.yanked:
            yield f"{name} {choice.version} has been yanked by its authors"
        offered = catalog.extras(name, choice.position)
        yield from (
            f"{name} {choice.version} has no extra {x!r}" for x in sorted(choice.extras - offered)
        )
        is_old = project.finals >> choice.position + 1
        if is_old and name not in locked and problem.preferred.get(name) == choice.version:
            as_installed.append(name)
        if job.options.text("exclude-newer") and not (
            project.day(choice.position) or catalog.index.is_offered(name)
        ):
            undated.append(name)
    if as_installed:
        yield f"{count(len(as_installed), 'pin')} kept as installed; -U takes the newest"
    if undated:
        yield f"--exclude-newer does not apply to {count(len(undated), 'undated release')}"
    if not solution:
        yield "the input asks for nothing on this target"


def _hints(job: Job, pins: tuple[Pin, ...]) -> Iterator[str]:
    rules = {reason.rule for pin in pins if pin.name == "torch" for reason in pin.reasons}
    if rules & _BUILD_RULES and not job.options.text("torch-backend"):
        yield "another build of torch may allow a newer release: try --torch-backend auto"
    unhashed = [pin.name for pin in pins if pin.url_source and pin.url_source.kind != "archive"]
    if unhashed and job.options.flag("generate-hashes"):
        yield f"{', '.join(unhashed)} cannot have a hash, and pip wants one for all or for none"


def _unchecked(job: Job, pins: tuple[Pin, ...]) -> Iterator[Unchecked]:
    yield from ignored_gaps(job.options.ignored())
    by_remark: dict[str, list[str]] = {}
    for pin in pins:
        by_remark.setdefault(pin.remark, []).append(pin.name)
    yield from (Unchecked(", ".join(names), x) for x, names in by_remark.items() if x)
    yield Unchecked("Whether the lock runs", "nothing was installed or imported")
