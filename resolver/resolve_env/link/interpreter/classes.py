"""Finding a class's methods, and the keywords that a call may pass."""

from collections.abc import Iterator

from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Class, Function, Standard

_EMPTY_BASES = ("builtins.object", "abc.ABC")
_KEEPS_INIT = ("dataclass", "final", "total_ordering", "requires", "set_module")


def member(of: Class, name: str, *, inherited: bool = False) -> object:
    """UNKNOWN as soon as a base that is not understood could have it."""
    lineage = list(_lineage(of))[inherited:]
    for at, base in enumerate(lineage):
        # A base that several others share comes after all of them.
        if base in lineage[at + 1 :]:
            continue
        if not isinstance(base, Class):
            return UNKNOWN
        if name in base.names:
            return base.names[name]
        if name == "__init__" and "dataclass" in base.decorators:
            return UNKNOWN
    return ABSENT


def keywords_of(callee: object) -> set[str] | None:
    """None if any may be passed, or if that is not known."""
    if isinstance(callee, Function):
        signature = callee.node.signature
        return None if signature.takes_any or callee.decorators else set(signature.named)
    if not isinstance(callee, Class) or not is_ordinary(callee):
        return None
    if "dataclass" in callee.decorators and "__init__" not in callee.names:
        bases = (x for x in _lineage(callee) if isinstance(x, Class))
        return {name for base in bases for name in base.node.fields}
    return keywords_of(member(callee, "__init__"))


def is_ordinary(of: Class) -> bool:
    """Whether calling it makes an instance of it and runs `__init__`, as written."""
    return all(
        isinstance(base, Class)
        and not (base.node.has_metaclass or "__new__" in base.names)
        and all(x in _KEEPS_INIT or "doc" in x for x in base.decorators)
        for base in _lineage(of)
    )


def _lineage(of: object) -> Iterator[object]:
    if not (isinstance(of, Standard) and of.name in _EMPTY_BASES):
        yield of
    for base in of.bases if isinstance(of, Class) else ():
        yield from _lineage(base)
