"""Which package to add for a module that is missing. A name alone is never enough to go by."""

from datetime import date
from functools import cache

from msgspec import Struct

from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.link.distributions.source import SourceTree
from resolve_env.model.copies import replace
from resolve_env.planner.plan import Plan
from resolve_env.solver.effort import Effort, SearchLimitError
from resolve_env.solver.problem import Problem, Solution, versions_of
from resolve_env.solver.release import final_releases
from resolve_env.solver.search import search_or_none
from resolve_env.solver.vintage import Vintage

_STEPS_FOR_THE_PAST = 20_000


class Provider(Struct, frozen=True):
    """A package that has a module."""

    names: tuple[str, ...]
    """The one to add, and then any that would do as well."""
    remark: str = ""
    """How it is known, if not from the knowledge base."""


class Providers:
    """Finds providers in the knowledge base, and in what the same requirements used to bring."""

    def __init__(
        self, problem: Problem, history: ReleaseHistory, source: SourceTree | None
    ) -> None:
        self._problem = problem
        self._history = history
        self._source = source
        self._solution_on = cache(self._solve_as_of)

    def find(
        self, module: str, plan: Plan, day: date | None, *, by_the_project: bool
    ) -> Provider | None:
        """Return what to add for a module. `day` is when the code that wants it was written."""
        if by_the_project and self._source and self._source.has_namesake(module.partition(".")[0]):
            return None
        knowledge = self._problem.catalog.knowledge
        if knowledge.established_provider(module):
            names = tuple(knowledge.module_providers[module])
            return Provider(names) if self.may_add(names[0], plan) else None
        former = self._former_provider(module, plan, day) if day else None
        return former if former and self.may_add(former.names[0], plan) else None

    def may_add(self, name: str, plan: Plan) -> bool:
        """Whether a package is not in a plan, and can be installed without a build."""
        files = (release.file for release in final_releases(self._problem.catalog, name))
        return name not in plan.versions and any(file and file.is_wheel for file in files)

    def _former_provider(self, module: str, plan: Plan, day: date) -> Provider | None:
        """Return the one package that had the module on a day, and that has since dropped out."""
        then = self._solution_on(day)
        gone = {name: each for name, each in versions_of(then).items() if name not in plan.versions}
        having = [tree.name for tree in self._history.trees(gone) if tree.modules.get(module)]
        if len(having) != 1:
            return None
        parents = [parent for parent, _ in then[having[0]].needed_by]
        return Provider((having[0],), f"{parents[0]} used to bring it" if parents else "")

    def _solve_as_of(self, day: date) -> Solution:
        past = replace(self._problem, rules=(), preferred={}, nearest={}, vintage=Vintage(day))
        try:
            return search_or_none(replace(past, effort=Effort(_STEPS_FOR_THE_PAST))) or {}
        except SearchLimitError:
            return {}
