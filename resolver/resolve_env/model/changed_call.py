"""A call whose meaning a release changed. changes.toml in the knowledge base describes the keys."""

from msgspec import Struct


class ChangedCall(Struct, frozen=True, forbid_unknown_fields=True):
    """One such change, and how to recognise the code that it breaks."""

    id: str
    package: str
    since: str
    call: str
    summary: str
    remedy: str
    symptom: str
    passes: tuple[str, ...] = ()
    values: str = ""
    lacks: str = ""
    unpacks: int = 0
    then: tuple[str, ...] = ()
    holds: bool = True
