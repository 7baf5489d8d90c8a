"""A lock for many machines, extras and groups is judged one install at a time."""

import pytest

from support.project import run, write, write_rule

LINUX, OTHERS = "sys_platform == 'linux'", "sys_platform != 'linux'"


@pytest.fixture(autouse=True)
def _clash():
    write_rule("clash", 'packages = { a = "<2", b = ">=2" }')


def check(name, *flags):
    return run("check", name, "--rules", "rules", "--no-builtin-rules", "--format", "json", *flags)


def uv_edges(edges):
    """Write edges such as "a 1" or ("a 1", marker) as uv does."""
    tables = []
    for edge in edges:
        pin, marker = (edge, "") if isinstance(edge, str) else edge
        name, version = pin.split()
        more = f', marker = "{marker}"' if marker else ""
        tables.append(f'{{ name = "{name}", version = "{version}"{more} }}')
    return f"[{', '.join(tables)}]"


def uv_package(pin, needs=(), source='registry = "https://example.org"', **sections):
    name, version = pin.split()
    text = f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\n'
    text += f"dependencies = {uv_edges(needs)}\n"
    for section, lists in sections.items():
        text += f"[package.{section}-dependencies]\n"
        text += "".join(f"{key} = {uv_edges(edges)}\n" for key, edges in lists.items())
    return text


def uv_lock(needs=(), *others, head="", **sections):
    project = uv_package("app 1", needs, 'virtual = "."', **sections)
    plain = map(uv_package, ("a 1", "a 2", "b 1", "b 2"))
    top = f'version = 1\nrequires-python = ">=3.10"\n{head}\n'
    write("uv.lock", "".join([top, project, *plain, *others]))
    return check("uv.lock")


def conflict(kind, *names):
    choices = ", ".join(f'{{ package = "app", {kind} = "{name}" }}' for name in names)
    return f"conflicts = [[{choices}]]"


@pytest.mark.parametrize(
    ("here", "there"),
    [
        (LINUX, OTHERS),
        ("python_full_version < '3.11'", "python_full_version >= '3.11'"),
        ("python_full_version >= '3.13'", "python_full_version < '3.13'"),
        ("platform_machine == 'aarch64'", "platform_machine != 'aarch64'"),
    ],
)
def test_one_broken_fork_is_found_and_a_pair_that_never_meets_is_not(here, there):
    assert uv_lock([("a 1", here), ("a 2", there), "b 2"]).ids == ["clash"]
    assert uv_lock([("a 1", here), ("a 2", there), ("b 1", here), ("b 2", there)]).ids == []


def test_a_target_picks_its_fork():
    uv_lock([("a 1", OTHERS), ("a 2", LINUX), "b 2"])
    assert check("uv.lock", "--platform", "linux").status == 0
    assert check("uv.lock", "--platform", "windows").status == 1


def test_markers_add_up_along_the_way_to_a_package():
    middle = uv_package("middle 1", ["a 1"])
    assert uv_lock([("middle 1", LINUX), ("b 2", OTHERS)], middle).ids == []
    assert uv_lock([("middle 1", LINUX), "b 2"], middle).ids == ["clash"]


@pytest.mark.parametrize(("section", "kind"), [("optional", "extra"), ("dev", "group")])
def test_extras_and_groups_meet_unless_they_conflict(section, kind):
    apart = {section: {"old": ["a 1"], "new": ["b 2"]}}
    assert uv_lock(**apart).ids == ["clash"]
    assert uv_lock(head=conflict(kind, "old", "new"), **apart).ids == []
    one_broken = {section: {"old": ["a 1", "b 2"], "new": ["a 2", "b 2"]}}
    assert uv_lock(head=conflict(kind, "old", "new"), **one_broken).ids == ["clash"]


def pylock(*packages, head=""):
    text = f'lock-version = "1.0"\ncreated-by = "pdm"\n{head}\n'
    for pin, marker in packages:
        name, version = pin.split()
        text += f'[[packages]]\nname = "{name}"\nversion = "{version}"\nmarker = "{marker}"\n'
    write("pylock.toml", text)
    return check("pylock.toml")


@pytest.mark.parametrize("variable", ["extras", "dependency_groups"])
def test_a_pylock_is_judged_with_each_extra_and_group(variable):
    old, new = (f"'{name}' in {variable}" for name in ("old", "new"))
    assert pylock(("a 1", old), ("b 2", old), ("a 2", new)).ids == ["clash"]
    assert pylock(("a 1", old), ("b 1", old), ("a 2", new), ("b 2", new)).ids == []


def test_a_pylocks_default_groups_go_with_every_extra():
    packages = ("a 1", "'default' in dependency_groups"), ("b 2", "'plots' in extras")
    assert pylock(*packages, head='default-groups = ["default"]').ids == ["clash"]


def test_a_marker_that_is_not_understood_is_an_error():
    result = pylock(("a 1", "'x' in no_such_variable"), ("b 2", LINUX))
    assert result.status == 2
    assert "pylock.toml" in result.err


@pytest.mark.parametrize(
    ("marker", "ids"),
    [
        ("\"extra == 'plots'\"", ["clash"]),
        (f'{{ main = "{OTHERS}", dev = "{LINUX}" }}', ["clash"]),
        (f'"{OTHERS}"', []),
    ],
)
def test_poetrys_markers(marker, ids):
    first = f'[[package]]\nname = "a"\nversion = "1"\nmarkers = "{LINUX}"\n'
    write("poetry.lock", f'{first}[[package]]\nname = "b"\nversion = "2"\nmarkers = {marker}\n')
    assert check("poetry.lock").ids == ids


def test_pins_that_only_an_unusual_machine_installs_are_not_passed_in_silence():
    marker = "sys_platform == 'freebsd14'"
    write("requirements.txt", f"a==1; {marker}\nb==2; {marker}\nc==1\n")
    report = check("requirements.txt").json
    assert any("a==1" in f"{gap['what']} {gap['why']}" for gap in report["unchecked"])
