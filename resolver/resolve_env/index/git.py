"""One commit of a git repository, as an archive."""

import os
import re
import shutil
import subprocess
import tempfile

from resolve_env.index.transport import Transport
from resolve_env.model.url import Url, expand_variables
from resolve_env.system.errors import IncompleteError, InputError

COMMIT = re.compile(r"[0-9a-f]{40}")
_SECONDS = 900
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_SETTINGS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}


def fetch_commit(transport: Transport, repository: Url, ref: str) -> tuple[str, bytes]:
    """The full name of the commit, and its files in a tar with one top folder."""
    address = expand_variables(repository.typed)
    if ref.startswith(("-", "+")) or ":" in ref:
        raise InputError(f"{ref!r} is not a branch, a tag or a commit")
    if transport.offline and not address.startswith("file:"):
        problem = f"{transport.shown(repository.address)} is needed, and is not in the cache"
        raise IncompleteError(problem, "run without --offline")
    if not shutil.which("git"):
        raise IncompleteError(f"git is needed for {repository}, and is not on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:

        def git(*words: str, may_fail: bool = False) -> bytes | None:
            # A hook's GIT_DIR and GIT_INDEX_FILE would point these commands at the user's project.
            own = {k: v for k, v in os.environ.items() if k not in _REPOSITORY_VARIABLES}
            try:
                done = subprocess.run(
                    ["git", *words],
                    cwd=folder,
                    env=own | _SETTINGS,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise transport.failure(repository.address, "no answer in time") from None
            if done.returncode and not may_fail:
                said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
                for secret in filter(None, repository.credentials or ()):
                    said = said.replace(secret, "****")
                raise transport.failure(repository.address, f"git: {said}")
            return None if done.returncode else done.stdout

        git("init", "--quiet", "--bare")
        wanted, shortened = "FETCH_HEAD", bool(re.fullmatch("[0-9a-f]{4,40}", ref))
        if git("fetch", "--depth=1", "--", address, ref or "HEAD", may_fail=shortened) is None:
            # A server gives a commit by name only if the name is whole, and not always then.
            git("fetch", "--", address, "+refs/*:refs/all/*")
            wanted = ref
        commit = (git("rev-parse", "--verify", f"{wanted}^{{commit}}") or b"").decode().strip()
        return commit, git("archive", "--prefix=top/", commit) or b""
