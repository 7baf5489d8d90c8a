"""Reports and locks in Markdown, for a pull request. No text in them can become markup."""

import re
from collections.abc import Iterable, Iterator, Sequence

from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.results import LockResult, NoSolutionError, Report
from resolve_env.report.findings import packages_text
from resolve_env.report.locking import headline
from resolve_env.report.review import OTHERS, review
from resolve_env.system.text import one_line

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$!]|^[-+=]|(?<=^\d)[.)]")
# A code host makes a link or a mention of these even if they are escaped.
_START_OF_A_LINK = re.compile(r"[@#]|:(?=[^\s\d])|(?<=www)(?=\.)")
_ZERO_WIDTH_SPACE = "&#8203;"


def report_lines(report: Report, verdict: str) -> Iterator[str]:
    """Yield the answer of `check`, `audit`, `diagnose` or `verify`."""
    yield from _heading(verdict)
    yield from _findings(report.findings)
    yield from _coverage(report.checked, report.unchecked)


def lock_lines(result: LockResult) -> Iterator[str]:
    """Yield what changed in a lock, what is held back, and what is still wrong."""
    yield from _heading(headline(result)[0])
    yield from (f"Target: {_text(str(result.target))}", "")
    relaxed = (f"{change.old} -> {change.name}=={change.new}" for change in result.relaxed)
    yield from _list("Relaxed (the input files are unchanged)", relaxed)
    changes = review(result)
    for title, items in changes.items():
        yield from (_folded if title == OTHERS else _list)(title, items)
    adjusted = (
        f"{each.name} {each.version} is {reason.effect}: {reason.summary} [{reason.rule}]"
        for each in result.adjustments
        for reason in each.reasons
    )
    yield from (_folded if changes else _list)("All that is held back or added", adjusted)
    yield from _findings(result.findings)
    yield from _list("Notes", result.notices)
    yield from _coverage(result.checked, result.unchecked)


def no_solution_lines(error: NoSolutionError) -> Iterator[str]:
    """Yield why no lock is possible."""
    yield from _heading(f"No lock is possible for {error.target}")
    for facts in error.conflicts:
        yield from _list("These cannot all hold" if len(facts) > 1 else "Because", facts)
    changes = (f"{change.old} -> {change.name}=={change.new}" for change in error.changes)
    yield from _list("The smallest change that solves", changes)
    yield from _findings(error.findings)


def _findings(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield from (f"**{finding.severity}**: {_text(finding.summary)} {_code(finding.id)}", "")
        fields = {
            "Where": ", ".join(_code(str(origin)) for origin in finding.locations),
            "Packages": _text(packages_text(finding.packages)),
            "You see": _code(finding.symptom),
            "Cause": _text(finding.cause),
            "Remedy": _text(finding.remedy),
            "Fix": _code(finding.fix),
        }
        yield from (f"- {label}: {value}" for label, value in fields.items() if value)
        yield ""


def _coverage(checked: Sequence[str], unchecked: Sequence[Unchecked]) -> Iterator[str]:
    yield from _folded("Checked", checked)
    yield from _list("Not checked", (f"{gap.what}: {gap.why}" for gap in unchecked))


def _heading(text: str) -> list[str]:
    return [f"### {_text(text)}", ""]


def _list(title: str, items: Iterable[str]) -> list[str]:
    lines = [f"- {_text(item)}" for item in items]
    return [f"**{title}**", "", *lines, ""] if lines else []


def _folded(title: str, items: Iterable[str]) -> list[str]:
    lines = [f"- {_text(item)}" for item in items]
    opening = f"<details><summary>{title} ({len(lines)})</summary>"
    return [opening, "", *lines, "", "</details>", ""] if lines else []


def _text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    return _START_OF_A_LINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", escaped)


def _code(text: str) -> str:
    """Return a code span, fenced by more backticks than the text has in a row."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, space = "`" * (longest + 1), " " * bool(longest)
    return f"{fence}{space}{one_line(text)}{space}{fence}" if text else ""
