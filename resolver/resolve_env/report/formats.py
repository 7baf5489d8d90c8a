"""A whole report, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from resolve_env.model.results import Report
from resolve_env.model.rule import SEVERITIES
from resolve_env.report.findings import common_json, coverage_lines, finding_lines
from resolve_env.report.style import Pen
from resolve_env.system.text import count


def text_lines(report: Report, verdict: str, pen: Pen) -> Iterator[str]:
    """Yield each finding, then the verdict, then what was and was not checked."""
    for finding in report.findings:
        yield from finding_lines(finding, pen)
        yield ""
    yield pen.paint(verdict, "good" if report.ok else "bold")
    yield from coverage_lines(report.checked, report.unchecked, pen)
    yield pen.line("Knowledge base: ", report.knowledge_date, "bold")


def tally(report: Report) -> str:
    """Return a sentence such as "Found 2 errors, 1 note."."""
    counts = Counter(finding.severity for finding in report.findings)
    found = [count(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
    return f"Found {', '.join(found)}." if found else "No known problems."


def as_json(report: Report) -> dict[str, Any]:
    """Return the JSON of `check`, `audit`, `diagnose` and `verify`."""
    ending = {"checked": list(report.checked), "knowledge_date": report.knowledge_date}
    return common_json(report.findings, report.unchecked) | ending
