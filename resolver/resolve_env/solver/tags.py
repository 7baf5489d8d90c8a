"""The wheel tags that a target can install, best first."""

from collections.abc import Iterator

from packaging import tags
from packaging.version import Version

from resolve_env.model.target import Platform

# The older names of some manylinux tags, by the minor version of glibc (PEP 600).
_MANYLINUX_ALIASES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_OLDEST_GLIBC_MINOR = min(_MANYLINUX_ALIASES)
_WINDOWS_PLATFORMS = {"x86_64": "win_amd64", "aarch64": "win_arm64", "i686": "win32"}


class TagRanks:
    """Tells whether a wheel fits one Python and platform, and how well."""

    def __init__(self, python: Version, platform: Platform, free_threaded: bool) -> None:
        version = python.release[:2]
        interpreter = f"cp{python.major}{python.minor}"
        abi = interpreter + _abi_flag(version, free_threaded)
        platforms = list(_platform_tags(platform))
        best_first = (
            *tags.cpython_tags(version, [abi], platforms),
            *tags.compatible_tags(version, interpreter, platforms),
        )
        # Filled from the worst, so that a tag that comes twice keeps its better rank.
        self._tag_ranks = {tag: rank for rank, tag in reversed(list(enumerate(best_first)))}
        self._platforms = {*platforms, "any"}
        self._tag_set_ranks: dict[str, int | None] = {}

    def rank(self, wheel: str) -> int | None:
        """Return the rank of a wheel's file name. Lower is better; None if it does not fit."""
        # Many wheels share these last three parts, so each set is parsed once.
        # `parse_wheel_filename` would parse every name anew, at many times the cost.
        tag_set = "-".join(wheel.removesuffix(".whl").split("-")[-3:])
        if tag_set not in self._tag_set_ranks:
            self._tag_set_ranks[tag_set] = self._best_rank(tag_set)
        return self._tag_set_ranks[tag_set]

    def _best_rank(self, tag_set: str) -> int | None:
        # Most wheels are for another system, which shows without parsing.
        if self._platforms.isdisjoint(tag_set.rpartition("-")[2].lower().split(".")):
            return None
        try:
            offered = tags.parse_tag(tag_set)
        except ValueError:
            return None
        ranks = (self._tag_ranks[tag] for tag in offered if tag in self._tag_ranks)
        return min(ranks, default=None)


def _abi_flag(version: tuple[int, ...], free_threaded: bool) -> str:
    if free_threaded:
        return "t"
    # Before 3.8, the usual build was marked as using pymalloc.
    return "m" if version < (3, 8) else ""


def _platform_tags(platform: Platform) -> Iterator[str]:
    """Yield a platform's tags, best first.

    packaging builds the Linux ladders (PEP 600, PEP 656) only for the machine it runs on.
    """
    machine = platform.machine
    major, newest_minor = platform.release or (0, 0)
    if platform.system == "windows":
        yield _WINDOWS_PLATFORMS.get(machine, f"win_{machine}")
        return
    if platform.system == "macos":
        yield from tags.mac_platforms((major, newest_minor), machine.replace("aarch64", "arm64"))
        return
    is_musl = platform.libc == "musl"
    family = "musllinux" if is_musl else "manylinux"
    oldest_minor = 0 if is_musl else _OLDEST_GLIBC_MINOR
    for minor in reversed(range(oldest_minor, newest_minor + 1)):
        yield f"{family}_{major}_{minor}_{machine}"
        if platform.libc == "glibc" and minor in _MANYLINUX_ALIASES:
            yield f"{_MANYLINUX_ALIASES[minor]}_{machine}"
    yield f"linux_{machine}"
