"""How a command may use package indexes."""

from pathlib import Path

from msgspec import Struct


class IndexAccess(Struct, frozen=True):
    """The options that say how to fetch and what to trust, whichever indexes are named."""

    offline: bool = False
    refresh: bool = False
    """Whether to fetch listings again, however fresh the cache is."""
    allow_build: bool = False
    cert: str = ""
    client_cert: str = ""
    cutoff: str = ""
    """The first instant of upload that is too new, in ISO 8601; empty for no limit."""
    environment_prefix: Path | None = None
    """The environment whose own pip settings count, if there is one."""
