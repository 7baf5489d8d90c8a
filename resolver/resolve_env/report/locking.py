"""What `lock` and `why` say."""

from collections.abc import Iterable, Iterator
from typing import Any

from resolve_env.model.lock import Change
from resolve_env.model.results import Adjustment, Explanation, LockResult, NoSolutionError
from resolve_env.report.findings import common_json, coverage_lines, finding_lines, packages_text
from resolve_env.report.style import Pen
from resolve_env.system.files import shown
from resolve_env.system.text import count

_MOST_MOVES = 20


def summary_lines(result: LockResult, pen: Pen) -> Iterator[str]:
    yield pen.paint(
        _headline(result),
        "error" if result.failed else "good" if result.written or not result.changed else "bold",
    )
    yield pen.line("Target: ", str(result.target), "bold")
    if result.relaxed:
        yield pen.paint("Relaxed (the input files are unchanged):", "warning")
        yield from pen.bullets(_change_texts(result.relaxed))
    for title, effect in (("Held back:", "held back"), ("Added:", "added")):
        if listed := [x for x in result.adjustments if x.reasons[0].effect == effect]:
            yield pen.paint(title, "bold")
            for adjustment in listed:
                yield from _adjustment_lines(adjustment, pen)
    if moves := list(_moves(result)):
        more = [f"and {len(moves) - _MOST_MOVES} more"] if len(moves) > _MOST_MOVES else []
        yield pen.line("Changed: ", ", ".join([*moves[:_MOST_MOVES], *more]), "bold")
    for finding in result.findings:
        if finding.severity == "note":
            where = packages_text(finding.packages) or ", ".join(map(str, finding.locations[:1]))
            text = f"{where}: {finding.summary} [{finding.id}]"
            yield pen.line("note: ", text, "note")
        else:
            yield from finding_lines(finding, pen)
    yield from (pen.line("note: ", notice, "note") for notice in result.notices)
    yield from coverage_lines(result.checked, result.unchecked, pen)


def summary_json(result: LockResult) -> dict[str, Any]:
    return common_json(result.findings, result.unchecked) | {
        "lock": shown(result.path) if result.path else None,
        "changed": result.changed,
        "target": result.target.as_settings(),
        "pins": dict(result.pins),
        "adjustments": [
            {
                "name": x.name,
                "version": x.version,
                "effect": x.reasons[0].effect,
                "instead_of": x.instead_of or None,
                "rules": [reason.rule for reason in x.reasons],
            }
            for x in result.adjustments
        ],
        "changes": _changes_json(result.relaxed),
        "notices": list(result.notices),
    }


def no_solution_lines(error: NoSolutionError, pen: Pen) -> Iterator[str]:
    yield pen.line("error: ", f"no lock is possible for {error.target}", "error")
    for number, facts in enumerate(error.conflicts):
        alone = "Also:" if number else "Because:"
        together = "Nor can these:" if number else "These cannot all hold:"
        yield pen.paint(together if len(facts) > 1 else alone, "bold")
        yield from pen.bullets(facts)
    if error.findings:
        yield pen.paint("What the rules advise:", "bold")
        yield from pen.bullets(f"{finding.id}: {finding.remedy}" for finding in error.findings)
    if error.changes:
        yield pen.paint("The smallest change that solves:", "bold")
        yield from pen.bullets(_change_texts(error.changes))
        yield pen.line("hint: ", "make that change, or add --relax to lock as if you had", "note")
    if error.hint:
        yield pen.line("hint: ", error.hint, "note")


def no_solution_json(error: NoSolutionError) -> dict[str, Any]:
    return common_json(error.findings, ()) | {
        "lock": None,
        "target": error.target.as_settings(),
        "conflicts": [list(facts) for facts in error.conflicts],
        "changes": _changes_json(error.changes),
    }


def explanation_lines(found: Explanation, pen: Pen) -> Iterator[str]:
    yield pen.paint(f"{found.name} {found.version} is in the lock because:", "bold")
    yield from pen.bullets(found.needed_by)
    yield pen.paint(found.verdict, "bold")
    yield from pen.bullets(found.facts)
    if found.remedies:
        yield pen.paint("What the rules advise:", "bold")
        yield from pen.bullets(found.remedies)


def _headline(result: LockResult) -> str:
    size = count(len(result.pins), "package")
    if result.failed:
        return "No lock that was tried runs, so none was written"
    if result.path is None:
        return f"Locked {size}"
    if not result.changed:
        return f"{shown(result.path)} is up to date ({size})"
    if result.written:
        return f"Locked {size} in {shown(result.path)}"
    return f"{shown(result.path)} is out of date, and was not written ({size})"


def _adjustment_lines(adjustment: Adjustment, pen: Pen) -> Iterator[str]:
    text = f"{adjustment.name} {adjustment.version}"
    text += f", not {adjustment.instead_of}" if adjustment.instead_of else ""
    if days := adjustment.long_walk_days:
        text += f": a long walk back, of {days // 30} months"
    yield pen.line("  - ", text)
    yield from (pen.line("      ", f"{x.summary} [{x.rule}]") for x in adjustment.reasons)


def _moves(result: LockResult) -> Iterator[str]:
    old, new = result.previous, result.pins
    for name in sorted(old.keys() | new.keys()) if old else ():
        if name not in new:
            yield f"-{name}"
        elif name not in old:
            yield f"+{name} {new[name]}"
        elif old[name] != new[name]:
            yield f"{name} {old[name]} -> {new[name]}"


def _change_texts(changes: Iterable[Change]) -> Iterator[str]:
    for change in changes:
        where = f"{change.where}: " if change.where else ""
        yield f"{where}{change.old} -> {change.name}=={change.new}"


def _changes_json(changes: Iterable[Change]) -> list[dict[str, str]]:
    return [{"name": x.name, "old": x.old, "new": str(x.new), "where": x.where} for x in changes]
