"""Companions of torch, such as torchvision, that were built for another build of it."""

from collections.abc import Iterator

from resolve_env.knowledge import Knowledge
from resolve_env.machine.installed import Distribution, Installed
from resolve_env.machine.installer import install_repair
from resolve_env.machine.interpreter import Environment
from resolve_env.machine.torch_build import installed_variant
from resolve_env.model.copies import replace
from resolve_env.model.finding import Finding
from resolve_env.model.repair import PackageRange
from resolve_env.model.torch_build import TORCH, VERSION_FILE
from resolve_env.model.torch_table import cuda_of_variant
from resolve_env.model.url import TORCH_INDEX

_SYMPTOM = "PyTorch and its companion were compiled with different CUDA versions"


def mixed_builds(
    installed: Installed, environment: Environment, knowledge: Knowledge
) -> Iterator[Finding]:
    """Yield a finding for each companion whose build does not go with that of torch."""
    torch = installed.distributions.get(TORCH)
    torch_variant = installed_variant(torch) if torch else ""
    if not (torch and torch_variant):
        return
    for name, lenient_releases in knowledge.torch_companions.items():
        companion = installed.distributions.get(name)
        variant = installed_variant(companion) if companion else ""
        if not companion or variant in ("", torch_variant):
            continue
        if companion.version in lenient_releases and _same_major_cuda(torch_variant, variant):
            continue
        wanted = PackageRange(name, f"=={companion.version.public}+{torch_variant}")
        repair = install_repair(environment, wanted, "--no-deps")
        repair = replace(repair, index_url=f"{TORCH_INDEX}/{torch_variant}")
        yield _finding(torch, torch_variant, companion, variant).with_repair(repair)


def _same_major_cuda(first_variant: str, second_variant: str) -> bool:
    first, second = cuda_of_variant(first_variant), cuda_of_variant(second_variant)
    return first is not None and second is not None and first.major == second.major


def _finding(
    torch: Distribution, torch_variant: str, companion: Distribution, variant: str
) -> Finding:
    name = companion.name
    both_cuda = "cpu" not in (torch_variant, variant)
    return Finding(
        id="mixed-cuda",
        severity="error" if both_cuda else "warning",
        packages={torch.name: str(torch.version), name: str(companion.version)},
        summary=f"torch is a {torch_variant} build, but {name} is a {variant} build",
        remedy=f"Install torch and {name} in one command, from one index.",
        cause=f"{name} is compiled for one build of torch, and its metadata names none.",
        symptom=_SYMPTOM if both_cuda else "",
        sources=(VERSION_FILE, f"{name}/version.py"),
    )
