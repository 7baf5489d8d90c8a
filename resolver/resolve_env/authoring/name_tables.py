"""Which releases have which names in their modules, found by asking real environments."""

import json
import subprocess
import textwrap
from collections.abc import Sequence
from itertools import groupby, pairwise

import tomlkit

# Prints the version of the package, or else of Python, and for each module its names and which of
# the asked ones it hands out. A name that holds one of the package's modules comes a second time,
# after a `!`, since whether that is an attribute depends on what else has been imported.
_LISTER = """
import contextlib, importlib, json, platform, sys, warnings
warnings.simplefilter("ignore")
package, questions = json.load(sys.stdin)
names = {}
for name, asked in questions.items():
    try:
        module = importlib.import_module(name)
    except ImportError:
        continue
    values = {}
    for each in {*asked, *dir(module)}:
        with contextlib.suppress(AttributeError, RuntimeError):
            if not each.startswith("_"):
                values[each] = getattr(module, each)
    modules = [each for each, value in values.items() if isinstance(value, type(sys))]
    own = [each for each in modules if values[each].__name__.startswith(package)]
    names[name] = [*values, *(f"!{each}" for each in own)]
version = importlib.import_module(package).__version__ if package else platform.python_version()
json.dump([[int(part) for part in version.split(".")[:2]], names], sys.stdout)
"""

_Minor = tuple[int, int]
_Names = dict[str, list[str]]
"""The names in each module."""


def all_names(pythons: Sequence[str], modules: Sequence[str], package: str = "") -> _Names:
    """Return the names that the modules list in any of these environments."""
    asked: _Names = {module: [] for module in modules}
    for names in _listing(pythons, asked, package).values():
        for module in names:
            asked[module] += names[module]
    return asked


def table_of_names(pythons: Sequence[str], asked: _Names, package: str = "") -> str:
    """Return TOML with the releases that have each name, unless all do.

    A module may hand out a name that it no longer lists, so every name is asked for everywhere.
    """
    listing = _listing(pythons, asked, package)
    document = tomlkit.document()
    for module, names_asked in asked.items():
        minors = sorted(minor for minor in listing if module in listing[minor])
        by_range: dict[str, list[str]] = {}
        modules = {each for each in names_asked if each.startswith("!")}
        modules |= {each.removeprefix("!") for each in modules}
        for name in sorted(set(names_asked) - modules):
            having = [minor for minor in minors if name in listing[minor][module]]
            if having and having != minors:
                by_range.setdefault(_as_ranges(having, minors), []).append(name)
        if by_range:
            document[module] = {key: _wrapped(by_range[key]) for key in sorted(by_range)}
    return tomlkit.dumps(document)


def _listing(pythons: Sequence[str], asked: _Names, package: str) -> dict[_Minor, _Names]:
    """Return the names in each minor release. One that any of its patch releases has, counts."""
    question = json.dumps([package, asked]).encode()
    listing: dict[_Minor, _Names] = {}
    for python in pythons:
        minor, names = json.loads(subprocess.check_output([python, "-Ic", _LISTER], input=question))
        for module in names:
            listing.setdefault(tuple(minor), {}).setdefault(module, []).extend(names[module])
    return listing


def _as_ranges(having: list[_Minor], minors: list[_Minor]) -> str:
    """Return the bounds around each unbroken run of releases that have a name."""
    following = dict(pairwise(minors))
    ranges = []
    for has_it, group in groupby(minors, key=having.__contains__):
        run = list(group)
        if has_it:
            bounds = [">={}.{}".format(*run[0])] if run[0] != minors[0] else []
            if run[-1] in following:
                bounds.append("<{}.{}".format(*following[run[-1]]))
            ranges.append(",".join(bounds))
    return " or ".join(ranges)


def _wrapped(names: list[str]) -> object:
    text = textwrap.fill(" ".join(names), 96, break_long_words=False)
    return tomlkit.string(text, multiline=True) if len(text) > 72 else text
