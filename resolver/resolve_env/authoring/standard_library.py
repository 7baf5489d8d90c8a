"""Writing the table of the standard library's names, by asking real Pythons for theirs.

Usage: python -m resolve_env.authoring.standard_library PYTHON... > standard-library.toml
Give the newest patch release of every minor version, since patch releases gain names too.
"""

import json
import subprocess
import sys
import textwrap
from collections.abc import Sequence

import tomlkit

_HEADER = """\
# The names in standard modules that only some Pythons have, as those Pythons list them. To write
# this again: python -m resolve_env.authoring.standard_library PYTHON...

"""
# Modules whose names depend on neither the system nor on how Python was built.
_MODULES = """
    abc argparse array ast asyncio base64 bisect builtins calendar cgi codecs collections
    collections.abc concurrent.futures configparser contextlib contextvars copy csv dataclasses
    datetime decimal dis email.utils enum fractions functools gettext glob gzip heapq html http
    importlib importlib.abc importlib.machinery importlib.metadata importlib.resources
    importlib.util inspect io itertools json keyword logging math numbers operator pathlib pickle
    pkgutil platform pprint queue random re shlex statistics string struct tarfile tempfile textwrap
    threading tokenize traceback types typing unittest unittest.mock urllib.parse urllib.request
    uuid warnings weakref zipfile
"""
# Prints the version, and for each module its names and which of the asked ones it hands out.
# A name that holds a module comes a second time, after a `!`.
_LISTER = """
import importlib, json, sys, warnings
warnings.simplefilter("ignore")
names = {}
for name, asked in json.load(sys.stdin).items():
    try:
        module = importlib.import_module(name)
    except ImportError:
        continue
    found = {each for each in asked if hasattr(module, each)}.union(dir(module))
    names[name] = [each for each in found if not each.startswith("_")]
    # Whether a submodule is an attribute depends on what else has been imported.
    modules = [each for each in found if isinstance(getattr(module, each, 0), type(sys))]
    names[name] += [f"!{each}" for each in modules]
json.dump([sys.version_info[1], names], sys.stdout)
"""

_Listing = dict[int, dict[str, list[str]]]
"""For each minor version of Python, the names in each module."""


def standard_library_table(pythons: Sequence[str]) -> str:
    """Return the text of standard-library.toml."""
    asked: dict[str, list[str]] = {module: [] for module in _MODULES.split()}
    # A module may still hand out a name that it no longer lists, so all are asked for again.
    for names in _listing(pythons, asked).values():
        for module in names:
            asked[module] += names[module]
    # Up to Python 3.9, this one handed out the names of its submodule, and never listed them.
    asked["collections"] += asked["collections.abc"]
    listing = _listing(pythons, asked)
    document = tomlkit.document()
    for module, names_asked in asked.items():
        minors = sorted(minor for minor in listing if module in listing[minor])
        by_range: dict[str, list[str]] = {}
        modules = {each for each in names_asked if each.startswith("!")}
        modules |= {each.removeprefix("!") for each in modules}
        for name in sorted(set(names_asked) - modules):
            having = [minor for minor in minors if name in listing[minor][module]]
            if having and (pythons_having := _as_a_range(having, minors)):
                by_range.setdefault(pythons_having, []).append(name)
        if by_range:
            document[module] = {key: _wrapped(by_range[key]) for key in sorted(by_range)}
    return _HEADER + tomlkit.dumps(document)


def _listing(pythons: Sequence[str], asked: dict[str, list[str]]) -> _Listing:
    question = json.dumps(asked).encode()
    answers = (subprocess.check_output([each, "-Ic", _LISTER], input=question) for each in pythons)
    return dict(map(json.loads, answers))


def _as_a_range(having: list[int], minors: list[int]) -> str:
    """Return the bounds around the Pythons that have a name; "" if the first and the last do."""
    bounds = [f">=3.{having[0]}"] if having[0] != minors[0] else []
    if having[-1] != minors[-1]:
        bounds.append(f"<3.{having[-1] + 1}")
    return ",".join(bounds)


def _wrapped(names: list[str]) -> object:
    text = textwrap.fill(" ".join(names), 96, break_long_words=False)
    return tomlkit.string(text, multiline=True) if len(text) > 72 else text


if __name__ == "__main__":
    sys.stdout.write(standard_library_table(sys.argv[1:]))
