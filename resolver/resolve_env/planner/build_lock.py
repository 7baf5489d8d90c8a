"""From a solution to the pins of a lock, with their annotations and files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from resolve_env.index.client import OFFERED
from resolve_env.lockfile.existing import is_pylock
from resolve_env.model.demand import Demand
from resolve_env.model.finding import FOUND_PREFIXES, Finding
from resolve_env.model.lock import Artifact, Pin, Reason, UrlSource
from resolve_env.model.results import Adjustment
from resolve_env.planner.request import Job, relative
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.policy import LONG_WALK_DAYS, Resolution


def pins_of(
    job: Job,
    directs: Mapping[str, UrlSource],
    resolution: Resolution,
    findings: Sequence[Finding],
    old_reasons: Mapping[str, list[Reason]],
) -> tuple[Pin, ...]:
    problem = resolution.problem
    pylock = bool(job.output and is_pylock(job.output))
    with_files = pylock or job.options.flag("generate-hashes")
    in_force = {rule.id for rule in problem.rules}
    ignored = job.options.ignored()
    asked: dict[str, set[str]] = {}
    for flag, demands in (("-r", problem.demands), ("-c", problem.constraints)):
        for demand in demands:
            is_override = any(demand.origin == x.origin for x in job.inputs.overrides)
            asked.setdefault(demand.name, set()).update(
                _via("--override" if is_override else flag, demand)
            )
    pins = []
    for name, choice in sorted(resolution.solution.items()):
        reasons = _reasons(name, resolution, findings)
        if name not in resolution.held_back and problem.preferred.get(name) == choice.version:
            kept = old_reasons.get(name, ())
            held = (x for x in kept if x.effect == "held back" and x.rule not in ignored)
            reasons[:0] = (
                x for x in held if x.rule in in_force or x.rule.startswith(FOUND_PREFIXES)
            )
        pin = Pin(
            name,
            choice.version,
            extras=tuple(sorted(choice.extras & problem.catalog.extras(name, choice.position))),
            via=tuple(sorted({*asked.get(name, ()), *(parent for parent, _ in choice.needed_by)})),
            reasons=tuple(reasons),
            artifacts=_artifacts(problem.catalog, name, choice.position) if with_files else (),
            remark=problem.catalog.metadata(name, choice.position).remark,
            url_source=directs.get(name),
        )
        pins.append(pin)
    return tuple(pins)


def adjustments_of(pins: Iterable[Pin], resolution: Resolution) -> tuple[Adjustment, ...]:
    adjustments = []
    for pin in pins:
        if reasons := tuple(reason for reason in pin.reasons if reason.effect != "warning"):
            held = resolution.held_back.get(pin.name)
            instead_of = str(held.instead_of or "") if held else ""
            days = held.days if held and held.days > LONG_WALK_DAYS else 0
            adjustments.append(Adjustment(pin.name, str(pin.version), reasons, instead_of, days))
    return tuple(adjustments)


def _via(flag: str, demand: Demand) -> list[str]:
    if demand.origin is None or demand.why or demand.origin.path.name.startswith("--"):
        return []
    path = relative(demand.origin.path, Path())
    return [f"{demand.project} ({path})" if demand.project else f"{flag} {path}"]


def _reasons(name: str, resolution: Resolution, findings: Sequence[Finding]) -> list[Reason]:
    held, added_by = resolution.held_back.get(name), resolution.solution[name].added_by
    reasons = [Reason("added", added_by.id, added_by.summary)] if added_by else []
    reasons += (Reason("held back", x.id, x.summary) for x in (held.rules if held else ()))
    for finding in findings:
        if finding.severity == "warning" and name == next(iter(finding.packages), None):
            reasons.append(Reason("warning", finding.id, finding.summary))
    return reasons


def _artifacts(catalog: Catalog, name: str, at: int) -> tuple[Artifact, ...]:
    """Every file with a listed hash, as in pip-compile. Others are hashed only if they fit."""
    files = [(file, catalog.can_install(name, file)) for file in catalog.releases(name).files(at)]
    chosen = catalog.chosen_file(name, at).file
    return tuple(
        Artifact(file.filename, file.url, catalog.index.sha256(file), fits)
        for file, fits in files
        if (fits or file.sha256)
        and not file.url.startswith(OFFERED)
        and (not file.yanked or (chosen and chosen.yanked))
    )
