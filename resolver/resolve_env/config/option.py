"""How an option is declared. The declarations themselves are in schema.py."""

from collections.abc import Callable, Mapping
from enum import Flag, auto

import msgspec


class Place(Flag):
    """Where an option may be set, besides the command line and the API."""

    NOWHERE = 0
    PIP_TOOLS = auto()
    """`[tool.pip-tools]`, under the same name."""
    SETTINGS = auto()
    """resolve-env.toml, or `[tool.resolve-env]`."""
    RECORD = auto()
    """A lock's header. It is written there when a flag, a keyword or a variable gives it."""
    VARIABLE = auto()
    """RESOLVE_ENV_ and its name."""


class Option(msgspec.Struct, frozen=True):
    """All that there is to say of an option, apart from its name, its type and its default."""

    help: str
    """Empty for a flag that is accepted only so that pip-compile's commands keep working."""
    places: Place = Place.NOWHERE
    commands: tuple[str, ...] = ()
    """The commands that have the flag, and the functions that have the keyword."""
    section: str = ""
    """Its heading in --help."""
    metavar: str = ""
    aliases: tuple[str, ...] = ()
    """Other spellings of the flag."""
    pip_tools_alias: str = ""
    """Another name for it in `[tool.pip-tools]`."""
    in_api: bool = True
    """False for what only printing or asking the user needs."""
    positional: bool = False
    """Whether it is given with no flag before it."""
    negatable: bool = False
    """Whether a switch that is off by default has a --no- form. One that is on always has."""
    bare_value: str = ""
    """What the flag means with no value after it, if it may stand alone."""
    choices: tuple[str, ...] = ()
    """What the flag accepts, where that is less than its type allows."""
    is_url: bool = False
    """Whether it may hold a secret, which must be kept out of a lock's header."""
    splits: bool = False
    """Whether each text may hold several items, parted by commas or spaces."""
    accumulates: bool = False
    """Whether every place adds to it. Otherwise the strongest place wins."""
    needs_asking_in: tuple[str, ...] = ()
    """The commands in which no file can turn it on, since a cloned repository could hold it."""
    parse: Callable[[str], object] | None = None
    """Turns each text into its value, and raises ValueError for a bad one."""
    help_in: Mapping[str, str] = {}
    """Another help text, for a command in which it means something narrower."""
    choices_in: Mapping[str, tuple[str, ...]] = {}
    default_in: Mapping[str, object] = {}
