"""Reading conda's environment.yml, and the output of `conda list --export`."""

import re
from pathlib import Path
from typing import Any, TypeAlias

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.inputs.conda_files import is_yaml
from resolve_env.inputs.demands import (
    CODE_FENCE_HINT,
    MAX_REQUIREMENT_LENGTH,
    excerpt,
    note_all_ignores,
    odd_character_hint,
)
from resolve_env.inputs.requirements import Line, logical_lines, physical_lines, read_lines
from resolve_env.knowledge import Knowledge
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import read_text, shown

# One of PyYAML's nodes. Unlike a loaded value, it knows its line.
_Node: TypeAlias = Any

# conda's form of a requirement, which it calls a match specification.
_MATCH_SPEC = re.compile(
    r"(?:\S*::)?"  # The channel.
    r"(?P<name>\w[\w.-]*)"
    r"(?P<version_and_build>(?: ?[=<>!~]| [\d*(])[\w .*+!<>=~,|()-]*)?"
    r" ?(?:\[(?P<keys>\w+ ?=[^][]*)\])?",  # [version='>=1', build=h0]
    re.A,
)
# One of the keys in brackets, with its value in either kind of quotes or in none.
_KEY_AND_VALUE = re.compile(r"""\b(version|build) ?= ?(?:'([^']*)'|"([^"]*)"|([^, ]*))""")
_SPACE_BESIDE_OPERATOR = re.compile(r"(?<=[<>=!,|]) | (?=[,|=])")
_EQUALS_BEFORE_BUILD = re.compile(r"(?<=[\w*])=(?!=)")
_BOUND = re.compile(r"(?P<operator>[=<>!]*)(?P<number>\d[\w.+!]*?)(?P<star>\.?\*)?")
_SELECTORS = {
    "sel(linux)": "sys_platform == 'linux'",
    "sel(osx)": "sys_platform == 'darwin'",
    "sel(win)": "sys_platform == 'win32'",
    "sel(unix)": "sys_platform != 'win32'",
}
_ONE_PYTHON = re.compile(r"=*(?P<version>3\.\d+(?:\.\d+)?)[.*]*")


def read_conda(path: Path, inputs: Inputs, knowledge: Knowledge) -> None:
    """Add a conda file's packages to `inputs`, under the names that they have on an index."""
    text = "\n".join(physical_lines(read_text(path)))
    if is_yaml(path):
        _read_environment(path, text, inputs, knowledge)
    else:
        inputs.files.append(path)
        for line in logical_lines(text):
            add_conda_package(line.text, Origin(path, line.number), inputs, knowledge)
    note_all_ignores(inputs, path, text)


def _read_environment(path: Path, text: str, inputs: Inputs, knowledge: Knowledge) -> None:
    """Add the packages of an environment.yml: first conda's, then pip's."""
    dependencies = _dependencies(path, _parse_yaml(path, text))
    pip_lines: list[Line] = []
    # An alias is the same node again, and so has nothing to add.
    for node in dict.fromkeys(dependencies):
        if node.id == "scalar":
            add_conda_package(node.value, _origin(path, node), inputs, knowledge)
            continue
        if selected := _selected_package(node):
            marker, package = selected
            add_conda_package(package.value, _origin(path, package), inputs, knowledge, marker)
            continue
        for entry in _pip_entries(path, node):
            number = _origin(path, entry).line
            pip_lines += [Line(number, line.text) for line in logical_lines(entry.value)]
    read_lines(path, pip_lines, inputs)


def _parse_yaml(path: Path, text: str) -> _Node:
    import yaml

    try:
        return yaml.compose(text, yaml.SafeLoader)
    except (RecursionError, ValueError, OverflowError) as error:
        problem = "it is nested too deeply, or holds an impossible number"
        raise InputError(f"{shown(path)} is not valid YAML: {problem}") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        offset = mark.index if mark else getattr(error, "position", 0)
        number = text.count("\n", 0, offset) + 1
        problem = getattr(error, "problem", "it holds a character that is not allowed")
        lines = text.split("\n")
        hint = _yaml_hint(lines[number - 1])
        if not hint and number > 1:
            # The scanner often stumbles on the line after the one at fault.
            hint = _yaml_hint(lines[number - 2])
        raise InputError(f"{Origin(path, number)} is not valid YAML: {problem}", hint) from error


def _yaml_hint(line: str) -> str:
    if line.startswith("```"):
        return CODE_FENCE_HINT
    if re.match(r" *\t", line):
        return "indent with spaces, not tabs"
    if re.match(r" *-\w", line):
        return "put a space after the dash"
    return odd_character_hint(line.partition("#")[0])


def _dependencies(path: Path, root: _Node) -> list[_Node]:
    """Return the items under `dependencies:`, and refuse a file that has them anywhere else."""
    entries = []
    if root is not None and root.id == "mapping":
        entries = [(key, value) for key, value in root.value if key.id == "scalar"]
    lists = [(key, value) for key, value in entries if key.value == "dependencies"]
    if len(lists) > 1:
        second_key, _ = lists[1]
        problem = "there is a second list of dependencies"
        raise InputError(f"{_origin(path, second_key)}: {problem}", "join the two")
    if not lists:
        for key, _ in entries:
            if hint := did_you_mean(key.value, ["dependencies"]):
                raise InputError(f"{_origin(path, key)}: {key.value!r} is not a key of conda", hint)
        raise InputError(f"{shown(path)} is no conda environment: it has no list of dependencies")
    for key, _ in entries:
        if key.value == "pip":
            problem = "conda does not read a `pip:` list here"
            hint = "write it as `- pip:` among the dependencies"
            raise InputError(f"{_origin(path, key)}: {problem}", hint)
    _, dependencies = lists[0]
    return _list_items(path, dependencies)


