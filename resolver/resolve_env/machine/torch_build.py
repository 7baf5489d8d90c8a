"""Telling which build of torch is installed, without importing it."""

import re
from collections.abc import Iterator
from pathlib import Path

from resolve_env.machine.installed import Distribution
from resolve_env.model.torch_build import ARCHITECTURES_FILE, VERSION_FILE, TorchBuild, read_build
from resolve_env.system.files import text_or_empty

# __version__ = "2.7.0+cu128"
_VERSION_WITH_VARIANT = re.compile(r"__version__ *= *['\"][^+'\"]*\+(?P<variant>cpu|cu\d+)")
_CHUNK_BYTES = 4 * 1024 * 1024


def installed_build(torch: Distribution, *, architectures: bool) -> TorchBuild | None:
    """Return the build of an installed torch, or None if its files do not say.

    Its own files are read, since conda and source builds differ from the index's.
    `architectures` asks for those too, which means searching a large library.
    """
    site = torch.path.parent
    version_text = text_or_empty(site / VERSION_FILE)
    if not version_text:
        return None
    library = _chunks(site / ARCHITECTURES_FILE) if architectures else ()
    return read_build(version_text, library)


def installed_variant(distribution: Distribution) -> str:
    """Return the build of torch or a companion, such as cu128; "" if its files name none."""
    version_file = distribution.path.parent / distribution.name / "version.py"
    version = _VERSION_WITH_VARIANT.search(text_or_empty(version_file))
    return version["variant"] if version else ""


def _chunks(path: Path) -> Iterator[bytes]:
    if path.is_file():
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
