"""A broken link, as data."""

from dataclasses import dataclass
from typing import Literal

PROJECT = "<project>"
"""The project's own code, as a distribution and as a top-level package."""
How = Literal["import", "attribute", "call", "version"]
"""The ways in which code can link to a name."""
_ERRORS = {
    "import": "ImportError",
    "attribute": "AttributeError",
    "call": "TypeError",
    "version": "VersionError",
}


@dataclass(frozen=True)
class Miss:
    """A module, name or keyword that one distribution uses, and that is certainly not there."""

    importer: str
    """The distribution whose code makes the link."""
    path: str
    """The importer's file that makes it."""
    line: int
    """Known only in the project's own code."""
    provider: str
    """The distribution that should have it; empty if none in the set could."""
    module: str
    name: str = ""
    """Empty if the module itself is missing. With a keyword, what is called."""
    keyword: str = ""
    how: How = "import"
    certain: bool = True
    """Whether the code that makes the link is certain to run."""
    likely: bool = False
    """Whether, although not certain, it is unguarded and in a file that an entry script imports."""
    needs: str = ""
    """For a check of versions, the provider's releases that pass it."""

    @property
    def error(self) -> str:
        """The class of the error that Python would raise."""
        return _ERRORS[self.how] if self.name else "ModuleNotFoundError"

    @property
    def missing(self) -> str:
        """The keyword, the name or the module that is not there."""
        return self.keyword or self.name or self.module

    @property
    def link(self) -> tuple[str, str, str, str]:
        """What identifies the link, wherever in the importer it is made."""
        return self.importer, self.module, self.name, self.keyword
