"""An index that also offers what is already installed, which it may not have itself."""

from collections.abc import Mapping
from typing import Any

from resolve_env.index.client import Index
from resolve_env.index.listing import File, Listing, make_listing
from resolve_env.metadata.core import Metadata

_INSTALLED = "installed:"


class IndexWithInstalled(Index):
    def __init__(
        self, installed: Mapping[str, Metadata], local: frozenset[str], *args: Any, **more: Any
    ) -> None:
        """The index is not asked about the names in `local`: its packages would be strangers."""
        super().__init__(*args, **more)
        self._installed = installed
        self._local = local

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
