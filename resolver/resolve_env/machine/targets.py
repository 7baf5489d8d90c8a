"""Targets that are described by flags, by name or in a lock, rather than detected."""

import re
import sys
from collections.abc import Mapping
from functools import partial

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.machine.gpu_names import parse_gpu
from resolve_env.model.target import Gpu, Platform, Target
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.table import Table

TARGET_KEYS = ("python-version", "platform", "gpu", "driver")
_OLDEST_PYTHON = Version("3.7")
# 3.11, python 3.11.7, or the free-threaded cp3.13t.
_PYTHON = re.compile(r"(?:python|py|cp)? ?(?P<version>3\.\d+(?:\.\d+)?)t?")
# 550.54.14, or a branch such as R550.
_DRIVER = re.compile(r"[Rr]?(?P<version>\d{3,4}(?:\.\d+){0,2})")


def read_target(table: Table, knowledge: Knowledge) -> Target:
    """Return the target that a table's target keys describe. Its other keys are left alone."""
    gpus = _parse_gpus(table, _gpu_names(table), knowledge)
    is_a_mac = any(gpu.vendor == "apple" for gpu in gpus or ())
    usual_platform = Platform.parse("macos") if is_a_mac and sys.platform != "darwin" else None
    return Target(
        python=table.parsed("python-version", _parse_python),
        platform=table.parsed("platform", Platform.parse) or usual_platform,
        gpus=gpus,
        driver=table.parsed("driver", _parse_driver),
        free_threaded=table.text("python-version").endswith("t"),
    )


def named_target(name: str, saved: Mapping[str, Table], knowledge: Knowledge) -> Target:
    """Return the target of this name: one that the user has saved, or else a built-in one."""
    targets = {**knowledge.targets, **saved}
    if name not in targets:
        hint = did_you_mean(name, targets, f"the targets are {', '.join(targets)}")
        raise InputError(f"there is no target {name!r}", hint)
    targets[name].allow_only(("about", *TARGET_KEYS))
    return read_target(targets[name], knowledge)


def _gpu_names(table: Table) -> list[str] | None:
    """Return the names under `gpu`: an empty list for "none", and None if it says nothing."""
    names = [name.strip() for text in table.texts("gpu") for name in text.split(",")]
    if not names:
        return None
    gpu_names = [name for name in names if name.lower() not in ("none", "cpu")]
    if gpu_names and gpu_names != names:
        raise table.error("gpu", "none cannot be combined with a GPU")
    return gpu_names


def _parse_gpus(
    table: Table, names: list[str] | None, knowledge: Knowledge
) -> tuple[Gpu, ...] | None:
    if names is None:
        return None
    parse = partial(parse_gpu, knowledge=knowledge)
    return tuple(dict.fromkeys(table.convert("gpu", parse, name) for name in names))


def _parse_python(text: str) -> Version:
    python = _PYTHON.fullmatch(text.strip().lower())
    if not python or Version(python["version"]) < _OLDEST_PYTHON:
        raise ValueError(f"{text!r} is not a version of Python such as 3.11")
    return Version(python["version"])


def _parse_driver(text: str) -> Version:
    driver = _DRIVER.fullmatch(text.strip())
    if not driver:
        raise InputError(
            f"{text!r} is not an NVIDIA driver version",
            "give the Driver Version that nvidia-smi prints, such as 550.54.14, not the CUDA one",
        )
    return Version(driver["version"])
