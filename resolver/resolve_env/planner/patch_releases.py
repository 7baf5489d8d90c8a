"""Saying what a lock misses because its Python, given as 3.11, stands for every 3.11."""

from collections.abc import Iterator

from packaging.version import Version

from resolve_env.model.markers import applies, marker_environment
from resolve_env.planner.plan import Plan
from resolve_env.planner.request import Request
from resolve_env.solver.catalog import admits
from resolve_env.solver.release_set import newer_than, newest_first

_BEYOND_ANY_PATCH = 99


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
