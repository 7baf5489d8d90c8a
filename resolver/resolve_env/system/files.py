"""Reading users' files, and replacing files so that a kill never leaves half of one."""

import json
import os
from functools import partial
from pathlib import Path
from typing import IO, Any

import tomli

from resolve_env.system.errors import IncompleteError, InputError

STDIO = Path("-")
MAX_INPUT_BYTES = 64 * 1024 * 1024


def shown(path: Path) -> str:
    """Return a path as a user in the current folder would type it."""
    absolute, here = Path(os.path.abspath(path)), Path.cwd()
    if absolute.is_relative_to(here):
        return absolute.relative_to(here).as_posix()
    return path.as_posix()


def relative(path: Path, folder: Path) -> str:
    """Return the way from a folder to a path, which is the same on every machine."""
    if path == STDIO:
        return str(path)
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # It is on another drive of Windows.
        return path.as_posix()


def read_bytes(path: Path) -> bytes:
    """Return a user's file. Raises InputError if it cannot be read, or is far too large."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}") from error
    if len(data) > MAX_INPUT_BYTES:
        raise InputError(f"{shown(path)} is larger than {MAX_INPUT_BYTES >> 20} MiB")
    return data


def decode(data: bytes) -> str:
    """Decode UTF-8 or UTF-16, with or without a BOM. Other bytes, as in old comments, pass."""
    return data.decode(json.detect_encoding(data), errors="replace")


def read_text(path: Path) -> str:
    """Return a user's file as text."""
    return decode(read_bytes(path))


def text_or_empty(path: Path) -> str:
    """Return the text of a file, or "" if it cannot be read."""
    try:
        return path.read_text("utf-8", errors="replace")
    except OSError:
        return ""


def parse_toml(text: str, where: str) -> dict[str, Any]:
    """Parse TOML. Raises InputError, which names `where` as the text's source."""
    try:
        return tomli.loads(text)
    except ValueError as error:  # Also for an integer of thousands of digits.
        raise InputError(f"{where} is not valid TOML: {error}") from error
    except RecursionError:
        raise InputError(f"{where} is nested too deeply") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Return the content of a TOML file."""
    return parse_toml(read_text(path), str(path))


def replace_file(path: Path, data: bytes, *, durable: bool = True, private: bool = False) -> None:
    """Write through a sibling file and a rename, keeping the mode and any symbolic link.

    A durable file is on the disk before the rename. A private file is for its owner alone, and
    replaces whatever has its name.
    """
    real = path if private else Path(os.path.realpath(path))
    scratch = real.with_name(f".{real.name}.{os.urandom(6).hex()}.tmp")
    try:
        if not private and path.exists() and not path.is_file():
            # A rename would put a file in the place of a device or a pipe.
            path.write_bytes(data)
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            opener = partial(os.open, mode=0o600 if private else 0o666)
            with open(scratch, "xb", opener=opener) as file:
                if not private and real.exists():
                    scratch.chmod(real.stat().st_mode)
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            scratch.replace(real)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise IncompleteError(f"cannot write {shown(path)}: {error.strerror}") from error


def sha256_of(file: IO[bytes]) -> str:
    """Return the hash of all of an open file, without holding it in memory."""
    import hashlib

    digest = hashlib.sha256()
    file.seek(0)
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()
