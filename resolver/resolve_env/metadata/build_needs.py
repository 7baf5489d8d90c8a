"""What the build of a source tree needs, read without running it."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from packaging.utils import canonicalize_name

from resolve_env.metadata.core import mended_requirement
from resolve_env.model.torch_build import TORCH
from resolve_env.system.errors import InputError
from resolve_env.system.files import parse_toml

# An import that is indented may be optional, as deepspeed's is.
_IMPORT_OF_TORCH = re.compile(rb"^(?:import|from) +torch\b", re.M)


class BuildNeeds(Struct, frozen=True):
    """Whether a build uses torch, and what else it declares."""

    uses_torch: bool
    tools: tuple[str, ...]


def build_needs(files: Mapping[str, bytes]) -> BuildNeeds:
    """Return what a project's build needs, given its files by their paths."""
    system = _build_system(files.get("pyproject.toml", b""))
    declared = [
        each for text in _texts(system.get("requires")) if (each := mended_requirement(text))
    ]
    tools = [each for each in declared if canonicalize_name(each.name) != TORCH]
    # A backend with a `backend-path` is the project's own code.
    backend = str(system.get("build-backend", "")).partition(":")[0].replace(".", "/")
    folders = _texts(system.get("backend-path"))
    scripts = ["setup.py", *(f"{folder}/{backend}.py".removeprefix("./") for folder in folders)]
    imports_torch = any(_IMPORT_OF_TORCH.search(files.get(path, b"")) for path in scripts)
    from_an_index = (each for each in tools if not each.url)
    return BuildNeeds(imports_torch or tools != declared, tuple(map(str, from_an_index)))


def _build_system(pyproject: bytes) -> Mapping[str, Any]:
    try:
        table = parse_toml(pyproject.decode(errors="replace"), "pyproject.toml").get("build-system")
    except InputError:
        return {}  # The installer will say what is wrong with it.
    return table if isinstance(table, dict) else {}


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
