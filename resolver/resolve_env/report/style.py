"""Wrapping and colour. All text passes through here, so none of it can act on a terminal."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from resolve_env.system.text import one_line

_CODES = {
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "good": "1;32",
    "bold": "1",
    "dim": "2",
}


@dataclass(frozen=True)
class Pen:
    colour: bool = False
    width: int = 0
    """Where to wrap; 0 keeps lines whole, for logs and pipes."""

    def paint(self, text: str, style: str) -> str:
        text = one_line(text)
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour else text

    def line(self, lead: str, text: str, style: str = "dim") -> str:
        """A text after a lead-in, with any further lines indented to match."""
        parts = [one_line(text)]
        if self.width:
            room = max(self.width - len(lead), 40)
            parts = textwrap.wrap(parts[0], room, break_long_words=False, break_on_hyphens=False)
        return self.paint(lead, style) + f"\n{' ' * len(lead)}".join(parts)

    def field(self, label: str, text: str) -> list[str]:
        return [self.line(f"  {label + ':':10}", text)] if text else []

    def bullets(self, texts: Iterable[str]) -> list[str]:
        return [self.line("  - ", text) for text in texts]
