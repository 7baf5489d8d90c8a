"""Where things are written in a TOML file."""

import re
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path

from resolve_env.model.demand import Origin

# The start of `[a.b]` or of `a.b = `, in a line whose spaces are taken out.
_DOTTED_KEY = re.compile(r"""\[*(?P<key>[\w.'"-]+)[]=]""")
_STRING = re.compile(
    r"#.*"  # A comment is matched so that its quotes are passed over.
    r'|"((?:[^"\\]|\\.)*)"?'
    r"|'([^']*)'?"
)


class Places:
    """Finds the line on which a key or a string is written, since tomli gives no lines."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._key_lines: dict[str, list[int]] = defaultdict(list)
        self._table_lines: dict[str, list[int]] = defaultdict(list)
        self._string_lines: dict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(text.split("\n"), 1):
            for in_double_quotes, in_single_quotes in _STRING.findall(line):
                string = _comparable(in_double_quotes or in_single_quotes)
                self._string_lines[string].append(number)
            if dotted := _DOTTED_KEY.match("".join(line.split())):
                if dotted[0].startswith("["):
                    self._table_lines[_comparable(dotted["key"])].append(number)
                last_part = dotted["key"].rpartition(".")[2].strip("'\"")
                self._key_lines[last_part].append(number)

    def of_key(self, key: str, start: int = 0) -> Origin:
        """Return where a key is, looking from the line `start` on before looking above it."""
        lines = self._key_lines[key.rpartition(".")[2]] or self._string_lines[_comparable(key)]
        return self._nearest(lines, start)

    def of_table(self, name: str) -> Origin:
        """Return where a table's heading is, given its whole dotted name."""
        return self._nearest(self._table_lines[_comparable(name)], 0)

    def of_string(self, text: str, start: int) -> Origin:
        """Return where a string is, looking from the line `start` on before looking above it."""
        return self._nearest(self._string_lines[_comparable(text)], start)

    def _nearest(self, numbers: list[int], start: int) -> Origin:
        if not numbers:
            return Origin(self._path, start)
        index = bisect_left(numbers, start)
        return Origin(self._path, numbers[index] if index < len(numbers) else numbers[0])


def _comparable(text: str) -> str:
    """Return a form of a string that is the same as it is written and as it is read."""
    return re.sub(r"""[\s'"\\]""", "", text)
