"""Rules, for reading."""

from collections.abc import Iterator, Sequence
from typing import Any

from resolve_env.model.rule import Rule
from resolve_env.report.style import Pen

_LAST_LINES = 14


def list_lines(rules: Sequence[Rule], pen: Pen) -> Iterator[str]:
    width = max((len(rule.id) for rule in rules), default=0)
    for rule in rules:
        kind = pen.paint(f"{rule.severity if rule.when else 'advice':7}", rule.severity)
        yield f"{pen.paint(rule.id.ljust(width), 'bold')}  {kind}  {Pen().line('', rule.summary)}"


def rule_lines(rule: Rule, pen: Pen) -> Iterator[str]:
    yield pen.paint(f"{rule.id}: {rule.summary}", "bold")
    yield from pen.field("severity", rule.severity if rule.when else "advice: no pin fixes it")
    yield from pen.field("uses", ", ".join(rule.uses))
    for number, when in enumerate(rule.when):
        yield from pen.field("or when" if number else "when", str(when))
    for symptom in rule.symptoms:
        yield from pen.field("you see", symptom)
    yield from pen.field("cause", rule.cause)
    yield from pen.field("remedy", rule.remedy)
    yield from pen.field("evidence", rule.evidence)
    for source in rule.sources:
        yield from pen.field("source", source)
    if rule.probe:
        yield from pen.field("fails", " ".join(rule.probe.fails))
        yield from pen.field("passes", " ".join(rule.probe.passes))


def probed_lines(rule: Rule, outcome: str, detail: str, output: str, pen: Pen) -> Iterator[str]:
    style = {"unproven": "error", "skipped": "warning"}.get(outcome, "good")
    yield pen.line(f"{outcome:9}", f"{rule.id}: {detail}" if detail else rule.id, style)
    yield from (pen.line("    ", line[:300]) for line in output.splitlines()[-_LAST_LINES:])


def rule_json(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "severity": rule.severity if rule.when else "advice",
        "packages": list(rule.packages),
        "when": [str(when) for when in rule.when],
        **{key: getattr(rule, key) for key in ("summary", "cause", "remedy", "evidence")},
        **{key: list(getattr(rule, key)) for key in ("uses", "symptoms", "sources")},
    }
