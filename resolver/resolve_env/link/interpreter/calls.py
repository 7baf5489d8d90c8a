"""Calls: checking their keywords, and following them."""

import re
from abc import abstractmethod
from collections.abc import Iterator

from resolve_env.link.interpreter.classes import is_ordinary, keywords_of, member
from resolve_env.link.interpreter.library import Library
from resolve_env.link.interpreter.operators import call_method
from resolve_env.link.interpreter.run import Frame, ReturnedError, UndecidedError
from resolve_env.link.interpreter.values import (
    ABSENT,
    UNKNOWN,
    Bound,
    Class,
    Function,
    Instance,
    Standard,
)
from resolve_env.link.summary.code import Call, ClassDef, Const, Def, Expr, For, If, Stmt, Try

_DEEPEST = 10
# A decorator with such a name may keep a call from the body, or swallow its errors.
_DIVERTS = re.compile(
    "jit|overload|dispatch|propert|skip|require|only|command|task"
    "|safe|noop|catch|suppress|ignore|silen|except|error|fallback"
)


class Calls(Library):
    @abstractmethod
    def evaluate(self, node: Expr, frame: Frame) -> object: ...

    def call(self, node: Call, frame: Frame) -> object:
        callee = self.evaluate(node.function, frame)
        arguments = [self.evaluate(x, frame) for x in node.arguments]
        keywords = {name: self.evaluate(x, frame) for name, x in node.keywords.items()}
        if callee == Standard("builtins.super") and frame.super:
            return frame.super
        if (name := _dotted(callee)) and not node.spread:
            known = self.call_known(name, [*arguments, *keywords.values()], frame)
            if known is not ABSENT:
                return known
        if isinstance(callee, Bound):
            if isinstance(callee.member, str):
                plain = not (keywords or node.spread)
                return call_method(callee.value, callee.member, arguments) if plain else UNKNOWN
            arguments.insert(0, callee.value)
            callee = callee.member
        if keywords and not self._takes(callee, node, frame):
            return UNKNOWN
        return self.invoke(callee, arguments, keywords, frame, spread=node.spread)

    def invoke(
        self,
        callee: object,
        arguments: list[object],
        keywords: dict[str, object],
        frame: Frame,
        *,
        spread: bool,
    ) -> object:
        if isinstance(callee, Function):
            return self.enter(callee, arguments, keywords, frame, spread=spread)
        if not isinstance(callee, Class):
            return UNKNOWN
        made, start = Instance(callee), member(callee, "__init__")
        frame.run.doubts += 1
        if frame.run.deep and isinstance(start, Function) and is_ordinary(callee):
            self.enter(start, [made, *arguments], keywords, frame, spread=spread)
        return UNKNOWN if callee.node.has_metaclass or "__new__" in callee.names else made

    def enter(
        self,
        function: Function,
        arguments: list[object],
        keywords: dict[str, object],
        frame: Frame,
        *,
        spread: bool,
    ) -> object:
        run, scope, signature = frame.run, function.scope, function.node.signature
        diverted = any(map(_DIVERTS.search, function.decorators))
        if diverted or function in run.calls or len(run.calls) > _DEEPEST or run.calls_left <= 0:
            return UNKNOWN
        if (body := self._body(function, deep=run.deep)) is None:
            return UNKNOWN
        inner = Frame(scope.module, dict.fromkeys(signature.named, UNKNOWN), run, scope)
        if function.owner and arguments:
            inner.super = Bound(arguments[0], function.owner)
        for name, default in () if spread or function.decorators else signature.defaults.items():
            if name not in keywords:
                inner.names[name] = default.value if isinstance(default, Const) else UNKNOWN
        inner.names |= dict(zip(signature.positional, arguments, strict=False)) | keywords
        run.calls.append(function)
        run.calls_left -= run.deep
        handling = run.handling
        try:
            self.execute(body, inner)
        except ReturnedError as returned:
            return UNKNOWN if function.decorators else returned.value
        except UndecidedError:
            return UNKNOWN
        finally:
            run.calls.pop()
            run.handling = handling
        return UNKNOWN if function.decorators else None

    def _takes(self, callee: object, node: Call, frame: Frame) -> bool:
        taken = keywords_of(callee)
        refused = [] if taken is None else [x for x in node.keywords if x not in taken]
        for keyword in refused:
            module, _, name = _dotted(callee, ":").partition(":")
            owner = self.modules[module].owner
            self.miss(frame, node.line, owner, module, name=name, keyword=keyword, how="call")
        return not refused

    def _body(self, function: Function, *, deep: bool) -> list[Stmt] | None:
        node, module = function.node, function.scope.module
        if node.body is not None or not (deep and module.tree):
            return node.body
        if function.whole is None:
            whole = definitions(module.tree.summary(module.path, whole=True).body)
            function.whole = next((x.body for x in whole if x.key == node.key), None)
        return function.whole


def definitions(body: list[Stmt]) -> Iterator[Def]:
    for node in body:
        if isinstance(node, Def):
            yield node
        for block in blocks(node):
            yield from definitions(block)


def blocks(node: Stmt) -> list[list[Stmt]]:
    if isinstance(node, Try):
        return [node.body, *(handler.body for handler in node.handlers), node.orelse]
    if isinstance(node, If):
        return [node.body, node.orelse]
    return [node.body or []] if isinstance(node, For | Def | ClassDef) else []


def _dotted(callee: object, joint: str = ".") -> str:
    if isinstance(callee, Function):
        owner = f"{callee.owner.node.name}." if callee.owner else ""
        return f"{callee.scope.module.name}{joint}{owner}{callee.node.name}"
    if isinstance(callee, Class):
        return f"{callee.module.name}{joint}{callee.node.name}"
    return callee.name if isinstance(callee, Standard) else ""
