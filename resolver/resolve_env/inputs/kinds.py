"""Telling files by their names, without loading the code that reads them."""

import re
from pathlib import Path

_DOCKERFILE = re.compile(r"(.*\.)?(docker|container)file([._-].*)?", re.I)
_NO_DOCKERFILE = (".txt", ".in", ".lock", ".py", ".toml", ".yml", ".yaml", ".dockerignore", ".md")


def is_dockerfile(path: Path) -> bool:
    """Whether a file is named as in Dockerfile, Dockerfile.gpu or gpu.Dockerfile."""
    return bool(_DOCKERFILE.fullmatch(path.name)) and path.suffix not in _NO_DOCKERFILE


def has_pip_commands(path: Path) -> bool:
    """Whether a file is a notebook or a Dockerfile."""
    return path.suffix == ".ipynb" or is_dockerfile(path)


def is_pipfile(path: Path) -> bool:
    """Whether a file is named as Pipenv's manifest is."""
    return path.name.lower() == "pipfile"


def is_pixi_manifest(path: Path) -> bool:
    """Whether a file is named as pixi's own manifest is."""
    return path.name.lower() == "pixi.toml"
