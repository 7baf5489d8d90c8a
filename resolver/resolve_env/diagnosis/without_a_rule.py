"""Explaining an error that no rule knows: which package called, and which one changed."""

import re
from contextlib import ExitStack, suppress
from functools import cached_property

from resolve_env.diagnosis.changed_release import Releases, open_releases
from resolve_env.diagnosis.frames import Frame, frames_in
from resolve_env.diagnosis.last_error import LastError
from resolve_env.diagnosis.log import Log
from resolve_env.link.findings import advice_to_add, link_id, link_in_words, symptom
from resolve_env.link.miss import PROJECT, PYTHON, Miss
from resolve_env.model.copies import replace
from resolve_env.model.finding import LINK_PREFIX, Finding, Unchecked
from resolve_env.model.index_access import IndexAccess
from resolve_env.model.repair import PackageRange, pip_install, run_resolve_env
from resolve_env.model.results import PartialReport
from resolve_env.rules.findings import version_texts
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.system.errors import ResolveEnvError

_BASIS = "no rule knows this error; the packages are taken from it and from its frames"
# An import that ends in one of these has nearly always met a release that it does not fit.
_MISMATCH = re.compile(r"^(?:[\w.]+\.)?(?:Type|Attribute|Version|PydanticUser)Error: .*", re.M)


def explain_without_a_rule(
    log: Log, packages: PackageSet, ruled: set[str], matcher: Matcher, access: IndexAccess
) -> PartialReport:
    """Return the finding for a log's last error, if a change between releases could cause it.

    A log may name private packages. So the index is asked only about those that the knowledge
    base knows, or that rules name, which are `ruled`.
    """
    with ExitStack() as stack:
        public = ruled | matcher.knowledge.known_providers
        return _Explainer(log, packages, public, matcher, access, stack).report()


class _Explainer:
    """Explains one log, and opens the index only if that needs it."""

    def __init__(
        self,
        log: Log,
        packages: PackageSet,
        public: set[str],
        matcher: Matcher,
        access: IndexAccess,
        stack: ExitStack,
    ) -> None:
        self._log = log
        self._packages = packages
        self._public = public
        self._matcher = matcher
        self._access = access
        self._stack = stack
        self._error = LastError(log, packages, public, matcher.knowledge, self._source_of)

    def report(self) -> PartialReport:
        miss = self._error.miss()
        if miss is None:
            return self._failed_import()
        finding = _finding(miss, self._packages)
        if miss.provider == PYTHON:
            return PartialReport((finding,))
        is_whole_package = not miss.name and "." not in miss.module
        if is_whole_package and miss.module not in self._matcher.knowledge.modules_in_some_releases:
            return PartialReport((_not_installed(finding, miss.provider),))
        if miss.provider not in self._public:
            why = "it may be a private package"
        elif self._access.offline:
            why = "--offline is set"
        elif miss.how == "call" and not miss.route:
            why = "the error does not show the whole call"
        else:
            try:
                return PartialReport((self._with_releases(finding, miss),))
            except ResolveEnvError as error:
                why = error.message
        gap = Unchecked(f"Which releases of {miss.provider} have it", why)
        return PartialReport((finding,), unchecked=(gap,))

    @cached_property
    def _releases(self) -> Releases:
        return self._stack.enter_context(open_releases(self._access, self._matcher, self._packages))

    def _source_of(self, frame: Frame) -> str:
        source, owner = frame.source_here(), self._error.owner(frame)
        if not source and owner in self._public and not self._access.offline:
            with suppress(ResolveEnvError):
                return self._releases.source(owner, frame.installed_path)
        return source

    def _with_releases(self, finding: Finding, miss: Miss) -> Finding:
        """Add what the index shows: the releases that have the name, or that none does."""
        specifier = self._releases.having(miss)
        if not specifier:
            basis = f"{_BASIS}, but no other release is seen to have it"
            return replace(finding, confidence="low", basis=basis)
        wanted = PackageRange(miss.provider, specifier)
        basis = f"{_BASIS}, and the released code shows where it changes"
        finding = replace(finding, confidence="high", basis=basis, evidence="source")
        moves = self._releases.moves_with(wanted, self._public) if self._packages.complete else []
        if moves is None:
            return replace(finding, remedy=f"{wanted} has it, but does not fit the other packages.")
        repair = pip_install(wanted)
        finding = replace(finding, remedy=f"Use {wanted}, which has it, or stop needing it.")
        return finding.with_repair(replace(repair, command=(*repair.command, *moves)))

    def _failed_import(self) -> PartialReport:
        """Name two packages, if importing the one ended with a mismatch in the other's code."""
        traceback = self._log.text.rpartition("Traceback (most recent call last)")[2]
        error = _MISMATCH.search(traceback)
        frames = frames_in(traceback[: error.start()]) if error else []
        importing = [frame for frame in frames if frame.function == "<module>"]
        if not (error and importing and importing[-1].module and frames[-1].module):
            return PartialReport()
        caller, callee = self._error.owner(importing[-1]), self._error.owner(frames[-1])
        if caller == callee or not re.fullmatch(r"[\w.]+", importing[-1].module):
            return PartialReport()
        finding = Finding(
            id=f"{LINK_PREFIX}{caller}-{callee}",
            severity="error",
            packages=version_texts([caller, callee], self._packages.versions),
            summary=f"importing {caller} fails in the code of {callee}",
            remedy=f"Use a newer {caller}, or the {callee} of its time. A search can find which.",
            symptom=error[0].strip(),
            evidence="reported",
            confidence="medium",
            basis=_BASIS,
        )
        search = run_resolve_env("lock", "--run", f"python -c 'import {importing[-1].module}'")
        return PartialReport((finding.with_repair(search),))


def _finding(miss: Miss, packages: PackageSet) -> Finding:
    names = [name for name in (miss.importer, miss.provider) if name not in (PROJECT, PYTHON)]
    who = "your code" if miss.importer == PROJECT else miss.importer
    provider = "Python" if miss.provider == PYTHON else miss.provider
    what = ".".join(filter(None, (miss.module, miss.name)))
    link, lack = link_in_words(miss) if miss.how == "call" else (f"needs {what}", "have")
    return Finding(
        id=link_id(miss),
        severity="error",
        packages=version_texts(names, packages.versions),
        summary=f"{who} {link}, which this release of {provider} does not {lack}",
        remedy=f"Use the release of {provider} that {who} was written for.",
        symptom=symptom(miss),
        evidence="reported",
        confidence="medium",
        basis=_BASIS,
    )


def _not_installed(finding: Finding, provider: str) -> Finding:
    summary = f"{provider} is needed, and is not installed"
    finding = replace(finding, summary=summary, remedy=advice_to_add(provider))
    return finding.with_repair(pip_install(PackageRange(provider)))
