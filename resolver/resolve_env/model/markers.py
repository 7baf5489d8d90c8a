"""The environment markers of a target (PEP 508)."""

from collections.abc import Iterable

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.version import Version

from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.sources import Sources
from resolve_env.model.target import Platform
from resolve_env.system.errors import InputError

# The values of os_name, sys_platform and platform_system.
_SYSTEMS = {
    "linux": ("posix", "linux", "Linux"),
    "windows": ("nt", "win32", "Windows"),
    "macos": ("posix", "darwin", "Darwin"),
}
# Where platform_machine differs from our own name for the processor.
_MACHINES = {
    ("windows", "x86_64"): "AMD64",
    ("windows", "aarch64"): "ARM64",
    ("macos", "aarch64"): "arm64",
}


def marker_environment(python: Version, platform: Platform) -> dict[str, str]:
    """Return the values against which markers are tested on a target.

    Every key is given, since `Marker.evaluate` would take a missing one from this machine.
    """
    os_name, sys_platform, system = _SYSTEMS[platform.system]
    full = f"{python.major}.{python.minor}.{python.micro}"
    return {
        "implementation_name": "cpython",
        "implementation_version": full,
        "os_name": os_name,
        "platform_machine": _MACHINES.get((platform.system, platform.machine), platform.machine),
        "platform_python_implementation": "CPython",
        "platform_release": _darwin_release(platform),
        "platform_system": system,
        "platform_version": "",
        "python_full_version": full,
        "python_version": f"{python.major}.{python.minor}",
        "sys_platform": sys_platform,
    }


def applies(marker: Marker | None, environment: dict[str, str], extra: str = "") -> bool:
    """Whether a line with this marker counts. One that cannot be evaluated does not."""
    if marker is None:
        return True
    try:
        return marker.evaluate({**environment, "extra": extra})
    except (UndefinedComparison, UndefinedEnvironmentName):
        return False


def applicable(demands: Iterable[Demand], environment: dict[str, str]) -> tuple[Demand, ...]:
    """Return the demands whose markers hold in an environment."""
    return tuple(demand for demand in demands if applies(demand.marker, environment))


def applicable_sources(sources: Sources, environment: dict[str, str]) -> Sources:
    """Return the sources with only the pins whose markers hold. Raises InputError if they clash."""
    pins = [pin for pin in sources.index_pins if applies(pin.marker, environment)]
    sources = replace(sources, index_pins=pins)
    for pin in pins:
        first = sources.pinned_index(pin.name)
        if pin.is_direct and pin.index != first:
            problem = f"{pin.name} is asked for from two indexes, {first} and {pin.index}"
            raise InputError(problem, "lock the extras or groups that differ one at a time")
    return sources


def _darwin_release(platform: Platform) -> str:
    """Return the kernel's release. Only on macOS does it follow from the target."""
    if platform.system != "macos" or platform.release is None:
        return "0"
    major, minor = platform.release
    if major == 10:
        return f"{minor + 4}.0.0"
    # macOS went from version 15 to 26, while its kernel went from 24 to 25.
    return f"{major + 9 if major < 26 else major - 1}.0.0"
