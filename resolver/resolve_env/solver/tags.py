"""The wheel tags that a target can install, best first."""

from collections.abc import Iterator

from packaging import tags
from packaging.version import Version

from resolve_env.model.target import Platform

_LEGACY = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_WINDOWS = {"x86_64": "win_amd64", "aarch64": "win_arm64", "i686": "win32"}


class TagRanks:
    def __init__(self, python: Version, platform: Platform, free_threaded: bool) -> None:
        version, platforms = python.release[:2], list(_platforms(platform))
        interpreter = f"cp{python.major}{python.minor}"
        abi = interpreter + ("t" if free_threaded else "m" if version < (3, 8) else "")
        supported = (
            *tags.cpython_tags(version, [abi], platforms),
            *tags.compatible_tags(version, interpreter, platforms),
        )
        self._ranks = {tag: rank for rank, tag in reversed(list(enumerate(supported)))}
        self._known: dict[str, int | None] = {}

    def rank(self, wheel: str) -> int | None:
        """Lower is better; None if the wheel does not fit."""
        text = "-".join(wheel.removesuffix(".whl").split("-")[-3:])
        if text not in self._known:
            try:
                found = (self._ranks.get(tag) for tag in tags.parse_tag(text))
                self._known[text] = min((x for x in found if x is not None), default=None)
            except ValueError:
                self._known[text] = None
        return self._known[text]


def _platforms(platform: Platform) -> Iterator[str]:
    """packaging builds the Linux ladders (PEP 600, PEP 656) only for the machine it runs on."""
    machine = platform.machine
    major, newest = platform.release or (0, 0)
    if platform.system == "windows":
        yield _WINDOWS.get(machine, f"win_{machine}")
        return
    if platform.system == "macos":
        yield from tags.mac_platforms((major, newest), machine.replace("aarch64", "arm64"))
        return
    for minor in range(newest, -1 if platform.libc == "musl" else 4, -1):
        yield f"{'musl' if platform.libc == 'musl' else 'many'}linux_{major}_{minor}_{machine}"
        if platform.libc == "glibc" and minor in _LEGACY:
            yield f"{_LEGACY[minor]}_{machine}"
    yield f"linux_{machine}"
