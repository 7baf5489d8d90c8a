"""Choosing the build of torch, such as cu128, when a request names one or leaves it to us."""

from packaging.version import Version

from resolve_env.config.indexes import catalog_for
from resolve_env.config.schema import Settings
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.sources import ProjectIndex, Sources
from resolve_env.model.torch_build import TORCH, VARIANT
from resolve_env.model.torch_table import cuda_of_variant, is_driver_below
from resolve_env.model.url import TORCH_INDEX, Url
from resolve_env.planner.plan import Goal, find_plan
from resolve_env.planner.problem import problem_for
from resolve_env.planner.request import Request
from resolve_env.solver.proof import ConflictError
from resolve_env.system.errors import InputError
from resolve_env.system.progress import Progress


def with_torch_build(request: Request, progress: Progress) -> Request:
    """Return the request, with sources that give the build of torch that it asks for."""
    sources = request.sources
    asked = request.settings.torch_backend.lower()
    named = "" if asked == "auto" else asked
    pinned, pin = _pinned_variant(request)
    if pin and named not in ("", pinned):
        raise InputError(f"{pin.origin}: {pin} is not the build that --torch-backend names")

    with catalog_for(request.config, request.machine, sources, progress) as catalog:
        if index := catalog.sources.pinned_index(TORCH):
            return _with_pinned_index(request, index, named)
        torch_urls = [
            url
            for url in sources.urls
            if url.has_torch_builds
            and (url in sources.find_links or catalog.index.is_pytorchs(url))
        ]
    others = _without(torch_urls, sources)
    if variant := pinned or named:
        # A page with no variant in its address lists every build.
        has_its_index = any(url.torch_variant in ("", variant) for url in torch_urls)
        if has_its_index or (pinned and sources.find_links):
            return replace(request, sources=replace(sources, torch_variant=variant))
        return replace(request, sources=sources_with_variant(variant, others, request.settings))
    if asked == "auto":
        return _with_best_variant(request, others, progress)
    if any(
        url in sources.extra_index_urls and not isinstance(url, ProjectIndex) for url in torch_urls
    ):
        return _as_pip_would(request, others, progress)
    return request


def _pinned_variant(request: Request) -> tuple[str, Demand | None]:
    """Return the variant that a pin such as `torch==2.5.1+cu118` names, and that pin."""
    for demand in (*request.inputs.demands, *request.inputs.constraints):
        if demand.name in request.config.knowledge.built_with_torch and not demand.url:
            label = demand.pinned.local if demand.pinned else None
            if label and VARIANT.fullmatch(label):
                return label, demand
    return "", None


def _with_pinned_index(request: Request, index: Url, named: str) -> Request:
    """Leave torch on the index that the project pins it to, unless another build is named."""
    if named and named != index.torch_variant:
        problem = (
            f"the project takes torch from {index}, and not the build that --torch-backend names"
        )
        raise InputError(problem, "remove one of the two")
    return request


def sources_with_variant(variant: str, others: Sources, settings: Settings) -> Sources:
    """Return the other sources, with PyTorch's index for this build."""
    base = settings.torch_index_url or TORCH_INDEX
    index = Url(f"{base.rstrip('/')}/{variant}")
    return replace(others, torch_variant=variant, torch_index=index)


def _without(indexes: list[Url], sources: Sources) -> Sources:
    return replace(
        sources,
        index_url=None if sources.index_url in indexes else sources.index_url,
        extra_index_urls=[url for url in sources.extra_index_urls if url not in indexes],
        last_indexes=[url for url in sources.last_indexes if url not in indexes],
    )


def _as_pip_would(request: Request, others: Sources, progress: Progress) -> Request:
    """Drop an extra index of PyTorch's that lacks the pinned torch, as pip would pass it over."""
    sources = request.sources
    on_torch = [demand for demand in request.inputs.demands if demand.name == TORCH]
    pin = next((demand for demand in on_torch if demand.pinned and not demand.url), None)
    if pin is None or sources.index_url != others.index_url:
        return request
    with catalog_for(request.config, request.machine, sources, progress) as catalog:
        versions = catalog.releases(TORCH).versions
    if any(pin.specifier.contains(version, prereleases=True) for version in versions):
        return request
    notice = f"{pin} is not on the PyTorch index that is named"
    return replace(request, sources=others, source_notices=(notice,))


def _with_best_variant(request: Request, others: Sources, progress: Progress) -> Request:
    """Choose the build that solves with the newest torch. A locked build stays if it solves."""
    variants = _loadable_variants(request)
    locked = _locked_variant(request)
    best_variant, best_version = "", Version("0")
    for variant in sorted(variants, key=lambda variant: variant != locked):
        sources = sources_with_variant(variant, others, request.settings)
        with catalog_for(request.config, request.machine, sources, progress) as catalog:
            offered = catalog.releases(TORCH).versions
            if not offered or Version(offered[-1].public) <= best_version:
                continue
            try:
                problem = problem_for(request, catalog, request.config.rules_in_force())
                versions = find_plan(Goal(problem)).versions
            except ConflictError:
                continue
        if TORCH not in versions:
            return request
        if (version := Version(versions[TORCH].public)) > best_version:
            best_variant, best_version = variant, version
        if variant == locked:
            break
    if best_variant:
        notice = f"--torch-backend auto chose {best_variant}"
        return replace(
            request,
            sources=sources_with_variant(best_variant, others, request.settings),
            source_notices=(notice,),
        )
    if variants:
        notice = "no build on PyTorch's index suits this target and these requirements"
        return replace(request, source_notices=(f"{notice}, so the default one is used",))
    return request


def _locked_variant(request: Request) -> str | None:
    """Return the variant in the existing lock, unless torch is to be upgraded."""
    is_upgraded = request.settings.upgrade or any(each.name == TORCH for each in request.upgrades)
    locked = request.existing.versions.get(TORCH) if request.existing else None
    return locked.local if locked and not is_upgraded else None


def _loadable_variants(request: Request) -> list[str]:
    """Return the builds that the target's driver can load, newest first.

    One that never had kernels for the GPUs is left out. The solver judges each other by release.
    """
    target, table = request.machine.target, request.config.knowledge.torch
    if target.platform and target.platform.system == "macos":
        return []
    if target.gpus is None:
        raise InputError("--torch-backend auto needs to know the target's gpu", "add --gpu")
    if not target.nvidia_gpus:
        amd = [gpu.architecture for gpu in target.gpus if gpu.vendor == "amd"]
        return table.rocm_variants_for(list(filter(None, amd))) if amd else ["cpu"]
    if target.driver is None:
        raise InputError("--torch-backend auto needs to know the target's driver", "add --driver")
    capabilities = [gpu.capability for gpu in target.nvidia_gpus if gpu.capability]
    loadable = []
    for variant in table.variants:
        cuda = cuda_of_variant(variant)
        floor = table.driver_floor(cuda, target.platform) if cuda else None
        may_run = all(table.may_run_on(variant, each) for each in capabilities)
        if floor and may_run and not is_driver_below(target.driver, floor):
            loadable.append(variant)
    return loadable
