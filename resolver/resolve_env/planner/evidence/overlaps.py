"""Wheels' listings as evidence: two packages that write over each other are a conflict."""

from collections.abc import Collection, Sequence

from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.knowledge import Knowledge
from resolve_env.link.check import LinkCheck
from resolve_env.link.overlaps import Overlap
from resolve_env.model.bounds import Bounds
from resolve_env.model.finding import OVERLAP_PREFIX, Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.cost import brings_trouble, long_before, longest_walk, meeting
from resolve_env.planner.plan import Objection, Plan
from resolve_env.rules.findings import version_texts
from resolve_env.solver.policy import LONG_WALK_DAYS
from resolve_env.solver.problem import Solution


class OverlapEvidence:
    """Objects to such a pair, if recent releases do without one of the two."""

    def __init__(
        self, link_check: LinkCheck, history: ReleaseHistory, ignored: Collection[str]
    ) -> None:
        self._link_check = link_check
        self._history = history
        self._ignored = ignored
        self._raised: set[str] = set()

    def objections(self, plan: Plan) -> list[Objection]:
        """Return a rule against the first pair that is cheap to avoid. That may end others too."""
        # Where several pairs clash in one folder, it is no use avoiding only some.
        groups: dict[str, list[Overlap]] = {}
        for overlap in self._overlaps(plan):
            groups.setdefault(overlap.folder, []).append(overlap)
        # What merely follows the requirements, such as a CUDA library, may be of any age.
        direct = {demand.name for demand in plan.problem.demands}
        for group in groups.values():
            if _id(group[0]) in self._raised:
                continue
            self._raised.add(_id(group[0]))
            most_days = _days_worth_walking(group, plan.problem.catalog.knowledge)
            rule = _rule(group, plan, most_days)
            other = meeting(rule, plan)
            is_recent = other and longest_walk(plan, other, direct) <= most_days
            if other and is_recent and not brings_trouble(plan, other):
                return [Objection(rule, may_move_pins=False)]
        return []

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report each pair that stays, with the package to drop and how."""
        return PartialReport(tuple(_finding(each, plan) for each in self._overlaps(plan)))

    def _overlaps(self, plan: Plan) -> list[Overlap]:
        world = self._link_check.world(
            self._history.trees(plan.versions), plan.problem.catalog.target
        )
        found = self._link_check.linker.overlaps(world)
        return [each for each in found if _id(each) not in self._ignored]


def _id(overlap: Overlap) -> str:
    return f"{OVERLAP_PREFIX}{overlap.first}-{overlap.second}"


def _summary(overlap: Overlap) -> str:
    return f"{overlap.first} and {overlap.second} both write {overlap.path}"


def _days_worth_walking(group: Sequence[Overlap], knowledge: Knowledge) -> int:
    """The harder a clash is to mend by hand, the older the releases that may avoid it."""
    if all(knowledge.overlaps.needless(each.first, each.second) for each in group):
        return LONG_WALK_DAYS // 4
    return LONG_WALK_DAYS * (2 if group[0].folder in knowledge.cuda_library_folders else 1)


def _rule(group: Sequence[Overlap], plan: Plan, most_days: int) -> Rule:
    """Return a rule against these pairs, and against escaping them through an old release."""
    pairs = [dict.fromkeys((each.first, each.second), Bounds("*")) for each in group]
    needers = _ancestors(plan.resolution.solution, [name for pair in pairs for name in pair])
    too_old = [{name: long_before(plan, name, most_days)} for name in sorted(needers)]
    remedy = f"Keep to this, or set it aside with --ignore {_id(group[0])}."
    when = tuple(map(Conditions, (*pairs, *too_old)))
    return Rule(_id(group[0]), _summary(group[0]), remedy, when=when, evidence="source")


def _ancestors(solution: Solution, names: Collection[str]) -> set[str]:
    """Return the packages that need these, directly or not."""
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        parents = {parent for parent, _ in solution[waiting.pop()].needed_by} - found
        found |= parents
        waiting += parents
    return found


def _finding(overlap: Overlap, plan: Plan) -> Finding:
    pair, solution = (overlap.first, overlap.second), plan.resolution.solution
    cause = "Whichever is installed last wins, and removing one breaks the other."
    for name in pair:
        cause += "".join(f" {parent} needs {name}." for parent, _ in solution[name].needed_by[:1])
    return Finding(
        id=_id(overlap),
        severity="warning",
        packages=version_texts(pair, plan.versions),
        summary=_summary(overlap),
        remedy=_remedy(overlap, plan),
        cause=cause,
        sources=(overlap.path,),
    )


def _remedy(overlap: Overlap, plan: Plan) -> str:
    knowledge, solution = plan.problem.catalog.knowledge, plan.resolution.solution
    pair = (overlap.first, overlap.second)
    needless = knowledge.overlaps.needless(*pair)
    if not needless and overlap.folder in knowledge.cuda_library_folders:
        return (
            "Neither can stand in for the other. Have all that needs them use one major version "
            "of CUDA, as with --torch-backend, or use two environments."
        )
    dropped = needless or min(pair, key=lambda name: len(solution[name].needed_by))
    advice = f"Drop {dropped}" if needless else f"Drop the one you can do without, say {dropped}"
    if not solution[dropped].needed_by:
        return f"{advice}: take it out of your requirements."
    return (
        f"{advice}: put the line `{dropped}; sys_platform == 'never'` in overrides.txt, lock with "
        "--override overrides.txt, and install with `resolve-env sync`."
    )
