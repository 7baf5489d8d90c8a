"""From a plan to a lock: its pins with their reasons, its text, and what to tell the user."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from resolve_env.index.client import OFFERED
from resolve_env.lockfile import pylock_format, requirements_format
from resolve_env.lockfile.portable import portable_pin
from resolve_env.machine.pip_config import PipConfig
from resolve_env.model.copies import replace
from resolve_env.model.demand import FROM_ENV, UPGRADE_PACKAGE, Demand
from resolve_env.model.finding import NO_LINK_CHECK, Finding, Unchecked, is_learned, worst_first
from resolve_env.model.lock import GIT_REFS, Artifact, Lock, Pin, Reason
from resolve_env.model.results import Adjustment, LockResult, PartialReport
from resolve_env.model.torch_build import TORCH
from resolve_env.planner.evidence.builds import torch_extensions
from resolve_env.planner.learned import forgotten_notices, to_record
from resolve_env.planner.lock_sources import (
    emitted_sources,
    unaddressed_notices,
    with_file_addresses,
)
from resolve_env.planner.patch_releases import depends_on_patch, patch_notices
from resolve_env.planner.plan import Plan
from resolve_env.planner.request import Request
from resolve_env.solver.policy import LONG_WALK_DAYS, Resolution
from resolve_env.solver.release import Release
from resolve_env.system.files import relative
from resolve_env.system.text import count

_NEWLINES = {"lf": "\n", "crlf": "\r\n", "native": os.linesep}


def build_lock(request: Request, plan: Plan, report: PartialReport) -> LockResult:
    """Return the lock for a plan, not yet written. `report` is what is still wrong with it."""
    existing, catalog = request.existing, plan.problem.catalog
    pins = pins_of(request, plan, report.findings)
    text = lock_text(request, pins, plan)
    previous = existing.versions_for(catalog.markers) if existing else {}
    has_hashes = request.is_for_pylock or request.settings.generate_hashes
    return LockResult(
        path=request.output,
        text=text,
        changed=existing is None or existing.text != text,
        written=False,
        target=request.machine.target,
        pins={pin.name: str(pin.version) for pin in pins},
        previous={name: str(version) for name, version in previous.items()},
        adjustments=tuple(_adjustments(pins, plan.resolution)),
        direct=frozenset(demand.name for demand in plan.problem.demands if not demand.why),
        previous_reasons=existing.reasons if existing else {},
        relaxed=plan.relaxation.changes if plan.relaxation else (),
        findings=worst_first(report.findings),
        checked=report.checked,
        unchecked=(*report.unchecked, *_unchecked(request, pins)),
        notices=(
            *request.machine.notices,
            *request.inputs.notices,
            *request.config.notices,
            *_release_notices(request, plan, locked=set(previous)),
            *patch_notices(request, plan),
            *forgotten_notices(plan),
            *report.notices,
            *_hints(request, pins),
            *_extension_notices(plan),
            *_source_notices(request),
            *(() if has_hashes else unaddressed_notices(pins, catalog)),
        ),
    )


def carried_reasons(request: Request) -> dict[str, list[Reason]]:
    """Return the existing lock's reasons that a pin may keep, if it stays.

    Once the inputs change, reasons are worked out anew. But what the link check or a run once
    mended is not found again, so those reasons are always kept.
    """
    existing = request.existing
    if existing is None:
        return {}
    if existing.record and existing.record.digest == request.record.digest:
        return existing.reasons
    return {
        name: reasons
        for name, reasons in existing.reasons.items()
        if any(reason.effect == "held back" and is_learned(reason.rule) for reason in reasons)
    }


def pins_of(request: Request, plan: Plan, findings: Sequence[Finding] = ()) -> tuple[Pin, ...]:
    """Return a plan's pins, sorted by name. A warning among the findings is noted on its pin."""
    resolution, catalog = plan.resolution, plan.problem.catalog
    with_files = request.is_for_pylock or request.settings.generate_hashes
    asked_by = _asked_by(request, resolution)
    kept_reasons = _kept_reasons(request, resolution)
    pins = []
    for name, choice in sorted(resolution.solution.items()):
        if name in request.inputs.virtual and catalog.index.is_offered(name):
            continue
        release = Release(catalog, name, choice.position)
        parents = {parent for parent, _ in choice.needed_by}
        pin = Pin(
            name,
            choice.version,
            extras=tuple(sorted(choice.extras & release.extras)),
            via=tuple(sorted(parents.union(asked_by.get(name, ())))),
            reasons=(*kept_reasons.get(name, ()), *_new_reasons(name, resolution, findings)),
            artifacts=tuple(_artifacts(release)) if with_files else (),
            remark=release.metadata.remark,
            url_source=catalog.index.url_sources.get(name),
        )
        pins.append(pin)
    return tuple(pins)


