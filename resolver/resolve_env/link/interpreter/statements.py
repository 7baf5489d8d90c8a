"""Statements. What certainly runs is followed; what may run only adds to what may exist."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from resolve_env.link.interpreter.calls import blocks
from resolve_env.link.interpreter.expressions import MOST_TURNS, Evaluator
from resolve_env.link.interpreter.library import ALWAYS_THERE
from resolve_env.link.interpreter.run import (
    Frame,
    Guard,
    RaisedError,
    ReturnedError,
    Run,
    UndecidedError,
    kinds_of,
)
from resolve_env.link.interpreter.values import (
    UNKNOWN,
    Class,
    Deferred,
    Function,
    Instance,
    Standard,
    truth,
)
from resolve_env.link.summary import code
from resolve_env.link.summary.code import Attr, Expr, Name, Op, Stmt

_TRANSPARENT = ("lru_cache", "cache", "no_grad", "final", "override", "abstractmethod")


class Interpreter(Evaluator):
    def execute(self, body: list[Stmt], frame: Frame) -> None:
        for node in body:
            match node:
                case code.Assign(targets, value):
                    self._assign(targets, value, frame)
                case code.Def():
                    self._define(node, frame)
                case code.From():
                    self._from(node, frame)
                case code.ClassDef(name):
                    self._bind(name, partial(self._class, node, frame), frame)
                case code.Import():
                    name = node.alias or node.module.partition(".")[0]
                    self._bind(name, partial(self._import_statement, node, frame), frame)
                case code.If():
                    self._if(node, frame)
                case code.Try():
                    self._try(node, frame)
                case code.For():
                    self._for(node, frame)
                case code.Return(value):
                    raise ReturnedError(self.evaluate(value, frame))
                case code.Raise():
                    self._raise(node, frame)
                case code.FolderImport(ending) if not frame.lazy:
                    self._import_folder(ending, frame)

    def possibly(self, work: Callable[[Frame], object], frame: Frame) -> None:
        """Follow the project's code that may never run, on a copy of its names."""
        run = Run(deep=True, calls=[*frame.run.calls], calls_left=frame.run.calls_left)
        run.guards = [Guard(guard.catches, 0) for guard in frame.run.guards]
        with suppress(RaisedError, ReturnedError, UndecidedError):
            work(Frame(frame.module, {}, run, frame, super=frame.super))
        frame.run.calls_left = run.calls_left
        self.doubtful |= run.misses

    def _bind(self, name: str, make: Callable[[Frame], object], frame: Frame) -> None:
        frame.names[name] = Deferred(make) if frame.lazy else make(frame)

    def _assign(self, targets: list[Expr], value: Expr, frame: Frame) -> None:
        if frame.lazy and not isinstance(value, Op | code.Const):
            match targets:
                case []:
                    return
                case [Name(name)] if name not in frame.names:
                    self._bind(name, lambda x: self.evaluate(value, _as(frame, x)), frame)
                    return
        found = self.evaluate(value, frame)
        for target in targets:
            self.assign(target, found, frame)

    def _define(self, node: code.Def, frame: Frame) -> None:
        for part in () if frame.lazy else (*node.decorators, *node.signature.defaults.values()):
            self.evaluate(part, frame)
        labels = [x for x in map(_label, node.decorators) if x not in _TRANSPARENT]
        scope = frame.outer if frame.in_class and frame.outer else frame
        opaque = {"staticmethod", "classmethod", "setter"}.intersection(labels)
        frame.names[node.name] = UNKNOWN if opaque else Function(node, scope, labels)

    def _class(self, node: code.ClassDef, home: Frame, user: Frame) -> Class:
        frame = _as(home, user)
        for decorator in () if frame.lazy else node.decorators:
            self.evaluate(decorator, frame)
        bases = [self.evaluate(base, frame) for base in node.bases]
        made = Class(node, frame.module, bases, [_label(x) for x in node.decorators])
        inner = Frame(frame.module, made.names, frame.run, home, frame.lazy, in_class=True)
        self.execute(node.body, inner)
        for value in made.names.values():
            if isinstance(value, Function) and value.scope is home and value.owner is None:
                value.owner = made if value is not home.names.get(value.node.name) else None
        return made

    def _import_statement(self, node: code.Import, home: Frame, user: Frame) -> object:
        frame = _as(home, user)
        name = self.local_name(node.module, frame.module)
        found = self.import_module(name, frame, node.line)
        frame.run.doubts += found is UNKNOWN
        if node.alias or "." not in node.module:
            return found
        top = name.removesuffix("." + node.module.partition(".")[2])
        return Standard(top) if isinstance(found, Standard) else self.modules.get(top, UNKNOWN)

    def _from(self, node: code.From, frame: Frame) -> None:
        source = self._source(node, frame)
        for name, alias in node.names:
            if name != "*":
                self._bind(alias, partial(self._imported, source, name, node.line, frame), frame)
                continue
            frame.module.stars.append(source)
            if not frame.lazy:
                self.import_module(source, frame, node.line)

    def _source(self, node: code.From, frame: Frame) -> str:
        module = frame.module
        name = module.absolute(node.level, node.module)
        return name if node.level else self.local_name(name, module)

    def _imported(self, source: str, name: str, line: int, home: Frame, user: Frame) -> object:
        frame = _as(home, user)
        module = self.import_module(source, frame, line)
        if isinstance(module, Standard):
            frame.run.doubts += not f"{source}.{name}".startswith(ALWAYS_THERE)
            return self.standard(f"{source}.{name}")
        found = self.import_name(module, name, frame, line)
        frame.run.doubts += found is UNKNOWN
        return found

    def _import_folder(self, ending: str, frame: Frame) -> None:
        module = frame.module
        for name, path in module.tree.modules.items() if module.tree else ():
            if name.rpartition(".")[0] == module.name and path.endswith(ending):
                self.import_module(name, frame)

    def _if(self, node: code.If, frame: Frame) -> None:
        if node.for_typing and frame.outer is None:
            frame.module.for_typing += node.body
        is_flag = node.for_typing and not isinstance(node.test, Op)
        if (holds := False if is_flag else truth(self.evaluate(node.test, frame))) is None:
            self._undecided([node.body, node.orelse], frame)
        else:
            self.execute(node.body if holds else node.orelse, frame)

    def _for(self, node: code.For, frame: Frame) -> None:
        over = self.evaluate(node.over, frame)
        nested = any(isinstance(x, code.For) for x in _flattened(node.body))
        if isinstance(over, tuple | dict) and len(over) <= MOST_TURNS and not nested:
            for item in over:
                self.assign(node.target, item, frame)
                self.execute(node.body, frame)
        else:
            self.assign(node.target, UNKNOWN, frame)
            self._undecided([node.body], frame)

    def _try(self, node: code.Try, frame: Frame) -> None:
        if not node.handlers:
            return self.execute(node.body, frame)
        run, handled = frame.run, [x for handler in node.handlers for x in handler.body]
        guard = Guard(
            frozenset(x for handler in node.handlers for x in handler.catches), run.doubts
        )
        run.guards.append(guard)
        caught = None
        try:
            self.execute(node.body, replace(frame, lazy=False) if _probes(node, frame) else frame)
        except RaisedError as error:
            if not error.kinds & guard.catches:
                raise
            caught = error
        except ReturnedError:
            if run.doubts != guard.doubts:
                raise UndecidedError from None
            raise
        finally:
            run.guards.pop()
        always_raises = all(x.body and isinstance(x.body[-1], code.Raise) for x in node.handlers)
        if caught:
            self._handle(node, caught, frame)
        elif run.doubts == guard.doubts or always_raises:
            self.execute(node.orelse, frame)
        else:
            self._undecided([handled, node.orelse], frame)
        self._may_bind([*node.body, *handled, *node.orelse], frame, keep=True)
        return None

    def _handle(self, node: code.Try, error: RaisedError, frame: Frame) -> None:
        run, outer = frame.run, frame.run.handling
        if frame.module.is_own:
            self.doubtful.update(dict.fromkeys(x for x in error.misses if x.provider))
        run.handling = error
        try:
            self.execute(next(x.body for x in node.handlers if error.kinds & {*x.catches}), frame)
        finally:
            run.handling = outer

    def _raise(self, node: code.Raise, frame: Frame) -> None:
        handled = frame.run.handling
        kinds = handled.kinds if handled else kinds_of()
        if node.error:
            names = list(_class_names(self.evaluate(_callee(node.error), frame)))
            kinds = kinds_of(*names) if names else kinds
        if handled and handled.misses:
            frame.run.fail(handled.misses, kinds)
        else:
            frame.run.throw(kinds, node)

    def _undecided(self, branches: list[list[Stmt]], frame: Frame) -> None:
        frame.run.doubts += 1
        for branch in branches if frame.module.is_own else ():
            self.possibly(partial(self.execute, branch), frame)
        body = [node for branch in branches for node in branch]
        self._may_bind(body, frame)
        if any(isinstance(node, code.Return) for node in _flattened(body)):
            raise UndecidedError

    def _may_bind(self, body: list[Stmt], frame: Frame, *, keep: bool = False) -> None:
        """With `keep`, the code is known not to have changed any name that is already bound."""
        for node in _flattened(body):
            for target in _targets(node):
                if isinstance(target, Name):
                    if not (keep and target.name in frame.names):
                        frame.names[target.name] = UNKNOWN
                elif not keep:
                    with suppress(RaisedError, UndecidedError):
                        self.assign(target, UNKNOWN, replace(frame, run=Run()))
            match node:
                case code.From(names=[("*", _)]):
                    source = self._source(node, frame)
                    frame.module.stars += () if source in frame.module.stars else (source,)
                case code.Assign(value=Op("grow", [Name(name), _])) if not keep:
                    self.grow(name, UNKNOWN, frame)
                case code.Assign(value=code.Call(Name("setattr"))) if not keep:
                    with suppress(RaisedError, UndecidedError):
                        self.evaluate(node.value, replace(frame, run=Run()))
                case code.If(for_typing=True) if frame.outer is None and not keep:
                    frame.module.for_typing += node.body


