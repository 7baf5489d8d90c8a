"""Which optional parts of a project are wanted."""

from collections.abc import Collection

from msgspec import Struct


class Selection(Struct, frozen=True):
    """The extras and dependency groups to include. By default there are none."""

    extras: Collection[str] = ()
    all_extras: bool = False
    groups: Collection[str] = ()
