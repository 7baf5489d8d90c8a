"""`rules hardware`: the table of what wheels were built for, read from the wheels themselves."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import groupby

import tomlkit
from msgspec import to_builtins
from packaging.utils import canonicalize_name
from packaging.version import Version

from resolve_env.authoring.cuda_code import CudaCode, code_in_build_info, code_in_library
from resolve_env.config.indexes import catalog_for, sources_for
from resolve_env.config.load import Config
from resolve_env.config.machine import find_machine
from resolve_env.index.listing import File
from resolve_env.index.remote_zip import RemoteZip
from resolve_env.model.bounds import Bounds
from resolve_env.model.copies import replace
from resolve_env.model.cuda_table import CudaPackage, WheelRow
from resolve_env.model.target import ASSUMED_TARGET
from resolve_env.solver.catalog import Catalog
from resolve_env.solver.release import final_releases
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.progress import Progress

_HEADER = """\
# What the default index's wheels for x86_64 Linux were built for, as read from the file that
# cuda-packages.toml names. None was run on a GPU. The first and the last release of each row were
# read, and those between are taken to agree. To write this again: resolve-env rules hardware
"""
_LARGEST_LIBRARY = 4 << 30


def cuda_wheels_table(packages: Sequence[str], config: Config, progress: Progress) -> str:
    """Return the text of cuda-wheels.toml, with these packages read again; by default, all."""
    table = config.knowledge.cuda_code
    readable = {name: entry for entry in table.entries if entry.read for name in entry.names}
    rows = dict(table.rows)
    machine = find_machine(replace(ASSUMED_TARGET, gpus=()), None, config.knowledge)
    with catalog_for(config, machine, sources_for(config.settings), progress) as catalog:
        for name in list(map(canonicalize_name, packages)) or readable:
            if name not in readable:
                raise InputError(f"the wheels of {name} are not read", f"try {min(readable)}")
            rows[name] = tuple(_rows(catalog, name, readable[name], progress))
    return _HEADER + "".join(f"\n{_as_toml(name, rows[name])}" for name in sorted(rows))


def _rows(
    catalog: Catalog, name: str, entry: CudaPackage, progress: Progress
) -> Iterator[WheelRow]:
    wheels = _linux_wheels(catalog, name, Bounds(entry.releases))
    versions = sorted(wheels)

    def code_at(position: int) -> CudaCode:
        progress(f"{name} {versions[position]}")
        return _code_in(catalog, wheels[versions[position]], entry.read)

    codes = zip(versions, _bisected(code_at, 0, len(versions) - 1) if versions else (), strict=True)
    for code, run in groupby(codes, key=lambda pair: pair[1]):
        alike = [str(version) for version, _ in run]
        yield WheelRow(alike[0], alike[-1], *code)


def _bisected(code_at: Callable[[int], CudaCode], first: int, last: int) -> list[CudaCode]:
    """Return the code at each position. Between two that agree, nothing is read."""
    at_first, at_last = code_at(first), code_at(last)
    if at_first == at_last:
        return [at_first] * (last - first + 1)
    if last == first + 1:
        return [at_first, at_last]
    middle = (first + last) // 2
    return _bisected(code_at, first, middle) + _bisected(code_at, middle, last)[1:]


def _linux_wheels(catalog: Catalog, name: str, releases: Bounds) -> dict[Version, File]:
    """Return one wheel of each release, for any Python."""
    return {
        release.version: file
        for release in final_releases(catalog, name)
        for file in release.files
        if release.version in releases and fnmatchcase(file.filename, "*linux*_x86_64.whl")
    }


def _code_in(catalog: Catalog, wheel: File, pattern: str) -> CudaCode:
    cache, key = Cache("cuda-code"), f"{wheel.key} {pattern}"
    code = cache.get(key, CudaCode)
    if code is None:
        with catalog.index.blaming(wheel):
            archive = RemoteZip(catalog.index.transport, wheel.url, wheel.sha256)
            # A wheel may keep its files below NAME.data/purelib.
            named = [each for each in archive.members if fnmatchcase(each, f"*{pattern}")]
            if not named:
                raise InputError(f"{wheel.filename} has no {pattern}", "mend cuda-packages.toml")
            chunks = archive.stream(archive.members[named[0]], most_bytes=_LARGEST_LIBRARY)
            is_text = pattern.endswith(".py")
            code = code_in_build_info(b"".join(chunks)) if is_text else code_in_library(chunks)
        cache.put(key, code)
    return code


def _as_toml(name: str, rows: Sequence[WheelRow]) -> str:
    lines = tomlkit.array()
    for row in rows:
        line = tomlkit.inline_table()
        line.update(to_builtins(row))
        lines.append(line)
    return tomlkit.dumps({name: lines.multiline(True)})
