"""The files and dependencies of a source distribution, read without building it."""

import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from resolve_env.index.remote_zip import BadArchiveError
from resolve_env.metadata.core import Metadata, parse_egg_requires, parse_metadata
from resolve_env.metadata.declared import DECLARING_FILES, declared_metadata
from resolve_env.model.copies import replace

MAX_EXPANDED_BYTES = 8 << 30
_MAX_FILE_BYTES = 16 << 20
FROM_UPLOADER = "dependencies are those of the uploader's build of the sdist"
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
"""A folder is a project if it has any of these."""

# What setuptools writes while it makes an sdist, at most two folders down.
_EGG_INFO_FILES = r"([^/]+/){0,2}[^/]+\.egg-info/(requires\.txt|PKG-INFO)"
_METADATA_FILES = re.compile(rf"{DECLARING_FILES.pattern}|PKG-INFO|{_EGG_INFO_FILES}")
_SOURCE_FILES = re.compile(rf"{_METADATA_FILES.pattern}|.*\.pyi?|.*/top_level\.txt")
# pbr takes a project's dependencies from its requirements.txt.
_SIGN_OF_DEPENDENCIES = re.compile(rb"install.requires|dependencies|pbr")


def is_source_file(path: str) -> bool:
    """Return whether a path in a source tree is Python code, or tells about the project."""
    return bool(_SOURCE_FILES.fullmatch(path))


def sdist_metadata(data: IO[bytes], filename: str) -> Metadata:
    """Return the metadata of an sdist, as far as it can be read without a build."""
    files = archive_files(data, filename, lambda path: bool(_METADATA_FILES.fullmatch(path)))
    return tree_metadata(dict(files))


def tree_metadata(files: dict[str, bytes]) -> Metadata:
    """Return a source tree's metadata, from the best evidence among its files."""
    pkg_info = parse_metadata(files.get("PKG-INFO", b""))
    if pkg_info.static:
        return pkg_info
    declared = declared_metadata(files)
    declared = replace(
        declared,
        name=pkg_info.name or declared.name,
        version=pkg_info.version or declared.version,
        requires_python=pkg_info.requires_python or declared.requires_python,
    )
    if not declared.remark and b"[project]" in files.get("pyproject.toml", b""):
        return declared
    if pkg_info.requires:
        return replace(pkg_info, remark=FROM_UPLOADER)
    if egg_info := _own_egg_info(files, pkg_info.name):
        text = files.get(f"{egg_info}/requires.txt", b"").decode(errors="replace")
        return replace(pkg_info, requires=parse_egg_requires(text), remark=FROM_UPLOADER)
    # A setup() that is never given dependencies has none, whatever else it computes.
    may_require = any(_SIGN_OF_DEPENDENCIES.search(files.get(name, b"")) for name in PROJECT_FILES)
    return declared if may_require else replace(declared, remark="")


@contextmanager
def unpacked(data: IO[bytes], filename: str) -> Iterator[Path]:
    """Give a temporary folder with an archive's content: plain files only, and none outside it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        root = Path(folder, filename.partition(".")[0] or "source").resolve()
        for name, content in archive_files(data, filename, lambda path: path != ""):
            destination = (root / name).resolve()
            if destination.is_relative_to(root) and not name.endswith("/"):
                destination.parent.mkdir(parents=True, exist_ok=True)
                destination.write_bytes(content)
        yield root


def archive_files(
    data: IO[bytes], filename: str, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, bytes]]:
    """Yield the wanted files of a zip or a tar, each with its path below the top folder.

    Very large files are left out. Nothing is written to disk.
    """
    read_files = _zip_files if filename.lower().endswith(".zip") else _tar_files
    data.seek(0)
    try:
        yield from read_files(data, wanted)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError):
        raise BadArchiveError("it is not a whole archive") from None


def _own_egg_info(files: dict[str, bytes], name: str) -> str:
    """Return the project's own egg-info folder that has the shortest path; "" if it has none."""
    folders = [
        path.removesuffix("/PKG-INFO")
        for path, content in files.items()
        if path.endswith(".egg-info/PKG-INFO") and parse_metadata(content).name == name
    ]
    return min(folders, key=len, default="")


def _zip_files(data: IO[bytes], wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(data) as archive:
        _check_expanded_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            path = member.filename.partition("/")[2]
            if member.file_size <= _MAX_FILE_BYTES and wanted(path):
                yield path, archive.read(member)


def _tar_files(data: IO[bytes], wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=data, mode="r:*") as archive:
        for member in archive:
            _check_expanded_size(member.offset_data + member.size)
            path = member.name.removeprefix("./").partition("/")[2]
            if not (member.isfile() and member.size <= _MAX_FILE_BYTES and wanted(path)):
                continue
            if file := archive.extractfile(member):
                yield path, file.read()


def _check_expanded_size(size: int) -> None:
    if size > MAX_EXPANDED_BYTES:
        raise BadArchiveError(f"it expands to over {MAX_EXPANDED_BYTES >> 30} GiB")
