"""Broken links in words."""

import re
from collections.abc import Iterable, Iterator

from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.link.world import World
from resolve_env.model.demand import Origin
from resolve_env.model.finding import LINK_PREFIX, Finding
from resolve_env.model.rule import Severity
from resolve_env.system.files import shown

_MOST_NAMES = 4


def link_id(miss: Miss) -> str:
    """Return the id under which a broken link is reported, and can be ignored."""
    words = re.findall("[a-z0-9]+", " ".join(miss.link).lower())
    return LINK_PREFIX + "-".join(words)


def describe_link(miss: Miss, world: World) -> str:
    """Return who makes a link to what, such as "diffusers 0.27.2 imports cached_download"."""
    origin = _origin(miss, world)
    importer = origin.path.name if origin else _with_version(miss.importer, world)
    if miss.needs:
        return f"{importer} has generated code that needs {miss.provider}{miss.needs}"
    if miss.keyword:
        return f"{importer} passes {miss.keyword} to {miss.name}"
    if miss.how == "attribute":
        return f"{importer} uses {miss.module}.{miss.name}"
    return f"{importer} imports {miss.name or miss.module}"


def symptom(miss: Miss) -> str:
    """Return the error that Python would print for a broken link."""
    if miss.needs:
        return f"{miss.error}: the runtime is older than the generated code"
    if not miss.name:
        return f"{miss.error}: No module named {miss.module!r}"
    if miss.keyword:
        return f"{miss.error}: {miss.name}() got an unexpected keyword argument {miss.keyword!r}"
    if miss.how == "import":
        return f"{miss.error}: cannot import name {miss.name!r} from {miss.module!r}"
    return f"{miss.error}: module {miss.module!r} has no attribute {miss.name!r}"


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
    names = (name for name in (miss.importer, miss.provider) if name and name != PROJECT)
    origins = (_origin(each, world) for each in (miss, *others))
    return Finding(
        id=link_id(miss),
        severity=_severity(miss),
        packages={name: world.by_name[name].version or None for name in names},
        summary=f"{describe_link(miss, world)}, which {_lack(miss, world)}",
        remedy=_remedy(miss, world),
        cause=_cause(miss, others, world),
        symptom=symptom(miss),
        locations=tuple(dict.fromkeys(filter(None, origins))),
    )


def _severity(miss: Miss) -> Severity:
    if miss.certain:
        return "error"
    return "warning" if miss.keyword else "note"


def _lack(miss: Miss, world: World) -> str:
    if not miss.provider:
        return "no package here provides"
    verb = "meet" if miss.needs else "take" if miss.keyword else "have"
    return f"{_with_version(miss.provider, world)} does not {verb}"


def _remedy(miss: Miss, world: World) -> str:
    if not miss.provider:
        if usual := world.knowledge.established_provider(miss.module):
            return f"Add {usual}."
        providers = " or ".join(world.knowledge.module_providers.get(miss.module, ()))
        return f"Add {providers or 'the package that provides it'}."
    if _origin(miss, world):
        alternative = "change the code"
    else:
        alternative = f"a release of {miss.importer} that does without"
    return f"Use a release of {miss.provider} that does, or {alternative}."


def _cause(miss: Miss, others: list[Miss], world: World) -> str:
    origin = _origin(miss, world)
    file = shown(origin.path) if origin else miss.path
    caveat = "" if miss.certain else ", by code that is optional or may never run"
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
    return f"{name} {world.by_name[name].version}".strip()
