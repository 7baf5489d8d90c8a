"""One commit of a git repository, as an archive."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass

from resolve_env.index.transport import Transport
from resolve_env.model.url import Url, expand_variables
from resolve_env.system.errors import IncompleteError, InputError

COMMIT = re.compile(r"[0-9a-f]{40}")
_COMMIT_OR_ITS_START = re.compile(r"[0-9a-f]{4,40}")
_TIMEOUT_SECONDS = 900
# A hook's GIT_DIR and GIT_INDEX_FILE would point our commands at the user's project.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_LOGIN_VARIABLE = "RESOLVE_ENV_GIT_LOGIN_"
_SETTINGS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}


def fetch_commit(transport: Transport, repository: Url, ref: str) -> tuple[str, bytes]:
    """Return the full name of the commit at a ref, and its files in a tar with one top folder.

    An empty ref is the default branch.
    """
    # Over HTTP, credentials reach git through its environment. ssh has only an account's name.
    is_http = repository.address.startswith("http")
    address = repository.address if is_http else expand_variables(repository.typed)
    if ref.startswith(("-", "+")) or ":" in ref:
        raise InputError(f"{ref!r} is not a branch, a tag or a commit")
    if transport.offline and not address.startswith("file:"):
        raise transport.offline_failure(repository.address)
    if not shutil.which("git"):
        raise IncompleteError(f"git is needed for {repository}, and is not on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        git = _Git(folder, repository, transport)
        git.output("init", "--quiet", "--bare")
        fetched = _fetch(git, address, ref)
        commit = git.output("rev-parse", "--verify", f"{fetched}^{{commit}}").decode().strip()
        return commit, git.output("archive", "--prefix=top/", commit)


def offer_credentials(variables: dict[str, str], address: str, user: str, password: str) -> None:
    """Add the variables with which git signs in to one repository over HTTP.

    In the address, other users could read the credentials among the arguments of git's processes.
    """
    number = len([name for name in variables if name.startswith(_LOGIN_VARIABLE)])
    name = f"{_LOGIN_VARIABLE}{number}"
    variables[name] = f"username={user}\npassword={password}"
    # The shell that runs this helper has printf built in. An empty helper drops the user's own.
    helpers = ("", f'!f() {{ printf "%s\\n" "${name}"; }}; f')
    key = f"credential.{address}.helper".replace("'", "%27")
    # This is how `git -c` passes on its settings. GIT_CONFIG_COUNT would need git 2.31.
    earlier = (os.environ | variables).get("GIT_CONFIG_PARAMETERS", "")
    settings = [earlier, *(f"'{key}={helper}'" for helper in helpers)]
    variables["GIT_CONFIG_PARAMETERS"] = " ".join(filter(None, settings))


@dataclass(frozen=True)
class _Git:
    """Runs git in a scratch folder. A failure is reported as a failed fetch of the repository."""

    folder: str
    repository: Url
    transport: Transport

    def run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        """Run a command that may fail."""
        inherited = {
            name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES
        }
        address, credentials = self.repository.address, self.repository.credentials
        if credentials and address.startswith("http"):
            offer_credentials(inherited, address, *credentials)
        try:
            return subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env=inherited | _SETTINGS,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise self.transport.failure(self.repository.address, "no answer in time") from None

    def output(self, *arguments: str) -> bytes:
        """Run a command that must succeed, and return what it prints."""
        done = self.run(*arguments)
        if done.returncode:
            first_line = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            for secret in filter(None, self.repository.credentials or ()):
                first_line = first_line.replace(secret, "****")
            raise self.transport.failure(self.repository.address, f"git: {first_line}")
        return done.stdout


def _fetch(git: _Git, address: str, ref: str) -> str:
    """Fetch a ref with as little history as can be, and return its name in the scratch folder."""
    shallow_fetch = ("fetch", "--depth=1", "--", address, ref or "HEAD")
    if not _COMMIT_OR_ITS_START.fullmatch(ref):
        git.output(*shallow_fetch)
    elif git.run(*shallow_fetch).returncode:
        # A server gives a commit by name only if the name is whole, and not always then.
        git.output("fetch", "--", address, "+refs/*:refs/all/*")
        return ref
    return "FETCH_HEAD"
