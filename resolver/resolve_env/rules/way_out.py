"""Finding a requirement that clears a broken rule, from the rules alone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.model.repair import PackageRange
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.rules.matcher import Match, Matcher, PackageSet
from resolve_env.rules.ranges import edge_below, known_releases, samples


class ProvenMove(NamedTuple):
    """The two versions of a package between which a rule's probe goes from failing to passing."""

    failing: Version
    passing: Version


def way_out(
    matcher: Matcher,
    rules: Sequence[Rule],
    match: Match,
    packages: PackageSet,
    within: Mapping[str, SpecifierSet] | None = None,
) -> PackageRange | None:
    """Return the nearest range of one package that clears a rule and newly breaks no other.

    With `within`, only those packages may move, and only inside those ranges.
    """
    if match.when.absent:
        return PackageRange(match.when.absent[0])
    proven = proven_moves(match.rule)
    # The package at fault is listed first, and it is usually the one that the user wants.
    names = [name for name in reversed(match.when.packages) if within is None or name in within]
    names.sort(key=lambda name: (name not in match.rule.move, name not in proven))
    for name in names:
        related = [rule for rule in rules if name in rule.packages and _counts(rule, match)]
        allowed = within[name] if within else SpecifierSet()
        candidates = samples(name, related, allowed, matcher.knowledge)
        newer = list(_newer_ranges(packages.versions[name], candidates))
        older = list(_older_ranges(packages.versions[name], candidates))
        older_first = name in proven and proven[name].passing < proven[name].failing
        tolerated = {other.rule.id for other in matcher.broken(related, packages)} - {match.rule.id}
        in_order = older + newer if older_first else newer + older
        for version, specifier in in_order:
            if version in known_releases(name, matcher.knowledge):
                specifier = f"=={version}"
            elif version.local or specifier.startswith(("<=0.0.0", "<0.0.0")):
                continue
            left = matcher.broken(related, packages.with_versions({name: version}))
            if all(other.rule.id in tolerated or _would_follow(other, match) for other in left):
                return PackageRange(name, specifier)
    return None


def release_in(
    wanted: PackageRange,
    pins: Mapping[str, Version],
    rules: Sequence[Rule],
    target: Target,
    knowledge: Knowledge,
) -> Version | None:
    """Return the real release in a range that is nearest to its pin, and newly breaks no rule.

    With no index, the only releases known to be real are those that the knowledge base names.
    """
    name, matcher = wanted.name, Matcher(target, knowledge)
    related = [rule for rule in rules if name in rule.packages]
    real = set(known_releases(name, knowledge))
    for rule in related:
        real.update(Version(each.public) for each in proven_moves(rule).get(name, ()))
    before = PackageSet(pins, complete=False)
    serious = [rule for rule in related if rule.severity != "note"]
    tolerated = {match.rule for match in matcher.broken(serious, before)}
    inside = sorted(SpecifierSet(wanted.specifier).filter(real))
    for release in inside if inside and inside[0] > pins[name] else reversed(inside):
        after = matcher.broken(serious, before.with_versions({name: release}))
        if all(match.rule in tolerated for match in after):
            return release
    return None


def proven_moves(rule: Rule) -> dict[str, ProvenMove]:
    """Return the packages whose version differs between the two sides of a rule's probe."""
    if rule.probe is None:
        return {}
    try:
        fails, passes = rule.probe.pins("fails"), rule.probe.pins("passes")
    except ValueError:
        return {}
    moved = [name for name in fails if name in passes and passes[name] != fails[name]]
    return {name: ProvenMove(fails[name], passes[name]) for name in moved}


def _counts(rule: Rule, match: Match) -> bool:
    """Whether a way out must keep to this rule. Other notes do not stand in its way."""
    return rule.severity != "note" or rule is match.rule


def _would_follow(other: Match, match: Match) -> bool:
    """Whether the installer would clear another rule, since metadata ties its packages together."""
    return other.when.enforced and other.rule is not match.rule


def _newer_ranges(current: Version, candidates: list[Version]) -> Iterator[tuple[Version, str]]:
    """Yield each newer sample, nearest first, with the lower bound that leads to it."""
    for sample in candidates:
        if sample > current:
            edge = edge_below(sample)
            yield sample, f">{edge}" if edge else f">={sample}"


def _older_ranges(current: Version, candidates: list[Version]) -> Iterator[tuple[Version, str]]:
    """Yield each older sample, nearest first, with the upper bound that leads to it."""
    following = current
    for sample in reversed(candidates):
        if sample < current:
            edge = edge_below(following)
            yield sample, f"<={edge}" if edge else f"<{following}"
        following = sample
