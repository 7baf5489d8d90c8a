"""Requirements that name their own source: a git repository, an archive, a wheel or a folder."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.index.client import Index
from resolve_env.index.git import COMMIT, fetch_commit
from resolve_env.index.listing import File
from resolve_env.index.sdist import (
    PROJECT_FILES,
    archive_files,
    is_source_file,
    tree_metadata,
    unpacked,
)
from resolve_env.metadata.core import UNKNOWN_VERSION, UNREADABLE, Metadata, requirements_of
from resolve_env.metadata.declared import names_with_uv_sources
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand
from resolve_env.model.lock import UrlSource
from resolve_env.model.url import Url, expand_variables, local_path
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_bytes, sha256_of, shown

# Such as `git+https://user@host/path@ref`. An `@` before the path belongs to the credentials.
_GIT = re.compile(r"git\+(?P<repository>\w+://[^/]*(?:/[^@]*)?)(?:@(?P<ref>.+))?")
_VERSION_CONTROL = re.compile(r"(git|hg|svn|bzr)\+|git@")
_REMOTE_SCHEME = re.compile(r"(?!file:)[a-z][a-z0-9+]+://")
# A dot, a slash or a Windows drive, without which a path would be read as a package's name.
_START_OF_A_PATH = re.compile(r"[./]|\w:")
# The folders in which Anaconda and conda-forge build their packages.
_CONDA_BUILD = re.compile(
    r"/(croot|conda-bld|feedstock_root|ci(_\w+)?|b/abs_\w+|build/\w+)/.*work\b"
)
_MOST_FILES = 20_000


@dataclass(frozen=True)
class _Contents:
    """What was read from a repository, an archive or a folder."""

    identity: str
    """A commit or a hash; empty for a folder or a wheel."""
    metadata: Metadata
    files: dict[str, bytes]


class _Package(NamedTuple):
    """What a URL leads to."""

    source: UrlSource
    contents: _Contents
    archive: File | None = None


class UrlRequirements:
    """Reads the packages that requirements name by URL or path, and offers them to an index.

    Each becomes the only release of its name, so that no index is asked for that name.
    """

    def __init__(
        self,
        index: Index,
        environment: dict[str, str],
        kept_commits: Mapping[tuple[str, str], str],
    ) -> None:
        """`kept_commits` has the commit to stay at, by repository and branch or tag."""
        self._index = index
        self._environment = environment
        self._kept_commits = kept_commits
        self._build = index.build
        self._names: dict[Url, str] = {}
        self._from_sources: set[Url | None] = set()

    def resolve_when_needed(self, demand: Demand) -> None:
        """Have a package that the project gives a source for offered once anything asks for it."""
        self._from_sources.add(demand.url)
        self._index.promise(demand.name, lambda: self.resolve(demand))

    def resolve(self, demand: Demand) -> Demand:
        """Offer a demand's package and those that it needs by URL; return a demand on its name."""
        if demand.url is None:
            return demand
        if demand.url not in self._names:
            try:
                self._offer(demand, demand.url)
            except InputError as error:
                where = f"{demand.origin}: " if demand.origin else ""
                raise InputError(where + error.message, error.hint) from error
        name = self._names[demand.url]
        if demand.url in self._from_sources and self._index.url_sources[name].kind == "vcs":
            self._refuse_own_sources(name, demand)
        for extra in ("", *demand.extras):
            for needed in requirements_of(
                self._index.offered_metadata(name), self._environment, extra
            ):
                if needed.url not in self._names and needed.name not in self._index.url_sources:
                    self.resolve(needed)
        return replace(demand, name=name, url=None, specifier=SpecifierSet())

    def _refuse_own_sources(self, name: str, demand: Demand) -> None:
        """Refuse a repository whose `[tool.uv.sources]` would be passed over for the index."""
        its_sources = names_with_uv_sources(self._index.offered_files(name))
        metadata = self._index.offered_metadata(name)
        for extra in ("", *demand.extras):
            for needed in requirements_of(metadata, self._environment, extra):
                if needed.name in its_sources - {name} and not self._index.is_routed(needed.name):
                    raise InputError(
                        f"{name} takes {needed.name} from its own [tool.uv.sources], "
                        "which resolve-env cannot honour in a git repository",
                        f"list {needed.name} in your project, with a source of your own",
                    )

    def _offer(self, demand: Demand, url: Url) -> None:
        source, contents, archive = self._find_package(demand, url)
        found = contents.metadata
        stated = self._index.stated_metadata(demand.name or found.name, found.version)
        name = _checked_name(demand, stated or found)
        if name in self._index.url_sources and self._index.url_sources[name] != source:
            raise InputError(f"{name} is asked for from two places", "keep one of them")
        metadata = _with_valid_version(stated or found)
        self._index.offer(name, source, metadata, contents.files, archive)
        self._names[url] = name

    def _find_package(self, demand: Demand, url: Url) -> _Package:
        """Tell which kind of source a URL is, and read it."""
        typed, _, fragment = url.typed.partition("#")
        options = {key: values[0] for key, values in parse_qs(fragment).items()}
        subdirectory = options.get("subdirectory", "").strip("/")
        source = UrlSource(
            "archive", Url(typed).for_lock, editable=demand.editable, subdirectory=subdirectory
        )
        self._index.transport.add_url(Url(typed))

        if git := _GIT.fullmatch(typed):
            repository = Url(git["repository"])
            source = replace(source, kind="vcs", url=repository.for_lock, ref=git["ref"] or "")
            contents = self._read_repository(repository, source)
            return _Package(replace(source, commit=contents.identity), contents)
        if _VERSION_CONTROL.match(typed):
            hint = "use git+https://, git+ssh:// or an archive"
            raise InputError(f"{url} cannot be locked", hint)

        path = _existing_path(typed, demand)
        if path:
            source = replace(source, url=_path_for_lock(typed, path))
        if path and path.is_dir():
            contents = self._read_folder(path / subdirectory)
            return _Package(replace(source, kind="directory"), contents)

        address = path.absolute().as_uri() if path else Url(typed).address
        filename = unquote(urlsplit(address).path.rpartition("/")[2])
        archive = File(filename, self._index.transport.masked(address), options.get("sha256", ""))
        contents = self._read_archive(archive, subdirectory)
        source = replace(source, sha256=contents.identity or archive.sha256)
        return _Package(source, contents, archive)

    def _read_repository(self, repository: Url, source: UrlSource) -> _Contents:
        def key(ref: str) -> str:
            return f"{repository.address} {ref} {source.subdirectory} {bool(self._build)}"

        cache = Cache("commits")
        ref = self._kept_commits.get((source.url, source.ref)) or expand_variables(source.ref)
        # A branch or a tag may have moved since it was cached.
        may_use_cache = COMMIT.fullmatch(ref) or self._index.transport.offline
        if may_use_cache and (cached := cache.get(key(ref), _Contents)):
            return cached
        commit, tar = fetch_commit(self._index.transport, repository, ref)
        archive = File("commit.tar", repository.address)
        contents = self._unpack(commit, io.BytesIO(tar), archive, source.subdirectory)
        for name in {ref, commit}:
            cache.put(key(name), contents)
        return contents

    def _read_archive(self, archive: File, subdirectory: str) -> _Contents:
        if archive.is_wheel:
            return _Contents("", self._index.metadata(archive), {})
        cache = Cache("archives")
        key = f"{archive.key} {subdirectory} {bool(self._build)}"
        # With no hash, an address such as that of a branch may hold anything tomorrow.
        may_use_cache = archive.sha256 or self._index.transport.offline
        if may_use_cache and (cached := cache.get(key, _Contents)):
            return cached
        with self._index.download(archive) as data:
            contents = self._unpack(sha256_of(data), data, archive, subdirectory)
        cache.put(key, contents)
        return contents

    def _unpack(
        self, identity: str, data: IO[bytes], archive: File, subdirectory: str
    ) -> _Contents:
        prefix = f"{subdirectory}/" if subdirectory else ""

        def is_wanted(path: str) -> bool:
            return path.startswith(prefix) and is_source_file(path.removeprefix(prefix))

        with self._index.blaming(archive):
            files = {
                path.removeprefix(prefix): content
                for path, content in archive_files(data, archive.filename, is_wanted)
            }
            metadata = tree_metadata(files)
            if self._build and _needs_build(metadata):
                with unpacked(data, archive.filename) as folder:
                    metadata = self._build(folder / subdirectory)
        return _Contents(identity, metadata, files)

    def _read_folder(self, folder: Path) -> _Contents:
        paths = islice(_source_paths(folder), _MOST_FILES)
        files = {path: read_bytes(folder / path) for path in paths}
        if files.keys().isdisjoint(PROJECT_FILES):
            raise InputError(f"{shown(folder)} has no pyproject.toml or setup.py")
        metadata = tree_metadata(files)
        if self._build and _needs_build(metadata):
            metadata = self._build(folder)
        return _Contents("", metadata, files)


