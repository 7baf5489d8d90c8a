"""Operators and methods on constants. Anything doubtful is UNKNOWN."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from packaging.version import Version

from resolve_env.link.interpreter.values import UNKNOWN, Class, Standard, is_constant, is_object

_COMPARISONS: dict[str, Callable[[Any, Any], object]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
_TEXT_METHODS = {
    "endswith",
    "isdigit",
    "join",
    "lower",
    "partition",
    "replace",
    "split",
    "startswith",
    "strip",
    "upper",
}
_VERSION_PARTS = {"base_version", "public", "release", "major", "minor", "micro"}
# A text or tuple that doubles at each step would soon fill the memory.
_LONGEST_RESULT = 10_000
# What Python raises when an operand is of the wrong kind, as UNKNOWN is.
_BAD_OPERAND = (TypeError, ValueError, LookupError)


def operate(sign: str, operands: list[Any]) -> object:
    """Return the result of the operator that an `Op` has this sign for."""
    try:
        return _operate(sign, operands)
    except _BAD_OPERAND:
        return UNKNOWN


def call_method(value: object, name: str, arguments: list[Any]) -> object:
    """Return the result of calling a method of a text, a dict or a tuple."""
    try:
        return _call_method(value, name, arguments)
    except _BAD_OPERAND:
        return UNKNOWN


def version_attribute(version: Version, name: str) -> object:
    """Return an attribute of a version, such as `major`."""
    return getattr(version, name) if name in _VERSION_PARTS else UNKNOWN


def _operate(sign: str, operands: list[Any]) -> object:
    match sign, operands:
        case "Tuple", _:
            return tuple(operands)
        case "Dict", _:
            keys, values = operands[::2], operands[1::2]
            if is_constant(tuple(keys)):
                return dict(zip(keys, values, strict=True))
        case "Is" | "IsNot", [value, None | True | False as singleton]:
            if is_constant(value) or is_object(value):
                return (value is singleton) == (sign == "Is")
        case "In" | "NotIn", [item, tuple() | dict() | str() as group] if is_constant(item):
            has_unknown_items = isinstance(group, tuple) and not is_constant(group)
            if item in group or not has_unknown_items:
                return (item in group) == (sign == "In")
        case "Subscript", [tuple() | dict() | str() as group, index] if is_constant(index):
            return group[index]
        case "Subscript", [Standard("typing.Generic") as generic, _]:
            return generic
        case "Subscript", [Class(bases=[*_, Standard("typing.Generic")]) as generic, _]:
            return generic
        case "Slice", [tuple() | str() as group, start, stop]:
            return group[start:stop]
        case "Add", [tuple() | str() as left, tuple() | str() as right]:
            if len(left) + len(right) < _LONGEST_RESULT:
                return left + right  # type: ignore[operator]
        case "JoinedStr", _:
            text = "".join(operands)
            if len(text) < _LONGEST_RESULT:
                return text
        case _, [left, right] if sign in _COMPARISONS and is_constant((left, right)):
            return _compare(_COMPARISONS[sign], left, right)
    return UNKNOWN


def _compare(compare: Callable[[Any, Any], object], left: object, right: object) -> object:
    answer = compare(left, right)
    if isinstance(left, str) and isinstance(right, str) and left[:1].isdigit():
        # torch's `__version__` is text that compares as a version.
        with suppress(ValueError):
            if answer != compare(Version(left), Version(right)):
                return UNKNOWN
    return answer


def _call_method(value: object, name: str, arguments: list[Any]) -> object:
    if isinstance(value, str) and name in _TEXT_METHODS and is_constant(tuple(arguments)):
        result = getattr(value, name)(*arguments)
        if isinstance(result, str) and len(result) > _LONGEST_RESULT:
            return UNKNOWN
        return tuple(result) if isinstance(result, list) else result
    if isinstance(value, dict) and name == "get" and is_constant(arguments[0]):
        return value.get(*arguments)
    if isinstance(value, dict) and name in ("keys", "values", "items"):
        return tuple(getattr(value, name)())
    if isinstance(value, tuple) and name == "union":
        return operate("Add", [value, *arguments])
    return UNKNOWN
