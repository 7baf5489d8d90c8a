"""Version ranges as rules mean them.

PEP 440 leaves gaps that suit installers and not bug reports: neither `<2` nor `>=2` contains
`2.0.0rc1`, and neither `<=1.0` nor `>1.0` contains `1.0.post1`. Here a bound on a release covers
that release's pre-releases, post-releases and local builds, and opposite bounds are complements.
"""

import re
from collections.abc import Callable
from functools import cache
from operator import eq, ge, gt, le, lt, ne

from msgspec import Struct
from packaging.ranges import VersionRange
from packaging.specifiers import InvalidSpecifier, Specifier, SpecifierSet
from packaging.version import Version

_Numbers = tuple[int, ...]
_Comparison = tuple[Callable[[_Numbers, _Numbers], bool], _Numbers]

_ANY_VERSION = VersionRange.full(admit_arbitrary=False)
_SIGNS = {"<": lt, "<=": le, "==": eq, "!=": ne, ">=": ge, ">": gt}
# A sign and release numbers, with nothing after them.
_PLAIN_BOUND = re.compile(r"([<>]=?|[=!]=)([0-9]{1,12}(?:\.[0-9]{1,12}){0,9})")
_TWO_PART_BOUND = re.compile(r"(<=|>|==|!=) *(\d+)\.(\d+)(?![\w.])")
_OR = " or "


class Bounds(Struct, frozen=True):
    """A set of versions, such as `>=1.2,<2 or ==3.1`.

    Only the text is stored. It is interpreted on first use, since a run asks about few rules.
    """

    text: str

    @staticmethod
    def parse(*alternatives: str) -> "Bounds":
        """Return the union of specifier sets, where `*` is any version. Raises ValueError."""
        ranges = [_range(text) for text in alternatives]
        if not ranges or any(versions.is_empty for versions in ranges):
            raise ValueError(f"the range {_OR.join(alternatives)!r} is empty")
        return Bounds(_OR.join(text.strip() for text in alternatives))

    def __contains__(self, version: Version) -> bool:
        return any(_contains(text, version) for text in self.text.split(_OR))

    def __str__(self) -> str:
        return self.text

    @property
    def is_any(self) -> bool:
        """Whether it is `*`, which holds for every version."""
        return self.text == "*"

    @property
    def edges(self) -> list[_Numbers] | None:
        """The release numbers at which the answer can change; None if it depends on more."""
        edges = []
        for text in self.text.split(_OR):
            comparisons = _plain_comparisons(text)
            if comparisons is None:
                return None
            edges += [release for _, release in comparisons]
        return edges

    def ends_before(self, version: Version) -> bool:
        """Whether a version is later than all that are in the range."""
        onwards = _range(f">={version.public}")
        return all((_range(text) & onwards).is_empty for text in self.text.split(_OR))

    def over_whole_minors(self) -> "Bounds":
        """Return the range in which a bound with two numbers covers all its patch releases."""
        return Bounds(_TWO_PART_BOUND.sub(_over_whole_minor, self.text))

    def of(self, name: str) -> str:
        """Return the range as people write it after a name."""
        return name if self.is_any else f"{name}{self.text}"


def trimmed(release: _Numbers) -> _Numbers:
    """Return release numbers without their final zeros, so that 2.0 and 2 compare as equal."""
    end = len(release)
    while end and not release[end - 1]:
        end -= 1
    return release[:end]


def _over_whole_minor(bound: re.Match[str]) -> str:
    sign, major, minor = bound.groups()
    this, following = f"{major}.{minor}", f"{major}.{int(minor) + 1}"
    spellings = {
        "<=": f"<{following}",
        ">": f">={following}",
        "==": f">={this},<{following}",
        "!=": f"!={this}.*",
    }
    return spellings[sign]


def _contains(text: str, version: Version) -> bool:
    # Nearly every bound is on a plain release, and comparing its numbers is far quicker.
    comparisons = _plain_comparisons(text)
    if version.epoch or comparisons is None:
        return _range(text).contains(version, prereleases=True)
    release = trimmed(version.release)
    return all(compare(release, bound) for compare, bound in comparisons)


@cache
def _plain_comparisons(text: str) -> list[_Comparison] | None:
    """Return a specifier set as tests of release numbers, or None if it needs more than those."""
    if text == "*":
        return []
    comparisons: list[_Comparison] = []
    for part in text.split(","):
        bound = _PLAIN_BOUND.fullmatch(part)
        if bound is None:
            return None
        sign, number = bound.groups()
        comparisons.append((_SIGNS[sign], trimmed(tuple(map(int, number.split("."))))))
    return comparisons


@cache
def _range(text: str) -> VersionRange:
    """Return the versions in one specifier set. Raises ValueError."""
    versions = _ANY_VERSION
    if text.strip() != "*":
        try:
            for part in text.split(","):
                versions &= _range_of_bound(Specifier(part))
        except InvalidSpecifier:
            raise ValueError(f'{text!r} is not a range such as ">=1.2,<2", or "*"') from None
    return versions


def _range_of_bound(specifier: Specifier) -> VersionRange:
    sign, text = specifier.operator, specifier.version
    if sign == "===":
        raise ValueError("=== compares text, not versions; use ==")
    if text.endswith("*") or "+" in text:
        return _as_in_pep_440(str(specifier))
    version = Version(text)
    is_final = not version.is_prerelease and not version.is_postrelease
    onwards = _as_in_pep_440(f">={version}.dev0" if is_final else f">={version}")
    above = _as_in_pep_440(f">{version}")
    if sign == "~=":
        series = ".".join(map(str, version.release[:-1]))
        return onwards & _as_in_pep_440(f"=={series}.*")
    if sign in (">=", "<"):
        return onwards if sign == ">=" else _ANY_VERSION - onwards
    if sign in (">", "<="):
        return above if sign == ">" else _ANY_VERSION - above
    exactly = onwards - above
    return exactly if sign == "==" else _ANY_VERSION - exactly


def _as_in_pep_440(text: str) -> VersionRange:
    return SpecifierSet(text).to_range()
