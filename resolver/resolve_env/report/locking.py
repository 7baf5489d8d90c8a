"""What `lock` and `why` say, as text and as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from resolve_env.model.finding import is_learned, without_repeats
from resolve_env.model.lock import Change
from resolve_env.model.results import Adjustment, Explanation, LockResult, NoSolutionError
from resolve_env.report.findings import common_json, coverage_lines, finding_lines, note_line
from resolve_env.report.review import OTHERS, WITH_REASONS, review
from resolve_env.report.style import Pen
from resolve_env.system.files import shown
from resolve_env.system.text import count

_MOST_MOVES = 20


def summary_lines(result: LockResult, pen: Pen, *, verbose: bool = False) -> Iterator[str]:
    """Yield the summary of a lock: what was held back, added or changed, and what is wrong."""
    yield from _opening_lines(result, pen)
    for title, effect in (("Held back:", "held back"), ("Added:", "added")):
        if listed := [each for each in result.adjustments if each.reasons[0].effect == effect]:
            yield pen.paint(title, "bold")
            for adjustment in listed:
                yield from _adjustment_lines(adjustment, pen)
    yield from _changed_lines(result, pen)
    for finding in result.findings:
        if finding.is_note and not verbose:
            yield note_line(finding, pen)
        else:
            yield from finding_lines(finding, pen)
    for notice in result.notices:
        yield pen.line("note: ", notice, "note")
    yield from coverage_lines(result.checked, result.unchecked, pen)


def brief_lines(result: LockResult, pen: Pen) -> Iterator[str]:
    """Yield what must be said of one lock among several. `common_lines` has the rest."""
    yield from _opening_lines(result, pen)
    yield from _changed_lines(result, pen)
    for finding in result.findings:
        if not finding.is_note:
            yield from finding_lines(finding, pen)


def common_lines(results: Sequence[LockResult], pen: Pen) -> Iterator[str]:
    """Yield the notes of several locks, and what was not checked in them, each once."""
    notes = (each for result in results for each in result.findings if each.is_note)
    yield from dict.fromkeys(note_line(note, pen) for note in notes)
    for notice in dict.fromkeys(notice for result in results for notice in result.notices):
        yield pen.line("note: ", notice, "note")
    if results:
        unchecked = without_repeats(gap for result in results for gap in result.unchecked)
        yield from coverage_lines(results[0].checked, unchecked, pen)


def summary_json(result: LockResult) -> dict[str, Any]:
    """Return the JSON of `lock`."""
    return common_json(result.findings, result.unchecked) | {
        "lock": shown(result.path) if result.path else None,
        "changed": result.changed,
        "target": result.target.as_settings(),
        "pins": dict(result.pins),
        "adjustments": [_adjustment_json(adjustment) for adjustment in result.adjustments],
        "changes": _changes_json(result.relaxed),
        "notices": list(result.notices),
        "runs": result.runs,
    }


def no_solution_lines(
    error: NoSolutionError, pen: Pen, what: str = "lock", *, can_relax: bool = True
) -> Iterator[str]:
    """Yield why no lock is possible, and what would make one possible."""
    yield pen.line("error: ", f"no {what} is possible for {error.target}", "error")
    for number, facts in enumerate(error.conflicts):
        if number == 0:
            title = "These cannot all hold:" if len(facts) > 1 else "Because:"
        else:
            title = "Nor can these:" if len(facts) > 1 else "Also:"
        yield from pen.section(title, facts)
    if error.findings:
        remedies = [f"{finding.id}: {finding.remedy}" for finding in error.findings]
        yield from pen.section("What the rules advise:", remedies)
    if error.changes:
        yield from pen.section("The smallest change that solves:", map(_change_text, error.changes))
    if error.changes and can_relax:
        yield pen.line("hint: ", "make that change, or add --relax to lock as if you had", "note")
    if error.findings:
        example = f"--ignore {error.findings[0].id}"
        yield pen.line("hint: ", f"if a rule does not concern this project, add {example}", "note")
    if error.hint:
        yield pen.line("hint: ", error.hint, "note")


def no_solution_json(error: NoSolutionError) -> dict[str, Any]:
    """Return the JSON of `lock` when no lock is possible."""
    return common_json(error.findings, ()) | {
        "lock": None,
        "target": error.target.as_settings(),
        "conflicts": [list(facts) for facts in error.conflicts],
        "changes": _changes_json(error.changes),
    }


def explanation_lines(explanation: Explanation, pen: Pen) -> Iterator[str]:
    """Yield the answer of `why`."""
    title = f"{explanation.name} {explanation.version} is in the lock because:"
    yield from pen.section(title, explanation.needed_by)
    yield from pen.section(explanation.verdict, explanation.facts)
    if explanation.remedies:
        yield from pen.section("What the rules advise:", explanation.remedies)


def _opening_lines(result: LockResult, pen: Pen) -> Iterator[str]:
    yield pen.paint(*headline(result))
    yield pen.line("Target: ", str(result.target), "bold")
    if result.relaxed:
        title = "Relaxed (the input files are unchanged):"
        yield from pen.section(title, map(_change_text, result.relaxed), "warning")


def _changed_lines(result: LockResult, pen: Pen) -> Iterator[str]:
    """Yield the differences from the lock that was there. Those of the user's own all show."""
    sections = review(result)
    if len(sections) > 1:
        yield pen.paint("Changed:", "bold")
    for number, (title, items) in enumerate(sections.items()):
        is_minor = title == OTHERS or (number and title not in WITH_REASONS)
        if is_minor and len(items) > _MOST_MOVES:
            items = [*items[:_MOST_MOVES], f"and {len(items) - _MOST_MOVES} more"]
        if len(sections) == 1:
            yield pen.line("Changed: ", ", ".join(items), "bold")
        elif title in WITH_REASONS:
            yield from (pen.line(f"  {title}: ", item) for item in items)
        else:
            yield pen.line(f"  {title}: ", ", ".join(items))


