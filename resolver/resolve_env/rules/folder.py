"""Reading a folder of rules quickly, however many it holds.

Parsing would be most of a hook's time, so a folder is parsed once and cached. Even there each rule
stays encoded until it is wanted.
"""

import os
from functools import cache, cached_property
from pathlib import Path

from msgspec import Raw, Struct, msgpack

from resolve_env.model.rule import Rule
from resolve_env.system.cache import Cache
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

_HERE = os.path.dirname(__file__)
# The code that decides what a file is read as.
_CODE = (os.path.join(_HERE, "parse.py"), os.path.join(_HERE, "..", "model", "rule.py"))
_INSTALL_FOLDERS = ("site-packages", "dist-packages")


class StoredRule(Struct, array_like=True, dict=True):
    """An encoded rule, with what is needed to tell whether it is wanted."""

    ids: tuple[str, ...]
    repeats: str
    packages: tuple[str, ...]
    uses: tuple[str, ...]
    is_advice: bool
    is_withdrawn: bool
    encoded: Raw

    @cached_property
    def rule(self) -> Rule:
        """The rule itself."""
        return msgpack.decode(self.encoded, type=Rule)


def read_folder(folder: Path) -> tuple[StoredRule, ...]:
    """Return the rules of all files below a folder. Raises InputError for a bad one."""
    if not folder.is_dir():
        raise InputError(f"the rules folder {shown(folder)} does not exist")
    return _read(str(folder), _state_of(_rule_files(folder)))


def read_shipped_folder(folder: Path) -> tuple[StoredRule, ...]:
    """Return the built-in rules. Once installed, they change only when they are installed again."""
    package = folder.parent
    if package.parent.name not in _INSTALL_FOLDERS:
        return read_folder(folder)
    return _read(str(folder), _state_of([str(folder), str(package / "__init__.py")]))


def _rule_files(folder: Path) -> list[str]:
    paths = (os.path.join(here, name) for here, _, names in os.walk(folder) for name in names)
    return sorted(path for path in paths if path.endswith(".toml"))


def _state_of(paths: list[str]) -> str:
    """Return a text that changes whenever one of these files does, or the code."""
    states = []
    for path in (*_CODE, *paths):
        status = os.stat(path)
        states.append((path, status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size))
    return repr(states)


@cache
def _read(folder: str, state: str) -> tuple[StoredRule, ...]:
    cache = Cache("rules")
    key = f"stored {folder} {state}"
    rules = cache.get(key, tuple[StoredRule, ...])
    if rules is None:
        from resolve_env.rules.parse import read_rule

        rules = tuple(_stored(read_rule(Path(file))) for file in _rule_files(Path(folder)))
        cache.put(key, rules)
    return rules


def _stored(rule: Rule) -> StoredRule:
    is_advice, is_withdrawn = not rule.when, bool(rule.withdrawn)
    encoded = Raw(msgpack.encode(rule))
    return StoredRule(
        rule.ids, rule.repeats, rule.packages, rule.uses, is_advice, is_withdrawn, encoded
    )
