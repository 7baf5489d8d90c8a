"""Writing a lock."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.version import Version

from resolve_env.api.job import Job, new_job, recorded_job
from resolve_env.api.links import LinkReport, Links, for_source, open_links
from resolve_env.api.mending import Mender
from resolve_env.api.options import Given
from resolve_env.api.pins import adjustments_of, pins_of
from resolve_env.api.session import Progress, Session, no_progress, open_session
from resolve_env.api.solving import no_solution, problem_of
from resolve_env.lockfile import pylock_format, requirements_format
from resolve_env.lockfile.existing import is_pylock
from resolve_env.model.errors import InputError
from resolve_env.model.files import replace_file
from resolve_env.model.finding import LINK_PREFIX, NO_LINK_CHECK, Finding, Unchecked, worst_first
from resolve_env.model.lock import Change, Lock, Pin, Reason
from resolve_env.model.results import LockResult
from resolve_env.model.text import count
from resolve_env.rules.base import knowledge_date, rule_count
from resolve_env.rules.findings import ignored_gaps, judge_all
from resolve_env.rules.matcher import PackageSet
from resolve_env.solver.problem import Problem, Solution, versions_of
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.relax import smallest_change
from resolve_env.solver.resolve import Resolution, resolve


def lock(given: Given, progress: Progress = no_progress) -> LockResult:
    return run_job(new_job(given), progress)


def refresh(given: Given, path: Path, progress: Progress = no_progress) -> LockResult:
    """Write a lock again for the inputs, options and target that it records."""
    return run_job(recorded_job(given, path), progress)


def run_job(job: Job, progress: Progress) -> LockResult:
    options, existing, record = job.options, job.existing, job.record
    unchanged = existing and existing.record and existing.record.digest == record.digest
    old_reasons = existing.reasons if existing else {}
    with (
        open_session(options, job.machine, job.inputs.sources, progress) as session,
        open_links(options, job.files) as links,
    ):
        rules = for_source(options.rules_in_force(), links.source)
        # While the inputs are the same, a kept pin keeps its reason; else it is worked out anew.
        explain = () if unchanged else [x for x in old_reasons if not _for_links(old_reasons[x])]
        problem = problem_of(job, session, rules)
        resolution, problem, relaxed = _resolve(job, problem, explain)
        resolution, linked = _link(job, links, problem, resolution, explain)
        solution = resolution.solution
        findings, unchecked = judge_all(session.matcher, rules, PackageSet(versions_of(solution)))
        report = linked(findings)
        findings += (_as_warning(finding) for finding in report.findings)
        kept = {x: reasons for x, reasons in old_reasons.items() if x not in explain}
        pins = pins_of(job, resolution, findings, kept)
        text = _render(job, Lock(pins, record, job.command, job.inputs.sources), session)
        notices = (*job.machine.notices, *job.inputs.notices, *_notices(job, problem, solution))
    changed = existing is None or existing.text != text
    dry = options.flag("dry-run") or options.flag("check")
    if job.output and changed and not dry:
        replace_file(job.output, text.encode())
    return LockResult(
        path=job.output,
        text=text,
        changed=changed,
        written=bool(job.output and changed and not dry),
        target=job.machine.target,
        pins={pin.name: str(pin.version) for pin in pins},
        previous={name: str(x) for name, x in existing.versions.items()} if existing else {},
        adjustments=adjustments_of(pins, resolution),
        relaxed=relaxed,
        findings=worst_first(findings),
        checked=(f"{rule_count(rules)} of {knowledge_date()}", *report.checked),
        unchecked=(*unchecked, *report.unchecked, *_unchecked(job, pins)),
        notices=(*notices, *session.notices),
    )


def _resolve(
    job: Job, problem: Problem, explain: Collection[str]
) -> tuple[Resolution, Problem, tuple[Change, ...]]:
    try:
        return resolve(problem, explain), problem, ()
    except ConflictError as error:
        proof = error.proof
    relaxation = smallest_change(problem, proof)
    if relaxation and job.options.flag("relax"):
        return resolve(relaxation.problem, explain), relaxation.problem, relaxation.changes
    raise no_solution(problem, proof, relaxation)


def _link(
    job: Job, links: Links, problem: Problem, first: Resolution, explain: Collection[str]
) -> tuple[Resolution, Callable[[Sequence[Finding]], LinkReport]]:
    if not job.options.flag("link-check", True):
        return first, lambda known: LinkReport(unchecked=[NO_LINK_CHECK])

    def solve(asked: Problem) -> tuple[Resolution, dict[str, Version]]:
        found = first if asked.rules == problem.rules else resolve(asked, explain)
        return found, versions_of(found.solution)

    mended = Mender(links, problem, {demand.name for demand in problem.demands}).mend(solve)
    return mended.result, partial(links.report, mended.world, mended.linked)


def _as_warning(finding: Finding) -> Finding:
    """The lock is written all the same: no release that the requirements allow mends this."""
    return replace(finding, severity="warning") if finding.severity == "error" else finding


def _for_links(reasons: list[Reason]) -> bool:
    """A link that an earlier run mended is not found again, so its reason stays with the pin."""
    return any(x.rule.startswith(LINK_PREFIX) and x.effect == "held back" for x in reasons)


def _render(job: Job, lock: Lock, session: Session) -> str:
    options = job.options
    if job.output and is_pylock(job.output):
        transport = session.catalog.index.transport
        for file in (file for pin in lock.pins for file in pin.artifacts):
            if transport.shown(file.url) != file.url:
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
