"""Reading a TOML table strictly, so that every complaint names the file and the key."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from resolve_env.system.errors import InputError, did_you_mean

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)

Texts = tuple[str, ...]
RawTable = dict[str, Any]
RawTables = tuple[RawTable, ...]
_EXPECTED: dict[object, str] = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number, such as 1",
    Texts: "a list of texts in quotes",
    RawTable: "a table",
    RawTables: "a table",
}


class Table:
    """A table of a user's file. It knows its place there, for use in errors."""

    def __init__(self, data: Mapping[str, Any], file: str, prefix: str = "") -> None:
        self.data = data
        self.file = file
        self._prefix = prefix

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def error(self, key: str, problem: str, hint: str = "") -> InputError:
        """Return an error that blames this key."""
        return InputError(f"{self.file}: {self._prefix}{key}: {problem}", hint)

    def read(self, schema: type[S]) -> S:
        """Return the whole table as a struct, whose fields give the keys and their types."""
        fields = _fields(schema)
        self.allow_only(fields)
        self.require(*(key for key, field in fields.items() if field.required))
        return schema(**{fields[key].name: self.value(key, fields[key].type) for key in self})

    def value(self, key: str, kind: Any) -> Any:
        """Return a key's value as this type. A single item stands for a list of one."""
        if get_origin(kind) is Literal:
            return self.choice(key, get_args(kind))
        value = self.data[key]
        if get_origin(kind) is tuple and not isinstance(value, list | tuple):
            value = [value]
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError:
            raise self.error(key, f"expected {_EXPECTED[kind]}") from None

    def allow_only(self, keys: Iterable[str]) -> None:
        """Refuse any other key, since it is most likely a misspelt one."""
        known = list(keys)
        for key in self.data:
            if key not in known:
                hint = did_you_mean(key, known, f"the keys are {', '.join(known)}")
                raise self.error(key, "unknown key", hint)

    def require(self, *keys: str) -> None:
        """Refuse a table in which one of these keys is missing or empty."""
        for key in keys:
            if not self.data.get(key):
                raise self.error(key, "a value is required")

    def check_format(self, newest: int, key: str = "format") -> int:
        """Return the version of the file's format, and refuse one that is too new to read."""
        found: int = self.value(key, int) if key in self else 1
        if found < 1:
            raise self.error(key, f"expected {_EXPECTED[int]}")
        if found > newest:
            problem = f"format {found} is newer than this release reads ({newest})"
            raise self.error(key, problem, "upgrade resolve-env")
        return found

    def text(self, key: str) -> str:
        """Return a text, or "" if the key is missing."""
        text: str = self.value(key, str) if key in self else ""
        return text

    def texts(self, key: str) -> Texts:
        """Return a list of texts, which is empty if the key is missing."""
        texts: Texts = self.value(key, Texts) if key in self else ()
        return texts

    def choice(self, key: str, choices: Iterable[str]) -> str:
        """Return a text that must be one of the choices."""
        value, allowed = self.text(key), list(choices)
        if value not in allowed:
            named = [choice for choice in allowed if choice]
            problem = f"{value!r} is not one of {', '.join(named)}"
            raise self.error(key, problem, did_you_mean(value, named))
        return value

    def table(self, key: str) -> "Table":
        """Return an inner table, which is empty if the key is missing."""
        return self._inner(key, self.value(key, RawTable) if key in self else {})

    def tables(self, key: str) -> list["Table"]:
        """Return an array of inner tables, which is empty if the key is missing."""
        found = self.value(key, RawTables) if key in self else ()
        return [self._inner(key, data) for data in found]

    def entries(self, key: str, *, short_for: str) -> list["Table"]:
        """Return a dependency's tables. A text stands for a table that has only one key."""
        if isinstance(self.data[key], str):
            return [self._inner(key, {short_for: self.data[key]})]
        return self.tables(key)

    def convert(self, key: str, parse: Callable[[str], T], text: str) -> T:
        """Parse one of this key's texts, and blame the key if that fails."""
        try:
            return parse(text)
        except InputError as error:
            raise self.error(key, error.message, error.hint) from error
        except ValueError as error:
            raise self.error(key, str(error).partition("\n")[0]) from error

    def parsed(self, key: str, parse: Callable[[str], T]) -> T | None:
        """Parse a key's text, or return None if the key is missing."""
        return self.convert(key, parse, self.text(key)) if key in self else None

    def each(self, key: str, parse: Callable[[str], T]) -> tuple[T, ...]:
        """Parse each text of a key's list."""
        return tuple(self.convert(key, parse, text) for text in self.texts(key))

    def _inner(self, key: str, data: RawTable) -> "Table":
        return Table(data, self.file, f"{self._prefix}{key}.")


@cache
def _fields(schema: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    """Return a struct's fields by their keys. Working them out is slow, so it is done once."""
    return {field.encode_name: field for field in msgspec.structs.fields(schema)}
