"""Findings, as text and as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from resolve_env.model.finding import Finding, Unchecked
from resolve_env.report.style import Pen
from resolve_env.system.files import shown

SCHEMA = 1


def packages_text(packages: Mapping[str, str | None]) -> str:
    return ", ".join(f"{name} {x}" if x else name for name, x in packages.items())


def finding_lines(finding: Finding, pen: Pen) -> list[str]:
    where = f"{pen.paint(str(finding.locations[0]), 'bold')}: " if finding.locations else ""
    severity = pen.paint(finding.severity, finding.severity)
    title = f"{where}{severity}: {pen.paint(finding.summary, 'bold')}"
    return [
        f"{title} {pen.paint(f'[{finding.id}]', 'dim')}",
        *pen.field("packages", packages_text(finding.packages)),
        *pen.field("see also", ", ".join(map(str, finding.locations[1:]))),
        *pen.field("you see", finding.symptom),
        *pen.field("cause", finding.cause),
        *pen.field("evidence", ", ".join((finding.evidence, *finding.sources[:2]))),
        *pen.field("remedy", finding.remedy),
        *Pen(pen.colour).field("fix", finding.fix),
        *pen.field("how sure", finding.basis and f"{finding.confidence}: {finding.basis}"),
    ]


def coverage_lines(checked: Sequence[str], unchecked: Iterable[Unchecked], pen: Pen) -> list[str]:
    gaps = [f"{gap.what}: {gap.why}" for gap in unchecked]
    lines = [pen.line("Checked: ", "; ".join(checked), "bold")] if checked else []
    return [*lines, pen.paint("Not checked:", "bold"), *pen.bullets(gaps)] if gaps else lines


def finding_json(finding: Finding) -> dict[str, Any]:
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
        "locations": [{"file": shown(x.path), "line": x.line or None} for x in finding.locations],
    }


def common_json(findings: Iterable[Finding], unchecked: Iterable[Unchecked]) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "findings": [finding_json(finding) for finding in findings],
        "unchecked": [{"what": gap.what, "why": gap.why} for gap in unchecked],
    }
