"""Strict access to a TOML table: every complaint names the file and the key."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from resolve_env.system.errors import InputError, did_you_mean

T = TypeVar("T")


class Table:
    def __init__(self, data: Mapping[str, Any], file: str, prefix: str = "") -> None:
        self.data = data
        self.file = file
        self._prefix = prefix

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def error(self, key: str, problem: str, hint: str = "") -> InputError:
        return InputError(f"{self.file}: {self._prefix}{key}: {problem}", hint)

    def allow_only(self, keys: Iterable[str]) -> None:
        known = list(keys)
        for key in self.data:
            if key not in known:
                hint = did_you_mean(key, known, f"the keys are {', '.join(known)}")
                raise self.error(key, "unknown key", hint)

    def require(self, *keys: str) -> None:
        for key in keys:
            if not self.data.get(key):
                raise self.error(key, "a value is required")

    def check_format(self, newest: int, key: str = "format") -> None:
        found = self.data.get(key, 1)
        if type(found) is not int or found < 1:
            raise self.error(key, "expected a whole number, such as 1")
        if found > newest:
            problem = f"format {found} is newer than this release reads ({newest})"
            raise self.error(key, problem, "upgrade resolve-env")

    def text(self, key: str, default: str = "") -> str:
        value = self.data.get(key, default)
        if not isinstance(value, str):
            raise self.error(key, "expected text in quotes")
        return value

    def choice(self, key: str, choices: Iterable[str], default: str = "") -> str:
        value, known = self.text(key, default), list(choices)
        if value != default and value not in known:
            problem = f"{value!r} is not one of {', '.join(known)}"
            raise self.error(key, problem, did_you_mean(value, known))
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of strings, or a single string that stands for a list of one."""
        value = self.data.get(key, [])
        values = [value] if isinstance(value, str) else value
        if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
            raise self.error(key, "expected a list of texts in quotes")
        return tuple(values)

    def flag(self, key: str) -> bool:
        value = self.data.get(key, False)
        if not isinstance(value, bool):
            raise self.error(key, "expected true or false")
        return value

    def table(self, key: str) -> "Table":
        value = self.data.get(key, {})
        if not isinstance(value, dict):
            raise self.error(key, "expected a table")
        return Table(value, self.file, f"{self._prefix}{key}.")

    def tables(self, key: str) -> list["Table"]:
        """An array of tables, or a single table that stands for an array of one."""
        value = self.data.get(key, [])
        values = [value] if isinstance(value, dict) else value
        if not isinstance(values, list) or not all(isinstance(item, dict) for item in values):
            raise self.error(key, "expected a table")
        return [Table(item, self.file, f"{self._prefix}{key}.") for item in values]

    def convert(self, key: str, parse: Callable[[str], T], text: str) -> T:
        """Parse one of this key's texts, and blame the key if that fails."""
        try:
            return parse(text)
        except InputError as error:
            raise self.error(key, error.message, error.hint) from error
        except ValueError as error:
            raise self.error(key, str(error).partition("\n")[0]) from error

    def parsed(self, key: str, parse: Callable[[str], T]) -> T | None:
        return self.convert(key, parse, self.text(key)) if key in self else None

    def each(self, key: str, parse: Callable[[str], T]) -> tuple[T, ...]:
        return tuple(self.convert(key, parse, text) for text in self.texts(key))
