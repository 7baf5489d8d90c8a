"""Wheels' labels as evidence: one that was compiled against a torch holds torch to that."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.bounds import Bounds
from resolve_env.model.build_tag import BuildTag
from resolve_env.model.demand import Demand
from resolve_env.model.finding import TAG_PREFIX, Finding
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Conditions, Rule
from resolve_env.model.torch_build import TORCH
from resolve_env.planner.plan import Objection, Plan
from resolve_env.rules.build_tags import misfit, tag_findings
from resolve_env.solver.policy import solve
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError

_Tags = dict[Version, BuildTag]


class BuildTagEvidence:
    """Objects to a wheel that does not fit the chosen torch, and picks the one that fits best."""

    def __init__(self, ignored: Collection[str]) -> None:
        self._ignored = ignored
        self._raised: set[str] = set()

    def objections(self, plan: Plan) -> list[Objection]:
        """Return, for one package at a time, the rule of its labels and the choice among them."""
        for finding in self._misfits(plan):
            name = next(iter(finding.packages))
            if name in self._raised:
                continue
            self._raised.add(name)
            tags = _tagged_wheels(plan.problem, name)
            rule = _rule_of_labels(plan.problem, name, tags)
            choice = _rule_choosing_a_wheel(plan, name, tags, rule)
            weak = [Objection(choice, may_move_pins=False)] if choice else []
            return [Objection(rule, may_move_pins=True), *weak]
        return []

    def report(self, plan: Plan, known: Sequence[Finding]) -> PartialReport:
        """Report the wheels that no allowed torch fits."""
        return PartialReport(tuple(self._misfits(plan)))

    def _misfits(self, plan: Plan) -> Iterator[Finding]:
        found = tag_findings(plan.versions, plan.problem.matcher)
        return (finding for finding in found if finding.id not in self._ignored)


def _tagged_wheels(problem: Problem, name: str) -> _Tags:
    """Return the releases that the target can install and whose labels name a torch."""
    catalog = problem.catalog
    return {
        version: tag
        for position, version in enumerate(catalog.releases(name).versions)
        if (tag := BuildTag.of(version)) and catalog.chosen_file(name, position).file
    }


def _rule_of_labels(problem: Problem, name: str, tags: _Tags) -> Rule:
    """Return the rule that each of these wheels breaks beside a torch that it does not fit."""
    torches = problem.catalog.releases(TORCH).versions
    conditions = []
    for tag in dict.fromkeys(tags.values()):
        wheels = _exactly(version for version, other in tags.items() if other == tag)
        of_its_minor = (each for each in torches if each.release[:2] == tag.torch)
        unfit = [f"=={each}" for each in of_its_minor if misfit(tag, each, problem.matcher)]
        others = Bounds.parse(f"!={tag.torch_text}.*", *unfit)
        conditions.append(Conditions({name: wheels, TORCH: others}))
    summary = f"each wheel of {name} fits only the torch that its label names"
    remedy = f"Offer a wheel of {name} for another torch, or allow the torch that one names."
    return Rule(TAG_PREFIX + name, summary, remedy, when=tuple(conditions), evidence="source")


def _rule_choosing_a_wheel(plan: Plan, name: str, tags: _Tags, labels: Rule) -> Rule | None:
    """Return a rule against all files of the chosen release but the wheel for the best torch.

    Otherwise the order of the labels would decide, or an sdist would be compiled for nothing.
    """
    release, torch_now = plan.versions[name].public, plan.versions[TORCH].release[:2]
    builds = {version: tag for version, tag in tags.items() if version.public == release}
    problem = plan.resolution.problem.with_rules([labels])
    minors = {tag.torch for tag in builds.values()}
    for minor in sorted(minors, key=lambda minor: (minor == torch_now, minor), reverse=True):
        bound = SpecifierSet("=={}.{}.*".format(*minor))
        with suppress(ConflictError):
            torch = solve(problem.constrained(Demand(TORCH, bound))).solution[TORCH].version
            if wheel := _best_fit(builds, torch, problem):
                others = Bounds.parse(f"=={release},!={wheel}")
                summary = f"{name} {wheel} is the wheel for torch {torch}"
                when = Conditions({name: others})
                return Rule(f"{labels.id}-wheel", summary, labels.remedy, when=(when,))
    return None


def _best_fit(builds: _Tags, torch: Version, problem: Problem) -> Version | None:
    """Return a wheel that fits a torch, if possible one for its very version of CUDA."""
    build = problem.matcher.build_of(torch)
    cuda = build.cuda.release[:2] if build and build.cuda else ()
    fitting = (each for each, tag in builds.items() if not misfit(tag, torch, problem.matcher))
    return max(fitting, key=lambda each: (builds[each].cuda == cuda, each), default=None)


def _exactly(versions: Iterable[Version]) -> Bounds:
    return Bounds.parse(*(f"=={version}" for version in versions))
