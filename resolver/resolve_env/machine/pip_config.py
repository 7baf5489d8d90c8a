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


@dataclass(frozen=True)
class PipConfig:
    values: dict[str, str] = field(repr=False)

    @staticmethod
    def load(prefix: Path | None) -> "PipConfig":
        """In pip's rising order: global, user, site, PIP_CONFIG_FILE, then variables."""
        parser = configparser.RawConfigParser()
        for path in filter(os.path.isfile, _files(prefix)):
            try:
                parser.read_string(read_text(path), str(path))
            except configparser.Error:
                # The parser's own message quotes the line, which may hold a password.
                raise InputError(f"{path} is not a valid pip configuration file") from None
        found = [item for x in ("global", "install") if x in parser for item in parser.items(x)]
        found += [(key[4:], text) for key, text in os.environ.items() if key.startswith("PIP_")]
        return PipConfig({_key(key): text for key, text in found if text})

    @property
    def index_url(self) -> Url:
        if address := self.values.get("index-url"):
            return Url(address)
        # pip has no public way to ask for its default, and we keep no copy of it.
        from pip._internal.models.index import PyPI

        return Url(PyPI.simple_url)

    @property
    def not_used(self) -> list[str]:
        """Settings that would make a lock depend on the machine that wrote it."""
        return [key for key in _NOT_USED if key in self.values]


def _key(text: str) -> str:
    return text.lower().replace("_", "-").removeprefix("--")


def _files(prefix: Path | None) -> list[Path]:
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    windows = sys.platform == "win32"
    shared = platformdirs.site_config_dir("pip", appauthor=False, multipath=True)
    folders = [*map(Path, shared.split(os.pathsep)), *([] if windows else [Path("/etc")])]
    if not os.path.exists(chosen):
        folders.append(Path.home() / ("pip" if windows else ".pip"))
        folders += [Path.home() / ".config/pip"] if sys.platform == "darwin" else []
        folders.append(platformdirs.user_config_path("pip", appauthor=False, roaming=True))
    folders += [prefix] if prefix else []
    name = "pip.ini" if windows else "pip.conf"
    return [*(folder / name for folder in folders), *([Path(chosen)] if chosen else [])]