def lock_text(request: Request, pins: tuple[Pin, ...], plan: Plan) -> str:
    """Return the text of a lock, in the format and the style that the request asks for."""
    settings, record, catalog = request.settings, request.record, plan.problem.catalog
    record = replace(
        record, learned=to_record(plan, request), built_with_torch=torch_extensions(plan)
    )
    if depends_on_patch(request, plan):
        record = replace(record, target=request.machine.target.as_settings(patch=True))
    url_sources = [pin.url_source for pin in pins if pin.url_source]
    if refs := [f"{source.url}@{source.ref}" for source in url_sources if source.commit]:
        record = replace(record, options={**record.options, GIT_REFS: refs})
    lock = Lock(pins, record, request.command)
    if request.output and request.is_for_pylock:
        folder, is_named = request.output.parent, bool(catalog.sources.index_url)
        portable = [
            portable_pin(pin, folder, catalog.index, index_is_named=is_named) for pin in pins
        ]
        text = pylock_format.render(replace(lock, pins=tuple(portable)), catalog.markers)
    else:
        style = requirements_format.Style(
            header=settings.header,
            annotate=settings.annotate,
            one_line_via=settings.annotation_style == "line",
            hashes=settings.generate_hashes,
            extras=not settings.strip_extras,
            unsafe=settings.allow_unsafe,
        )
        pins = tuple(with_file_addresses(pins, catalog, settings))
        sources = emitted_sources(pins, catalog, settings)
        text = requirements_format.render(replace(lock, pins=pins, sources=sources), style)
    as_before = "\r\n" if request.existing and "\r\n" in request.existing.text else "\n"
    return text.replace("\n", _NEWLINES.get(settings.newline.lower(), as_before))


def _asked_by(request: Request, resolution: Resolution) -> dict[str, set[str]]:
    """Return the files that ask for each package, as a `via` comment names them."""
    problem = resolution.problem
    overrides = {demand.origin for demand in request.inputs.overrides}
    asked_by: dict[str, set[str]] = {}
    for flag, demands in (("-r", problem.demands), ("-c", problem.constraints)):
        for demand in demands:
            if label := _via_label(demand, "--override" if demand.origin in overrides else flag):
                asked_by.setdefault(demand.name, set()).add(label)
    return asked_by


def _via_label(demand: Demand, flag: str) -> str:
    if demand.origin is None or demand.origin in (FROM_ENV, UPGRADE_PACKAGE) or demand.why:
        return ""
    path = relative(demand.origin.path, Path())
    return f"{demand.project} ({path})" if demand.project else f"{flag} {path}"


def _kept_reasons(request: Request, resolution: Resolution) -> Mapping[str, list[Reason]]:
    """Return the old reasons of the pins that merely stayed, as far as their rules still apply."""
    problem, solution = resolution.problem, resolution.solution
    in_force = {rule.id for rule in problem.rules}

    def still_applies(reason: Reason) -> bool:
        exists = reason.rule in in_force or is_learned(reason.rule)
        return (
            exists and reason.effect == "held back" and reason.rule not in request.settings.ignore
        )

    kept = {}
    for name, reasons in carried_reasons(request).items():
        has_stayed = name in solution and problem.preferred.get(name) == solution[name].version
        if has_stayed and name not in resolution.held_back:
            kept[name] = list(filter(still_applies, reasons))
    return kept


