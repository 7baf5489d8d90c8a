"""Extensions that an image cannot compile, because its CUDA toolkit is not that of its torch."""

from collections.abc import Iterator, Sequence

from resolve_env.knowledge import Knowledge
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.finding import TOOLKIT_MISMATCH, Finding
from resolve_env.model.target import Platform
from resolve_env.model.torch_build import TORCH
from resolve_env.rules.named_build import build_named_by


def toolkit_mismatches(
    inputs: Inputs, demands: Sequence[Demand], platform: Platform | None, knowledge: Knowledge
) -> Iterator[Finding]:
    """Yield a warning for each of these lines that would be compiled with the wrong toolkit.

    It is no error: some builds first look for a wheel online, and an image may add a toolkit.
    """
    # A page of links is how these packages are usually offered ready-built.
    if not inputs.toolkit or inputs.sources.find_links:
        return
    torch = next((each for each in demands if each.name == TORCH and each.pinned), None)
    if not (torch and torch.pinned):
        return
    toolkit, image = inputs.toolkit
    build = build_named_by(inputs, platform or Platform.parse("linux"), knowledge, torch.pinned)
    # torch's build helper refuses another major version, and only warns of another minor one.
    if not (build and build.cuda) or build.cuda.major == toolkit.major:
        return
    for demand in demands:
        is_wheel = demand.url and ".whl" in demand.url.typed
        is_extension = demand.name in knowledge.torch_extensions.packages
        if is_extension and not is_wheel and demand.step >= torch.step:
            origins = (demand.origin, torch.origin, image)
            yield Finding(
                id=TOOLKIT_MISMATCH,
                severity="warning",
                packages={demand.name: str(demand.pinned or "") or None, TORCH: str(torch.pinned)},
                summary=f"{demand.name} cannot be compiled with this image's CUDA {toolkit}",
                cause=f"torch {torch.pinned} is built for CUDA {build.cuda}.",
                symptom=f"RuntimeError: The detected CUDA version ({toolkit}) mismatches",
                remedy=f"Start from an image with CUDA {build.cuda}, or install a build of torch "
                f"for CUDA {toolkit.major}, or a ready wheel of {demand.name}.",
                locations=tuple(dict.fromkeys(filter(None, origins))),
            )
