"""One project's releases, numbered oldest first. A set of them is an int with one bit for each."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property
from itertools import pairwise

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from resolve_env.index.listing import File, Listing
from resolve_env.metadata.core import UNKNOWN_VERSION
from resolve_env.model.bounds import Bounds, trimmed


class ReleaseSet:
    def __init__(self, name: str, listing: Listing, cutoff: str = "") -> None:
        self.name = name
        self._listing = listing
        self._cutoff = cutoff
        self._kept = [at for at, time in enumerate(listing.uploaded) if not cutoff or time < cutoff]
        self.versions = [Version(listing.versions[at]) for at in self._kept]
        self.all = (1 << len(self.versions)) - 1
        self._masks: dict[str, int] = {}

    @property
    def is_listed(self) -> bool:
        return bool(self._listing.versions)

    @property
    def is_plain(self) -> bool:
        """Whether its versions are known, unlike that of some source trees."""
        return self.versions != [UNKNOWN_VERSION]

    @property
    def is_cut(self) -> bool:
        """Whether the cutoff hides any release."""
        return len(self._kept) < len(self._listing.versions)

    @cached_property
    def finals(self) -> int:
        return sum(1 << at for at, x in enumerate(self.versions) if not x.is_prerelease)

    @property
    def newest_final(self) -> Version | None:
        """The newest release that is not a pre-release."""
        return self.versions[self.finals.bit_length() - 1] if self.finals else None

    def has_newer_than(self, version: Version) -> bool:
        """Whether there is a newer release. A pre-release counts only beside another."""
        newest = self.versions[-1] if version.is_prerelease else self.newest_final
        return newest is not None and newest > version

    def files(self, at: int) -> list[File]:
        """A file with no date is kept: some indexes give none."""
        files = self._listing.files(self._kept[at])
        return [file for file in files if file.uploaded < self._cutoff] if self._cutoff else files

    def day(self, at: int) -> date | None:
        try:
            return date.fromisoformat(self._listing.uploaded[self._kept[at]][:10])
        except ValueError:
            return None

    def days_between(self, older: int, newer: int) -> int:
        first, last = self.day(older), self.day(newer)
        return (last - first).days if first and last else 0

    def position(self, version: Version) -> int | None:
        at = bisect_left(self.versions, version)
        return at if self.versions[at : at + 1] == [version] else None

    def where(self, test: Callable[[Version], bool], among: int = -1) -> int:
        return sum(1 << at for at in newest_first(among & self.all) if test(self.versions[at]))

    def within(self, bounds: Bounds) -> int:
        """Between two edges every release gets the same answer, so one of them is asked."""
        versions, edges = self.versions, bounds.edges
        if edges is None or not versions or versions[-1].epoch:
            return self.where(bounds.__contains__)
        if (key := f"within {bounds}") not in self._masks:
            finders = (bisect_left, bisect_right)
            cuts = {find(versions, edge, key=_numbers) for edge in edges for find in finders}
            runs = pairwise(sorted({0, *cuts, len(versions)}))
            self._masks[key] = sum((1 << b) - (1 << a) for a, b in runs if versions[a] in bounds)
        return self._masks[key]

    def matching(self, specifier: SpecifierSet) -> int:
        mask = self.all
        if not self.is_plain:
            return mask
        for part in specifier:
            if (text := str(part)) not in self._masks:
                self._masks[text] = self._mask(part)
            mask &= self._masks[text]
        return mask

    def describe(self, mask: int) -> str:
        """For example `torch 2.7.0 to 2.7.1`."""
        mask &= self.all
        # Pre-releases only clutter a span, unless they are all that it holds.
        named = [self.versions[at] for at in newest_first(mask & self.finals or mask)][::-1]
        if not named or (len(named) > 1 and mask & self.finals == self.finals):
            return f"{self.name} (any release)"
        if len(named) <= 2:
            return f"{self.name} {' or '.join(map(str, named))}"
        between = self.where(lambda version: named[0] <= version <= named[-1], self.finals)
        some = f" ({len(named)} of those releases)" if between & ~mask else ""
        return f"{self.name} {named[0]} to {named[-1]}{some}"

    def _mask(self, part: Specifier) -> int:
        def contains(version: Version) -> bool:
            return part.contains(version, prereleases=True)

        # An ordered comparison splits the sorted releases in two, so a bisection finds it.
        if part.operator in (">", ">="):
            return self.all & -(1 << bisect_left(self.versions, True, key=contains))
        if part.operator in ("<", "<="):
            return (1 << bisect_left(self.versions, True, key=lambda x: not contains(x))) - 1
        chosen = set(part.filter(self.versions, prereleases=True))
        return sum(1 << at for at, version in enumerate(self.versions) if version in chosen)


def _numbers(version: Version) -> tuple[int, ...]:
    return trimmed(version.release)


def newest_first(mask: int) -> Iterator[int]:
    while mask:
        at = mask.bit_length() - 1
        yield at
        mask ^= 1 << at
