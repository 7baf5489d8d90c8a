"""The Python API. These functions print nothing; options have the names of the flags."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from resolve_env.model.results import LockResult, Report

StrPath = str | os.PathLike[str]


class SharedOptions(TypedDict, total=False):
    target: str
    python_version: str
    platform: str
    gpu: str | Sequence[str]
    driver: str
    uses: str | Sequence[str]
    ignore: str | Sequence[str]
    rules: StrPath | Sequence[StrPath]
    no_builtin_rules: bool
    link_check: bool
    source: StrPath | Sequence[StrPath]
    offline: bool


class LockOptions(SharedOptions, total=False):
    venv: StrPath
    constraint: StrPath | Sequence[StrPath]
    extra: str | Sequence[str]
    index_url: str
    exclude_newer: str
    upgrade: bool
    relax: bool
    generate_hashes: bool
    torch_backend: str
    verify: bool
    dry_run: bool


def lock(
    *files: StrPath, output: StrPath | None = None, **options: Unpack[LockOptions]
) -> LockResult:
    """Write a lock, as `resolve-env lock` does. Raises NoSolutionError if none is possible."""
    from resolve_env.commands.lock import lock as run

    return run(_given(LockOptions, options, inputs=files, output_file=output))


def check(*files: StrPath, **options: Unpack[SharedOptions]) -> Report:
    """Judge requirements files and locks, offline."""
    from resolve_env.commands.check import check as run

    return run(_given(SharedOptions, options, inputs=files))


def audit(
    venv: StrPath | None = None, *, lock: StrPath | None = None, **options: Unpack[SharedOptions]
) -> Report:
    """Judge an environment: by default, the one that this code runs in."""
    from resolve_env.commands.audit import audit as run

    return run(_given(SharedOptions, options, venv=venv or sys.executable, lock=lock))


def diagnose(
    log: str | BaseException, *, venv: StrPath | None = None, **options: Unpack[SharedOptions]
) -> Report:
    """Find the cause of the error in a log's text, or of an exception raised in this process."""
    from traceback import format_exception

    from resolve_env.commands.diagnose import diagnose as run

    if isinstance(log, BaseException):
        log, venv = "".join(format_exception(log)), venv or sys.executable
    return run(io.BytesIO(log.encode(errors="replace")), _given(SharedOptions, options, venv=venv))


def _given(known: type, options: Mapping[str, object], **named: object) -> dict[str, Any]:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {**options, **named}.items()
    return {key.replace("_", "-"): _plain(x) for key, x in given if x is not None and x != ()}


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
