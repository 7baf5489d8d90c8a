"""What an index lists for one package."""

import re
from collections.abc import Iterable, Sequence

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

_SDIST_SUFFIX = re.compile(r"\.(tar\.gz|zip|tar\.bz2|tgz|tar\.xz)$", re.I)
# A name, a version, perhaps a build number, and three tags.
_WHEEL_NAME_PARTS = (5, 6)


class File(msgspec.Struct, frozen=True, array_like=True):
    """One wheel or sdist, as an index lists it."""

    filename: str
    url: str
    sha256: str = ""
    requires_python: str = ""
    uploaded: str = ""
    """In ISO 8601 and UTC, so that texts compare as times do; empty where it is not given."""
    yanked: bool = False
    metadata: str | None = None
    """The hash of the `.metadata` file, or "" if it has none; None if there is no such file."""

    @property
    def is_wheel(self) -> bool:
        """Whether its name is that of a wheel."""
        return self.filename.endswith(".whl")

    @property
    def is_archive(self) -> bool:
        """Whether its name is that of a wheel or an sdist."""
        return self.is_wheel or bool(_SDIST_SUFFIX.search(self.filename))

    @property
    def key(self) -> str:
        """A text that identifies the content, for caches."""
        return f"{self.filename} {self.sha256 or self.url}"

    @property
    def is_stable(self) -> bool:
        """Whether the key can be trusted: a local file with no listed hash may be replaced."""
        return bool(self.sha256) or not self.url.startswith("file:")


class Listing(msgspec.Struct, frozen=True, array_like=True):
    """A package's releases, oldest first, in lists of equal length.

    Their files stay encoded until asked for: few ever are.
    """

    versions: list[str] = []
    uploaded: list[str] = []
    """When each release's first file appeared."""
    packed: list[msgspec.Raw] = []
    """Each release's files, encoded."""

    def files(self, position: int) -> list[File]:
        """Return the files of one release."""
        return _FILES.decode(self.packed[position])

    def all_files(self) -> Iterable[File]:
        """Return the files of every release."""
        return (file for position in range(len(self.packed)) for file in self.files(position))


_FILES = msgspec.msgpack.Decoder(list[File])


def make_listing(name: str, files: Iterable[File]) -> Listing:
    """Group a package's files by release, leaving out those that no installer would take."""
    by_stem: dict[str, list[File]] = {}
    for file in files:
        by_stem.setdefault(_stem(file), []).append(file)
    releases: dict[Version, list[File]] = {}
    for stem, group in by_stem.items():
        if version := _version(name, stem):
            releases.setdefault(version, []).extend(group)
    versions = sorted(releases)
    return Listing(
        [str(version) for version in versions],
        [_first_upload(releases[version]) for version in versions],
        [msgspec.Raw(msgspec.msgpack.encode(releases[version])) for version in versions],
    )


def _stem(file: File) -> str:
    """Return the `name-version` part of a file's name; "" if the name is unusable."""
    if "/" in file.filename or "\\" in file.filename or not file.filename.isprintable():
        return ""
    if file.is_wheel:
        # `parse_wheel_filename` would take several times as long as all the rest of a listing,
        # and it refuses some published wheels whose metadata is still of use (tag `py36+`).
        parts = file.filename.split("-")
        return f"{parts[0]}-{parts[1]}" if len(parts) in _WHEEL_NAME_PARTS else ""
    suffix = _SDIST_SUFFIX.search(file.filename)
    return file.filename[: suffix.start()] if suffix else ""


def _version(name: str, stem: str) -> Version | None:
    """Return the version in a stem, if the stem is that of this package.

    The name of an old sdist may have dashes of its own, so each dash is tried.
    """
    for dash in re.finditer("-", stem):
        if canonicalize_name(stem[: dash.start()]) == name:
            try:
                return Version(stem[dash.end() :])
            except InvalidVersion:
                break
    return None


def _first_upload(files: Sequence[File]) -> str:
    return min((file.uploaded for file in files if file.uploaded), default="")
