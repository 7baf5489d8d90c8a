"""What a source tree declares in pyproject.toml, setup.cfg or setup.py, read without a build."""

import ast
import configparser
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import tomli

from resolve_env.metadata.core import UNREADABLE, Metadata
from resolve_env.system.files import decode

DECLARING_FILES = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|([^/]+/)?[^/]*requirements[^/]*\.(txt|in)"
    r"|requirements/[^/]+\.(txt|in)|(src/)?[^/]+/(__init__|_*version_*)\.py"
)
_VERSION = re.compile(r"""^__version__\s*(?::\s*str\s*)?=\s*["'](\d[\w.+-]*)["']""", re.M)
_DEEPEST = 20

Files = Mapping[str, bytes]


class _ComputedError(Exception):
    """Only running the code would give the value."""


def declared_metadata(files: Files) -> Metadata:
    """With the remark UNREADABLE if the dependencies are computed. Name or version may be empty."""
    try:
        found = _from_pyproject(files) or _from_setuptools(files)
    except (ValueError, TypeError, AttributeError, SyntaxError, RecursionError, configparser.Error):
        found = Metadata("", "", remark=UNREADABLE)
    return found if found.version else replace(found, version=_version_in_code(files, found.name))


def _from_pyproject(files: Files) -> Metadata | None:
    root = tomli.loads(decode(files.get("pyproject.toml", b"")))
    if "project" not in root:
        return None
    project, dynamic = (
        root["project"],
        root.get("tool", {}).get("setuptools", {}).get("dynamic", {}),
    )
    found = Metadata(
        str(project.get("name", "")),
        str(project.get("version", "")),
        requires_python=str(project.get("requires-python", "")),
    )
    needed, optional = project.get("dependencies", ()), project.get("optional-dependencies", {})
    try:
        if "dependencies" in project.get("dynamic", ()):
            if "dependencies" not in dynamic:
                built = _from_setuptools(files)
                remark = built.remark or ("" if built.requires else UNREADABLE)
                return replace(found, requires=built.requires, extras=built.extras, remark=remark)
            needed = _listed_in(files, dynamic["dependencies"].get("file"))
        for extra, entry in dynamic.get("optional-dependencies", {}).items():
            optional[extra] = _listed_in(files, entry.get("file"))
    except _ComputedError:
        return replace(found, remark=UNREADABLE)
    return _with_requirements(found, needed, optional)


def _from_setuptools(files: Files) -> Metadata:
    given = _configured(files)
    script = _Script(files) if "setup.py" in files else None
    unread = script.fill(given) if script else set()
    found = Metadata(
        str(given.get("name", "")),
        str(given.get("version", "")),
        requires_python=str(given.get("python_requires", "")),
    )
    if "install_requires" in unread or not (script or given):
        return replace(found, remark=UNREADABLE)
    needed, optional = given.get("install_requires", ()), given.get("extras_require", {})
    return _with_requirements(found, needed, optional)


def _configured(files: Files) -> dict[str, Any]:
    """setup.cfg, under the names of setup()'s arguments."""
    parser = configparser.RawConfigParser()
    parser.read_string(decode(files.get("setup.cfg", b"")))

    def section(name: str) -> dict[str, str]:
        return dict(parser.items(name)) if parser.has_section(name) else {}

    def listed(text: str) -> list[str]:
        if text.startswith("file:"):
            return _listed_in(files, [name.strip() for name in text[5:].split(",")])
        # On one line, setuptools splits a list of requirements at semicolons.
        return text.splitlines() if "\n" in text else text.split(";")

    pairs = (*section("metadata").items(), *section("options").items())
    given: dict[str, Any] = {key.replace("-", "_"): text for key, text in pairs}
    if ":" in given.get("version", ""):
        del given["version"]
    try:
        if "install_requires" in given:
            given["install_requires"] = listed(given["install_requires"])
        if optional := section("options.extras_require"):
            given["extras_require"] = {extra: listed(text) for extra, text in optional.items()}
    except _ComputedError as error:
        raise ValueError from error
    return given


