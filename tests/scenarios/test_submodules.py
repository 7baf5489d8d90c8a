"""The link check of an environment looks at the submodules and namespaces that people import."""

import pytest

from support.project import TARGET, Venv, lock, pins, run, write

BROKEN = "from engine import gone"


def audit(package, files, *flags):
    venv = Venv()
    venv.put("engine 2", files={"engine.py": "kept = 1"})
    venv.put(f"{package} 1", "engine", files=files)
    result = run("audit", "venv", "--format", "json", *flags)
    links = [each for each in result.json["findings"] if each["id"].startswith("link-")]
    return result.status, [(each["severity"], each["summary"].split(":")[0]) for each in links]


def test_a_popular_submodule_that_is_broken_is_a_warning():
    files = {"scikeras/__init__.py": "", "scikeras/wrappers.py": BROKEN}
    assert audit("scikeras", files) == (1, [("warning", "`import scikeras.wrappers` fails")])


@pytest.mark.parametrize(
    ("code", "status", "severity"),
    [("import scikeras", 0, "note"), ("import scikeras.wrappers", 1, "error")],
)
def test_the_source_decides_whether_it_matters(code, status, severity):
    write("src/main.py", code)
    files = {"scikeras/__init__.py": "", "scikeras/wrappers.py": BROKEN}
    found_status, findings = audit("scikeras", files, "--source", "src")
    assert (found_status, [found for found, _ in findings]) == (status, [severity])


def test_another_public_submodule_is_a_note():
    files = {"acme/__init__.py": "", "acme/train/__init__.py": BROKEN}
    assert audit("acme", files) == (0, [("note", "`import acme.train` fails")])


@pytest.mark.parametrize(
    "files",
    [
        {"acme/_inner.py": BROKEN},
        {"acme/tests/__init__.py": BROKEN},
        {"acme/plots.py": f"import an_extra\n{BROKEN}"},
    ],
)
def test_private_and_optional_submodules_are_left_alone(files):
    assert audit("acme", {"acme/__init__.py": "", **files}) == (0, [])


@pytest.mark.parametrize("package", ["big-kit-llms-acme", "named-otherwise"])
def test_a_part_of_a_namespace_is_a_main_module(package):
    status, [(severity, _)] = audit(package, {"big_kit/llms/acme/__init__.py": BROKEN})
    assert (status, severity) == (1, "error")


def test_each_of_several_parts_is_a_submodule():
    files = {"kit/graph/__init__.py": BROKEN, "kit/store/__init__.py": ""}
    assert audit("kit", files) == (0, [("note", "`import kit.graph` fails")])


def test_a_lock_follows_a_part_of_a_namespace(index):
    index.add("engine 1", files={"engine.py": "gone = 1"})
    index.add("engine 2", files={"engine.py": ""})
    index.add("big-kit-acme 1", "engine", files={"big_kit/acme/__init__.py": BROKEN})
    assert (lock("big-kit-acme").status, pins()["engine"]) == (0, "1")


def test_check_looks_at_submodules_when_asked_for_the_link_check(index):
    index.add("engine 2", files={"engine.py": ""})
    files = {"scikeras/__init__.py": "", "scikeras/wrappers.py": BROKEN}
    index.add("scikeras 1", "engine", files=files)
    write("requirements.txt", "scikeras==1\nengine==2\n")
    result = run("check", "requirements.txt", "--link-check", *TARGET)
    assert (result.status, "`import scikeras.wrappers` fails" in result.out) == (1, True)
