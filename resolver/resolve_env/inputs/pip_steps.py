"""What an environment holds after some `pip install` commands, as far as they themselves say."""

import copy
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from resolve_env.inputs.demands import excerpt, parse_demand
from resolve_env.inputs.requirements import Line, read_lines, read_requirements
from resolve_env.inputs.shell_installs import MENTIONS_PIP, PipCommand, pip_commands
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.system.errors import InputError

_FILES = ("-r", "--requirement", "--requirements", "-c", "--constraint", "--constraints")
_SOURCES = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
_UV_SOURCES = {"--index": "--extra-index-url", "--default-index": "--index-url"}
_PLACES = ("-t", "--target", "--prefix", "--root", "-p", "--python")
# The other options of pip and uv that take a value, which must not be read as a package.
_WITH_A_VALUE = (
    *(*_FILES, *_SOURCES, *_UV_SOURCES, *_PLACES, "-e", "--editable", "-C", "--config-settings"),
    *("--abi", "--cache-dir", "--cert", "--client-cert", "--default-timeout", "--exclude-newer"),
    *("--exists-action", "--extra", "--global-option", "--group", "--implementation"),
    *("--index-strategy", "--link-mode", "--log", "--no-binary", "--only-binary", "--override"),
    *("--platform", "--prerelease", "--progress-bar", "--proxy", "--python-version", "--report"),
    *("--resolution", "--retries", "--root-user-action", "--src", "--timeout", "--torch-backend"),
    *("--trusted-host", "--upgrade-strategy", "--use-deprecated", "--use-feature", "-P"),
    *("--upgrade-package", "--reinstall-package", "--resume-retries", "--uploaded-prior-to"),
)
_REPLACES = re.compile(r"-[a-zA-Z]*[UI][a-zA-Z]*|--upgrade|--force-reinstall|--ignore-installed")
_HAS_A_VARIABLE = re.compile(r"[${}]")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")

Lines = list[tuple[Origin, str]]
"""Lines of a script, each with its place in the file."""


class Script:
    """A piece of shell script, and the lines of the file on which it is written."""

    def __init__(self, lines: Lines, *, may_be_skipped: bool = False) -> None:
        self.lines = lines
        self.may_be_skipped = may_be_skipped

    def origin_of(self, word: str) -> Origin:
        """Return the line that has a word, or failing that, the name with which it starts."""
        name = _NAME.match(word)
        for text in (word, name[0] if name else word):
            whole_word = re.compile(rf"(?<![\w.-]){re.escape(text)}(?![\w.-])")
            for origin, line in reversed(self.lines):
                if whole_word.search(line):
                    return origin
        return self.lines[0][0]


class PipSteps:
    """Follows the installs of one notebook, or of one stage of an image."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._environments: dict[str, Inputs] = {"": Inputs(files=[path])}
        self._step = 0

    @property
    def usual(self) -> Inputs:
        """What the environment holds that a bare `pip` installs into."""
        return self._environments[""]

    @property
    def environments(self) -> list[Inputs]:
        """What each environment holds."""
        return list(self._environments.values())

    def continued(self) -> "PipSteps":
        """Return a copy, for a stage that starts from this one."""
        return copy.deepcopy(self)

    def run(
        self, script: Script, variables: Mapping[str, str], find_file: Callable[[str], Path | None]
    ) -> None:
        """Follow a script. `find_file` tells which file of the project `-r` or `-c` names."""
        text = "\n".join(line for _, line in script.lines)
        if not MENTIONS_PIP.search(text.replace("\\\n", "")):
            return
        try:
            commands = list(pip_commands(text, variables))
        except ValueError:
            self.usual.unchecked.append((str(script.lines[0][0]), "a quote is not closed"))
            return
        for command in commands:
            if "--dry-run" not in command.words:
                self._follow(command, script, find_file)

    def _follow(
        self, command: PipCommand, script: Script, find_file: Callable[[str], Path | None]
    ) -> None:
        arguments = list(_arguments(command.words))
        place = next((value for option, value in arguments if option in _PLACES), "")
        inputs = self._environments.setdefault(
            place or command.environment, Inputs(files=[self._path], toolkit=self.usual.toolkit)
        )
        asked = Inputs(sources=inputs.sources, ignores=inputs.ignores, files=inputs.files)
        unknown: set[str] = set()
        for option, value in arguments:
            origin = script.origin_of(value)
            try:
                _read_argument(option, value, origin, asked, find_file)
            except InputError as error:
                why = error.message.removeprefix(f"{origin}: ")
                inputs.unchecked.append((str(origin), why))
                unknown.update(map(canonicalize_name, _NAME.findall(value)[:1]))
        names = {demand.name for demand in asked.demands}
        is_uncertain = command.is_conditional or script.may_be_skipped
        if is_uncertain and asked.demands:
            origin = asked.demands[0].origin if asked.demands[0].origin else script.lines[0][0]
            inputs.unchecked.append((str(origin), "whether this command runs is not known"))
        if is_uncertain or command.action == "uninstall":
            inputs.demands = [each for each in inputs.demands if each.name not in names | unknown]
            return
        inputs.demands = [each for each in inputs.demands if each.name not in unknown]
        self._install(asked, inputs, upgrades=any(map(_REPLACES.fullmatch, command.words)))

    def _install(self, asked: Inputs, inputs: Inputs, *, upgrades: bool) -> None:
        """Put a command's packages in place of the earlier ones, but for pins that satisfy it."""
        self._step += 1
        pins = {} if upgrades else {each.name: each.pinned for each in inputs.demands}
        new = [each for each in asked.demands if not _is_met_by_a_pin(each, pins)]
        names = {demand.name for demand in new}
        inputs.demands = [each for each in inputs.demands if each.name not in names]
        inputs.constraints = [each for each in inputs.constraints if each.name not in names]
        inputs.demands += [replace(each, step=self._step) for each in new]
        settled = {demand.name for demand in inputs.demands} - names
        inputs.constraints += [each for each in asked.constraints if each.name not in settled]
        inputs.torch_elsewhere |= bool(inputs.sources.urls)


def _is_met_by_a_pin(demand: Demand, pins: Mapping[str, object]) -> bool:
    pin = pins.get(demand.name)
    return bool(pin and not demand.url and demand.specifier.contains(str(pin), prereleases=True))


def _arguments(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each option that has a value with that value, and each requirement after ""."""
    remaining = iter(words)
    for word in remaining:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            yield "", word
        elif option in _WITH_A_VALUE:
            yield option, value if equals else next(remaining, "")
        elif re.fullmatch(r"-[qvU]+[rcef]", word):
            yield f"-{word[-1]}", next(remaining, "")
        elif word[:2] in _WITH_A_VALUE:
            yield word[:2], word[2:]


def _read_argument(
    option: str, value: str, origin: Origin, asked: Inputs, find_file: Callable[[str], Path | None]
) -> None:
    """Add what one argument says to `asked`. Raises InputError if that cannot be known."""
    option = _UV_SOURCES.get(option, option)
    if option not in ("", "-e", "--editable", *_FILES, *_SOURCES):
        return
    if _HAS_A_VARIABLE.search(value):
        raise InputError(f"{excerpt(value)!r} depends on a variable")
    if option in _SOURCES:
        read_lines(origin.path, [Line(origin.line, f"{option} {shlex.quote(value)}")], asked)
    elif option not in _FILES:
        asked.demands.append(parse_demand(value, origin, editable=bool(option)))
    elif path := find_file(value):
        read_requirements(path, asked, constraints=option.lstrip("-").startswith("c"))
    else:
        raise InputError(f"which file {excerpt(value)!r} is cannot be told from here")
