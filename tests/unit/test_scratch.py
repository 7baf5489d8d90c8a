"""A scratch environment is reused, and must hold nothing of what was there before."""

from resolve_env.machine.interpreter import find_environment
from resolve_env.sandbox.scratch import install
from support.project import Venv, write


def test_a_folder_that_only_a_cache_kept_alive_is_removed(index):
    index.add("kept 1", files={"kept/__init__.py": ""})
    venv = Venv()
    write(venv.site / "gone/core/__pycache__/kernel.nbi", "")
    install(find_environment(venv.folder), write("r.txt", f"-i {index.url}\nkept==1\n"))
    assert [(venv.site / name).exists() for name in ("kept", "gone")] == [True, False]
