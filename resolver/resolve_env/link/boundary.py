"""Finding the release at which something changes, while asking about few releases."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from packaging.version import Version

_Holds = Callable[[Version], bool | None]
_EVEN_STEPS = 8


def nearest(
    releases: Sequence[Version], holds: _Holds, likely: Version | None = None
) -> Version | None:
    """Return the first of the releases for which something is certain to hold, given one boundary.

    `likely` is tried first. Unknown is never taken for yes. The search goes outwards in steps that
    double, since a name may come and later go again.
    """
    if likely is not None and likely in releases:
        guess = releases.index(likely)
        if holds(releases[guess]):
            return _first_holding(releases, holds, 0, guess)
    start = 0
    for position in _doubling_positions(len(releases)):
        if holds(releases[position]):
            return _first_holding(releases, holds, start, position)
        start = position + 1
    # The last steps are long ones, and may have passed over all the releases for which it holds.
    for position in _landmarks(releases):
        if holds(releases[position]):
            return _first_holding(releases, holds, position // 2, position)
    return None


def _landmarks(releases: Sequence[Version]) -> list[int]:
    """Return where each major version begins, and some evenly spaced positions."""
    majors = {each.major: position for position, each in reversed(list(enumerate(releases)))}
    spaced = (len(releases) * step // _EVEN_STEPS for step in range(_EVEN_STEPS if releases else 0))
    return sorted({*sorted(majors.values())[:_EVEN_STEPS], *spaced})


def nearest_lasting(releases: Sequence[Version], holds: _Holds) -> Version | None:
    """Return the same as `nearest`, for a change that lasts until the last of the releases.

    So if there is no such change, one question shows it.
    """
    if releases and holds(releases[-1]):
        return _first_holding(releases, holds, 0, len(releases) - 1)
    return None


def _doubling_positions(count: int) -> Iterator[int]:
    """Yield 0, 2, 6, 14 and so on, and then the last position of all."""
    last = count - 1
    position = 0
    while position < last:
        yield position
        position = 2 * position + 2
    if count:
        yield last


def _first_holding(releases: Sequence[Version], holds: _Holds, start: int, known: int) -> Version:
    """Bisect from the position `start` to the position `known`, at which it does hold."""
    first = bisect_left(releases, True, start, known, key=lambda release: holds(release) is True)
    return releases[first]
