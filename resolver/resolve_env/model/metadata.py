"""The core metadata of a distribution, installed or not."""

from dataclasses import dataclass
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: tuple[str, ...] = ()
    requires_python: str = ""
    extras: tuple[str, ...] = ()
    static: bool = False
    """Whether the format promises that a build would not change the dependencies (PEP 643)."""
    remark: str = ""
    """Why the dependencies are less than certain, if they are."""


def parse_metadata(data: bytes) -> Metadata:
    from email.parser import HeaderParser

    head = data.replace(b"\r\n", b"\n").partition(b"\n\n")[0]
    fields = HeaderParser().parsestr(head.decode(errors="replace"))

    def values(key: str) -> tuple[str, ...]:
        return tuple(" ".join(str(value).split()) for value in fields.get_all(key, ()))

    def value(key: str) -> str:
        return next(iter(values(key)), "")

    modern = value("Metadata-Version") not in ("", "1.0", "1.1", "1.2", "2.0", "2.1")
    return Metadata(
        name=value("Name"),
        version=value("Version"),
        requires=values("Requires-Dist"),
        requires_python=value("Requires-Python"),
        extras=values("Provides-Extra"),
        static=modern and "requires-dist" not in map(str.lower, values("Dynamic")),
    )


def parse_egg_requires(text: str) -> tuple[str, ...]:
    """setuptools' requires.txt, whose sections are `[extra]`, `[:marker]` or `[extra:marker]`."""
    requires = []
    markers: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            markers = [f"({marker})"] * bool(marker) + [f'extra == "{extra}"'] * bool(extra)
        elif line and not line.startswith("#"):
            requires.append(f"{line} ; {' and '.join(markers)}" if markers else line)
    return tuple(requires)


@cache
def parse_requirement(text: str) -> Requirement | None:
    """None for a line that pip, since 24.1, refuses."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None
