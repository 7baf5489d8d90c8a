"""Solving as of an earlier time, as a preference: pins and missing wheels still come first."""

from collections.abc import Iterator
from datetime import date

from msgspec import Struct

from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release_set import newest_first, older_than
from resolve_env.solver.wheels import may_not_build


class Vintage(Struct, frozen=True):
    """A time in the past."""

    day: date
    releases_back: int = 0
    """How far that is taken to be, for a package whose index gives no dates."""

    def best_first(self, catalog: Catalog, name: str, allowed: int) -> Iterator[int]:
        """Yield the releases of the time, newest first, then later ones, then mere sdists."""
        releases = catalog.releases(name)
        days = {position: releases.day(position) for position in newest_first(allowed)}
        if all(days.values()):
            in_time = [position for position, day in days.items() if day and day <= self.day]
        else:
            finals = list(newest_first(releases.finals_if_any()))
            limit = finals[min(self.releases_back, len(finals) - 1)]
            in_time = list(newest_first(allowed & older_than(limit + 1)))
        later = sorted(days.keys() - set(in_time))
        if in_time and _is_too_old_for_the_target(catalog, name, in_time[0]):
            # Older ones are no better off, and the oldest of them may have no wheel to show that.
            ordered = [*later, *in_time]
        else:
            ordered = [*in_time, *later]
        doubtful = []
        for position in ordered:
            if may_not_build(catalog, name, position):
                doubtful.append(position)
            else:
                yield position
        yield from doubtful


def _is_too_old_for_the_target(catalog: Catalog, name: str, position: int) -> bool:
    has_file = catalog.chosen_file(name, position).file is not None
    return not has_file or may_not_build(catalog, name, position)
