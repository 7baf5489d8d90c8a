"""`resolve-env rules`."""

import sys
from collections import Counter
from functools import partial
from typing import Any

from packaging.utils import canonicalize_name

from resolve_env.api.options import Options
from resolve_env.authoring.lint import lint
from resolve_env.cli import console
from resolve_env.model.text import count, one_line
from resolve_env.report import rules as render
from resolve_env.report.findings import SCHEMA


def run(given: dict[str, Any]) -> int:
    action = {"list": _list, "show": _show, "lint": _lint, "probe": _probe}[given["action"]]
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


def _probe(given: dict[str, Any], options: Options) -> int:
    from resolve_env.api.probing import probe_rules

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
