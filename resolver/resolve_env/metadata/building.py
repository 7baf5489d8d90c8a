"""Asking a project's build backend for its metadata. This runs its code, so it needs consent."""

from pathlib import Path

from resolve_env.metadata.core import Metadata, parse_metadata
from resolve_env.model.url import redact
from resolve_env.system.errors import IncompleteError


def built_metadata(folder: Path) -> Metadata:
    """In an isolated environment, with the Python that this tool runs on."""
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
        said = getattr(getattr(error, "exception", error), "output", None) or b""
        last = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise IncompleteError(
            f"the build of {folder.name} failed", redact(last or str(error))
        ) from None
