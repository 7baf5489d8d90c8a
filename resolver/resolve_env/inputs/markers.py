"""The kinds of machine that a file's markers may tell apart."""

import re
from collections.abc import Iterable, Iterator
from itertools import product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.model.target import SYSTEMS, Platform, Target

_MINOR_VERSIONS = range(8, 16)
_RARER_PLATFORMS = ("linux-aarch64", "macos-x86_64")
# A version such as '3.11.3' in a marker.
_PATCH_RELEASE = re.compile(r"\b3\.\d+\.[1-9]\d*")


def possible_machines(
    target: Target, allowed: Iterable[SpecifierSet], markers: Iterable[str]
) -> Iterator[tuple[Version, Platform]]:
    """Yield each Python and platform that the target and the `allowed` Pythons leave possible."""
    text = " ".join(markers)
    pythons = [target.python] if target.python else _pythons(list(allowed), text)
    names = (*SYSTEMS, *_RARER_PLATFORMS) if "platform_machine" in text else SYSTEMS
    platforms = [target.platform] if target.platform else list(map(Platform.parse, names))
    for platform, python in product(platforms, pythons):
        yield python, platform


def _pythons(allowed: list[SpecifierSet], markers: str) -> list[Version]:
    """Return each minor version, and a patch release on each side of any that is named."""
    pythons = {Version(f"3.{minor}") for minor in _MINOR_VERSIONS}
    for named in map(Version, _PATCH_RELEASE.findall(f"{markers} {' '.join(map(str, allowed))}")):
        if named.minor in _MINOR_VERSIONS:
            patches = (named.micro - 1, named.micro, named.micro + 1)
            pythons.update(Version(f"3.{named.minor}.{patch}") for patch in patches)
    fitting = [python for python in pythons if all(python in each for each in allowed)]
    return sorted(fitting or pythons)