def _as(home: Frame, user: Frame) -> Frame:
    """A deferred step sees the names where it was written, and fails where it is used."""
    return home if home.run is user.run else replace(home, run=user.run)


def _probes(node: code.Try, frame: Frame) -> bool:
    """A `try` around imports asks what is there, so even a lazy reading must make them."""
    return frame.lazy and any(isinstance(x, code.Import | code.From) for x in node.body)


def _flattened(body: list[Stmt]) -> Iterator[Stmt]:
    """The statements of one scope, out of their branches and loops."""
    for node in body:
        yield node
        if isinstance(node, code.If | code.Try | code.For):
            for block in blocks(node):
                yield from _flattened(block)


def _targets(node: Stmt) -> Iterator[Expr]:
    match node:
        case code.Assign(targets):
            yield from (x for target in targets for x in _unpacked(target))
        case code.For(target):
            yield from _unpacked(target)
        case code.Def(name) | code.ClassDef(name):
            yield Name(name)
        case code.Import(module, alias):
            yield Name(alias or module.partition(".")[0])
        case code.From(names=names):
            yield from (Name(alias) for _, alias in names if alias != "*")


def _unpacked(target: Expr) -> list[Expr]:
    if isinstance(target, Op) and target.sign in ("Tuple", "?"):
        return [x for part in target.parts for x in _unpacked(part)]
    return [target]


def _callee(node: Expr) -> Expr:
    return node.function if isinstance(node, code.Call) else node


def _label(node: Expr) -> str:
    return found.name if isinstance(found := _callee(node), Name | Attr) else "?"


def _class_names(error: object) -> Iterator[str]:
    if isinstance(error, Instance):
        yield from _class_names(error.of)
    elif isinstance(error, Standard):
        yield error.name.rpartition(".")[2]
    elif isinstance(error, Class):
        yield error.node.name
        yield from (name for base in error.bases for name in _class_names(base))
