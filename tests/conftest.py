import os
import shutil

import pytest

from resolve_env.cli import console
from resolve_env.config import machine
from resolve_env.index import transport
from resolve_env.machine.gpus import Detection
from support.index import FolderIndex
from support.server import IndexServer

_HOST_SETTINGS = ("PIP_", "UV_", "RESOLVE_ENV_", "CONDA_", "CUDA_", "VIRTUAL_ENV", "NO_COLOR")


@pytest.fixture(autouse=True)
def _scratch_project(request, tmp_path, monkeypatch):
    """Each test runs in an empty project, cut off from this machine's settings and GPUs."""
    project = tmp_path / "project"
    (project / ".git").mkdir(parents=True)
    monkeypatch.chdir(project)
    monkeypatch.setattr(machine, "detect_gpus", lambda knowledge: Detection(()))
    if request.node.get_closest_marker("live"):
        return
    for name in list(os.environ):
        if name.startswith(_HOST_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "index").as_uri())
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("RESOLVE_ENV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setattr(transport, "_FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(console, "SECONDS_BETWEEN_SIGNS", 3600)


@pytest.fixture
def index(tmp_path):
    """The default index."""
    return FolderIndex(tmp_path / "index")


@pytest.fixture
def serve():
    servers = []

    def start(index, **options):
        servers.append(IndexServer(index, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def server(index, serve, monkeypatch):
    """The default index, over HTTP."""
    started = serve(index)
    monkeypatch.setenv("PIP_INDEX_URL", started.url)
    return started


@pytest.fixture(params=["pip", "uv"])
def installer(request):
    """Runs a test once with each installer."""
    if request.param == "pip":
        request.getfixturevalue("without_uv")
    elif not shutil.which("uv"):
        pytest.skip("needs uv on PATH")
    return request.param


@pytest.fixture
def without_uv(monkeypatch):
    which = shutil.which

    def all_but_uv(name, **options):
        return None if name == "uv" else which(name, **options)

    monkeypatch.setattr(shutil, "which", all_but_uv)
