"""The one matcher: is this rule broken for these packages on this target?

The solver asks about one release at a time, and reports ask about a whole set. Both get their
answers from `on_machine` and `on_release`, so a lock never fails its own check.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from packaging.version import Version

from resolve_env.metadata.core import UNKNOWN_VERSION
from resolve_env.model.bounds import Bounds
from resolve_env.model.finding import Unchecked
from resolve_env.model.rule import Conditions, Rule
from resolve_env.model.target import Target, driver_text
from resolve_env.model.torch_build import TorchBuild
from resolve_env.model.torch_table import (
    BuildOf,
    driver_floor,
    is_below,
    newest_floor,
    tabled_build,
)


class Verdict(Enum):
    BROKEN = "broken"
    CLEAR = "clear"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    gaps: tuple[Unchecked, ...] = ()
    """What would settle an unknown answer."""
    detail: str = ""
    """The hardware facts behind a broken one."""


HOLDS, CLEAR = Answer(Verdict.BROKEN), Answer(Verdict.CLEAR)


@dataclass(frozen=True)
class PackageSet:
    versions: Mapping[str, Version]
    complete: bool = True
    """Whether a package that is not named is known to be absent."""
    checkouts: frozenset[str] = frozenset()
    unversioned: frozenset[str] = frozenset()
    """Present, at a version that is not known."""


@dataclass(frozen=True)
class Match:
    rule: Rule
    when: Conditions
    answer: Answer


class Matcher:
    def __init__(self, target: Target, build_of: BuildOf | None = None) -> None:
        self.target = target
        self.build_of = build_of or (lambda version: tabled_build(version, target.platform))

    def matches(self, rules: Iterable[Rule], packages: PackageSet) -> Iterator[Match]:
        """For each rule that is not clear, its broken shape, or else its first unknown one."""
        for rule in rules:
            answers = (Match(rule, when, self.judge(when, packages)) for when in rule.when)
            open_ = [match for match in answers if match.answer.verdict is not Verdict.CLEAR]
            if open_:
                yield min(open_, key=lambda match: match.answer.verdict is not Verdict.BROKEN)

    def judge(self, when: Conditions, packages: PackageSet) -> Answer:
        named = [
            name in packages.versions or name in packages.unversioned for name in when.packages
        ]
        if packages.versions.keys().isdisjoint(when.packages) or (
            packages.complete and not all(named)
        ):
            return CLEAR
        return _all(self._parts(when, packages))

    def on_machine(self, when: Conditions) -> Answer:
        """The conditions that no choice of packages can change."""
        return _all(self._machine_parts(when))

    def on_release(self, when: Conditions, name: str, version: Version) -> Answer:
        """The conditions on one of the packages in `when.packages`."""
        if version == UNKNOWN_VERSION and str(when.packages[name]) != "*":
            return _unknown(f"Rules for {name}", "its version is not known")
        if version not in when.packages[name]:
            return CLEAR
        if name != "torch" or not (when.cuda or when.build):
            return HOLDS
        build = self.build_of(version)
        if build is None and self.target.platform is None:
            return _unknown("Rules for torch's CUDA build", "no target platform or GPU is set")
        if build is None:
            return _unknown("Rules for torch's CUDA build", f"that of torch {version} is not known")
        if when.cuda and (build.cuda is None or build.cuda not in when.cuda):
            return CLEAR
        if when.build:
            return self._build_fault(when.build, f"torch {version} ({build})", build)
        return Answer(Verdict.BROKEN, detail=f"torch {version} is built for {build}.")

    def _parts(self, when: Conditions, packages: PackageSet) -> Iterator[Answer]:
        if any(name in packages.versions or name in packages.unversioned for name in when.absent):
            yield CLEAR
        if not packages.checkouts.issuperset(when.checkout):
            yield CLEAR
        yield self.on_machine(when)
        unnamed = _unknown("Indirect dependencies", "only a lock or an environment names them all")
        if when.absent and not packages.complete:
            yield unnamed
        for name in when.packages:
            if (version := packages.versions.get(name)) is not None:
                yield self.on_release(when, name, version)
            elif name in packages.unversioned:
                yield _unknown(f"Rules for {name}", "its version is not known")
            else:
                yield CLEAR if packages.complete else unnamed

    def _machine_parts(self, when: Conditions) -> Iterator[Answer]:
        target = self.target
        if when.python:
            unset = _unknown("Python rules", "no target Python is set")
            minor = target.python and Version(f"{target.python.major}.{target.python.minor}")
            yield _within(minor, when.python) if minor else unset
        if when.platform:
            unset = _unknown("Platform rules", "no target platform is set")
            yield _holds(target.platform.is_one_of(when.platform)) if target.platform else unset
        if not (when.capability or when.driver or when.build):
            return
        if target.gpus is None:
            yield _unknown("GPU rules", target.why_no_gpus)
            return
        yield _holds(bool(target.nvidia_gpus))
        if when.capability and str(when.capability) != "*":
            yield _any(
                _within(gpu.capability, when.capability) if gpu.capability else _no_capability(gpu)
                for gpu in target.nvidia_gpus
            )
        if when.driver:
            yield _within(target.driver, when.driver) if target.driver else _NO_DRIVER

    def _build_fault(self, fault: str, torch: str, build: TorchBuild) -> Answer:
        if fault == "cpu-only":
            return _holds(build.backend == "cpu", f"{torch} has no CUDA support.")
        if build.cuda is None:
            return CLEAR
        if fault == "driver-too-old":
            return self._driver_fault(torch, build.cuda)
        if not build.sm:
            return _unknown("GPU architectures", f"those of {torch} are not known")
        built_for = ", ".join(f"{sm // 10}.{sm % 10}" for sm in build.sm)
        return _any(
            _holds(
                not build.has_kernels_for(gpu.capability),
                f"{torch} has kernels for capabilities {built_for}; the GPU is {gpu}.",
            )
            if gpu.capability
            else _no_capability(gpu)
            for gpu in self.target.nvidia_gpus
        )

    def _driver_fault(self, torch: str, cuda: Version) -> Answer:
        driver = self.target.driver
        if driver is None:
            return _NO_DRIVER
        floor = driver_floor(cuda, self.target.platform)
        if floor is None and (cuda.major < 11 or driver >= newest_floor()):
            return _unknown("Driver rules", f"the oldest driver for CUDA {cuda} is not known")
        floor = floor or newest_floor()
        too_old = is_below(driver, floor)
        needs = f"{torch} needs driver {driver_text(floor)} or newer"
        return _holds(too_old, f"{needs}; the target has {driver_text(driver)}.")


def _unknown(what: str, why: str) -> Answer:
    return Answer(Verdict.UNKNOWN, (Unchecked(what, why),))


_NO_DRIVER = _unknown("Driver rules", "no target driver is set")


def _no_capability(gpu: object) -> Answer:
    return _unknown("GPU rules", f"the compute capability of {gpu} is not known")


def _holds(condition: bool, detail: str = "") -> Answer:
    return Answer(Verdict.BROKEN, detail=detail) if condition else CLEAR


def _within(version: Version, bounds: Bounds) -> Answer:
    return _holds(version in bounds)


def _all(answers: Iterable[Answer]) -> Answer:
    gaps: tuple[Unchecked, ...] = ()
    detail = ""
    for answer in answers:
        if answer.verdict is Verdict.CLEAR:
            return CLEAR
        gaps += answer.gaps
        detail = detail or answer.detail
    return Answer(Verdict.UNKNOWN, gaps) if gaps else Answer(Verdict.BROKEN, detail=detail)


def _any(answers: Iterable[Answer]) -> Answer:
    gaps: tuple[Unchecked, ...] = ()
    for answer in answers:
        if answer.verdict is Verdict.BROKEN:
            return answer
        gaps += answer.gaps
    return Answer(Verdict.UNKNOWN, gaps) if gaps else CLEAR
