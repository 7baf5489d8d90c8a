"""Putting text into messages."""

import re

# Control characters, Unicode's line breaks and direction overrides, and lone surrogates.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Return a text with its control characters escaped.

    Text from files and indexes goes through this, so that it cannot start a new line in a comment
    or send commands to a terminal.
    """
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    """Return words such as "1 rule" or "1,200 rules"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_text(size: int) -> str:
    """Return a number of bytes in words such as "12.3 MB"."""
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= factor:
            return f"{size / factor:.1f} {unit}"
    return count(size, "byte")
