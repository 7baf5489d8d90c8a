"""Distributions that wrote different code to the same files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Distribution, Installed
from resolve_env.machine.installer import install_repair, pip_command
from resolve_env.machine.interpreter import Environment
from resolve_env.model.finding import Finding
from resolve_env.model.repair import PackageRange
from resolve_env.model.side_code import SIDE_FOLDERS

_CODE = re.compile(r"^(\w[^,\n]*\.(?:py|pyd|dll|dylib|so(?:\.\d+)*)),([^,\n]*)", re.M)
# Careless wheels ship these, and nobody imports them.
_STRAY = re.compile(rf"({SIDE_FOLDERS}|testing|scripts|tools|samples|build|setup)\b")


def shared_modules(
    installed: Installed, environment: Environment, knowledge: Knowledge
) -> Iterator[Finding]:
    by_top: dict[tuple[object, str], list[Distribution]] = {}
    for owner in installed.distributions.values():
        for top in owner.top_level:
            if not _STRAY.match(top):
                by_top.setdefault((owner.path.parent, top), []).append(owner)
    for (_, top), owners in by_top.items():
        files = {x.name: dict(_CODE.findall(x.record)) for x in owners} if len(owners) > 1 else {}
        for first, second in combinations(owners, 2):
            one, other = files[first.name], files[second.name]
            clashes = [
                path
                for path in one.keys() & other.keys()
                if path.startswith(top) and one[path] != other[path]
                # The members of a namespace package each bring their own copy of this one.
                if not path.endswith("/__init__.py")
            ]
            if clashes:
                yield _finding(first, second, top, min(clashes), environment, knowledge)


def _finding(
    first: Distribution,
    second: Distribution,
    top: str,
    path: str,
    environment: Environment,
    knowledge: Knowledge,
) -> Finding:
    keep = max(first, second, key=lambda owner: (owner.version, owner.name))
    repair = replace(
        install_repair(environment, PackageRange(keep.name, f"=={keep.version}"), "--no-deps"),
        remove=(first.name, second.name),
        remove_command=pip_command(environment, "uninstall"),
    )
    is_cuda = top in knowledge.cuda_library_folders
    what = f"the library {path.rpartition('/')[2]}" if is_cuda else f"the module {top}"
    return Finding(
        id="mixed-cuda" if is_cuda else "shared-module",
        severity="warning",
        packages={owner.name: str(owner.version) for owner in (first, second)},
        summary=f"{first.name} and {second.name} both own {what}",
        remedy="Uninstall both, as each removes the other's files; then install the one you need.",
        cause="The later install wrote over the earlier one, so the files may be a mix of the two.",
        sources=(path,),
    ).with_repair(repair)
