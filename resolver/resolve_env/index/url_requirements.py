"""Requirements that name their own source: a git repository, an archive, a wheel or a folder."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from resolve_env.index.client import Index
from resolve_env.index.git import COMMIT, fetch_commit
from resolve_env.index.listing import File
from resolve_env.index.sdist import SOURCE_FILES, archive_files, tree_metadata, unpacked
from resolve_env.index.transport import local_path
from resolve_env.metadata.core import UNKNOWN_VERSION, UNREADABLE, Metadata, requirements_of
from resolve_env.model.demand import Demand
from resolve_env.model.lock import UrlSource
from resolve_env.model.url import Url, expand_variables
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_bytes, shown

_GIT = re.compile(r"git\+(\w+://[^/]*(?:/[^@]*)?)(?:@(.+))?")
_CONDA_BUILD = re.compile(
    r"/(croot|conda-bld|feedstock_root|ci(_\w+)?|b/abs_\w+|build/\w+)/.*work\b"
)
_MOST_FILES = 20_000


@dataclass(frozen=True)
class _Source:
    identity: str
    """A commit or a hash."""
    metadata: Metadata
    files: dict[str, bytes]


class UrlRequirements:
    """Each becomes the only release of its name, so that no index is asked for that name."""

    def __init__(
        self,
        index: Index,
        environment: dict[str, str],
        kept_commits: Mapping[tuple[str, str], str],
    ) -> None:
        """`kept_commits` has the commit to stay at, by repository and branch or tag."""
        self._kept_commits = kept_commits
        self._index = index
        self._environment = environment
        self._build = index.build
        self._names: dict[Url, str] = {}

    def resolve(self, demand: Demand) -> Demand:
        """The same demand, as one on a name."""
        if demand.url is None:
            return demand
        if demand.url not in self._names:
            try:
                self._add(demand, demand.url)
            except InputError as error:
                where = f"{demand.origin}: " if demand.origin else ""
                raise InputError(where + error.message, error.hint) from error
        name = self._names[demand.url]
        for extra in ("", *demand.extras):
            for needed in requirements_of(self._index.offered(name), self._environment, extra):
                if needed.url not in self._names and needed.name not in self._index.url_sources:
                    self.resolve(needed)
        return replace(demand, name=name, url=None, specifier=SpecifierSet())

    def _add(self, demand: Demand, url: Url) -> None:
        typed, _, fragment = url.typed.partition("#")
        given = {key: values[0] for key, values in parse_qs(fragment).items()}
        direct = UrlSource("archive", Url(typed).for_lock, editable=demand.editable)
        direct = replace(direct, subdirectory=given.get("subdirectory", "").strip("/"))
        self._index.transport.know(Url(typed))
        file = None
        if git := _GIT.fullmatch(typed):
            direct = replace(direct, kind="vcs", url=Url(git[1]).for_lock, ref=git[2] or "")
            source = self._repository(Url(git[1]), direct)
            direct = replace(direct, commit=source.identity)
        elif re.match(r"(git|hg|svn|bzr)\+|git@", typed):
            raise InputError(
                f"{url} cannot be locked", "use git+https://, git+ssh:// or an archive"
            )
        elif (path := _path(typed, demand)) and path.is_dir():
            direct = replace(direct, kind="directory", url=_as_typed(typed, path))
            source = self._folder(path / direct.subdirectory)
        else:
            address = path.absolute().as_uri() if path else Url(typed).address
            name = unquote(urlsplit(address).path.rpartition("/")[2])
            file = File(name, self._index.transport.masked(address), given.get("sha256", ""))
            direct = replace(direct, url=_as_typed(typed, path) if path else direct.url)
            source = self._archive(file, direct)
            direct = replace(direct, sha256=source.identity or file.sha256)
        name, metadata = self._checked(demand, source.metadata)
        if name in self._index.url_sources and self._index.url_sources[name] != direct:
            raise InputError(f"{name} is asked for from two places", "keep one of them")
        self._names[url] = name
        self._index.offer(name, direct, metadata, source.files, file)

    def _checked(self, demand: Demand, metadata: Metadata) -> tuple[str, Metadata]:
        name = canonicalize_name(metadata.name or demand.name)
        if metadata.remark == UNREADABLE or not name:
            hint = "pass --allow-build to run its build code"
            raise InputError(f"only a build would tell what {demand} needs", hint)
        if demand.name not in ("", name):
            raise InputError(f"{demand.url} holds {name}, not {demand.name}")
        try:
            return name, replace(metadata, version=str(Version(metadata.version)))
        except InvalidVersion:
            remark = "its version is not known without a build, so no bound or rule was applied"
            return name, replace(metadata, version=str(UNKNOWN_VERSION), remark=remark)

    def _repository(self, repository: Url, direct: UrlSource) -> _Source:
        cache, offline = Cache("commits"), self._index.transport.offline
        ref = self._kept_commits.get((direct.url, direct.ref)) or expand_variables(direct.ref)

        def key(name: str) -> str:
            return f"{repository.address} {name} {direct.subdirectory} {bool(self._build)}"

        if (COMMIT.fullmatch(ref) or offline) and (kept := cache.get(key(ref), _Source)):
            return kept
        commit, tar = fetch_commit(self._index.transport, repository, ref)
        source = self._unpack(commit, tar, File("commit.tar", repository.address), direct)
        for name in {ref, commit}:
            cache.put(key(name), source)
        return source

    def _archive(self, file: File, direct: UrlSource) -> _Source:
        if file.is_wheel:
            return _Source("", self._index.metadata(file), {})
        cache, key = Cache("archives"), f"{file.key} {direct.subdirectory} {bool(self._build)}"
        # With no hash, an address such as that of a branch may hold anything tomorrow.
        if (file.sha256 or self._index.transport.offline) and (kept := cache.get(key, _Source)):
            return kept
        data = self._index.download(file)
        cache.put(key, source := self._unpack(hashlib.sha256(data).hexdigest(), data, file, direct))
        return source

    def _unpack(self, identity: str, data: bytes, file: File, direct: UrlSource) -> _Source:
        below = f"{direct.subdirectory}/".lstrip("/")

        def wanted(path: str) -> bool:
            return path.startswith(below) and bool(SOURCE_FILES.fullmatch(path[len(below) :]))

        with self._index.reading(file):
            files = {x[len(below) :]: y for x, y in archive_files(data, file.filename, wanted)}
            metadata = tree_metadata(files)
            if self._build and _needs_build(metadata):
                with unpacked(data, file.filename) as folder:
                    metadata = self._build(folder / below)
        return _Source(identity, metadata, files)

    def _folder(self, folder: Path) -> _Source:
        files = dict(_folder_files(folder))
        if files.keys().isdisjoint(("pyproject.toml", "setup.py", "setup.cfg")):
            raise InputError(f"{shown(folder)} has no pyproject.toml or setup.py")
        metadata = tree_metadata(files)
        return _Source(
            "", self._build(folder) if self._build and _needs_build(metadata) else metadata, files
        )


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
        if not git or not COMMIT.fullmatch(git[2] or ""):
            continue
        repository, commit = git.groups()
        prefix = f"{repository}@"
        for entry in [prefix] if refs is None else refs:
            if entry.startswith(prefix):
                commits[repository, entry.removeprefix(prefix)] = commit
    return commits


def _needs_build(metadata: Metadata) -> bool:
    return metadata.remark == UNREADABLE or not (metadata.name and metadata.version)


def _path(typed: str, demand: Demand) -> Path | None:
    """As for pip, a path starts from the current folder. Failing that, it starts from its file."""
    text = expand_variables(typed)
    if re.match(r"(?!file:)[a-z][a-z0-9+]+://", text):
        return None
    path = local_path(text) if text.startswith("file:") else Path(os.path.expanduser(text))
    for place in (path, demand.origin.path.parent / path if demand.origin else path):
        if place.exists():
            return place
    hint = ""
    if _CONDA_BUILD.search(path.as_posix()):
        hint = "conda's packages leave such paths in `pip freeze`; use `pip list --format=freeze`"
    raise InputError(f"{Url(typed)} does not exist", hint)


def _as_typed(typed: str, path: Path) -> str:
    if typed.startswith("file://") or "${" in typed:
        return typed
    text = shown(Path(os.path.normpath(path)))
    return text if re.match(r"[./]|\w:", text) else f"./{text}"


def _folder_files(root: Path) -> Iterator[tuple[str, bytes]]:
    """What declares the project, and its packages. An egg-info may be stale, and is left out."""
    count = 0
    for folder, folders, names in os.walk(root):
        here = Path(folder)
        folders[:] = sorted(
            x
            for x in folders
            if x in ("src", "requirements") or os.path.exists(here / x / "__init__.py")
        )
        for name in sorted(names):
            path = (here / name).relative_to(root).as_posix()
            if SOURCE_FILES.fullmatch(path) and (here / name).is_file() and count < _MOST_FILES:
                count += 1
                yield path, read_bytes(here / name)
