"""One package's releases, and sets of them.

A release is known by its *position*, counted from the oldest. A set of releases is a *mask*: an
int with one bit for each position, so that `&`, `|` and `~` are the operations on sets. A negative
mask has no upper end; `mask & releases.all` cuts it down to the releases that exist.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from functools import cached_property
from itertools import pairwise

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from resolve_env.index.listing import File, Listing
from resolve_env.metadata.core import UNKNOWN_VERSION
from resolve_env.model.bounds import Bounds, trimmed

ANY_RELEASE = -1
"""The mask that holds every position."""


def only(position: int) -> int:
    """Return the mask of one release."""
    return 1 << position


def mask_of(positions: Iterable[int]) -> int:
    """Return the mask of these releases, of which none may come twice."""
    return sum(1 << position for position in positions)


def older_than(position: int) -> int:
    """Return the mask of the releases before this one."""
    return (1 << position) - 1


def newer_than(position: int) -> int:
    """Return the mask of the releases after this one. It has no upper end."""
    return -(2 << position)


def between(start: int, stop: int) -> int:
    """Return the mask of the releases from `start` up to, but not including, `stop`."""
    return (1 << stop) - (1 << start)


def includes(mask: int, position: int) -> bool:
    """Return whether a mask holds a release."""
    return bool(mask >> position & 1)


def is_single(mask: int) -> bool:
    """Return whether a mask holds exactly one release."""
    return mask > 0 and mask.bit_count() == 1


def newest_first(mask: int) -> Iterator[int]:
    """Yield the positions in a mask, which must have an upper end."""
    while mask:
        position = mask.bit_length() - 1
        yield position
        mask ^= 1 << position


class ReleaseSet:
    """The releases of one package that came out before a cutoff, if there is one."""

    def __init__(self, name: str, listing: Listing, cutoff: str = "") -> None:
        self.name = name
        self._listing = listing
        self._cutoff = cutoff
        self._rows = [
            row for row, uploaded in enumerate(listing.uploaded) if not cutoff or uploaded < cutoff
        ]
        """For each position, where that release is in the listing."""
        self.versions = [Version(listing.versions[row]) for row in self._rows]
        self.all = older_than(len(self.versions))
        """The mask of every release."""
        self._known_masks: dict[str, int] = {}

    @property
    def is_listed(self) -> bool:
        """Whether the index has the package, even if only after the cutoff."""
        return bool(self._listing.versions)

    @property
    def has_known_versions(self) -> bool:
        """Whether its versions are known, unlike that of some source trees."""
        return self.versions != [UNKNOWN_VERSION]

    @property
    def is_cut(self) -> bool:
        """Whether the cutoff hides any release."""
        return len(self._rows) < len(self._listing.versions)

    @cached_property
    def finals(self) -> int:
        """The mask of the releases that are not pre-releases."""
        return mask_of(
            position for position, version in enumerate(self.versions) if not version.is_prerelease
        )

    @property
    def newest_final(self) -> Version | None:
        """The newest release that is not a pre-release."""
        return self.newest_in(self.finals) if self.finals else None

    def newest_in(self, mask: int) -> Version:
        """Return the newest version in a mask, which must not be empty."""
        return self.versions[mask.bit_length() - 1]

    def has_newer_than(self, version: Version) -> bool:
        """Return whether there is a newer release. A pre-release counts only beside another."""
        newest = self.versions[-1] if version.is_prerelease else self.newest_final
        return newest is not None and newest > version

    def files(self, position: int) -> list[File]:
        """Return a release's files from before the cutoff.

        A file with no date is kept: some indexes give none.
        """
        files = self._listing.files(self._rows[position])
        return [file for file in files if file.uploaded < self._cutoff] if self._cutoff else files

    def day(self, position: int) -> date | None:
        """Return the day of a release's first upload, if the index says."""
        uploaded = self._listing.uploaded[self._rows[position]]
        try:
            return date.fromisoformat(uploaded[: len("YYYY-MM-DD")])
        except ValueError:
            return None

    def days_between(self, older: int, newer: int) -> int:
        """Return the days from one release to another, or 0 if either has no date."""
        first, last = self.day(older), self.day(newer)
        return (last - first).days if first and last else 0

    def distance(self, first: int, second: int) -> int:
        """Return how many final releases apart two positions are."""
        return (self.finals & between(min(first, second), max(first, second))).bit_count()

    def position(self, version: Version) -> int | None:
        """Return the position of a version, if there is such a release."""
        position = bisect_left(self.versions, version)
        if position < len(self.versions) and self.versions[position] == version:
            return position
        return None

    def finals_if_any(self, mask: int = ANY_RELEASE) -> int:
        """Return the final releases in a mask, or its pre-releases if it holds nothing else."""
        return (mask & self.finals) or (mask & self.all)

    def where(self, test: Callable[[Version], bool], among: int = ANY_RELEASE) -> int:
        """Return the mask of the releases that pass a test. Only those in `among` are tested."""
        positions = newest_first(among & self.all)
        return mask_of(position for position in positions if test(self.versions[position]))

    def within(self, bounds: Bounds) -> int:
        """Return the mask of the releases in a rule's range."""
        edges = bounds.edges
        if edges is None or not self.versions or self.versions[-1].epoch:
            return self.where(bounds.__contains__)
        key = f"within {bounds}"
        if key not in self._known_masks:
            # Between two edges every release gets the same answer, so one of them is asked.
            self._known_masks[key] = sum(
                between(start, stop)
                for start, stop in self._runs_between(edges)
                if self.versions[start] in bounds
            )
        return self._known_masks[key]

    def matching(self, specifier: SpecifierSet) -> int:
        """Return the mask of the releases that a specifier allows, pre-releases included."""
        mask = self.all
        if not self.has_known_versions:
            return mask
        for part in specifier:
            key = str(part)
            if key not in self._known_masks:
                self._known_masks[key] = self._matching_part(part)
            mask &= self._known_masks[key]
        return mask

    def describe(self, mask: int) -> str:
        """Return a set of releases in words, such as `torch 2.7.0 to 2.7.1`."""
        # Pre-releases only clutter a span, unless they are all that it holds.
        positions = sorted(newest_first(self.finals_if_any(mask)))
        named = [self.versions[position] for position in positions]
        has_every_final = not self.finals & ~mask
        if not named or (len(named) > 1 and has_every_final):
            return f"{self.name} (any release)"
        if len(named) <= 2:
            return f"{self.name} {' or '.join(map(str, named))}"
        oldest, newest = named[0], named[-1]
        spanned = self.where(lambda version: oldest <= version <= newest, self.finals)
        some = f" ({len(named)} of those releases)" if spanned & ~mask else ""
        return f"{self.name} {oldest} to {newest}{some}"

    def _runs_between(self, edges: Iterable[tuple[int, ...]]) -> Iterator[tuple[int, int]]:
        """Cut the releases on both sides of each edge, and return each run's start and stop."""
        cuts = {0, len(self.versions)}
        for edge in edges:
            cuts.add(bisect_left(self.versions, edge, key=_release_numbers))
            cuts.add(bisect_right(self.versions, edge, key=_release_numbers))
        return pairwise(sorted(cuts))

    def _matching_part(self, part: Specifier) -> int:
        def is_allowed(version: Version) -> bool:
            return part.contains(version, prereleases=True)

        # An ordered comparison splits the sorted releases in two, so a bisection finds it.
        if part.operator in (">", ">="):
            first_allowed = bisect_left(self.versions, True, key=is_allowed)
            return between(first_allowed, len(self.versions))
        if part.operator in ("<", "<="):
            first_refused = bisect_left(self.versions, True, key=lambda each: not is_allowed(each))
            return older_than(first_refused)
        allowed = set(part.filter(self.versions, prereleases=True))
        return mask_of(
            position for position, version in enumerate(self.versions) if version in allowed
        )


def _release_numbers(version: Version) -> tuple[int, ...]:
    return trimmed(version.release)
