"""The project's source as a judge of rules, as the options set it up."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from resolve_env.config.load import Config
from resolve_env.model.rule import Rule
from resolve_env.relevance.judge import Relevance, can_be_lowered, can_be_raised


def open_to_the_source(config: Config, rules: Iterable[Rule]) -> list[Rule]:
    """Return the rules whose severity the source could change. Declared uses outrank it."""
    return [
        rule
        for rule in rules
        if not (config.settings.uses and rule.uses)
        if can_be_raised(rule) or can_be_lowered(rule, config.knowledge)
    ]


def relevance_for(config: Config, rules: Iterable[Rule], inputs: Sequence[Path]) -> Relevance:
    """Read the source that is named, or else that beside the inputs, for these rules."""
    undecided = open_to_the_source(config, rules)
    return Relevance(undecided, config.knowledge, config.settings.source, inputs)
