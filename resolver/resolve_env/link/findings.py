"""Broken links in words."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import asdict

from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.miss import PROJECT, PYTHON, Miss
from resolve_env.link.world import World
from resolve_env.model.demand import Origin
from resolve_env.model.finding import LINK_PREFIX, Finding
from resolve_env.model.rule import Severity
from resolve_env.system.files import shown

_MOST_NAMES = 4


class _Words(NamedTuple):
    """How one kind of broken link is told. The fields of a Miss are filled in."""

    link: str
    lack: str
    """What the provider "does not" do."""
    error: str


_WORDS = {
    "module": _Words("imports {module}", "have", "No module named {module!r}"),
    "import": _Words("imports {name}", "have", "cannot import name {name!r} from {module!r}"),
    "attribute": _Words(
        "uses {module}.{name}", "have", "module {module!r} has no attribute {name!r}"
    ),
    "member": _Words("uses {name}", "have", "{owner!r} object has no attribute {member!r}"),
    "keyword": _Words(
        "passes {keyword} to {name}",
        "take",
        "{name}() got an unexpected keyword argument {keyword!r}",
    ),
    "surplus": _Words("passes {keyword} to {name}", "take", "{name}() takes fewer arguments"),
    "repeated": _Words(
        "passes {keyword} to {name} after arguments by position",
        "take",
        "{name}() got multiple values for argument {keyword!r}",
    ),
    "missing": _Words(
        "calls {name} without {keyword}", "allow", "{name}() is missing the argument {keyword!r}"
    ),
    "generated": _Words(
        "has generated code that needs {provider}{needs}",
        "meet",
        "the generated code does not fit this release of {provider}",
    ),
    "binary": _Words(
        "is compiled for {provider}{needs}", "meet", "the binary interface of {provider} differs"
    ),
    "symbol": _Words("is compiled for a form of {name}", "have", "undefined symbol: {symbol}"),
    "assertion": _Words(
        "checks the version of {provider}", "pass", "this release of {provider} is refused"
    ),
}


def link_id(miss: Miss) -> str:
    """Return the id under which a broken link is reported, and can be ignored."""
    words = re.findall("[a-z0-9]+", " ".join(miss.link).lower())
    return LINK_PREFIX + "-".join(words)


def describe_link(miss: Miss, world: World) -> str:
    """Return who makes a link to what, such as "diffusers 0.27.2 imports cached_download"."""
    origin = _origin(miss, world)
    importer = origin.path.name if origin else _with_version(miss.importer, world)
    return f"{importer} {link_in_words(miss)[0]}"


def link_in_words(miss: Miss) -> tuple[str, str]:
    """Return what the importer does, and the verb for what the provider does not."""
    return _words(miss).link.format_map(_fields(miss)), _words(miss).lack


def symptom(miss: Miss) -> str:
    """Return the error that Python would print for a broken link, or the gist of it."""
    return f"{miss.error}: {_words(miss).error.format_map(_fields(miss))}"


def advice_to_add(package: str) -> str:
    """Return the remedy for a module that no package provides."""
    return f"Add {package}."


def _words(miss: Miss) -> _Words:
    if miss.how == "call":
        return _WORDS[miss.mismatch]
    if miss.how == "import" and not miss.name:
        return _WORDS["module"]
    return _WORDS["member" if miss.how == "attribute" and miss.route else miss.how]


def _fields(miss: Miss) -> dict[str, str]:
    owner, _, member = miss.name.rpartition(".")
    return {**asdict(miss), "owner": owner, "member": member}


def findings_of(misses: Iterable[Miss], world: World) -> Iterator[Finding]:
    """Yield one finding for each pair of packages, since one mismatch often breaks many links."""
    groups: dict[object, list[Miss]] = {}
    for miss in misses:
        own_file = miss.path if miss.importer == PROJECT and miss.provider else ""
        key = (miss.importer, own_file, miss.provider or miss.module, _severity(miss))
        groups.setdefault(key, []).append(miss)
    for first, *others in groups.values():
        yield _finding(first, others, world)


def _finding(miss: Miss, others: list[Miss], world: World) -> Finding:
    """Return a finding about one broken link, which mentions the others of its group."""
    names = (name for name in (miss.importer, miss.provider) if name not in ("", PROJECT, PYTHON))
    origins = (_origin(each, world) for each in (miss, *others))
    summary = f"{describe_link(miss, world)}, which {_lack(miss, world)}"
    return Finding(
        id=link_id(miss),
        severity=_severity(miss),
        packages={name: world.by_name[name].version or None for name in names},
        summary=f"`import {miss.submodule}` fails: {summary}" if miss.submodule else summary,
        remedy=_remedy(miss, world),
        cause=_cause(miss, others, world),
        symptom=symptom(miss),
        locations=tuple(dict.fromkeys(filter(None, origins))),
    )


def _severity(miss: Miss) -> Severity:
    if miss.certain:
        return "error"
    is_probable = miss.likely if miss.submodule else miss.keyword
    return "warning" if is_probable else "note"


def _lack(miss: Miss, world: World) -> str:
    if not miss.provider:
        return "no package here provides"
    verb = _words(miss).lack
    return f"{_with_version(miss.provider, world)} does not {verb}"


def _remedy(miss: Miss, world: World) -> str:
    if not miss.provider:
        if usual := world.knowledge.established_provider(miss.module):
            return advice_to_add(usual)
        providers = " or ".join(world.knowledge.module_providers.get(miss.module, ()))
        return advice_to_add(providers or "the package that provides it")
    if _origin(miss, world):
        alternative = "change the code"
    else:
        alternative = f"a release of {miss.importer} that does without"
    provider = "a Python" if miss.provider == PYTHON else f"a release of {miss.provider}"
    return f"Use {provider} that does, or {alternative}."


def _cause(miss: Miss, others: list[Miss], world: World) -> str:
    origin = _origin(miss, world)
    file = shown(origin.path) if origin else miss.path
    caveat = "" if miss.certain or miss.submodule else ", by code that is optional or may never run"
    cause = f"The link is made in {file}{caveat}."
    if not others:
        return cause
    names = ", ".join(other.missing for other in others[:_MOST_NAMES])
    if len(others) > _MOST_NAMES:
        names += f" and {len(others) - _MOST_NAMES} more"
    return f"{cause} Also missing: {names}."


def _origin(miss: Miss, world: World) -> Origin | None:
    """Return where the project's own code makes a link; None if a package makes it."""
    source = world.by_name.get(miss.importer)
    return source.origin(miss.path, miss.line) if isinstance(source, SourceTree) else None


def _with_version(name: str, world: World) -> str:
    if name == PYTHON:
        return "Python {}.{}".format(*world.python)
    return f"{name} {world.by_name[name].version}".strip()
