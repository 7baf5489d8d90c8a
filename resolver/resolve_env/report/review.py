"""How a lock differs from the one before it, in the order in which a reviewer wants to know."""

from collections.abc import Sequence

from packaging.version import Version

from resolve_env.model.lock import Reason
from resolve_env.model.results import LockResult

OTHERS = "Others"
_RELEASED, _NEWLY_HELD = WITH_REASONS = ("No longer held back", "Newly held back")
# A first number as large as this is a year, and its change says nothing.
_FIRST_YEAR = 1000


def review(result: LockResult) -> dict[str, list[str]]:
    """Return the changes under their headings. A heading with nothing under it is left out."""
    old, new = result.previous, result.pins
    changed = [name for name in sorted(old.keys() | new.keys()) if old.get(name) != new.get(name)]
    if not (old and changed):
        return {}
    direct = [name for name in changed if name in result.direct]
    major = [name for name in changed if name not in direct and _is_major(name, result)]
    others = [name for name in changed if name not in (*direct, *major)]
    held = {each.name: holds for each in result.adjustments if (holds := _holds(each.reasons))}
    held_before = {name: _holds(reasons) for name, reasons in result.previous_reasons.items()}
    released = [name for name in changed if held_before.get(name) and name not in held]
    sections = {
        "Your requirements": [_move(name, result) for name in direct],
        "New major versions": [_move(name, result) for name in major],
        _RELEASED: [
            f"{name} {new[name]} (was: {_in_words(held_before[name])})"
            for name in released
            if name in new
        ],
        _NEWLY_HELD: [
            f"{name} {new[name]} (otherwise: {_in_words(holds)})"
            for name, holds in held.items()
            if not held_before.get(name)
        ],
        OTHERS: [_move(name, result) for name in others],
    }
    return {title: items for title, items in sections.items() if items}


def _is_major(name: str, result: LockResult) -> bool:
    if name not in result.previous or name not in result.pins:
        return False
    before, after = Version(result.previous[name]).major, Version(result.pins[name]).major
    return before < after < _FIRST_YEAR


def _move(name: str, result: LockResult) -> str:
    if name not in result.pins:
        return f"-{name}"
    if name not in result.previous:
        return f"+{name} {result.pins[name]}"
    return f"{name} {result.previous[name]} -> {result.pins[name]}"


def _holds(reasons: Sequence[Reason]) -> list[Reason]:
    return [reason for reason in reasons if reason.effect == "held back"]


def _in_words(reasons: Sequence[Reason]) -> str:
    return "; ".join(f"{reason.summary} [{reason.rule}]" for reason in reasons)
