"""Judging ranges of versions with no index at hand.

Between two neighbouring bounds every version gets the same answer. So a few sample versions stand
for a whole range, and the one matcher judges those.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.model.rule import Rule
from resolve_env.model.torch_build import TORCH
from resolve_env.rules.matcher import Matcher, PackageSet

_MOST_COMBINATIONS = 20_000
# Added to a release number, this gives a version that lies above it and below any real successor.
_JUST_ABOVE = (0, 0, 0, 0, 1)
_BOUND = re.compile(r"(~=|[<>=!]=?=?)\s*v?((?:\d+!)?\d[\w.+-]*?)(\.\*)?(?=[,\s]|$)")


def known_releases(name: str, knowledge: Knowledge) -> tuple[Version, ...]:
    """Return a package's real releases, oldest first, if the knowledge base lists them."""
    return knowledge.torch.releases if name == TORCH else ()


def samples(
    name: str, rules: Iterable[Rule], allowed: SpecifierSet, knowledge: Knowledge
) -> list[Version]:
    """Return one version from each part of a range that the rules tell apart, oldest first."""
    if real := list(allowed.filter(known_releases(name, knowledge))):
        return real
    edges = {Version("0"), *_edges(str(allowed))}
    for rule in rules:
        for when in rule.when:
            if bounds := when.packages.get(name) or when.unless.get(name):
                edges.update(_edges(str(bounds)))
            if when.depends_on_build_of(name):
                edges.update(_edges(",".join(knowledge.cuda_code.edges(name))))
    just_above = {_version((*edge.release, *_JUST_ABOVE)) for edge in edges}
    return sorted(allowed.filter(edges | just_above, prereleases=True))


def edge_below(sample: Version) -> Version | None:
    """Return the bound that a made-up sample lies just above, or None for any other version."""
    release, ending = sample.release[: -len(_JUST_ABOVE)], sample.release[-len(_JUST_ABOVE) :]
    return _version(release) if release and ending == _JUST_ABOVE else None


def always_broken(
    matcher: Matcher, rules: Sequence[Rule], base: PackageSet, choices: Mapping[str, list[Version]]
) -> bool:
    """Whether each combination of the choices breaks a rule. False if there are too many to try."""
    names = [name for name in choices if any(name in rule.packages for rule in rules)]
    combinations = product(*(choices[name] for name in names))
    for versions in islice(combinations, _MOST_COMBINATIONS):
        if not matcher.broken(rules, base.with_versions(dict(zip(names, versions, strict=True)))):
            return False
    return next(combinations, None) is None


def _edges(text: str) -> Iterator[Version]:
    """Yield the versions at which a range begins or ends, such as 1.2 and 1.3 for `==1.2.*`."""
    for sign, number, wildcard in _BOUND.findall(text):
        try:
            version = Version(number)
        except ValueError:
            continue
        yield version
        if wildcard:
            yield _next_after(version.release)
        elif sign == "~=" and len(version.release) > 1:
            yield _next_after(version.release[:-1])


def _next_after(prefix: tuple[int, ...]) -> Version:
    return _version((*prefix[:-1], prefix[-1] + 1))


def _version(release: tuple[int, ...]) -> Version:
    return Version(".".join(map(str, release)))
