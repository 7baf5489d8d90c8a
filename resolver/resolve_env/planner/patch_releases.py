"""Where Python's patch release matters to a lock, in which 3.11 stands for every 3.11."""

from collections.abc import Iterator

from packaging.version import Version

from resolve_env.metadata.core import requirements_of
from resolve_env.model.markers import applies, marker_environment
from resolve_env.planner.plan import Plan
from resolve_env.planner.request import Request
from resolve_env.solver.catalog import admits
from resolve_env.solver.release import Release
from resolve_env.solver.release_set import newer_than, newest_first

_BEYOND_ANY_PATCH = 99
_MARKERS_WITH_A_PATCH = ("python_full_version", "implementation_version")


def depends_on_patch(request: Request, plan: Plan) -> bool:
    """Whether the first release of the target's minor Python could give another lock.

    Only then does a lock record the patch release, so that colleagues get the same text.
    """
    catalog = plan.problem.catalog
    python, platform = catalog.target.python, catalog.target.platform
    assert python and platform
    if not python.micro:
        return False
    first = Version(f"{python.major}.{python.minor}.0")
    ours, firsts = catalog.markers, marker_environment(first, platform)
    inputs = request.inputs
    for demand in (*inputs.demands, *inputs.constraints, *inputs.overrides):
        if applies(demand.marker, ours) != applies(demand.marker, firsts):
            return True
    for name, choice in plan.resolution.solution.items():
        release = Release(catalog, name, choice.position)
        metadata = release.metadata
        needs = (metadata.requires_python, release.file.requires_python if release.file else "")
        if not all(admits(each, first) for each in needs):
            return True
        if any(key in line for line in metadata.requires for key in _MARKERS_WITH_A_PATCH):
            for extra in ("", *choice.extras):
                here, there = (requirements_of(metadata, each, extra) for each in (ours, firsts))
                if list(map(str, here)) != list(map(str, there)):
                    return True
    # To a rule, a Python with no patch number is an up-to-date one.
    latest = Version(f"{python.major}.{python.minor}.{_BEYOND_ANY_PATCH}")
    conditions = (when for rule in plan.goal.problem.rules for when in rule.when)
    return any(
        (python in when.python) != (latest in when.python)
        for when in conditions
        if when.python and when.packages.keys() <= plan.versions.keys()
    )


def patch_notices(request: Request, plan: Plan) -> Iterator[str]:
    """Yield a notice if a later patch release of the target's Python would change the lock."""
    catalog = plan.problem.catalog
    python, platform = catalog.target.python, catalog.target.platform
    assert python and platform
    if len(python.release) > 2:
        return
    first, latest = Version(f"{python}.0"), Version(f"{python}.{_BEYOND_ANY_PATCH}")
    missed = []
    for name, choice in sorted(plan.resolution.solution.items()):
        releases = catalog.releases(name)
        newer = list(newest_first(newer_than(choice.position) & releases.finals))
        # The next release and the newest are enough to tell, and a package may have thousands.
        for position in dict.fromkeys(newer[:1] + newer[-1:]):
            needs = releases.files(position)[0].requires_python
            if admits(needs, latest) and not admits(needs, first):
                missed.append(f"{name} {releases.versions[position]} needs Python {needs}")
                break
    with_latest = marker_environment(latest, platform)
    for demand in request.inputs.demands:
        if applies(demand.marker, with_latest) and not applies(demand.marker, catalog.markers):
            missed.append(f"{demand} is asked for where {demand.marker}")
    if missed:
        yield (
            f"{'; '.join(missed)}; this lock is for every Python {python}, "
            f"so give the patch release, as in --python-version {python}.9"
        )
