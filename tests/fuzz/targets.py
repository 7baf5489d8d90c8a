"""What is fuzzed: each parser, called as the product calls it, with valid inputs to start from."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import msgspec
import seeds
from packaging.version import Version

from resolve_env.diagnosis.log import Log
from resolve_env.diagnosis.pasted import read_log
from resolve_env.diagnosis.rank import rank_rules
from resolve_env.index.exchange import Reply
from resolve_env.index.listing import make_listing
from resolve_env.index.pages import parse_page
from resolve_env.index.remote_zip import BadArchiveError, RemoteZip
from resolve_env.index.transport import Transport
from resolve_env.inputs.conda import read_conda
from resolve_env.inputs.conda_files import is_conda_file
from resolve_env.inputs.pyproject import Pyproject
from resolve_env.inputs.requirements import read_requirements
from resolve_env.inputs.selection import Selection
from resolve_env.knowledge import built_in_knowledge
from resolve_env.link.summary.summarise import summarise
from resolve_env.lockfile.existing import read_lock
from resolve_env.lockfile.record import inline_toml, record_table
from resolve_env.lockfile.requirements_format import source_lines
from resolve_env.machine.targets import read_target
from resolve_env.model.demand import Inputs
from resolve_env.model.markers import applies, marker_environment
from resolve_env.model.rule import Rule
from resolve_env.model.target import Platform
from resolve_env.model.target import Target as Machine
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.rules.parse import read_rule
from resolve_env.system.errors import ResolveEnvError
from resolve_env.system.table import Table

KNOWLEDGE = built_in_knowledge()

_ENVIRONMENT = marker_environment(Version("3.11"), Platform.parse("linux"))
_RULES = [
    KNOWLEDGE.rules_folder / name
    for name in (
        "pandas/pandas-numpy2-abi.toml",
        "diffusers/diffusers-hub-cached-download.toml",
        "torch/torch-cufft-ada.toml",
        "torch/torch-gpu-architecture.toml",
        "fairseq/fairseq-checkout-head-device.toml",
        "triton/triton-sm75-cut-cross-entropy.toml",
    )
]


@dataclass(frozen=True)
class Target:
    parse: Callable[[bytes], object]
    seeds: tuple[bytes, ...]
    errors: tuple[type[Exception], ...] = (ResolveEnvError,)
    """Our own errors, or those that the parser's caller turns into one."""


def _saved(name: str, data: bytes) -> Path:
    Path(name).write_bytes(data)
    return Path(name)


def _use(inputs: Inputs) -> None:
    """A value that fails only later, when it is shown or judged, is a finding too."""
    for demand in (*inputs.demands, *inputs.constraints):
        f"{demand.origin} {demand} {demand.marker} {demand.pinned}".encode()
        applies(demand.marker, _ENVIRONMENT)
        demand.specifier.to_range()
    sources = inputs.sources
    for url in filter(None, (sources.index_url, *sources.extra_index_urls, *sources.find_links)):
        str((url.torch_variant, url.credentials))
    list(source_lines(sources))


def _requirements(data: bytes) -> None:
    if not Path("more.in").exists():
        _saved("more.in", b"a<9\n")
    read_requirements(_saved("r.in", data), inputs := Inputs())
    _use(inputs)


def _pyproject(data: bytes) -> None:
    if not Path("more.in").exists():
        _saved("more.in", b"a<9\n")
    project = Pyproject(_saved("pyproject.toml", data))
    project.read(inputs := Inputs(), Selection(all_extras=True, groups=project.groups))
    _use(inputs)


def _conda(data: bytes) -> None:
    path = _saved("list.txt" if data.startswith(b"#") else "environment.yml", data)
    if is_conda_file(path):
        read_conda(path, inputs := Inputs(), KNOWLEDGE)
        _use(inputs)


def _lock(data: bytes) -> None:
    name = "pylock.toml" if b"[[packages" in data else "uv.lock" if b"[[pack" in data else "r.txt"
    lock = read_lock(_saved(name, data))
    str((lock.versions, lock.left_out, lock.looks_generated))
    _use(lock.inputs)
    if lock.record:
        inline_toml(record_table(lock.record))
        read_target(Table(lock.record.target, name), KNOWLEDGE)


def _rule(data: bytes) -> None:
    rule = read_rule(_saved("rule.toml", data))
    packages = PackageSet(dict.fromkeys(rule.packages, Version("2.0")))
    rank_rules(
        Log(" ".join(rule.symptoms), KNOWLEDGE), [rule], Matcher(Machine(), KNOWLEDGE), packages
    )


@cache
def _rules() -> list[Rule]:
    return [read_rule(path) for path in _RULES]


def _log(data: bytes) -> None:
    log = Log(read_log(io.BytesIO(data)), KNOWLEDGE)
    versions = log.versions({"numpy", "pandas", "torch"}.union(*log.frames))
    log.find("cannot import name ... from ... (... __init__.py)")
    rank_rules(
        log, _rules(), Matcher(Machine(python=log.python), KNOWLEDGE), PackageSet(versions, False)
    )


def _page(data: bytes) -> None:
    kind = "application/vnd.pypi.simple.v1+json" if data.startswith(b"{") else "text/html"
    files = parse_page(Reply(200, "https://index.example/simple/a/", data, kind))
    list(make_listing("a", files).all_files())


@dataclass(frozen=True)
class _Served:
    data: bytes

    def get(self, url: str, span: slice = slice(None), **_: Any) -> Reply:
        start = span.indices(len(self.data))[0]
        return Reply(206, url, self.data[span], "", start, len(self.data))


def _zip(data: bytes) -> None:
    archive = RemoteZip(cast(Transport, _Served(data)), "a.whl")
    archive.top_level_ending(".dist-info/METADATA")
    archive.prefetch(archive.members.values())
    for member in archive.members.values():
        archive.read(member)


def _wheel(zip64_from: int) -> bytes:
    buffer = io.BytesIO()
    with patch("zipfile.ZIP64_LIMIT", zip64_from), zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr(zipfile.ZipInfo("a/__init__.py"), "import b\n" * 9, zipfile.ZIP_DEFLATED)
        wheel.writestr(zipfile.ZipInfo("a-1.dist-info/METADATA"), "Name: a\n")
    return buffer.getvalue()


def _source(data: bytes) -> None:
    for whole in (False, True):
        msgspec.msgpack.encode(summarise(data, whole=whole))


def _encoded(texts: tuple[str, ...]) -> tuple[bytes, ...]:
    return tuple(text.encode() for text in texts)


TARGETS = {
    "requirements": Target(_requirements, _encoded(seeds.REQUIREMENTS)),
    "pyproject": Target(_pyproject, _encoded(seeds.PYPROJECTS)),
    "conda": Target(_conda, _encoded(seeds.CONDA)),
    "locks": Target(_lock, _encoded(seeds.LOCKS)),
    "rules": Target(_rule, tuple(path.read_bytes() for path in _RULES)),
    "logs": Target(_log, _encoded(seeds.LOGS)),
    "pages": Target(_page, _encoded(seeds.PAGES), (ValueError,)),
    "zip": Target(_zip, (_wheel(1 << 30), _wheel(4)), (BadArchiveError,)),
    "source": Target(_source, _encoded(seeds.SOURCES)),
}
