"""The public names, keywords and flags of the installed resolve-env, as plain data."""

import argparse
import dataclasses
import inspect

import resolve_env
from resolve_env.cli.arguments import build_parser


def describe():
    commands = dict(_commands(build_parser(), "resolve-env"))
    names = {name: _describe_name(getattr(resolve_env, name)) for name in resolve_env.__all__}
    flags = {flag for arguments in commands.values() for flag in arguments if flag[:2] == "--"}
    candidates = sorted(flag[2:].replace("-", "_") for flag in flags)
    keywords = {
        name: [keyword for keyword in candidates if _accepts(getattr(resolve_env, name), keyword)]
        for name in ("lock", "check", "audit", "diagnose")
    }
    return {"names": names, "keywords": keywords, "commands": commands}


def _describe_name(value):
    parameters = inspect.signature(value).parameters.values()
    described = {"parameters": [_describe_parameter(parameter) for parameter in parameters]}
    if inspect.isclass(value):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        members = [name for name in vars(value) if not name.startswith("_")]
        described["members"] = sorted({*members, *(field.name for field in fields)})
        described["bases"] = [base.__name__ for base in value.__mro__[1:]]
    return described


def _describe_parameter(parameter):
    default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
    return f"{parameter.kind.description} {parameter.name}{default}"


def _accepts(function, keyword):
    """The first argument is bad input, so no call gets as far as doing any work."""
    first = "" if function is resolve_env.diagnose else "no/such/file.in"
    try:
        function(first, **{keyword: None})
    except TypeError:
        return False
    except resolve_env.InputError:
        return True
    raise AssertionError(f"{function.__name__} accepted {first!r}")


def _commands(parser, command):
    arguments = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _commands(inner, f"{command} {name}")
            continue
        shape = {
            "values": str(1 if action.nargs is None else action.nargs),
            "repeats": isinstance(action, argparse._AppendAction),
            "choices": sorted(action.choices or ()),
        }
        for name in action.option_strings or [action.metavar or action.dest]:
            arguments[name] = shape
    yield command, arguments
