"""Raising a rule that the project is sure to meet, and lowering one that it cannot meet."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from resolve_env.knowledge import Knowledge
from resolve_env.model.copies import replace
from resolve_env.model.graph import PROJECT_ITSELF, PackageGraph
from resolve_env.model.rule import Rule
from resolve_env.relevance.routes import Routes, is_within, overlaps, routes_to, top_level
from resolve_env.relevance.source import SourceUse, read_source


class Relevance:
    """Gives some rules the severity that they have for one project."""

    def __init__(
        self,
        rules: Iterable[Rule],
        knowledge: Knowledge,
        named_source: Sequence[Path],
        inputs: Sequence[Path],
    ) -> None:
        """Read the source for these rules; any other keeps its severity."""
        self._knowledge = knowledge
        self._rules = {rule.id: rule for rule in rules}
        self._routes = {
            name: routes_to(name, knowledge)
            for rule in self._rules.values()
            for name in (*rule.breaks_import, *rule.breaks)
        }
        names = [each for name, routes in self._routes.items() for each in (name, *routes.names)]
        modules = set(map(top_level, names))
        self._source = read_source(named_source, inputs, modules) if modules else SourceUse()
        self._imported_modules = set(map(top_level, self._source.imported))

    def applied_to(self, rules: Iterable[Rule], graph: PackageGraph) -> tuple[Rule, ...]:
        """Return the rules, at their severities for a project that has these packages."""
        return tuple(
            self._judged(rule, graph) if rule.id in self._rules else rule for rule in rules
        )

    def _judged(self, rule: Rule, graph: PackageGraph) -> Rule:
        if evidence := self._failing_import(rule):
            return replace(rule, severity="error", cause=f"{evidence} {rule.cause}".strip())
        if can_be_lowered(rule, self._knowledge) and not self._may_meet(rule, graph):
            summary = f"{rule.summary}, but the source does not use that"
            return replace(rule, severity="note", summary=summary)
        return rule

    def _failing_import(self, rule: Rule) -> str:
        """Return a sentence on an import that the rule breaks and that surely runs; or ""."""
        for module in rule.breaks_import:
            for name, file in self._source.certain.items():
                if is_within(name, (module, *self._routes[module].exported_as)):
                    return f"{file} imports {name}."
        return ""

    def _may_meet(self, rule: Rule, graph: PackageGraph) -> bool:
        if not self._source.is_whole:
            return True
        return any(
            self._is_named(module) or self._may_come_otherwise(module, rule, graph)
            for module in (*rule.breaks_import, *rule.breaks)
        )

    def _is_named(self, module: str) -> bool:
        """Whether the source itself imports or uses a module, under any of its names."""
        patterns = (module, *self._routes[module].names)
        is_imported = any(is_within(name, patterns) for name in self._source.imported)
        return is_imported or any(overlaps(name, patterns) for name in self._source.used)

    def _may_come_otherwise(self, module: str, rule: Rule, graph: PackageGraph) -> bool:
        """Whether a command or another package may use a module that the source does not name."""
        routes = self._routes[module]
        providers = self._providers(module, rule, graph)
        is_imported = top_level(module) in self._imported_modules
        # What the project asks for and never imports, it may start as a command.
        if not (is_imported or (providers and all(map(graph.is_surely_indirect, providers)))):
            return True
        if graph.has_foreign_code or any(name in graph.names for name in routes.used_by):
            return True
        partial_users = [name for name in routes.partly_used_by if name in graph.names]
        if partial_users and module in rule.breaks_import:
            return True
        for name in partial_users:
            if self._imported_modules.isdisjoint(map(top_level, routes.partly_used_by[name])):
                return True
        return _has_unknown_user([*providers, *partial_users], routes, graph)

    def _providers(self, module: str, rule: Rule, graph: PackageGraph) -> list[str]:
        """Return those of the rule's packages that the module belongs to."""
        present = [name for name in rule.packages if name in graph.names]
        likely = self._knowledge.likely_providers(*module.split(".")[:2])
        at_fault = {when.at_fault for when in rule.when}
        return [name for name in present if name in likely] or list(at_fault.intersection(present))


def can_be_lowered(rule: Rule, knowledge: Knowledge) -> bool:
    """Whether a project could have a rule's package, and yet surely miss all that it breaks."""
    broken = (*rule.breaks_import, *rule.breaks)
    if not broken or rule.severity == "note" or rule.is_about_hardware:
        return False
    return all("." in name or routes_to(name, knowledge).not_used_by for name in broken)


def can_be_raised(rule: Rule) -> bool:
    """Whether any source could make an error of a rule."""
    return bool(rule.breaks_import) and rule.severity != "error"


def _has_unknown_user(packages: Iterable[str], routes: Routes, graph: PackageGraph) -> bool:
    """Whether one of these is needed by a package of which it is not known what it uses."""
    known = {PROJECT_ITSELF, *routes.partly_used_by, *routes.not_used_by}
    return any(not known.issuperset(graph.parents.get(name, ())) for name in packages)
