"""Requirements files, read as pip reads them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from resolve_env.inputs.demands import (
    MAX_REQUIREMENT_LENGTH,
    note_ignores,
    odd_character,
    parse_demand,
    parse_url,
)
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.url import Url, expand_variables, redact
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import read_text, shown

MAX_INCLUDE_DEPTH = 50
_COMMENT = re.compile(r"(?:^|\s)#")
_FIRST_OPTION = re.compile(r"(^|\s)-")
_WORD = re.compile(r"""(?:[^\s'"]+|'[^']*'|"[^"]*")+|['"]""")
_QUOTED = re.compile(r"""(['"])(.*?)\1""")
_SHORT = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
    "-C": "--config-settings",
}
_WITH_VALUE = (
    *_SHORT.values(),
    *("--extra-index-url", "--pypi-url", "--trusted-host", "--no-binary", "--only-binary"),
    *("--hash", "--use-feature", "--all-releases", "--only-final", "--global-option"),
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-require-hashes")
# These say how to install, not what; they cannot change a lock.
_FOR_INSTALLERS = ("--hash", "--require-hashes", "--no-require-hashes")


@dataclass(frozen=True)
class Line:
    number: int
    """Of the first physical line."""
    text: str
    comment: str = ""


def physical_lines(text: str) -> list[str]:
    """As an editor numbers them."""
    return re.split(r"\r\n|\r|\n", text)


def logical_lines(text: str) -> Iterator[Line]:
    """Continuations joined and comments dropped, in that order."""
    start = 0
    joined: list[str] = []
    for number, physical in enumerate([*physical_lines(text), ""], 1):
        # pip also ends a line, and so a comment, at a form feed or a Unicode separator.
        for line in physical.splitlines() or [""]:
            start = start or number
            is_comment = line.lstrip().startswith("#")
            if line.endswith("\\") and not is_comment:
                joined.append(line.strip("\\"))
                continue
            whole = "".join((*joined, " " * is_comment, line))
            cut = found.start() if (found := _COMMENT.search(whole)) else len(whole)
            if content := whole[:cut].strip():
                yield Line(start, content, whole[cut:])
            start, joined = 0, []


def read_requirements(
    path: Path, inputs: Inputs, *, constraints: bool = False, text: str | None = None
) -> None:
    """Add a file, and those that it includes, to `inputs`."""
    _Reader(inputs).read(
        path, logical_lines(read_text(path) if text is None else text), constraints
    )


def read_lines(path: Path, lines: Iterable[Line], inputs: Inputs) -> None:
    """The same, for pip's lines within a file of another format."""
    _Reader(inputs).read(path, lines, False)


class _Reader:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._open: list[Path] = []
        self._done: set[tuple[Path, bool]] = set()

    def read(self, path: Path, lines: Iterable[Line], constraints: bool) -> None:
        real = path.resolve()
        self._inputs.files.append(path)
        self._open.append(real)
        for line in lines:
            self._line(line.text, Origin(path, line.number), constraints)
            note_ignores(self._inputs, Origin(path, line.number), line.comment)
        self._open.pop()
        self._done.add((real, constraints))

    def _line(self, text: str, origin: Origin, constraints: bool) -> None:
        # Only the options are split as a shell would; that would break a marker's quotes.
        cut = found.start() if (found := _FIRST_OPTION.search(text)) else len(text)
        options = list(_options(text[cut:], origin))
        if cut:
            self._add(parse_demand(text[:cut].strip(), origin), constraints)
        for option, value in options:
            if option in _FOR_INSTALLERS:
                continue
            if cut or not self._option(option, value, origin, constraints):
                where = " after a requirement" if cut else ""
                self._inputs.notices.append(f"{origin}: {option}{where} has no effect on the lock")

    def _add(self, demand: Demand, constraints: bool) -> None:
        if constraints and not demand.name:
            _refuse(demand.origin, "a constraint needs a name")
        if constraints and demand.editable:
            _refuse(demand.origin, "a constraint cannot be editable", "move it to the requirements")
        (self._inputs.constraints if constraints else self._inputs.demands).append(demand)

    def _option(self, option: str, value: str, origin: Origin, constraints: bool) -> bool:
        sources = self._inputs.sources
        if option in ("--requirement", "--constraint"):
            self._include(value, origin, option == "--constraint")
        elif option == "--editable":
            self._add(parse_demand(value, origin, editable=True), constraints)
        elif option in ("--index-url", "--pypi-url"):
            sources.index_url = _url(value, origin)
            sources.extra_index_urls.clear()
        elif option == "--extra-index-url":
            sources.extra_index_urls.append(_url(value, origin))
        elif option == "--find-links":
            beside = origin.path.parent / value
            place = shown(beside) if os.path.exists(beside) else value
            sources.find_links.append(_url(place, origin))
        elif option == "--trusted-host":
            sources.trusted_hosts.append(value)
        elif option in ("--only-binary", "--no-binary"):
            sources.restrict(expand_variables(value), binary=option == "--only-binary")
        elif option == "--no-index":
            sources.no_index = True
        elif option == "--pre":
            sources.pre = True
        else:
            return False
        return True

    def _include(self, value: str, origin: Origin, constraints: bool) -> None:
        name = expand_variables(value)
        if name.lower().startswith("file:"):
            from urllib.request import url2pathname

            name = url2pathname(urlsplit(_url(value, origin).address).path)
        elif "://" in name:
            _refuse(origin, f"{_url(value, origin)} is not a local file", "save it in the project")
        path = Path(os.path.normpath(origin.path.parent / name))
        if not os.path.isfile(path):
            hint = "write / between folders, which works on every system" if "\\" in name else ""
            _refuse(origin, f"{shown(path)[:200]} does not exist", hint)
        if path.resolve() in self._open:
            _refuse(origin, f"{shown(path)} includes itself")
        if len(self._open) >= MAX_INCLUDE_DEPTH:
            _refuse(origin, f"includes are nested more than {MAX_INCLUDE_DEPTH} deep")
        if (path.resolve(), constraints) not in self._done:
            self.read(path, logical_lines(read_text(path)), constraints)


def _url(value: str, origin: Origin) -> Url:
    try:
        return parse_url(value)
    except ValueError as error:
        _refuse(origin, str(error))


def _options(text: str, origin: Origin) -> Iterator[tuple[str, str]]:
    # A shell's quotes without its escapes, or a Windows path would lose its backslashes.
    written_words = _WORD.findall(text)
    if "'" in written_words or '"' in written_words:
        _refuse(origin, "a quote is not closed")
    words = (_QUOTED.sub(r"\2", word) for word in written_words)
    for word in words:
        if word[:2] in _SHORT:
            option, value = _SHORT[word[:2]], word[2:]
        else:
            written, _, value = word.partition("=")
            option = _long_option(written, origin)
        if option in _WITH_VALUE and not (value := value or next(words, "")):
            _refuse(origin, f"{option} needs a value")
        yield option, value


def _long_option(written: str, origin: Origin) -> str:
    known = (*_WITH_VALUE, *_SWITCHES)
    if written in known:
        return written
    meant = [option for option in known if written.startswith("--") and option.startswith(written)]
    if len(meant) != 1:
        if written == "-":
            _refuse(origin, "a dash stands alone", "write each package with no dash before it")
        problem = f"{redact(written[:MAX_REQUIREMENT_LENGTH])[:200]} is not an option"
        hint = odd_character(written) or did_you_mean(written[:200], known)
        _refuse(origin, f"{problem} of a requirements file", hint)
    return meant[0]


def _refuse(origin: Origin | None, problem: str, hint: str = "") -> NoReturn:
    raise InputError(f"{origin}: {problem}", hint)
