"""What the `rules` commands print."""

from collections.abc import Iterator, Sequence
from typing import Any

from resolve_env.model.grid import Band, Cell, Grid
from resolve_env.model.rule import SEVERITIES, Rule
from resolve_env.report.style import Pen
from resolve_env.system.text import one_line

_LAST_LINES_OF_OUTPUT = 14
_MARKS = {"error": "X", "warning": "!", "note": "~"}
_LEGEND = "X error   ! warning   ~ note   ? depends on more   . no rule applies"


def list_lines(rules: Sequence[Rule], pen: Pen) -> Iterator[str]:
    """Yield one line for each rule."""
    width = max((len(rule.id) for rule in rules), default=0)
    for rule in rules:
        kind = pen.paint(_kind(rule).ljust(7), rule.severity)
        summary = f"withdrawn: {rule.withdrawn}" if rule.withdrawn else rule.summary
        yield f"{pen.paint(rule.id.ljust(width), 'bold')}  {kind}  {one_line(summary)}"


def rule_lines(rule: Rule, pen: Pen) -> Iterator[str]:
    """Yield one rule in full."""
    yield pen.paint(f"{rule.id}: {rule.summary}", "bold")
    yield from pen.field("severity", rule.severity if rule.when else "advice: no pin fixes it")
    yield from pen.field("status", f"withdrawn: {rule.withdrawn}" if rule.withdrawn else "")
    yield from pen.field("aliases", ", ".join(rule.aliases))
    broken = [*(f"the import of {name}" for name in rule.breaks_import), *rule.breaks]
    yield from pen.field("breaks", ", ".join(broken))
    yield from pen.field("uses", ", ".join(rule.uses))
    for number, when in enumerate(rule.when):
        yield from pen.field("or when" if number else "when", str(when))
    untried = dict.fromkeys(name for when in rule.when for name in when.open_ended)
    yield from pen.field("unknown", ", ".join(f"later releases of {name}" for name in untried))
    if _is_wheels_only(rule):
        yield from pen.field("only for", "the index's wheels, and not conda's builds")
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


def rule_json(rule: Rule) -> dict[str, Any]:
    """Return one rule, for `rules list` and `rules show`."""
    return {
        "id": rule.id,
        "aliases": list(rule.aliases),
        "severity": _kind(rule),
        "packages": list(rule.packages),
        "when": [str(when) for when in rule.when],
        "summary": rule.summary,
        "cause": rule.cause,
        "remedy": rule.remedy,
        "evidence": rule.evidence,
        "uses": list(rule.uses),
        "breaks": list(rule.breaks),
        "breaks_import": list(rule.breaks_import),
        "wheels_only": _is_wheels_only(rule),
        "withdrawn": rule.withdrawn or None,
        "symptoms": list(rule.symptoms),
        "sources": list(rule.sources),
    }


def probed_lines(rule: Rule, status: str, detail: str, output: str, pen: Pen) -> Iterator[str]:
    """Yield what became of a rule's probe, with the end of any output that explains it."""
    style = {"unproven": "error", "skipped": "warning"}.get(status, "good")
    yield pen.line(f"{status:9}", f"{rule.id}: {detail}" if detail else rule.id, style)
    for line in output.splitlines()[-_LAST_LINES_OF_OUTPUT:]:
        yield pen.line("    ", line[:300])


def grid_lines(grid: Grid, pen: Pen) -> Iterator[str]:
    """Yield a grid, its legend, and the rules that it shows."""
    labels = [_band_text(band) for band in grid.rows]
    label_width = max(map(len, (*labels, grid.row_package))) + 2
    firsts = [str(band.first) for band in grid.columns]
    lasts = [str(band.last) for band in grid.columns]
    widths = [max(len(first), len(last)) + 2 for first, last in zip(firsts, lasts, strict=True)]

    yield pen.paint(" " * label_width + f"{grid.column_package}, from and to", "bold")
    for title, versions in (("", firsts), (grid.row_package, lasts)):
        heading = "".join(map(str.ljust, versions, widths))
        yield pen.paint(title.ljust(label_width), "bold") + heading.rstrip()
    rules: dict[str, Rule] = {}
    for label, row in zip(labels, grid.cells, strict=True):
        line = label.ljust(label_width)
        for cell, width in zip(row, widths, strict=True):
            line += pen.paint(*_mark(cell)) + " " * (width - 1)
            rules.update({rule.id: rule for rule in (*cell.broken, *cell.possible)})
        yield line.rstrip()
    yield ""
    yield pen.paint(_LEGEND, "dim")
    yield from list_lines(list(rules.values()), pen)


def _is_wheels_only(rule: Rule) -> bool:
    return any(when.wheels_only for when in rule.when)


def _kind(rule: Rule) -> str:
    return rule.severity if rule.when else "advice"


def _band_text(band: Band) -> str:
    return str(band.first) if band.first == band.last else f"{band.first} to {band.last}"


def _mark(cell: Cell) -> tuple[str, str]:
    """Return the sign for a cell's worst broken rule, and its style."""
    for severity in SEVERITIES:
        if any(rule.severity == severity for rule in cell.broken):
            return _MARKS[severity], severity
    return ("?", "dim") if cell.possible else (".", "good")
