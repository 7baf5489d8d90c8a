"""Inputs that are Python files or setuptools' own: PEP 723 scripts, setup.py and setup.cfg."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import note_ignores, parse_demand
from resolve_env.inputs.pyproject import Selection
from resolve_env.metadata.core import UNREADABLE, Metadata
from resolve_env.metadata.declared import DECLARING_FILES, declared_metadata
from resolve_env.model.demand import Inputs, Origin
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import parse_toml, read_bytes, read_text, shown
from resolve_env.system.table import Table

_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)["']""")


def read_script(path: Path, inputs: Inputs) -> None:
    lines = re.split(r"\r\n|\r|\n", read_text(path))
    blocks = [
        x for at, line in enumerate(lines) if line == "# /// script" if (x := _block(lines, at))
    ]
    if len(blocks) != 1:
        amount = "more than one" if blocks else "no"
        hint = "it must begin with the line `# /// script` and end with `# ///`"
        raise InputError(f"{shown(path)} has {amount} block of script metadata", hint)
    start, stop = blocks[0]
    toml = "\n" * start + "\n".join(line[2:] for line in lines[start:stop])
    table = Table(parse_toml(toml, shown(path)), shown(path))
    inputs.files.append(path)
    if python := table.parsed("requires-python", SpecifierSet):
        inputs.requires_python.append((python, _origin(path, lines, "requires-python", start)))
    for text in table.texts("dependencies"):
        inputs.demands.append(parse_demand(text, _origin(path, lines, text, start)))
    for at in range(start, stop):
        note_ignores(inputs, Origin(path, at + 1), lines[at][1:])


def read_setup(
    path: Path, inputs: Inputs, selection: Selection, build: Callable[[Path], Metadata] | None
) -> None:
    folder, lines = path.parent, read_text(path).splitlines()
    near = (*folder.glob("*"), *folder.glob("requirements/*"))
    names = {x.relative_to(folder).as_posix(): x for x in near if x.is_file()}
    files = {x: read_bytes(y) for x, y in names.items() if DECLARING_FILES.fullmatch(x)}
    metadata = declared_metadata(files)
    wanted = set(map(canonicalize_name, selection.extras))
    offered = set(map(canonicalize_name, metadata.extras))
    if build and (metadata.remark == UNREADABLE or wanted - offered or selection.all_extras):
        metadata = build(folder)
        offered = set(map(canonicalize_name, metadata.extras))
    if metadata.remark == UNREADABLE:
        hint = "`resolve-env lock --allow-build` runs its build code"
        raise InputError(f"only a build would tell what {shown(path)} needs", hint)
    for extra in sorted(wanted - offered):
        hint = did_you_mean(extra, offered, "if its extras are computed, pass --allow-build")
        raise InputError(f"{shown(path)} has no extra {extra!r}", hint)
    inputs.files += [
        path,
        *(names[x] for x in files if x.endswith((".txt", ".in")) and _is_read(x, lines)),
    ]
    if metadata.requires_python:
        python = Table({"python_requires": metadata.requires_python}, shown(path))
        allowed = python.convert("python_requires", SpecifierSet, metadata.requires_python)
        inputs.requires_python.append((allowed, _origin(path, lines, "python_requires", 0)))
    chosen = offered if selection.all_extras else wanted
    for text in metadata.requires:
        if (found := _EXTRA.search(text)) and canonicalize_name(found[1]) not in chosen:
            continue
        plain = re.sub(rf"\s*(;|\band\b)\s*{_EXTRA.pattern}\s*$", "", text)
        demand = parse_demand(plain, _origin(path, lines, plain.partition(";")[0].strip(), 0))
        inputs.demands.append(replace(demand, project=canonicalize_name(metadata.name)))


def _is_read(name: str, lines: list[str]) -> bool:
    return any(name in line for line in lines)


def _block(lines: list[str], opening: int) -> tuple[int, int] | None:
    """The last closing line in the run of comments ends a block; an unclosed one is ignored."""
    stop = None
    for at in range(opening + 1, len(lines)):
        if lines[at] != "#" and not lines[at].startswith("# "):
            break
        stop = at if lines[at] == "# ///" else stop
    return (opening + 1, stop) if stop else None


def _origin(path: Path, lines: list[str], text: str, start: int) -> Origin:
    whole = re.compile(rf"(?<![\w-]){re.escape(text)}(?![\w.-])")
    found = (at + 1 for at in range(start, len(lines)) if whole.search(lines[at]))
    return Origin(path, next(found, 0))
