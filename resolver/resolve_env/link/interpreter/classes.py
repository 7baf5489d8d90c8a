"""Finding a class's members, and telling how far its instances can be known."""

import re
from collections.abc import Iterator

from resolve_env.knowledge import Knowledge
from resolve_env.link.interpreter.values import ABSENT, UNKNOWN, Class, Function, Standard
from resolve_env.link.summary.code import OPAQUE, Signature

_EMPTY_BASES = ("builtins.object", "abc.ABC", "typing.Generic")
# A class of such a name is there to be subclassed, perhaps by code that has not been read.
_NAME_OF_A_BASE = re.compile("Base|Abstract|Mixin|Interface|Protocol|PreTrained|Pretrained")


def class_member(cls: Class, name: str, *, after: Class | None = None) -> object:
    """Return what a class or its bases have under a name, or ABSENT.

    It is UNKNOWN as soon as a base that is not understood could have it. With `after`, the search
    starts behind that class, as `super()` does.
    """
    order = lineage(cls)
    if after is not None:
        order = order[order.index(after) + 1 :] if after in order else lineage(after)[1:]
    for base in order:
        if not isinstance(base, Class):
            return UNKNOWN
        if name in base.names:
            return base.names[name]
        if name == "__init__" and "dataclass" in base.decorators:
            return UNKNOWN
    return ABSENT


def lineage(cls: Class) -> list[object]:
    """Return a class and all its bases, in the order in which Python searches them."""
    # A base that several others share comes after all of them.
    return list(dict.fromkeys(reversed(list(_depth_first(cls)))))[::-1]


def fields_signature(cls: Class, knowledge: Knowledge) -> Signature | None:
    """Return the keywords that a dataclass takes, as a signature; None for any other class."""
    if "dataclass" not in cls.decorators or "__init__" in cls.names:
        return None
    if not is_ordinary(cls, knowledge):
        return None
    bases = (base for base in lineage(cls) if isinstance(base, Class))
    names = [name for base in bases for name in base.node.fields]
    return Signature([], names, dict.fromkeys(names, OPAQUE), takes_any=False, takes_more=True)


def constructor(cls: Class, knowledge: Knowledge) -> Function | None:
    """Return the function that is sure to be given the arguments when a class is called."""
    if all(_is_built_in(base) or _is_as_written(base, knowledge) for base in lineage(cls)):
        init = class_member(cls, "__init__")
        # `__init_subclass__` may give a class an `__init__` that its text does not show.
        is_remade = "__init__" not in cls.names and _any_base_has(cls, "__init_subclass__")
        return init if isinstance(init, Function) and not is_remade else None
    bases = (base for base in lineage(cls) if isinstance(base, Class))
    new = class_member(cls, "__new__")
    is_as_written = not any(base.has_metaclass or base.decorators for base in bases)
    return new if isinstance(new, Function) and is_as_written else None


def is_ordinary(cls: Class, knowledge: Knowledge) -> bool:
    """Whether calling a class makes an instance of it and runs `__init__`, as written."""
    return all(_is_as_written(base, knowledge) for base in lineage(cls))


def controls_creation(cls: Class) -> bool:
    """Whether a class has a metaclass or a `__new__` of its own, and so could return anything."""
    return cls.has_metaclass or "__new__" in cls.names


def is_there_to_be_subclassed(cls: Class) -> bool:
    """Whether what is declared to be of a class is likely to be of a subclass that we never saw."""
    methods = (each for each in cls.names.values() if isinstance(each, Function))
    decorators = (decorator for method in methods for decorator in method.node.decorators)
    is_abstract = any("abstract" in getattr(each, "name", "") for each in decorators)
    return is_abstract or _NAME_OF_A_BASE.search(cls.name) is not None


def descendants(cls: Class) -> Iterator[Class]:
    """Yield every subclass that has been defined so far, at any depth."""
    for subclass in cls.subclasses:
        yield subclass
        yield from descendants(subclass)


def _is_as_written(cls: object, knowledge: Knowledge) -> bool:
    return (
        isinstance(cls, Class)
        and not controls_creation(cls)
        and all(_keeps_init(decorator, knowledge) for decorator in cls.decorators)
    )


def _is_built_in(cls: object) -> bool:
    """Whether it is one such as `dict` or `Exception`, which keep no call from an `__init__`."""
    return isinstance(cls, Standard) and cls.name.startswith("builtins.")


def _any_base_has(cls: Class, name: str) -> bool:
    return any(isinstance(base, Class) and name in base.names for base in lineage(cls)[1:])


def _keeps_init(decorator: str, knowledge: Knowledge) -> bool:
    is_for_docstrings = "doc" in decorator
    return is_for_docstrings or decorator in knowledge.decorators_keeping_init


def _depth_first(cls: object) -> Iterator[object]:
    """Yield a class and all its bases. A shared base comes more than once."""
    if isinstance(cls, Class):
        yield cls
        for base in cls.bases:
            yield from _depth_first(base)
    elif not (isinstance(cls, Standard) and cls.name in _EMPTY_BASES):
        yield cls if _is_built_in(cls) else UNKNOWN
