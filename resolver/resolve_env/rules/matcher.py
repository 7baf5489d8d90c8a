"""The one matcher: is this rule broken for these packages on this target?

The solver asks about one release at a time, and reports ask about a whole set. Both get their
answers from `on_machine` and `on_release`, so a lock never fails its own check.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum

from msgspec import Struct
from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.metadata.core import UNKNOWN_VERSION
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.finding import Unchecked
from resolve_env.model.rule import Conditions, Rule
from resolve_env.model.target import Gpu, Target, driver_text
from resolve_env.model.torch_build import TORCH, TorchBuild
from resolve_env.model.torch_table import is_driver_below

BuildOf = Callable[[Version], TorchBuild | None]
"""Gives the build behind a version of torch, or None where it is not known."""


class Verdict(Enum):
    """Whether a rule's conditions hold. Unknown is never treated as clear."""

    BROKEN = "broken"
    CLEAR = "clear"
    UNKNOWN = "unknown"


class Answer(Struct, frozen=True):
    """A verdict, with what lies behind it."""

    verdict: Verdict
    gaps: tuple[Unchecked, ...] = ()
    """What would settle an unknown verdict."""
    detail: str = ""
    """The hardware facts behind a broken one."""

    @property
    def is_broken(self) -> bool:
        return self.verdict is Verdict.BROKEN


_BROKEN = Answer(Verdict.BROKEN)
_CLEAR = Answer(Verdict.CLEAR)
_BEYOND_ANY_PATCH = 99


class PackageSet(Struct, frozen=True):
    """The packages to be judged."""

    versions: Mapping[str, Version]
    complete: bool = True
    """Whether a package that is not named is known to be absent."""
    checkouts: frozenset[str] = frozenset()
    """Those that were installed from a source tree."""
    unversioned: frozenset[str] = frozenset()
    """Those that are present at a version that is not known."""
    from_conda: frozenset[str] = frozenset()
    """Those that are conda's builds, and not the index's wheels."""

    def __contains__(self, name: str) -> bool:
        return name in self.versions or name in self.unversioned

    @property
    def names(self) -> tuple[str, ...]:
        """Every package that is present."""
        return (*self.versions, *self.unversioned)

    def with_versions(self, versions: Mapping[str, Version]) -> "PackageSet":
        """Return the same set, with these packages added or moved."""
        return replace(self, versions={**self.versions, **versions})


class Match(Struct, frozen=True):
    """A rule that is broken or may be, with the conditions that make it so."""

    rule: Rule
    when: Conditions
    answer: Answer


