"""Which build of the torch family a job uses, and the session that goes with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from packaging.version import Version

from resolve_env.index.client import BUILT_WITH_TORCH
from resolve_env.model.demand import Sources
from resolve_env.model.torch_table import driver_floor, is_below, known_variants, tabled_build
from resolve_env.model.url import TORCH_INDEX, Url
from resolve_env.planner.problem import problem_of
from resolve_env.planner.request import Job
from resolve_env.solver.opening import Progress, Session, open_session
from resolve_env.solver.policy import solve
from resolve_env.solver.proof import ConflictError
from resolve_env.system.errors import InputError

_VARIANT = re.compile(r"cpu|xpu|cu\d{2,3}|rocm\d+(\.\d+)+")


@contextmanager
def job_session(job: Job, progress: Progress) -> Iterator[Session]:
    sources, notices = _sources(job, progress)
    with open_session(job.options, job.machine, sources, progress) as session:
        yield replace(session, notices=(*notices, *session.notices))


def _sources(job: Job, progress: Progress) -> tuple[Sources, list[str]]:
    sources, asked = job.inputs.sources, job.options.text("torch-backend").lower()
    if asked not in ("", "auto") and not _VARIANT.fullmatch(asked):
        problem = f"{asked!r} is not auto, cpu, xpu, or a build such as cu128 or rocm6.4"
        raise job.options.table("torch-backend").error("torch-backend", problem)
    family = [
        x for x in (*job.inputs.demands, *job.inputs.constraints) if x.name in BUILT_WITH_TORCH
    ]
    locals_ = {x.pinned.local: x for x in family if x.pinned and not x.url}
    pinned = next((x for x in locals_ if x and _VARIANT.fullmatch(x)), "")
    if pinned and asked not in ("", "auto", pinned):
        demand = locals_[pinned]
        raise InputError(f"{demand.origin}: {demand} is not the build that --torch-backend names")
    urls = filter(None, (sources.index_url, *sources.extra_index_urls, *sources.find_links))
    named = [url for url in urls if url.torch_variant or "torch_stable" in url.typed]
    if variant := pinned or (asked if asked != "auto" else ""):
        if any(url.torch_variant in ("", variant) for url in named) or (
            pinned and sources.find_links
        ):
            return replace(sources, torch_variant=variant), []
        return _with_variant(job, variant), []
    if asked == "auto":
        return _automatic(job, progress)
    if named and not all(x in sources.find_links for x in named):
        return _as_meant(job, progress)
    return sources, []


def _with_variant(job: Job, variant: str) -> Sources:
    base = job.options.text("torch-index-url") or TORCH_INDEX
    index = Url(f"{base.rstrip('/')}/{variant}")
    return replace(_without_torch(job.inputs.sources), torch_variant=variant, torch_index=index)


def _without_torch(sources: Sources) -> Sources:
    main = sources.index_url
    return replace(
        sources,
        index_url=None if main and main.torch_variant else main,
        extra_index_urls=[url for url in sources.extra_index_urls if not url.torch_variant],
    )


def _as_meant(job: Job, progress: Progress) -> tuple[Sources, list[str]]:
    """pip takes a pinned torch from the main index when PyTorch's does not have that release."""
    sources = job.inputs.sources
    pin = next(
        (x for x in job.inputs.demands if x.name == "torch" and x.pinned and not x.url), None
    )
    if pin and not (sources.index_url and sources.index_url.torch_variant):
        with open_session(job.options, job.machine, sources, progress) as session:
            if not session.catalog.releases("torch").matching(pin.specifier):
                return _without_torch(sources), [f"{pin} is not on the PyTorch index that is named"]
    return sources, []


def _automatic(job: Job, progress: Progress) -> tuple[Sources, list[str]]:
    """The build that gives the newest torch with no fault on the target."""
    best: tuple[Version, str] | None = None
    variants = _candidates(job)
    locked = job.existing.versions.get("torch") if job.existing else None
    keeps = (
        locked
        and not job.options.flag("upgrade")
        and "torch" not in job.options.words("upgrade-package")
    )
    kept = locked.local if locked and keeps else None
    for variant in sorted(variants, key=lambda x: x != kept):
        with open_session(
            job.options, job.machine, _with_variant(job, variant), progress
        ) as session:
            releases = session.catalog.releases("torch").versions
            if not releases or (best and Version(releases[-1].public) <= best[0]):
                continue
            try:
                solution = solve(problem_of(job, session, job.options.rules_in_force())).solution
            except ConflictError:
                continue
        if "torch" not in solution:
            return job.inputs.sources, []
        if best is None or Version(solution["torch"].version.public) > best[0]:
            best = Version(solution["torch"].version.public), variant
        if variant == kept:
            break
    if best:
        return _with_variant(job, best[1]), [f"--torch-backend auto chose {best[1]}"]
    none = "no build on PyTorch's index suits this target and these requirements"
    return job.inputs.sources, [f"{none}, so the default one is used"] if variants else []


def _candidates(job: Job) -> list[str]:
    """Newest first. The solver judges each by the GPUs' capabilities."""
    target = job.machine.target
    if target.platform and target.platform.system == "macos":
        return []
    if target.gpus is None or (target.nvidia_gpus and not target.driver):
        lacking = "--gpu" if target.gpus is None else "--driver"
        raise InputError(
            f"--torch-backend auto needs to know the target's {lacking[2:]}", f"add {lacking}"
        )
    if not target.nvidia_gpus:
        has_amd = any(gpu.vendor == "amd" for gpu in target.gpus)
        return [x for x in known_variants() if x.startswith("rocm")] if has_amd else ["cpu"]

    def loads(variant: str) -> bool:
        build = tabled_build(Version("0"), target.platform, variant)
        floor = driver_floor(build.cuda, target.platform) if build and build.cuda else None
        return bool(floor and target.driver and not is_below(target.driver, floor))

    return list(filter(loads, known_variants()))
