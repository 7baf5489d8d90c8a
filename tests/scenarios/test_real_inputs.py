import subprocess
from pathlib import Path

import pytest

from support.git import commit_all, git
from support.index import sdist_bytes
from support.project import TARGET, Venv, pins, run, write

PROJECT = '[project]\nname = "tool"\nversion = "1.0"\ndependencies = ["dep"]\n'
BACKEND = """
import os
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    os.mkdir(f"{folder}/tool-1.dist-info")
    with open(f"{folder}/tool-1.dist-info/METADATA", "w") as file:
        file.write("Name: tool\\nVersion: 1\\nRequires-Dist: dep\\n")
    return "tool-1.dist-info"
"""


@pytest.fixture(autouse=True)
def dep(index):
    index.add("dep 1", date="2020-01-01")
    index.add("dep 2", date="2099-01-01")
    index.add("tool 99")


def lock(text, *flags):
    write("requirements.in", text)
    return run("lock", *TARGET, "--gpu", "none", *flags)


def lines(path="requirements.txt"):
    return [x for x in Path(path).read_text().splitlines() if x and x.lstrip()[0] != "#"]


@pytest.fixture
def repository(tmp_path):
    write(tmp_path / "tool/pyproject.toml", PROJECT)
    return tmp_path / "tool"


def test_a_branch_is_locked_to_a_commit_until_it_is_upgraded(repository):
    first, url = commit_all(repository), f"git+{repository.as_uri()}"
    assert (lock(url).status, lines()) == (0, ["dep==2", f"tool @ {url}@{first}"])
    second = commit_all(repository)
    assert (lock(f"{url}\ndep<2", "--offline").status, lines()[1][-40:]) == (0, first)
    assert (lock(url, "-P", "tool").status, lines()[1][-40:]) == (0, second)
    assert (lock(f"{url}@{first[:8]}").status, lines()[1][-40:]) == (0, first)
    assert lock(f"{url}@nowhere").status == 3


def test_tags_subdirectories_and_pylock(tmp_path):
    write(tmp_path / "mono/py/pyproject.toml", PROJECT)
    commit = commit_all(tmp_path / "mono")
    git("tag", "-am", "one", "v1", cwd=tmp_path / "mono")
    url = f"git+{(tmp_path / 'mono').as_uri()}@v1#subdirectory=py"
    assert lock(f"tool @ {url}", "-o", "pylock.toml").status == 0
    assert f'commit-id = "{commit}"' in Path("pylock.toml").read_text()
    assert "holds tool, not other" in lock(f"other @ {url}").err


def test_a_wheel_url_is_hashed_and_installs(index, server, without_uv):
    wheel = index.add("local 1", "dep", files={"local.py": ""})
    url = f"{server.url}/local/{wheel.name}"
    assert lock(url, "--generate-hashes").status == 0
    assert f"local @ {url} \\" in lines()
    venv = Venv()
    write("requirements.in", url)
    assert run("lock", "--venv", "venv", "--generate-hashes").status == 0
    assert (run("sync", "--venv", "venv").status, venv.installed) == (0, ["dep-2", "local-1"])


def test_an_archive_and_an_editable_folder():
    Path("tool.tar.gz").write_bytes(sdist_bytes("x", {"pyproject.toml": PROJECT}))
    assert (lock("tool.tar.gz").status, lines()) == (0, ["dep==2", "./tool.tar.gz"])
    write("pyproject.toml", PROJECT + '[project.optional-dependencies]\nold = ["dep<2"]')
    assert (lock("-e .[old]").status, lines()) == (0, ["dep==1", "-e .[old]"])


def test_a_version_that_only_a_build_knows_meets_any_bound(index):
    index.add("user 1", "tool>=5")
    write("pyproject.toml", PROJECT.replace('version = "1.0"', 'dynamic = ["version"]'))
    assert "its version is not known" in lock("-e .\nuser").err
    assert lines() == ["dep==2", "-e .", "user==1"]


