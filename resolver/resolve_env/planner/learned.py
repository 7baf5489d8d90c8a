"""What runs have shown, on its way into a lock's record and out again."""

from collections.abc import Iterator

from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.finding import VERIFY_PREFIX
from resolve_env.model.lock import Learned
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.plan import Objection, Plan
from resolve_env.planner.request import Request
from resolve_env.solver.problem import Problem

TRY_AGAIN = "Keep to this; `lock -U --run COMMAND` tries the newer releases again."


def remembered(request: Request, problem: Problem) -> tuple[Objection, ...]:
    """Return what the existing lock has learnt, apart from what this run is to try again."""
    rules = (_rule(each, request, problem) for each in _still_wanted(request))
    return tuple(Objection(rule, may_move_pins=True, is_from_a_run=True) for rule in rules if rule)


def to_record(plan: Plan, request: Request) -> tuple[Learned, ...]:
    """Return what a plan's lock must remember: what runs showed of the packages that it has."""
    learned = []
    for rule in (each.rule for each in plan.objections if each.is_from_a_run):
        if request.config.rule_set.find(rule.id):
            learned.append(Learned(rule.id))
            continue
        (when,) = rule.when
        packages = {name: str(bounds) for name, bounds in when.packages.items()}
        if packages.keys() <= plan.versions.keys():
            if when.absent and when.packages == plan.when_absent(when.absent).packages:
                packages = {}
            learned.append(Learned(rule.id, packages, when.absent, rule.summary))
    return tuple(sorted(learned, key=lambda each: each.id))


def forgotten_notices(plan: Plan) -> Iterator[str]:
    """Yield a notice for each thing that was learnt, and that the requirements now forbid."""
    kept = {each.rule.id for each in plan.objections}
    for rule in (each.rule for each in plan.goal.remembered if each.rule.id not in kept):
        yield f"this no longer fits, so it was dropped: {rule.summary} [{rule.id}]"


def _still_wanted(request: Request) -> Iterator[Learned]:
    record, settings = request.existing.record if request.existing else None, request.settings
    upgraded = {demand.name for demand in request.upgrades}
    for learned in record.learned if record else ():
        is_upgraded = settings.upgrade or not upgraded.isdisjoint(learned.packages)
        # The probes alone cannot try again what the user's command has shown.
        is_tried = settings.run or (settings.verify and learned.id.startswith(VERIFY_PREFIX))
        if not (is_upgraded and is_tried) and learned.id not in settings.ignore:
            yield learned


def _rule(learned: Learned, request: Request, problem: Problem) -> Rule | None:
    if not (learned.packages or learned.absent):
        known = request.config.rule_set.find(learned.id)
        return replace(known, severity="error") if known and not known.withdrawn else None
    packages = {name: Bounds.parse(bounds) for name, bounds in learned.packages.items()}
    if not (packages or problem.demands):
        return None
    when = Conditions(packages or {problem.demands[0].name: Bounds.parse("*")}, learned.absent)
    return Rule(learned.id, learned.summary, TRY_AGAIN, when=(when,), evidence="reproduced")