class Matcher:
    """Judges rules for one target."""

    def __init__(
        self, target: Target, knowledge: Knowledge, build_of: BuildOf | None = None
    ) -> None:
        """By default, torch is taken to be the build that the knowledge base lists."""
        self.target = target
        self.knowledge = knowledge
        self.build_of = build_of or self._tabled_build

    def matches(self, rules: Iterable[Rule], packages: PackageSet) -> Iterator[Match]:
        """Yield each rule that is not clear, with conditions that are broken if any are.

        One that only repeats a broken rule is left out.
        """
        found = list(self._each_match(rules, packages))
        broken = {match.rule.id for match in found if match.answer.is_broken}
        return (match for match in found if match.rule.repeats not in broken)

    def broken(self, rules: Iterable[Rule], packages: PackageSet) -> list[Match]:
        """Return the rules that are certainly broken."""
        return [match for match in self.matches(rules, packages) if match.answer.is_broken]

    def verdict(self, rule: Rule, packages: PackageSet) -> Verdict:
        """Return the verdict of one rule, taking all its sets of conditions together."""
        match = next(self.matches([rule], packages), None)
        return match.answer.verdict if match else Verdict.CLEAR

    def judge(self, when: Conditions, packages: PackageSet) -> Answer:
        """Judge one set of conditions for a whole set of packages."""
        if packages.versions.keys().isdisjoint(when.packages):
            return _CLEAR
        if packages.complete and not all(name in packages for name in when.packages):
            return _CLEAR
        # Nearly every rule is cleared by one version, which is the cheapest thing to test.
        for name, bounds in when.packages.items():
            version = packages.versions.get(name, UNKNOWN_VERSION)
            if version not in bounds and version != UNKNOWN_VERSION and name not in when.open_ended:
                return _CLEAR
        return _all_of(self._each_condition(when, packages))

    def on_machine(self, when: Conditions) -> Answer:
        """Judge the conditions that no choice of packages can change."""
        return _all_of(self._each_machine_condition(when))

    def on_release(self, when: Conditions, name: str, version: Version) -> Answer:
        """Judge the conditions on one of the packages in `when.packages`."""
        if version == UNKNOWN_VERSION and not when.packages[name].is_any:
            return _unknown_version(name)
        if version not in when.packages[name]:
            if name in when.open_ended and when.packages[name].ends_before(version):
                why = f"{when} is broken, and no later {name} has been tried"
                return _unknown(f"Later releases of {name}", why)
            return _CLEAR
        if not when.depends_on_build_of(name):
            return _BROKEN
        if name != TORCH:
            return self._cuda_code_fault(when.build, name, version)
        build = self.build_of(version)
        if build is None:
            why = f"that of torch {version} is not known"
            if self.target.platform is None:
                why = "no target platform or GPU is set"
            return _unknown("Rules for torch's CUDA build", why)
        if when.cuda and (build.cuda is None or build.cuda not in when.cuda):
            return _CLEAR
        if when.build:
            return self._build_fault(when.build, f"torch {version} ({build})", build)
        return Answer(Verdict.BROKEN, detail=f"torch {version} is built for {build}.")

    def _each_match(self, rules: Iterable[Rule], packages: PackageSet) -> Iterator[Match]:
        for rule in rules:
            best: Match | None = None
            for when in rule.when:
                answer = self.judge(when, packages)
                if answer.is_broken:
                    best = Match(rule, when, answer)
                    break
                if best is None and answer.verdict is Verdict.UNKNOWN:
                    best = Match(rule, when, answer)
            if best:
                yield best

    def _cuda_code_fault(self, fault: str, name: str, version: Version) -> Answer:
        """Judge the `build` condition for a package other than torch."""
        build = self.knowledge.cuda_code.build(name, version, self.target.platform)
        if build is None:
            return _unknown(f"GPU rules for {name}", "what this release was built for is not known")
        return self._build_fault(fault, f"{name} ({build})", build)

    def _tabled_build(self, version: Version) -> TorchBuild | None:
        return self.knowledge.torch.build(version, self.target.platform)

    def _each_condition(self, when: Conditions, packages: PackageSet) -> Iterator[Answer]:
        yield _broken_if(not any(name in packages for name in when.absent))
        yield _broken_if(packages.checkouts.issuperset(when.checkout))
        yield self.on_machine(when)
        if when.wheels_only and when.at_fault in packages.from_conda:
            yield _unknown(f"Rules about the wheels of {when.at_fault}", "this is conda's build")
        for name, bounds in when.unless.items():
            if name in packages.versions:
                yield _broken_if(packages.versions[name] not in bounds)
            elif name in packages.unversioned:
                yield _CLEAR if bounds.is_any else _unknown_version(name)
        unnamed = _unknown("Indirect dependencies", "only a lock or an environment names them all")
        if when.absent and not packages.complete:
            yield unnamed
        for name in when.packages:
            if name in packages.versions:
                yield self.on_release(when, name, packages.versions[name])
            elif name in packages.unversioned:
                yield _unknown_version(name)
            else:
                yield _CLEAR if packages.complete else unnamed

    def _each_machine_condition(self, when: Conditions) -> Iterator[Answer]:
        python, platform = self.target.python, self.target.platform
        if when.python and python:
            yield _python_within(python, when.python)
        elif when.python:
            yield _unknown("Python rules", "no target Python is set")
        if when.platform and platform:
            yield _broken_if(platform.is_one_of(when.platform))
        elif when.platform:
            yield _unknown("Platform rules", "no target platform is set")
        if when.capability or when.driver or when.build:
            yield from self._each_gpu_condition(when)

    def _each_gpu_condition(self, when: Conditions) -> Iterator[Answer]:
        target = self.target
        if target.gpus is None:
            yield _unknown("GPU rules", target.why_no_gpus)
            return
        yield _broken_if(bool(target.nvidia_gpus))
        if when.capability and not when.capability.is_any:
            yield _any_of(_capability_within(gpu, when.capability) for gpu in target.nvidia_gpus)
        if when.driver:
            yield _broken_if(target.driver in when.driver) if target.driver else _unknown_driver()

    def _build_fault(self, fault: str, subject: str, build: TorchBuild) -> Answer:
        """Judge the `build` condition. `subject` names the package and its build."""
        if fault == "cpu-only":
            return _broken_if(build.backend == "cpu", f"{subject} has no CUDA support.")
        if build.cuda is None:
            return _CLEAR
        if fault == "driver-too-old":
            return self._driver_too_old(subject, build.cuda)
        answer = _CLEAR
        if build.sm or build.least:
            answer = _any_of(_lacks_kernels(subject, build, gpu) for gpu in self.target.nvidia_gpus)
        if build.sm or answer.is_broken:
            return answer
        return _unknown("GPU architectures", f"those of {subject} are not known")

    def _driver_too_old(self, subject: str, cuda: Version) -> Answer:
        driver, table = self.target.driver, self.knowledge.torch
        if driver is None:
            return _unknown_driver()
        if self.target.driver_cuda and cuda.major <= self.target.driver_cuda.major:
            return _CLEAR
        floor = table.driver_floor(cuda, self.target.platform)
        if floor is None:
            # A CUDA that is newer than the table needs at least the table's highest floor.
            floor = table.highest_driver_floor
            if cuda.major < 11 or driver >= floor:
                return _unknown("Driver rules", f"the oldest driver for CUDA {cuda} is not known")
        needs = f"{subject} needs driver {driver_text(floor)} or newer"
        detail = f"{needs}; the target has {driver_text(driver)}."
        return _broken_if(is_driver_below(driver, floor), detail)


