"""What the solver is asked, and what it answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.rule import Rule
from resolve_env.rules.matcher import Matcher
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.effort import Effort
from resolve_env.solver.vintage import Vintage


@dataclass(frozen=True)
class Problem:
    """Everything that one search is given: what is asked for, what is forbidden, what is liked."""

    catalog: Catalog
    matcher: Matcher
    demands: tuple[Demand, ...]
    """The requirements. Where not all can be at their newest, an earlier one comes first."""
    constraints: tuple[Demand, ...] = ()
    rules: tuple[Rule, ...] = ()
    preferred: Mapping[str, Version] = field(default_factory=dict)
    """The versions to try first, even if yanked or a pre-release."""
    nearest: Mapping[str, Version] = field(default_factory=dict)
    """For these, the closest release to this one is better than the newest."""
    vintage: Vintage | None = None
    """For all others, the releases of this time are better than the newest."""
    most_tries: int | None = None
    """For a search that only looks for a better answer: the most releases to read of a package."""
    effort: Effort = field(default_factory=Effort, compare=False)
    """Every problem that is derived from this one shares it, and so shares its limit."""

    def without(self, rules: Iterable[Rule]) -> "Problem":
        """Return the problem without the rules that have these rules' ids."""
        dropped = {rule.id for rule in rules}
        return replace(self, rules=tuple(rule for rule in self.rules if rule.id not in dropped))

    def with_rules(self, rules: Sequence[Rule]) -> "Problem":
        """Return the problem with these rules too, in place of any that have their ids."""
        return replace(self, rules=(*self.without(rules).rules, *rules))

    def constrained(self, *constraints: Demand) -> "Problem":
        """Return the problem with these constraints too."""
        return replace(self, constraints=(*self.constraints, *constraints))


class Choice(Struct):
    """The release that was chosen for one package, and what brought the package in."""

    version: Version
    position: int
    """Its position among the package's releases."""
    extras: set[str] = set()
    needed_by: list[tuple[str, Demand]] = []
    """Each package that needs it, with that package's requirement."""
    added_by: Rule | None = None
    """The rule that brought it in, if no requirement did."""


Solution = dict[str, Choice]


def versions_of(solution: Solution) -> dict[str, Version]:
    """Return the chosen version of each package."""
    return {name: choice.version for name, choice in solution.items()}