def test_build_code_runs_only_with_consent():
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    write("lib/pyproject.toml", f'{system}\n[project]\nname = "tool"\ndynamic = ["dependencies"]')
    write("lib/backend.py", BACKEND)
    result = lock("./lib")
    assert (result.status, "--allow-build" in result.err) == (2, True)
    assert (lock("./lib", "--allow-build").status, lines()) == (0, ["dep==2", "./lib"])


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "NEEDS = ['dep<2']\nsetup(name='x', install_requires=NEEDS)"},
        {
            "setup.py": "setup(install_requires=open('requirements/a.txt').read().splitlines())",
            "requirements/a.txt": "# one\ndep<2",
        },
        {"setup.cfg": "[metadata]\nname = x\n[options]\ninstall_requires =\n  dep<2 # why"},
        {"job.py": '# /// script\r\n# dependencies = [\r\n#   "dep<2",\r\n# ]\r\n# ///\r\n'},
        {"environment.yml": "dependencies:\n- python=3.11\n- pip:\n  - dep<2"},
    ],
)
def test_each_kind_of_input(files):
    for name, text in files.items():
        write(name, text)
    result = run("lock", next(iter(files)), "-o", "out.txt", *TARGET)
    assert (result.status, pins("out.txt")) == (0, {"dep": "1"})
    assert run("check", next(iter(files))).status == 0


def test_a_computed_setup_py_is_refused_and_not_run():
    write("setup.py", "open('ran', 'w')\nx = ['a']\nx.append('b')\nsetup(install_requires=x)")
    result = run("lock", *TARGET)
    assert (result.status, "--allow-build" in result.err, Path("ran").exists()) == (2, True, False)


def test_only_known_conda_packages_are_taken_from_the_index(index):
    index.add("numpy 1.26.4")
    write("environment.yml", "dependencies:\n- numpy=1.26\n- tool")
    result = run("lock", *TARGET)
    assert (pins(), "tool (environment.yml:3)" in result.err) == ({"numpy": "1.26.4"}, True)


def test_from_env_locks_what_is_installed():
    Venv().put("dep 1")
    assert run("lock", "--from-env", "--venv", "venv").status == 0
    assert lines("requirements.lock") == ["dep==1"]


def test_exclude_newer_git_takes_the_date_of_the_input():
    assert lock("dep", "--exclude-newer", "git").status == 2
    commit_all()
    assert (lock("dep", "--exclude-newer", "git").status, pins()) == (0, {"dep": "1"})


def test_an_override_replaces_what_a_package_asks_for(index):
    index.add("strict 1", "dep==1")
    write("over.txt", "dep>=2")
    assert (lock("strict", "--override", "over.txt").status, pins()["dep"]) == (0, "2")
    assert "--override over.txt" in Path("requirements.txt").read_text()


def test_pip_tools_settings_are_honoured_and_others_named():
    write("pyproject.toml", "[tool.pip-tools]\ngenerate_hashes = true\npip-args = 'x'")
    assert "pip-args is not supported" in lock("dep").err
    assert "--hash=" in lines()[1]
    assert "no option --pip-args" in lock("dep", "--pip-args", "x").err


def test_a_dry_run_in_pip_tools_settings_prints_the_lock_and_writes_none():
    write("pyproject.toml", "[tool.pip-tools]\ndry-run = true")
    assert "dep==" in lock("dep").out
    assert not Path("requirements.txt").exists()


def test_bash_completes_commands_and_flags():
    script = run("completion", "bash").out

    def complete(*words):
        ask = f"COMP_WORDS=(x {' '.join(words)}); COMP_CWORD={len(words)}; _shtab_resolve_env"
        command = ["bash", "-c", f"{script}\n{ask}; echo ${{COMPREPLY[*]}}"]
        return subprocess.run(command, capture_output=True, text=True).stdout.split()

    assert complete("au") == ["audit"]
    assert complete("rules", "ma") == ["matrix"]
    assert complete("check", "a.txt", "--fa") == ["--fail-on"]
    assert complete("a.in", "--gen") == ["--generate-hashes"]
    assert complete("check", "--format", "sa") == ["sarif"]
    write("mine.txt", "")
    assert complete("check", "mi") == ["mine.txt"]
