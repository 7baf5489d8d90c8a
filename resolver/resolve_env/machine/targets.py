"""Targets that are described by flags, by name or in a lock, rather than detected."""

import re
from collections.abc import Mapping
from functools import partial

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.machine.gpu_names import parse_gpu
from resolve_env.model.target import Platform, Target
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.table import Table

TARGET_KEYS = ("python-version", "platform", "gpu", "driver")


def read_target(table: Table, knowledge: Knowledge) -> Target:
    """The target keys of a table; the others are left alone."""
    names = [name.strip() for text in table.texts("gpu") for name in text.split(",")]
    none = [name for name in names if name.lower() in ("none", "cpu")]
    if none and len(none) < len(names):
        raise table.error("gpu", "none cannot be combined with a GPU")
    gpus = (
        table.convert("gpu", partial(parse_gpu, knowledge=knowledge), name)
        for name in names
        if not none
    )
    return Target(
        python=table.parsed("python-version", _python),
        platform=table.parsed("platform", Platform.parse),
        gpus=tuple(dict.fromkeys(gpus)) if names else None,
        driver=table.parsed("driver", _driver),
        free_threaded=table.text("python-version").endswith("t"),
    )


def named_target(name: str, saved: Mapping[str, Table], knowledge: Knowledge) -> Target:
    known = {**knowledge.targets, **saved}
    if name not in known:
        hint = did_you_mean(name, known, f"the targets are {', '.join(known)}")
        raise InputError(f"there is no target {name!r}", hint)
    known[name].allow_only(("about", *TARGET_KEYS))
    return read_target(known[name], knowledge)


def _python(text: str) -> Version:
    found = re.fullmatch(r"(?:python|py|cp)? ?(3\.\d+(?:\.\d+)?)t?", text.strip().lower())
    if not found or Version(found[1]).minor < 7:
        raise ValueError(f"{text!r} is not a version of Python such as 3.11")
    return Version(found[1])


def _driver(text: str) -> Version:
    found = re.fullmatch(r"[Rr]?(\d{3,4}(?:\.\d+){0,2})", text.strip())
    if not found:
        raise InputError(
            f"{text!r} is not an NVIDIA driver version",
            "give the Driver Version that nvidia-smi prints, such as 550.54.14, not the CUDA one",
        )
    return Version(found[1])
