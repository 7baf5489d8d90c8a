"""Builds as evidence: a lock must install, so a release with a wheel is preferred."""

from collections.abc import Collection, Iterator, Sequence

from resolve_env.model.bounds import Bounds
from resolve_env.model.finding import BUILD_PREFIX, Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.model.torch_build import TORCH
from resolve_env.model.torch_extension import TorchExtension
from resolve_env.planner.cost import longest_walk, meeting
from resolve_env.planner.plan import Objection, Plan
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.policy import LONG_WALK_DAYS
from resolve_env.solver.wheels import (
    known_build_fault,
    lacks_its_wheel,
    may_not_build,
    python_with_a_wheel,
)


class BuildEvidence:
    """Objects to a release that the target would have to compile, or that is known not to build."""

    def __init__(self, ignored: Collection[str], locked: Collection[str]) -> None:
        """The `locked` packages do not leave their versions on a mere doubt: they have built."""
        self._ignored = ignored
        self._locked = locked
        self._raised: set[str] = set()

    def objections(self, plan: Plan) -> list[Objection]:
        """Return a rule against each such release, if doing without it costs little."""
        catalog = plan.problem.catalog
        objections = []
        for name, position in self._doubtful_pins(plan):
            if name in self._raised or not may_not_build(catalog, name, position):
                continue
            self._raised.add(name)
            fault = known_build_fault(catalog, name, position)
            stays = name in self._locked and plan.problem.preferred.get(name) == plan.versions[name]
            if stays and not fault:
                continue
            rule = rule_against_building(catalog, name, position)
            other = meeting(rule, plan)
            if other and longest_walk(plan, other, plan.versions) <= LONG_WALK_DAYS:
                objections.append(Objection(rule, may_move_pins=False))
        return objections

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report each such release that stays, with what would make it install."""
        names = (name for name, _ in self._doubtful_pins(plan))
        return PartialReport(tuple(build_finding(plan, name) for name in names))

    def _doubtful_pins(self, plan: Plan) -> Iterator[tuple[str, int]]:
        catalog = plan.problem.catalog
        for name, choice in plan.resolution.solution.items():
            release = catalog, name, choice.position
            is_doubtful = lacks_its_wheel(*release) or known_build_fault(*release)
            if is_doubtful and BUILD_PREFIX + name not in self._ignored:
                yield name, choice.position


def rule_against_building(catalog: Catalog, name: str, position: int) -> Rule:
    """Return a rule against a release, and against the others of its package that may not build."""
    releases = catalog.releases(name)
    doubtful = [
        version
        for other, version in enumerate(releases.versions)
        if other == position or may_not_build(catalog, name, other)
    ]
    bounds = Bounds.parse(*(f"=={version.public}" for version in doubtful))
    rule_id = BUILD_PREFIX + name
    remedy = f"Keep to this, or set it aside with --ignore {rule_id}."
    when = Conditions({name: bounds})
    return Rule(rule_id, _summary(catalog, name, position), remedy, when=(when,), evidence="source")


def _summary(catalog: Catalog, name: str, position: int) -> str:
    release = f"{name} {catalog.releases(name).versions[position]}"
    python = catalog.markers["python_version"]
    if fault := known_build_fault(catalog, name, position):
        return f"{release} has no wheel for Python {python} here, and {fault.cause}"
    return f"{release} has no wheel for Python {python} here, so it must be compiled"


def build_finding(plan: Plan, name: str) -> Finding:
    """Return the finding for a pin that must be built, with what would make it install."""
    catalog, position = plan.problem.catalog, plan.resolution.solution[name].position
    fault = known_build_fault(catalog, name, position)
    advice = [fault.advice] if fault else []
    if python := python_with_a_wheel(catalog, name, position):
        advice.insert(0, f"It has a wheel for Python {python}: use --python-version {python}.")
    summary = _summary(catalog, name, position)
    is_certain = fault is not None and not fault.constraints
    if advice and not is_certain:
        summary += f". {advice[0]}"  # A note is printed as its summary alone.
    needers = plan.resolution.solution[name].needed_by
    bounds = [f"{parent} needs {demand}" for parent, demand in needers if demand.specifier]
    origins = [each.origin for each in plan.problem.demands if each.name == name and each.origin]
    return Finding(
        id=BUILD_PREFIX + name,
        severity="warning" if is_certain else "note",
        packages={name: str(plan.versions[name])},
        summary=summary.removesuffix("."),
        remedy=" ".join(advice) or "Have a compiler at hand, or allow a release with a wheel.",
        cause=f"{'; '.join(bounds)}." if bounds else "",
        symptom=fault.symptom if fault else "",
        locations=tuple(origins),
    )


def torch_extensions(plan: Plan) -> tuple[TorchExtension, ...]:
    """Return the packages of a plan that come as source, and whose build uses the plan's torch."""
    return tuple(_extensions(plan)) if TORCH in plan.versions else ()


def _extensions(plan: Plan) -> Iterator[TorchExtension]:
    catalog = plan.problem.catalog
    for name, choice in sorted(plan.resolution.solution.items()):
        file = catalog.chosen_file(name, choice.position).file
        if file is None or file.is_wheel or name == TORCH:
            continue
        needs = catalog.index.build_needs(file)
        if needs.uses_torch or name in catalog.knowledge.torch_extensions.packages:
            source = catalog.index.url_sources.get(name)
            yield TorchExtension(name, needs.tools, source.local_path if source else "")
