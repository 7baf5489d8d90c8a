"""Binding a call's arguments to a signature, as Python does."""

from typing import NamedTuple

from resolve_env.link.interpreter.values import Arguments
from resolve_env.link.miss import Mismatch
from resolve_env.link.summary.code import Signature


class Refusal(NamedTuple):
    """Why a signature does not take a call."""

    mismatch: Mismatch
    name: str
    """The keyword or the parameter at fault; empty if there are too many positional arguments."""


def refusals(signature: Signature, arguments: Arguments) -> list[Refusal]:
    """Return each unknown keyword, or else the first other reason for which a call must fail."""
    unknown = [name for name in arguments.keywords if name not in signature.named]
    if unknown and not signature.takes_any:
        return [Refusal("keyword", name) for name in unknown]
    if len(arguments.positional) > len(signature.positional) and not signature.takes_more:
        return [Refusal("surplus", "")]
    filled = signature.positional[: len(arguments.positional)]
    for name in arguments.keywords:
        if name in filled and name in signature.named:
            return [Refusal("repeated", name)]
    if arguments.more_positional or arguments.more_keywords:
        return []
    given = {*filled, *(name for name in arguments.keywords if name in signature.named)}
    for name in (*signature.positional, *signature.named):
        if name not in given and name not in signature.defaults:
            return [Refusal("missing", name)]
    return []
