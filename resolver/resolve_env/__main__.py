"""Lets the tool run as `python -m resolve_env`."""

from resolve_env.cli.main import run

run()
