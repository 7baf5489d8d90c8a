"""Whether a wheel whose label names a torch fits the torch beside it."""

from collections.abc import Iterator, Mapping

from packaging.version import Version

from resolve_env.model.build_tag import BuildTag
from resolve_env.model.finding import TAG_PREFIX, Finding
from resolve_env.model.torch_build import TORCH
from resolve_env.rules.findings import version_texts
from resolve_env.rules.matcher import Matcher


def misfit(tag: BuildTag, torch: Version, matcher: Matcher) -> str:
    """Return what a wheel was built for that this torch is not; "" if it may well fit."""
    if torch.release[:2] != tag.torch:
        return f"torch {tag.torch_text}"
    build = matcher.build_of(torch)
    if build is None:
        return ""
    if tag.backend == "cpu" and build.cuda and matcher.target.nvidia_gpus:
        return "the CPU alone"
    if tag.backend == "rocm" != build.backend:
        return "ROCm"
    if tag.cuda and not (build.cuda and build.cuda.major == tag.cuda[0]):
        return f"CUDA {tag.cuda[0]}"
    has_new_abi = matcher.knowledge.torch.has_cxx11_abi(torch, matcher.target.platform)
    if None not in (tag.cxx11_abi, has_new_abi) and tag.cxx11_abi != has_new_abi:
        return "the C++11 ABI" if tag.cxx11_abi else "the ABI from before C++11"
    return ""


def tag_findings(versions: Mapping[str, Version], matcher: Matcher) -> Iterator[Finding]:
    """Yield a finding for each package whose label names another torch than the one here."""
    torch = versions.get(TORCH)
    for name, version in versions.items():
        tag = BuildTag.of(version) if version.local and name != TORCH else None
        if tag and torch and (built_for := misfit(tag, torch, matcher)):
            yield Finding(
                id=TAG_PREFIX + name,
                # Such a build loads, and fails only on a tensor that is on the GPU.
                severity="warning"
                if tag.backend == "cpu" and torch.release[:2] == tag.torch
                else "error",
                packages=version_texts((name, TORCH), versions),
                summary=f"This wheel of {name} was built for {built_for}",
                remedy="Use its wheel for this torch, or the torch that its label names.",
                cause=f"Its label, +{version.local}, says what it was compiled against.",
                symptom="undefined symbol",
            )