def _selected_package(node: _Node) -> tuple[Marker, _Node] | None:
    """Return the marker and the package of mamba's `sel(linux): package`, if the node is one."""
    if node.id != "mapping" or len(node.value) != 1:
        return None
    key, package = node.value[0]
    if key.id == package.id == "scalar" and key.value in _SELECTORS:
        return Marker(_SELECTORS[key.value]), package
    return None


def _pip_entries(path: Path, node: _Node) -> list[_Node]:
    """Return the items of a `pip:` list, which is all that may stand in place of a package."""
    problem = "expected a package, or a `pip:` list"
    if node.id != "mapping" or [key.value for key, _ in node.value] != ["pip"]:
        raise InputError(f"{_origin(path, node)}: {problem}")
    _, pip_list = node.value[0]
    entries = _list_items(path, pip_list)
    for entry in entries:
        if entry.id != "scalar":
            raise InputError(f"{_origin(path, entry)}: {problem}")
    return entries


def _list_items(path: Path, node: _Node) -> list[_Node]:
    """Return a list's items that are not blank. A key with nothing under it is an empty list."""
    if node.id != "sequence" and node.value:
        hint = "begin each package's line with a dash and a space"
        raise InputError(f"{_origin(path, node)}: expected a list of packages", hint)
    return [item for item in node.value if item.value != ""]


def _origin(path: Path, node: _Node) -> Origin:
    return Origin(path, node.start_mark.line + 1)


def add_conda_package(
    text: str, origin: Origin, inputs: Inputs, knowledge: Knowledge, marker: Marker | None = None
) -> None:
    """Add one match specification. That of Python itself sets the version to lock for."""
    name, version, build = _split_match_spec(" ".join(text.split()), origin)
    specifier = _as_specifier(version, has_build=bool(build))
    if specifier is None:
        notice = f"{origin}: pip cannot say `{version}`, so the version of {name} is left open"
        inputs.notices.append(notice)
        specifier = SpecifierSet()
    if name != "python":
        from_pip = build.startswith("pypi")
        index_name = name if from_pip else knowledge.index_name_for_conda(name)
        demand = Demand(index_name, specifier, marker=marker, origin=origin, conda=not from_pip)
        inputs.demands.append(demand)
    elif python := _ONE_PYTHON.fullmatch(version):
        inputs.python = Version(python["version"])
    elif specifier:
        inputs.requires_python.append((specifier, origin))


def _split_match_spec(text: str, origin: Origin) -> tuple[str, str, str]:
    """Return the name, the version and the build. The last two may be empty."""
    spec = _MATCH_SPEC.fullmatch(text) if len(text) <= MAX_REQUIREMENT_LENGTH else None
    if not spec:
        quoted = excerpt(text)
        usual = "write one, such as `numpy=1.26`, on each line, and pip's indented under `- pip:`"
        hint = odd_character_hint(quoted) or usual
        raise InputError(f"{origin}: {quoted!r} is not a conda package", hint)
    compact = _SPACE_BESIDE_OPERATOR.sub("", (spec["version_and_build"] or "").strip())
    version, _, build = _EQUALS_BEFORE_BUILD.sub(" ", compact).partition(" ")
    in_brackets = {
        key: "".join(spellings).replace(" ", "")
        for key, *spellings in _KEY_AND_VALUE.findall(spec["keys"] or "")
    }
    name = spec["name"]
    # A name such as `_openmp_mutex` has no normal form.
    if not name.startswith("_"):
        name = canonicalize_name(name)
    return name, in_brackets.get("version", version), in_brackets.get("build", build)


def _as_specifier(version: str, *, has_build: bool) -> SpecifierSet | None:
    """Translate conda's range of versions. Returns None for what PEP 440 cannot say."""
    if "|" in version:
        return None
    bounds = [_translate_bound(bound, has_build) for bound in version.split(",")]
    try:
        return SpecifierSet(",".join(bounds))
    except InvalidSpecifier:
        return None


def _translate_bound(text: str, has_build: bool) -> str:
    """Return one of conda's bounds in PEP 440's words, or as it is if it has no usual form."""
    if text.lstrip("=") == "*":
        return ""
    bound = _BOUND.fullmatch(text)
    if not bound:
        return text
    operator, number, star = bound.groups()
    # In conda `=1.2` is a prefix, unless a build follows.
    is_prefix = star or (operator == "=" and not has_build and number.count(".") < 2)
    if not operator.strip("="):
        operator = "=="
    if is_prefix and operator in ("==", "!="):
        return f"{operator}{number}.*"
    # To conda, `>=1.2.*` means `>=1.2`.
    return f"{operator}{number}"
