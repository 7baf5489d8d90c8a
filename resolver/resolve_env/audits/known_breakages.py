"""The rules, held against what is installed."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Installed, name_in_record
from resolve_env.machine.installer import install_repair
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.torch_build import installed_build
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Rule
from resolve_env.model.target import Target
from resolve_env.model.torch_build import TORCH, TorchBuild
from resolve_env.rules.build_tags import tag_findings
from resolve_env.rules.devices import Wanted, device_findings
from resolve_env.rules.findings import finding_of, gaps_of
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.rules.way_out import way_out


def installed_matcher(installed: Installed, target: Target, knowledge: Knowledge) -> Matcher:
    """Return a matcher that takes the installed torch's build from its own files."""
    torch = installed.distributions.get(TORCH)
    build = installed_build(torch, architectures=bool(target.nvidia_gpus)) if torch else None

    def build_of(version: Version) -> TorchBuild | None:
        if torch and build and version == torch.version:
            return build
        return knowledge.torch.build(version, target.platform)

    return Matcher(target, knowledge, build_of)


def known_breakages(
    installed: Installed, environment: Environment, matcher: Matcher, rules: Sequence[Rule]
) -> PartialReport:
    """Report each broken rule with the install that clears it, and what could not be judged."""
    packages = _packages(installed)
    findings = []
    matches = list(matcher.matches(rules, packages))
    for match in matches:
        if not match.answer.is_broken:
            continue
        requirement = way_out(matcher, rules, match, packages)
        repair = install_repair(environment, requirement) if requirement else None
        findings.append(finding_of(match, packages.versions).with_repair(repair))
    roots = installed.roots(environment.markers) if matcher.target.gpus else ()
    findings += device_findings(matcher, packages, Wanted(dict.fromkeys(roots, ())))
    findings += tag_findings(_labelled_versions(installed), matcher)
    return PartialReport(tuple(findings), unchecked=gaps_of(matches, matcher, packages.versions))


def _labelled_versions(installed: Installed) -> dict[str, Version]:
    """Return the versions, with any label that only the name of the installed wheel had."""
    versions = dict(installed.versions)
    for name, found in installed.distributions.items():
        if found.url:
            with suppress(InvalidWheelFilename):
                filename = unquote(urlsplit(found.url.address).path).rpartition("/")[2]
                versions[name] = parse_wheel_filename(filename)[1]
    return versions


def _packages(installed: Installed) -> PackageSet:
    checkouts = [
        name for name, distribution in installed.distributions.items() if distribution.checkout
    ]
    # A record that cannot be read still shows, by its folder's name, that the package is there.
    damaged = [name_in_record(path) for path, _ in installed.damaged]
    return PackageSet(
        installed.versions,
        checkouts=frozenset(checkouts),
        from_conda=installed.from_conda,
        unversioned=frozenset(damaged),
    )
