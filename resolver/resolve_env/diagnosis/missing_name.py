"""A missing name that no rule knows: who needs it, and which releases have it."""

import re
import shlex
from dataclasses import replace

from packaging.version import Version

from resolve_env.config.load import Options
from resolve_env.config.target import Machine
from resolve_env.diagnosis.history import Releases
from resolve_env.diagnosis.rank import Log
from resolve_env.link.boundary import nearest
from resolve_env.link.check import open_links
from resolve_env.link.findings import link_id, symptom
from resolve_env.link.miss import PROJECT, Miss
from resolve_env.machine.targets import ASSUMED_TARGET, overlay
from resolve_env.model.demand import Sources
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.target import Target
from resolve_env.rules.matcher import PackageSet
from resolve_env.rules.rule_set import module_providers, providers
from resolve_env.solver.opening import no_progress, open_session
from resolve_env.system.errors import ResolveEnvError

_QUOTED = r"""\s+['"\u2018]?([\w.]+)['"\u2019]?"""
_ERROR = re.compile(
    rf"cannot\s+import\s+name{_QUOTED}\s+from{_QUOTED}(?!\s+initialized)(?![\w.])"
    rf"|(?<!initialized )module{_QUOTED}\s+has\s+no\s+attribute{_QUOTED}"
    rf"|No\s+module\s+named{_QUOTED}"
)


def diagnose_link(
    log: Log, options: Options, target: Target, packages: PackageSet, public: set[str]
) -> tuple[list[Finding], list[Unchecked]]:
    """Only `public` packages are looked up, since a log may name private ones."""
    public = public | {name for names in module_providers().values() for name in names}
    if not (miss := _miss(log, packages, public)):
        return [], []
    version = packages.versions.get(miss.provider)
    finding = _finding(miss, packages)
    if not miss.name and "." not in miss.module and miss.module != "pkg_resources":
        fix = shlex.join(["python", "-m", "pip", "install", miss.provider])
        summary = f"{miss.provider} is needed, and is not installed"
        return [replace(finding, summary=summary, remedy=f"Add {miss.provider}.", fix=fix)], []
    what = f"Which releases of {miss.provider} have it"
    if miss.provider not in public or options.flag("offline"):
        why = "--offline is set" if miss.provider in public else "it may be a private package"
        return [finding], [Unchecked(what, why)]
    try:
        specifier = _having(miss, options, overlay(ASSUMED_TARGET, target), version)
    except ResolveEnvError as error:
        return [finding], [Unchecked(what, error.message)]
    if not specifier:
        return [
            replace(
                finding,
                confidence="low",
                basis=f"{finding.basis}, but no release is sure to have it",
            )
        ], []
    requirement = miss.provider + specifier
    return [
        replace(
            finding,
            remedy=f"Use {requirement}, which has it, or stop needing it.",
            fix=shlex.join(["python", "-m", "pip", "install", requirement]),
            confidence="high",
            basis=f"{finding.basis}, and the released code shows where it changes",
            evidence="source",
        )
    ], []


def _miss(log: Log, packages: PackageSet, public: set[str]) -> Miss | None:
    errors = list(_ERROR.finditer(log.text))
    if not errors:
        return None
    name, source, owner, attribute, absent = errors[-1].groups(default="")
    module = (source or owner or absent).strip(".")
    top, inner = [*module.split("."), ""][:2]
    candidates = sorted(providers(top, inner))
    provider = next((x for x in candidates if x in packages.versions), None)
    provider = provider or (module_providers().get(top) or candidates)[0]
    installed = provider in packages.versions or f"-packages/{top}/" in log.text
    if not (provider in public or (installed and module != absent.partition(".")[0])):
        return None
    frames = Log(log.text[: errors[-1].start()]).frames
    inside = re.findall(r'File\s+"([^"]+)"', log.text[: errors[-1].start()])
    outer = [min(x) for x in frames if provider not in x]
    last = next((x for x in reversed(inside) if f"/{top}/" not in x and "importlib" not in x), None)
    importer = outer[-1] if outer and (last is None or "-packages/" in last) else PROJECT
    name = (name or attribute).strip(".")
    return Miss(importer, "", 0, provider, module, name, how="attribute" if attribute else "import")


def _finding(miss: Miss, packages: PackageSet) -> Finding:
    names = (x for x in (miss.importer, miss.provider) if x != PROJECT)
    versions = {name: packages.versions.get(name) for name in names}
    who = "your code" if miss.importer == PROJECT else miss.importer
    what = ".".join(filter(None, (miss.module, miss.name)))
    return Finding(
        id=link_id(miss),
        severity="error",
        packages={name: str(x) if x else None for name, x in versions.items()},
        summary=f"{who} needs {what}, which this release of {miss.provider} does not have",
        remedy=f"Use the release of {miss.provider} that {who} was written for.",
        symptom=symptom(miss),
        evidence="reported",
        confidence="medium",
        basis="no rule knows this error; the packages are taken from it and from its frames",
    )


def _having(miss: Miss, options: Options, target: Target, version: Version | None) -> str:
    """The releases that have the name, as a specifier."""
    with (
        open_session(options, Machine(target, None), Sources(), no_progress) as session,
        open_links(options) as links,
    ):
        releases = Releases(session.catalog, links.linker)
        usable = releases.usable(miss.provider)

        def has(release: Version) -> bool | None:
            trees = releases.trees({miss.provider: release})
            return links.linker.provides(links.world(trees, target, complete=False), miss)

        if usable and has(usable[0]):
            lacking = nearest(usable, lambda release: has(release) is False)
            return f">{lacking}" if lacking else ""
        found = nearest(usable[1:], has)
        return f"{'==' if version and version < found else '<='}{found}" if found else ""
