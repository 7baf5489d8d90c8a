"""Errors that no rule knows. Each traceback comes from a real run."""

import subprocess

import pytest

from support.project import Venv, run, write

OLD = """
class Client:
    def __init__(self, proxies=None): self.open = True
    def get(self, url, retries=0): pass
def fetch(a, b): pass
"""
NEW = """
class Client:
    def __init__(self): pass
    def get(self, url): pass
def fetch(a): pass
"""


@pytest.fixture(autouse=True)
def releases(index):
    index.releases("httpx", "1 2 3", files={"httpx/__init__.py": OLD})
    index.releases("httpx", "4 5", files={"httpx/__init__.py": NEW})


def fail(code, main="import groq\ngroq.work()", provider=NEW):
    """Run a script that calls a package which calls another, and keep its traceback."""
    venv = Venv()
    venv.put("httpx 5", files={"httpx/__init__.py": provider})
    venv.put("groq 1", "httpx", files={"groq/__init__.py": code})
    write("main.py", main)
    write("log", subprocess.run([venv.python, "main.py"], capture_output=True, text=True).stderr)


def diagnosed(*flags):
    return run("diagnose", "log", "--no-builtin-rules", "--format", "json", *flags).json["findings"]


@pytest.mark.parametrize(
    "code",
    [
        "import httpx\ndef work(): httpx.Client(proxies=1)",
        "from httpx import (\n Client,\n)\ndef work(): Client().get('a', retries=1)",
        "import httpx as h\ndef work(): h.fetch(1, 2)",
        "import httpx\ndef work():\n client = httpx.Client()\n client.open",
    ],
)
def test_the_caller_and_the_last_release_that_served_it_are_named(index, code):
    index.add("groq 1", "httpx")
    fail(code)
    (found,) = diagnosed("--venv", "venv")
    assert (found["packages"], found["confidence"]) == ({"groq": "1", "httpx": "5"}, "high")
    assert found["fix"] == "python -m pip install 'httpx<=3'"


def test_a_log_from_another_machine_is_read_with_the_indexs_files(index):
    code = "from httpx import Client\ndef work(): Client(proxies=1)"
    index.add("groq 1", "httpx", files={"groq/__init__.py": code})
    fail(code)
    Venv().site.joinpath("groq/__init__.py").unlink()
    write("r.txt", "groq==1\nhttpx==5")
    (found,) = diagnosed("--lock", "r.txt")
    assert (found["packages"], "<=3" in found["fix"]) == ({"groq": "1", "httpx": "5"}, True)


def test_the_fix_takes_along_what_must_move_with_it(index):
    index.add("groq 1", "httpx")
    index.add("timm 1", "httpx")
    index.add("timm 2", "httpx>=4")
    fail("", main="import httpx\nhttpx.Client(proxies=1)")
    Venv().put("timm 2", "httpx>=4")
    (found,) = diagnosed("--venv", "venv")
    assert found["summary"].startswith("your code passes proxies to Client")
    assert found["fix"] == "python -m pip install timm==1 'httpx<=3'"


def test_no_fix_is_given_that_does_not_solve(index):
    index.add("groq 1", "httpx>=4")
    fail("import httpx\ndef work(): httpx.Client(proxies=1)")
    (found,) = diagnosed("--venv", "venv")
    assert (found["fix"], "does not fit" in found["remedy"]) == ("", True)


@pytest.mark.parametrize(
    "main",
    [
        "import httpx\nhttpx.Client(proxys=1)",
        "import httpx\nhttpx.Client().opened",
        "class Client: pass\nClient().open",
        "None.open",
        "import os\nos.nothing",
        "import httpx\nopen('weights.bin')",
    ],
)
def test_a_slip_in_the_code_has_no_known_cause(main):
    fail("", main=main)
    result = run("diagnose", "log", "--no-builtin-rules", "--venv", "venv")
    assert (result.status, "The cause is not known" in result.out) == (0, True)


def test_an_import_that_fails_in_another_packages_code_names_both():
    fail("import httpx\nhttpx.field()", provider="def field(): raise TypeError('not both')")
    (found,) = diagnosed()
    assert (list(found["packages"]), found["confidence"]) == (["groq", "httpx"], "medium")
    assert found["fix"].startswith("resolve-env lock --run ")


@pytest.mark.parametrize(
    "error",
    ["ImportError: cannot import name 'NotRequired' from 'typing'", "No module named 'imghdr'"],
)
def test_what_another_python_has_is_laid_to_the_python(error):
    write("log", f'File "/v/site-packages/groq/a.py", line 1, in <module>\n{error}')
    (found,) = diagnosed()
    assert (list(found["packages"]), "release of Python" in found["remedy"]) == (["groq"], True)
