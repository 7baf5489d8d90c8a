"""`rules matrix`: what the rules say of each pair of two packages' releases."""

from collections.abc import Sequence
from itertools import groupby

from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.load import Config
from resolve_env.config.machine import Machine
from resolve_env.config.target import described_target
from resolve_env.model.copies import replace
from resolve_env.model.grid import Band, Cell, Grid
from resolve_env.model.rule import Rule
from resolve_env.model.target import ASSUMED_TARGET
from resolve_env.rules.matcher import Matcher, PackageSet, Verdict
from resolve_env.rules.rule_set import packages_of
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release import final_releases
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.progress import Progress


def matrix(first: str, second: str, config: Config, progress: Progress) -> Grid:
    """Return the grid of two packages, for the rules that name them both."""
    first, second = canonicalize_name(first), canonicalize_name(second)
    if first == second:
        raise InputError("name two different packages")
    target = described_target(config).with_likely_platform()
    matcher = Matcher(target, config.knowledge)
    in_force = config.rules_in_force()
    rules = _naming_both(in_force, {first, second})
    machine = Machine(ASSUMED_TARGET.overlaid_with(target))
    with catalog_for(config, machine, sources_for(config.settings), progress) as catalog:
        rows = _bands(first, _versions(first, catalog, in_force), rules, matcher)
        columns = _bands(second, _versions(second, catalog, in_force), rules, matcher)
    cells = [
        [_cell({first: row.first, second: column.first}, rules, matcher) for column in columns]
        for row in rows
    ]
    return Grid(first, second, rows, columns, cells)


def _naming_both(rules: Sequence[Rule], names: set[str]) -> list[Rule]:
    """Return the rules, each with only those of its conditions that name both packages."""
    narrowed = []
    for rule in rules:
        if relevant := tuple(when for when in rule.when if when.packages.keys() >= names):
            narrowed.append(replace(rule, when=relevant))
    return narrowed


def _versions(name: str, catalog: Catalog, rules: Sequence[Rule]) -> list[Version]:
    """Return a package's final releases, oldest first."""
    releases = final_releases(catalog, name)
    if not releases:
        raise InputError(
            f"the index has no release of {name}", did_you_mean(name, packages_of(rules))
        )
    return [release.version for release in reversed(releases)]


def _bands(name: str, versions: list[Version], rules: list[Rule], matcher: Matcher) -> list[Band]:
    conditions = [when for rule in rules for when in rule.when]

    def verdicts(version: Version) -> list[Verdict]:
        return [matcher.on_release(when, name, version).verdict for when in conditions]

    runs = [list(run) for _, run in groupby(versions, verdicts)]
    return [Band(run[0], run[-1]) for run in runs]


def _cell(versions: dict[str, Version], rules: list[Rule], matcher: Matcher) -> Cell:
    matches = list(matcher.matches(rules, PackageSet(versions, complete=False)))
    return Cell(
        broken=tuple(match.rule for match in matches if match.answer.is_broken),
        possible=tuple(match.rule for match in matches if not match.answer.is_broken),
    )
