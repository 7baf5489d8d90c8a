"""The part of `lock` that installs and runs: its scratch folder, and what it leaves behind."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from resolve_env.authoring.new import rule_path, rule_text
from resolve_env.lockfile.location import lock_to_replace, passed_lock_path
from resolve_env.model.copies import replace
from resolve_env.model.results import LockResult
from resolve_env.planner.build_lock import lock_text, pins_of
from resolve_env.planner.evidence.runs import RunEvidence
from resolve_env.planner.providers import Providers
from resolve_env.planner.request import Request
from resolve_env.planner.runs.bench import RunLimitError
from resolve_env.sandbox.changed_files import FolderWatch
from resolve_env.system.cache import cache_folder
from resolve_env.system.errors import IncompleteError, ResolveEnvError
from resolve_env.system.files import replace_file, shown
from resolve_env.system.progress import Progress
from resolve_env.system.text import count

_MOST_FILES_NAMED = 10


class Runs:
    """The runs of one lock. Get this from `running`."""

    def __init__(self, request: Request, evidence: RunEvidence) -> None:
        self.evidence = evidence
        self._request = request
        self._watch = FolderWatch(Path()) if request.settings.run else None

    def added_to(self, result: LockResult) -> LockResult:
        """Return a result that also tells of the runs."""
        notices = list(self.changed_files())
        if not result.failed:
            notices += self._share_rules()
        runs = self.evidence.bench.users_runs
        return replace(result, notices=(*result.notices, *notices), runs=runs)

    def changed_files(self) -> Iterator[str]:
        """Yield a notice of the files that the user's commands have changed, if any."""
        if changed := self._watch.changed() if self._watch else []:
            others = len(changed) - _MOST_FILES_NAMED
            more = f" and {count(others, 'other file')}" if others > 0 else ""
            yield f"the runs changed {', '.join(changed[:_MOST_FILES_NAMED])}{more}"

    def offer_best_lock(self) -> str:
        """Write the best lock that has passed beside the output, and return words about it."""
        request, plan = self._request, self.evidence.bench.best_passed
        if plan is None or request.settings.dry_run or request.settings.check:
            return ""
        path = passed_lock_path(request.output)
        try:
            lock_to_replace(path, request.inputs.files, bare=False)
            replace_file(path, lock_text(request, pins_of(request, plan), plan).encode())
        except ResolveEnvError as error:
            return f"the best lock that passed was not kept: {error.message}"
        return f"the best lock that passed is in {shown(path)}, and the next search starts from it"

    def _share_rules(self) -> Iterator[str]:
        into = self._request.settings.into
        for rule in self.evidence.to_share.values():
            path = rule_path(into or cache_folder() / "findings", rule.packages[0], rule.id)
            with suppress(IncompleteError):
                if not (into and path.exists()):
                    replace_file(path, rule_text(rule).encode())
                yield f"a rule for this finding, with its probe, is ready to share: {shown(path)}"


@contextmanager
def running(
    request: Request, providers: Providers, progress: Progress, announce: Progress
) -> Iterator[Runs]:
    """Give the runs of a lock. If they are stopped, offer the best lock that has passed."""
    with TemporaryDirectory(prefix="resolve-env-") as scratch:
        runs = Runs(request, RunEvidence(request, providers, Path(scratch), progress, announce))
        try:
            yield runs
        except (IncompleteError, KeyboardInterrupt) as stop:
            for notice in runs.changed_files():
                announce(f"note: {notice}")
            offer = runs.offer_best_lock()
            if offer and isinstance(stop, RunLimitError):
                raise RunLimitError(stop.message, f"{offer}; or raise --max-runs") from None
            if offer:
                announce(f"note: {offer}")
            raise
