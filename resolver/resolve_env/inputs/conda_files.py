"""Telling conda's files from pip's, without loading the code that reads them."""

import re
from pathlib import Path

from resolve_env.inputs.requirements import logical_lines
from resolve_env.system.files import read_text

# One of conda's keys, however it is spelt, or an item of a list with a version.
_SIGN_OF_CONDA = re.compile(r"\b(?:dep\w*ies|channels|pip)\W? *:|- *[\w.:-]+ *[=<>]=? *\d+\.", re.I)
# name=version=build
_EXPORTED_LINE = re.compile(r"[\w.-]+=\w[^=\s]*=[^=\s]+")
_SYSTEMS = {"linux": "linux", "osx": "darwin", "win": "win32"}
_MACHINES = {
    "linux-64": "x86_64",
    "linux-aarch64": "aarch64",
    "osx-64": "x86_64",
    "osx-arm64": "arm64",
    "win-64": "AMD64",
}


def platform_marker(platform: str) -> str:
    """Return the marker for one of conda's platforms, such as linux-64; "" for a rare one."""
    if platform not in _MACHINES:
        return ""
    system = _SYSTEMS[platform.partition("-")[0]]
    return f"sys_platform == '{system}' and platform_machine == '{_MACHINES[platform]}'"


def is_yaml(path: Path) -> bool:
    """Whether a file is named as an environment.yml is."""
    return path.suffix.lower() in (".yml", ".yaml")


def is_conda_environment(path: Path) -> bool:
    """Whether a YAML file may be meant for conda. Many other tools name theirs the same way."""
    return bool(_SIGN_OF_CONDA.search(read_text(path)))


def is_conda_file(path: Path) -> bool:
    """Whether a file is YAML, or begins as the output of `conda list --export` does."""
    if is_yaml(path):
        return True
    if not path.is_file():
        return False
    first_line = next(logical_lines(read_text(path)), None)
    return bool(first_line and _EXPORTED_LINE.fullmatch(first_line.text))
