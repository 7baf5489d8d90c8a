"""The dependencies of a source distribution, read without building it."""

import io
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from resolve_env.index.remote_zip import BadArchiveError
from resolve_env.metadata.core import Metadata, parse_egg_requires, parse_metadata
from resolve_env.metadata.declared import DECLARING_FILES, declared_metadata

MAX_EXPANDED_BYTES = 8 << 30
_MAX_FILE_BYTES = 16 << 20
_WANTED = re.compile(
    DECLARING_FILES.pattern + r"|PKG-INFO|([^/]+/){0,2}[^/]+\.egg-info/(requires\.txt|PKG-INFO)"
)
SOURCE_FILES = re.compile(_WANTED.pattern + r"|.*\.pyi?|.*/top_level\.txt")
FROM_UPLOADER = "dependencies are those of the uploader's build of the sdist"


def sdist_metadata(data: bytes, filename: str) -> Metadata:
    files = dict(archive_files(data, filename, lambda path: bool(_WANTED.fullmatch(path))))
    return tree_metadata(files)


def tree_metadata(files: dict[str, bytes]) -> Metadata:
    """From the few files of a source tree that can declare dependencies, best evidence first."""
    info = parse_metadata(files.get("PKG-INFO", b""))
    if info.static:
        return info
    declared = declared_metadata(files)
    declared = replace(
        declared,
        name=info.name or declared.name,
        version=info.version or declared.version,
        requires_python=info.requires_python or declared.requires_python,
    )
    if not declared.remark and b"[project]" in files.get("pyproject.toml", b""):
        return declared
    if info.requires:
        return replace(info, remark=FROM_UPLOADER)
    egg_infos = [path for path in files if path.endswith(".egg-info/PKG-INFO")]
    own = [path for path in egg_infos if parse_metadata(files[path]).name == info.name]
    if own:
        listed = files.get(min(own, key=len).removesuffix("PKG-INFO") + "requires.txt", b"")
        requires = parse_egg_requires(listed.decode(errors="replace"))
        return replace(info, requires=requires, remark=FROM_UPLOADER)
    # A setup() that is never given dependencies has none, whatever else it computes.
    texts = [files.get(name, b"") for name in ("setup.py", "setup.cfg", "pyproject.toml")]
    may_require = any(re.search(rb"install.requires|dependencies|pbr", text) for text in texts)
    return declared if may_require else replace(declared, remark="")


@contextmanager
def unpacked(data: bytes, filename: str) -> Iterator[Path]:
    """Plain files only, and none outside the folder."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        root = Path(folder, filename.partition(".")[0] or "source").resolve()
        for name, content in archive_files(data, filename, bool):
            if (path := (root / name).resolve()).is_relative_to(root) and not name.endswith("/"):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        yield root


def archive_files(
    data: bytes, filename: str, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, bytes]]:
    """The wanted files, by path below the top folder. Nothing is written to disk."""
    try:
        if filename.lower().endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(data)) as zipped:
                if sum(info.file_size for info in zipped.infolist()) > MAX_EXPANDED_BYTES:
                    raise BadArchiveError(f"it expands to over {MAX_EXPANDED_BYTES >> 30} GiB")
                for info in zipped.infolist():
                    path = info.filename.partition("/")[2]
                    if info.file_size <= _MAX_FILE_BYTES and wanted(path):
                        yield path, zipped.read(info)
            return
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:*") as tar:
            for member in tar:
                if member.offset_data + member.size > MAX_EXPANDED_BYTES:
                    raise BadArchiveError(f"it expands to over {MAX_EXPANDED_BYTES >> 30} GiB")
                path = member.name.removeprefix("./").partition("/")[2]
                usable = member.isfile() and member.size <= _MAX_FILE_BYTES and wanted(path)
                if usable and (file := tar.extractfile(member)):
                    yield path, file.read()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError):
        raise BadArchiveError("it is not a whole archive") from None
