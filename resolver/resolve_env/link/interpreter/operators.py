"""Operators and methods on constants. Anything doubtful is UNKNOWN."""

import operator
from collections.abc import Callable
from typing import Any

from packaging.version import Version

from resolve_env.link.interpreter.values import UNKNOWN, is_constant, is_object

COMPARISONS: dict[str, Callable[[Any, Any], object]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
_TEXT_METHODS = {"upper", "lower", "strip", "split", "partition", "replace", "join", "isdigit"}
_TEXT_METHODS |= {"startswith", "endswith"}
_VERSION_PARTS = {"base_version", "public", "release", "major", "minor", "micro"}
_LONGEST = 10_000
_MISHAPS = (TypeError, ValueError, LookupError)


def operate(sign: str, values: list[Any]) -> object:
    try:
        return _operate(sign, values)
    except _MISHAPS:
        return UNKNOWN


def _operate(sign: str, values: list[Any]) -> object:
    match sign, values:
        case "Tuple", _:
            return tuple(values)
        case "Dict", _ if is_constant(tuple(values[::2])):
            return dict(zip(values[::2], values[1::2], strict=True))
        case "Is" | "IsNot", [value, None | True | False as singleton]:
            known = is_constant(value) or is_object(value)
            return (value is singleton) == (sign == "Is") if known else UNKNOWN
        case "In" | "NotIn", [item, tuple() | dict() | str() as group] if is_constant(item):
            known = item in group or not isinstance(group, tuple) or is_constant(group)
            return (item in group) == (sign == "In") if known else UNKNOWN
        case "Subscript", [tuple() | dict() | str() as group, index] if is_constant(index):
            return group[index]
        case "Slice", [tuple() | str() as group, start, stop]:
            return group[start:stop]
        case "Add", [tuple() | str() as left, tuple() | str() as right]:
            return left + right if len(left) + len(right) < _LONGEST else UNKNOWN  # type: ignore[operator]
        case "JoinedStr", _:
            return text if len(text := "".join(values)) < _LONGEST else UNKNOWN
        case _, [left, right] if sign in COMPARISONS and is_constant((left, right)):
            return _compare(COMPARISONS[sign], left, right)
    return UNKNOWN


def _compare(compare: Callable[[Any, Any], object], left: object, right: object) -> object:
    answer = compare(left, right)
    if isinstance(left, str) and isinstance(right, str) and left[:1].isdigit():
        try:
            # torch's `__version__` is text that compares as a version.
            return answer if answer == compare(Version(left), Version(right)) else UNKNOWN
        except ValueError:
            pass
    return answer


def part_of(version: Version, name: str) -> object:
    return getattr(version, name) if name in _VERSION_PARTS else UNKNOWN


def call_method(value: object, name: str, arguments: list[Any]) -> object:
    try:
        if isinstance(value, str) and name in _TEXT_METHODS and is_constant(tuple(arguments)):
            result = getattr(value, name)(*arguments)
            if isinstance(result, str) and len(result) > _LONGEST:
                return UNKNOWN
            return tuple(result) if isinstance(result, list) else result
        if isinstance(value, dict) and name == "get" and is_constant(arguments[0]):
            return value.get(*arguments)
        if isinstance(value, dict) and name in ("keys", "values", "items"):
            return tuple(getattr(value, name)())
        if isinstance(value, tuple) and name == "union":
            return operate("Add", [value, *arguments])
    except _MISHAPS:
        pass
    return UNKNOWN
