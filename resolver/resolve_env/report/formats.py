"""A report in each output format."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from resolve_env.model.demand import Origin
from resolve_env.model.finding import Finding
from resolve_env.model.results import Report
from resolve_env.model.rule import SEVERITIES
from resolve_env.report.findings import common_json, coverage_lines, finding_lines, packages_text
from resolve_env.report.style import Pen
from resolve_env.system.text import count, one_line

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_GITHUB_TEXT_LIMIT = 1024


def text_lines(report: Report, verdict: str, pen: Pen) -> Iterator[str]:
    for finding in report.findings:
        yield from finding_lines(finding, pen)
        yield ""
    yield pen.paint(verdict, "good" if report.ok else "bold")
    yield from coverage_lines(report.checked, report.unchecked, pen)
    yield pen.line("Knowledge base: ", report.knowledge_date, "bold")


def tally(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    found = ", ".join(
        count(counts[severity], severity) for severity in SEVERITIES if counts[severity]
    )
    return f"Found {found}." if found else "No known problems."


def as_json(report: Report) -> dict[str, Any]:
    ending = {"checked": list(report.checked), "knowledge_date": report.knowledge_date}
    return common_json(report.findings, report.unchecked) | ending


def github_lines(report: Report, verdict: str, root: Path, anchor: Path) -> Iterator[str]:
    """Workflow commands, which GitHub shows as annotations."""
    for finding in report.findings:
        where = next(iter(finding.locations), Origin(anchor))
        properties = {"file": _path(where, root), "line": where.line or 1, "title": finding.id}
        listed = ",".join(f"{key}={_escape(str(x), ':,')}" for key, x in properties.items())
        yield f"::{_GITHUB_LEVELS[finding.severity]} {listed}::{_escape(_message(finding))}"
    ending = text_lines(
        Report((), report.checked, report.unchecked, report.knowledge_date), verdict, Pen()
    )
    # The runner finds its older `##[command]` form anywhere in a line.
    yield from (line.replace("##[", "## [") for line in ending)


def as_sarif(report: Report, version: str, root: Path, anchor: Path) -> dict[str, Any]:
    """`anchor` is the file that findings with no line of their own point at."""
    rules = {finding.id: finding for finding in reversed(report.findings)}
    results = [
        {
            "ruleId": finding.id,
            "level": finding.severity,
            # SARIF reads brackets as links and braces as placeholders.
            "message": {"text": _message(finding).translate(_SARIF_ESCAPES)},
            "locations": [_location(x, root) for x in finding.locations[:10] or [Origin(anchor)]],
        }
        for finding in report.findings
    ]
    driver = {"name": "resolve-env", "version": version, "rules": list(map(_rule, rules.values()))}
    ending = {
        key: value for key, value in as_json(report).items() if key not in ("schema", "findings")
    }
    run = {"tool": {"driver": driver}, "results": results, "properties": ending}
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


_SARIF_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}", "\\": "\\\\"})


def _rule(finding: Finding) -> dict[str, Any]:
    links = [source for source in finding.sources if source.startswith("https://")]
    return {
        "id": finding.id,
        "shortDescription": {"text": finding.summary[:_GITHUB_TEXT_LIMIT]},
        "fullDescription": {"text": (finding.cause or finding.summary)[:_GITHUB_TEXT_LIMIT]},
        "help": {"text": finding.remedy},
        **({"helpUri": links[0]} if links else {}),
    }


def _location(origin: Origin, root: Path) -> dict[str, Any]:
    artifact = {"uri": quote(_path(origin, root), errors="surrogateescape")}
    return {
        "physicalLocation": {
            "artifactLocation": artifact,
            "region": {"startLine": origin.line or 1},
        }
    }


def _path(origin: Origin, root: Path) -> str:
    real = origin.path.resolve()
    return (real.relative_to(root) if real.is_relative_to(root) else real).as_posix()


def _message(finding: Finding) -> str:
    lines = [
        f"{finding.summary} ({packages_text(finding.packages)})",
        finding.symptom and f"You see: {finding.symptom}",
        finding.cause,
        f"Evidence: {', '.join((finding.evidence, *finding.sources[:1]))}",
        finding.remedy,
        finding.fix and f"Fix: {finding.fix}",
    ]
    return "\n".join(one_line(line) for line in lines if line)


def _escape(text: str, more: str = "") -> str:
    return "".join(f"%{ord(x):02X}" if x in f"%\r\n{more}" else x for x in text)
