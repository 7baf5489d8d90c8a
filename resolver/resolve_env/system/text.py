"""Text from files and indexes is only ever shown, never acted on."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Safe in a comment and on a terminal: it cannot start a line or an escape sequence."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
