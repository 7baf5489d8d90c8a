"""The answer of `rules matrix`: what the rules say of each pair of two packages' releases."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from resolve_env.model.rule import Rule


@dataclass(frozen=True)
class Band:
    """A run of one package's releases that no rule tells apart."""

    first: Version
    last: Version


@dataclass(frozen=True)
class Cell:
    """The rules that concern one band of each package."""

    broken: tuple[Rule, ...]
    possible: tuple[Rule, ...]
    """These also depend on other packages, or on the target."""


@dataclass(frozen=True)
class Grid:
    """One package's bands against the other's."""

    row_package: str
    column_package: str
    rows: Sequence[Band]
    columns: Sequence[Band]
    cells: Sequence[Sequence[Cell]]
    """One list for each row."""
