"""Writing the table of the names that a package makes while it runs, by asking its releases.

Usage: python -m resolve_env.authoring.made_names MODULE,... PYTHON... > made-names/PACKAGE.toml
Give environments that have the first and the last patch release of every minor version.
"""

import sys
from collections.abc import Sequence

from resolve_env.authoring.name_tables import all_names, table_of_names

_HEADER = """\
# The names that only some releases have, as those releases list them. To write this again:
# python -m resolve_env.authoring.made_names {modules} PYTHON...

"""


def made_names_table(modules: Sequence[str], pythons: Sequence[str]) -> str:
    """Return the text of the table for some modules of one package."""
    package = modules[0].partition(".")[0]
    table = table_of_names(pythons, all_names(pythons, modules, package), package)
    return _HEADER.format(modules=",".join(modules)) + table


if __name__ == "__main__":
    sys.stdout.write(made_names_table(sys.argv[1].split(","), sys.argv[2:]))
