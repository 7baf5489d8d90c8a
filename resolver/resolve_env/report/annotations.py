"""A report in the formats that code hosts show beside a file: SARIF, and GitHub's commands."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from resolve_env.model.copies import replace
from resolve_env.model.demand import Origin
from resolve_env.model.finding import Finding
from resolve_env.model.results import Report
from resolve_env.report.findings import packages_text
from resolve_env.report.formats import as_json, text_lines
from resolve_env.report.style import Pen
from resolve_env.system.text import one_line

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# SARIF reads brackets as links, and braces as placeholders.
_SARIF_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}", "\\": "\\\\"})
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_GITHUB_LONGEST_TEXT = 1024
_GITHUB_MOST_LOCATIONS = 10


@dataclass(frozen=True)
class Repository:
    """Where the annotated files are."""

    root: Path
    anchor: Path
    """The file that a finding with no line of its own points at."""

    def places(self, finding: Finding) -> list[tuple[str, int]]:
        """Return a finding's files, from the root, and their lines. There is always one."""
        places = []
        for origin in finding.locations or [Origin(self.anchor)]:
            path = origin.path.resolve()
            if path.is_relative_to(self.root):
                path = path.relative_to(self.root)
            places.append((path.as_posix(), origin.line or 1))
        return places


def github_lines(report: Report, verdict: str, repository: Repository) -> Iterator[str]:
    """Yield a workflow command for each finding, and then the report's closing lines."""
    for finding in report.findings:
        file, line = repository.places(finding)[0]
        properties = f"file={_escape(file, ':,')},line={line},title={_escape(finding.id, ':,')}"
        yield f"::{_GITHUB_LEVELS[finding.severity]} {properties}::{_escape(_message(finding))}"
    for text in text_lines(replace(report, findings=()), verdict, Pen()):
        # The runner finds its older `##[command]` form anywhere in a line.
        yield text.replace("##[", "## [")


def as_sarif(report: Report, version: str, repository: Repository) -> dict[str, Any]:
    """Return a SARIF 2.1.0 log. `version` is that of this tool."""
    first_of_each_id = {finding.id: finding for finding in reversed(report.findings)}
    rules = [_sarif_rule(finding) for finding in first_of_each_id.values()]
    whole = as_json(report)
    run = {
        "tool": {"driver": {"name": "resolve-env", "version": version, "rules": rules}},
        "results": [_sarif_result(finding, repository) for finding in report.findings],
        "properties": {key: whole[key] for key in ("unchecked", "checked", "knowledge_date")},
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _sarif_rule(finding: Finding) -> dict[str, Any]:
    rule = {
        "id": finding.id,
        "shortDescription": {"text": finding.summary[:_GITHUB_LONGEST_TEXT]},
        "fullDescription": {"text": (finding.cause or finding.summary)[:_GITHUB_LONGEST_TEXT]},
        "help": {"text": finding.remedy},
    }
    if links := [source for source in finding.sources if source.startswith("https://")]:
        rule["helpUri"] = links[0]
    return rule


def _sarif_result(finding: Finding, repository: Repository) -> dict[str, Any]:
    locations = [
        {
            "physicalLocation": {
                "artifactLocation": {"uri": quote(file, errors="surrogateescape")},
                "region": {"startLine": line},
            }
        }
        for file, line in repository.places(finding)[:_GITHUB_MOST_LOCATIONS]
    ]
    return {
        "ruleId": finding.id,
        "level": finding.severity,
        "message": {"text": _message(finding).translate(_SARIF_ESCAPES)},
        "locations": locations,
    }


def _message(finding: Finding) -> str:
    lines = [
        f"{finding.summary} ({packages_text(finding.packages)})",
        f"You see: {finding.symptom}" if finding.symptom else "",
        finding.cause,
        f"Evidence: {', '.join((finding.evidence, *finding.sources[:1]))}",
        finding.remedy,
        f"Fix: {finding.fix}" if finding.fix else "",
    ]
    return "\n".join(one_line(line) for line in lines if line)


def _escape(text: str, also: str = "") -> str:
    """Percent-encode what would end a workflow command, and these other characters."""
    special = f"%\r\n{also}"
    return "".join(f"%{ord(char):02X}" if char in special else char for char in text)
