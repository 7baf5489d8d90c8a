from pathlib import Path

import pytest

from support.knowledge import KNOWLEDGE
from support.project import Venv, lock, pins, run, write, write_rule


@pytest.fixture
def pair(index):
    index.releases("app", "1 2 3", "lib")
    index.releases("lib", "1 2 3")


def test_a_transitive_package_moves_first_and_the_lock_says_why(pair):
    write_rule("clash", 'packages = { app = ">=2", lib = ">=2" }')
    assert lock("app", "--no-builtin-rules", "--no-link-check").err == (
        "Locked 2 packages in requirements.txt\n"
        "Target: Python 3.11, linux-x86_64-glibc2.28, no GPU\n"
        "Held back:\n"
        "  - lib 1, not 3\n"
        "      otherwise: clash breaks [clash]\n"
        "note: the input is requirements.in\n"
        f"Checked: 1 rule of {KNOWLEDGE.date}\n"
        "Not checked:\n"
        "  - Imports between packages: the link check is off\n"
        "  - Whether the lock runs: nothing was installed or imported\n"
        "  - Vulnerabilities that later releases of lib have fixed: "
        "the index offers no advisories\n"
    )
    expected = "lib==1\n    # via app\n    # held back: clash: clash breaks\n"
    assert Path("requirements.txt").read_text().endswith(expected)


@pytest.mark.parametrize(("order", "kept"), [("app lib", "app"), ("lib app", "lib")])
def test_earlier_requirements_stay_newer(pair, order, kept):
    write_rule("clash", 'packages = { app = ">=2", lib = ">=2" }')
    lock(order)
    assert pins() == {"app": "1", "lib": "1"} | {kept: "3"}


def test_a_rule_of_three_binds_only_when_all_are_there(pair, index):
    index.add("plugin 1")
    write_rule("trio", 'packages = { app = "*", lib = "==3", plugin = "*" }')
    lock("app")
    assert pins() == {"app": "3", "lib": "3"}
    lock("app plugin")
    assert pins()["lib"] == "2"


def test_a_rule_adds_a_missing_package_unless_a_substitute_is_there(pair, index):
    index.add("runtime 1", "helper")
    index.releases("runtime-gpu", "1")
    index.releases("helper", "1")
    write_rule("wants", 'packages = { app = "*" }\nabsent = ["runtime", "runtime-gpu"]')
    assert "Added:\n  - runtime 1\n" in lock("app").err
    assert "runtime==1\n    # added: wants: wants breaks\n" in Path("requirements.txt").read_text()
    assert "helper" in pins()
    lock("app runtime-gpu")
    assert "runtime" not in pins()


def test_a_warning_is_avoided_where_the_pins_allow(pair):
    write_rule("avoidable", 'packages = { lib = "==3" }', "warning")
    write_rule("pinned", 'packages = { app = "==3" }', "warning")
    result = lock("app==3")
    assert (result.status, pins()) == (0, {"app": "3", "lib": "2"})
    assert "warning: pinned breaks [pinned]" in result.err
    assert "# warning: pinned: pinned breaks" in Path("requirements.txt").read_text()


@pytest.mark.parametrize(("uses", "version"), [("fsdp", "2"), ("lora", "3")])
def test_declared_uses_decide_the_severity(pair, uses, version):
    write_rule("niche", 'packages = { lib = "==3" }', "note", 'uses = ["fsdp"]')
    result = lock("lib", "--uses", uses)
    assert pins() == {"lib": version}
    assert ("note: lib 3: niche breaks" in result.err) == (version == "3")


def test_a_misspelt_use_or_ignored_id_is_refused(pair):
    assert "did you mean fsdp?" in lock("lib", "--uses", "fsdpp").err
    assert "did you mean torch-numpy2-abi?" in lock("lib", "--ignore", "torch-numpy2").err


