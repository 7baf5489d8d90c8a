"""Finding the release at which something changes, while asking about few releases."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def nearest(
    releases: Sequence[T], holds: Callable[[T], bool | None], likely: T | None = None
) -> T | None:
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
    return None


def nearest_lasting(releases: Sequence[T], holds: Callable[[T], bool | None]) -> T | None:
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


def _first_holding(
    releases: Sequence[T], holds: Callable[[T], bool | None], start: int, known: int
) -> T:
    """Bisect from the position `start` to the position `known`, at which it does hold."""
    first = bisect_left(releases, True, start, known, key=lambda release: holds(release) is True)
    return releases[first]
