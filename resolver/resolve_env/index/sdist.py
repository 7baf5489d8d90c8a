"""The dependencies of a source distribution, read without building it."""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import tomli

from resolve_env.index.remote_zip import BadArchiveError
from resolve_env.model.metadata import Metadata, parse_egg_requires, parse_metadata

MAX_EXPANDED_BYTES = 8 << 30
_MAX_FILE_BYTES = 16 << 20
_WANTED = re.compile(
    r"(PKG-INFO|pyproject\.toml|setup\.(py|cfg)|([^/]+/){0,2}[^/]+\.egg-info/(requires\.txt|PKG-INFO))"
)
FROM_UPLOADER = "dependencies are those of the uploader's build of the sdist"
UNREADABLE = "dependencies are not known: only a build of the sdist would tell"


def sdist_metadata(data: bytes, filename: str) -> Metadata:
    files = dict(archive_files(data, filename, lambda path: bool(_WANTED.fullmatch(path))))
    return tree_metadata(files)


def tree_metadata(files: dict[str, bytes]) -> Metadata:
    """From the few files of a source tree that can declare dependencies, best evidence first."""
    info = parse_metadata(files.get("PKG-INFO", b""))
    if info.static:
        return info
    if declared := _declared(files.get("pyproject.toml", b""), info):
        return declared
    if info.requires:
        return replace(info, remark=FROM_UPLOADER)
    egg_infos = [path for path in files if path.endswith(".egg-info/PKG-INFO")]
    own = [path for path in egg_infos if parse_metadata(files[path]).name == info.name]
    if own:
        listed = files.get(min(own, key=len).removesuffix("PKG-INFO") + "requires.txt", b"")
        requires = parse_egg_requires(listed.decode(errors="replace"))
        return replace(info, requires=requires, remark=FROM_UPLOADER)
    scripts = files.get("setup.py", b"") + files.get("setup.cfg", b"")
    may_require = b"install_requires" in scripts or b"dependencies" in files.get(
        "pyproject.toml", b""
    )
    return replace(info, remark=UNREADABLE if may_require else "")


def archive_files(
    data: bytes, filename: str, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, bytes]]:
    """The wanted files, by path below the top folder. Nothing is written to disk."""
    try:
        if filename.lower().endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(data)) as zipped:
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


def _declared(pyproject: bytes, info: Metadata) -> Metadata | None:
    try:
        project = tomli.loads(pyproject.decode())["project"]
        if {"dependencies", "optional-dependencies"} & set(project.get("dynamic", ())):
            return None
        optional = project.get("optional-dependencies", {})
        requires = [str(text) for text in project.get("dependencies", ())]
        requires += [_for_extra(text, extra) for extra in optional for text in optional[extra]]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    return Metadata(
        name=info.name or str(project.get("name", "")),
        version=info.version or str(project.get("version", "")),
        requires=tuple(requires),
        requires_python=info.requires_python or str(project.get("requires-python", "")),
        extras=tuple(optional),
    )


def _for_extra(text: str, extra: str) -> str:
    requirement, _, marker = text.partition(";")
    return f'{requirement} ; {f"({marker}) and " if marker else ""}extra == "{extra}"'
