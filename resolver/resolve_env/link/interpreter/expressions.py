"""The values of expressions."""

import builtins

from packaging.version import Version

from resolve_env.link.interpreter.classes import member
from resolve_env.link.interpreter.lazy import LazyModules
from resolve_env.link.interpreter.library import VersionInfo
from resolve_env.link.interpreter.operators import operate, part_of
from resolve_env.link.interpreter.run import Frame, kinds_of
from resolve_env.link.interpreter.values import (
    ABSENT,
    SOMETHING,
    UNKNOWN,
    Bound,
    Class,
    Function,
    Instance,
    Module,
    Standard,
    truth,
)
from resolve_env.link.summary.code import Attr, Call, Comprehension, Const, Expr, Name, Op

MOST_TURNS = 64
_BUILTINS = frozenset(dir(builtins)) - {"__name__", "__package__"}
_NEVER_RAISE = ("JoinedStr", "Tuple", "Not", "Is", "IsNot")
_NAME_ERROR = frozenset({"NameError"})
# From here on, annotations are evaluated only when asked for (PEP 649).
_LAZY_ANNOTATIONS = (3, 14)


class Evaluator(LazyModules):
    def evaluate(self, node: Expr, frame: Frame) -> object:
        if isinstance(node, Name):
            return self.lookup(node.name, frame)
        if isinstance(node, Const):
            return node.value
        if isinstance(node, Attr):
            value = self.member_of(self.evaluate(node.base, frame), node.name, frame, node.line)
        elif isinstance(node, Call):
            value = self.call(node, frame)
        elif isinstance(node, Op):
            value = self._operate(node, frame)
            if node.sign in _NEVER_RAISE:
                return value
        else:
            value = self._comprehend(node, frame)
        frame.run.doubts += value is UNKNOWN
        return value

    def lookup(self, name: str, frame: Frame) -> object:
        scope: Frame | None = frame
        module = frame.module
        while scope:
            module = scope.module
            if name in scope.names:
                return UNKNOWN if name in module.volatile else self.forced(scope.names, name, frame)
            scope = scope.outer
        if name == "__name__":
            return "__main__" if module.name in self.scripts else module.name
        if name == "__package__":
            return module.absolute(1, "")
        if name in _BUILTINS:
            return Standard(f"builtins.{name}")
        unbound = not (module.stars or module.open or name in module.volatile)
        if unbound and name.isupper() and frame.run.catches(_NAME_ERROR):
            frame.run.throw(kinds_of("NameError"))
        found = self.bound(module, name, frame)
        frame.run.doubts += found is UNKNOWN or found is ABSENT
        return UNKNOWN if found is ABSENT else found

    def member_of(self, value: object, name: str, frame: Frame, line: int) -> object:
        if isinstance(value, Module):
            found = self.attribute(value, name, frame)
            if found is ABSENT:
                self.miss(frame, line, value.owner, value.name, name=name, how="attribute")
            return UNKNOWN if found is ABSENT else found
        match value:
            case Standard(dotted):
                return self.standard(f"{dotted}.{name}")
            case Instance(of, parts):
                return parts.get(name) or _method(value, member(of, name))
            case Bound(instance, Class() as of):
                return _method(instance, member(of, name, inherited=True))
            case Class():
                # Constants on a class are often changed later, by code that is not followed.
                found = member(value, name)
                return found if isinstance(found, Class | Function) else UNKNOWN
            case Version():
                return part_of(value, name)
            case VersionInfo():
                return value._asdict().get(name, UNKNOWN)
            case str() | tuple() | dict():
                return Bound(value, name)
        return SOMETHING if value is SOMETHING and name in ("loader", "origin") else UNKNOWN

    def assign(self, target: Expr, value: object, frame: Frame) -> None:
        match target:
            case Name(name):
                frame.names[name] = value
            case Attr(base, name):
                holder = self.evaluate(base, frame)
                if isinstance(holder, Module | Class):
                    holder.names[name] = UNKNOWN
                elif isinstance(holder, Instance):
                    holder.parts.pop(name, None)
                    holder.parts |= {name: value} if isinstance(value, Instance) else {}
            case Op("Subscript" | "Slice", [base, index, *_]):
                self._store(base, self.evaluate(index, frame), value, frame)
            case Op(sign, parts):
                fits = sign == "Tuple" and isinstance(value, tuple) and len(value) == len(parts)
                for at, part in enumerate(parts):
                    self.assign(part, value[at] if fits else UNKNOWN, frame)  # type: ignore[index]

    def grow(self, name: str, more: object, frame: Frame) -> None:
        """A container is changed in place, in whichever scope holds it."""
        scope: Frame | None = frame
        while scope and name not in scope.names:
            scope = scope.outer
        if scope and not isinstance(old := scope.names[name], Module | Instance | Standard):
            scope.names[name] = operate("Add", [old, more])

    def _store(self, base: Expr, key: object, value: object, frame: Frame) -> None:
        holder = self.evaluate(base, frame)
        if holder == Standard("sys.modules") and isinstance(key, str):
            if key == frame.module.name:
                frame.module.stand_in = value
            # A bare object under a top-level name is there to block that import for a moment.
            elif not self.world.find(key) and (
                "." in key or frame.module.is_own or isinstance(value, Module)
            ):
                self.modules[key] = Module(key)
        elif holder == Standard("os.environ") and isinstance(key, str):
            self.set_variables |= {key}
        elif isinstance(base, Name):
            self.grow(base.name, UNKNOWN, frame)

    def _operate(self, node: Op, frame: Frame) -> object:
        match node.sign, node.parts:
            case "And" | "Or", parts:
                return self._either(parts, node.sign == "Or", frame)
            case "Not", [part]:
                holds = truth(self.evaluate(part, frame))
                return UNKNOWN if holds is None else not holds
            case "IfExp", [test, first, second]:
                holds = truth(self.evaluate(test, frame))
                return (
                    UNKNOWN if holds is None else self.evaluate(first if holds else second, frame)
                )
            case "NamedExpr", [target, part]:
                self.assign(target, value := self.evaluate(part, frame), frame)
                return value
            case "grow", [Name(name), part]:
                self.grow(name, self.evaluate(part, frame), frame)
                return None
            case "annotation", _ if self.world.python >= _LAZY_ANNOTATIONS:
                return None
        values = [self.evaluate(part, frame) for part in node.parts]
        if node.sign in ("In", "NotIn") and values[1] == Standard("os.environ"):
            unset = isinstance(values[0], str) and values[0] not in self.set_variables
            return node.sign == "NotIn" if unset else UNKNOWN
        return operate(node.sign, values)

    def _either(self, parts: list[Expr], decides: bool, frame: Frame) -> object:
        value: object = UNKNOWN
        for part in parts:
            holds = truth(value := self.evaluate(part, frame))
            if holds is None or holds == decides:
                return value if holds is not None or part is parts[-1] else UNKNOWN
        return value

    def _comprehend(self, node: Comprehension, frame: Frame) -> object:
        over = self.evaluate(node.over, frame)
        if not isinstance(over, tuple | dict) or len(over) > MOST_TURNS:
            return UNKNOWN
        inner, items = Frame(frame.module, {}, frame.run, frame), []
        for item in over:
            self.assign(node.target, item, inner)
            items.append(self.evaluate(node.element, inner))
        if node.pairs:
            return operate("Dict", [x for pair in items if isinstance(pair, tuple) for x in pair])
        return tuple(items)


def _method(instance: object, found: object) -> object:
    return Bound(instance, found) if isinstance(found, Function) else UNKNOWN
