"""Distributions that wrote different code to the same files."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from resolve_env.audits.binaries import file_name
from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Distribution, Installed
from resolve_env.machine.installer import install_repair, pip_command
from resolve_env.machine.interpreter import Environment
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding
from resolve_env.model.overlap import CODE_IN_RECORD, STRAY_MODULE, clashing_paths
from resolve_env.model.repair import PackageRange


def shared_modules(
    installed: Installed, environment: Environment, knowledge: Knowledge
) -> Iterator[Finding]:
    """Yield a finding for each pair of distributions that clash within a top-level module."""
    for (_, module), owners in _owners_by_module(installed).items():
        if len(owners) == 1:
            continue
        hashes = {owner.name: dict(CODE_IN_RECORD.findall(owner.record)) for owner in owners}
        for first, second in combinations(owners, 2):
            paths = _differing(hashes[first.name], hashes[second.name])
            clash = next((path for path in paths if path.startswith(module)), "")
            if clash and not knowledge.overlaps.can_live_together(first.name, second.name):
                yield _finding(first, second, module, clash, environment, knowledge)


def _owners_by_module(installed: Installed) -> dict[tuple[Path, str], list[Distribution]]:
    """Return the distributions that have each top-level module, by site folder and module."""
    owners: dict[tuple[Path, str], list[Distribution]] = {}
    for owner in installed.distributions.values():
        for module in owner.top_level:
            if not STRAY_MODULE.match(module):
                owners.setdefault((owner.path.parent, module), []).append(owner)
    return owners


def _differing(first: dict[str, str], second: dict[str, str]) -> list[str]:
    return clashing_paths(first, second, lambda path: first[path] != second[path])


def _finding(
    first: Distribution,
    second: Distribution,
    module: str,
    path: str,
    environment: Environment,
    knowledge: Knowledge,
) -> Finding:
    needless = knowledge.overlaps.needless(first.name, second.name)
    kept = max(first, second, key=lambda owner: (owner.name != needless, owner.version, owner.name))
    repair = replace(
        install_repair(environment, PackageRange(kept.name, f"=={kept.version}"), "--no-deps"),
        remove=(first.name, second.name),
        remove_command=pip_command(environment, "uninstall"),
    )
    is_cuda = module in knowledge.cuda_library_folders
    what = f"the library {file_name(path)}" if is_cuda else f"the module {module}"
    return Finding(
        id="mixed-cuda" if is_cuda else "shared-module",
        severity="warning",
        packages={owner.name: str(owner.version) for owner in (first, second)},
        summary=f"{first.name} and {second.name} both own {what}",
        remedy="Uninstall both, as each removes the other's files; then install the one you need.",
        cause="The later install wrote over the earlier one, so the files may be a mix of the two.",
        sources=(path,),
    ).with_repair(repair)
