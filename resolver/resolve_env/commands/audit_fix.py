"""`audit --fix`: the smallest change to an environment that clears its findings."""

import shlex
from dataclasses import replace
from itertools import count

from packaging.specifiers import SpecifierSet

from resolve_env.commands.audit import EnvironmentToAudit
from resolve_env.config.access import index_access
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.link_check import link_check_for
from resolve_env.config.machine import Machine
from resolve_env.install.fill import Move, fill
from resolve_env.install.order import Item, Order
from resolve_env.install.transaction import changing
from resolve_env.machine.installer import pip_command
from resolve_env.machine.interpreter import Environment
from resolve_env.model.demand import Demand
from resolve_env.model.results import Report
from resolve_env.planner.evidence.imports import ImportEvidence
from resolve_env.planner.plan import Evidence, Goal, Plan, find_plan
from resolve_env.rules.matcher import Matcher
from resolve_env.rules.rule_set import as_errors
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.refusal import refusal
from resolve_env.system.files import replace_file, shown
from resolve_env.system.progress import Progress


def plan_moves(subject: EnvironmentToAudit, report: Report, progress: Progress) -> list[Move]:
    """Return the installs that clear a report. Raises NoSolutionError if no versions would do."""
    config, installed = subject.config, subject.installed
    machine = Machine(subject.matcher.target, subject.environment)
    sources = sources_for(config.settings)
    with (
        catalog_for(config, machine, sources, progress, installed.distributions) as catalog,
        link_check_for(config) as link_check,
    ):
        problem = _keeping_everything(subject, catalog)
        evidence: list[Evidence] = []
        if config.settings.link_check:
            roots = installed.roots(subject.environment.markers)
            trees = link_check.trees_of(installed)
            evidence.append(ImportEvidence(link_check, problem, roots, trees, may_move_pins=True))
        # A package from a folder or a URL has no other release that could take its place.
        keep = {name for name, found in installed.distributions.items() if found.source}
        versions = _plan(Goal(problem, may_relax=True, keep=keep), evidence, report).versions
    before = installed.versions
    moves = [Move(name, before.get(name), versions[name]) for name in sorted(versions)]
    return [move for move in moves if move.old != move.new]


def save_undo(environment: Environment, moves: list[Move]) -> str:
    """Write the old pins into the environment, and return the command that restores them."""
    paths = (environment.prefix / f"resolve-env-undo-{number}.txt" for number in count(1))
    path = next(path for path in paths if not path.exists())
    old_pins = [f"{move.name}=={move.old}" for move in moves if move.old]
    added = [move.name for move in moves if not move.old]
    lines = ["# The pins before `resolve-env audit --fix`."]
    lines += [f"# It added {name}." for name in added]
    replace_file(path, "".join(f"{line}\n" for line in (*lines, *old_pins)).encode())
    steps = []
    if old_pins:
        steps.append(pip_command(environment, "install", "--no-deps", "-r", shown(path)))
    if added:
        steps.append(pip_command(environment, "uninstall", *added))
    return " && ".join(map(shlex.join, steps))


def install_moves(subject: EnvironmentToAudit, moves: list[Move]) -> None:
    """Change the environment."""
    settings, environment = subject.config.settings, subject.environment
    items = tuple(Item(Demand(move.name, SpecifierSet(f"=={move.new}"))) for move in moves)
    with changing(environment) as transaction:
        fill(transaction, Order(items, sources_for(settings), index_access(settings)))


def _keeping_everything(subject: EnvironmentToAudit, catalog: Catalog) -> Problem:
    """Return the problem in which every package is pinned to what is installed."""
    versions = subject.installed.versions
    matcher = Matcher(
        catalog.target,
        catalog.knowledge,
        lambda version: subject.matcher.build_of(version) or catalog.matcher.build_of(version),
    )
    demands = tuple(
        Demand(name, SpecifierSet(f"==={version}")) for name, version in versions.items()
    )
    return Problem(catalog, matcher, demands, rules=subject.rules, preferred=versions)


def _plan(goal: Goal, evidence: list[Evidence], report: Report) -> Plan:
    """Clear the reported warnings as well as the errors, or failing that, the errors alone."""
    reported = {finding.id for finding in report.findings if not finding.is_note}
    strict = replace(goal.problem, rules=as_errors(goal.problem.rules, reported))
    try:
        return find_plan(replace(goal, problem=strict), evidence)
    except ConflictError:
        pass
    try:
        return find_plan(goal, evidence)
    except ConflictError as error:
        raise refusal(goal.problem, error.proof, suggest_change=False) from None
