"""What a source tree declares in pyproject.toml, setup.cfg or setup.py, read without a build."""

import ast
import configparser
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import tomli
from packaging.utils import canonicalize_name

from resolve_env.metadata.core import UNREADABLE, Metadata, with_conditions
from resolve_env.model.copies import replace
from resolve_env.system.files import decode

DECLARING_FILES = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)"
    r"|([^/]+/)?[^/]*requirements[^/]*\.(txt|in)"  # dev-requirements.txt, docs/requirements.in
    r"|requirements/[^/]+\.(txt|in)"
    r"|(src/)?[^/]+/(__init__|_*version_*)\.py"  # Where `__version__` is usually set.
)
"""The paths, from the top of a source tree, of the files that `declared_metadata` may need."""

_VERSION_ASSIGNMENT = re.compile(
    r"""^__version__\s*(?::\s*str\s*)?=\s*["'](?P<version>\d[\w.+-]*)["']""", re.M
)
_COMMENT = re.compile(r"(^|\s)#.*")
_SETUP_ARGUMENTS = frozenset(
    {"name", "version", "python_requires", "install_requires", "extras_require"}
)
# What reading raises if a file has bad syntax, or a value of the wrong type.
_MALFORMED = (
    ValueError,
    TypeError,
    AttributeError,
    SyntaxError,
    RecursionError,
    configparser.Error,
)
_MAX_EXPRESSION_DEPTH = 20
# A sum counts as several levels, since each one can double the size of the value.
_DEPTH_OF_A_SUM = 4
_MAX_NAMES_FOLLOWED = 2

Files = Mapping[str, bytes]


class _ComputedError(Exception):
    """Only running the code would give the value."""


def declared_metadata(files: Files) -> Metadata:
    """Return the metadata that these files of a source tree state.

    It has the remark UNREADABLE if the dependencies are computed. Name or version may be empty.
    """
    try:
        metadata = _from_pyproject(files) or _from_setuptools(files)
    except _MALFORMED:
        metadata = Metadata("", "", remark=UNREADABLE)
    if metadata.version:
        return metadata
    return replace(metadata, version=_version_in_code(files, metadata.name))


def names_with_uv_sources(files: Files) -> set[str]:
    """Return the packages for which a source tree's pyproject.toml gives uv a source."""
    try:
        root = tomli.loads(decode(files.get("pyproject.toml", b"")))
        return set(map(canonicalize_name, root.get("tool", {}).get("uv", {}).get("sources", {})))
    except _MALFORMED:
        return set()


def _from_pyproject(files: Files) -> Metadata | None:
    """Return None if there is no [project] table."""
    root = tomli.loads(decode(files.get("pyproject.toml", b"")))
    if "project" not in root:
        return None
    project = root["project"]
    dynamic = root.get("tool", {}).get("setuptools", {}).get("dynamic", {})
    metadata = Metadata(
        str(project.get("name", "")),
        str(project.get("version", "")),
        requires_python=str(project.get("requires-python", "")),
    )
    required = project.get("dependencies", ())
    optional = project.get("optional-dependencies", {})
    is_dynamic = "dependencies" in project.get("dynamic", ())
    if is_dynamic and "dependencies" not in dynamic:
        return _with_setuptools_requirements(metadata, files)
    try:
        if is_dynamic:
            required = _lines_of_files(files, dynamic["dependencies"].get("file"))
        for extra, entry in dynamic.get("optional-dependencies", {}).items():
            optional[extra] = _lines_of_files(files, entry.get("file"))
    except _ComputedError:
        return replace(metadata, remark=UNREADABLE)
    return _with_requirements(metadata, required, optional)


def _with_setuptools_requirements(metadata: Metadata, files: Files) -> Metadata:
    """Fill in dynamic dependencies. If setuptools' files list none, a build must supply them."""
    setup = _from_setuptools(files)
    remark = setup.remark if setup.requires else UNREADABLE
    return replace(metadata, requires=setup.requires, extras=setup.extras, remark=remark)


