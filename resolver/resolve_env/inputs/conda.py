"""conda's environment.yml, and the output of `conda list --export`."""

import re
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.inputs.demands import note_ignores
from resolve_env.inputs.requirements import logical_lines, read_requirements
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.errors import InputError
from resolve_env.model.files import read_text, shown

_SPEC = re.compile(r"(?:\S*::)?(?P<name>[\w.-]+)\s*(?P<rest>[^[]*)(?:\[.*\])?")
_EXPORTED = re.compile(r"[\w.-]+=[^=\s]+=[^=\s]+")
_INDEX_NAMES = {
    **dict.fromkeys(("pytorch", "pytorch-cpu", "pytorch-gpu"), "torch"),
    **dict.fromkeys(("opencv", "py-opencv"), "opencv-python"),
    "matplotlib-base": "matplotlib",
    "torchtriton": "triton",
    "pytables": "tables",
    "msgpack-python": "msgpack",
}


def is_conda_file(path: Path) -> bool:
    if path.suffix in (".yml", ".yaml"):
        return True
    first = next(logical_lines(read_text(path)), None) if path.is_file() else None
    return bool(first and _EXPORTED.fullmatch(first.text))


def read_conda(path: Path, inputs: Inputs) -> None:
    text = read_text(path)
    if path.suffix in (".yml", ".yaml"):
        _read_environment(path, text, inputs)
    else:
        inputs.files.append(path)
        for line in logical_lines(text):
            _add(line.text, Origin(path, line.number), inputs)
    for number, physical in enumerate(text.split("\n"), 1):
        note_ignores(inputs, Origin(path, number), physical)


def _read_environment(path: Path, text: str, inputs: Inputs) -> None:
    import yaml

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = Origin(path, mark.line + 1 if mark else 0)
        raise InputError(f"{where} is not valid YAML: {problem}") from error
    listed = _under(root, "dependencies")
    if listed is None:
        raise InputError(f"{shown(path)} is no conda environment: it has no list of dependencies")
    # pip's lines keep their numbers, so that they can be read as a requirements file.
    for_pip = [""] * (text.count("\n") + 1)
    for node in listed:
        nested = None if isinstance(node.value, str) else _under(node, "pip")
        for entry in [node] if nested is None else nested:
            line = min(entry.start_mark.line, len(for_pip) - 1)
            if not isinstance(entry.value, str):
                raise InputError(f"{Origin(path, line + 1)}: expected a package, or a `pip:` list")
            if nested is None:
                _add(entry.value, Origin(path, line + 1), inputs)
            elif for_pip[line]:
                read_requirements(path, inputs, text="\n" * line + entry.value)
            else:
                for_pip[line] = entry.value.replace("\n", " ")
    read_requirements(path, inputs, text="\n".join(for_pip))


def _under(node: Any, key: str) -> list[Any] | None:
    """The list under a key of a mapping."""
    pairs = node.value if node is not None and node.id == "mapping" else ()
    for name, value in pairs:
        if name.value == key and (value.id == "sequence" or not value.value):
            return list(value.value)
    return None


def _add(text: str, origin: Origin, inputs: Inputs) -> None:
    found = _SPEC.fullmatch(text.strip())
    if not found:
        raise InputError(f"{origin}: {text!r} is not a conda package")
    name, rest = (
        canonicalize_name(found["name"]),
        re.sub(r"(?<=[<>=!,|])\s+|\s+(?=[,|])", "", found["rest"]),
    )
    version, _, build = re.sub(r"(?<=[\w*])=(?!=)", " ", rest).partition(" ")
    if name == "python":
        number = re.fullmatch(r"=*(3\.\d+(?:\.\d+)?)[.*]*", version)
        inputs.python = Version(number[1]) if number else inputs.python
        return
    from_pip = build.startswith("pypi")
    name = name if from_pip else canonicalize_name(_INDEX_NAMES.get(name, name))
    specifier = _specifier(version, exact=bool(build))
    inputs.demands.append(Demand(name, specifier, origin=origin, conda=not from_pip))


def _specifier(version: str, *, exact: bool) -> SpecifierSet:
    """In conda `=1.2` is a prefix, unless a build follows. What PEP 440 cannot say is left open."""
    bare = re.fullmatch(r"(=*)(\d[\w.+]*?)(\.?\*)?", version)
    if bare:
        is_prefix = bare[3] or (bare[1] == "=" and not exact and bare[2].count(".") < 2)
        version = f"=={bare[2]}{'.*' if is_prefix else ''}"
    try:
        return SpecifierSet(version)
    except InvalidSpecifier:
        return SpecifierSet()
