"""The `# via` comments with which pip-compile, uv and this tool say what needs each pin."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from resolve_env.inputs.requirements import physical_lines
from resolve_env.model.graph import PROJECT_ITSELF

_PIN = re.compile(r"(\w[\w.-]*)(?:\[[^]]*\])? *(?:==|@)")
_PACKAGE = r"[\w.-]+"
# A package, a flag with its file, or a project with the file that declares it.
_PARENT = rf"(?:{_PACKAGE}|(?:-r|-c|--override) [^,]+|(?:{_PACKAGE} )?\(.+\))"
_VIA = re.compile(rf"(?:via|via {_PARENT}(?:, {_PARENT})*|  {_PARENT})")
# What these tools write besides.
_OTHER_COMMENT = re.compile(
    r"(?:held back|added|warning|note): |from \w+://|pip$|setuptools$|distribute$|Left out by --"
    r"|The following packages (?:are considered to be unsafe|were excluded)"
)


def via_parents(text: str) -> dict[str, set[str]]:
    """Return what needs each package. A constraint needs nothing, and is left out."""
    parents: dict[str, set[str]] = {}
    for package, comment in _comments(text):
        if package and _VIA.fullmatch(comment):
            named = comment.removeprefix("via").strip().split(", ")
            needing = (each for each in named if each and not each.startswith(("-c ", "--")))
            parents.setdefault(package, set()).update(map(parent_named_by, needing))
    return parents


def parent_named_by(text: str) -> str:
    """Return the package that one entry of a `via` names, or else the project itself."""
    return canonicalize_name(text) if re.fullmatch(_PACKAGE, text) else PROJECT_ITSELF


def has_only_tools_comments(text: str) -> bool:
    """Whether nothing in a file's comments is a person's own words."""
    return all(
        _VIA.fullmatch(comment) or _OTHER_COMMENT.match(comment) for _, comment in _comments(text)
    )


def _comments(text: str) -> Iterator[tuple[str, str]]:
    """Yield each comment, after the package on or above its line."""
    package = ""
    for line in physical_lines(text):
        if pin := _PIN.match(line):
            package = canonicalize_name(pin[1])
        elif line[:1].strip("# "):
            package = ""
        if comment := re.search(r"(?:^|\s)# ?(.*\S)", line):
            yield package, comment[1]
