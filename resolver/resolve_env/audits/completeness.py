"""Packages that are only partly there: files that are gone, and installs that stopped halfway."""

import re
from collections.abc import Iterator
from pathlib import Path

from resolve_env.audits.binaries import MOST_PATHS_SHOWN, binary_paths
from resolve_env.install.transaction import unfinished_change
from resolve_env.machine.installed import Distribution, Installed, name_in_record
from resolve_env.machine.installer import reinstall_repair
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.lost_files import lost_files, lost_its_record
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.repair import PackageRange
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Severity
from resolve_env.system.files import shown
from resolve_env.system.text import count

MISSING_FILES = "missing-files"
INCOMPLETE_INSTALL = "incomplete-install"
# `name.py`, `name/__init__.py` or an extension in their place: what `import name` loads.
_TOP_LEVEL_MODULE = re.compile(r"\w+(/__init__)?\.(py$|cp|abi3|pyd$)")
# A shared library that is linked to or opened by its path, and that Python does not import.
_LIBRARY = re.compile(r"(^|/)lib[^/]*\.so[.\d]*$|\.(dll|dylib)$")
_MOST_NAMES_SHOWN = 5


def incomplete_packages(installed: Installed, environment: Environment) -> PartialReport:
    """Report what is only partly installed, and the packages of which that cannot be told."""
    findings = [_set_aside_finding(path, installed, environment) for path in installed.set_aside]
    findings += _our_unfinished_change(environment)
    unlisted = []
    for owner in installed.distributions.values():
        if lost := lost_files(owner):
            findings.append(_lost_files_finding(owner, lost, environment))
        elif lost_its_record(owner, environment):
            findings.append(_no_record_finding(owner, environment))
        elif not (owner.record or owner.editable):
            unlisted.append(owner.name)
    return PartialReport(tuple(findings), unchecked=_unlisted_gaps(unlisted))


def _lost_files_finding(owner: Distribution, lost: list[str], environment: Environment) -> Finding:
    # Whatever is nearest the top says most.
    lost = sorted(lost, key=lambda path: path.count("/"))
    return Finding(
        id=MISSING_FILES,
        severity=_severity_of_loss(owner, lost),
        packages={owner.name: str(owner.version)},
        summary=f"{owner.name} {owner.version} has lost {count(len(lost), 'file')}: {lost[0]}"
        + (" and more" if lost[1:] else ""),
        remedy=f"Install {owner.name} again.",
        cause="They were deleted, or a package that had the same files was uninstalled.",
        sources=tuple(lost[:MOST_PATHS_SHOWN]),
    ).with_repair(reinstall_repair(environment, owner.as_range()))


def _severity_of_loss(owner: Distribution, lost: list[str]) -> Severity:
    if any(map(_TOP_LEVEL_MODULE.match, lost)):
        return "error"
    # Slimmed images delete the libraries that they do not use, but never all of a package's.
    only_libraries = all(map(_LIBRARY.search, lost))
    return "note" if only_libraries and len(lost) < len(binary_paths(owner)) else "warning"


def _no_record_finding(owner: Distribution, environment: Environment) -> Finding:
    return Finding(
        id=INCOMPLETE_INSTALL,
        severity="warning",
        packages={owner.name: str(owner.version)},
        summary=f"{owner.name} {owner.version} has no list of its files, so some may be missing",
        remedy=f"Install {owner.name} again.",
        cause="Its install stopped halfway, or its RECORD was deleted. pip cannot uninstall it.",
        sources=(shown(owner.path),),
    ).with_repair(reinstall_repair(environment, owner.as_range(), has_record=False))


def _set_aside_finding(path: Path, installed: Installed, environment: Environment) -> Finding:
    name = name_in_record(path)
    remedy = f"Delete what begins with ~ in {shown(path.parent)}"
    # With no metadata left, the name lacks its first letter.
    if name in installed.distributions or name.startswith("~"):
        return Finding(
            id="damaged-metadata",
            severity="note",
            packages={},
            summary=f"{path.name} was left behind by an interrupted pip",
            remedy=f"{remedy}.",
            sources=(shown(path),),
        )
    return Finding(
        id=INCOMPLETE_INSTALL,
        severity="warning",
        packages={name: None},
        summary=f"pip began to replace or remove {name} and did not finish, so it is not installed",
        remedy=f"{remedy}, and install {name} again if you need it.",
        cause="pip renames a package's folders before it deletes them, and was stopped in between.",
        sources=(shown(path),),
    ).with_repair(reinstall_repair(environment, PackageRange(name)))


def _our_unfinished_change(environment: Environment) -> Iterator[Finding]:
    if journal := unfinished_change(environment):
        yield Finding(
            id=INCOMPLETE_INSTALL,
            severity="error",
            packages={},
            summary="resolve-env was killed while it changed this environment",
            remedy="Run `resolve-env sync` or `audit --fix`. Each first puts the old files back.",
            sources=(shown(journal),),
        )


def _unlisted_gaps(names: list[str]) -> tuple[Unchecked, ...]:
    if not names:
        return ()
    listed = ", ".join(names[:_MOST_NAMES_SHOWN])
    if more := names[_MOST_NAMES_SHOWN:]:
        listed += f" and {len(more)} more"
    return (Unchecked(f"Whether files are missing from {listed}", "no RECORD lists the files"),)
