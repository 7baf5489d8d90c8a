"""Finding the release at which something changes, in few probes."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def nearest(
    releases: Sequence[T], holds: Callable[[T], bool | None], likely: T | None = None
) -> T | None:
    """The first of the releases for which a probe is certain to hold, given one boundary.

    Unknown is never taken for yes. The steps double, since a name may come and later go again.
    """
    failed = -1
    guess = [releases.index(likely)] if likely is not None and likely in releases else []
    if guess and holds(releases[guess[0]]):
        return _between(releases, holds, failed, guess[0])
    for at in _steps(len(releases)):
        if holds(releases[at]):
            return _between(releases, holds, failed, at)
        failed = at
    return None


def nearest_if_last(releases: Sequence[T], holds: Callable[[T], bool | None]) -> T | None:
    """The same, for a change that lasts: one probe shows that there is none."""
    last = len(releases) - 1
    return _between(releases, holds, -1, last) if releases and holds(releases[last]) else None


def _steps(count: int) -> Iterator[int]:
    at = 0
    while at < count - 1:
        yield at
        at = 2 * at + 2
    yield from range(count)[-1:]


def _between(releases: Sequence[T], holds: Callable[[T], bool | None], no: int, yes: int) -> T:
    return releases[bisect_left(releases, True, no + 1, yes, key=lambda x: holds(x) is True)]
