"""Version ranges as rules mean them.

PEP 440 leaves gaps that suit installers and not bug reports: neither `<2` nor `>=2` contains
`2.0.0rc1`, and neither `<=1.0` nor `>1.0` contains `1.0.post1`. Here a bound on a release covers
that release's pre-releases, post-releases and local builds, and opposite bounds are complements.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from operator import and_, eq, ge, gt, le, lt, ne
from typing import Any

from packaging.ranges import VersionRange
from packaging.specifiers import InvalidSpecifier, Specifier, SpecifierSet
from packaging.version import Version

ANY_VERSION = VersionRange.full(admit_arbitrary=False)
_SIGNS = {"<": lt, "<=": le, "==": eq, "!=": ne, ">=": ge, ">": gt}
_PLAIN = re.compile(r"([<>]=?|[=!]=)([0-9]{1,12}(?:\.[0-9]{1,12}){0,9})")


@dataclass(frozen=True)
class Bounds:
    text: str
    """Its ranges are worked out on first use: a run asks about few of the rules."""

    @staticmethod
    def parse(*alternatives: str) -> "Bounds":
        """The union of specifier sets; `*` is any version. Raises ValueError."""
        ranges = [_range(text) for text in alternatives]
        if not ranges or any(versions.is_empty for versions in ranges):
            raise ValueError(f"the range {' or '.join(alternatives)!r} is empty")
        return Bounds(" or ".join(text.strip() for text in alternatives))

    def __contains__(self, version: Version) -> bool:
        return any(_holds(text, version) for text in self.text.split(" or "))

    def __str__(self) -> str:
        return self.text

    @property
    def is_any(self) -> bool:
        """Whether it is `*`, which holds for every version."""
        return self.text == "*"

    @property
    def edges(self) -> list[tuple[int, ...]] | None:
        """The release numbers at which the answer can change; None if it depends on more."""
        parts = [_on_releases(text) for text in self.text.split(" or ")]
        edges = [release for bounds in parts for _, release in bounds or ()]
        return None if None in parts else edges

    def of(self, name: str) -> str:
        """The range as people write it after a name."""
        return name if self.is_any else f"{name}{self.text}"


def _holds(text: str, version: Version) -> bool:
    """Nearly every bound is on a plain release, and then only release numbers are compared."""
    if version.epoch or (bounds := _on_releases(text)) is None:
        return _range(text).contains(version, prereleases=True)
    release = trimmed(version.release)
    return all(compare(release, bound) for compare, bound in bounds)


@cache
def _on_releases(text: str) -> list[tuple[Callable[[Any, Any], bool], tuple[int, ...]]] | None:
    parts = [_PLAIN.fullmatch(part) for part in text.split(",") if text != "*"]
    found = [(_SIGNS[x[1]], trimmed(tuple(map(int, x[2].split("."))))) for x in parts if x]
    return found if all(parts) else None


def trimmed(release: tuple[int, ...]) -> tuple[int, ...]:
    end = len(release)
    while end and not release[end - 1]:
        end -= 1
    return release[:end]


@cache
def _range(text: str) -> VersionRange:
    if text.strip() == "*":
        return ANY_VERSION
    try:
        return reduce(and_, (_bound(Specifier(part)) for part in text.split(",")))
    except InvalidSpecifier:
        raise ValueError(f'{text!r} is not a range such as ">=1.2,<2", or "*"') from None


def _bound(specifier: Specifier) -> VersionRange:
    sign, text = specifier.operator, specifier.version
    if sign == "===":
        raise ValueError("=== compares text, not versions; use ==")
    if text.endswith("*") or "+" in text:
        return _plain(str(specifier))
    version = Version(text)
    is_final = not version.is_prerelease and not version.is_postrelease
    onwards = _plain(f">={version}.dev0" if is_final else f">={version}")
    above = _plain(f">{version}")
    if sign == "~=":
        return onwards & _plain(f"=={'.'.join(map(str, version.release[:-1]))}.*")
    if sign in ("==", "!="):
        return onwards - above if sign == "==" else ANY_VERSION - (onwards - above)
    chosen = onwards if sign in (">=", "<") else above
    return chosen if sign.startswith(">") else ANY_VERSION - chosen


def _plain(text: str) -> VersionRange:
    return SpecifierSet(text).to_range()
