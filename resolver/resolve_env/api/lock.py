"""Writing a lock."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from resolve_env.api.job import Job, new_job, recorded_job
from resolve_env.api.options import Given
from resolve_env.api.pins import adjustments_of, pins_of
from resolve_env.api.planning import plan_job
from resolve_env.api.session import Progress, Session, no_progress, open_session
from resolve_env.lockfile import pylock_format, requirements_format
from resolve_env.lockfile.existing import is_pylock
from resolve_env.model.errors import InputError
from resolve_env.model.files import replace_file
from resolve_env.model.finding import FOUND_PREFIXES, Unchecked
from resolve_env.model.lock import Lock, Pin, Reason
from resolve_env.model.results import LockResult
from resolve_env.model.rule import Rule
from resolve_env.model.text import count
from resolve_env.rules.findings import ignored_gaps
from resolve_env.solver.problem import Problem, Solution


def lock(given: Given, progress: Progress = no_progress) -> LockResult:
    return run_job(new_job(given), progress)


def refresh(given: Given, path: Path, progress: Progress = no_progress) -> LockResult:
    """Write a lock again for the inputs, options and target that it records."""
    return run_job(recorded_job(given, path), progress)


def run_job(job: Job, progress: Progress) -> LockResult:
    options = job.options
    with open_session(options, job.machine, job.inputs.sources, progress) as session:
        if options.flag("verify"):
            from resolve_env.api.lock_verify import verified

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
    pins = pins_of(job, plan.resolution, plan.findings, reasons)
    text = _render(job, Lock(pins, record, job.command, job.inputs.sources), session)
    notices = _notices(job, plan.resolution.problem, plan.resolution.solution)
    return LockResult(
        path=job.output,
        text=text,
        changed=existing is None or existing.text != text,
        written=False,
        target=job.machine.target,
        pins={pin.name: str(pin.version) for pin in pins},
        previous={name: str(x) for name, x in existing.versions.items()} if existing else {},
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


def _render(job: Job, lock: Lock, session: Session) -> str:
    options = job.options
    if job.output and is_pylock(job.output):
        transport = session.catalog.index.transport
        for file in (file for pin in lock.pins for file in pin.artifacts):
            if transport.shown(file.url) != file.url or "${" in file.url:
                problem = (
                    f"pylock.toml would have to record the address {transport.shown(file.url)}"
                )
                raise InputError(f"{problem}, which may hold a secret", "write requirements.txt")
        text = pylock_format.render(lock, session.catalog.environment)
    else:
        if not options.flag("emit-index-url", True):
            lock = replace(lock, sources=replace(lock.sources, index_url=None, extra_index_urls=[]))
        style = requirements_format.Style(
            header=options.flag("header", True),
            annotate=options.flag("annotate", True),
            one_line_via=options.text("annotation-style") == "line",
            hashes=options.flag("generate-hashes"),
            extras=not options.flag("strip-extras"),
        )
        text = requirements_format.render(lock, style)
    return text.replace("\n", "\r\n") if job.existing and "\r\n" in job.existing.text else text


def _notices(job: Job, problem: Problem, solution: Solution) -> Iterator[str]:
    catalog = problem.catalog
    locked = job.existing.versions if job.existing else {}
    as_installed, undated = [], []
    for name, choice in solution.items():
        project, file = catalog.project(name), catalog.release(name, choice.at).file
        if file and file.yanked:
            yield f"{name} {choice.version} has been yanked by its authors"
        offered = catalog.extras(name, choice.at)
        yield from (
            f"{name} {choice.version} has no extra {x!r}" for x in sorted(choice.extras - offered)
        )
        is_old = project.finals >> choice.at + 1
        if is_old and name not in locked and problem.preferred.get(name) == choice.version:
            as_installed.append(name)
        if job.options.text("exclude-newer") and not project.day(choice.at):
            undated.append(name)
    if as_installed:
        yield f"{count(len(as_installed), 'pin')} kept as installed; -U takes the newest"
    if undated:
        yield f"--exclude-newer does not apply to {count(len(undated), 'undated release')}"
    if not solution:
        yield "the input asks for nothing on this target"


def _unchecked(job: Job, pins: tuple[Pin, ...]) -> Iterator[Unchecked]:
    yield from ignored_gaps(job.options.ignored())
    by_remark: dict[str, list[str]] = {}
    for pin in pins:
        by_remark.setdefault(pin.remark, []).append(pin.name)
    yield from (Unchecked(", ".join(names), x) for x, names in by_remark.items() if x)
    yield Unchecked("Whether the lock runs", "nothing was installed or imported")
