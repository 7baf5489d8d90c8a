"""Finding a class's methods, and the keywords that a call may pass."""

from collections.abc import Iterator

from resolve_env.knowledge import Knowledge
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Class, Function, Standard

_EMPTY_BASES = ("builtins.object", "abc.ABC")


def class_member(cls: Class, name: str, *, inherited: bool = False) -> object:
    """Return what a class or its bases have under a name, or ABSENT.

    It is UNKNOWN as soon as a base that is not understood could have it. With `inherited`, the
    class itself is passed over, as by `super()`.
    """
    lineage = list(_lineage(cls))
    if inherited:
        del lineage[0]
    for position, base in enumerate(lineage):
        # A base that several others share comes after all of them.
        if base in lineage[position + 1 :]:
            continue
        if not isinstance(base, Class):
            return UNKNOWN
        if name in base.names:
            return base.names[name]
        if name == "__init__" and "dataclass" in base.decorators:
            return UNKNOWN
    return ABSENT


def keywords_of(callee: object, knowledge: Knowledge) -> set[str] | None:
    """Return the keywords that a call may pass; None if it may pass any, or that is not known."""
    if isinstance(callee, Function):
        signature = callee.node.signature
        return None if signature.takes_any or callee.decorators else set(signature.named)
    if not isinstance(callee, Class) or not is_ordinary(callee, knowledge):
        return None
    if "dataclass" in callee.decorators and "__init__" not in callee.names:
        bases = (base for base in _lineage(callee) if isinstance(base, Class))
        return {name for base in bases for name in base.node.fields}
    return keywords_of(class_member(callee, "__init__"), knowledge)


def is_ordinary(cls: Class, knowledge: Knowledge) -> bool:
    """Whether calling a class makes an instance of it and runs `__init__`, as written."""
    return all(
        isinstance(base, Class)
        and not controls_creation(base)
        and all(_keeps_init(decorator, knowledge) for decorator in base.decorators)
        for base in _lineage(cls)
    )


def controls_creation(cls: Class) -> bool:
    """Whether a class has a metaclass or a `__new__` of its own, and so could return anything."""
    return cls.node.has_metaclass or "__new__" in cls.names


def _keeps_init(decorator: str, knowledge: Knowledge) -> bool:
    is_for_docstrings = "doc" in decorator
    return is_for_docstrings or decorator in knowledge.decorators_keeping_init


def _lineage(cls: object) -> Iterator[object]:
    """Yield a class and all its bases, depth first. A shared base comes more than once."""
    if not (isinstance(cls, Standard) and cls.name in _EMPTY_BASES):
        yield cls
    if isinstance(cls, Class):
        for base in cls.bases:
            yield from _lineage(base)
