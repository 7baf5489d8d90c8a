"""For `audit --fix`: the smallest change to an environment that clears its findings."""

from collections.abc import Iterator

from msgspec import Struct
from packaging.specifiers import SpecifierSet

from resolve_env.audits.completeness import INCOMPLETE_INSTALL, MISSING_FILES
from resolve_env.audits.numpy_abi import NUMPY1_EXTENSION
from resolve_env.commands.audit import EnvironmentToAudit
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.link_check import link_check_for
from resolve_env.config.machine import Machine
from resolve_env.install.fill import Move
from resolve_env.install.removal import home_of
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.finding import Finding, is_learned
from resolve_env.model.results import Report
from resolve_env.model.rule import Conditions, Rule
from resolve_env.planner.evidence.imports import ImportEvidence
from resolve_env.planner.plan import Evidence, Goal, Plan, find_plan, judge_plan
from resolve_env.rules.matcher import Matcher
from resolve_env.rules.rule_set import as_errors
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.effort import Effort
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.refusal import refusal
from resolve_env.system.progress import Progress

_MOST_ATTEMPTS = 4


class Fix(Struct, frozen=True):
    """The installs that would mend an environment."""

    moves: list[Move]
    side_effects: list[Finding]
    """The imports that those would break. If there are any, the moves are not worth making."""


def plan_fix(subject: EnvironmentToAudit, report: Report, progress: Progress) -> Fix:
    """Return the installs that clear a report. Raises NoSolutionError if no versions would do."""
    config, installed = subject.config, subject.installed
    machine = Machine(subject.matcher.target, subject.environment)
    sources = sources_for(config.settings)
    with (
        catalog_for(config, machine, sources, progress, installed.distributions) as catalog,
        link_check_for(config) as link_check,
    ):
        problem = keeping_everything(subject, catalog).with_rules(list(_numpy_rules(report)))
        roots = installed.roots(subject.environment.markers)
        trees = link_check.trees_of(installed)
        fix = None
        for _ in range(_MOST_ATTEMPTS):
            evidence: list[Evidence] = []
            if config.settings.link_check:
                evidence = [ImportEvidence(link_check, problem, roots, trees, may_move_pins=True)]
            goal = Goal(problem, may_relax=True, keep=immovable(subject))
            try:
                plan = _plan(goal, evidence, report)
            except ConflictError as error:
                if fix:
                    break
                raise refusal(problem, error.proof, suggest_change=False) from None
            moves = _moves(subject, report, plan)
            fix = Fix(moves, _side_effects(moves, plan, evidence, report))
            if not fix.side_effects:
                break
            problem = problem.constrained(*_passing_over(fix))
    assert fix
    return fix


def keeping_everything(subject: EnvironmentToAudit, catalog: Catalog) -> Problem:
    """Return the problem in which every package is pinned to what is installed."""
    versions, from_conda = subject.installed.versions, subject.installed.from_conda
    matcher = Matcher(
        catalog.target,
        catalog.knowledge,
        lambda version: subject.matcher.build_of(version) or catalog.matcher.build_of(version),
    )
    demands = tuple(
        Demand(name, SpecifierSet(f"==={version}")) for name, version in versions.items()
    )

    def for_these_builds(rule: Rule) -> Rule:
        kept = (
            when for when in rule.when if not (when.wheels_only and when.at_fault in from_conda)
        )
        return replace(rule, when=tuple(kept))

    rules = tuple(map(for_these_builds, subject.rules))
    effort = Effort(subject.config.settings.search_limit)
    return Problem(catalog, matcher, demands, rules=rules, preferred=versions, effort=effort)


def _numpy_rules(report: Report) -> Iterator[Rule]:
    """Yield the rule that holds numpy below 2, if an extension needs that and it can be done."""
    for finding in report.findings:
        if finding.id == NUMPY1_EXTENSION and finding.repair and not finding.is_note:
            when = Conditions({"numpy": Bounds.parse(">=2")})
            yield Rule(finding.id, finding.summary, finding.remedy, "warning", when=(when,))
            return


def immovable(subject: EnvironmentToAudit) -> set[str]:
    """Return conda's packages, and those from a folder or a URL, which have no other release."""
    found = subject.installed.distributions.values()
    return {each.name for each in found if each.source or each.from_conda}


def _plan(goal: Goal, evidence: list[Evidence], report: Report) -> Plan:
    """Clear the reported warnings as well as the errors, or failing that, the errors alone."""
    reported = {finding.id for finding in report.findings if not finding.is_note}
    strict = replace(goal.problem, rules=as_errors(goal.problem.rules, reported))
    try:
        return find_plan(replace(goal, problem=strict), evidence)
    except ConflictError:
        return find_plan(goal, evidence)


def _moves(subject: EnvironmentToAudit, report: Report, plan: Plan) -> list[Move]:
    """Return the plan's changes, and a fresh install of each package that has lost files."""
    installed = subject.installed
    damaged = {
        name
        for finding in report.findings
        if finding.id in (MISSING_FILES, INCOMPLETE_INSTALL) and not finding.is_note
        for name in finding.packages.keys() & installed.versions.keys() - immovable(subject)
        if home_of(installed.distributions[name], subject.environment)
    }
    moves = (Move(name, installed.versions.get(name), new) for name, new in plan.versions.items())
    needed = (move for move in moves if move.old != move.new or move.name in damaged)
    return sorted(needed, key=lambda move: move.name)


def _side_effects(
    moves: list[Move], plan: Plan, evidence: list[Evidence], report: Report
) -> list[Finding]:
    """Return the imports that are certain to fail after the moves, and do not now."""
    moved = {move.name for move in moves if move.old != move.new}
    if not (moved and evidence):
        return []
    known = {finding.id for finding in report.findings}
    return [
        finding
        for finding in judge_plan(plan, evidence).findings
        if is_learned(finding.id) and not finding.is_note
        if finding.id not in known and not moved.isdisjoint(finding.packages)
    ]


def _passing_over(fix: Fix) -> Iterator[Demand]:
    """Yield a bound against each new release that breaks an import."""
    for move in fix.moves:
        for finding in fix.side_effects:
            if move.name in finding.packages and move.old != move.new:
                yield Demand(move.name, SpecifierSet(f"!={move.new}"), why=finding.summary)
