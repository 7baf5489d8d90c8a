"""Finding the pins that will be compiled against torch."""

from collections.abc import Iterator

from resolve_env.model.torch_build import TORCH
from resolve_env.model.torch_extension import TorchExtension
from resolve_env.planner.plan import Plan


def torch_extensions(plan: Plan) -> tuple[TorchExtension, ...]:
    """Return the packages of a plan that come as source, and whose build uses the plan's torch."""
    return tuple(_extensions(plan)) if TORCH in plan.versions else ()


def _extensions(plan: Plan) -> Iterator[TorchExtension]:
    catalog = plan.problem.catalog
    for name, choice in sorted(plan.resolution.solution.items()):
        file = catalog.chosen_file(name, choice.position).file
        if file is None or file.is_wheel or name == TORCH:
            continue
        needs = catalog.index.build_needs(file)
        if needs.uses_torch or name in catalog.knowledge.torch_extensions.packages:
            source = catalog.index.url_sources.get(name)
            yield TorchExtension(name, needs.tools, source.local_path if source else "")
