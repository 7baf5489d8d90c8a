"""Judging ranges with no index at hand.

Between two neighbouring bounds every version gets the same answer, so a few sample versions stand
for a whole range, and the one matcher judges those.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.rule import Rule
from resolve_env.model.torch_table import known_releases
from resolve_env.rules.matcher import Match, Matcher, PackageSet, Verdict

_MOST_COMBINATIONS = 20_000
_JUST_ABOVE = (0, 0, 0, 0, 1)
_BOUND = re.compile(r"(~=|[<>=!]=?=?)\s*v?((?:\d+!)?\d[\w.+-]*?)(\.\*)?(?=[,\s]|$)")


@dataclass(frozen=True)
class WayOut:
    """A requirement that clears a rule and breaks no other, as far as the rules can tell."""

    name: str
    specifier: str

    def __str__(self) -> str:
        return self.name + self.specifier


def samples(name: str, rules: Iterable[Rule], allowed: SpecifierSet) -> list[Version]:
    """One version from each stretch of `allowed` that the rules could tell apart, oldest first."""
    if name == "torch" and (real := list(allowed.filter(known_releases()))):
        return real
    shapes = (when for rule in rules for when in rule.when if name in when.packages)
    texts = [str(allowed), *(str(when.packages[name]) for when in shapes)]
    points = {Version("0"), *(point for text in texts for point in _points(text))}
    points |= {Version(".".join(map(str, (*x.release, *_JUST_ABOVE)))) for x in points}
    return sorted(allowed.filter(points, prereleases=True))


def broken(matcher: Matcher, rules: Iterable[Rule], packages: PackageSet) -> list[Match]:
    return [x for x in matcher.matches(rules, packages) if x.answer.verdict is Verdict.BROKEN]


def always_broken(
    matcher: Matcher, rules: Sequence[Rule], base: PackageSet, options: Mapping[str, list[Version]]
) -> bool:
    """Whether each combination of the options breaks one of the rules."""
    named = [name for name in options if any(name in rule.packages for rule in rules)]
    combinations = product(*(options[name] for name in named))
    for versions in islice(combinations, _MOST_COMBINATIONS):
        chosen = {**base.versions, **dict(zip(named, versions, strict=True))}
        if not broken(matcher, rules, replace(base, versions=chosen)):
            return False
    return next(combinations, None) is None


def way_out(
    matcher: Matcher,
    rules: Sequence[Rule],
    match: Match,
    packages: PackageSet,
    within: Mapping[str, SpecifierSet] | None = None,
) -> WayOut | None:
    """The nearest escape, by a package that the remedy's first sentence names, if possible.

    With `within`, only those packages may move, and only inside those ranges.
    """
    if match.when.absent:
        return WayOut(match.when.absent[0], "")
    proven = proven_moves(match.rule)
    names = [x for x in match.when.packages if within is None or x in within][::-1]
    # Not every way out of a rule's ranges is one that its author would advise.
    advised = match.rule.move
    for name in sorted(names, key=lambda name: (name not in advised, name not in proven)):
        related = [
            x for x in rules if name in x.packages and (x.severity != "note" or x is match.rule)
        ]
        tolerated = {x.rule.id for x in broken(matcher, related, packages)} - {match.rule.id}
        allowed = within[name] if within else SpecifierSet()
        upwards = proven[name][1] > proven[name][0] if name in proven else True
        now, line = packages.versions[name], samples(name, related, allowed)
        for version, specifier in _outwards(name, now, line, upwards):
            moved = replace(packages, versions={**packages.versions, name: version})
            # A partner that metadata ties to this package would follow it.
            left = broken(matcher, related, moved)
            if all(
                x.rule.id in tolerated or (x.when.enforced and x.rule is not match.rule)
                for x in left
            ):
                return WayOut(name, specifier)
    return None


def proven_moves(rule: Rule) -> dict[str, tuple[Version, Version]]:
    """The failing and the passing version of each package that the probe changes."""
    if rule.probe is None:
        return {}
    try:
        fails, passes = rule.probe.pins("fails"), rule.probe.pins("passes")
    except ValueError:
        return {}
    return {
        name: (old, passes[name]) for name, old in fails.items() if passes.get(name, old) != old
    }


def is_sample(version: Version) -> bool:
    """Whether this only stands for "just above" another version, and so is not one to show."""
    return version.release[-len(_JUST_ABOVE) :] == _JUST_ABOVE


def _outwards(
    name: str, now: Version, line: list[Version], upwards: bool
) -> Iterator[tuple[Version, str]]:
    above = [(x, f">{_point(x)}" if is_sample(x) else f">={x}") for x in line if x > now]
    edges = zip(line, [*line[1:], now], strict=True)
    below = [(x, f"<={_point(y)}" if is_sample(y) else f"<{y}") for x, y in edges if x < now][::-1]
    for version, specifier in (*above, *below) if upwards else (*below, *above):
        is_real = name == "torch" and version in known_releases()
        if not version.local and (is_real or not specifier.startswith(("<=0.0.0", "<0.0.0"))):
            yield version, f"=={version}" if is_real else specifier


def _point(sample: Version) -> str:
    return ".".join(map(str, sample.release[: -len(_JUST_ABOVE)]))


def _points(text: str) -> Iterator[Version]:
    for sign, number, wildcard in _BOUND.findall(text):
        try:
            version = Version(number)
        except ValueError:
            continue
        yield version
        prefix = version.release if wildcard else version.release[:-1] if sign == "~=" else ()
        if prefix:
            yield Version(".".join(map(str, (*prefix[:-1], prefix[-1] + 1))))
