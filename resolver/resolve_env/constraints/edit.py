"""Writing our bounds into a tool's own file, and taking them out again."""

import re
from collections.abc import Sequence
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from resolve_env.constraints.bound import MARK, Bound
from resolve_env.constraints.project import Project
from resolve_env.inputs.poetry import BOUNDS_GROUP
from resolve_env.system.errors import InputError
from resolve_env.system.files import parse_toml, shown
from resolve_env.system.text import one_line

_UV_KEY = "constraint-dependencies"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# One entry of a list, of a table or of a requirements file, and then our comment.
_OUR_LINE = re.compile(
    rf"\s*(?:{_QUOTED},?|{_QUOTED}\s*=[^#]+|\{{[^#{{}}]*\}},?|\w[^#]*?)\s*{re.escape(MARK)}.*"
)
# What is left of the tables and the lists that held only our lines.
_EMPTIED = (
    re.compile(rf"^[ \t]*{_UV_KEY}\s*=\s*\[\s*\][ \t]*\n", re.M),
    re.compile(r"(?:^\n)?^\[tool\.uv\]\n(?=\n*\Z|\n+\[)", re.M),
    re.compile(
        rf"(?:^\n)?^\[tool\.poetry\.group\.{BOUNDS_GROUP}\]\noptional = true\n+"
        rf"\[tool\.poetry\.group\.{BOUNDS_GROUP}\.dependencies\]\n(?=\n*\Z|\n+\[)",
        re.M,
    ),
)


def our_lines(text: str) -> dict[int, str]:
    """Return the lines that we wrote, by their numbers."""
    lines = enumerate(text.split("\n"), 1)
    return {number: line.strip() for number, line in lines if _is_ours(line)}


def with_bounds(project: Project, text: str, bounds: Sequence[Bound]) -> str:
    """Return a file's text with these bounds in place of our old ones, and all else as it was."""
    uses_crlf = "\r\n" in text and text.count("\r\n") == text.count("\n")
    before = text.replace("\r\n", "\n") if uses_crlf else text
    users = "".join(line for line in re.findall(r".*\n|.+", before) if not _is_ours(line))
    if project.tool == "pip":
        ours = "".join(f"{bound}  {_comment(bound)}\n" for bound in bounds)
        after = (users if users.endswith("\n") or not users else f"{users}\n") + ours
    elif bounds:
        after = _added_to_toml(project, users, bounds)
    else:
        after = users
        for pattern in _EMPTIED:
            after = pattern.sub("", after)
    # A formatter may have laid our lines out otherwise, which is no reason to write them again.
    if sorted(map(_bare, our_lines(after).values())) == sorted(
        map(_bare, our_lines(text).values())
    ):
        return text
    if project.tool != "pip":
        _make_sure_nothing_is_lost(project, users, after)
    return after.replace("\n", "\r\n") if uses_crlf else after


def _is_ours(line: str) -> bool:
    if MARK not in line:
        return False
    # A list that begins or ends on the line may hold entries of the user's.
    entry = re.sub(_QUOTED, "", line.partition(MARK)[0])
    is_whole = entry.count("[") == entry.count("]") and _UV_KEY not in entry
    return is_whole and bool(_OUR_LINE.fullmatch(line.rstrip()))


def _bare(line: str) -> str:
    return re.sub(r"""[\s'",]""", "", line)


def _comment(bound: Bound) -> str:
    return f"{MARK} {one_line(bound.reason)}"


def _added_to_toml(project: Project, text: str, bounds: Sequence[Bound]) -> str:
    try:
        document = tomlkit.parse(text)
        if project.tool == "uv":
            _add_for_uv(_table(document, "tool", "uv"), bounds)
        elif project.tool == "poetry":
            return _added_for_poetry(text, bounds)
        else:
            path = ("tool", "pixi") if project.file.name == "pyproject.toml" else ()
            table = _table(document, *path, "pypi-dependencies")
            for bound in bounds:
                table.add(bound.name, _commented(_entry(bound, "env-markers"), bound))
    except (TOMLKitError, ValueError) as error:
        raise _cannot_edit(project) from error
    return tomlkit.dumps(document)


