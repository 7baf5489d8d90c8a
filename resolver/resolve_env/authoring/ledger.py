"""The ledger: one file for each rule, with the outcome of the last run of its probe."""

import hashlib
import json
from pathlib import Path

import msgspec

from resolve_env.diagnosis.log import Log, squeeze
from resolve_env.knowledge import Knowledge
from resolve_env.model.rule import Probe, Rule
from resolve_env.sandbox.process import SKIPPED
from resolve_env.system.errors import InputError
from resolve_env.system.files import read_text, replace_file

FORMAT = 1
LONGEST_LINE = 240
"""What a side saw is cut off at this length."""


class SideEntry(msgspec.Struct, frozen=True):
    """How the probe ended on one side."""

    status: int
    saw: str
    """The line with the symptom, or else the last line of a failure."""
    pins: str


class Entry(msgspec.Struct, frozen=True):
    """The content of one ledger file."""

    format: int
    digest: str
    proven: bool
    date: str
    machine: str
    fails: SideEntry
    passes: SideEntry


class Ledger:
    """Finds the scripts and the entries of rules. A team's own lie beside its rules."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge

    def is_built_in(self, rule: Rule) -> bool:
        """Whether a rule's file is part of the knowledge base."""
        folder = self._knowledge.rules_folder.resolve()
        return Path(rule.file).resolve().is_relative_to(folder)

    def script_path(self, rule: Rule, probe: Probe) -> Path:
        """Return the file that a probe's `script` names."""
        if self.is_built_in(rule):
            return self._knowledge.probes_folder / probe.script
        return Path(rule.file).parent / probe.script

    def probe_code(self, rule: Rule) -> str:
        """Return the program that a rule's probe runs; "" if it has none."""
        if rule.probe is None:
            return ""
        return (
            read_text(self.script_path(rule, rule.probe)) if rule.probe.script else rule.probe.code
        )

    def digest(self, rule: Rule) -> str:
        """Hash all that a proof rests on. The rule's prose can change without a new run."""
        assert rule.probe
        facts = [
            [str(when) for when in rule.when],
            rule.symptoms,
            self.probe_code(rule).splitlines(),
            rule.probe.fails,
            rule.probe.passes,
            rule.probe.python,
            rule.probe.date,
        ]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    def is_proven(self, rule: Rule) -> bool:
        """Whether the rule has been proven as it now stands."""
        try:
            entry = msgspec.json.decode(read_text(self._entry_path(rule)), type=Entry)
        except (InputError, msgspec.DecodeError):
            return False
        is_current = entry.proven and entry.digest == self.digest(rule)
        return is_current and entry.passes.status == 0 and self._shows_failure(entry.fails, rule)

    def _shows_failure(self, side: SideEntry, rule: Rule) -> bool:
        """Whether a side failed with a symptom. Its one line may hold only a piece of that."""
        if side.status in (0, SKIPPED) or not squeeze(side.saw):
            return False
        line = Log(side.saw, self._knowledge)
        pieces = [piece for symptom in rule.symptoms for piece in symptom.split("...")]
        is_the_end_of_one = any(squeeze(piece).endswith(line.squeezed) for piece in pieces)
        return is_the_end_of_one or len(side.saw) >= LONGEST_LINE or any(map(line.shows, pieces))

    def record(self, rule: Rule, entry: Entry) -> None:
        """Replace a rule's entry."""
        text = msgspec.json.format(msgspec.json.encode(entry), indent=1)
        replace_file(self._entry_path(rule), text + b"\n")

    def _entry_path(self, rule: Rule) -> Path:
        if self.is_built_in(rule):
            return self._knowledge.ledger_folder / f"{rule.id}.json"
        return Path(rule.file).parent / "ledger" / f"{rule.id}.json"
