"""`resolve-env rules`. Each action loads its own code, since most of them need little."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from resolve_env.cli import console, status
from resolve_env.cli.arguments import Invocation
from resolve_env.config.load import Config, load_config
from resolve_env.model.results import NoSolutionError
from resolve_env.model.rule import Rule
from resolve_env.report import rules as render
from resolve_env.report.findings import SCHEMA
from resolve_env.system.files import shown
from resolve_env.system.shell import shell_text
from resolve_env.system.text import count, one_line


def run(invocation: Invocation) -> int:
    """Run one of the actions."""
    actions = {
        "rules list": _list,
        "rules show": _show,
        "rules matrix": _matrix,
        "rules export": _export,
        "rules new": _new,
        "rules lint": _lint,
        "rules probe": _probe,
        "rules mine": _mine,
        "rules replay": _find_by_running,
        "rules canary": _find_by_running,
        "rules modules": _modules,
        "rules hardware": _hardware,
    }
    flags = invocation.flags
    if folders := invocation.operands.get("folders"):
        flags = {**flags, "rules": [*flags.get("rules", ()), *folders]}
    return actions[invocation.command](invocation, load_config(invocation.command, flags))


def _list(invocation: Invocation, config: Config) -> int:
    rules = sorted(config.rule_set.rules, key=lambda rule: rule.id)
    if wanted := set(map(canonicalize_name, invocation.operands.get("packages", ()))):
        rules = [rule for rule in rules if not wanted.isdisjoint(rule.packages)]
    if config.settings.format == "json":
        _print_json(rules)
    else:
        console.print_result(render.list_lines(rules, console.stdout_pen()))
        console.print_messages([console.stderr_pen().paint(count(len(rules), "rule"), "dim")])
    return status.CLEAN


def _show(invocation: Invocation, config: Config) -> int:
    rule = config.rule_set.get(invocation.operands["id"])
    if config.settings.format == "json":
        _print_json([rule])
    else:
        console.print_result(render.rule_lines(rule, console.stdout_pen()))
    return status.CLEAN


def _matrix(invocation: Invocation, config: Config) -> int:
    from resolve_env.authoring.matrix import matrix

    with console.progress() as progress:
        grid = matrix(invocation.operands["first"], invocation.operands["second"], config, progress)
    console.print_result(render.grid_lines(grid, console.stdout_pen()))
    return status.CLEAN


def _export(invocation: Invocation, config: Config) -> int:
    from resolve_env.commands.export import export
    from resolve_env.report.locking import no_solution_lines

    try:
        with console.progress() as progress:
            exported = export(invocation.flags, progress)
    except NoSolutionError as error:
        console.print_messages(no_solution_lines(error, console.stderr_pen()))
        return status.FINDINGS
    if not exported.written:
        sys.stdout.write(exported.text)
    for name in exported.added:
        console.notice(f"a constraint cannot add a package: add {name} to your requirements")
    for finding in exported.findings:
        console.notice(f"no constraint avoids this: {finding.summary} [{finding.id}]")
    return status.CLEAN


def _new(invocation: Invocation, config: Config) -> int:
    from resolve_env.authoring.new import write_template

    folder = _folder_to_write_in(config)
    path = write_template(invocation.operands["id"], invocation.operands.get("ranges", ()), folder)
    console.print_result([one_line(shown(path))])
    lint_it = shell_text(["resolve-env", "rules", "lint", shown(folder)])
    console.notice(f"fill it in, then run: {lint_it}")
    return status.CLEAN


def _lint(invocation: Invocation, config: Config) -> int:
    from resolve_env.authoring.lint import lint

    rules = config.rule_set.rules
    problems = lint(rules, config.knowledge)
    console.print_result(map(one_line, problems))
    total = f"{count(len(rules), 'rule')}, {count(len(problems), 'problem')}"
    console.print_messages([console.stderr_pen().paint(total, "error" if problems else "good")])
    return status.FINDINGS if problems else status.CLEAN


def _probe(invocation: Invocation, config: Config) -> int:
    from resolve_env.authoring.probe import probe_rules

    pen = console.stdout_pen()
    counts: Counter[str] = Counter()
    for outcome in probe_rules(invocation.operands.get("ids", ()), config):
        counts[outcome.status] += 1
        lines = render.probed_lines(
            outcome.rule, outcome.status, outcome.detail, outcome.output, pen
        )
        console.print_result(lines)
    tally = ", ".join(f"{number} {word}" for word, number in counts.items())
    console.print_messages([tally or "no probes"])
    if counts["unproven"]:
        return status.FINDINGS
    return status.INCOMPLETE if counts["skipped"] else status.CLEAN


def _mine(invocation: Invocation, config: Config) -> int:
    from resolve_env.authoring.mine import mine

    written = 0
    for path in mine(invocation.operands.get("packages", ()), config, _folder_to_write_in(config)):
        console.print_result([one_line(shown(path))])
        written += 1
    console.notice(f"{count(written, 'new rule')}; `resolve-env rules probe` confirms them")
    return status.CLEAN


def _find_by_running(invocation: Invocation, config: Config) -> int:
    from resolve_env.commands.find_rules import canary, replay_all

    find = canary if invocation.command == "rules canary" else replay_all
    packages = invocation.operands.get("packages", ())
    proposed = unsettled = 0
    for result in find(packages, config, _folder_to_write_in(config), _announce):
        place = f"{shown(result.path)}: " if result.path else ""
        console.print_result([one_line(place + result.text)])
        proposed += result.path is not None
        unsettled += result.path is None
    console.print_messages([f"{count(proposed, 'file')} proposed, {unsettled} not settled"])
    if proposed:
        return status.FINDINGS
    return status.INCOMPLETE if unsettled else status.CLEAN


def _announce(line: str) -> None:
    console.print_messages([one_line(line)])


def _modules(invocation: Invocation, config: Config) -> int:
    from resolve_env.authoring.modules import modules_table

    with console.progress() as progress:
        text, left_out = modules_table(invocation.operands.get("packages", ()), config, progress)
    sys.stdout.write(text)
    if left_out:
        console.notice(f"no wheel gives a module of its own for {', '.join(left_out)}")
    return status.CLEAN


def _hardware(invocation: Invocation, config: Config) -> int:
    from resolve_env.authoring.cuda_wheels import cuda_wheels_table

    with console.progress() as progress:
        text = cuda_wheels_table(invocation.operands.get("packages", ()), config, progress)
    sys.stdout.write(text)
    return status.CLEAN


def _folder_to_write_in(config: Config) -> Path:
    """Return --into, or else the first rules folder of the strongest place that names any."""
    if config.settings.into:
        return config.settings.into
    layers = config.layers_with("rules")
    named = layers[-1].paths("rules") if layers else ()
    return named[0] if named else Path("rules")


def _print_json(rules: Sequence[Rule]) -> None:
    console.print_json({"schema": SCHEMA, "rules": [render.rule_json(rule) for rule in rules]})
