"""The record of a rule's last probe: one file for each rule, beside the rules."""

import hashlib
import json
from pathlib import Path

import msgspec

from resolve_env.model.rule import Probe, Rule
from resolve_env.rules.rule_set import BUILTIN
from resolve_env.system.errors import InputError
from resolve_env.system.files import KNOWLEDGE, read_text, replace_file

FORMAT = 1


class Side(msgspec.Struct, frozen=True):
    status: int
    saw: str
    """The line with the symptom, or else the last line of a failure."""
    pins: str


class Entry(msgspec.Struct, frozen=True):
    format: int
    digest: str
    proven: bool
    date: str
    machine: str
    fails: Side
    passes: Side


def script_path(rule: Rule, probe: Probe) -> Path:
    """A team's script lies beside its rule."""
    return _folder(rule, KNOWLEDGE / "probes", "") / probe.script


def probe_code(rule: Rule) -> str:
    probe = rule.probe
    return "" if not probe else read_text(script_path(rule, probe)) if probe.script else probe.code


def digest(rule: Rule) -> str:
    """Of all that the proof rests on. The rule's prose can change without a new run."""
    assert rule.probe
    probe, code = rule.probe, probe_code(rule).splitlines()
    facts = [[str(when) for when in rule.when], rule.symptoms, code, probe.fails, probe.passes]
    return hashlib.sha256(json.dumps([*facts, probe.python, probe.date]).encode()).hexdigest()[:16]


def is_proven(rule: Rule) -> bool:
    try:
        entry = msgspec.json.decode(read_text(_path(rule)), type=Entry)
        return entry.proven and entry.digest == digest(rule)
    except (InputError, msgspec.DecodeError):
        return False


def record(rule: Rule, entry: Entry) -> None:
    replace_file(_path(rule), msgspec.json.format(msgspec.json.encode(entry), indent=1) + b"\n")


def _path(rule: Rule) -> Path:
    return _folder(rule, KNOWLEDGE / "ledger", "ledger") / f"{rule.id}.json"


def _folder(rule: Rule, builtin: Path, beside: str) -> Path:
    is_builtin = rule.path is None or rule.path.resolve().is_relative_to(BUILTIN.resolve())
    return builtin if is_builtin or not rule.path else rule.path.parent / beside
