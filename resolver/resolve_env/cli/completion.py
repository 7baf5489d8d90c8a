"""`resolve-env completion`: a script for the shell, made from the parser itself."""

import argparse
from collections.abc import Iterator
from typing import Any

from resolve_env.cli.arguments import build_parser

_BASH = """\
_resolve_env() {{
    local words current=${{COMP_WORDS[COMP_CWORD]}}
    case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{cases}
    esac
    [[ $current == -* ]] && words=${{words#*|}} || words=${{words%|*}}
    COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _resolve_env resolve-env"""


def run(given: dict[str, Any]) -> int:
    levels = {path: words for path, *words in _levels(build_parser(), "")}
    if given["shell"] == "fish":
        print("\n".join(_fish(levels)))
        return 0
    lock_flags = " ".join(levels["lock"][1])
    cases = []
    for path, (commands, flags) in levels.items():
        words = f"{' '.join(commands)}|{' '.join(flags) if path else lock_flags}"
        cases.append(f'        "{path} "{"" if commands else "*"}) words="{words}" ;;')
    if given["shell"] == "zsh":
        print("autoload -U +X bashcompinit && bashcompinit")
    print(_BASH.format(cases="\n".join([*cases, f'        *) words="|{lock_flags}" ;;'])))
    return 0


def _levels(
    parser: argparse.ArgumentParser, path: str
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each command, with its subcommands and its long flags."""
    groups = (x.choices for x in parser._actions if isinstance(x, argparse._SubParsersAction))
    commands = next(groups, {})
    flags = [name for x in parser._actions for name in x.option_strings if name.startswith("--")]
    yield path, list(commands), flags
    for name, inner in commands.items():
        yield from _levels(inner, f"{path} {name}".strip())


def _fish(levels: dict[str, list[list[str]]]) -> Iterator[str]:
    for path, (commands, flags) in levels.items():
        seen = (
            f"__fish_seen_subcommand_from {path.split()[-1]}" if path else "__fish_use_subcommand"
        )
        start = f"complete -c resolve-env -n '{seen}'"
        yield from [f"{start} -a '{' '.join(commands)}'"] if commands else ()
        yield start + "".join(f" -l {flag[2:]}" for flag in (flags if path else levels["lock"][1]))
