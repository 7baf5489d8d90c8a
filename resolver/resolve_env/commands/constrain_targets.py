"""The machines that `constrain` solves for. They never depend on the one that it runs on."""

from packaging.version import Version

from resolve_env.config.fleet import fleet_of, for_target
from resolve_env.config.layers import Flags
from resolve_env.config.load import Config, load_config
from resolve_env.config.target import described_target
from resolve_env.constraints.project import Project
from resolve_env.inputs.conda_files import platform_marker
from resolve_env.inputs.pixi import PixiManifest
from resolve_env.inputs.python_version import python_named_in
from resolve_env.model.copies import replace
from resolve_env.model.demand import Inputs
from resolve_env.model.target import ASSUMED_TARGET, SYSTEMS, Platform, Target

# The Pythons that most of the stack has wheels for, or had until lately.
_PYTHONS = tuple(Version(f"3.{minor}") for minor in range(9, 15))
_SYSTEMS_OF_CONDA = {"linux": "linux", "osx": "macos", "win": "windows"}


def targets_for(project: Project, inputs: Inputs, flags: Flags, config: Config) -> list[Target]:
    """Return each described target, on every Python and platform that it leaves open."""
    configs = [
        load_config("lock", for_target(flags, name), project.file.parent)
        for name in fleet_of(config)
    ]
    targets = []
    for described in map(described_target, configs or [config]):
        platform = described.with_likely_platform().platform
        for each in [platform] if platform else _platforms(project, config):
            pythons = [described.python] if described.python else _pythons(project, inputs)
            targets += [replace(described, python=python, platform=each) for python in pythons]
    return targets


def _pythons(project: Project, inputs: Inputs) -> list[Version]:
    """Return the Pythons that the project allows, the newest first."""
    if inputs.python:
        return [inputs.python]
    if not inputs.requires_python and (named := python_named_in(project.file.parent)):
        return [named]
    ranges = [allowed for allowed, _ in inputs.requires_python]

    def is_allowed(python: Version) -> bool:
        return all(f"{python}.0" in each or f"{python}.99" in each for each in ranges)

    assert ASSUMED_TARGET.python
    usual = list(filter(is_allowed, reversed(_PYTHONS)))
    rarer = filter(is_allowed, (Version(f"3.{minor}") for minor in range(8, 30)))
    return usual or [next(rarer, ASSUMED_TARGET.python)]


def _platforms(project: Project, config: Config) -> list[Platform]:
    if project.tool != "pixi":
        return list(map(Platform.parse, SYSTEMS))
    platforms = []
    for name in filter(platform_marker, PixiManifest(project.file, config.knowledge).platforms):
        system, _, machine = name.partition("-")
        machine = "x86_64" if machine == "64" else machine
        platforms.append(Platform.parse(f"{_SYSTEMS_OF_CONDA[system]}-{machine}"))
    return platforms or [Platform.parse("linux")]
