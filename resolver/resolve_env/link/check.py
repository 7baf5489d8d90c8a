"""The link check of one command: its source, its findings, and what it could not tell."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from resolve_env.config.load import Options
from resolve_env.link.distributions.source import MOST_FILES, SourceTree
from resolve_env.link.distributions.tree import Tree
from resolve_env.link.findings import findings_of, link_id
from resolve_env.link.linker import Linked, Linker
from resolve_env.link.miss import Miss
from resolve_env.link.world import World
from resolve_env.metadata.core import Metadata, requirements_of
from resolve_env.model.finding import Finding, Unchecked
from resolve_env.model.rule import Rule, Severity
from resolve_env.model.target import Target
from resolve_env.rules.rule_set import for_shown_uses
from resolve_env.system.files import shown
from resolve_env.system.text import count


@dataclass
class LinkReport:
    findings: list[Finding] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)


@dataclass(frozen=True)
class Links:
    linker: Linker
    source: SourceTree | None
    ignored: Collection[str]

    def world(self, trees: Iterable[Tree], target: Target, *, complete: bool = True) -> World:
        return World([*filter(None, [self.source]), *trees], target, complete)

    def misses(self, linked: Linked) -> list[Miss]:
        return [miss for miss in linked.misses if link_id(miss) not in self.ignored]

    def report(self, world: World, linked: Linked, known: Sequence[Finding]) -> LinkReport:
        """Without the broken links that a rule's finding already explains."""
        told = [x for x in known if x.severity != "note"]
        misses = (miss for miss in self.misses(linked) if not any(_tells(x, miss) for x in told))
        checked = f"the imports of {count(linked.modules, 'module')}"
        unchecked = []
        if source := self.source:
            checked += f", from {count(len(source.places), 'source file')}" * bool(source.places)
            unreadable = (shown(source.places[path]) for path in linked.unreadable)
            unchecked += [Unchecked(path, "it could not be parsed") for path in unreadable]
            if source.is_cut:
                why = f"only {count(MOST_FILES, 'file')} are read; narrow it with --source"
                unchecked.append(Unchecked("The rest of the source", why))
        return LinkReport(list(findings_of(misses, world)), [checked], unchecked)


@contextmanager
def open_links(options: Options, inputs: Sequence[Path] = ()) -> Iterator[Links]:
    with closing(Linker()) as linker:
        yield Links(linker, source_of(options, inputs, linker), options.ignored())


def source_of(options: Options, inputs: Sequence[Path], linker: Linker) -> SourceTree | None:
    """What is named, or else the first input's folder."""
    named = options.paths("source")
    paths = named or [path.parent for path in inputs[:1] if path != Path("-")]
    return SourceTree(paths, linker.workers, named=bool(named)) if paths else None


def for_source(rules: Iterable[Rule], source: SourceTree | None) -> tuple[Rule, ...]:
    """Uses that a named source shows count as declared. Those of a default one never block."""
    uses = source.uses() if source and source.places else ()
    severity: Severity = "error" if source and source.named else "warning"
    return tuple(for_shown_uses(rule, uses, severity) for rule in rules)


def rules_for_named_source(options: Options) -> tuple[Rule, ...]:
    return for_source(options.rules_in_force(), source_of(options, (), Linker()))


def unneeded(metadata: Mapping[str, Metadata], environment: dict[str, str]) -> set[str]:
    """In a list of pins, the packages that nothing else needs stand for the direct ones."""
    needs = {name: requirements_of(found, environment) for name, found in metadata.items()}
    pairs = {(name, x.name) for name, demands in needs.items() for x in demands}
    return metadata.keys() - {needed for name, needed in pairs if (needed, name) not in pairs}


def _tells(finding: Finding, miss: Miss) -> bool:
    what = miss.keyword or miss.name or miss.module
    pair = {miss.importer, miss.provider}
    named = what in finding.symptom and not pair.isdisjoint(finding.packages)
    return named or (finding.severity == "error" and pair <= finding.packages.keys())
