"""`rules mine`: the link check over samples of the core packages, written down as rules."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.authoring.new import write_rule
from resolve_env.config.load import Given, Options
from resolve_env.config.target import environment_of, find_machine
from resolve_env.diagnosis.history import AffectedRange, Releases
from resolve_env.link.check import Links, open_links
from resolve_env.link.findings import link_id, symptom
from resolve_env.link.miss import Miss
from resolve_env.link.world import World
from resolve_env.model.demand import Demand, Sources
from resolve_env.model.finding import LINK_PREFIX
from resolve_env.model.rule import Conditions, Probe, Rule
from resolve_env.rules.rule_set import core_packages
from resolve_env.solver.opening import Progress, Session, add_source_options, open_session
from resolve_env.solver.policy import solve
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.proof import ConflictError

_STEP = timedelta(days=270)
_SAMPLES = 6
_LAG = timedelta(days=540)


def mine(packages: Sequence[str], given: Given, folder: Path, progress: Progress) -> Iterator[Path]:
    """Samples are solved with the rules in force, so only what those miss is found."""
    options = Options(given)
    add_source_options(options, sources := Sources())
    machine = find_machine(replace(options.described_target(), gpus=()), environment_of(options))
    with open_session(options, machine, sources, progress) as session:
        rules = list(options.rules_in_force())
        for name in map(canonicalize_name, packages or list(core_packages())):
            # One package's trees at a time are all that memory should hold.
            with open_links(options) as links:
                for rule in _Miner(session, links, rules).mine(name):
                    if not any(x.id == rule.id for x in rules):
                        rules.append(rule)
                        if not (folder / rule.packages[0] / f"{rule.id}.toml").exists():
                            yield write_rule(rule, folder)


class _Miner:
    def __init__(self, session: Session, links: Links, rules: list[Rule]) -> None:
        self._session = session
        self._links = links
        self._rules = rules
        self._releases = Releases(session.catalog, links.linker)

    def mine(self, name: str) -> Iterator[Rule]:
        """Each sample beside today's releases of the rest, and the newest beside old ones."""
        usable = self._releases.usable(name)
        if not usable:
            return
        newest = self._releases.day(name, usable[0]) or date.max
        days = (newest - step * _STEP for step in range(_SAMPLES))
        samples = [self._releases.current(name, usable, day) for day in days]
        for version in dict.fromkeys(filter(None, (usable[0], *samples))):
            yield from self._sample(name, version, {})
        catalog = self._session.catalog
        needs = catalog.requires(name, catalog.releases(name).position(usable[0]) or 0)
        for other in (x.name for x in needs if x.name in core_packages()):
            if old := self._releases.current(other, self._releases.usable(other), newest - _LAG):
                yield from self._sample(name, usable[0], {other: old})

    def _sample(self, name: str, version: Version, near: dict[str, Version]) -> Iterator[Rule]:
        session, demand = self._session, Demand(name, SpecifierSet(f"=={version}"))
        problem = Problem(session.catalog, session.matcher, (demand,), (), tuple(self._rules))
        with suppress(ConflictError):
            versions = versions_of(solve(replace(problem, nearest=near)).solution)
            world = self._links.world(self._releases.trees(versions), session.matcher.target)
            linked = self._links.linker.link(world, {name}, core_packages().get(name, ()))
            misses = self._links.misses(linked)
            # The first broken link between two packages is the error that a user sees.
            first = {(x.importer, x.provider): x for x in reversed(misses) if x.provider}
            yield from filter(None, (self._rule(x, world, versions) for x in first.values()))

    def _rule(self, miss: Miss, world: World, versions: dict[str, Version]) -> Rule | None:
        importer, provider, releases = miss.importer, miss.provider, self._releases
        lacking = releases.lacking(miss, world, releases.day(importer, versions[importer]))
        if lacking is None:
            return None
        needing = releases.needing(miss, world, down=True, up=True)
        good = lacking.below or lacking.above
        assert good
        inside = [x for x in releases.usable(provider) if x in lacking.bounds]
        bad, pin = (
            min(inside) if lacking.below else max(inside),
            f"{importer}=={versions[importer]}",
        )
        module = next(x for x, path in world.by_name[importer].modules.items() if path == miss.path)
        what = miss.keyword or miss.name or miss.module
        ways = [(provider, lacking), (importer, AffectedRange(None, needing.above))]
        advice = [f"{x} {way}" for x, stretch in ways if (way := releases.way_out(x, stretch))]
        bounds = {importer: releases.exactly(importer, needing)}
        bounds[provider] = releases.exactly(provider, lacking)
        return Rule(
            id=link_id(miss).removeprefix(LINK_PREFIX),
            summary=f"{importer} fails at import with {bounds[provider].of(provider)}",
            remedy=f"Use {', or '.join(advice)}.",
            when=(Conditions(bounds),),
            cause=f"{module} needs {what}, which these releases of {provider} do not have.",
            evidence="source",
            sources=(f"pkg:pypi/{importer}@{versions[importer]}#{miss.path}",),
            symptoms=(symptom(miss).partition(": ")[2],),
            context=(miss.path,),
            probe=Probe(
                (pin, f"{provider}=={bad}"),
                (pin, f"{provider}=={good}"),
                code=f"import {module}",
                python="{}.{}".format(*world.python),
            ),
        )
