"""A link that is certainly broken."""

from dataclasses import dataclass
from typing import Literal

PROJECT = "<project>"
"""The project's own code, as a distribution and as a top-level package."""


@dataclass(frozen=True)
class Miss:
    importer: str
    """The distribution whose code makes the link."""
    path: str
    line: int
    """Known only in the project's own code."""
    provider: str
    """The distribution that should have it; empty if none in the set could."""
    module: str
    name: str = ""
    """Empty if the module itself is missing. With a keyword, what is called."""
    keyword: str = ""
    how: Literal["import", "attribute", "call"] = "import"
    certain: bool = True
    """Whether the code that makes the link is certain to run."""

    @property
    def error(self) -> str:
        if not self.name:
            return "ModuleNotFoundError"
        return {"import": "ImportError", "attribute": "AttributeError", "call": "TypeError"}[
            self.how
        ]

    @property
    def missing(self) -> str:
        """The keyword, the name or the module that is not there."""
        return self.keyword or self.name or self.module

    @property
    def link(self) -> tuple[str, str, str, str]:
        """The same wherever in the importer it is made."""
        return self.importer, self.module, self.name, self.keyword
