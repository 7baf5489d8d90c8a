"""The Python API. These functions return values and print nothing.

Their keywords are the flags of the command of the same name, with `_` in place of `-`. Each loads
its code when it is called, so that importing the package stays quick.
"""

import io
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from resolve_env.model.results import LockResult, Report
from resolve_env.system.errors import InputError

StrPath = str | os.PathLike[str]
OptionValue = bool | float | StrPath | Sequence[StrPath] | None
"""A switch takes a bool, and a repeatable flag one value or a list. None means not given."""


def lock(*files: StrPath, output: StrPath | None = None, **options: OptionValue) -> LockResult:
    """Write a lock, as `resolve-env lock` does. Raises NoSolutionError if none is possible.

    With `refresh=True`, the file is a lock, and is written again as its record says.
    """
    from resolve_env.commands import lock as command

    flags = _flags("lock", options, inputs=files, output_file=output)
    if not flags.get("refresh"):
        return command.lock(flags)
    paths = command.locks_to_refresh(flags)
    if len(paths) > 1:
        raise InputError(f"there are {len(paths)} locks to refresh", "call lock() once for each")
    return command.refresh(flags, paths[0])


def check(*files: StrPath, **options: OptionValue) -> Report:
    """Judge requirements files and locks, offline."""
    from resolve_env.commands import check as command

    return command.check([Path(file) for file in files], _flags("check", options))


def audit(
    venv: StrPath | None = None, *, lock: StrPath | None = None, **options: OptionValue
) -> Report:
    """Judge an environment: by default, the one that this code runs in."""
    from resolve_env.commands import audit as command
    from resolve_env.config.load import load_config

    flags = _flags("audit", options, venv=venv or sys.executable, lock=lock)
    return command.audit(command.open_environment(load_config("audit", flags)))


def diagnose(
    log: str | BaseException, *, venv: StrPath | None = None, **options: OptionValue
) -> Report:
    """Find the cause of the error in a log's text, or of an exception raised in this process."""
    from traceback import format_exception

    from resolve_env.commands import diagnose as command
    from resolve_env.config.load import load_config

    if isinstance(log, BaseException):
        log = "".join(format_exception(log))
        venv = venv or sys.executable
    config = load_config("diagnose", _flags("diagnose", options, venv=venv))
    return command.diagnose(io.BytesIO(log.encode(errors="replace")), config)


def _flags(command: str, keywords: Mapping[str, object], **parameters: object) -> dict[str, Any]:
    """Return a call's arguments as the command line would give them."""
    from resolve_env.config.schema import OPTIONS, options_of

    declared = options_of(command)
    allowed = {each.name for each in declared if each.option.in_api and not each.option.positional}
    if unknown := keywords.keys() - allowed:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    keys = {each.name: key for key, each in OPTIONS.items()}
    given = (*keywords.items(), *parameters.items())
    return {keys[name]: _as_typed(value) for name, value in given if value not in (None, ())}


def _as_typed(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_as_typed(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
