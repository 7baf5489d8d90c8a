"""An index that also offers what is already installed, which it may not have itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from resolve_env.index.client import Index
from resolve_env.index.listing import File, Listing, make_listing
from resolve_env.machine.installed import Distribution
from resolve_env.metadata.core import Metadata

_INSTALLED = "installed:"


class IndexWithInstalled(Index):
    def __init__(self, installed: Mapping[str, Distribution], *args: Any, **more: Any) -> None:
        """The other arguments are those of Index."""
        super().__init__(*args, **more)
        self._installed = {
            name: replace(found.metadata, version=str(found.version))
            for name, found in installed.items()
        }
        # The index is not asked about these: its packages of the same names would be strangers.
        self._local = {name for name, found in installed.items() if found.source}

    def _find_listing(self, name: str) -> Listing:
        if name not in self._installed:
            return super()._find_listing(name)
        version = self._installed[name].version.replace("-", "_")
        stem = f"{name.replace('-', '_')}-{version}"
        here = File(f"{stem}-py3-none-any.whl", f"{_INSTALLED}{name}")
        listed = Listing() if name in self._local else super()._find_listing(name)
        own = make_listing(name, [here]).versions
        kept = (at for at, other in enumerate(listed.versions) if other not in own)
        days = dict(zip(listed.versions, listed.uploaded, strict=True))
        here = File(here.filename, here.url, uploaded=days.get("".join(own), ""))
        return make_listing(name, (here, *(file for at in kept for file in listed.files(at))))

    def _find_metadata(self, file: File) -> Metadata:
        if file.url.startswith(_INSTALLED):
            return self._installed[file.url.removeprefix(_INSTALLED)]
        return super()._find_metadata(file)
