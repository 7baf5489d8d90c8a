"""From the bounds that each machine needs to the fewest lines that serve them all."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.constraints.bound import Bound
from resolve_env.model.markers import marker_environment
from resolve_env.model.target import Platform

Place = tuple[Version, Platform]
"""All that a marker can tell of a machine."""


class Solved(Struct, frozen=True):
    """One set of requirements on one machine: what works there, and the bounds that lead to it."""

    place: Place
    versions: Mapping[str, Version]
    bounds: Sequence[Bound]


def merged(solved: Sequence[Solved]) -> list[Bound]:
    """Return each bound once. It gets a marker only if it would be in the way somewhere."""
    reasons = {(b.name, b.specifier): b.reason for each in solved for b in each.bounds}
    lines = []
    for name in sorted({name for name, _ in reasons}):
        ranges = {text: SpecifierSet(text) for other, text in reasons if other == name}
        everywhere = [text for text in ranges if all(_fits(s, name, ranges[text]) for s in solved)]
        for text, allowed in ranges.items():
            if any(_is_narrower(ranges[other], allowed) for other in everywhere):
                continue
            needing = _places_needing(name, text, solved)
            marker = "" if text in everywhere else _marker(needing, {s.place for s in solved})
            lines.append(Bound(name, text, marker, reasons[name, text]))
    return lines


def is_in_the_way(bound: Bound, solved: Sequence[Solved]) -> bool:
    """Whether another part of the project needs what it rules out, on the same machine."""
    allowed = SpecifierSet(bound.specifier)
    places = _places_needing(bound.name, bound.specifier, solved)
    return not all(_fits(each, bound.name, allowed) for each in solved if each.place in places)


def _places_needing(name: str, specifier: str, solved: Sequence[Solved]) -> set[Place]:
    return {each.place for each in solved if name + specifier in map(str, each.bounds)}


def _fits(solved: Solved, name: str, allowed: SpecifierSet) -> bool:
    return name not in solved.versions or allowed.contains(solved.versions[name], prereleases=True)


def _is_narrower(one: SpecifierSet, other: SpecifierSet) -> bool:
    return one != other and one.to_range() & other.to_range() == one.to_range()


def _marker(wanted: Collection[Place], everywhere: Collection[Place]) -> str:
    """Return a marker that holds for the wanted places, and for none of the others."""
    pythons = sorted({python for python, _ in everywhere})
    platforms = sorted({platform for _, platform in everywhere}, key=str)
    by_pythons: dict[str, list[Platform]] = {}
    for platform in platforms:
        own = {python for python, other in wanted if other == platform}
        solved_here = [python for python in pythons if (python, platform) in everywhere]
        for condition in _runs_of(own, solved_here):
            by_pythons.setdefault(condition, []).append(platform)
    terms = []
    for condition, some in by_pythons.items():
        tests = [""] if some == platforms else [_platform_test(each, platforms) for each in some]
        terms += [" and ".join(filter(None, (test, condition))) for test in tests]
    return " or ".join(dict.fromkeys(terms))


def _runs_of(own: Collection[Version], pythons: Sequence[Version]) -> Iterator[str]:
    """Yield a condition for each unbroken run of Pythons. One that reaches an end is open there."""
    start = ""
    for place, python in enumerate(pythons):
        if python not in own:
            continue
        if place and pythons[place - 1] not in own:
            start = f"python_version >= '{python.major}.{python.minor}'"
        if place + 1 == len(pythons):
            yield start
        elif pythons[place + 1] not in own:
            end = f"python_version <= '{python.major}.{python.minor}'"
            yield f"{start} and {end}" if start else end


def _platform_test(platform: Platform, platforms: Sequence[Platform]) -> str:
    values = marker_environment(Version("3"), platform)
    test = f"sys_platform == '{values['sys_platform']}'"
    if any(each.system == platform.system and each != platform for each in platforms):
        test += f" and platform_machine == '{values['platform_machine']}'"
    return test
