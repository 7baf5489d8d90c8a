"""`lock`: from input files to a written lock. docs/architecture.md follows this path."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from resolve_env.config.indexes import catalog_for
from resolve_env.config.layers import Flags
from resolve_env.config.link_check import link_check_for
from resolve_env.config.load import load_config
from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.link.check import LinkCheck
from resolve_env.lockfile.location import find_lock, our_locks
from resolve_env.model.copies import replace
from resolve_env.model.finding import HELD_BELOW_A_FIX
from resolve_env.model.results import LockResult
from resolve_env.planner.build_lock import build_lock, carried_reasons
from resolve_env.planner.evidence.age import AgeEvidence
from resolve_env.planner.evidence.build_tags import BuildTagEvidence
from resolve_env.planner.evidence.builds import BuildEvidence
from resolve_env.planner.evidence.devices import DeviceEvidence
from resolve_env.planner.evidence.imports import ImportEvidence
from resolve_env.planner.evidence.names import NameEvidence
from resolve_env.planner.evidence.overlaps import OverlapEvidence
from resolve_env.planner.learned import remembered
from resolve_env.planner.plan import Evidence, Goal, Plan, find_plan, judge_plan
from resolve_env.planner.problem import problem_for
from resolve_env.planner.providers import Providers
from resolve_env.planner.relevance import with_relevance
from resolve_env.planner.request import Request, new_request, recorded_request
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.refusal import refusal
from resolve_env.system.errors import InputError
from resolve_env.system.files import replace_file
from resolve_env.system.progress import Progress, no_progress


class OpenRequest(Struct, frozen=True):
    """A request whose indexes and source are open, and the problem that it poses."""

    request: Request
    problem: Problem
    link_check: LinkCheck
    history: ReleaseHistory
    providers: Providers


def lock(
    flags: Flags, progress: Progress = no_progress, announce: Progress = no_progress
) -> LockResult:
    """Write the lock that the flags ask for. Raises NoSolutionError if none is possible.

    `announce` is given a line for each step of a search by real runs.
    """
    return write_lock(new_request(flags), progress, announce)


def refresh(
    flags: Flags, path: Path, progress: Progress = no_progress, announce: Progress = no_progress
) -> LockResult:
    """Write a lock again, for the inputs, the options and the target that it records."""
    return write_lock(recorded_request(flags, path), progress, announce)


def locks_to_refresh(flags: Flags) -> list[Path]:
    """Return the locks that are named, or else all of ours here, or else the project's."""
    if not isinstance(flags.get("target", ""), str) and len(set(flags["target"])) > 1:
        raise InputError("--refresh writes each lock for its own target", "leave out --target")
    if named := flags.get("inputs"):
        return [Path(text) for text in named]
    # The project's lock is the one that `why` would explain: [tool.pip-tools] has no say in it.
    return our_locks() or [find_lock(load_config("why", flags).settings.output_file)]


def write_lock(request: Request, progress: Progress, announce: Progress) -> LockResult:
    """Solve a request, and write its lock unless it failed or is only to be looked at."""
    with open_request(request, progress) as opened:
        ignored = request.settings.ignore
        evidence: list[Evidence] = [NameEvidence(ignored), DeviceEvidence(ignored)]
        evidence += reading_evidence(opened)
        if request.settings.installs:
            from resolve_env.commands.lock_runs import running

            with running(opened.request, opened.providers, progress, announce) as runs:
                result = runs.added_to(_result(opened, [*evidence, runs.evidence]))
        else:
            result = _result(opened, evidence)
    only_looks = request.settings.dry_run or request.settings.check
    if request.output is None or only_looks or result.failed or not result.changed:
        return result
    replace_file(request.output, result.text.encode())
    return replace(result, written=True)


def _result(opened: OpenRequest, evidence: list[Evidence]) -> LockResult:
    plan = plan_lock(opened, evidence)
    result = build_lock(opened.request, plan, judge_plan(plan, evidence))
    held = [each for each in result.adjustments if each.reasons[0].effect == "held back"]
    if not held or HELD_BELOW_A_FIX in opened.request.settings.ignore:
        return result
    from resolve_env.planner.evidence.advisories import cost_of_holding

    cost = cost_of_holding(held, plan.problem.catalog.index)
    findings, unchecked = result.findings + cost.findings, result.unchecked + cost.unchecked
    return replace(result, findings=findings, unchecked=unchecked)


@contextmanager
def open_request(request: Request, progress: Progress) -> Iterator[OpenRequest]:
    """Connect to a request's indexes and read its source, for as long as the block runs."""
    if request.names_a_torch_build:
        from resolve_env.planner.torch_backend import with_torch_build

        request = with_torch_build(request, progress)
    config = request.config
    with (
        catalog_for(config, request.machine, request.sources, progress) as catalog,
        link_check_for(config, request.files, served=request.serves_its_folder) as link_check,
    ):
        rules = link_check.rules_for_source(config.rules_in_force())
        problem = with_relevance(problem_for(request, catalog, rules), request)
        history = ReleaseHistory(problem.catalog, link_check.linker)
        providers = Providers(problem, history, link_check.source)
        yield OpenRequest(request, problem, link_check, history, providers)


def plan_lock(opened: OpenRequest, evidence: list[Evidence]) -> Plan:
    """Run the loop for a lock. Raises NoSolutionError if none is possible."""
    request = opened.request
    old_reasons = request.existing.reasons if request.existing else {}
    goal = Goal(
        opened.problem,
        may_relax=request.settings.relax,
        for_a_lock=True,
        explain_again=old_reasons.keys() - carried_reasons(request).keys(),
        remembered=remembered(request, opened.problem),
    )
    try:
        return find_plan(goal, evidence)
    except ConflictError as error:
        # With --relax, a change has been looked for already.
        raise refusal(goal.problem, error.proof, suggest_change=not goal.may_relax) from None


def reading_evidence(opened: OpenRequest) -> list[Evidence]:
    """Return the kinds of evidence that run nothing and can move a pin, cheapest first."""
    request = opened.request
    locked = request.existing.versions if request.existing else {}
    ignored = request.settings.ignore
    evidence: list[Evidence] = [BuildTagEvidence(ignored), BuildEvidence(ignored, locked)]
    if request.settings.link_check:
        evidence.append(AgeEvidence(request, opened.link_check))
        evidence.append(ImportEvidence(opened.link_check, opened.problem, request=request))
        # This comes last because the link check fetches the listings while it does other work.
        evidence.append(OverlapEvidence(opened.link_check, opened.history, ignored))
    return evidence
