"""Inputs that are Python files or setuptools' own: PEP 723 scripts, setup.py and setup.cfg."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import note_ignores, parse_demand
from resolve_env.inputs.requirements import physical_lines
from resolve_env.inputs.selection import Selection
from resolve_env.inputs.tool_tables import ToolTables
from resolve_env.inputs.uv_workspace import PYPROJECT, UvProject
from resolve_env.metadata.core import UNREADABLE, Metadata
from resolve_env.metadata.declared import DECLARING_FILES, declared_metadata
from resolve_env.model.copies import replace
from resolve_env.model.demand import Inputs, Origin
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import parse_toml, read_bytes, read_text, shown
from resolve_env.system.table import Table

_EXTRA_TEST = re.compile(r"""extra\s*==\s*["'](?P<extra>[^"']+)["']""")
_FINAL_EXTRA_TEST = re.compile(rf"\s*(;|\band\b)\s*{_EXTRA_TEST.pattern}\s*$")


def read_script(path: Path, inputs: Inputs) -> None:
    """Add what a script's `# /// script` block asks for to `inputs`."""
    lines = physical_lines(read_text(path))
    block = _only_block(path, lines)
    # Blank lines stand in for what is above the block, so that errors give the file's own lines.
    padding = "\n" * block.start
    toml = padding + "\n".join(lines[index][len("# ") :] for index in block)
    table = Table(parse_toml(toml, shown(path)), shown(path))
    inputs.files.append(path)
    if python := table.parsed("requires-python", SpecifierSet):
        origin = _find_origin(path, lines, "requires-python", block.start)
        inputs.requires_python.append((python, origin))
    demands = [
        parse_demand(text, _find_origin(path, lines, text, block.start))
        for text in table.texts("dependencies")
    ]
    tools = ToolTables(UvProject(path, table), inputs)
    inputs.demands += tools.finish(tools.route(demands))
    for index in block:
        note_ignores(inputs, Origin(path, index + 1), lines[index].removeprefix("#"))


def read_setup(
    path: Path, inputs: Inputs, selection: Selection, build: Callable[[Path], Metadata] | None
) -> None:
    """Add what the project in this file's folder needs to `inputs`.

    Its code is run only through `build`, and only where reading it may not tell everything.
    """
    lines = read_text(path).splitlines()
    files = _declaring_files(path.parent)
    metadata = _project_metadata(path, files, selection, build)
    extras = _chosen_extras(path, metadata, selection)
    inputs.files.append(path)
    for name in files:
        if name.endswith((".txt", ".in")) and any(name in line for line in lines):
            inputs.files.append(path.parent / name)
    if metadata.requires_python:
        table = Table({"python_requires": metadata.requires_python}, shown(path))
        python = table.convert("python_requires", SpecifierSet, metadata.requires_python)
        inputs.requires_python.append((python, _find_origin(path, lines, "python_requires")))
    pyproject = path.with_name(PYPROJECT)
    tools = ToolTables(UvProject.read(pyproject), inputs) if os.path.isfile(pyproject) else None
    demands = []
    for text in metadata.requires:
        extra_test = _EXTRA_TEST.search(text)
        extra = canonicalize_name(extra_test["extra"]) if extra_test else ""
        if extra and extra not in extras:
            continue
        requirement = _FINAL_EXTRA_TEST.sub("", text)
        without_marker = requirement.partition(";")[0].strip()
        demand = parse_demand(requirement, _find_origin(path, lines, without_marker))
        demand = replace(demand, project=canonicalize_name(metadata.name))
        demands += tools.route([demand], extra=extra) if tools else [demand]
    inputs.demands += tools.finish(demands) if tools else demands


def _only_block(path: Path, lines: list[str]) -> range:
    """Return the indexes of the lines inside a script's one block. An unclosed one is ignored."""
    blocks = []
    for index, line in enumerate(lines):
        if line == "# /// script":
            end = _end_of_block(lines, index)
            if end is not None:
                blocks.append(range(index + 1, end))
    if len(blocks) != 1:
        amount = "more than one" if blocks else "no"
        hint = "it must begin with the line `# /// script` and end with `# ///`"
        raise InputError(f"{shown(path)} has {amount} block of script metadata", hint)
    return blocks[0]


def _end_of_block(lines: list[str], opening: int) -> int | None:
    """Return the index of the last closing line in the run of comments after an opening one."""
    end = None
    for index in range(opening + 1, len(lines)):
        line = lines[index]
        if line != "#" and not line.startswith("# "):
            break
        if line == "# ///":
            end = index
    return end


def _declaring_files(folder: Path) -> dict[str, bytes]:
    """Read the files that may declare a project's dependencies, by their paths in its folder."""
    files = {}
    patterns = ("*", "*/*requirements*", "requirements/*")
    for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and DECLARING_FILES.fullmatch(name):
            files[name] = read_bytes(path)
    return files


def _project_metadata(
    path: Path,
    files: dict[str, bytes],
    selection: Selection,
    build: Callable[[Path], Metadata] | None,
) -> Metadata:
    metadata = declared_metadata(files)
    may_lack_extras = selection.all_extras or _missing_extras(metadata, selection)
    if build and (metadata.remark == UNREADABLE or may_lack_extras):
        metadata = build(path.parent)
    if metadata.remark == UNREADABLE:
        hint = "`resolve-env lock --allow-build` runs its build code"
        raise InputError(f"only a build would tell what {shown(path)} needs", hint)
    return metadata


def _chosen_extras(path: Path, metadata: Metadata, selection: Selection) -> set[str]:
    offered: set[str] = set(map(canonicalize_name, metadata.extras))
    if missing := _missing_extras(metadata, selection):
        extra = min(missing)
        hint = did_you_mean(extra, offered, "if its extras are computed, pass --allow-build")
        raise InputError(f"{shown(path)} has no extra {extra!r}", hint)
    return offered if selection.all_extras else set(map(canonicalize_name, selection.extras))


def _missing_extras(metadata: Metadata, selection: Selection) -> set[str]:
    wanted: set[str] = set(map(canonicalize_name, selection.extras))
    return wanted.difference(map(canonicalize_name, metadata.extras))


def _find_origin(path: Path, lines: list[str], text: str, start: int = 0) -> Origin:
    """Return the first line, from the index `start` on, that holds this text as a whole."""
    whole_text = re.compile(rf"(?<![\w-]){re.escape(text)}(?![\w.-])")
    for index in range(start, len(lines)):
        if whole_text.search(lines[index]):
            return Origin(path, index + 1)
    return Origin(path)
