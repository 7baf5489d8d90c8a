"""Writing the table of the standard library's names, by asking real Pythons for theirs.

Usage: python -m resolve_env.authoring.standard_library PYTHON... > standard-library.toml
Give the newest patch release of every minor version, since patch releases gain names too.
"""

import sys
from collections.abc import Sequence

from resolve_env.authoring.name_tables import all_names, table_of_names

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


def standard_library_table(pythons: Sequence[str]) -> str:
    """Return the text of standard-library.toml."""
    asked = all_names(pythons, _MODULES.split())
    # Up to Python 3.9, this one handed out the names of its submodule, and never listed them.
    asked["collections"] += asked["collections.abc"]
    return _HEADER + table_of_names(pythons, asked)


if __name__ == "__main__":
    sys.stdout.write(standard_library_table(sys.argv[1:]))
