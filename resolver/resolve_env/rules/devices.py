"""Packages that would not use the target's GPU, and that no change of versions would mend."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.demand import Demand
from resolve_env.model.device_facts import CpuFallback
from resolve_env.model.finding import NEEDS_CUDA, NO_AMD_KERNELS, RUNS_ON_CPU, Finding
from resolve_env.model.target import Gpu
from resolve_env.model.torch_build import TORCH
from resolve_env.rules.findings import version_texts
from resolve_env.rules.matcher import Matcher, PackageSet


class Wanted(NamedTuple):
    """What a project asks for by name, as opposed to what comes with that."""

    extras: Mapping[str, Collection[str]]
    """For each such package, the extras that are asked for."""

    @staticmethod
    def of(demands: Iterable[Demand]) -> "Wanted":
        extras: dict[str, set[str]] = {}
        for demand in demands:
            extras.setdefault(demand.name, set()).update(demand.extras)
        return Wanted(extras)


def device_findings(matcher: Matcher, packages: PackageSet, wanted: Wanted) -> list[Finding]:
    """Return a finding for each package that would leave the target's GPU unused, or fail on it."""
    target = matcher.target
    if not target.gpus:
        return []
    vendor = "nvidia" if target.nvidia_gpus else target.gpus[0].vendor
    cases = (each for each in matcher.knowledge.devices.runs_on_cpu if each.vendor == vendor)
    found = [
        _on_cpu(each, packages) for each in cases if _falls_back(each, matcher, packages, wanted)
    ]
    if vendor != "nvidia":
        found += [*_needing_cuda(matcher, packages), *_torch_on_amd(matcher, packages)]
    return found


def _falls_back(case: CpuFallback, matcher: Matcher, packages: PackageSet, wanted: Wanted) -> bool:
    platform, version = matcher.target.platform, packages.versions.get(case.package)
    if case.package not in packages or not (platform and platform.is_one_of(case.platforms)):
        return False
    if version and version not in Bounds(case.releases):
        return False
    # conda has builds for CUDA under the same names.
    if wanted.extras.keys().isdisjoint(case.wanted_by) or packages.from_conda & {*case.wanted_by}:
        return False
    labelled = [f"{name}+{each.local}" for name, each in packages.versions.items() if each.local]
    if _matching((*packages.names, *labelled), case.unless):
        return False
    # A list of requirements shows the extra, and not the packages that it brings.
    return packages.complete or not _matching(wanted.extras.get(case.package, ()), case.extras)


def _on_cpu(case: CpuFallback, packages: PackageSet) -> Finding:
    will = "will" if case.severity != "note" else "may"
    return Finding(
        id=RUNS_ON_CPU,
        severity=case.severity,
        packages=version_texts([case.package], packages.versions),
        summary=f"{case.package} {will} run on the CPU, although the target has a GPU",
        remedy=f"{case.remedy} If the CPU is what you want, ignore {RUNS_ON_CPU}.",
        cause=case.cause,
        symptom=case.symptom,
        sources=case.sources,
    )


def _needing_cuda(matcher: Matcher, packages: PackageSet) -> Iterator[Finding]:
    assert matcher.target.gpus
    facts, gpu = matcher.knowledge.devices, matcher.target.gpus[0]
    patterns = facts.needs_cuda if gpu.vendor == "amd" else facts.useless_on_a_mac
    for name in _matching(packages.names, patterns):
        yield _needs_cuda(name, packages, gpu, "Remove it, or use its counterpart for that GPU.")
    if gpu.vendor == "amd" and not _is_for_rocm(packages.versions.get(TORCH)):
        for name in _matching(packages.names, facts.cuda_unless_built_for_rocm):
            if not _is_for_rocm(packages.versions.get(name)):
                yield _needs_cuda(name, packages, gpu, f"Take a build of {name} for ROCm.")


def _torch_on_amd(matcher: Matcher, packages: PackageSet) -> Iterator[Finding]:
    gpus = [gpu for gpu in matcher.target.gpus or () if gpu.vendor == "amd"]
    version = packages.versions.get(TORCH)
    build = matcher.build_of(version) if gpus and version else None
    if build and build.cuda:
        remedy = "Take a build for ROCm, as with --torch-backend auto."
        yield _needs_cuda(TORCH, packages, gpus[0], remedy, "is the build for CUDA")
    built_for = (
        matcher.knowledge.torch.rocm_architectures.get(version.local or "") if version else ()
    )
    for gpu in gpus:
        if built_for and gpu.architecture and gpu.architecture not in built_for:
            yield Finding(
                id=NO_AMD_KERNELS,
                severity="warning",
                packages=version_texts([TORCH], packages.versions),
                summary=f"This torch build has no kernels for {gpu}",
                remedy="Try --torch-backend auto, or set HSA_OVERRIDE_GFX_VERSION to a relative.",
                cause=f"It is built for {', '.join(built_for)}; the GPU is {gpu.architecture}.",
                symptom="HIP error: invalid device function",
            )


def _needs_cuda(
    name: str, packages: PackageSet, gpu: Gpu, remedy: str, needs: str = "needs CUDA"
) -> Finding:
    return Finding(
        id=NEEDS_CUDA,
        severity="warning",
        packages=version_texts([name], packages.versions),
        summary=f"{name} {needs}, so it cannot use the target's {gpu}",
        remedy=remedy,
        cause="CUDA runs only on NVIDIA's GPUs.",
    )


def _is_for_rocm(version: Version | None) -> bool:
    return bool(version and "rocm" in (version.local or ""))


def _matching(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatchcase(name, each) for each in patterns))
