"""conda's environment.yml, and the output of `conda list --export`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.inputs.demands import MAX_REQUIREMENT_LENGTH, note_ignores, odd_character
from resolve_env.inputs.requirements import Line, logical_lines, physical_lines, read_lines
from resolve_env.knowledge import Knowledge
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.url import redact
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import read_text, shown

_SPEC = re.compile(
    r"(?:\S*::)?(?P<name>\w[\w.-]*)(?P<rest>(?: ?[=<>!~]| [\d*(])[\w .*+!<>=~,|()-]*)?"
    r" ?(?:\[(?P<keys>\w+ ?=[^][]*)\])?",
    re.A,
)
_KEY = re.compile(r"""\b(version|build) ?= ?(?:'([^']*)'|"([^"]*)"|([^, ]*))""")
_EXPORTED = re.compile(r"[\w.-]+=[^=\s]+=[^=\s]+")


def is_conda_file(path: Path) -> bool:
    if _is_yaml(path):
        return True
    first = next(logical_lines(read_text(path)), None) if path.is_file() else None
    return bool(first and _EXPORTED.fullmatch(first.text))


def read_conda(path: Path, inputs: Inputs, knowledge: Knowledge) -> None:
    lines = physical_lines(read_text(path))
    text = "\n".join(lines)
    if _is_yaml(path):
        read_lines(path, list(_read_environment(path, text, inputs, knowledge)), inputs)
    else:
        inputs.files.append(path)
        for line in logical_lines(text):
            _add(line.text, Origin(path, line.number), inputs, knowledge)
    for number, physical in enumerate(lines, 1):
        note_ignores(inputs, Origin(path, number), physical)


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yml", ".yaml")


def _read_environment(
    path: Path, text: str, inputs: Inputs, knowledge: Knowledge
) -> Iterator[Line]:
    """Add conda's packages, and give pip's lines."""
    # An alias is the same node again, and so has nothing to add.
    for node in dict.fromkeys(_dependencies(path, _compose(path, text))):
        if node.id == "scalar":
            _add(node.value, _origin(path, node), inputs, knowledge)
            continue
        for entry in _for_pip(path, node):
            number = _origin(path, entry).line
            yield from (Line(number, line.text) for line in logical_lines(entry.value))


def _compose(path: Path, text: str) -> Any:
    import yaml

    try:
        return yaml.compose(text, yaml.SafeLoader)
    except (RecursionError, ValueError, OverflowError) as error:
        problem = "it is nested too deeply, or holds an impossible number"
        raise InputError(f"{shown(path)} is not valid YAML: {problem}") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        at = mark.index if mark else getattr(error, "position", 0)
        number = text.count("\n", 0, at) + 1
        problem = getattr(error, "problem", "it holds a character that is not allowed")
        # The scanner often stumbles on the line after the one at fault.
        near = text.split("\n")[max(number - 2, 0) : number]
        hint = _yaml_hint(near[-1]) or _yaml_hint(near[0])
        raise InputError(f"{Origin(path, number)} is not valid YAML: {problem}", hint) from error


def _yaml_hint(line: str) -> str:
    if line.startswith("```"):
        return "delete the lines of the code fence"
    if re.match(r" *\t", line):
        return "indent with spaces, not tabs"
    if re.match(r" *-\w", line):
        return "put a space after the dash"
    return odd_character(line.partition("#")[0])


def _dependencies(path: Path, root: Any) -> list[Any]:
    pairs = root.value if root is not None and root.id == "mapping" else ()
    keys = [(key, value) for key, value in pairs if key.id == "scalar"]
    found = [(key, value) for key, value in keys if key.value == "dependencies"]
    if len(found) > 1:
        problem = "there is a second list of dependencies"
        raise InputError(f"{_origin(path, found[1][0])}: {problem}", "join the two")
    if not found:
        for key, _ in keys:
            if hint := did_you_mean(key.value, ["dependencies"]):
                raise InputError(f"{_origin(path, key)}: {key.value!r} is not a key of conda", hint)
        raise InputError(f"{shown(path)} is no conda environment: it has no list of dependencies")
    for key, _ in keys:
        if key.value == "pip":
            problem = "conda does not read a `pip:` list here"
            hint = "write it as `- pip:` among the dependencies"
            raise InputError(f"{_origin(path, key)}: {problem}", hint)
    return _items(path, found[0][1])


