"""`resolve-env rules`."""

import shlex
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from resolve_env.authoring.lint import lint
from resolve_env.cli import console
from resolve_env.config.load import Options
from resolve_env.model.results import NoSolutionError
from resolve_env.report import rules as render
from resolve_env.report.findings import SCHEMA
from resolve_env.system.files import shown
from resolve_env.system.text import count, one_line


def run(given: dict[str, Any]) -> int:
    actions = (_list, _show, _matrix, _export, _new, _lint, _probe, _mine)
    action = next(x for x in actions if x.__name__ == f"_{given['action']}")
    return action(given, Options(given))


def _list(given: dict[str, Any], options: Options) -> int:
    wanted = set(map(canonicalize_name, given.get("packages", ())))
    rules = [x for x in options.knowledge().rules if not wanted or wanted.intersection(x.packages)]
    rules.sort(key=lambda rule: rule.id)
    if options.text("format") == "json":
        console.out_json({"schema": SCHEMA, "rules": [render.rule_json(rule) for rule in rules]})
    else:
        console.out(partial(render.list_lines, rules))
        console.err(lambda pen: [pen.paint(count(len(rules), "rule"), "dim")])
    return 0


def _show(given: dict[str, Any], options: Options) -> int:
    rule = options.knowledge().get(given["id"])
    if options.text("format") == "json":
        console.out_json({"schema": SCHEMA, "rules": [render.rule_json(rule)]})
    else:
        console.out(partial(render.rule_lines, rule))
    return 0


def _matrix(given: dict[str, Any], options: Options) -> int:
    from resolve_env.authoring.matrix import matrix

    with console.progress() as progress:
        grid = matrix(given["first"], given["second"], given, progress)
    console.out(partial(render.grid_lines, grid))
    return 0


def _export(given: dict[str, Any], options: Options) -> int:
    from resolve_env.commands.export import export
    from resolve_env.report.locking import no_solution_lines

    try:
        with console.progress() as progress:
            text, plan = export({k: v for k, v in given.items() if v != []}, progress)
    except NoSolutionError as error:
        console.err(partial(no_solution_lines, error))
        return 1
    if given.get("output-file", "-") == "-":
        sys.stdout.write(text)
    for name in (x for x, choice in plan.resolution.solution.items() if choice.added_by):
        console.notice(f"a constraint cannot add a package: add {name} to your requirements")
    for finding in plan.findings:
        console.notice(f"no constraint avoids this: {finding.summary} [{finding.id}]")
    return 0


def _new(given: dict[str, Any], options: Options) -> int:
    from resolve_env.authoring.new import scaffold

    folder = _folder(given, options)
    print(one_line(shown(scaffold(given["id"], given.get("packages", ()), folder))))
    console.notice(f"fill it in, then run: resolve-env rules lint {shlex.quote(shown(folder))}")
    return 0


def _mine(given: dict[str, Any], options: Options) -> int:
    from resolve_env.authoring.mine import mine

    found = 0
    for path in mine(given.get("packages", ()), given, _folder(given, options), lambda what: None):
        print(one_line(shown(path)), flush=True)
        found += 1
    console.notice(f"{count(found, 'new rule')}; `resolve-env rules probe` confirms them")
    return 0


def _folder(given: dict[str, Any], options: Options) -> Path:
    return Path(given.get("into") or next(iter(options.paths("rules")), "rules"))


def _probe(given: dict[str, Any], options: Options) -> int:
    from resolve_env.authoring.probe import probe_rules

    outcomes: Counter[str] = Counter()
    for probed in probe_rules(given.get("ids", ()), given, lambda what: None):
        outcomes[probed.outcome] += 1
        lines = partial(render.probed_lines, probed.rule, probed.outcome, probed.detail)
        console.out(partial(lines, probed.output))
        sys.stdout.flush()
    console.err(lambda pen: [", ".join(f"{n} {x}" for x, n in outcomes.items()) or "no probes"])
    return 1 if outcomes["unproven"] else 3 if outcomes["skipped"] else 0


def _lint(given: dict[str, Any], options: Options) -> int:
    rules = options.knowledge().rules
    problems = lint(rules)
    console.out(lambda pen: map(one_line, problems))
    total = f"{count(len(rules), 'rule')}, {count(len(problems), 'problem')}"
    console.err(lambda pen: [pen.paint(total, "error" if problems else "good")])
    return int(bool(problems))