class _Script:
    def __init__(self, files: Files) -> None:
        self._files = files
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._nodes = list(ast.walk(ast.parse(files["setup.py"])))

    def fill(self, given: dict[str, Any]) -> set[str]:
        """Add setup()'s arguments, and return the names of those that are computed."""
        calls = [x for x in self._nodes if isinstance(x, ast.Call) and _label(x.func) == "setup"]
        wanted = {"name", "version", "python_requires", "install_requires", "extras_require"}
        if len(calls) != 1:
            return wanted
        keywords = {x.arg: x.value for x in calls[0].keywords}
        unread = wanted - keywords.keys() if None in keywords else set()
        for key in wanted.intersection(keywords):
            try:
                given[str(key)] = self._value(keywords[key], 0)
            except _ComputedError:
                unread.add(str(key))
        if "install_requires" in unread and "install_requires" in keywords:
            lists = {x for x in self._texts(keywords["install_requires"], 0) if x in self._files}
            # Nearly every computed list is one requirements file, read line by line.
            parts = [node := keywords["install_requires"], *self._assigned(_label(node))]
            if len(lists) == 1 and not any(map(self._adds, parts)):
                try:
                    given["install_requires"] = _listed_in(self._files, lists.pop())
                    unread.remove("install_requires")
                except _ComputedError:
                    pass
        return unread

    def _value(self, node: ast.expr, depth: int) -> Any:
        match node:
            case _ if depth > _DEEPEST:
                pass
            case ast.Constant(str(text)):
                return text
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item, depth + 1) for item in items]
            case ast.Dict(keys, values) if all(keys):
                pairs = zip(filter(None, keys), values, strict=True)
                return {self._value(x, depth + 1): self._value(y, depth + 1) for x, y in pairs}
            case ast.BinOp(left, ast.Add(), right):
                return self._value(left, depth + 4) + self._value(right, depth + 4)
            case ast.Name(name) if not self._adds(node):
                for value in self._assigned(name):
                    return self._value(value, depth + 1)
        raise _ComputedError

    def _assigned(self, name: str) -> list[ast.expr]:
        assignments = (x for x in self._nodes if isinstance(x, ast.Assign))
        return [x.value for x in assignments if name in map(_label, x.targets)]

    def _adds(self, node: ast.expr) -> bool:
        """Whether the list is more than what it was first given."""
        if not isinstance(node, ast.Name):
            return isinstance(node, ast.BinOp | ast.IfExp | ast.List)
        changed = (
            x.target if isinstance(x, ast.AugAssign) else x.value
            for x in self._nodes
            if isinstance(x, ast.AugAssign | ast.Attribute)
            or (isinstance(x, ast.Subscript) and isinstance(x.ctx, ast.Store))
        )
        return len(self._assigned(node.id)) > 1 or node.id in map(_label, changed)

    def _texts(self, node: ast.AST, depth: int) -> Iterator[str]:
        """The names of files in an expression, and in what its names stand for."""
        for part in ast.walk(node):
            if isinstance(part, ast.Constant) and str(part.value).endswith((".txt", ".in")):
                yield str(part.value).removeprefix("./")
            elif isinstance(part, ast.Name) and depth < 2:
                for block in (x for x in self._nodes if _defines(x, part.id)):
                    yield from self._texts(block, 2)
                for value in self._assigned(part.id):
                    yield from self._texts(value, depth + 1)


def _defines(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.With):
        return any(isinstance(x, ast.Assign) and name in map(_label, x.targets) for x in node.body)
    return isinstance(node, ast.FunctionDef) and node.name == name


def _label(node: ast.expr) -> str:
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def _listed_in(files: Files, names: str | list[str] | None) -> list[str]:
    paths = [names] if isinstance(names, str) else names
    if not paths or any(path not in files for path in paths):
        raise _ComputedError
    lines = [line.strip() for path in paths for line in decode(files[path]).splitlines()]
    if any(line.startswith("-") for line in lines):
        raise _ComputedError
    return lines


def _with_requirements(found: Metadata, needed: Any, optional: Any) -> Metadata:
    requires = list(_lines(needed))
    for key, listed in optional.items():
        extra, _, condition = key.partition(":")
        for text in _lines(listed):
            requirement, _, marker = text.partition(";")
            markers = [f"({x.strip()})" for x in (marker, condition) if x]
            markers += [f'extra == "{extra}"'] if extra else []
            requires.append(f"{requirement} ; {' and '.join(markers)}" if markers else text)
    extras = tuple(dict.fromkeys(filter(None, (key.partition(":")[0] for key in optional))))
    return replace(found, requires=tuple(requires), extras=extras)


def _lines(listed: Any) -> Iterator[str]:
    for text in listed.splitlines() if isinstance(listed, str) else listed:
        if line := re.sub(r"(^|\s)#.*", "", text).strip():
            yield line


def _version_in_code(files: Files, name: str) -> str:
    folder = re.sub("[-.]", "_", name.lower())
    own = (
        x for x in files if x.endswith(".py") and x.removeprefix("src/").startswith(f"{folder}/")
    )
    found = (
        _VERSION.search(decode(files[path])) for path in own if DECLARING_FILES.fullmatch(path)
    )
    return next((match[1] for match in found if match), "")
