"""What conda's own records, in conda-meta, say that it installed."""

import os
from functools import cached_property
from pathlib import Path

import msgspec

# From lib/python3.12/site-packages up to the prefix. On Windows it is one level less.
_MOST_LEVELS_ABOVE_SITE = 3


class _Record(msgspec.Struct):
    """The parts of a file in conda-meta that are used."""

    name: str
    files: list[str] = []


class CondaPackage(msgspec.Struct, frozen=True):
    """One package that conda installed."""

    name: str
    """conda's name for it, such as pytorch."""
    installed_at: float


class CondaRecords:
    """The records of the conda environment that a site folder is in, read when first needed."""

    def __init__(self, site: Path) -> None:
        above = site.parents[:_MOST_LEVELS_ABOVE_SITE]
        self.prefix = next((folder for folder in above if (folder / "conda-meta").is_dir()), None)
        """None if the folder is not in a conda environment."""

    def owner_of(self, path: Path) -> CondaPackage | None:
        """Return the package that put a file there, or None if conda did not."""
        if self.prefix is None:
            return None
        return self._owners.get(os.path.relpath(path, self.prefix).replace(os.sep, "/"))

    @cached_property
    def _owners(self) -> dict[str, CondaPackage]:
        assert self.prefix
        owners: dict[str, CondaPackage] = {}
        for path in self.prefix.glob("conda-meta/*.json"):
            try:
                record = msgspec.json.decode(path.read_bytes(), type=_Record)
                package = CondaPackage(record.name, path.stat().st_mtime)
            except (OSError, msgspec.MsgspecError):
                continue
            owners |= dict.fromkeys((file.replace("\\", "/") for file in record.files), package)
        return owners
