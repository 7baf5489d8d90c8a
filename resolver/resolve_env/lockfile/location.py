"""Where a project's locks are, where a new one goes, and whether it may replace what is there."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from resolve_env.inputs.source_files import source_files
from resolve_env.lockfile.existing import ExistingLock, is_pylock, read_lock
from resolve_env.lockfile.foreign import owner_of
from resolve_env.lockfile.record import OPENING_LINE
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, shown

_USUAL_LOCKS = ("requirements.lock", "requirements.txt", "pylock.toml")
# Any other tool keeps things in its lock, such as groups, that ours would lose.
_REPLACEABLE = ("", "resolve-env", "pip-compile", "pip", "uv", "rye")
_LOCK_SUFFIXES = (".txt", ".lock", ".toml")
_LONGEST_PREAMBLE = 4096
_ELSEWHERE = "choose another file with -o"


def find_lock(named: Path | None) -> Path:
    """Return the lock that is named, or else the one that bare `resolve-env` wrote here."""
    if named and "{target}" in str(named):
        raise InputError(f"{named} stands for one lock for each target", "name one of those locks")
    if named:
        return named
    for path in map(Path, _USUAL_LOCKS):
        if path.is_file() and read_lock(path).looks_generated:
            return path
    raise InputError("this folder has no lock", "run `resolve-env` to write one, or name the file")


def our_locks() -> list[Path]:
    """Return every lock with a record of ours at or below this folder, unless git ignores it."""
    mark = OPENING_LINE.encode()
    paths = source_files(Path(), _LOCK_SUFFIXES)
    return [path for path in paths if mark in _start_of(path) and read_lock(path).record]


def fleet_locks() -> list[Path]:
    """Return those of our locks that are named for their target, as the locks of a fleet are."""
    records = ((path, read_lock(path).record) for path in our_locks())
    targets = ((path, record.options.get("target")) for path, record in records if record)
    return [path for path, name in targets if isinstance(name, str) and name in str(path)]


def _start_of(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_LONGEST_PREAMBLE)
    return b""


def default_output(inputs: Sequence[Path]) -> Path | None:
    """Return where the lock of these inputs goes, or None if the user has to say."""
    if not inputs:
        return Path("requirements.lock")
    if len(inputs) > 1 or inputs[0] == STDIO:
        return None
    source = inputs[0]
    if source.suffix == ".txt" or (source.suffix == ".py" and source.name != "setup.py"):
        return source.with_suffix(".lock")
    if source.suffix == ".in":
        return source.with_suffix(".txt")
    usual, other = source.with_name("requirements.txt"), source.with_name("requirements.lock")
    is_taken = usual.is_file() and not _is_generated(usual)
    return other if other.exists() or is_taken else usual


def passed_lock_path(output: Path | None) -> Path:
    """Return where a search that was stopped leaves the best lock that passed."""
    output = output or Path("requirements.txt")
    if is_pylock(output):
        # Such a name may have only one part between its dots.
        joint = "-" if "." in output.stem else "."
        return output.with_name(f"{output.stem}{joint}passed.toml")
    return output.with_name(f"{output.stem}.passed{output.suffix}")


def lock_to_replace(output: Path, inputs: Sequence[Path], *, bare: bool) -> ExistingLock | None:
    """Return the lock at the output's path, if any. Raises InputError for somebody's own file.

    `bare` says that locks are written with no header and no comments, so none can be expected.
    """
    if owner := owner_of(output):
        problem = f"{shown(output)} is the name of {owner}'s own lock, which has another format"
        raise InputError(problem, _ELSEWHERE)
    if output.suffix == ".toml":
        _check_pylock_name(output)
    if not output.exists():
        return None
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{shown(output)} is an input, so it cannot be the output", _ELSEWHERE)
    if not output.is_file():
        raise InputError(f"{shown(output)} is not a file", f"{_ELSEWHERE}; `-o -` is stdout")
    try:
        existing = read_lock(output)
    except InputError as error:
        hint = f"mend or delete {shown(output)}, or {_ELSEWHERE}"
        raise InputError(error.message, hint) from error
    if existing.generator not in _REPLACEABLE:
        problem = f"{shown(output)} was written by {existing.generator}, so it was not replaced"
        raise InputError(problem, f"move it away, or {_ELSEWHERE}")
    if existing.looks_generated or (bare and _is_only_sorted_pins(existing)):
        return existing
    problem = f"{shown(output)} looks written by hand, so it was not replaced"
    raise InputError(problem, f"move it away, or {_ELSEWHERE}")


def _check_pylock_name(output: Path) -> None:
    from packaging.pylock import is_valid_pylock_path

    if not is_valid_pylock_path(output):
        problem = f"installers would not read {output.name} as a lock"
        raise InputError(problem, "use pylock.toml or pylock.NAME.toml, with no dot in NAME")


def _is_generated(path: Path) -> bool:
    try:
        lock = read_lock(path)
        return lock.looks_generated and lock.generator in _REPLACEABLE
    except InputError:
        return False


def _is_only_sorted_pins(existing: ExistingLock) -> bool:
    names = [demand.name for demand in existing.inputs.demands if not demand.url]
    is_pinned = existing.versions.keys() >= set(names)
    return is_pinned and names == sorted(names) and "#" not in existing.text
