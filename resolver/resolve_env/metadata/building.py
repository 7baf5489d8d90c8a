"""Asking a project's build backend for its metadata. This runs its code, so it needs consent."""

from pathlib import Path

from resolve_env.metadata.core import Metadata, parse_metadata
from resolve_env.model.url import redact
from resolve_env.system.errors import IncompleteError


def built_metadata(folder: Path) -> Metadata:
    """Return the metadata that a wheel of this project would have.

    The backend runs in an isolated environment, with the Python that this tool runs on.
    """
    import subprocess
    import tempfile

    from build import BuildBackendException, BuildException, ProjectBuilder
    from build.env import DefaultIsolatedEnv
    from pyproject_hooks import quiet_subprocess_runner

    try:
        with DefaultIsolatedEnv() as isolated, tempfile.TemporaryDirectory() as output:
            builder = ProjectBuilder.from_isolated_env(isolated, folder, quiet_subprocess_runner)
            isolated.install(builder.build_system_requires)
            isolated.install(builder.get_requires_for_build("wheel"))
            return parse_metadata(Path(builder.metadata_path(output), "METADATA").read_bytes())
    except (BuildBackendException, BuildException, subprocess.CalledProcessError) as error:
        reason = _last_line_of_output(error) or str(error)
        raise IncompleteError(f"the build of {folder.name} failed", redact(reason)) from None


def _last_line_of_output(error: Exception) -> str:
    # A BuildBackendException wraps the error of the process that failed.
    process_error = getattr(error, "exception", error)
    output = getattr(process_error, "output", None) or b""
    return output.decode(errors="replace").strip().rpartition("\n")[2]