def test_an_ignored_rule_is_listed_as_not_checked(pair):
    write_rule("clash", 'packages = { lib = "==3" }')
    write("resolve-env.toml", 'ignore = { clash = "we patch it" }')
    assert "Rule clash: it is ignored: we patch it" in lock("lib").err
    assert pins() == {"lib": "3"}


def test_no_solution_gives_every_rule_and_a_change_that_was_solved(pair, index):
    index.releases("tool", "1 2 3 4 5")
    index.add("app 2.1", "lib>3")
    write_rule("first", 'packages = { app = "==2" }')
    write_rule("second", 'packages = { tool = ">=2,<5" }')
    result = lock("app==2 tool==4")
    assert (result.status, Path("requirements.txt").exists()) == (1, False)
    assert result.err == (
        "error: no lock is possible for Python 3.11, linux-x86_64-glibc2.28, no GPU\n"
        "These cannot all hold:\n"
        "  - requirements.in:1 asks for app==2\n"
        "  - rule first forbids app==2: first breaks.\n"
        "Nor can these:\n"
        "  - requirements.in:2 asks for tool==4\n"
        "  - rule second forbids tool>=2,<5: second breaks.\n"
        "What the rules advise:\n"
        "  - first: Move on.\n"
        "  - second: Move on.\n"
        "The smallest change that solves:\n"
        "  - requirements.in:1: app==2 -> app==1\n"
        "  - requirements.in:2: tool==4 -> tool==5\n"
        "hint: make that change, or add --relax to lock as if you had\n"
        "hint: if a rule does not concern this project, add --ignore first\n"
    )
    assert "Relaxed" in lock("app==2 tool==4", "--relax", "-q").err
    assert pins() == {"app": "1", "lib": "3", "tool": "5"}
    assert Path("requirements.in").read_text() == "app==2\ntool==4\n"


def test_a_range_with_only_yanked_releases_is_relaxed_to_a_usable_one(index):
    index.add("a 1")
    index.add("a 2", yanked=True)
    result = lock("a>1")
    assert "a 2 is yanked" in result.err
    assert "a>1 -> a==1" in result.err


def test_a_release_that_hides_its_dependencies_is_no_escape(index):
    index.add("app 1")
    index.add("app 2", "x", "y", "z")
    for name in "xyz":
        index.add(f"{name} 1")
    write_rule("clash", 'packages = { app = "*", x = "*" }')
    assert "app 1 and older are no way out: it declares no dependencies" in lock("app").err


def test_an_ancient_release_is_no_escape_if_another_package_can_give_way(index):
    for pin, date in [("old 1", "2018"), ("old 2", "2023"), ("new 1", "2022"), ("new 2", "2025")]:
        index.add(pin, date=f"{date}-01-01")
    write_rule("clash", 'packages = { old = ">=2", new = ">=2" }')
    assert "new 1, not 2: a long walk back, of 36 months" in lock("new old").err
    assert pins() == {"old": "2", "new": "1"}


def test_a_warning_is_not_worth_an_ancient_release(index):
    index.add("a 1", date="2018-01-01")
    index.add("a 2", date="2025-01-01")
    write_rule("one-use", 'packages = { a = ">=2" }', "warning")
    assert "warning: one-use breaks" in lock("a").err
    assert pins() == {"a": "2"}


def test_a_package_is_not_walked_back_to_keep_its_own_dependency_new(index):
    index.releases("numpy", "1 2")
    index.add("numba 0.1", "numpy")
    index.releases("numba", "1 2 3 4 5 6", "numpy<2")
    lock("numpy numba")
    assert pins() == {"numba": "6", "numpy": "1"}


@pytest.mark.parametrize(
    ("gpu", "driver", "torch"),
    [("V100", "580", "2.10.0"), ("6.1", "570", "2.7.1"), ("T4", "470", "2.0.1")],
)
def test_hardware_constrains_torch(index, gpu, driver, torch):
    index.releases("torch", "2.0.1 2.1.0 2.7.1 2.8.0 2.10.0 2.11.0")
    assert (
        f"Held back:\n  - torch {torch}, not 2.11.0"
        in lock("torch", "--driver", driver, gpu=gpu).err
    )