def _new_reasons(
    name: str, resolution: Resolution, findings: Sequence[Finding]
) -> Iterator[Reason]:
    if rule := resolution.solution[name].added_by:
        yield Reason("added", rule.id, rule.summary)
    if held := resolution.held_back.get(name):
        yield from (Reason("held back", rule.id, rule.summary) for rule in held.rules)
    for finding in findings:
        at_fault = next(iter(finding.packages), None)
        if finding.severity == "warning" and at_fault == name:
            yield Reason("warning", finding.id, finding.summary)


def _artifacts(release: Release) -> Iterator[Artifact]:
    """Yield each file with a listed hash, as pip-compile does, and any other that fits."""
    catalog = release.catalog
    is_yanked = release.file is not None and release.file.yanked
    for file in release.files:
        if file.url.startswith(OFFERED) or (file.yanked and not is_yanked):
            continue
        fits = catalog.can_install(release.name, file)
        if fits or file.sha256:
            yield Artifact(file.filename, file.url, catalog.index.sha256(file), fits)


def _adjustments(pins: Sequence[Pin], resolution: Resolution) -> Iterator[Adjustment]:
    for pin in pins:
        reasons = tuple(reason for reason in pin.reasons if reason.effect != "warning")
        if not reasons:
            continue
        held = resolution.held_back.get(pin.name)
        instead_of = str(held.instead_of) if held and held.instead_of else ""
        days = held.days if held and held.days > LONG_WALK_DAYS else 0
        yield Adjustment(pin.name, str(pin.version), reasons, instead_of, days)


def _unchecked(request: Request, pins: Sequence[Pin]) -> Iterator[Unchecked]:
    if not request.settings.link_check:
        yield NO_LINK_CHECK
    yield from request.config.ignored_gaps()
    names_by_remark: dict[str, list[str]] = {}
    for pin in pins:
        if pin.remark:
            names_by_remark.setdefault(pin.remark, []).append(pin.name)
    for remark, names in names_by_remark.items():
        yield Unchecked(", ".join(names), remark)
    if not request.settings.installs:
        yield Unchecked("Whether the lock runs", "nothing was installed or imported")


def _release_notices(request: Request, plan: Plan, locked: set[str]) -> Iterator[str]:
    """Yield what is odd about the chosen releases."""
    catalog, solution = plan.problem.catalog, plan.resolution.solution
    kept_as_installed = undated = 0
    for name, choice in solution.items():
        release = Release(catalog, name, choice.position)
        if release.file and release.file.yanked:
            yield f"{name} {choice.version} has been yanked by its authors"
        for extra in sorted(choice.extras - release.extras):
            yield f"{name} {choice.version} has no extra {extra!r}"
        if name not in locked and plan.problem.preferred.get(name) == choice.version:
            newest = catalog.releases(name).newest_final
            if newest and newest > choice.version:
                kept_as_installed += 1
        if request.settings.exclude_newer and not (release.day or catalog.index.is_offered(name)):
            undated += 1
    if kept_as_installed:
        yield f"{count(kept_as_installed, 'pin')} kept as installed; -U takes the newest"
    if undated:
        yield f"--exclude-newer does not apply to {count(undated, 'undated release')}"
    if not solution:
        yield "the input asks for nothing on this target"


def _hints(request: Request, pins: Sequence[Pin]) -> Iterator[str]:
    torch_rules = {reason.rule for pin in pins if pin.name == TORCH for reason in pin.reasons}
    if torch_rules and not request.settings.torch_backend:
        build_rules = request.config.knowledge.torch.build_rules
        if not torch_rules.isdisjoint(build_rules):
            yield "another build of torch may allow a newer release: try --torch-backend auto"
    unhashed = [pin.name for pin in pins if pin.url_source and pin.url_source.kind != "archive"]
    if unhashed and request.settings.generate_hashes:
        yield f"{', '.join(unhashed)} cannot have a hash, and pip wants one for all or for none"


def _extension_notices(plan: Plan) -> Iterator[str]:
    if names := ", ".join(extension.name for extension in torch_extensions(plan)):
        yield f"{names} must be built against the locked torch: install with `resolve-env sync`"


def _source_notices(request: Request) -> Iterator[str]:
    yield from request.source_notices
    environment = request.machine.environment
    if unused := PipConfig.load(environment.prefix if environment else None).unused_settings:
        yield f"pip's own {', '.join(unused)} settings are not used for a lock"