def locked_commits(
    pins: Iterable[Demand], refs: Iterable[str] | None
) -> dict[tuple[str, str], str]:
    """Return the commits that a lock pins, by repository and branch or tag.

    `refs` are those of our own lock's record, each as `repository@ref`. Another tool's lock does
    not say where a commit came from, so there it stands only for the default branch.
    """
    commits = {}
    for pin in pins:
        git = _GIT.fullmatch(pin.url.typed.partition("#")[0]) if pin.url else None
        if not git or not COMMIT.fullmatch(git["ref"] or ""):
            continue
        repository, commit = git.groups()
        if refs is None:
            commits[repository, ""] = commit
            continue
        prefix = f"{repository}@"
        for entry in refs:
            if entry.startswith(prefix):
                commits[repository, entry.removeprefix(prefix)] = commit
    return commits


def _needs_build(metadata: Metadata) -> bool:
    return metadata.remark == UNREADABLE or not (metadata.name and metadata.version)


def _checked_name(demand: Demand, metadata: Metadata) -> str:
    """Return a package's name, if its metadata can be used and it is the one asked for."""
    name = canonicalize_name(metadata.name or demand.name)
    if metadata.remark == UNREADABLE or not name:
        hint = "pass --allow-build to run its build code"
        raise InputError(f"only a build would tell what {demand} needs", hint)
    if demand.name not in ("", name):
        raise InputError(f"{demand.url} holds {name}, not {demand.name}")
    return name


