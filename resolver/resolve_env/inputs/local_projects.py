"""Following requirements on folders, whose own pyproject.toml may say where their needs are."""

import os
from pathlib import Path

from resolve_env.inputs.pyproject import Pyproject
from resolve_env.inputs.routes import add_routes_of
from resolve_env.inputs.uv_workspace import PYPROJECT
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.url import local_path
from resolve_env.system.errors import InputError


def follow_local_projects(inputs: Inputs) -> None:
    """Add the sources of each folder that the inputs lead to, as weaker ones than their own."""
    waiting = [*inputs.demands, *inputs.located]
    # The conditions under which each project, with some extras, has been followed.
    followed: dict[tuple[Path, frozenset[str]], list[set[str]]] = {}
    conditions: list[set[str]] = [set() for _ in waiting]
    while waiting:
        demand, above = waiting.pop(0), conditions.pop(0)
        path = _pyproject_of(demand)
        if path is None:
            continue
        needed = above | ({str(demand.marker)} if demand.marker else set())
        earlier = followed.setdefault((path.resolve(), demand.extras), [])
        if any(each <= needed for each in earlier):
            continue
        earlier.append(needed)
        taken = Inputs()
        known = len(inputs.located)
        try:
            Pyproject(path).read_routes(taken, demand.extras)
            add_routes_of(taken, inputs, demand.marker)
        except InputError as error:
            taken.refusals.append(error)
        inputs.refusals += taken.refusals
        waiting += inputs.located[known:]
        conditions += [needed for _ in inputs.located[known:]]


def _pyproject_of(demand: Demand) -> Path | None:
    """Return the pyproject.toml in the folder that a demand names, if it names one."""
    if demand.url is None:
        return None
    text = demand.url.address.partition("#")[0]
    if text.startswith("file:"):
        text = str(local_path(text))
    starts = (Path(), demand.origin.path.parent) if demand.origin else (Path(),)
    paths = (start / os.path.expanduser(text) / PYPROJECT for start in starts)
    return next((path for path in paths if os.path.isfile(path)), None)
