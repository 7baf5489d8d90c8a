"""One bound that we keep in another tool's file."""

from msgspec import Struct

MARK = "# by resolve-env:"
"""Begins the comment on each line that is ours. No other line is ever changed."""


class Bound(Struct, frozen=True):
    """A range for a package, where it applies, and why."""

    name: str
    specifier: str
    marker: str
    reason: str

    def __str__(self) -> str:
        marker = f"; {self.marker}" if self.marker else ""
        return f"{self.name}{self.specifier}{marker}"
