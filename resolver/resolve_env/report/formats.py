"""A whole report, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from resolve_env.model.results import Report
from resolve_env.model.rule import SEVERITIES
from resolve_env.report.findings import common_json, coverage_lines, finding_lines, note_line
from resolve_env.report.style import Pen
from resolve_env.system.text import count


def text_lines(report: Report, verdict: str, pen: Pen, *, verbose: bool = False) -> Iterator[str]:
    """Yield each finding, then the verdict, then what was and was not checked."""
    for finding in report.findings:
        # An answer of `diagnose`, which has a basis, is what the user asked for.
        if finding.is_note and not (verbose or finding.basis):
            yield note_line(finding, pen)
        else:
            yield from finding_lines(finding, pen)
            yield ""
    yield pen.paint(verdict, "good" if report.ok and report.checked else "bold")
    yield from coverage_lines(report.checked, report.unchecked, pen)
    yield pen.line("Knowledge base: ", report.knowledge_date, "bold")


def tally(report: Report, files_not_judged: int = 0, files_judged_in_part: int = 0) -> str:
    """Return a sentence such as "Found 2 errors, 1 note."."""
    counts = Counter(finding.severity for finding in report.findings)
    found = [count(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
    if not (found or report.checked):
        return "Nothing was checked."
    if files_not_judged:
        others = f"found {', '.join(found) or 'no problem'} in the others"
        return f"Could not check {count(files_not_judged, 'file')}; {others}."
    if files_judged_in_part:
        rest = f"found {', '.join(found) or 'no problem'} in the rest"
        return f"Could not check a part of {count(files_judged_in_part, 'file')}; {rest}."
    return f"Found {', '.join(found)}." if found else "No known problems."


def as_json(report: Report) -> dict[str, Any]:
    """Return the JSON of `check`, `audit`, `diagnose` and `verify`."""
    ending = {"checked": list(report.checked), "knowledge_date": report.knowledge_date}
    return common_json(report.findings, report.unchecked) | ending
