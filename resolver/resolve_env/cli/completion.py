"""`resolve-env completion`: a script for the shell, made from the parser itself."""

import argparse

import shtab

from resolve_env.cli import status
from resolve_env.cli.arguments import Invocation, add_flags, build_parser

# By the name that --help gives an argument.
_COMPLETERS = {
    **dict.fromkeys(("FILE", "PATH", "LOG", "LOCK", "LOCK|VENV", "VENV"), shtab.FILE),
    "DIR": shtab.DIRECTORY,
}


def run(invocation: Invocation) -> int:
    """Print the script."""
    parser = build_parser()
    add_flags(parser, "lock")  # That command may be left out.
    _mark_paths(parser)
    shell = invocation.operands["shell"]
    print(shtab.complete(parser, shell))
    if shell == "bash":
        # An input file may stand in the command's place, so offer files where nothing else fits.
        print("complete -o default -F _shtab_resolve_env resolve-env")
    return status.CLEAN


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    """Tell shtab which arguments are paths, in this parser and in those of its commands."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                _mark_paths(inner)
        elif action.metavar in _COMPLETERS:
            action.complete = _COMPLETERS[str(action.metavar)]  # type: ignore[attr-defined]
