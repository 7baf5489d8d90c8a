"""The user's own command, as `lock --run` takes it, and how it runs in a scratch environment."""

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from resolve_env.machine.interpreter import Environment
from resolve_env.model.url import redact
from resolve_env.sandbox.process import COMMAND_TIMED_OUT, TIMED_OUT, ProbeResult, run_process
from resolve_env.system.errors import InputError
from resolve_env.system.shell import shell_text

_OPERATOR = re.compile(r"&&?|\|\|?|;|\d?>.*|<")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.S)
_PYTHON = re.compile(r"python[\d.]*t?(\.exe)?", re.I)
# The first line of a script that names its own Python, unlike `#!/usr/bin/env python`.
_TIED_TO_A_PYTHON = re.compile(rb"#!\s*\S*/python")
_NAME_OF_A_SECRET = re.compile(
    r"(?<![a-z])(token|\w*key|secret|passw\w*|credentials?|auth)\b", re.I
)
# Without compiled files, every run would spend many seconds on importing torch.
_NOT_PASSED_ON = ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
_SHORTEST_SECRET = 6
_HIDDEN = "****"


class ProgramNotInLockError(InputError):
    """The command's program is not in the scratch environment, and is nothing of the system's."""

    def __init__(self, message: str, hint: str = "", program: str = "") -> None:
        super().__init__(message, hint)
        self.program = program


@dataclass(frozen=True)
class Command:
    """One command line, split into words."""

    words: tuple[str, ...]
    assignments: tuple[tuple[str, str], ...] = ()
    """The variables that it sets before the program, as in `DEBUG=1 python main.py`."""

    @classmethod
    def parse(cls, text: str) -> "Command":
        """Split a command as a shell would. Raises InputError for what only a shell can do."""
        try:
            # A backslash parts folders on Windows, and escapes nothing.
            words = shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
        except ValueError as error:
            raise InputError(f"--run: {str(error).lower()}") from None
        unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "_", text).split()
        if operator := next(filter(_OPERATOR.fullmatch, unquoted), ""):
            hint = "give each command its own --run, or write --run \"sh -c '...'\""
            raise InputError(f"--run: no shell is started, so {operator} means nothing", hint)
        assignments = []
        while words and _ASSIGNMENT.fullmatch(words[0]):
            name, _, value = words.pop(0).partition("=")
            assignments.append((name, value))
        if not words:
            raise InputError("--run: the command is empty", 'give one such as "pytest -x"')
        return cls(tuple(words), tuple(assignments))

    def __str__(self) -> str:
        """Return the command without its secrets."""
        return self.without_secrets(shell_text(list(self.words)))

    def run(self, environment: Environment, seconds: float) -> ProbeResult:
        """Run it in the current folder, with the user's variables and this environment first."""
        variables = _variables(environment) | dict(self.assignments)
        program = _find_program(self.words[0], environment, variables["PATH"])
        try:
            result = run_process([program, *self.words[1:]], Path(), variables, seconds)
        except OSError as error:
            raise InputError(f"--run: cannot start {self.words[0]}: {error.strerror}") from error
        output = result.output.replace(TIMED_OUT, COMMAND_TIMED_OUT)
        return ProbeResult(result.status, self.without_secrets(output))

    def as_python(self) -> str:
        """Return a Python program that fails if the command does."""
        words = [self.without_secrets(word) for word in self.words]
        if words[:2] == ["python", "-c"] and len(words) == 3:
            return words[2]
        return f"import subprocess\nsubprocess.run({words!r}, check=True)"

    def without_secrets(self, text: str) -> str:
        """Hide the value of each variable and flag whose name suggests a secret."""
        flags = [word for word in self.words if word.startswith("--")]
        named = [
            *os.environ.items(),
            *self.assignments,
            *((flag.partition("=")[0], flag.partition("=")[2]) for flag in flags),
            *(pair for pair in zip(self.words, self.words[1:], strict=False) if pair[0] in flags),
        ]
        for name, value in sorted(named, key=lambda pair: -len(pair[1])):
            if len(value) >= _SHORTEST_SECRET and _NAME_OF_A_SECRET.search(name.replace("_", " ")):
                text = text.replace(value, _HIDDEN)
        return redact(text)


def _variables(environment: Environment) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in _NOT_PASSED_ON}
    return variables | {
        "PATH": os.pathsep.join([str(environment.executable.parent), *os.get_exec_path()]),
        "VIRTUAL_ENV": str(environment.prefix),
        # Otherwise `uv run` would use, and change, the project's own environment.
        "UV_PROJECT_ENVIRONMENT": str(environment.prefix),
        "UV_NO_SYNC": "1",
        "PYTHONUNBUFFERED": "1",
        "NO_COLOR": "1",
    }


def _find_program(name: str, environment: Environment, path: str) -> str:
    """Return the program to start. Raises InputError if it would not use the environment."""
    found = shutil.which(name, path=path)
    if found and Path(found).parent == environment.executable.parent:
        return found
    if _PYTHON.fullmatch(os.path.basename(name)):
        problem = f"--run: {name} is not the Python into which each lock is installed"
        raise InputError(problem, "write just python")
    if name.endswith(".py") and (found is None or _has_its_own_python(found)):
        raise InputError(f"--run: {name} would not run with the lock", f"write python {name}")
    if found is None or _has_its_own_python(found):
        problem = f"--run: no package of the lock provides the program {name}"
        hint = "add its package to the requirements, or lock the --extra or --group that has it"
        raise ProgramNotInLockError(problem, hint, name)
    return found


def _has_its_own_python(program: str) -> bool:
    """Whether a program belongs to another environment, or is one of pyenv's stand-ins for such."""
    path = Path(program)
    is_stand_in = path.parent.name == "shims" and "pyenv" in path.parent.parent.name
    if (is_stand_in or path.parent.name == "Scripts") and path.stem != "uv":
        return True
    with suppress(OSError), open(program, "rb") as file:
        return bool(_TIED_TO_A_PYTHON.match(file.readline(1000)))
    return False