def _with_valid_version(metadata: Metadata) -> Metadata:
    try:
        return replace(metadata, version=str(Version(metadata.version)))
    except InvalidVersion:
        remark = "its version is not known without a build, so no bound or rule was applied"
        return replace(metadata, version=str(UNKNOWN_VERSION), remark=remark)


def _existing_path(typed: str, demand: Demand) -> Path | None:
    """Return the file or folder that a requirement names; None if it names a remote address.

    As for pip, a path starts from the current folder. Failing that, it starts from its file.
    """
    text = expand_variables(typed)
    if _REMOTE_SCHEME.match(text):
        return None
    path = local_path(text) if text.startswith("file:") else Path(os.path.expanduser(text))
    if path.exists():
        return path
    if demand.origin:
        beside_its_file = demand.origin.path.parent / path
        if beside_its_file.exists():
            return beside_its_file
    hint = ""
    if _CONDA_BUILD.search(path.as_posix()):
        hint = "conda's packages leave such paths in `pip freeze`; use `pip list --format=freeze`"
    raise InputError(f"{Url(typed).shown_as_mistyped} does not exist", hint)


def _path_for_lock(typed: str, path: Path) -> str:
    """Return a path as a lock gives it. A `file:` URL, or one with a variable, stays as typed."""
    if typed.startswith("file://") or "${" in typed:
        return typed
    text = shown(Path(os.path.normpath(path)))
    return text if _START_OF_A_PATH.match(text) else f"./{text}"


def _source_paths(root: Path) -> Iterator[str]:
    """Yield the paths of what declares a project, and of its packages' code.

    An egg-info may be stale, and is left out.
    """
    for folder_name, subfolders, filenames in os.walk(root):
        folder = Path(folder_name)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name in ("src", "requirements") or os.path.exists(folder / name / "__init__.py")
        )
        for filename in sorted(filenames):
            path = (folder / filename).relative_to(root).as_posix()
            if is_source_file(path) and (folder / filename).is_file():
                yield path
