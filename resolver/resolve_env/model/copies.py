"""Changed copies of records.

Most records are msgspec structs, because defining a dataclass is slow enough to show in the time
that a command takes to start. The public classes are dataclasses, as callers may rely on that.
"""

import dataclasses
from typing import TYPE_CHECKING

from msgspec import Struct, structs

__all__ = ["replace"]

if TYPE_CHECKING:
    # Type checkers compare the keywords of this function with the fields of either kind.
    from dataclasses import replace
else:

    def replace(record: object, /, **changes: object) -> object:
        """Return a copy of a struct or a dataclass, with some fields changed."""
        if isinstance(record, Struct):
            return structs.replace(record, **changes)
        return dataclasses.replace(record, **changes)
