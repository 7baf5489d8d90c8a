"""Packages that are compiled against torch when they are installed."""

from typing import Literal

from msgspec import Struct


class TorchExtension(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One such package, as a lock marks it."""

    name: str
    tools: tuple[str, ...] = ()
    """What its build declares that it needs, apart from torch."""
    path: str = ""
    """Its folder or file, if the lock gives that in place of its name."""


class KnownExtension(Struct, frozen=True, forbid_unknown_fields=True):
    """One package of torch-extensions.toml, which describes the keys."""

    cuda: Literal["always", "for-a-gpu"]
    tools: tuple[str, ...] = ()


class ExtensionFacts(Struct, frozen=True, forbid_unknown_fields=True):
    """The whole of that file."""

    tools: dict[str, tuple[str, ...]]
    packages: dict[str, KnownExtension]
