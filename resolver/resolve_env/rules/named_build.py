"""The build of torch that a requirements file leads to, judged from the file alone."""

from urllib.parse import urlsplit

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.model.demand import Inputs
from resolve_env.model.target import Platform
from resolve_env.model.torch_build import TORCH, TorchBuild
from resolve_env.model.url import Url


def build_named_by(
    inputs: Inputs, platform: Platform | None, knowledge: Knowledge, version: Version
) -> TorchBuild | None:
    """Return the build that installing a file would give for this version, or None if unknown."""
    on_torch = [demand for demand in inputs.demands if demand.name == TORCH]
    if on_torch and all(demand.conda for demand in on_torch):
        return _conda_build(inputs, knowledge)
    indexes = [url for url in inputs.sources.urls if url.torch_variant]
    variants = {url.torch_variant for url in indexes}
    is_foreign = any(not demand.is_from_index for demand in on_torch)
    # Only asking it would tell a mirror from another project's index, such as /llama/whl/cu124.
    is_foreign |= not all(map(_is_likely_pytorchs, indexes))
    if version.local or not (variants or is_foreign or inputs.torch_elsewhere):
        return knowledge.torch.build(version, platform)
    if is_foreign or len(variants) != 1:
        return None
    build = knowledge.torch.build(version, platform, variants.pop())
    # With no row in the table, that index may not have this release at all.
    return build if build and build.is_fully_known else None


def _is_likely_pytorchs(index: Url) -> bool:
    path = urlsplit(index.address).path.rstrip("/")
    return index.is_surely_pytorchs or path == f"/whl/{index.torch_variant}"


def _conda_build(inputs: Inputs, knowledge: Knowledge) -> TorchBuild | None:
    """Return the build that other packages of a conda file choose. Its kernels are not known."""
    for demand in inputs.demands:
        backend = knowledge.conda_torch_builds.get(demand.name) if demand.conda else None
        if backend == "cpu":
            return TorchBuild("cpu")
        exact = [part.version for part in demand.specifier if part.operator == "=="]
        if backend == "cuda" and exact:
            cuda = Version(exact[0].removesuffix(".*"))
            return TorchBuild("cuda", Version(f"{cuda.major}.{cuda.minor}"))
    return None