def _for_pip(path: Path, node: Any) -> list[Any]:
    is_pip = node.id == "mapping" and [key.value for key, _ in node.value] == ["pip"]
    entries = _items(path, node.value[0][1]) if is_pip else [node]
    for entry in entries:
        if entry.id != "scalar":
            raise InputError(f"{_origin(path, entry)}: expected a package, or a `pip:` list")
    return entries


def _items(path: Path, node: Any) -> list[Any]:
    if node.id != "sequence" and node.value:
        hint = "begin each package's line with a dash and a space"
        raise InputError(f"{_origin(path, node)}: expected a list of packages", hint)
    return [item for item in node.value if item.value != ""]


def _origin(path: Path, node: Any) -> Origin:
    return Origin(path, node.start_mark.line + 1)


def _add(text: str, origin: Origin, inputs: Inputs, knowledge: Knowledge) -> None:
    name, version, build = _split(" ".join(text.split()), origin)
    specifier = _specifier(version, exact=bool(build))
    if specifier is None:
        notice = f"{origin}: pip cannot say `{version}`, so the version of {name} is left open"
        inputs.notices.append(notice)
        specifier = SpecifierSet()
    if name != "python":
        from_pip = build.startswith("pypi")
        name = name if from_pip else knowledge.index_name_for_conda(name)
        inputs.demands.append(Demand(name, specifier, origin=origin, conda=not from_pip))
    elif number := re.fullmatch(r"=*(3\.\d+(?:\.\d+)?)[.*]*", version):
        inputs.python = Version(number[1])
    elif specifier:
        inputs.requires_python.append((specifier, origin))


def _split(text: str, origin: Origin) -> tuple[str, str, str]:
    """The name, the version and the build of one of conda's match specifications."""
    found = _SPEC.fullmatch(text) if len(text) <= MAX_REQUIREMENT_LENGTH else None
    if not found:
        text = redact(text[:MAX_REQUIREMENT_LENGTH])[:200]
        usual = "write one, such as `numpy=1.26`, on each line, and pip's indented under `- pip:`"
        raise InputError(f"{origin}: {text!r} is not a conda package", odd_character(text) or usual)
    rest = re.sub(r"(?<=[<>=!,|]) | (?=[,|=])", "", (found["rest"] or "").strip())
    version, _, build = re.sub(r"(?<=[\w*])=(?!=)", " ", rest).partition(" ")
    keys = {
        key: "".join(forms).replace(" ", "") for key, *forms in _KEY.findall(found["keys"] or "")
    }
    # A name such as `_openmp_mutex` has no normal form.
    name = found["name"] if found["name"][0] == "_" else canonicalize_name(found["name"])
    return name, keys.get("version", version), keys.get("build", build)


def _specifier(version: str, *, exact: bool) -> SpecifierSet | None:
    """None for what PEP 440 cannot say."""
    if "|" in version:
        return None
    try:
        return SpecifierSet(",".join(_bound(part, exact) for part in version.split(",")))
    except InvalidSpecifier:
        return None


def _bound(text: str, exact: bool) -> str:
    """In conda `=1.2` is a prefix, unless a build follows, and `>=1.2.*` means `>=1.2`."""
    found = re.fullmatch(r"([=<>!]*)(\d[\w.+!]*?)(\.?\*)?", text)
    if not found:
        return "" if text.lstrip("=") == "*" else text
    sign, number, star = found.groups()
    is_prefix = star or (sign == "=" and not exact and number.count(".") < 2)
    sign = sign if sign.strip("=") else "=="
    return f"{sign}{number}{'.*' if is_prefix and sign in ('==', '!=') else ''}"
