"""The link check, as the options set it up."""

from collections.abc import Sequence
from pathlib import Path

from resolve_env.config.load import Config
from resolve_env.link.check import LinkCheck
from resolve_env.model.rule import Rule


def link_check_for(
    config: Config, inputs: Sequence[Path] = (), *, served: bool = False
) -> LinkCheck:
    """Return a link check of the source that is named, or else of that beside the inputs."""
    settings = config.settings
    return LinkCheck(config.knowledge, settings.ignore, settings.source, inputs, served=served)


def rules_for_named_source(config: Config) -> tuple[Rule, ...]:
    """Return the rules in force, raised for the uses that the source in --source shows."""
    with link_check_for(config) as link_check:
        return link_check.rules_for_source(config.rules_in_force())
