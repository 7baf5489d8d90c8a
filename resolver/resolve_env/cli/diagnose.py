"""`resolve-env diagnose`."""

import sys
from typing import IO

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.cli.reporting import print_report
from resolve_env.commands.diagnose import diagnose
from resolve_env.config.load import load_config
from resolve_env.model.copies import replace
from resolve_env.system.errors import InputError

_VERDICTS = {
    "high": "The first answer is very likely the cause.",
    "medium": "The first answer may be the cause; the log does not settle it.",
    "low": "The cause is not known. What is listed shares the error text, and little else.",
    "": "The cause is not known: nothing in this log matches a known breakage.",
}


def run(invocation: Invocation) -> int:
    """Print the causes of a log's error. The status is FINDINGS if one of them is likely."""
    config = load_config("diagnose", invocation.flags)
    name = invocation.operands.get("log", "-")
    # From stdin, the wait may be for the user, or for the program that writes the log.
    with _open_log(name) as stream, console.progress(shown=name != "-"):
        report = diagnose(stream, config)
    confidence = report.findings[0].confidence if report.findings else ""
    is_likely = confidence in ("high", "medium")
    if is_likely and config.settings.format != "json":
        likely = tuple(finding for finding in report.findings if finding.confidence != "low")
        report = replace(report, findings=likely)
    print_report(report, config.settings, _VERDICTS[confidence])
    return status.FINDINGS if is_likely else status.CLEAN


def _open_log(name: str) -> IO[bytes]:
    if name == "-":
        if sys.stdin.isatty():
            console.notice("paste the log, then press Ctrl-D (Ctrl-Z and Enter on Windows)")
        return sys.stdin.buffer
    try:
        return open(name, "rb")
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
