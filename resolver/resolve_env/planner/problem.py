"""From a request to the solver's problem: what to install, what to keep, and under which rules."""

from collections.abc import Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.machine.installed import read_installed
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.lock import GIT_REFS
from resolve_env.model.markers import applicable
from resolve_env.model.rule import Rule
from resolve_env.planner.request import Request
from resolve_env.rules.matcher import PackageSet
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.effort import Effort
from resolve_env.solver.problem import Problem
from resolve_env.system.errors import InputError


def problem_for(request: Request, catalog: Catalog, rules: tuple[Rule, ...]) -> Problem:
    """Return what the solver must answer for a request."""
    inputs, markers = request.inputs, catalog.markers
    assert request.machine.target.python
    _check_python(inputs, request.machine.target.python)
    overrides = applicable(inputs.overrides, markers)
    demands = applicable(inputs.demands, markers)
    constraints = applicable(inputs.constraints, markers)
    if any(demand.url for demand in (*overrides, *demands, *constraints, *inputs.located)):
        overrides, demands, constraints = _by_name(
            request, catalog, overrides, demands, constraints
        )
    left_out = inputs.replaced - {override.name for override in overrides}
    catalog = catalog.with_overrides(overrides, left_out)
    upgrade_bounds = [demand for demand in request.upgrades if demand.specifier]

    locked = request.existing.versions_for(markers) if request.existing else {}
    problem = Problem(
        catalog,
        catalog.matcher,
        demands=tuple(catalog.overridden(_as_on_the_index(each, catalog)) for each in demands),
        constraints=(*overrides, *constraints, *upgrade_bounds),
        rules=rules,
        preferred=_preferred(request, locked),
        effort=Effort(request.settings.search_limit),
    )
    return replace(problem, nearest=_broken_pins(problem, locked))


def _as_on_the_index(demand: Demand, catalog: Catalog) -> Demand:
    """Widen a pin of conda's that the index numbers further, as it does 4.10.0 to 4.10.0.84."""
    pin = demand.pinned if demand.conda else None
    if pin is None or pin.base_version != str(pin):
        return demand
    releases = catalog.releases(demand.name)
    prefix = SpecifierSet(f"=={pin.major}.{pin.minor}.{pin.micro}.*")
    if len(pin.release) > 3 or releases.matching(demand.specifier):
        return demand
    return replace(demand, specifier=prefix) if releases.matching(prefix) else demand


def _check_python(inputs: Inputs, python: Version) -> None:
    """Refuse a target whose Python the project does not allow."""
    # A target given as 3.11 stands for any 3.11 that the project allows.
    has_patch = len(python.release) > 2
    candidates = [python] if has_patch else [Version(f"{python}.0"), Version(f"{python}.99")]
    for allowed, origin in inputs.requires_python:
        if not any(allowed.contains(candidate, prereleases=True) for candidate in candidates):
            problem = f"{origin}: the project needs Python {allowed}, but the target has {python}"
            raise InputError(problem, "choose another with --python-version or --venv")


def _by_name(
    request: Request, catalog: Catalog, *lists: Sequence[Demand]
) -> list[tuple[Demand, ...]]:
    """Fetch what URLs and paths point to, and return each list with names in their place."""
    from resolve_env.index.url_requirements import UrlRequirements, locked_commits

    # A branch stays at the commit that is locked, until its package is upgraded.
    kept_commits = {}
    existing = request.existing
    if existing and not request.settings.upgrade:
        upgraded = {demand.name for demand in request.upgrades}
        kept = [pin for pin in existing.inputs.demands if pin.name not in upgraded]
        refs = existing.record.options.get(GIT_REFS, ()) if existing.record else None
        kept_commits = locked_commits(kept, refs)
    urls = UrlRequirements(catalog.index, catalog.markers, kept_commits)
    located = applicable(request.inputs.located, catalog.markers)
    for demand in located:
        urls.resolve_when_needed(demand)
    resolved = [tuple(map(urls.resolve, demands)) for demands in lists]
    # A source with a marker leaves its requirement in place, but takes any version as others do.
    from_sources = {demand.name for demand in located}

    def unbounded(demand: Demand) -> Demand:
        is_moved = demand.name in from_sources and demand not in request.inputs.constraints
        return replace(demand, specifier=SpecifierSet()) if is_moved else demand

    return [tuple(map(unbounded, demands)) for demands in resolved]


def _preferred(request: Request, locked: dict[str, Version]) -> dict[str, Version]:
    """Return the versions to try first: the lock's, and failing those the installed ones."""
    if request.settings.upgrade:
        return {}
    preferred = {}
    if request.prefers_installed and request.machine.environment:
        preferred = read_installed(request.machine.environment.sites).versions
    preferred.update(locked)
    for demand in request.upgrades:
        preferred.pop(demand.name, None)
    return preferred


def _broken_pins(problem: Problem, locked: dict[str, Version]) -> dict[str, Version]:
    """Return the locked pins that break a rule. They move no further than they must."""
    kept = {name: version for name, version in locked.items() if name in problem.preferred}
    rules = [rule for rule in problem.rules if rule.severity != "note"]
    matches = problem.matcher.broken(rules, PackageSet(kept))
    return {name: kept[name] for match in matches for name in match.when.packages}
