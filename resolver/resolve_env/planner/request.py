"""A lock to be written: its inputs, its output, its target and its record."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from resolve_env.config.load import Given, Options
from resolve_env.config.target import Machine, environment_of, find_machine
from resolve_env.inputs.project import find_input
from resolve_env.lockfile.existing import ExistingLock, is_pylock, read_lock
from resolve_env.lockfile.requirements_format import source_lines
from resolve_env.machine.targets import overlay
from resolve_env.model.demand import Inputs
from resolve_env.model.lock import Record
from resolve_env.model.url import Url
from resolve_env.planner.reading import job_inputs
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

STDIO = Path("-")
# The options that shape a lock, in the order of the header's command.
_RECORDED = (
    *("target", "python-version", "platform", "gpu", "driver", "uses", "ignore", "rules"),
    *("no-builtin-rules", "link-check", "source", "constraint", "extra", "all-extras", "group"),
    *("exclude-newer", "pre", "only-binary", "no-binary", "index-url", "extra-index-url"),
    *("find-links", "no-index", "trusted-host", "relax", "generate-hashes", "strip-extras"),
    *("annotate", "annotation-style", "emit-index-url", "override", "from-env", "torch-backend"),
    *("torch-index-url", "allow-unsafe", "emit-options", "emit-find-links", "emit-trusted-host"),
    "newline",
)
REFS = "git-refs"
"""In a record's options: the branches and tags behind the lock's commits."""
_PATHS = ("rules", "source", "constraint", "override")
_URLS = ("torch-index-url", "index-url", "extra-index-url", "find-links")


@dataclass(frozen=True)
class Job:
    options: Options
    files: list[Path]
    inputs: Inputs
    output: Path | None
    """None for stdout."""
    existing: ExistingLock | None
    machine: Machine
    use_installed: bool

    @property
    def record(self) -> Record:
        folder = self.output.parent if self.output else Path()
        options = {"inputs": [relative(x, folder) for x in self.files], **self._explicit(folder)}
        target = self.machine.target.as_settings()
        return Record(target, options, self._digest(), tuple(self.options.ignored_inline))

    @property
    def command(self) -> str:
        words = ["resolve-env", "lock", *(_argument(relative(x, Path())) for x in self.files)]
        if self.output and self.output != _default_output(self.files):
            words.append(f"--output-file={relative(self.output, Path())}")
        for key, value in self._explicit(Path()).items():
            if isinstance(value, bool):
                words.append(f"--{key}" if value else f"--no-{key}")
            else:
                words += (f"--{key}={x}" for x in ([value] if isinstance(value, str) else value))
        return os.environ.get("CUSTOM_COMPILE_COMMAND") or shlex.join(words)

    def _explicit(self, folder: Path) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key in filter(self.options.is_explicit, _RECORDED):
            value = self.options.as_given(key)
            if key in _PATHS:
                value = [relative(path, folder) for path in self.options.paths(key)]
            elif key in _URLS:
                if not self.options.flag("emit-index-url", True):
                    continue
                safe = [Url(text).for_lock for text in self.options.texts(key)]
                value = safe[0] if isinstance(value, str) else safe
            if (
                value is not False
                or key in ("link-check", "annotate", "allow-unsafe")
                or key.startswith("emit-")
            ):
                found[key] = value
        return found

    def _digest(self) -> str:
        """Of what the inputs mean, so that comments and spacing do not make a lock stale."""
        inputs, options = self.inputs, self.options
        meaning = [
            [[f"{x}; {x.marker}" for x in xs] for xs in (inputs.demands, inputs.constraints)],
            [*source_lines(inputs.sources), inputs.sources.pre],
            self.machine.target.as_settings(),
            [options.uses(), sorted(options.ignored()), options.text("exclude-newer")],
        ]
        meaning += [[str(x) for x in inputs.overrides]] if inputs.overrides else []
        meaning += [[backend]] if (backend := options.text("torch-backend")) else []
        return f"sha256:{hashlib.sha256(json.dumps(meaning).encode()).hexdigest()}"


def new_job(given: Given) -> Job:
    named = [Path(text) for text in given.get("inputs", ())]
    options = Options(given, named[0].parent if named else Path(), like_pip_compile=True)
    files = named if options.flag("from-env") else options.paths("inputs") or [find_input()]
    output = next(iter(options.paths("output-file")), None)
    if named and not options.is_explicit("output-file") and options.is_set("inputs"):
        output = None  # The project's output belongs to the project's inputs.
    if (output := output or _default_output(files)) is None:
        raise InputError("several inputs, or stdin, need an output file", "add -o FILE")
    inputs = job_inputs(options, files)
    existing = None if output == STDIO else _replaceable(output, inputs, options)
    described = options.described_target()
    described = replace(described, python=described.python or inputs.python)
    complete = described.python and described.platform and described.gpus is not None
    machine = find_machine(described, None if complete else environment_of(options))
    use_installed = not (described.python or described.platform)
    return Job(
        options,
        files,
        inputs,
        None if output == STDIO else output,
        existing,
        machine,
        use_installed,
    )


def recorded_job(given: Given, path: Path) -> Job:
    """The job that wrote a lock, whatever machine this is."""
    existing = read_lock(path)
    if existing.record is None:
        raise InputError(
            f"{shown(path)} does not record how it was written", "write it with `resolve-env lock`"
        )
    options = Options(
        {k: v for k, v in given.items() if k != "inputs"},
        path.parent,
        (path, existing.record),
        like_pip_compile=True,
    )
    files = options.paths("inputs")
    target = overlay(options.recorded_target, options.described_target())
    if not ((files or options.flag("from-env")) and target.python and target.platform):
        raise InputError(f"the record in {shown(path)} is incomplete", "write the lock again")
    machine = find_machine(target, None)
    return Job(options, files, job_inputs(options, files), path, existing, machine, False)


def find_lock(given: Given) -> Path:
    """The lock that bare `resolve-env` writes in this folder."""
    named = Options(given).paths("output-file")
    usual = map(Path, ("requirements.lock", "requirements.txt", "pylock.toml"))
    found = (x for x in usual if x.is_file() and read_lock(x).looks_generated)
    if path := next(iter(named), None) or next(found, None):
        return path
    raise InputError("this folder has no lock", "run `resolve-env` to write one, or name the file")


def recorded_locks(given: Given) -> list[Path]:
    """Every lock of ours that git tracks at or below this folder, or else the project's."""
    search = [
        "git",
        "grep",
        "-lzF",
        "autogenerated by resolve-env",
        "--",
        "*.txt",
        "*.lock",
        "*.toml",
    ]
    found = subprocess.run(search, capture_output=True).stdout if shutil.which("git") else b""
    paths = (Path(os.fsdecode(name)) for name in found.split(b"\0") if name)
    return [path for path in paths if read_lock(path).record] or [find_lock(given)]