def _from_setuptools(files: Files) -> Metadata:
    arguments = _setup_cfg_arguments(files)
    if "setup.py" in files:
        readable, computed = _SetupScript(files).arguments()
        arguments |= readable
        knows_dependencies = "install_requires" not in computed
    else:
        knows_dependencies = bool(arguments)
    metadata = Metadata(
        str(arguments.get("name", "")),
        str(arguments.get("version", "")),
        requires_python=str(arguments.get("python_requires", "")),
    )
    if not knows_dependencies:
        return replace(metadata, remark=UNREADABLE)
    required = arguments.get("install_requires", ())
    return _with_requirements(metadata, required, arguments.get("extras_require", {}))


def _setup_cfg_arguments(files: Files) -> dict[str, Any]:
    """Return what setup.cfg says, under the names of setup()'s arguments."""
    parser = configparser.RawConfigParser()
    parser.read_string(decode(files.get("setup.cfg", b"")))

    def section(name: str) -> list[tuple[str, str]]:
        return parser.items(name) if parser.has_section(name) else []

    settings = section("metadata") + section("options")
    arguments: dict[str, Any] = {key.replace("-", "_"): text for key, text in settings}
    if ":" in arguments.get("version", ""):  # `attr:` or `file:`
        del arguments["version"]
    if "install_requires" in arguments:
        arguments["install_requires"] = _setup_cfg_list(files, arguments["install_requires"])
    if extras := section("options.extras_require"):
        arguments["extras_require"] = {
            extra: _setup_cfg_list(files, text) for extra, text in extras
        }
    return arguments


def _setup_cfg_list(files: Files, text: str) -> list[str]:
    """Return the requirements in a value. Raises ValueError if it names an unreadable file."""
    if not text.startswith("file:"):
        # On one line, setuptools splits a list of requirements at semicolons.
        return text.splitlines() if "\n" in text else text.split(";")
    names = [name.strip() for name in text.removeprefix("file:").split(",")]
    try:
        return _lines_of_files(files, names)
    except _ComputedError as error:
        raise ValueError from error


class _SetupScript:
    """Works out the arguments of a setup.py's call to setup() from its syntax alone."""

    def __init__(self, files: Files) -> None:
        self._files = files
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._nodes = list(ast.walk(ast.parse(files["setup.py"])))

    def arguments(self) -> tuple[dict[str, Any], set[str]]:
        """Return the arguments that can be read, and the names of those that are computed."""
        calls = [
            node
            for node in self._nodes
            if isinstance(node, ast.Call) and _identifier(node.func) == "setup"
        ]
        if len(calls) != 1:
            return {}, set(_SETUP_ARGUMENTS)
        keywords = {keyword.arg: keyword.value for keyword in calls[0].keywords}
        has_double_star = None in keywords
        readable = {}
        computed = set()
        for name in _SETUP_ARGUMENTS:
            if name in keywords:
                try:
                    readable[name] = self._argument(name, keywords[name])
                except _ComputedError:
                    computed.add(name)
            elif has_double_star:
                computed.add(name)
        return readable, computed

    def _argument(self, name: str, node: ast.expr) -> Any:
        if name != "install_requires":
            return self._evaluate(node)
        with suppress(_ComputedError):
            return self._evaluate(node)
        # Nearly every computed list is one requirements file, read line by line.
        file_names = {path for path in self._mentioned_files(node) if path in self._files}
        expressions = [node, *self._values_assigned_to(_identifier(node))]
        if len(file_names) != 1 or any(map(self._may_add_items, expressions)):
            raise _ComputedError
        return _lines_of_files(self._files, file_names.pop())

    def _evaluate(self, node: ast.expr, depth: int = 0) -> Any:
        """Return the value of strings, lists, dicts, sums, and names that are set only once."""
        if depth > _MAX_EXPRESSION_DEPTH:
            raise _ComputedError
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.List(items) | ast.Tuple(items):
                return [self._evaluate(item, depth + 1) for item in items]
            case ast.Dict(keys, values) if all(keys):  # The key of `**other` is None.
                return {
                    self._evaluate(key, depth + 1): self._evaluate(value, depth + 1)
                    for key, value in zip(filter(None, keys), values, strict=True)
                }
            case ast.BinOp(left, ast.Add(), right):
                deeper = depth + _DEPTH_OF_A_SUM
                return self._evaluate(left, deeper) + self._evaluate(right, deeper)
            case ast.Name(name) if not self._may_change(name):
                if assigned := self._values_assigned_to(name):
                    return self._evaluate(assigned[0], depth + 1)
        raise _ComputedError

    def _values_assigned_to(self, name: str) -> list[ast.expr]:
        assignments = (node for node in self._nodes if isinstance(node, ast.Assign))
        return [assignment.value for assignment in assignments if _assigns(assignment, name)]

    def _may_add_items(self, node: ast.expr) -> bool:
        """Whether a list may hold more than the lines of the file that it was read from."""
        if isinstance(node, ast.Name):
            return self._may_change(node.id)
        return isinstance(node, ast.BinOp | ast.IfExp | ast.List)

    def _may_change(self, name: str) -> bool:
        """Whether a variable may come to hold more than what it was first given."""
        is_set_again = len(self._values_assigned_to(name)) > 1
        return is_set_again or any(_may_mutate(node, name) for node in self._nodes)

    def _mentioned_files(self, node: ast.AST, names_followed: int = 0) -> Iterator[str]:
        """Yield the names of files in an expression, and in what its names stand for."""
        for part in ast.walk(node):
            if isinstance(part, ast.Constant) and str(part.value).endswith((".txt", ".in")):
                yield str(part.value).removeprefix("./")
            elif isinstance(part, ast.Name) and names_followed < _MAX_NAMES_FOLLOWED:
                for block in self._nodes:
                    if _is_block_defining(block, part.id):
                        # The names inside a block are not followed.
                        yield from self._mentioned_files(block, _MAX_NAMES_FOLLOWED)
                for value in self._values_assigned_to(part.id):
                    yield from self._mentioned_files(value, names_followed + 1)


