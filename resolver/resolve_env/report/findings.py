"""Findings, and what was and was not checked, as text and as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.report.style import Pen
from resolve_env.system.files import shown

SCHEMA = 1
"""The version of every command's JSON. Keys may be added without a new version."""


def packages_text(packages: Mapping[str, str | None]) -> str:
    """Return words such as "torch 2.2.2, numpy"."""
    return ", ".join(f"{name} {version}" if version else name for name, version in packages.items())


def finding_lines(finding: Finding, pen: Pen) -> list[str]:
    """Return one finding in full."""
    where = f"{pen.paint(str(finding.locations[0]), 'bold')}: " if finding.locations else ""
    severity = pen.paint(finding.severity, finding.severity)
    title = f"{where}{severity}: {pen.paint(finding.summary, 'bold')}"
    unwrapped = replace(pen, width=0)  # A command must stay on one line, to be pasted.
    return [
        f"{title} {pen.paint(f'[{finding.id}]', 'dim')}",
        *pen.field("packages", packages_text(finding.packages)),
        *pen.field("see also", ", ".join(map(str, finding.locations[1:]))),
        *pen.field("you see", finding.symptom),
        *pen.field("cause", finding.cause),
        *pen.field("evidence", ", ".join((finding.evidence, *finding.sources[:2]))),
        *pen.field("remedy", finding.remedy),
        *unwrapped.field("fix", finding.fix),
        *pen.field("how sure", f"{finding.confidence}: {finding.basis}" if finding.basis else ""),
    ]


def note_line(finding: Finding, pen: Pen) -> str:
    """Return a note on one line."""
    place = str(finding.locations[0]) if finding.locations else ""
    parts = filter(None, (place, packages_text(finding.packages), finding.summary))
    return pen.line("note: ", f"{': '.join(parts)} [{finding.id}]", "note")


def coverage_lines(checked: Sequence[str], unchecked: Sequence[Unchecked], pen: Pen) -> list[str]:
    """Return the closing lines that say what was checked, and what was not."""
    lines = [pen.line("Checked: ", "; ".join(checked), "bold")] if checked else []
    if unchecked:
        lines += pen.section("Not checked:", [f"{gap.what}: {gap.why}" for gap in unchecked])
    return lines


def common_json(findings: Iterable[Finding], unchecked: Iterable[Unchecked]) -> dict[str, Any]:
    """Return the keys that the JSON of every judging command begins with."""
    return {
        "schema": SCHEMA,
        "findings": [_finding_json(finding) for finding in findings],
        "unchecked": [{"what": gap.what, "why": gap.why} for gap in unchecked],
    }


def _finding_json(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.id,
        "severity": finding.severity,
        "packages": dict(finding.packages),
        "summary": finding.summary,
        "symptom": finding.symptom,
        "cause": finding.cause,
        "remedy": finding.remedy,
        "fix": finding.fix,
        "confidence": finding.confidence,
        "evidence": finding.evidence,
        "sources": list(finding.sources),
        "locations": [
            {"file": shown(origin.path), "line": origin.line or None}
            | ({"cell": origin.cell} if origin.cell else {})
            for origin in finding.locations
        ],
    }
