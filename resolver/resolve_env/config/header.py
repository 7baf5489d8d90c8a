"""The options as a lock's header gives them: in its record, and in the command that wrote it."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resolve_env.config.load import Config
from resolve_env.config.option import Place
from resolve_env.config.schema import Paths, options_in
from resolve_env.model.url import Url
from resolve_env.system.files import STDIO, relative


def recorded_options(config: Config, files: Sequence[Path], folder: Path) -> dict[str, Any]:
    """Return the inputs and the options that a lock in this folder must record."""
    return {"inputs": [relative(path, folder) for path in files], **_explicit(config, folder)}


def lock_command(config: Config, files: Sequence[Path], output: Path | None) -> str:
    """Return the command that writes a lock again. `output` is None if it need not be named."""
    if custom := os.environ.get("CUSTOM_COMPILE_COMMAND"):
        return custom
    words = ["resolve-env", "lock"]
    for path in files:
        text = relative(path, Path())
        looks_like_a_flag = text.startswith("-") and path != STDIO
        words.append(f"./{text}" if looks_like_a_flag else text)
    if output:
        words.append(f"--output-file={relative(output, Path())}")
    for key, value in _explicit(config, Path()).items():
        if isinstance(value, bool):
            words.append(f"--{key}" if value else f"--no-{key}")
        elif isinstance(value, str):
            words.append(f"--{key}={value}")
        else:
            words += [f"--{key}={item}" for item in value]
    return shlex.join(words)


def _explicit(config: Config, folder: Path) -> dict[str, Any]:
    """Return the options that the project's settings would not give again, as they were typed."""
    found: dict[str, Any] = {}
    for declared in options_in(Place.RECORD):
        layers = [layer for layer in config.layers_with(declared.key) if layer.is_explicit]
        if not layers or declared.option.positional:
            continue
        layer = layers[-1]
        value = layer.table.data[declared.key]
        if value is False and declared.default is False:
            continue
        if declared.kind == Paths:
            value = [relative(path, folder) for path in layer.paths(declared.key)]
        elif declared.option.is_url:
            if not config.settings.emit_index_url:
                continue
            without_secrets = [Url(text).for_lock for text in layer.table.texts(declared.key)]
            value = without_secrets[0] if isinstance(value, str) else without_secrets
        found[declared.key] = value
    return found
