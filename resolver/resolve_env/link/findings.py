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
    parts = (miss.importer, miss.module, miss.name, miss.keyword)
    return LINK_PREFIX + "-".join(re.findall("[a-z0-9]+", " ".join(parts).lower()))


def describe_link(miss: Miss, world: World) -> str:
    """For example "diffusers 0.27.2 imports cached_download"."""
    who = f"{miss.importer} {world.by_name[miss.importer].version}".strip()
    if origin := origin_of(miss, world):
        who = origin.path.name
    if miss.keyword:
        return f"{who} passes {miss.keyword} to {miss.name}"
    if miss.how == "attribute":
        return f"{who} uses {miss.module}.{miss.name}"
    return f"{who} imports {miss.name or miss.module}"


def origin_of(miss: Miss, world: World) -> Origin | None:
    source = world.by_name.get(miss.importer)
    if not isinstance(source, SourceTree):
        return None
    path = source.places[miss.path]
    return Origin(path, 0 if path.suffix == ".ipynb" else miss.line)


def findings_of(misses: Iterable[Miss], world: World) -> Iterator[Finding]:
    """One for each pair of packages, since one mismatch often breaks many links."""
    groups: dict[object, list[Miss]] = {}
    for miss in misses:
        place = miss.path if miss.importer == PROJECT and miss.provider else ""
        key = (miss.importer, place, miss.provider or miss.module, _severity(miss))
        groups.setdefault(key, []).append(miss)
    for first, *others in groups.values():
        yield _finding(first, others, world)


def _severity(miss: Miss) -> Severity:
    return "error" if miss.certain else "warning" if miss.keyword else "note"


def _finding(miss: Miss, others: list[Miss], world: World) -> Finding:
    named = (x for x in (miss.importer, miss.provider) if x and x != PROJECT)
    packages = {name: world.by_name[name].version or None for name in named}
    origin = origin_of(miss, world)
    cause = f"The link is made in {shown(origin.path) if origin else miss.path}"
    cause += "." if miss.certain else ", by code that is optional or may never run."
    if others:
        names = [x.keyword or x.name or x.module for x in others]
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        cause += f" Also missing: {', '.join(names[:_MOST_NAMES])}{more}."
    if miss.provider:
        provider = f"{miss.provider} {packages[miss.provider] or ''}".strip()
        lack = f"{provider} does not {'take' if miss.keyword else 'have'}"
        other = "change the code" if origin else f"a release of {miss.importer} that does without"
        remedy = f"Use a release of {miss.provider} that does, or {other}."
    else:
        lack, usual = "no package here provides", world.knowledge.module_providers.get(miss.module)
        remedy = f"Add {usual[0] if usual else 'the package that provides it'}."
    origins = (origin_of(x, world) for x in (miss, *others))
    return Finding(
        id=link_id(miss),
        severity=_severity(miss),
        packages=packages,
        summary=f"{describe_link(miss, world)}, which {lack}",
        remedy=remedy,
        cause=cause,
        symptom=symptom(miss),
        locations=tuple(dict.fromkeys(filter(None, origins))),
    )


def symptom(miss: Miss) -> str:
    if not miss.name:
        return f"{miss.error}: No module named {miss.module!r}"
    if miss.keyword:
        return f"{miss.error}: {miss.name}() got an unexpected keyword argument {miss.keyword!r}"
    if miss.how == "import":
        return f"{miss.error}: cannot import name {miss.name!r} from {miss.module!r}"
    return f"{miss.error}: module {miss.module!r} has no attribute {miss.name!r}"
