"""The markers of a universal lock, which may test the extras and groups that were chosen."""

import re
from collections.abc import Set
from functools import cache

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import parse_marker

Chosen = Set[str]
"""The extras and the groups that are installed."""

# uv and Poetry mean `'x' in extras` by `extra == 'x'`.
_EXTRA_TEST = re.compile(r"""extra *(?P<sign>==|!=) *(?P<name>'[^']*'|"[^"]*")""")
# Text with no brackets, in which every quote is closed.
_COMPARISON = re.compile(r"""(?:[^()'"]|'[^']*'|"[^"]*")+""")
_CHOICE_TEST = re.compile(r"""['"]([^'"]*)['"] *(?:not )?in +(?:extras|dependency_groups)""")


class LockMarkers:
    """Evaluates markers on one machine.

    uv's can run to thousands of characters, but are all made of the same few comparisons. So each
    comparison is evaluated once.
    """

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self._answers: dict[tuple[str, Chosen], bool] = {}

    def holds(self, marker: str, chosen: Chosen) -> bool:
        """Whether a marker holds; an empty one always does. Raises ValueError for a bad one."""
        if not marker:
            return True
        key = marker, chosen if choices_in(marker) else frozenset()
        if key not in self._answers:
            self._answers[key] = self._evaluate(marker, chosen)
        return self._answers[key]

    def _evaluate(self, marker: str, chosen: Chosen) -> bool:
        alternatives = _alternatives(marker)
        if alternatives == ((marker,),):
            sets = {"extras": chosen, "dependency_groups": chosen}
            return _parsed(marker).evaluate({**self._environment, **sets}, "lock_file")
        return any(all(self.holds(part, chosen) for part in parts) for parts in alternatives)


@cache
def choices_in(marker: str) -> frozenset[str]:
    """Return the extras and the groups that a marker tests."""
    return frozenset(map(canonicalize_name, _CHOICE_TEST.findall(_as_in_pep_751(marker))))


@cache
def _alternatives(marker: str) -> tuple[tuple[str, ...], ...]:
    """Split `(a and b) or c` into its comparisons. Any other shape is left whole."""
    terms = [term.strip() for term in marker.split(" or ")]
    bare = [term[1:-1] if term[:1] + term[-1:] == "()" else term for term in terms]
    alternatives = tuple(tuple(term.split(" and ")) for term in bare)
    is_plain = all(_COMPARISON.fullmatch(part) for parts in alternatives for part in parts)
    return alternatives if is_plain else ((marker,),)


@cache
def _parsed(marker: str) -> Marker:
    return parse_marker(_as_in_pep_751(marker))


def _as_in_pep_751(marker: str) -> str:
    def membership(test: re.Match[str]) -> str:
        return f"{test['name']} {'in' if test['sign'] == '==' else 'not in'} extras"

    return _EXTRA_TEST.sub(membership, marker)
