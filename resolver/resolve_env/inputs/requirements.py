"""Requirements files, read as pip reads them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from msgspec import Struct

from resolve_env.inputs.demands import (
    MAX_QUOTED_LENGTH,
    excerpt,
    note_ignores,
    odd_character_hint,
    parse_demand,
    parse_url,
)
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.url import Url, expand_variables
from resolve_env.system.errors import InputError, did_you_mean
from resolve_env.system.files import read_text, shown

MAX_INCLUDE_DEPTH = 50
_START_OF_COMMENT = re.compile(r"(?:^|\s)#")
_START_OF_OPTIONS = re.compile(r"(^|\s)-")
# A word, which may have quoted parts, or else a quote that is not closed.
_WORD = re.compile(r"""(?:[^\s'"]+|'[^']*'|"[^"]*")+|['"]""")
_QUOTED = re.compile(r"""(['"])(?P<inside>.*?)\1""")
_SHORT_OPTIONS = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
    "-C": "--config-settings",
}
_OPTIONS_WITH_VALUE = (
    *_SHORT_OPTIONS.values(),
    "--extra-index-url",
    "--pypi-url",
    "--trusted-host",
    "--no-binary",
    "--only-binary",
    "--hash",
    "--use-feature",
    "--all-releases",
    "--only-final",
    "--global-option",
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-require-hashes")
_LONG_OPTIONS = (*_OPTIONS_WITH_VALUE, *_SWITCHES)
# These say how to install, not what; they cannot change a lock.
_FOR_INSTALLERS = ("--hash", "--require-hashes", "--no-require-hashes")


class Line(Struct, frozen=True):
    """A logical line: one requirement or some options, however many lines they were written on."""

    number: int
    """That of the first physical line."""
    text: str
    comment: str = ""


def physical_lines(text: str) -> list[str]:
    """Split a text into the lines that an editor numbers."""
    return re.split(r"\r\n|\r|\n", text)


def logical_lines(text: str) -> Iterator[Line]:
    """Yield the lines that say something. Continuations are joined before comments are cut off."""
    first_number = 0
    continued: list[str] = []
    # The added empty line ends a continuation that the file leaves open.
    for number, physical in enumerate([*physical_lines(text), ""], 1):
        # pip also ends a line, and so a comment, at a form feed or a Unicode separator.
        for line in physical.splitlines() or [""]:
            first_number = first_number or number
            if line.lstrip().startswith("#"):
                # With the space it is still a comment when it is joined to the line before.
                line = f" {line}"
            elif line.endswith("\\"):
                continued.append(line.strip("\\"))
                continue
            content, comment = _split_before(_START_OF_COMMENT, "".join(continued) + line)
            if content.strip():
                yield Line(first_number, content.strip(), comment)
            first_number = 0
            continued = []


def read_requirements(
    path: Path, inputs: Inputs, *, constraints: bool = False, text: str | None = None
) -> None:
    """Add a file, and those that it includes, to `inputs`. Give its `text` if that is at hand."""
    if text is None:
        text = read_text(path)
    _Reader(inputs).read(path, logical_lines(text), constraints=constraints)


def read_lines(path: Path, lines: Iterable[Line], inputs: Inputs) -> None:
    """Add pip's lines from within a file of another format to `inputs`."""
    _Reader(inputs).read(path, lines, constraints=False)


class _Reader:
    """Reads one file and its includes, and keeps track of those so that each is read once."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._being_read: list[Path] = []
        # A file may be read once for requirements and once for constraints.
        self._finished: set[tuple[Path, bool]] = set()

    def read(self, path: Path, lines: Iterable[Line], *, constraints: bool) -> None:
        """Add a file's lines, as requirements or as constraints."""
        real_path = path.resolve()
        self._inputs.files.append(path)
        self._being_read.append(real_path)
        for line in lines:
            origin = Origin(path, line.number)
            self._read_line(line.text, origin, constraints)
            note_ignores(self._inputs, origin, line.comment)
        self._being_read.pop()
        self._finished.add((real_path, constraints))

    def _read_line(self, text: str, origin: Origin, constraints: bool) -> None:
        # Only the options are split as a shell would; that would break a marker's quotes.
        requirement, options_text = _split_before(_START_OF_OPTIONS, text)
        options = list(_parse_options(options_text, origin))
        if requirement:
            self._add(parse_demand(requirement.strip(), origin), constraints)
        for option, value in options:
            if option in _FOR_INSTALLERS:
                continue
            if requirement:
                self._note_no_effect(f"{option} after a requirement", origin)
            else:
                self._apply_option(option, value, origin, constraints)

    def _add(self, demand: Demand, constraints: bool) -> None:
        if not constraints:
            self._inputs.demands.append(demand)
            return
        if not demand.name:
            _refuse(demand.origin, "a constraint needs a name")
        if demand.editable:
            _refuse(demand.origin, "a constraint cannot be editable", "move it to the requirements")
        self._inputs.constraints.append(demand)

    def _apply_option(self, option: str, value: str, origin: Origin, constraints: bool) -> None:
        sources = self._inputs.sources
        if option in ("--requirement", "--constraint"):
            self._include(value, origin, constraints=option == "--constraint")
        elif option == "--editable":
            self._add(parse_demand(value, origin, editable=True), constraints)
        elif option in ("--index-url", "--pypi-url"):
            sources.index_url = _url(value, origin)
            sources.extra_index_urls.clear()
        elif option == "--extra-index-url":
            sources.extra_index_urls.append(_url(value, origin))
        elif option == "--find-links":
            beside_file = origin.path.parent / value
            location = shown(beside_file) if os.path.exists(beside_file) else value
            sources.find_links.append(_url(location, origin))
        elif option == "--trusted-host":
            sources.trusted_hosts.append(value)
        elif option in ("--only-binary", "--no-binary"):
            sources.restrict(expand_variables(value), binary=option == "--only-binary")
        elif option == "--no-index":
            sources.no_index = True
        elif option == "--pre":
            sources.pre = True
        else:
            self._note_no_effect(option, origin)

    def _note_no_effect(self, what: str, origin: Origin) -> None:
        self._inputs.notices.append(f"{origin}: {what} has no effect on the lock")

    def _include(self, value: str, origin: Origin, *, constraints: bool) -> None:
        path = _included_path(value, origin)
        if path.resolve() in self._being_read:
            _refuse(origin, f"{shown(path)} includes itself")
        if len(self._being_read) >= MAX_INCLUDE_DEPTH:
            _refuse(origin, f"includes are nested more than {MAX_INCLUDE_DEPTH} deep")
        if (path.resolve(), constraints) not in self._finished:
            self.read(path, logical_lines(read_text(path)), constraints=constraints)


def _included_path(value: str, origin: Origin) -> Path:
    """Return the file that `-r` or `-c` names, which must be local and must exist."""
    name = expand_variables(value)
    if name.lower().startswith("file:"):
        from urllib.request import url2pathname

        name = url2pathname(urlsplit(_url(value, origin).address).path)
    elif "://" in name:
        _refuse(origin, f"{_url(value, origin)} is not a local file", "save it in the project")
    path = Path(os.path.normpath(origin.path.parent / name))
    if not os.path.isfile(path):
        hint = "write / between folders, which works on every system" if "\\" in name else ""
        _refuse(origin, f"{shown(path)[:MAX_QUOTED_LENGTH]} does not exist", hint)
    return path


def _url(value: str, origin: Origin) -> Url:
    try:
        return parse_url(value)
    except ValueError as error:
        _refuse(origin, str(error))


def _parse_options(text: str, origin: Origin) -> Iterator[tuple[str, str]]:
    """Yield each option's long name and its value."""
    # A shell's quotes without its escapes, or a Windows path would lose its backslashes.
    written_words = _WORD.findall(text)
    if "'" in written_words or '"' in written_words:
        _refuse(origin, "a quote is not closed")
    words = (_QUOTED.sub(r"\g<inside>", word) for word in written_words)
    for word in words:
        if word[:2] in _SHORT_OPTIONS:
            option = _SHORT_OPTIONS[word[:2]]
            value = word[2:]
        else:
            written, _, value = word.partition("=")
            option = _long_option(written, origin)
        if option in _OPTIONS_WITH_VALUE and not value:
            value = next(words, "")
            if not value:
                _refuse(origin, f"{option} needs a value")
        yield option, value


def _long_option(written: str, origin: Origin) -> str:
    """Return the option that is meant. As in pip, a beginning that fits only one will do."""
    if written in _LONG_OPTIONS:
        return written
    if written == "-":
        _refuse(origin, "a dash stands alone", "write each package with no dash before it")
    completions = [option for option in _LONG_OPTIONS if option.startswith(written)]
    if not written.startswith("--") or len(completions) != 1:
        problem = f"{excerpt(written)} is not an option of a requirements file"
        start = written[:MAX_QUOTED_LENGTH]
        _refuse(origin, problem, odd_character_hint(written) or did_you_mean(start, _LONG_OPTIONS))
    return completions[0]


def _split_before(pattern: re.Pattern[str], text: str) -> tuple[str, str]:
    """Cut a text in two where a pattern first matches. With no match the second part is empty."""
    match = pattern.search(text)
    cut = match.start() if match else len(text)
    return text[:cut], text[cut:]


def _refuse(origin: Origin | None, problem: str, hint: str = "") -> NoReturn:
    raise InputError(f"{origin}: {problem}", hint)
