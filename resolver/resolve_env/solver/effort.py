"""The limit on searching. It counts work and not time, so every machine gives the same answer.

Only going back counts: a lock whose first choices all fit takes no steps, however large it is.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from resolve_env.system.errors import IncompleteError

DEFAULT_LIMIT = 100_000
"""In steps. A step is choosing a release for a package that the same search has decided before."""
SHARE_FOR_ADVICE = 0.15
"""How much of the limit may go on advice about a conflict that is already proven."""
# These put other work at about what it costs beside a step.
_STEPS_FOR_A_RELEASE = 50
_DEAD_ENDS_RECALLED_IN_A_STEP = 30
_MOST_PACKAGES_BLAMED = 3


class SearchLimitError(IncompleteError):
    """The search was stopped, which is no proof that there is no solution."""


class Effort:
    """The steps that all the searches for one problem and its variants have taken together."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit or DEFAULT_LIMIT
        self._stop_at: float = self.limit
        self._steps = 0.0
        self._releases_read: dict[str, set[int]] = {}

    def choose_again(self) -> None:
        """Count one step. Like the others that count, this raises SearchLimitError at the limit."""
        self._spend(1)

    def read_release(self, name: str, position: int) -> None:
        """Count the reading of a release, cached or not, unless it is its package's first."""
        read = self._releases_read.setdefault(name, set())
        if position not in read:
            read.add(position)
            if len(read) > 1:
                self._spend(_STEPS_FOR_A_RELEASE)

    def recall_dead_ends(self, how_many: int) -> None:
        """Count the comparing of a choice with dead ends, which slows a search as they pile up."""
        self._spend(how_many / _DEAD_ENDS_RECALLED_IN_A_STEP)

    @contextmanager
    def at_most(self, share: float) -> Iterator[None]:
        """Hold the block's searches to a share of the limit, for work that can be done without."""
        stop_at = self._stop_at
        self._stop_at = min(stop_at, self._steps + share * self.limit)
        try:
            yield
        finally:
            self._stop_at = stop_at

    def _spend(self, steps: float) -> None:
        self._steps += steps
        if self._steps > self._stop_at:
            raise SearchLimitError(
                f"the search gave up after {self.limit:,} steps, which is its limit",
                f"add lower bounds to {self._most_to_blame()}, or raise --search-limit",
            )

    def _most_to_blame(self) -> str:
        """Return the packages of which the most releases were tried."""
        walked = Counter({name: len(read) - 1 for name, read in self._releases_read.items()})
        worst = walked.most_common(_MOST_PACKAGES_BLAMED)
        return ", ".join(sorted(name for name, releases in worst if releases)) or "the requirements"