def test_one_lock_serves_several_gpus(index):
    index.releases("torch", "2.7.1 2.8.0 2.11.0")
    lock("torch", "--gpu", "RTX 5090", gpu="V100")
    assert pins() == {"torch": "2.8.0"}
    assert lock("torch", "--gpu", "RTX 5090", gpu="GTX 1080").status == 1


def test_a_torch_newer_than_the_table_is_read_from_its_wheel(index, server):
    index.add("torch 2.16.0")
    files = {
        "torch/version.py": "cuda: Optional[str] = '13.4'\n",
        "torch/lib/libtorch_python.so": b"\x7fELF\0sm_80 sm_90\0",
    }
    index.add("torch 9.0.0", files=files)
    lock("torch", gpu="T4")
    assert pins() == {"torch": "2.16.0"}
    lock("torch", "-U", gpu="A100")
    assert pins() == {"torch": "9.0.0"}


def test_the_lock_comes_before_what_is_installed_and_that_before_the_newest(pair):
    venv = Venv(".venv")
    venv.put("app 1")
    venv.put("lib 2")
    write("requirements.in", "app\n")
    write("requirements.txt", "app==2\n    # via -r requirements.in\n")
    assert "1 pin kept as installed" in run().err
    assert pins() == {"app": "2", "lib": "2"}
    run("-P", "lib")
    assert pins() == {"app": "2", "lib": "3"}
    run("-U")
    assert pins() == {"app": "3", "lib": "3"}


def test_a_locked_pin_that_breaks_a_rule_moves_to_its_nearest_neighbour(index):
    index.releases("a", "1 2 3 4")
    lock("a==2")
    write_rule("bad", 'packages = { a = "==2" }')
    assert "Changed: a 2 -> 3" in lock("a").err


def test_why(pair, index):
    write_rule("clash", 'packages = { app = ">=2", lib = ">=2" }')
    lock("app>=2")
    assert run("why", "LIB").out == (
        "lib 1 is in the lock because:\n"
        "  - app 3 needs lib\n"
        "It cannot be newer, because:\n"
        "  - requirements.in:1 asks for app>=2\n"
        "  - rule clash forbids app>=2 with lib>=2: clash breaks.\n"
        "What the rules advise:\n"
        "  - clash: Move on.\n"
    )
    assert "It is the newest release." in run("why", "app").out
    index.add("app 4")
    assert "Only the lock keeps it: -P app would give 4." in run("why", "app").out
    assert "did you mean app?" in run("why", "apps").err


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ("app", {"app": "2", "shim": "2"}),
        ("app shim other==2", {"app": "2", "shim": "2", "other": "2"}),
        ("app other==1", {"app": "2", "other": "1"}),
        ("app shim==3", {"app": "2", "shim": "3", "other": "1"}),
        ("app shim==3 other==2", {"app": "1", "shim": "3", "other": "2"}),
        ("app==1", {"app": "1"}),
    ],
)
def test_a_rule_is_mended_by_any_of_its_exceptions(index, requirements, expected):
    index.releases("app", "1 2")
    index.releases("shim", "1 2 3")
    index.releases("other", "1 2")
    unless = 'unless = { unpublished = "*", shim = "<3", other = "<2" }'
    write_rule("app-alone", f'packages = {{ app = ">=2" }}\n{unless}')
    assert lock(requirements).status == 0
    assert pins() == expected
    assert run("check", "requirements.txt", "--rules", "rules").status == 0


def test_a_refusal_names_the_exception_that_a_pin_rules_out(index):
    index.add("app 2")
    index.releases("shim", "2 3")
    write_rule("app-alone", 'packages = { app = ">=2" }\nunless = { shim = "<3" }')
    result = lock("app shim==3")
    assert result.status == 1
    assert "rule app-alone forbids app>=2 with no shim<3" in result.err
    assert "shim==3 -> shim==2" in result.err
