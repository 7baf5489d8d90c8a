"""Reading the `pip install` lines of a Jupyter notebook, as if it were run from the top."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from resolve_env.inputs.demands import note_ignores
from resolve_env.inputs.pip_steps import Lines, PipSteps, Script
from resolve_env.inputs.requirements import physical_lines
from resolve_env.model.demand import Inputs, Origin
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_text, shown

_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|shell|script\s+(?:ba)?sh)\b")
# Such a cell is written to a file or shown, and not run.
_TEXT_CELL = re.compile(r"\s*%%(?:writefile|file|markdown|html|latex|script)\b")
# IPython also takes `pip install` with no sign before it.
_SHELL_LINE = re.compile(r"(?P<indent>[ \t]*)(?:!+|%(?=pip|uv)|(?=pip\s+(?:un)?install\s))")
# The Python that runs the notebook, which is also the one that a bare `%pip` installs for.
_OWN_PYTHON = re.compile(r"\{sys\.executable\}")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def read_notebook(path: Path) -> list[Inputs]:
    """Return what the notebook installs, for each environment that it installs into."""
    text = read_text(path)
    if "pip" not in text:
        return []  # So an empty notebook, or a pointer of Git LFS, blocks no commit.
    try:
        notebook = msgspec.json.decode(text, type=_Notebook)
    except msgspec.DecodeError as error:
        problem = f"{shown(path)} is no notebook of format 4: {error}"
        raise InputError(problem, "open it in Jupyter and save it") from error

    def find_file(name: str) -> Path | None:
        return path.parent / name if os.path.isfile(path.parent / name) else None

    steps = PipSteps(path)
    for lines in _code_cells(path, text, notebook):
        for script in _scripts(lines):
            steps.run(script, {}, find_file)
            for origin, _ in script.lines:
                note_ignores(steps.usual, origin, script.lines[-1][1])
    return steps.environments


def _code_cells(path: Path, text: str, notebook: _Notebook) -> Iterator[Lines]:
    """Yield the lines of each cell that could install, each with its line in the JSON."""
    starts = [found.end() for found in re.finditer(r'"cell_type"\s*:', text)]
    for number, cell in enumerate(notebook.cells, 1):
        source = "".join(cell.source)
        if cell.cell_type != "code" or "pip" not in source:
            continue
        start = starts[number - 1] if len(starts) == len(notebook.cells) else 0
        position = max(text.find('"source"', start), 0)
        lines = []
        for line in physical_lines(source):
            found = text.find(json.dumps(line, ensure_ascii=False)[1:-1], position)
            position = max(found, position)
            origin = Origin(path, text.count("\n", 0, position) + 1, cell=number)
            lines.append((origin, _OWN_PYTHON.sub("python", line)))
        yield lines


def _scripts(lines: Lines) -> Iterator[Script]:
    """Yield the parts of a cell that go to a shell."""
    source = "\n".join(line for _, line in lines)
    if _SHELL_CELL.match(source):
        yield Script(lines)
    elif not _TEXT_CELL.match(source):
        remaining = iter(lines)
        for origin, line in remaining:
            if start := _SHELL_LINE.match(line):
                command = [(origin, line[start.end() :])]
                while command[-1][1].endswith("\\") and (following := next(remaining, None)):
                    command.append(following)
                is_in_a_block = bool(start["indent"]) and bool(re.search(r":\s*(#.*)?\n", source))
                yield Script(command, may_be_skipped=is_in_a_block)