def relative(path: Path, folder: Path) -> str:
    """Never absolute, since that would differ between machines."""
    if path == STDIO:
        return str(path)
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # On another drive of Windows.
        return path.as_posix()


def _argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") and path != "-" else path


def check_python(inputs: Inputs, python: Version) -> None:
    for wanted, origin in inputs.requires_python:
        # A target given as 3.11 stands for any 3.11 that the project allows.
        patches = (
            [python] if len(python.release) > 2 else [Version(f"{python}.{x}") for x in (0, 99)]
        )
        if not any(wanted.contains(patch, prereleases=True) for patch in patches):
            problem = f"{origin}: the project needs Python {wanted}, but the target has {python}"
            raise InputError(problem, "choose another with --python-version or --venv")


def _default_output(files: list[Path]) -> Path | None:
    if not files:
        return Path("requirements.lock")
    if len(files) != 1 or files[0] == STDIO:
        return None
    source = files[0]
    if source.suffix == ".txt" or (source.suffix == ".py" and source.name != "setup.py"):
        return source.with_suffix(".lock")
    if source.suffix == ".in":
        return source.with_suffix(".txt")
    usual, other = source.with_name("requirements.txt"), source.with_name("requirements.lock")
    return other if other.exists() or (usual.is_file() and not _is_generated(usual)) else usual


def _is_generated(path: Path) -> bool:
    try:
        return read_lock(path).looks_generated
    except InputError:
        return False


def _replaceable(output: Path, inputs: Inputs, options: Options) -> ExistingLock | None:
    """The lock at the output's path. Anything else there is somebody's work."""
    if output.suffix == ".toml" and not re.fullmatch(r"pylock\.([^.]+\.)?toml", output.name):
        problem = f"installers would not read {output.name} as a lock"
        raise InputError(problem, "use pylock.toml or pylock.NAME.toml, with no dot in NAME")
    if not output.exists():
        return None
    elsewhere = "choose another file with -o"
    if any(path.exists() and output.samefile(path) for path in inputs.files):
        raise InputError(f"{shown(output)} is an input, so it cannot be the output", elsewhere)
    if not output.is_file():
        raise InputError(f"{shown(output)} is not a file", f"{elsewhere}; `-o -` is stdout")
    try:
        existing = read_lock(output)
    except InputError as error:
        raise InputError(
            error.message, f"mend or delete {shown(output)}, or {elsewhere}"
        ) from error
    if not (existing.looks_generated or is_pylock(output) or _is_bare_lock(existing, options)):
        problem = f"{shown(output)} looks written by hand, so it was not replaced"
        raise InputError(problem, f"move it away, or {elsewhere}")
    return existing


def _is_bare_lock(existing: ExistingLock, options: Options) -> bool:
    """With no header and no annotations, sorted exact pins are all that a lock has to show."""
    if options.flag("header", True) or options.flag("annotate", True) or "#" in existing.text:
        return False
    names = [demand.name for demand in existing.inputs.demands if not demand.url]
    return names == sorted(names) and existing.versions.keys() >= set(names)
