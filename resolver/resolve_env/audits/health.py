"""What can be wrong with an environment apart from the rules: requirements and records."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Distribution, Installed, name_in_record
from resolve_env.machine.installer import INSTALLERS, install_repair, reinstall_repair
from resolve_env.machine.interpreter import Environment
from resolve_env.metadata.core import requirements_of
from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding
from resolve_env.model.markers import applies
from resolve_env.model.repair import PackageRange, Repair
from resolve_env.system.files import shown

_DRIFT_REMEDY = "Install the lock, or write it again."


def unmet_requirements(
    installed: Installed, environment: Environment, knowledge: Knowledge
) -> Iterator[Finding]:
    """Yield a finding for each dependency that is missing, or installed at the wrong version."""
    markers = environment.markers
    versions = installed.versions
    stood_in_for = knowledge.overlaps.included_in(versions) - versions.keys()
    for owner in installed.distributions.values():
        for needed in requirements_of(owner.metadata, markers):
            version = versions.get(needed.name)
            if not _satisfies(version, needed) and needed.name not in stood_in_for:
                repair = install_repair(environment, needed.as_range())
                yield _unmet_finding(owner, needed, version).with_repair(repair)


def broken_records(installed: Installed, environment: Environment) -> Iterator[Finding]:
    """Yield a finding for each record that cannot be read, and each package recorded twice."""
    for path, problem in installed.damaged:
        yield _damaged_finding(path, problem, environment)
    for second in installed.duplicates:
        first = installed.distributions[second.name]
        # Debian and conda ship an egg-info beside a dist-info of the same release.
        if first.version != second.version:
            yield _duplicate_finding(first, second, environment)


def lock_drift(
    locked: Iterable[Demand], installed: Installed, environment: Environment, repair: Repair
) -> Iterator[Finding]:
    """Yield a finding for each pin that is not installed, and one for all that is not pinned."""
    markers = environment.markers
    pins_by_name: dict[str, list[Demand]] = {}
    for pin in locked:
        if pin.name and applies(pin.marker, markers):
            pins_by_name.setdefault(pin.name, []).append(pin)

    versions = installed.versions
    for name, pins in pins_by_name.items():
        version = versions.get(name)
        if not any(_satisfies(version, pin) for pin in pins):
            yield Finding(
                id="lock-drift",
                severity="warning",
                packages={name: str(version) if version else None},
                summary=f"The lock has {pins[0]}, but {version or 'none'} is installed",
                remedy=_DRIFT_REMEDY,
                locations=tuple(pin.origin for pin in pins if pin.origin),
            ).with_repair(repair)
    if unlocked := sorted(versions.keys() - pins_by_name.keys() - INSTALLERS):
        yield Finding(
            id="lock-drift",
            severity="note",
            packages={name: str(versions[name]) for name in unlocked},
            summary="Some installed packages are not in the lock",
            remedy=_DRIFT_REMEDY,
        ).with_repair(repair)


def _satisfies(version: Version | None, demand: Demand) -> bool:
    return version is not None and demand.specifier.contains(version, prereleases=True)


def _unmet_finding(owner: Distribution, needed: Demand, version: Version | None) -> Finding:
    state = f"{version} is installed" if version else "it is not installed"
    return Finding(
        id="unmet-requirement",
        severity="warning" if version else "error",
        packages={owner.name: str(owner.version), needed.name: str(version) if version else None},
        summary=f"{owner.name} {owner.version} needs {needed}, but {state}",
        remedy=f"Install {needed}, or another release of {owner.name}.",
        cause="Packages were installed or removed one at a time, with no common solution.",
        sources=(shown(owner.path),),
    )


def _damaged_finding(path: Path, problem: str, environment: Environment) -> Finding:
    name = name_in_record(path)
    return Finding(
        id="damaged-metadata",
        severity="warning",
        packages={name: None},
        summary=f"{path.name} cannot be read: {problem}",
        remedy=f"Delete {shown(path)}, then install the package again.",
        cause="An install was interrupted, or its files were changed. Rules cannot judge it.",
        sources=(shown(path),),
    ).with_repair(reinstall_repair(environment, PackageRange(name)))


def _duplicate_finding(
    first: Distribution, second: Distribution, environment: Environment
) -> Finding:
    newer = PackageRange(first.name, f"=={max(first.version, second.version)}")
    return Finding(
        id="duplicate-install",
        severity="warning",
        packages={first.name: str(first.version)},
        summary=f"{first.name} is recorded twice, as {first.version} and as {second.version}",
        remedy=f"Delete {first.path.name} and {second.path.name}, then install the one you want.",
        cause="One install went over another. Version checks may read either record.",
        sources=(shown(first.path), shown(second.path)),
    ).with_repair(reinstall_repair(environment, newer))
