"""Which of two distributions' common files make them write over each other."""

import re
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase

from msgspec import Struct

from resolve_env.model.side_code import SIDE_FOLDERS

CODE_ENDING = r"\.(?:py|pyd|dll|dylib|so(?:\.\d+)*)"
"""A pattern for how the name of a module or a shared library ends."""
CODE_IN_RECORD = re.compile(rf"^(\w[^,\n]*{CODE_ENDING}),([^,\n]*)", re.M)
"""Finds the path and the hash of each such file in the RECORD of an installed package."""
_FOR_DEVELOPERS = r"testing|scripts|tools|samples|build(_\w+)?|setup|conftest|noxfile|versioneer"
STRAY_MODULE = re.compile(rf"({SIDE_FOLDERS}|{_FOR_DEVELOPERS}|__init__|__main__)\b")
"""Careless wheels ship these, and nobody imports them."""


class OverlapFacts(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The content of overlaps.toml, which describes the keys."""

    live_together: tuple[tuple[str, ...], ...]
    includes: dict[str, tuple[str, ...]]

    def can_live_together(self, first: str, second: str) -> bool:
        """Whether two packages are known to work although they share files."""
        return any(
            all(any(fnmatchcase(name, each) for each in group) for name in (first, second))
            for group in self.live_together
        )

    def included_in(self, names: Iterable[str]) -> set[str]:
        """Return the packages that any of these stands in for."""
        return {included for name in names for included in self.includes.get(name, ())}

    def needless(self, first: str, second: str) -> str:
        """Return the one of two packages that the other stands in for; "" if neither."""
        if second in self.includes.get(first, ()):
            return second
        return first if first in self.includes.get(second, ()) else ""


def clashing_paths(
    first: Collection[str], second: Collection[str], differs: Callable[[str], bool]
) -> list[str]:
    """Return the paths of code that two packages both have, with different contents."""
    return [
        path
        for path in sorted(set(first).intersection(second))
        # The members of a namespace package each bring their own copy of an `__init__.py`.
        if not (STRAY_MODULE.match(path) or path.endswith("/__init__.py")) and differs(path)
    ]
