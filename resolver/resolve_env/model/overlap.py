"""Which of two distributions' common files make them write over each other."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec import Struct

from resolve_env.model.side_code import SIDE_FOLDERS

CODE_ENDING = r"\.(?:py|pyd|dll|dylib|so(?:\.\d+)*)"
"""A pattern for how the name of a module or a shared library ends."""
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

    def needless(self, first: str, second: str) -> str:
        """Return the one of two packages that the other stands in for; "" if neither."""
        if second in self.includes.get(first, ()):
            return second
        return first if first in self.includes.get(second, ()) else ""


def clashing_paths(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """Return the paths for which two listings of code have different checksums."""
    return sorted(
        path
        for path in first.keys() & second.keys()
        if first[path] != second[path] and not STRAY_MODULE.match(path)
        # The members of a namespace package each bring their own copy of this one.
        if not path.endswith("/__init__.py")
    )
