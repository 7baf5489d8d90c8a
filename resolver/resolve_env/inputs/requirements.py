"""Requirements files, read as pip reads them."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from resolve_env.inputs.demands import note_ignores, parse_demand
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.errors import InputError, did_you_mean
from resolve_env.model.files import read_text, shown
from resolve_env.model.url import Url, expand_variables, redact

MAX_INCLUDE_DEPTH = 50
_COMMENT = re.compile(r"(?:^|\s)#")
_FIRST_OPTION = re.compile(r"(^|\s)-")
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


def logical_lines(text: str) -> Iterator[Line]:
    """Continuations joined and comments dropped, in that order."""
    start, joined = 0, ""
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", text), ""], 1):
        start = start or number
        is_comment = line.lstrip().startswith("#")
        if line.endswith("\\") and not is_comment:
            joined += line.strip("\\")
            continue
        whole = f"{joined} {line}" if is_comment else joined + line
        cut = found.start() if (found := _COMMENT.search(whole)) else len(whole)
        if content := whole[:cut].strip():
            yield Line(start, content, whole[cut:])
        start, joined = 0, ""


def read_requirements(
    path: Path, inputs: Inputs, *, constraints: bool = False, text: str | None = None
) -> None:
    """Add a file, and those that it includes, to `inputs`."""
    _Reader(inputs).read(path, constraints, text)


class _Reader:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._open: list[Path] = []
        self._done: set[tuple[Path, bool]] = set()

    def read(self, path: Path, constraints: bool, text: str | None = None) -> None:
        real = path.resolve()
        if (real, constraints) in self._done:
            return
        text = read_text(path) if text is None else text
        self._inputs.files.append(path)
        self._open.append(real)
        for line in logical_lines(text):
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
        (self._inputs.constraints if constraints else self._inputs.demands).append(demand)

    def _option(self, option: str, value: str, origin: Origin, constraints: bool) -> bool:
        sources = self._inputs.sources
        if option in ("--requirement", "--constraint"):
            self._include(value, origin, option == "--constraint")
        elif option == "--editable":
            self._add(parse_demand(value, origin, editable=True), constraints)
        elif option in ("--index-url", "--pypi-url"):
            sources.index_url = Url(value)
            sources.extra_index_urls.clear()
        elif option == "--extra-index-url":
            sources.extra_index_urls.append(Url(value))
        elif option == "--find-links":
            beside = origin.path.parent / value
            sources.find_links.append(Url(shown(beside) if beside.exists() else value))
        elif option == "--trusted-host":
            sources.trusted_hosts.append(value)
        elif option in ("--only-binary", "--no-binary"):
            sources.restrict(value, binary=option == "--only-binary")
        elif option == "--no-index":
            sources.no_index = True
        elif option == "--pre":
            sources.pre = True
        else:
            return False
        return True

    def _include(self, value: str, origin: Origin, constraints: bool) -> None:
        if "://" in value:
            _refuse(origin, f"{redact(value)} is not a local file", "save it in the project")
        path = Path(os.path.normpath(origin.path.parent / expand_variables(value)))
        if not path.is_file():
            _refuse(origin, f"{shown(path)} does not exist")
        if path.resolve() in self._open:
            _refuse(origin, f"{shown(path)} includes itself")
        if len(self._open) >= MAX_INCLUDE_DEPTH:
            _refuse(origin, f"includes are nested more than {MAX_INCLUDE_DEPTH} deep")
        self.read(path, constraints)


def _options(text: str, origin: Origin) -> Iterator[tuple[str, str]]:
    try:
        # Backslashes are kept, or a Windows path would lose them.
        words = iter(shlex.split(text.replace("\\", "\\\\")) if text else ())
    except ValueError:
        _refuse(origin, "a quote is not closed")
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
        problem = f"{redact(written)} is not an option of a requirements file"
        _refuse(origin, problem, did_you_mean(written, known))
    return meant[0]


def _refuse(origin: Origin | None, problem: str, hint: str = "") -> NoReturn:
    raise InputError(f"{origin}: {problem}", hint)
