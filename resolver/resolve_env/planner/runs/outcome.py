"""What one run came to: whether it passed, and if not, which error ended it and in whose code."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from resolve_env.diagnosis.pasted import read_log
from resolve_env.machine.installed import Installed, read_installed
from resolve_env.machine.interpreter import Environment
from resolve_env.model.url import redact
from resolve_env.sandbox.process import COMMAND_TIMED_OUT, TIMED_OUT, ProbeResult

_LONGEST_ERROR = 240
# The line that ends a traceback: the first that is not indented. The next may continue it.
_END_OF_TRACEBACK = re.compile(
    r"^Traceback \(most recent call last\):\n(?:[ \t].*\n|\n)*([\w.]+(?::.*|$))\n*(.*)", re.M
)
# An error with no traceback before it. pytest puts an E in front.
_ERROR_LINE = re.compile(r"^(?:E +)?((?:[\w.]*(?:Error|Exception)\b|Fatal).*)()", re.M)
# These only say that a child process failed.
_WRAPPERS = ("ChildFailedError", "CalledProcessError")
_INSTALLED_FILE = re.compile(r"(?:site|dist)-packages/([\w./-]+\.(?:py|so|pyd))")
# What differs between two runs that fail in the same way.
_DETAIL = re.compile(r"0x[0-9a-f]+|\(?\S*/\S+|\d+|\. Did you mean.*")
_WORDS_OF_A_KIND = 30
# These nearly always come from the machine or the data.
_SELDOM_FROM_VERSIONS = re.compile(
    r"FileNotFoundError|PermissionError|Connection\w*Error|URLError|out of memory|No space left"
    r"|can't open file|did not finish in|library not found"
)


@dataclass(frozen=True)
class Outcome:
    """How a check ended on one set of versions."""

    passed: bool
    error: str = ""
    """One line, fit to be written into a lock."""
    kind: str = ""
    """The same for two failures that are the same problem."""
    output: str = ""
    callers: tuple[str, ...] = ()
    """The packages whose code the traceback passes through, the last first."""
    named: tuple[str, ...] = ()
    """The packages that the error's own words point to."""
    unbuilt: str = ""
    """The package that could not be built, if nothing was run for that reason."""
    seconds: float = 0

    @property
    def suspects(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.named, *self.callers)))

    @property
    def timed_out(self) -> bool:
        return self.error.startswith((TIMED_OUT, COMMAND_TIMED_OUT))

    @property
    def is_seldom_from_versions(self) -> bool:
        return bool(_SELDOM_FROM_VERSIONS.search(self.error))


def outcome_of(result: ProbeResult, environment: Environment, seconds: float) -> Outcome:
    """Read the result of a run in an environment."""
    if result.status == 0:
        return Outcome(passed=True, seconds=seconds)
    output = read_log(io.BytesIO(result.output.encode(errors="replace"))).replace("\r\n", "\n")
    ending = result.last_line
    error = (
        ending
        if ending.startswith((TIMED_OUT, COMMAND_TIMED_OUT, "Fatal: "))
        else _last_error(output)
    )
    # An error may list a set, whose order differs from run to run.
    words = set(re.findall(r"\w+", _DETAIL.sub("", error))[:_WORDS_OF_A_KIND])
    kind = " ".join(sorted(words)) or f"exit status {result.status}"
    installed = read_installed(environment.sites)
    callers = _owners(output.replace(error, "") if error else output, installed)
    named = (*_owners(error, installed), *_packages_named_in(error, installed))
    error = error or ": ".join(filter(None, (kind, output.strip().rpartition("\n")[2])))
    error = _without_this_machine(error, environment)[:_LONGEST_ERROR]
    return Outcome(False, error, kind, output, callers, named, seconds=seconds)


def _last_error(output: str) -> str:
    for pattern in (_END_OF_TRACEBACK, _ERROR_LINE):
        for line, following in reversed(pattern.findall(output)):
            if not any(wrapper in line for wrapper in _WRAPPERS):
                line = line.strip()
                return f"{line} {following.strip()}" if line.endswith(":") else str(line)
    return ""


def _owners(text: str, installed: Installed) -> tuple[str, ...]:
    """Return the packages that own the files in a text, the last first."""
    owners = []
    for path in dict.fromkeys(reversed(_INSTALLED_FILE.findall(text))):
        listing = (each for each in installed.distributions.values() if f"{path}," in each.record)
        owners += [each.name for each in listing if f"\n{path}," in f"\n{each.record}"]
    return tuple(dict.fromkeys(owners))


def _packages_named_in(error: str, installed: Installed) -> Iterator[str]:
    """Yield each package whose name or module is a word of an error, or begins a dotted name."""
    without_paths = re.sub(r"\S*/\S+", "", error)
    for word in dict.fromkeys(re.findall(r"(?<![\w.-])[\w-]+", without_paths)):
        for name, each in installed.distributions.items():
            if name == canonicalize_name(word) or word in each.top_level:
                yield name


def _without_this_machine(text: str, environment: Environment) -> str:
    """Take out the paths and the secrets that have no place in a file that is committed."""
    places = [f"{site.as_posix()}/" for site in environment.sites]
    for place in (*places, f"{Path(os.getcwd()).as_posix()}/"):
        text = text.replace(place, "") if len(place) > 2 else text
    return redact(text.replace(f"{Path.home().as_posix()}/", "~/"))
