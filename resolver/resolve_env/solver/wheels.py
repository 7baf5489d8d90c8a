"""Telling the releases that a target would have to compile from those that simply install."""

from packaging.version import Version

from resolve_env.model.build_fault import BuildFault
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.tags import TagRanks

_OLDEST_PYTHON_MINOR, _MOST_LATER_PYTHONS = 8, 4


def lacks_its_wheel(catalog: Catalog, name: str, position: int) -> bool:
    """Whether a release has compiled wheels, but only its sdist for this target."""
    if not _comes_from_an_sdist(catalog, name, position):
        return False
    files = catalog.releases(name).files(position)
    return any(file.is_wheel and not file.filename.endswith("-any.whl") for file in files)


def known_build_fault(catalog: Catalog, name: str, position: int) -> BuildFault | None:
    """Return the fault that the target is known to meet when it builds a release."""
    if not _comes_from_an_sdist(catalog, name, position):
        return None
    version, python = catalog.releases(name).versions[position], catalog.target.python
    assert python
    faults = catalog.knowledge.build_faults
    return next((fault for fault in faults if fault.affects(name, version, python)), None)


def may_not_build(catalog: Catalog, name: str, position: int) -> bool:
    """Whether a release lacks its wheel, or has a known fault that `sync` cannot mend."""
    fault = known_build_fault(catalog, name, position)
    return lacks_its_wheel(catalog, name, position) or bool(fault and not fault.constraints)


def python_with_a_wheel(catalog: Catalog, name: str, position: int) -> str:
    """Return the nearest Python for which a release has a wheel on this platform; "" if none."""
    python, platform = catalog.target.python, catalog.target.platform
    assert python and platform
    wheels = [file for file in catalog.releases(name).files(position) if file.is_wheel]
    minors = range(_OLDEST_PYTHON_MINOR, python.minor + _MOST_LATER_PYTHONS)
    for minor in sorted(minors, key=lambda minor: abs(minor - python.minor)):
        ranks = TagRanks(Version(f"{python.major}.{minor}"), platform, False)
        if any(ranks.rank(wheel.filename) is not None for wheel in wheels):
            return f"{python.major}.{minor}"
    return ""


def _comes_from_an_sdist(catalog: Catalog, name: str, position: int) -> bool:
    """Whether the target would build a release, although the user did not ask for that."""
    file = catalog.chosen_file(name, position).file
    if file is None or file.is_wheel or catalog.index.is_offered(name):
        return False
    return catalog.sources.allows(name, wheel=True)
