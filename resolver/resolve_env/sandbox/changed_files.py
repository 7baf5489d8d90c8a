"""Noticing which of the project's files a command writes or removes."""

import os
from contextlib import suppress
from pathlib import Path

_MOST_FILES = 200_000
_NOT_WATCHED = {".git", "__pycache__", "node_modules"}
# A folder that holds one of these is an environment or a cache.
_MARKS_OF_NOT_WATCHED = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


class FolderWatch:
    """Remembers the files below a folder as they are now."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before = _stamps(folder)

    def changed(self) -> list[str]:
        """Return the files that have been made, changed or removed since."""
        now = _stamps(self._folder)
        paths = sorted(now.keys() | self._before.keys())
        return [path for path in paths if now.get(path) != self._before.get(path)]


def _stamps(root: Path) -> dict[str, tuple[int, int]]:
    """Return the time and the size of each file, as far as there are not too many."""
    stamps: dict[str, tuple[int, int]] = {}
    for folder, subfolders, names in os.walk(root):
        is_apart = folder != str(root) and _MARKS_OF_NOT_WATCHED.intersection(subfolders + names)
        if is_apart or len(stamps) > _MOST_FILES:
            subfolders.clear()
            continue
        subfolders[:] = sorted(set(subfolders) - _NOT_WATCHED)
        for name in names:
            path = os.path.join(folder, name)
            with suppress(OSError):
                status = os.lstat(path)
                stamps[os.path.relpath(path, root)] = status.st_mtime_ns, status.st_size
    return stamps