def _table(document: Any, *path: str) -> Any:
    for key in path:
        document = document.setdefault(key, tomlkit.table(is_super_table=key != path[-1]))
    return document


def _add_for_uv(table: Any, bounds: Sequence[Bound]) -> None:
    """Put our lines first, so that the user's last entry needs no comma."""
    written = table[_UV_KEY].as_string() if _UV_KEY in table else "[\n]"
    rest = written.removeprefix("[")
    first_line, newline, below = rest.partition("\n")
    ours = "".join(
        f"    {tomlkit.item(str(each)).as_string()},  {_comment(each)}\n" for each in bounds
    )
    if newline and not first_line.partition("#")[0].strip():
        table[_UV_KEY] = tomlkit.value(f"[{first_line}\n{ours}{below}")
    else:
        table[_UV_KEY] = tomlkit.value(f"[\n{ours}    {rest.lstrip()}")


def _added_for_poetry(text: str, bounds: Sequence[Bound]) -> str:
    """Poetry has no constraints, but it solves an optional group without installing it."""
    heading = f"[tool.poetry.group.{BOUNDS_GROUP}.dependencies]\n"
    if heading not in text:
        group = f"[tool.poetry.group.{BOUNDS_GROUP}]\noptional = true\n"
        text = "\n".join((text.removesuffix("\n"), "", group, heading))
    # An entry that named no source would be a second, different demand on the package.
    main = parse_toml(text, "")["tool"]["poetry"].get("dependencies", {})
    tables = {canonicalize_name(key): each for key, each in main.items() if isinstance(each, dict)}
    sources: dict[str, str] = {name: table.get("source", "") for name, table in tables.items()}
    by_name: dict[str, list[Bound]] = {}
    for bound in bounds:
        by_name.setdefault(bound.name, []).append(bound)
    lines = []
    for name, own in by_name.items():
        entries = [_entry(bound, "markers", sources.get(name, "")).as_string() for bound in own]
        value = entries[0] if len(own) == 1 else f"[{', '.join(entries)}]"
        reasons = "; ".join(dict.fromkeys(one_line(bound.reason) for bound in own))
        lines.append(f"{name} = {value}  {MARK} {reasons}\n")
    return text.replace(heading, heading + "".join(lines), 1)


def _entry(bound: Bound, key_for_marker: str, source: str = "") -> Any:
    if not (bound.marker or source):
        return tomlkit.item(bound.specifier)
    entry: InlineTable = tomlkit.inline_table()
    values = {"version": bound.specifier, key_for_marker: bound.marker, "source": str(source)}
    entry.update({key: value for key, value in values.items() if value})
    return entry


def _commented(item: Any, bound: Bound) -> Any:
    item.trivia.comment_ws, item.trivia.comment = "  ", _comment(bound)
    return item


def _make_sure_nothing_is_lost(project: Project, users: str, after: str) -> None:
    """Refuse an edit after which the user's part of the file would say something else."""
    remaining = "\n".join(line for line in after.split("\n") if not _is_ours(line))
    try:
        parse_toml(after, "")
        is_same = _filled(parse_toml(remaining, "")) == _filled(parse_toml(users, ""))
    except InputError as error:
        raise _cannot_edit(project) from error
    if not is_same:
        raise _cannot_edit(project)


def _filled(value: object) -> object:
    """Return a value without its empty tables and lists, and without our group's own setting."""
    if not isinstance(value, dict):
        return value
    inner = {key: _filled(each) for key, each in value.items()}
    if inner.get(BOUNDS_GROUP) == {"optional": True}:
        del inner[BOUNDS_GROUP]
    return {key: each for key, each in inner.items() if each not in ({}, [])}


def _cannot_edit(project: Project) -> InputError:
    problem = (
        f"{shown(project.file)} is laid out so that no line can safely be added, and is unchanged"
    )
    return InputError(problem, "write the tool's tables with headings, and not inline")
