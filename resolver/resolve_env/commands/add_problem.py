"""For `add`: the solver's problem, in which what is wrong already neither counts nor is mended."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resolve_env.commands.audit import EnvironmentToAudit
from resolve_env.commands.audit_plan import keeping_everything
from resolve_env.machine.installed import Distribution
from resolve_env.metadata.core import mended_requirement
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.markers import applies
from resolve_env.model.results import Report
from resolve_env.model.torch_build import TORCH
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.policy import LONG_WALK_DAYS
from resolve_env.solver.problem import Problem
from resolve_env.solver.release import final_releases, find_release


def installed_as_it_works(
    subject: EnvironmentToAudit, wanted: Sequence[Demand]
) -> dict[str, Distribution]:
    """Return what is installed, without the requirements that it does without today.

    A vendor's container has many such. One on a package that is being added still counts.
    """
    versions, markers = subject.installed.versions, subject.environment.markers
    names = {demand.name for demand in wanted}

    def counts(text: str) -> bool:
        requirement = mended_requirement(text)
        if requirement is None or not applies(requirement.marker, markers):
            return requirement is not None
        name = canonicalize_name(requirement.name)
        if name not in versions or requirement.url:
            return name in names and not requirement.url
        return requirement.specifier.contains(versions[name], prereleases=True)

    replaced = {demand.name for demand in wanted if demand.url}
    return {
        name: replace(
            found,
            metadata=replace(
                found.metadata, requires=tuple(filter(counts, found.metadata.requires))
            ),
        )
        for name, found in subject.installed.distributions.items()
        if name not in replaced
    }


def adding_problem(
    subject: EnvironmentToAudit,
    before: Report,
    catalog: Catalog,
    wanted: Sequence[Demand],
    constraints: Sequence[Demand],
) -> Problem:
    """Return the problem in which all that is installed is pinned, apart from what is named."""
    installed, names = subject.installed.versions, {demand.name for demand in wanted}
    # Installing onnxruntime over onnxruntime-gpu, say, would only take the GPU away.
    stood_in_for = catalog.knowledge.overlaps.included_in(installed) - installed.keys() - names
    problem = keeping_everything(subject, catalog.with_overrides((), stood_in_for))
    pins = [_explained(pin) for pin in problem.demands if pin.name not in names]
    set_aside = {finding.id for finding in before.findings}.union(subject.config.settings.ignore)
    return replace(
        problem,
        demands=(*wanted, *pins),
        constraints=(*constraints, *_floors(subject, catalog, wanted)),
        rules=tuple(rule for rule in problem.rules if rule.id not in set_aside),
    )


def _explained(pin: Demand) -> Demand:
    why = f"torch {pin.pinned} is installed, and is replaced only if you name torch"
    return replace(pin, why=why) if pin.name == TORCH else pin


def _floors(
    subject: EnvironmentToAudit, catalog: Catalog, wanted: Sequence[Demand]
) -> Iterator[Demand]:
    """Keep new packages from releases far older than the environment, which fit anything."""
    installed = subject.installed.versions
    catalog.prefetch_listings(dict(installed))
    found = (find_release(catalog, name, version) for name, version in installed.items())
    days = sorted(release.day for release in found if release and release.day)
    if not days:
        return
    # Some installed packages have had no release for years, and a few are always fresh.
    earliest = days[len(days) * 3 // 4] - timedelta(days=LONG_WALK_DAYS)
    for demand in wanted:
        allowed = (
            each
            for each in final_releases(catalog, demand.name)
            if each.version in demand.specifier
        )
        floor = next((each.version for each in allowed if each.day and each.day <= earliest), None)
        if floor and demand.name not in installed:
            why = f"{demand.name} below {floor} is far older than this environment"
            yield Demand(demand.name, SpecifierSet(f">={floor.public}"), why=why)
