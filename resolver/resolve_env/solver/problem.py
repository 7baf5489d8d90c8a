"""What the solver is asked, and what it answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from resolve_env.model.demand import Demand
from resolve_env.model.rule import Rule
from resolve_env.rules.matcher import Matcher
from resolve_env.solver.catalog import Catalog


@dataclass(frozen=True)
class Problem:
    catalog: Catalog
    matcher: Matcher
    demands: tuple[Demand, ...]
    """In the order in which they are kept new."""
    constraints: tuple[Demand, ...] = ()
    rules: tuple[Rule, ...] = ()
    preferred: Mapping[str, Version] = field(default_factory=dict)
    """Tried first, even if yanked or a pre-release."""
    nearest: Mapping[str, Version] = field(default_factory=dict)
    """For these, the closest release to this one is better than the newest."""
    most_tries: int | None = None
    """For a search that only looks for a better answer: the most releases to read of a package."""

    def without(self, rules: Iterable[Rule]) -> "Problem":
        dropped = {rule.id for rule in rules}
        return replace(self, rules=tuple(rule for rule in self.rules if rule.id not in dropped))

    def with_rules(self, rules: Sequence[Rule]) -> "Problem":
        """Return the problem with these rules too, in place of any that have their ids."""
        return replace(self, rules=(*self.without(rules).rules, *rules))

    def constrained(self, *constraints: Demand) -> "Problem":
        return replace(self, constraints=(*self.constraints, *constraints))


@dataclass
class Choice:
    version: Version
    position: int
    """Its position among the project's releases."""
    extras: set[str] = field(default_factory=set)
    needed_by: list[tuple[str, Demand]] = field(default_factory=list)
    added_by: Rule | None = None


Solution = dict[str, Choice]


def versions_of(solution: Solution) -> dict[str, Version]:
    return {name: choice.version for name, choice in solution.items()}
