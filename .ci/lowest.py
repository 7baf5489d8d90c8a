"""Print each of the project's dependencies, pinned to the lowest release that it allows."""

from pathlib import Path

import tomli

project = tomli.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"]:
    print(requirement.replace(">=", "=="))
