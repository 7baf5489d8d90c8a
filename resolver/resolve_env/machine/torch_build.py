"""The build of the torch that is installed."""

import re
from collections.abc import Iterator
from pathlib import Path

from resolve_env.machine.installed import Distribution
from resolve_env.model.torch_build import ARCHITECTURES_FILE, VERSION_FILE, TorchBuild, read_build

_VARIANT = re.compile(r"__version__ *= *['\"][^+'\"]*\+(cpu|cu\d+)")


def installed_build(torch: Distribution, *, architectures: bool) -> TorchBuild | None:
    """From its own files, since conda and source builds differ from the index's."""
    site = torch.path.parent
    if not (text := _text(site / VERSION_FILE)):
        return None
    return read_build(text, _chunks(site / ARCHITECTURES_FILE) if architectures else ())


def installed_variant(distribution: Distribution) -> str:
    """Return the build of torch or a companion, such as cu128; "" if its files name none."""
    found = _VARIANT.search(_text(distribution.path.parent / distribution.name / "version.py"))
    return found[1] if found else ""


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _chunks(path: Path) -> Iterator[bytes]:
    if path.is_file():
        with path.open("rb") as file:
            yield from iter(lambda: file.read(4 << 20), b"")
