"""Check that unsloth-zoo has the names that unsloth's model code imports from it.

Neither package can be imported without a GPU, so this reads their source, and raises the error that
the import would.
"""

from __future__ import annotations

import ast
import re
from importlib.metadata import distribution
from pathlib import Path


def source(package: str, module: str) -> str:
    """Return the text of an installed module."""
    path = distribution(package).locate_file(module.replace(".", "/") + ".py")
    return Path(str(path)).read_text(encoding="utf-8")


def main() -> None:
    """Raise ImportError for the first name that its module never mentions."""
    for node in ast.parse(source("unsloth", "unsloth.models._utils")).body:
        if not isinstance(node, ast.ImportFrom) or not node.module:
            continue
        if not node.module.startswith("unsloth_zoo."):
            continue
        words = set(re.findall(r"\w+", source("unsloth-zoo", node.module)))
        for alias in node.names:
            if alias.name not in words:
                raise ImportError(f"cannot import name {alias.name!r} from {node.module!r}")


if __name__ == "__main__":
    main()
