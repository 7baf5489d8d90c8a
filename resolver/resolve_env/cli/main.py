"""The entry point, and the one place where errors become exit statuses."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from resolve_env.cli import console, status
from resolve_env.cli.arguments import parse
from resolve_env.system.errors import IncompleteError, InputError, ResolveEnvError
from resolve_env.system.signals import Terminated, raise_on_termination


def main(words: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        invocation = parse(sys.argv[1:] if words is None else words)
        for notice in () if invocation.flags.get("quiet") else invocation.notices:
            console.notice(notice)
        # Each command loads only its own code, since a hook's start-up time is felt.
        module = import_module(f"resolve_env.cli.{invocation.command.split()[0]}")
        exit_status: int = module.run(invocation)
        sys.stdout.flush()
        return exit_status
    except ResolveEnvError as error:
        return _fail(error)
    except Terminated as ending:
        return status.KILLED_BY + ending.number
    except KeyboardInterrupt:
        return status.INTERRUPTED
    except BrokenPipeError:
        # Otherwise Python would complain again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return status.INCOMPLETE
    except OSError as error:
        return _fail(IncompleteError(str(error)))
    except Exception:
        # Python's own status for a crash is 1, which here would mean "findings".
        sys.excepthook(*sys.exc_info())
        return _fail(IncompleteError("this is a fault in resolve-env", "please report it"))


def run() -> NoReturn:
    """Run as a program. Nearly all that it allocates lives to the end, so little is collected."""
    gc.set_threshold(200_000, 20, 20)
    raise_on_termination()
    exit_status = main()
    gc.freeze()
    sys.exit(exit_status)


def _fail(error: ResolveEnvError) -> int:
    pen = console.stderr_pen()
    lines = [pen.line("error: ", error.message, "error")]
    if error.hint:
        lines.append(pen.line("hint: ", error.hint, "note"))
    console.print_messages(lines)
    return status.BAD_INPUT if isinstance(error, InputError) else status.INCOMPLETE
