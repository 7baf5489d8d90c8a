"""`rules mine`: running the link check on samples of releases, and writing its misses as rules."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.authoring.new import rule_path, write_mined_rule
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.link_check import link_check_for
from resolve_env.config.load import Config
from resolve_env.config.machine import find_machine
from resolve_env.config.target import described_target
from resolve_env.diagnosis.history import AffectedRange, ReleaseHistory
from resolve_env.link.check import LinkCheck
from resolve_env.link.findings import link_id, symptom
from resolve_env.link.front_doors import main_modules
from resolve_env.link.miss import PYTHON, Miss
from resolve_env.link.world import World
from resolve_env.machine.interpreter import find_environment
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.finding import LINK_PREFIX
from resolve_env.model.rule import Conditions, Probe, Rule
from resolve_env.planner.plan import Goal, find_plan
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.problem import Problem
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.release import find_release

_SAMPLES = 6
_BETWEEN_SAMPLES = timedelta(days=270)
_AGE_OF_AN_OLD_DEPENDENCY = timedelta(days=540)


def mine(packages: Sequence[str], config: Config, folder: Path) -> Iterator[Path]:
    """Write a rule for each broken link that no rule avoids yet, and yield its path."""
    without_gpus = replace(described_target(config), gpus=())
    machine = find_machine(without_gpus, find_environment(config.settings.venv), config.knowledge)
    with catalog_for(config, machine, sources_for(config.settings)) as catalog:
        rules = {rule.id: rule for rule in config.rules_in_force()}
        for name in map(canonicalize_name, packages or config.knowledge.core_packages):
            # One package's trees at a time are all that memory should hold.
            with link_check_for(config) as link_check:
                miner = _Miner(name, catalog, link_check)
                for sample in miner.samples():
                    for rule in miner.rules_from(replace(sample, rules=tuple(rules.values()))):
                        if rule.id in rules:
                            continue
                        rules[rule.id] = rule
                        if not rule_path(folder, rule.packages[0], rule.id).exists():
                            yield write_mined_rule(rule, folder)


class _Miner:
    """Looks for broken links around one package."""

    def __init__(self, name: str, catalog: Catalog, link_check: LinkCheck) -> None:
        self._name = name
        self._catalog = catalog
        self._link_check = link_check
        self._core_packages = catalog.knowledge.core_packages
        self._history = ReleaseHistory(catalog, link_check.linker)

    def samples(self) -> Iterator[Problem]:
        """Yield old releases beside today's dependencies, then the newest beside old ones."""
        name, history = self._name, self._history
        usable = history.usable(name)
        if not usable:
            return
        newest = find_release(self._catalog, name, usable[0])
        assert newest
        today = newest.day or date.max
        days = [today - step * _BETWEEN_SAMPLES for step in range(_SAMPLES)]
        older = [history.newest_on(day, name, usable) for day in days]
        for version in dict.fromkeys([newest.version, *filter(None, older)]):
            yield self._pinned_to(version)
        for needed in newest.requires:
            if needed.name in self._core_packages:
                long_ago = today - _AGE_OF_AN_OLD_DEPENDENCY
                if old := history.newest_on(long_ago, needed.name, history.usable(needed.name)):
                    yield replace(self._pinned_to(newest.version), nearest={needed.name: old})

    def rules_from(self, sample: Problem) -> Iterator[Rule]:
        """Solve a sample, and yield a rule for each pair of packages with a broken link."""
        try:
            versions = find_plan(Goal(sample)).versions
        except ConflictError:
            return
        world = self._link_check.world(self._history.trees(versions), self._catalog.target)
        linked = self._link_check.linker.link(world, {self._name}, widely=True)
        # The first broken link between two packages is the error that a user sees.
        misses = filter(_makes_a_rule, reversed(self._link_check.misses(linked)))
        first_misses = {(miss.importer, miss.provider): miss for miss in misses}
        for miss in first_misses.values():
            if rule := self._rule(miss, world, versions[miss.importer]):
                yield rule

    def _pinned_to(self, version: Version) -> Problem:
        demand = Demand(self._name, SpecifierSet(f"=={version}"))
        return Problem(self._catalog, self._catalog.matcher, (demand,))

    def _rule(self, miss: Miss, world: World, importer_version: Version) -> Rule | None:
        importer, provider, history = miss.importer, miss.provider, self._history
        lacking = history.lacking(miss, world, history.day(importer, importer_version))
        if lacking is None:
            return None
        needing = history.needing(miss, world, down=True, up=True)
        bounds = {
            importer: history.bounds_as_written(importer, needing),
            provider: history.bounds_as_written(provider, lacking),
        }
        # An older importer is no advice to give.
        ways_out = {provider: history.describe_outside(provider, lacking)}
        if needing.above:
            ways_out[importer] = history.describe_outside(
                importer, AffectedRange(None, needing.above)
            )
        advice = ", or ".join(f"{name} {way}" for name, way in ways_out.items())
        modules = world.by_name[importer].modules
        module = next(name for name, path in modules.items() if path == miss.path)
        entry = self._entry(miss, world) or module
        failing, passing = self._edge(provider, lacking)
        pin = f"{importer}=={importer_version}"
        return Rule(
            id=link_id(miss).removeprefix(LINK_PREFIX),
            summary=f"{importer} fails at import with {bounds[provider].of(provider)}",
            remedy=f"Use {advice}.",
            when=(Conditions(bounds),),
            cause=f"{module} needs {miss.missing}, which these releases of {provider} do not have.",
            evidence="source",
            sources=(f"pkg:pypi/{importer}@{importer_version}#{miss.path}",),
            symptoms=(symptom(miss).removeprefix(f"{miss.error}: "),),
            context=(miss.path,),
            move=tuple(ways_out),
            missing=(miss.missing,),
            breaks_import=(entry,),
            probe=Probe(
                fails=(pin, f"{provider}=={failing}"),
                passes=(pin, f"{provider}=={passing}"),
                code=f"import {entry}",
                python=f"{world.python[0]}.{world.python[1]}",
            ),
        )

    def _entry(self, miss: Miss, world: World) -> str:
        """Return the importer's module that people import and that a link breaks, or ""."""
        tree = world.by_name[miss.importer]
        linked = self._link_check.linker.link(world, {tree.name}, widely=True)
        for found in linked.misses:
            if found.link == miss.link and found.certain:
                return main_modules(tree, world.knowledge)[0]
            if found.link == miss.link and found.submodule in tree.modules:
                return found.submodule
        return ""

    def _edge(self, name: str, affected: AffectedRange) -> tuple[Version, Version]:
        """Return an affected release, and the sound one next to it."""
        inside = [version for version in self._history.usable(name) if version in affected.bounds]
        if affected.below:
            return min(inside), affected.below
        assert affected.above
        return max(inside), affected.above


def _makes_a_rule(miss: Miss) -> bool:
    """Whether a link between two packages breaks an import that their users will make."""
    return miss.provider not in ("", PYTHON) and (miss.certain or miss.likely)
