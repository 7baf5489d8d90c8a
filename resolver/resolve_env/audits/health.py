"""What can be wrong with an environment apart from the rules: requirements and records."""

from collections.abc import Iterable, Iterator

from packaging.utils import canonicalize_name

from resolve_env.machine.installed import Distribution, Installed
from resolve_env.machine.installer import INSTALLERS, install_repair
from resolve_env.machine.interpreter import Environment
from resolve_env.metadata.core import requirements_of
from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding
from resolve_env.model.markers import applies
from resolve_env.model.repair import PackageRange, Repair
from resolve_env.model.rule import Severity
from resolve_env.system.files import shown


def unmet_requirements(installed: Installed, environment: Environment) -> Iterator[Finding]:
    markers = environment.markers
    for owner in installed.distributions.values():
        for needed in requirements_of(owner.metadata, markers):
            found = installed.distributions.get(needed.name)
            if found and needed.specifier.contains(found.version, prereleases=True):
                continue
            state = f"{found.version} is installed" if found else "it is not installed"
            yield Finding(
                id="unmet-requirement",
                severity="warning" if found else "error",
                packages={
                    owner.name: str(owner.version),
                    needed.name: str(found.version) if found else None,
                },
                summary=f"{owner.name} {owner.version} needs {needed}, but {state}",
                remedy=f"Install {needed}, or another release of {owner.name}.",
                cause="Packages were installed or removed one at a time, with no common solution.",
                sources=(shown(owner.path),),
            ).with_repair(install_repair(environment, needed.as_range()))


def broken_records(installed: Installed, environment: Environment) -> Iterator[Finding]:
    for path, problem in installed.damaged:
        name = canonicalize_name(path.stem.partition("-")[0])
        leftover = name.startswith("~")
        yield Finding(
            id="damaged-metadata",
            severity="note" if leftover else "warning",
            packages={} if leftover else {name: None},
            summary=f"{path.name} cannot be read: {problem}",
            remedy=f"Delete {shown(path)}{'' if leftover else ', then install the package again'}.",
            cause="An install was interrupted, or its files were changed. Rules cannot judge it.",
            sources=(shown(path),),
        ).with_repair(None if leftover else _reinstall(environment, PackageRange(name)))
    for second in installed.doubles:
        first = installed.distributions[second.name]
        # Debian and conda ship an egg-info beside a dist-info of the same release.
        if first.version != second.version:
            yield _double(first, second, environment)


def drift(
    locked: Iterable[Demand], installed: Installed, environment: Environment, repair: Repair
) -> Iterator[Finding]:
    markers = environment.markers
    wanted: dict[str, list[Demand]] = {}
    for demand in locked:
        if demand.name and applies(demand.marker, markers):
            wanted.setdefault(demand.name, []).append(demand)

    def finding(
        severity: Severity, packages: dict[str, str | None], text: str, *at: Demand
    ) -> Finding:
        origins = tuple(demand.origin for demand in at if demand.origin)
        remedy = "Install the lock, or write it again."
        return Finding(
            "lock-drift", severity, packages, text, remedy, locations=origins
        ).with_repair(repair)

    versions = installed.versions
    for name, demands in wanted.items():
        found = versions.get(name)
        if not (found and any(x.specifier.contains(found, prereleases=True) for x in demands)):
            text = f"The lock has {demands[0]}, but {found or 'none'} is installed"
            yield finding("warning", {name: str(found) if found else None}, text, *demands)
    if extra := sorted(versions.keys() - wanted.keys() - INSTALLERS):
        packages: dict[str, str | None] = {name: str(versions[name]) for name in extra}
        yield finding("note", packages, "Some installed packages are not in the lock")


def _double(first: Distribution, second: Distribution, environment: Environment) -> Finding:
    return Finding(
        id="duplicate-install",
        severity="warning",
        packages={first.name: str(first.version)},
        summary=f"{first.name} is recorded twice, as {first.version} and as {second.version}",
        remedy=f"Delete {first.path.name} and {second.path.name}, then install the one you want.",
        cause="One install went over another. Version checks may read either record.",
        sources=(shown(first.path), shown(second.path)),
    ).with_repair(
        _reinstall(environment, PackageRange(first.name, f"=={max(first.version, second.version)}"))
    )


def _reinstall(environment: Environment, requirement: PackageRange) -> Repair:
    return install_repair(environment, requirement, "--force-reinstall", "--no-deps")