def headline(result: LockResult) -> tuple[str, str]:
    """Return the first line of a summary, and its style."""
    size = count(len(result.pins), "package")
    if result.failed:
        return "No lock that was tried runs, so none was written", "error"
    if result.path is None:
        return f"Locked {size}", "bold"
    if not result.changed:
        return f"{shown(result.path)} is up to date ({size})", "good"
    if result.written:
        return f"Locked {size} in {shown(result.path)}", "good"
    return f"{shown(result.path)} is out of date, and was not written ({size})", "bold"


def _adjustment_lines(adjustment: Adjustment, pen: Pen) -> Iterator[str]:
    text = f"{adjustment.name} {adjustment.version}"
    if adjustment.instead_of:
        text += f", not {adjustment.instead_of}"
    if adjustment.long_walk_days:
        text += f": a long walk back, of {adjustment.long_walk_days // 30} months"
    yield pen.line("  - ", text)
    for reason in adjustment.reasons:
        # A rule's summary tells of the fault, which this release is free of. A link's has a bound.
        opening = "" if is_learned(reason.rule) else "otherwise: "
        yield pen.line("      ", f"{opening}{reason.summary} [{reason.rule}]")


def _adjustment_json(adjustment: Adjustment) -> dict[str, Any]:
    return {
        "name": adjustment.name,
        "version": adjustment.version,
        "effect": adjustment.reasons[0].effect,
        "instead_of": adjustment.instead_of or None,
        "rules": [reason.rule for reason in adjustment.reasons],
    }


def _change_text(change: Change) -> str:
    where = f"{change.where}: " if change.where else ""
    return f"{where}{change.old} -> {change.name}=={change.new}"


def _changes_json(changes: Iterable[Change]) -> list[dict[str, str]]:
    return [
        {"name": change.name, "old": change.old, "new": str(change.new), "where": change.where}
        for change in changes
    ]
