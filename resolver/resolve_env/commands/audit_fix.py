"""`audit --fix`: the smallest change to an environment that clears its findings."""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.commands.audit import Audited
from resolve_env.index.with_installed import IndexWithInstalled
from resolve_env.link.check import open_links
from resolve_env.link.distributions.installed import installed_trees
from resolve_env.lockfile.requirements_format import source_lines
from resolve_env.machine.installer import install_command, pip_text, run_installer
from resolve_env.model.demand import Demand, Sources
from resolve_env.model.results import Report
from resolve_env.planner.evidence.imports import Mender
from resolve_env.planner.problem import binding, no_solution
from resolve_env.rules.matcher import Matcher
from resolve_env.solver.opening import Progress, add_source_options, open_session
from resolve_env.solver.policy import solve
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.relax import smallest_change
from resolve_env.system.files import replace_file, shown


@dataclass(frozen=True)
class Plan:
    moves: dict[str, tuple[Version | None, Version]]
    """The installed version, if there is one, and the new one."""
    sources: Sources


def plan_fix(audited: Audited, report: Report, progress: Progress) -> Plan:
    """Raises NoSolutionError if no versions would do."""
    found, versions = audited.installed.distributions, audited.installed.versions
    add_source_options(audited.options, sources := Sources())
    local = frozenset(name for name in found if found[name].source)
    metadata = {name: replace(x.metadata, version=str(x.version)) for name, x in found.items()}
    make_index = partial(IndexWithInstalled, metadata, local)
    with open_session(audited.options, audited.machine, sources, progress, make_index) as session:
        known, listed = audited.matcher.build_of, session.matcher.build_of
        matcher = Matcher(audited.machine.target, lambda version: known(version) or listed(version))
        demands = tuple(Demand(name, SpecifierSet(f"==={x}")) for name, x in versions.items())
        problem = Problem(
            session.catalog, matcher, demands, rules=audited.rules, preferred=versions
        )
        failing = {finding.id for finding in report.findings if finding.severity != "note"}
        problem, solved = _first_solved(
            [replace(problem, rules=binding(audited.rules, failing)), problem], local
        )
        if audited.options.flag("link-check", True):
            solved = _mended(audited, problem, local)
    moves = {name: (versions.get(name), x) for name, x in solved.items() if versions.get(name) != x}
    return Plan(dict(sorted(moves.items())), sources)


def save_undo(audited: Audited, plan: Plan) -> str:
    """Write the old pins into the environment, and return the command that restores them."""
    environment = audited.environment
    paths = (environment.prefix / f"resolve-env-undo-{number}.txt" for number in count(1))
    path = next(path for path in paths if not path.exists())
    old = [f"{name}=={old}" for name, (old, _) in plan.moves.items() if old]
    added = [name for name, (old, _) in plan.moves.items() if not old]
    lines = ["# The pins before `resolve-env audit --fix`.", *(f"# It added {x}." for x in added)]
    replace_file(path, "".join(f"{line}\n" for line in (*lines, *old)).encode())
    steps = [pip_text(environment, "install", "--no-deps", "-r", shown(path))] if old else []
    return " && ".join(steps + ([pip_text(environment, "uninstall", *added)] if added else []))


def apply_fix(audited: Audited, plan: Plan) -> None:
    lines = [*source_lines(plan.sources), *(f"{x}=={new}" for x, (_, new) in plan.moves.items())]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fix.txt")
        path.write_text("\n".join(lines), encoding="utf-8")
        command = install_command(audited.environment, path)
        run_installer(command, audited.environment, offline=audited.options.flag("offline"))


def _first_solved(
    problems: list[Problem], keep: frozenset[str]
) -> tuple[Problem, dict[str, Version]]:
    for problem in problems:
        try:
            return problem, _solve(keep, problem)[0]
        except ConflictError as error:
            proof = error.proof
    raise no_solution(problem, proof, None)


def _mended(audited: Audited, problem: Problem, keep: frozenset[str]) -> dict[str, Version]:
    with open_links(audited.options) as links:
        trees = installed_trees(audited.installed, links.linker.workers)
        mender = Mender(links, problem, audited.direct, trees, pins_move=True)
        return mender.mend(partial(_solve, keep)).result


def _solve(keep: frozenset[str], problem: Problem) -> tuple[dict[str, Version], dict[str, Version]]:
    try:
        versions = versions_of(solve(problem).solution)
    except ConflictError as error:
        if not (relaxed := smallest_change(problem, error.proof, keep)):
            raise
        versions = versions_of(solve(relaxed.problem).solution)
    return versions, versions
