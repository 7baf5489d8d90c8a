"""`why`: who needs a locked package, and what keeps it from being newer."""

from packaging.utils import canonicalize_name

from resolve_env.commands.lock import OpenRequest, open_request, reading_evidence
from resolve_env.config.layers import Flags
from resolve_env.config.load import load_config
from resolve_env.lockfile.location import find_lock
from resolve_env.model.copies import replace
from resolve_env.model.results import Explanation
from resolve_env.planner.learned import remembered
from resolve_env.planner.plan import Goal, Plan, find_plan
from resolve_env.planner.request import recorded_request
from resolve_env.solver.explanation import explain_pin
from resolve_env.solver.proof import ConflictError
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import shown
from resolve_env.system.progress import Progress, no_progress


def why(package: str, flags: Flags, progress: Progress = no_progress) -> Explanation:
    """Explain one pin, by solving its lock again."""
    name = canonicalize_name(package)
    settings = load_config("why", flags).settings
    path = find_lock(settings.lock or settings.output_file)
    request = recorded_request(flags, path)
    locked = request.existing.versions if request.existing else {}
    if name not in locked:
        raise InputError(f"{shown(path)} has no package {package!r}", did_you_mean(name, locked))
    with open_request(request, progress) as opened:
        plan = _plan_again(opened)
        if plan is None or plan.versions.get(name) != locked[name]:
            problem = f"{shown(path)} no longer fits its inputs or the rules"
            raise InputError(problem, "write it again")
        return explain_pin(plan.resolution, name)


def _plan_again(opened: OpenRequest) -> Plan | None:
    """Return the plan behind a lock, with the rules that the link check gave it."""
    try:
        learned = remembered(opened.request, opened.problem)
        plan = find_plan(Goal(opened.problem, opened.request.settings.relax, remembered=learned))
    except ConflictError:
        return None
    # The links that shaped a lock show only in the releases that it left out, so start afresh.
    afresh = replace(plan.problem, preferred={}, nearest={})
    objections = find_plan(Goal(afresh), reading_evidence(opened)).objections
    if not objections:
        return plan
    as_warnings = [replace(objection.rule, severity="warning") for objection in objections]
    return find_plan(Goal(plan.problem.with_rules(as_warnings)))