def _python_within(python: Version, bounds: Bounds) -> Answer:
    """Judge the `python` condition. A target with no patch number has a current patch release."""
    minor = f"{python.major}.{python.minor}"
    bounds = bounds.over_whole_minors()
    if len(python.release) > 2:
        return _broken_if(python in bounds)
    if Version(f"{minor}.{_BEYOND_ANY_PATCH}") in bounds:
        return _BROKEN
    # The answer changes only at a bound, so it is enough to look at each, and just after it.
    patches = {edge[2] + step for edge in bounds.edges or () if len(edge) > 2 for step in (0, 1)}
    if any(Version(f"{minor}.{patch}") in bounds for patch in (0, *patches)):
        return _unknown(f"Rules for early releases of Python {minor}", "no patch number is given")
    return _CLEAR


def _capability_within(gpu: Gpu, bounds: Bounds) -> Answer:
    return _broken_if(gpu.capability in bounds) if gpu.capability else _unknown_capability(gpu)


def _lacks_kernels(subject: str, build: TorchBuild, gpu: Gpu) -> Answer:
    if gpu.capability is None:
        return _unknown_capability(gpu)
    if build.least:
        built_for = f"capability {build.least / 10} or newer"
    else:
        built_for = "capabilities " + ", ".join(str(sm / 10) for sm in build.sm)
    detail = f"{subject} has kernels for {built_for}; the GPU is {gpu}."
    return _broken_if(not build.has_kernels_for(gpu.capability), detail)


def _broken_if(condition: bool, detail: str = "") -> Answer:
    if not condition:
        return _CLEAR
    return Answer(Verdict.BROKEN, detail=detail) if detail else _BROKEN


def _unknown(what: str, why: str) -> Answer:
    return Answer(Verdict.UNKNOWN, (Unchecked(what, why),))


def _unknown_version(name: str) -> Answer:
    return _unknown(f"Rules for {name}", "its version is not known")


def _unknown_driver() -> Answer:
    return _unknown("Driver rules", "no target driver is set")


def _unknown_capability(gpu: Gpu) -> Answer:
    return _unknown("GPU rules", f"the compute capability of {gpu} is not known")


def _all_of(answers: Iterable[Answer]) -> Answer:
    """Combine conditions that must all hold: one that is clear outweighs any that are unknown."""
    gaps: tuple[Unchecked, ...] = ()
    detail = ""
    for answer in answers:
        if answer.verdict is Verdict.CLEAR:
            return _CLEAR
        gaps += answer.gaps
        detail = detail or answer.detail
    return Answer(Verdict.UNKNOWN, gaps) if gaps else Answer(Verdict.BROKEN, detail=detail)


def _any_of(answers: Iterable[Answer]) -> Answer:
    """Combine conditions of which one is enough: a broken one outweighs any that are unknown."""
    gaps: tuple[Unchecked, ...] = ()
    for answer in answers:
        if answer.is_broken:
            return answer
        gaps += answer.gaps
    return Answer(Verdict.UNKNOWN, gaps) if gaps else _CLEAR
