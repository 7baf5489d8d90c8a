"""Showing what a change to an environment is about, and asking whether to make it."""

import sys
from collections.abc import Iterable

from resolve_env.cli import console
from resolve_env.model.finding import Finding


def print_findings(title: str, findings: Iterable[Finding]) -> None:
    """Print one line for each finding, under a title."""
    lines = [f"{finding.summary} [{finding.id}]" for finding in findings]
    console.print_messages(console.stderr_pen().section(title, lines))


def user_agrees() -> bool:
    """Ask whether to install. Anything but a yes is a no."""
    print("Install? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
