"""`rules matrix`: what the rules say of each pair of two packages' releases."""

from dataclasses import replace
from itertools import groupby

from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.config.load import Given, Options
from resolve_env.config.target import Machine
from resolve_env.machine.targets import ASSUMED_TARGET, overlay
from resolve_env.model.demand import Sources
from resolve_env.model.results import Grid
from resolve_env.model.rule import Rule
from resolve_env.rules.matcher import Matcher, PackageSet, Verdict
from resolve_env.solver.opening import Progress, Session, add_source_options, open_session
from resolve_env.solver.release_set import newest_first
from resolve_env.system.errors import InputError, did_you_mean


def matrix(first: str, second: str, given: Given, progress: Progress) -> Grid:
    options, names = Options(given), (canonicalize_name(first), canonicalize_name(second))
    if names[0] == names[1]:
        raise InputError("name two different packages")
    target, in_force = options.described_target(), options.rules_in_force()
    target = target.with_likely_platform()
    shapes = ((x, tuple(w for w in x.when if w.packages.keys() >= {*names})) for x in in_force)
    rules, matcher = [replace(rule, when=when) for rule, when in shapes if when], Matcher(target)
    add_source_options(options, sources := Sources())
    machine = Machine(overlay(ASSUMED_TARGET, target), None)
    with open_session(options, machine, sources, progress) as session:
        rows, columns = (_bands(name, session, in_force, rules, matcher) for name in names)

    def cell(row: Version, column: Version) -> tuple[tuple[Rule, bool], ...]:
        packages = PackageSet(dict(zip(names, (row, column), strict=True)), complete=False)
        found = matcher.matches(rules, packages)
        return tuple((x.rule, x.answer.verdict is Verdict.BROKEN) for x in found)

    cells = [[cell(row[0], column[0]) for column in columns] for row in rows]
    return Grid(names, [_label(x) for x in rows], [_label(x) for x in columns], cells)


def _bands(
    name: str, session: Session, in_force: tuple[Rule, ...], rules: list[Rule], matcher: Matcher
) -> list[list[Version]]:
    """Runs of releases that no rule tells apart, oldest first."""
    project = session.catalog.releases(name)
    if not project.finals:
        known = {package for rule in in_force for package in rule.packages}
        raise InputError(f"the index has no release of {name}", did_you_mean(name, known))
    versions = [project.versions[at] for at in newest_first(project.finals)][::-1]
    shapes = [when for rule in rules for when in rule.when]

    def answers(version: Version) -> list[Verdict]:
        return [matcher.on_release(when, name, version).verdict for when in shapes]

    return [list(band) for _, band in groupby(versions, answers)]


def _label(band: list[Version]) -> tuple[str, str]:
    return str(band[0]), str(band[-1])
