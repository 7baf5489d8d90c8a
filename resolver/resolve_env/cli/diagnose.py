"""`resolve-env diagnose`."""

import sys
from dataclasses import replace
from typing import Any

from resolve_env.cli import console, reporting
from resolve_env.commands.diagnose import diagnose
from resolve_env.config.load import Options
from resolve_env.system.errors import InputError

_VERDICTS = {
    "high": "The first answer is very likely the cause.",
    "medium": "The first answer may be the cause; the log does not settle it.",
    "low": "The cause is not known. What is listed shares the error text, and little else.",
    "": "The cause is not known: nothing in this log matches a known breakage.",
}


def run(given: dict[str, Any]) -> int:
    name = given.pop("log", "-")
    if name == "-" and sys.stdin.isatty():
        console.notice("paste the log, then press Ctrl-D (Ctrl-Z and Enter on Windows)")
    try:
        stream = sys.stdin.buffer if name == "-" else open(name, "rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    with stream:
        report = diagnose(stream, given)
    options = Options(given)
    best = report.findings[0].confidence if report.findings else ""
    if best != "low" and options.text("format") != "json":
        report = replace(
            report, findings=tuple(x for x in report.findings if x.confidence != "low")
        )
    reporting.show(report, options, _VERDICTS[best])
    return int(best in ("high", "medium"))
