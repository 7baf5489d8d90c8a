"""Rules, for reading."""

from collections.abc import Iterator, Sequence
from typing import Any

from resolve_env.model.results import Grid
from resolve_env.model.rule import SEVERITIES, Rule
from resolve_env.report.style import Pen

_LAST_LINES = 14
_MARKS = {"error": "X", "warning": "!", "note": "~"}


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


def grid_lines(grid: Grid, pen: Pen) -> Iterator[str]:
    labels = [first if first == last else f"{first} to {last}" for first, last in grid.rows]
    lead = max(map(len, (*labels, grid.names[0]))) + 2
    widths = [max(map(len, column)) + 2 for column in grid.columns]
    yield pen.paint(" " * lead + f"{grid.names[1]}, from and to", "bold")
    for end, title in enumerate(("", grid.names[0])):
        ends = "".join(x[end].ljust(n) for x, n in zip(grid.columns, widths, strict=True))
        yield pen.paint(title.ljust(lead), "bold") + ends.rstrip()
    for label, row in zip(labels, grid.cells, strict=True):
        marks = (_mark(cell, n, pen) for cell, n in zip(row, widths, strict=True))
        yield (label.ljust(lead) + "".join(marks)).rstrip()
    yield ""
    yield pen.paint("X error   ! warning   ~ note   ? depends on more   . no rule applies", "dim")
    rules = {rule.id: rule for row in grid.cells for cell in row for rule, _ in cell}
    yield from list_lines(list(rules.values()), pen)


def _mark(cell: Sequence[tuple[Rule, bool]], width: int, pen: Pen) -> str:
    certain = {rule.severity for rule, is_certain in cell if is_certain}
    worst = next((severity for severity in SEVERITIES if severity in certain), None)
    mark, style = (_MARKS[worst], worst) if worst else ("?", "dim") if cell else (".", "good")
    return pen.paint(mark, style) + " " * (width - 1)


def rule_json(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "severity": rule.severity if rule.when else "advice",
        "packages": list(rule.packages),
        "when": [str(when) for when in rule.when],
        **{key: getattr(rule, key) for key in ("summary", "cause", "remedy", "evidence")},
        **{key: list(getattr(rule, key)) for key in ("uses", "symptoms", "sources")},
    }
