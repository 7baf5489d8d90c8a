"""Explaining a missing name that no rule knows: who needs it, and which releases have it."""

import re
from dataclasses import replace

from packaging.version import Version

from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.diagnosis.log import Log
from resolve_env.knowledge import Knowledge
from resolve_env.link.boundary import nearest
from resolve_env.link.check import LinkCheck
from resolve_env.link.findings import link_id, symptom
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.index_access import IndexAccess
from resolve_env.model.repair import PackageRange, pip_install
from resolve_env.model.results import PartialReport
from resolve_env.model.sources import Sources
from resolve_env.model.target import ASSUMED_TARGET
from resolve_env.rules.findings import version_texts
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.solver.opening import open_catalog
from resolve_env.system.errors import ResolveEnvError

_QUOTED = r"""\s+['"\u2018]?([\w.]+)['"\u2019]?"""
# Python's three messages for something missing. "Partially initialized" means a circular import.
_ERROR = re.compile(
    rf"cannot\s+import\s+name{_QUOTED}\s+from{_QUOTED}(?!\s+initialized)(?![\w.])"
    rf"|(?<!initialized )module{_QUOTED}\s+has\s+no\s+attribute{_QUOTED}"
    rf"|No\s+module\s+named{_QUOTED}"
)
_FRAME_PATH = re.compile(r'File\s+"([^"]+)"')


def explain_missing_name(
    log: Log, packages: PackageSet, ruled: set[str], matcher: Matcher, access: IndexAccess
) -> PartialReport:
    """Return the finding for a log's last missing name or module, if it has one.

    A log may name private packages. So the index is asked only about those that the knowledge
    base knows, or that rules name, which are `ruled`.
    """
    knowledge = matcher.knowledge
    public = ruled | knowledge.known_providers
    miss = _last_miss(log, packages, public, knowledge)
    if miss is None:
        return PartialReport()
    finding = _finding(miss, packages)
    is_whole_package = not miss.name and "." not in miss.module
    if is_whole_package and miss.module not in knowledge.modules_in_some_releases:
        return PartialReport((_not_installed(finding, miss.provider),))

    if miss.provider not in public:
        why = "it may be a private package"
    elif access.offline:
        why = "--offline is set"
    else:
        try:
            specifier = _releases_with(miss, packages.versions.get(miss.provider), matcher, access)
            return PartialReport((_with_releases(finding, miss.provider, specifier),))
        except ResolveEnvError as error:
            why = error.message
    gap = Unchecked(f"Which releases of {miss.provider} have it", why)
    return PartialReport((finding,), unchecked=(gap,))


def _last_miss(
    log: Log, packages: PackageSet, public: set[str], knowledge: Knowledge
) -> Miss | None:
    """Read the last error about something missing, if a package could be to blame for it."""
    errors = list(_ERROR.finditer(log.text))
    if not errors:
        return None
    imported, imported_from, owner, attribute, absent_module = errors[-1].groups(default="")
    module = (imported_from or owner or absent_module).strip(".")
    top = module.partition(".")[0]
    provider = _provider(module, packages, knowledge)
    is_installed = provider in packages.versions or f"-packages/{top}/" in log.text
    is_absent_altogether = module == absent_module.partition(".")[0]
    if provider not in public and (is_absent_altogether or not is_installed):
        return None
    importer = _importer(Log(log.text[: errors[-1].start()], knowledge), provider, top)
    name = (imported or attribute).strip(".")
    return Miss(importer, "", 0, provider, module, name, how="attribute" if attribute else "import")


def _provider(module: str, packages: PackageSet, knowledge: Knowledge) -> str:
    """Return the distribution that should have a module: an installed one, else the usual one."""
    top, _, rest = module.partition(".")
    candidates = sorted(knowledge.likely_providers(top, rest.partition(".")[0]))
    installed = [name for name in candidates if name in packages.versions]
    return (installed or knowledge.module_providers.get(top) or candidates)[0]


def _importer(traceback: Log, provider: str, top: str) -> str:
    """Return whose code wanted the name: that of the last frame outside the provider."""
    others = [min(frame) for frame in traceback.frames if provider not in frame]
    paths = _FRAME_PATH.findall(traceback.text)
    outside = [path for path in paths if f"/{top}/" not in path and "importlib" not in path]
    ends_in_own_code = outside and "-packages/" not in outside[-1]
    return others[-1] if others and not ends_in_own_code else PROJECT


def _finding(miss: Miss, packages: PackageSet) -> Finding:
    names = [name for name in (miss.importer, miss.provider) if name != PROJECT]
    who = "your code" if miss.importer == PROJECT else miss.importer
    what = ".".join(filter(None, (miss.module, miss.name)))
    return Finding(
        id=link_id(miss),
        severity="error",
        packages=version_texts(names, packages.versions),
        summary=f"{who} needs {what}, which this release of {miss.provider} does not have",
        remedy=f"Use the release of {miss.provider} that {who} was written for.",
        symptom=symptom(miss),
        evidence="reported",
        confidence="medium",
        basis="no rule knows this error; the packages are taken from it and from its frames",
    )


def _not_installed(finding: Finding, provider: str) -> Finding:
    summary = f"{provider} is needed, and is not installed"
    finding = replace(finding, summary=summary, remedy=f"Add {provider}.")
    return finding.with_repair(pip_install(PackageRange(provider)))


def _with_releases(finding: Finding, provider: str, specifier: str) -> Finding:
    """Add what the index showed: the releases that have the name, or that none does."""
    if not specifier:
        basis = f"{finding.basis}, but no release is sure to have it"
        return replace(finding, confidence="low", basis=basis)
    requirement = PackageRange(provider, specifier)
    return replace(
        finding,
        remedy=f"Use {requirement}, which has it, or stop needing it.",
        confidence="high",
        basis=f"{finding.basis}, and the released code shows where it changes",
        evidence="source",
    ).with_repair(pip_install(requirement))


def _releases_with(
    miss: Miss, installed: Version | None, matcher: Matcher, access: IndexAccess
) -> str:
    """Return the provider's releases that have the name, as a specifier; "" if none is sure to."""
    target = ASSUMED_TARGET.overlaid_with(matcher.target)
    with (
        open_catalog(access, Sources(), target, matcher.knowledge) as catalog,
        LinkCheck(matcher.knowledge) as link_check,
    ):
        history = ReleaseHistory(catalog, link_check.linker)

        def has_it(version: Version) -> bool | None:
            world = link_check.world(
                history.trees({miss.provider: version}), target, complete=False
            )
            return link_check.linker.provides(world, miss)

        newest_first = history.usable(miss.provider)
        if newest_first and has_it(newest_first[0]):
            last_without = nearest(newest_first, lambda version: has_it(version) is False)
            return f">{last_without}" if last_without else ""
        last_with = nearest(newest_first[1:], has_it)
    if last_with is None:
        return ""
    # If the installed release is older still, an upper bound would already be met.
    return f"=={last_with}" if installed and installed < last_with else f"<={last_with}"
