"""`add`: the least change to an environment that gives it more packages and breaks nothing."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from resolve_env.commands.add_problem import adding_problem, installed_as_it_works
from resolve_env.commands.audit import EnvironmentToAudit
from resolve_env.commands.audit_plan import immovable
from resolve_env.config.access import index_access
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.link_check import link_check_for
from resolve_env.config.machine import Machine
from resolve_env.diagnosis.history import ReleaseHistory
from resolve_env.index.url_requirements import UrlRequirements
from resolve_env.inputs.demands import parse_demand
from resolve_env.inputs.requirements import read_requirements
from resolve_env.install.fill import Move
from resolve_env.install.order import Item, Order
from resolve_env.link.check import LinkCheck
from resolve_env.link.findings import link_id
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.finding import BUILD_PREFIX, Finding, is_learned
from resolve_env.model.markers import applicable
from resolve_env.model.results import Report
from resolve_env.model.sources import Sources
from resolve_env.model.torch_build import TORCH, VARIANT
from resolve_env.model.url import Url
from resolve_env.planner.evidence.build_tags import BuildTagEvidence
from resolve_env.planner.evidence.builds import BuildEvidence, torch_extensions
from resolve_env.planner.evidence.imports import ImportEvidence
from resolve_env.planner.evidence.overlaps import OverlapEvidence
from resolve_env.planner.plan import Evidence, Goal, Plan, find_plan, judge_plan
from resolve_env.planner.torch_backend import sources_with_variant
from resolve_env.rules.devices import Wanted, device_findings
from resolve_env.rules.matcher import PackageSet
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.refusal import refusal
from resolve_env.solver.release import final_releases
from resolve_env.system.errors import InputError
from resolve_env.system.progress import Progress

_COMMAND_LINE = Origin(Path("the command line"), 0)


class Addition(Struct, frozen=True):
    """What `add` would do."""

    moves: list[Move]
    order: Order
    findings: list[Finding]
    """What would newly be wrong afterwards."""
    notices: list[str]

    @property
    def breakages(self) -> list[Finding]:
        """The findings for which the change is not worth making."""
        return [each for each in self.findings if _is_a_breakage(each)]


def asked_for(subject: EnvironmentToAudit, texts: Sequence[str]) -> Inputs:
    """Return the requirements of the command line, and those of the files that it names."""
    settings = subject.config.settings
    if not (texts or settings.requirement):
        raise InputError("nothing is named to add", "name a package, or a file with -r")
    inputs = Inputs(demands=[parse_demand(text, _COMMAND_LINE) for text in texts])
    for path in settings.requirement:
        read_requirements(path, inputs)
    for path in settings.constraint:
        read_requirements(path, inputs, constraints=True)
    return replace(inputs, sources=sources_for(settings, inputs.sources))


def plan_addition(
    subject: EnvironmentToAudit, before: Report, inputs: Inputs, progress: Progress
) -> Addition:
    """Return the change. Raises NoSolutionError if only another torch would do, or nothing."""
    addition = _plan(subject, before, inputs, inputs.sources, progress)
    torch, config = subject.installed.versions.get(TORCH), subject.config
    variant = torch.local if torch and VARIANT.fullmatch(torch.local or "") else None
    if variant and any(move.name in config.knowledge.built_with_torch for move in addition.moves):
        # The default index's torchvision does not load beside a torch from PyTorch's own.
        sources = sources_with_variant(variant, inputs.sources, config.settings)
        return _plan(subject, before, inputs, sources, progress)
    return addition


def _plan(
    subject: EnvironmentToAudit,
    before: Report,
    inputs: Inputs,
    sources: Sources,
    progress: Progress,
) -> Addition:
    markers = subject.environment.markers
    lines = applicable(inputs.demands, markers)
    ignored = {**dict.fromkeys(_broken_links(subject), ""), **inputs.ignored_rules}
    subject = replace(subject, config=subject.config.also_ignoring(ignored))
    config, machine = subject.config, Machine(subject.matcher.target, subject.environment)
    installed = installed_as_it_works(subject, lines)
    with (
        catalog_for(config, machine, sources, progress, installed) as catalog,
        link_check_for(config) as link_check,
    ):
        wanted = list(map(UrlRequirements(catalog.index, markers, {}).resolve, lines))
        constraints = applicable(inputs.constraints, markers)
        problem = adding_problem(subject, before, catalog, wanted, constraints)
        evidence = _evidence(subject, problem, link_check, {each.name for each in wanted})
        keep = {*immovable(subject), TORCH, *(each.name for each in wanted)}
        try:
            plan = find_plan(Goal(problem, may_relax=True, keep=keep), evidence)
        except ConflictError as error:
            raise refusal(problem, error.proof, suggest_change=False) from None
        by_address = {each.name: line for each, line in zip(wanted, lines, strict=True) if line.url}
        moves = _moves(subject, plan, again=by_address)
        findings = _new_findings(subject, before, plan, evidence, moves, wanted)
        order = _order(subject, plan, moves, by_address, inputs.sources)
        return Addition(moves, order, findings, list(_notices(plan, wanted, moves)))


def _broken_links(subject: EnvironmentToAudit) -> list[str]:
    """Return the ids of the links that are broken already. Mending them is not what was asked."""
    if not subject.config.settings.link_check:
        return []
    installed = subject.installed
    with link_check_for(subject.config) as link_check:
        trees = link_check.trees_of(installed)
        world = link_check.world(trees, subject.matcher.target, complete=not installed.damaged)
        roots = installed.roots(subject.environment.markers)
        return list(map(link_id, link_check.linker.link(world, roots, widely=True).misses))


def _evidence(
    subject: EnvironmentToAudit, problem: Problem, link_check: LinkCheck, names: set[str]
) -> list[Evidence]:
    settings, installed = subject.config.settings, subject.installed
    evidence: list[Evidence] = [
        BuildTagEvidence(settings.ignore),
        BuildEvidence(settings.ignore, installed.versions),
    ]
    if settings.link_check:
        trees = link_check.trees_of(installed)
        roots = names.union(installed.roots(subject.environment.markers))
        history = ReleaseHistory(problem.catalog, link_check.linker, trees)
        evidence.append(ImportEvidence(link_check, problem, roots, trees, may_move_pins=True))
        evidence.append(OverlapEvidence(link_check, history, settings.ignore))
    return evidence


def _moves(subject: EnvironmentToAudit, plan: Plan, again: Collection[str]) -> list[Move]:
    old = subject.installed.versions
    moves = (Move(name, old.get(name), new) for name, new in sorted(plan.versions.items()))
    return [move for move in moves if move.old != move.new or move.name in again]


def _new_findings(
    subject: EnvironmentToAudit,
    before: Report,
    plan: Plan,
    evidence: list[Evidence],
    moves: list[Move],
    wanted: Sequence[Demand],
) -> list[Finding]:
    devices = device_findings(plan.problem.matcher, PackageSet(plan.versions), Wanted.of(wanted))
    known = {finding.id for finding in before.findings}.union(subject.config.settings.ignore)
    moved = {move.name for move in moves}
    return [
        finding
        for finding in (*judge_plan(plan, evidence).findings, *devices)
        if finding.id not in known and not moved.isdisjoint(finding.packages)
    ]


def _is_a_breakage(finding: Finding) -> bool:
    """Whether it is an error, or an import that fails or files that are written over."""
    is_seen = is_learned(finding.id) and not finding.id.startswith(BUILD_PREFIX)
    return finding.severity == "error" or (is_seen and not finding.is_note)


def _order(
    subject: EnvironmentToAudit,
    plan: Plan,
    moves: list[Move],
    by_address: dict[str, Demand],
    sources: Sources,
) -> Order:
    catalog, config = plan.problem.catalog, subject.config
    items = []
    for move in moves:
        pin = parse_demand(f"{move.name}=={move.new}", _COMMAND_LINE)
        file = catalog.chosen_file(move.name, plan.resolution.solution[move.name].position).file
        if move.name in by_address:
            items.append(Item(replace(by_address[move.name], name=move.name)))
        elif file and catalog.sources.torch_index == catalog.index.index_of(move.name) is not None:
            items.append(Item(pin, file=Url(file.url)))
        else:
            items.append(Item(pin))
    access = index_access(config.settings, subject.environment)
    order = Order(tuple(items), sources, access, knowledge=config.knowledge)
    return replace(order, built_with_torch=torch_extensions(plan))


def _notices(plan: Plan, wanted: Sequence[Demand], moves: list[Move]) -> Iterator[str]:
    """Say which of the named packages is not the newest that this Python could have."""
    moved = {move.name for move in moves}
    for demand in wanted:
        releases = final_releases(plan.problem.catalog, demand.name)
        newest = next((each.version for each in releases if each.file), None)
        is_older = newest and newest > plan.versions[demand.name] and newest in demand.specifier
        if is_older and demand.name in moved:
            yield (
                f"{demand.name} {newest} does not fit this environment as it is; "
                f"ask for {demand.name}=={newest} to see what that would take"
            )
