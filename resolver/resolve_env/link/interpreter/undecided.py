"""Code that may or may not run. It only adds to what may exist, and proves nothing broken."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from resolve_env.link.interpreter.expressions import assign, evaluate, grow
from resolve_env.link.interpreter.imports import source_of
from resolve_env.link.interpreter.program import Program
from resolve_env.link.interpreter.run import Guard, RaisedError, ReturnedError, Run, UndecidedError
from resolve_env.link.interpreter.values import UNKNOWN, Frame
from resolve_env.link.summary import code
from resolve_env.link.summary.code import Name, Op, Stmt
from resolve_env.link.summary.walk import statements_in_scope, targets_of
from resolve_env.model.copies import replace


def pass_undecided(program: Program, branches: list[list[Stmt]], frame: Frame) -> None:
    """Get past branches of which any may run: whatever they could change becomes unknown.

    Raises UndecidedError if one of them could return.
    """
    frame.run.doubts += 1
    if frame.module.is_own:
        for branch in branches:
            follow_doubtfully(program, partial(program.execute, branch), frame)
    body = [node for branch in branches for node in branch]
    _forget_what_may_change(program, body, frame)
    if any(isinstance(node, code.Return) for node in statements_in_scope(body)):
        raise UndecidedError


def follow_doubtfully(program: Program, work: Callable[[Frame], object], frame: Frame) -> None:
    """Follow the project's code that may never run, and note its broken links as doubtful.

    The names that it binds go into a scope of their own, which is then dropped.
    """
    run = Run(
        deep=True,
        guards=[Guard(guard.catches, doubts=0) for guard in frame.run.guards],
        calls=list(frame.run.calls),
        calls_left=frame.run.calls_left,
    )
    with suppress(RaisedError, ReturnedError, UndecidedError):
        work(Frame(frame.module, {}, run, frame, super=frame.super))
    frame.run.calls_left = run.calls_left
    program.doubtful |= run.misses


def allow_new_names(program: Program, body: list[Stmt], frame: Frame) -> None:
    """Let the names that some code could bind exist. Those that are bound keep their values."""
    for node in statements_in_scope(body):
        for target in targets_of(node):
            if isinstance(target, Name):
                frame.names.setdefault(target.name, UNKNOWN)
        if isinstance(node, code.From):
            _allow_star_import(program, node, frame)


def _forget_what_may_change(program: Program, body: list[Stmt], frame: Frame) -> None:
    """Make unknown each name, attribute and container that some code could bind or change."""
    for node in statements_in_scope(body):
        for target in targets_of(node):
            if isinstance(target, Name):
                frame.names[target.name] = UNKNOWN
            else:
                with suppress(RaisedError, UndecidedError):
                    assign(program, target, UNKNOWN, _unheard(frame))
        match node:
            case code.From():
                _allow_star_import(program, node, frame)
            case code.Assign(value=Op(code.GROW, [Name(name), _])):
                grow(name, UNKNOWN, frame)
            case code.Assign(value=code.Call(Name("setattr"))):
                with suppress(RaisedError, UndecidedError):
                    evaluate(program, node.value, _unheard(frame))
            case code.If(for_typing=True) if frame.outer is None:
                frame.module.for_typing += node.body


def _allow_star_import(program: Program, node: code.From, frame: Frame) -> None:
    if node.is_star:
        source = source_of(program.world, node, frame.module)
        if source not in frame.module.stars:
            frame.module.stars.append(source)


def _unheard(frame: Frame) -> Frame:
    """Return a frame with the same names, in which broken links and doubts count for nothing."""
    return replace(frame, run=Run())