def _is_block_defining(node: ast.AST, name: str) -> bool:
    """Whether this is the function of that name, or a `with` block that assigns to it."""
    if isinstance(node, ast.With):
        return any(_assigns(statement, name) for statement in node.body)
    return isinstance(node, ast.FunctionDef) and node.name == name


def _assigns(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Assign) and name in map(_identifier, node.targets)


def _may_mutate(node: ast.AST, name: str) -> bool:
    """Whether this is `name += ...`, `name.method` or `name[key] = ...`."""
    match node:
        case ast.AugAssign(target) | ast.Attribute(target) | ast.Subscript(target, _, ast.Store()):
            return _identifier(target) == name
    return False


def _identifier(node: ast.expr) -> str:
    """Return `name` for both `name` and `module.name`, and "" for any other expression."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _lines_of_files(files: Files, names: str | list[str] | None) -> list[str]:
    """Return the lines of requirements files, which must be there and have none of pip's flags."""
    paths = [names] if isinstance(names, str) else names
    if not paths or any(path not in files for path in paths):
        raise _ComputedError
    lines = [line.strip() for path in paths for line in decode(files[path]).splitlines()]
    if any(line.startswith("-") for line in lines):
        raise _ComputedError
    return lines


def _with_requirements(metadata: Metadata, required: Any, optional: Any) -> Metadata:
    """Fill in the dependencies. A key of `optional` is `extra`, `:marker` or `extra:marker`."""
    requires = list(_requirement_lines(required))
    extras = []
    for key, listed in optional.items():
        extra, _, key_marker = key.partition(":")
        if extra:
            extras.append(extra)
        for line in _requirement_lines(listed):
            requirement, _, own_marker = line.partition(";")
            markers = [marker.strip() for marker in (own_marker, key_marker) if marker]
            if markers or extra:
                line = with_conditions(requirement, markers, extra)
            requires.append(line)
    return replace(metadata, requires=tuple(requires), extras=tuple(dict.fromkeys(extras)))


def _requirement_lines(listed: Any) -> Iterator[str]:
    """Yield the requirements in a list, or in one text of several lines, without comments."""
    lines = listed.splitlines() if isinstance(listed, str) else listed
    for line in lines:
        if requirement := _COMMENT.sub("", line).strip():
            yield requirement


def _version_in_code(files: Files, name: str) -> str:
    """Return the `__version__` that the project's own package sets, or "" if there is none."""
    package = re.sub("[-.]", "_", name.lower())
    for path in files:
        is_in_package = path.removeprefix("src/").startswith(f"{package}/")
        if not (is_in_package and path.endswith(".py") and DECLARING_FILES.fullmatch(path)):
            continue
        if assignment := _VERSION_ASSIGNMENT.search(decode(files[path])):
            return assignment["version"]
    return ""
