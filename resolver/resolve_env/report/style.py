"""Wrapping and colour. All text passes through here, so none of it can act on a terminal."""

import textwrap
from collections.abc import Iterable

from msgspec import Struct

from resolve_env.system.text import one_line

_ANSI_CODES = {
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "good": "1;32",
    "bold": "1",
    "dim": "2",
    "plain": "0",
}
_NARROWEST_TEXT = 40


class Pen(Struct, frozen=True):
    """Formats text for one stream. The default is for a log or a pipe."""

    colour: bool = False
    width: int = 0
    """Where to wrap; 0 keeps lines whole."""

    def paint(self, text: str, style: str) -> str:
        """Return a text on one line, in a style such as "bold" or "error"."""
        text = one_line(text)
        return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m" if self.colour else text

    def line(self, lead: str, text: str, style: str = "dim") -> str:
        """Return a text after a painted lead-in, with any further lines indented to match."""
        parts = [one_line(text)]
        if self.width:
            room = max(self.width - len(lead), _NARROWEST_TEXT)
            parts = textwrap.wrap(parts[0], room, break_long_words=False, break_on_hyphens=False)
        return self.paint(lead, style) + f"\n{' ' * len(lead)}".join(parts)

    def field(self, label: str, text: str) -> list[str]:
        """Return an indented line with a label, or no line if the text is empty."""
        return [self.line(f"  {label + ':':10}", text)] if text else []

    def section(self, title: str, items: Iterable[str], style: str = "bold") -> list[str]:
        """Return a title with a list below it."""
        return [self.paint(title, style), *(self.line("  - ", item) for item in items)]
