"""The link check as a command uses it: the project's source, its broken links, and the report."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from resolve_env.inputs.source_files import MOST_FILES, MOST_SOURCE_BYTES
from resolve_env.knowledge import Knowledge
from resolve_env.link.distributions.installed import installed_trees
from resolve_env.link.distributions.source import SourceTree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.findings import findings_of, link_id
from resolve_env.link.linker import Linked, Linker
from resolve_env.link.miss import Miss
from resolve_env.link.world import World
from resolve_env.machine.installed import Installed
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.results import PartialReport
from resolve_env.model.rule import Rule, Severity
from resolve_env.model.target import Target
from resolve_env.rules.rule_set import for_shown_uses
from resolve_env.system.files import STDIO, shown
from resolve_env.system.text import count


class LinkCheck:
    """One command's link check. Use it in a `with` block, which stops its workers at the end."""

    def __init__(
        self,
        knowledge: Knowledge,
        ignored: Collection[str] = (),
        named_source: Sequence[Path] = (),
        inputs: Sequence[Path] = (),
        *,
        served: bool = False,
    ) -> None:
        """The project's source is what the user named, or else the first input's folder.

        `served` says that the inputs are meant to be all that the code in that folder needs.
        """
        self.knowledge = knowledge
        self.linker = Linker()
        self._ignored = ignored
        paths = named_source or [path.parent for path in inputs[:1] if path != STDIO]
        self.source: SourceTree | None = None
        if paths:
            self.source = SourceTree(paths, named=bool(named_source), served=served)

    def __enter__(self) -> "LinkCheck":
        return self

    def __exit__(self, *error: object) -> None:
        self.linker.close()

    def rules_for_source(self, rules: Sequence[Rule]) -> tuple[Rule, ...]:
        """Return the rules, raised for the uses that the source shows.

        Source that the user named counts as a declaration. Any other never leads to an error.
        """
        if not (self.source and self.source.files_on_disk):
            return tuple(rules)
        uses = self.source.uses(self.knowledge)
        severity: Severity = "error" if self.source.named else "warning"
        return tuple(for_shown_uses(rule, uses, severity) for rule in rules)

    def trees_of(self, installed: Installed) -> list[Tree]:
        """Return the files of everything in an environment."""
        return installed_trees(installed, self.knowledge)

    def world(self, trees: Iterable[Tree], target: Target, *, complete: bool = True) -> World:
        """Return what the project's source could import, if these were installed on a target."""
        own: list[Tree] = [self.source] if self.source else []
        return World([*own, *trees], target, self.knowledge, complete)

    def misses(self, linked: Linked) -> list[Miss]:
        """Return the broken links that the user does not ignore."""
        return [miss for miss in linked.misses if link_id(miss) not in self._ignored]

    def report(
        self, world: World, linked: Linked, known: Sequence[Finding], rules: Sequence[Rule]
    ) -> PartialReport:
        """Report the broken links, except those that one of the `known` findings explains."""
        serious = [finding for finding in known if not finding.is_note]
        missing_names = {rule.id: rule.missing for rule in rules}
        unexplained = [
            miss
            for miss in self.misses(linked)
            if not any(_explains(finding, miss, missing_names) for finding in serious)
        ]
        checked = f"the imports of {count(linked.modules, 'module')}"
        if self.source and self.source.files_on_disk:
            checked += f", from {count(len(self.source.files_on_disk), 'source file')}"
        findings = tuple(findings_of(unexplained, world))
        return PartialReport(findings, (checked,), self._unread_source(linked))

    def _unread_source(self, linked: Linked) -> tuple[Unchecked, ...]:
        if self.source is None:
            return ()
        paths = [self.source.files_on_disk[path] for path in linked.unreadable]
        why_not_read = f"it could not be parsed, or has over {MOST_SOURCE_BYTES >> 20} MiB of code"
        gaps = [Unchecked(shown(path), why_not_read) for path in paths]
        if self.source.is_cut:
            why = f"only {count(MOST_FILES, 'file')} are read; narrow it with --source"
            gaps.append(Unchecked("The rest of the source", why))
        return tuple(gaps)


def _explains(finding: Finding, miss: Miss, missing_names: Mapping[str, Sequence[str]]) -> bool:
    """Whether a finding is at least as bad, and is about the same two packages or the same name."""
    pair = {miss.importer, miss.provider}
    if finding.severity == "error" and pair <= finding.packages.keys():
        return True
    if miss.certain and finding.severity != "error":
        return False  # A warning must not stand in for an error.
    is_same_name = miss.missing in missing_names.get(finding.id, ())
    return is_same_name and not pair.isdisjoint(finding.packages)
