"""A broken link, as data."""

from typing import Literal, NamedTuple

from msgspec import Struct

PROJECT = "<project>"
"""The project's own code, as a distribution and as a top-level package."""
PYTHON = "<python>"
"""The standard library, as a provider."""
How = Literal["import", "attribute", "call", "generated", "binary", "symbol", "assertion"]
"""The ways in which code can link to a name, or to a range of another package's releases."""
Mismatch = Literal["keyword", "surplus", "repeated", "missing"]
"""The ways in which a call's arguments can fail to fit."""
_ERRORS = {
    "import": "ImportError",
    "attribute": "AttributeError",
    "call": "TypeError",
    "generated": "VersionError",
    "binary": "ImportError",
    "symbol": "ImportError",
    "assertion": "AssertionError",
}


class Shape(NamedTuple):
    """A call's arguments, without their values."""

    positional: int = 0
    keywords: tuple[str, ...] = ()


_NO_ARGUMENTS = Shape()


class Miss(Struct, frozen=True):
    """Something that one distribution uses or asks for, and that another certainly lacks."""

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
    """Empty if the module itself is missing. For a call, what is called."""
    keyword: str = ""
    """For a call, the keyword or the parameter at fault, or words for too many arguments."""
    how: How = "import"
    certain: bool = True
    """Whether the code that makes the link is certain to run."""
    likely: bool = False
    """Whether, although not certain, it is unguarded and in a file that is probably imported."""
    submodule: str = ""
    """The submodule that it breaks, if nothing here is seen to import that."""
    needs: str = ""
    """For generated or compiled code, the provider's releases that it works with."""
    mismatch: Mismatch = "keyword"
    shape: Shape = _NO_ARGUMENTS
    route: str = ""
    """How a callee or an instance's attribute is reached, as in "pandas:DataFrame().resample"."""
    symbol: str = ""
    """For a C++ function that an extension needs, its name as the loader knows it."""

    @property
    def error(self) -> str:
        """The class of the error that Python would raise."""
        return (
            "ModuleNotFoundError" if self.how == "import" and not self.name else _ERRORS[self.how]
        )

    @property
    def is_about_versions(self) -> bool:
        """Whether it is a whole range of releases that is refused, and no name that is missing."""
        return self.how in ("generated", "binary", "assertion")

    @property
    def missing(self) -> str:
        """The keyword, the name or the module that is not there."""
        return self.keyword or self.name.rpartition(".")[2] or self.module

    @property
    def link(self) -> tuple[str, str, str, str]:
        """What identifies the link, wherever in the importer it is made."""
        return self.importer, self.module, self.name, self.keyword
