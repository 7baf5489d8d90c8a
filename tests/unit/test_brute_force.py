"""The solver against trying everything, on small random indexes with rules."""

import itertools
import random

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from resolve_env.index.connection import Connection
from resolve_env.index.listing import File, make_listing
from resolve_env.index.transport import Transport
from resolve_env.metadata.core import Metadata
from resolve_env.model.bounds import Bounds
from resolve_env.model.demand import Demand
from resolve_env.model.rule import Conditions, Rule
from resolve_env.model.sources import Sources
from resolve_env.model.target import Platform, Target
from resolve_env.rules.matcher import PackageSet
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.problem import Problem, versions_of
from resolve_env.solver.proof import ConflictError
from resolve_env.solver.search import search
from support.knowledge import KNOWLEDGE

NAMES = "abcde"
TARGETS = ("3.11", "3.11.0", "3.11.4", "3.11.9")
# Each bound on Python, with the targets that it certainly covers. "3.11" is a current release.
PYTHON_BOUNDS = {
    "": TARGETS,
    "<=3.11": TARGETS,
    "==3.11": TARGETS,
    ">3.11": (),
    "<3.11.4": ("3.11.0",),
    ">=3.11.4": ("3.11", "3.11.4", "3.11.9"),
    ">3.11.0,<=3.11.4": ("3.11.4",),
}
SIGNS = {"<": int.__lt__, ">=": int.__ge__, "==": int.__eq__, "!=": int.__ne__}


class MemoryIndex:
    def __init__(self, releases):
        self.releases = releases
        self.transport = Transport(Connection(offline=True))

    def listing(self, name):
        versions = [version for other, version in self.releases if other == name]
        return make_listing(name, (File(f"{name}-{x}-py3-none-any.whl", "") for x in versions))

    def metadata(self, file):
        name, version = file.filename.split("-")[:2]
        needs = self.releases[name, int(version)]
        lines = (text(need) + "; extra == 'x'" * optional for need, optional in needs)
        return Metadata(name, version, tuple(lines))


def text(need):
    name, extra, sign, number = need
    return f"{name}{'[x]' * extra}{sign}{number}"


def random_need(chance, names):
    sign = chance.choice([*SIGNS, ">=", ">="])
    return chance.choice(names), chance.random() < 0.2, sign, chance.randint(1 + (sign == "<"), 3)


def random_case(chance):
    releases = {
        (name, version): [
            (random_need(chance, NAMES.replace(name, "")), chance.random() < 0.3)
            for _ in range(chance.randint(0, 2))
        ]
        for name in NAMES
        for version in range(1, chance.randint(3, 4))
    }
    rules = []
    for _ in range(chance.randint(1, 4)):
        names, size = chance.sample(NAMES, len(NAMES)), chance.randint(1, 3)
        present = [random_need(chance, name) for name in names[:size]]
        absent = names[size] * (chance.random() < 0.3)
        menders = names[size + len(absent) :][: chance.choice([0, 0, 1, 1, 2, 3])]
        python = chance.choice(list(PYTHON_BOUNDS)) if chance.random() < 0.3 else ""
        rules.append((present, absent, [random_need(chance, name) for name in menders], python))
    roots = [random_need(chance, name) for name in chance.sample(NAMES, chance.randint(1, 3))]
    return releases, rules, roots, chance.choice(TARGETS)


def holds(need, chosen):
    return need[0] in chosen and SIGNS[need[2]](chosen[need[0]], need[3])


def is_valid(chosen, releases, rules, roots, target):
    needs = [
        *roots,
        *(x for pin in chosen.items() for x, optional in releases[pin] if not optional),
    ]
    for need in needs:
        if not holds(need, chosen):
            return False
        if need[1]:
            needs += [x for x, _ in releases[need[0], chosen[need[0]]] if x not in needs]
    return not any(
        all(holds(need, chosen) for need in present)
        and absent not in chosen
        and not any(holds(need, chosen) for need in unless)
        and target in PYTHON_BOUNDS[python]
        for present, absent, unless, python in rules
    )


def every_solution(releases, rules, roots, target):
    options = [[None, *(v for other, v in releases if other == name)] for name in NAMES]
    for versions in itertools.product(*options):
        chosen = {name: x for name, x in zip(NAMES, versions, strict=True) if x}
        if is_valid(chosen, releases, rules, roots, target):
            yield chosen


def as_bounds(needs):
    return {name: Bounds.parse(f"{sign}{number}") for name, _, sign, number in needs}


def as_problem(releases, rules, roots, python):
    built = []
    for number, (present, absent, unless, pythons) in enumerate(rules):
        bounds = Bounds.parse(pythons) if pythons else None
        when = Conditions(as_bounds(present), tuple(absent), bounds, unless=as_bounds(unless))
        built.append(Rule(str(number), "", "", when=(when,)))
    parsed = (Requirement(text(need)) for need in roots)
    demands = tuple(Demand(x.name, x.specifier, frozenset(x.extras)) for x in parsed)
    target = Target(Version(python), Platform.parse("linux"), ())
    catalog = Catalog(MemoryIndex(releases), target, Sources(), KNOWLEDGE)
    return Problem(catalog, catalog.matcher, demands, rules=tuple(built))


@pytest.mark.parametrize("seed", range(4))
def test_the_solver_agrees_with_brute_force(seed):
    chance, solved = random.Random(seed), 0
    for _ in range(200):
        releases, rules, roots, target = case = random_case(chance)
        problem = as_problem(*case)
        solutions = list(every_solution(*case))
        try:
            versions = versions_of(search(problem))
        except ConflictError as error:
            assert not solutions, case
            cited = [rules[int(rule.id)] for rule in error.proof.rules]
            assert not any(every_solution(releases, cited, roots, target)), case
            continue
        solved += 1
        found = {name: version.major for name, version in versions.items()}
        assert found in solutions, case
        assert not problem.matcher.broken(problem.rules, PackageSet(versions)), case
        direct = [[chosen[need[0]] for need in roots] for chosen in (found, *solutions)]
        assert direct[0] == max(direct), case
    assert 40 < solved < 180
