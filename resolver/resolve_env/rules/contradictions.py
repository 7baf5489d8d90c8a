"""Lines that ask for the same package, and that no version of it can meet together."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding

CONTRADICTION = "contradictory-pins"


def contradictions(
    demands: Sequence[Demand], constraints: Sequence[Demand], *, on_the_target: bool
) -> Iterator[Finding]:
    """Yield a finding for each package that these lines leave no version of.

    `on_the_target` says that they meet on the user's machine, and not merely on some machine.
    """
    # pip installs over conda's package, so each installer's lines count on their own.
    lines: dict[tuple[str, bool], dict[str, Demand]] = {}
    for demand in demands:
        lines.setdefault((demand.name, demand.conda), {}).setdefault(str(demand.specifier), demand)
    for demand in constraints:
        lines.get((demand.name, False), {}).setdefault(str(demand.specifier), demand)
    for (name, _), by_specifier in lines.items():
        if name and (clashing := _clashing(list(by_specifier.values()))):
            # Two different markers may overlap only on a machine that nobody has.
            is_sure = on_the_target or len({each.marker for each in clashing} - {None}) < 2
            yield Finding(
                id=CONTRADICTION,
                severity="error" if is_sure else "note",
                packages={name: None},
                summary=f"no version meets {' and '.join(map(str, clashing))}",
                remedy="Change or remove one of them. No installer accepts the file as it is.",
                locations=tuple(dict.fromkeys(each.origin for each in clashing if each.origin)),
            )


def allow_a_version(demands: Sequence[Demand]) -> bool:
    """Whether some version, released or not, meets all of these."""
    versions = demands[0].specifier.to_range()
    for demand in demands[1:]:
        versions &= demand.specifier.to_range()
    return not versions.is_empty


def _clashing(demands: list[Demand]) -> list[Demand]:
    """Return the fewest lines that contradict each other; none if they all agree."""
    if sum(len(demand.specifier) for demand in demands) < 2 or allow_a_version(demands):
        return []
    for first, second in combinations_with_replacement(demands, 2):
        if not allow_a_version([first, second]):
            return [first] if first is second else [first, second]
    return demands
