"""The entry point, and the one place where errors become exit statuses."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from resolve_env.cli import console
from resolve_env.cli.arguments import parse
from resolve_env.system.errors import IncompleteError, InputError, ResolveEnvError

BAD_INPUT, INCOMPLETE, INTERRUPTED = 2, 3, 130


def main(words: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        given = parse(sys.argv[1:] if words is None else words)
        if given.pop("version", False):
            from importlib.metadata import version

            print(f"resolve-env {version('resolve-env')}")
            return 0
        # Each command loads only its own code, since a hook's start-up time is felt.
        status: int = import_module(f"resolve_env.cli.{given.pop('command')}").run(given)
        sys.stdout.flush()
        return status
    except ResolveEnvError as error:
        return _fail(error)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INCOMPLETE
    except OSError as error:
        return _fail(IncompleteError(str(error)))
    except Exception:
        # Python's own status for a crash is 1, which here would mean "findings".
        sys.excepthook(*sys.exc_info())
        return _fail(IncompleteError("this is a fault in resolve-env", "please report it"))


def run() -> NoReturn:
    """The program. Nearly all that it allocates lives until it ends, so little is collected."""
    gc.set_threshold(200_000, 20, 20)
    status = main()
    gc.freeze()
    sys.exit(status)


def _fail(error: ResolveEnvError) -> int:
    console.err(lambda pen: [pen.line("error: ", error.message, "error")])
    if error.hint:
        console.err(lambda pen: [pen.line("hint: ", error.hint, "note")])
    return BAD_INPUT if isinstance(error, InputError) else INCOMPLETE
