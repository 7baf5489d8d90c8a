"""The few things that are taken from this machine's pip settings."""

import configparser
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from resolve_env.model.url import Url
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_text

_NOT_USED = ("extra-index-url", "find-links", "constraint")
# Each overrules the one before.
_SECTIONS = ("global", "install")


@dataclass(frozen=True)
class PipConfig:
    """The settings with which `pip install` would run."""

    values: dict[str, str] = field(repr=False)
    """By the names of pip's flags, without the leading dashes. They may hold passwords."""

    @staticmethod
    def load(prefix: Path | None) -> "PipConfig":
        """Read the settings, with those of the environment at `prefix` if there is one.

        As in pip, later ones win: global, user, site, PIP_CONFIG_FILE, then variables.
        """
        parser = configparser.RawConfigParser()
        for path in filter(os.path.isfile, _config_files(prefix)):
            try:
                parser.read_string(read_text(path), str(path))
            except configparser.Error:
                # The parser's own message quotes the line, which may hold a password.
                raise InputError(f"{path} is not a valid pip configuration file") from None
        settings = []
        for section in _SECTIONS:
            if section in parser:
                settings += parser.items(section)
        for name, value in os.environ.items():
            if name.startswith("PIP_"):
                settings.append((name.removeprefix("PIP_"), value))
        return PipConfig({_normal_key(key): value for key, value in settings if value})

    @property
    def index_url(self) -> Url:
        """The index that pip would use."""
        if address := self.values.get("index-url"):
            return Url(address)
        # pip has no public way to ask for its default, and we keep no copy of it.
        from pip._internal.models.index import PyPI

        return Url(PyPI.simple_url)

    @property
    def unused_settings(self) -> list[str]:
        """The settings that are passed over, since a lock would then depend on its machine."""
        return [key for key in _NOT_USED if key in self.values]


def _normal_key(text: str) -> str:
    return text.lower().replace("_", "-").removeprefix("--")


def _config_files(prefix: Path | None) -> list[Path]:
    """Return the places where pip looks for its settings, the weakest first."""
    named_file = os.environ.get("PIP_CONFIG_FILE", "")
    if named_file == os.devnull:
        return []
    folders = _global_folders()
    if not os.path.exists(named_file):
        folders += _user_folders()
    if prefix:
        folders.append(prefix)
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    files = [folder / name for folder in folders]
    if named_file:
        files.append(Path(named_file))
    return files


def _global_folders() -> list[Path]:
    joined = platformdirs.site_config_dir("pip", appauthor=False, multipath=True)
    folders = [Path(folder) for folder in joined.split(os.pathsep)]
    if sys.platform != "win32":
        folders.append(Path("/etc"))
    return folders


def _user_folders() -> list[Path]:
    legacy_name = "pip" if sys.platform == "win32" else ".pip"
    folders = [Path.home() / legacy_name]
    if sys.platform == "darwin":
        folders.append(Path.home() / ".config/pip")
    folders.append(platformdirs.user_config_path("pip", appauthor=False, roaming=True))
    return folders
