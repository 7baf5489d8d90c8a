"""What `lock` says of several targets together, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from resolve_env.model.results import FleetRow
from resolve_env.report.style import Pen
from resolve_env.system.text import count


def table_lines(rows: Sequence[FleetRow], pen: Pen, *, verbose: bool) -> Iterator[str]:
    """Yield where the locks differ, and why. Packages that only follow others are counted."""
    if not rows:
        yield pen.paint("The locks have the same pins.", "bold")
        return
    leading = [row for row in rows if row.reasons or row.is_direct]
    shown = rows if verbose or not leading else leading
    cells = [["", *rows[0].versions]]
    cells += [[row.package, *(each or "-" for each in row.versions.values())] for row in shown]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    yield pen.paint("Where the locks differ:", "bold")
    for line in cells:
        yield pen.paint("  " + "  ".join(map(str.ljust, line, widths)).rstrip(), "plain")
    if followers := len(rows) - len(shown):
        yield pen.paint(
            f"  and {count(followers, 'package')} that these bring; -v lists all", "dim"
        )
    if reasons := list(dict.fromkeys(line for row in shown for line in _reason_lines(row))):
        yield from pen.section("Why:", reasons)


def rows_json(rows: Sequence[FleetRow]) -> list[dict[str, Any]]:
    """Return the table as JSON, with every package."""
    return [
        {
            "name": row.package,
            "versions": dict(row.versions),
            "rules": {name: [each.rule for each in why] for name, why in row.reasons.items()},
        }
        for row in rows
    ]


def _reason_lines(row: FleetRow) -> Iterator[str]:
    for reason in dict.fromkeys(each for why in row.reasons.values() for each in why):
        targets = ", ".join(name for name, why in row.reasons.items() if reason in why)
        yield f"{row.package} is {reason.effect} for {targets}: {reason.summary} [{reason.rule}]"
