"""`check` reads the locks of PDM, Pipenv, pixi and conda-lock."""

import json

import pytest

from support.project import run, write, write_rule

CONDA = "https://conda.example/linux-64"
TORCH, NUMPY = f"{CONDA}/pytorch-2.2.2-cpu_py311_0.conda", f"{CONDA}/numpy-2.0.0-py311h1_0.conda"
OLD_NUMPY = f"{CONDA}/numpy-1.26.4-py311h1_0.tar.bz2"
WHEEL = "https://files.example/numpy-2.0.0-cp311-none-any.whl"


def pixi(environments, packages="[]"):
    lines = ["version: 6", "environments:"]
    for name, platforms in environments.items():
        lines += [f"  {name}:", "    packages:"]
        for platform, files in platforms.items():
            lines += [f"      {platform}:", *(f"      - {file}" for file in files)]
    return "\n".join([*lines, f"packages: {packages}", ""])


def conda_lock(*packages):
    entry = "- name: {}\n  version: {}\n  manager: {}\n  platform: {}\n  url: {}\n"
    return "version: 1\npackage:\n" + "".join(entry.format(*each) for each in packages)


def pipfile_lock(**categories):
    pinned = {
        key: {n: {"version": f"=={v}"} for n, v in x.items()} for key, x in categories.items()
    }
    return json.dumps({"_meta": {"requires": {"python_version": "3.11"}}, **pinned}, indent=1)


def pdm(system):
    return (
        '[[package]]\nname = "torch"\nversion = "2.2.2"\nmarker = "os_name == \'nt\'"\n'
        f'[[package]]\nname = "numpy"\nversion = "2.0.0"\nmarker = "os_name == \'{system}\'"\n'
    )


def check(name, content, *flags):
    write_rule("clash", 'packages = { torch = "<2.3", numpy = ">=2" }')
    write(name, content)
    return run("check", name, "--rules=rules", "--no-builtin-rules", "--format=json", *flags)


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("pdm.lock", pdm("nt"), [2, 6]),
        ("Pipfile.lock", pipfile_lock(default={"torch": "2.2.2"}, develop={"numpy": "2"}), [8, 13]),
        ("pixi.lock", pixi({"x": {"osx-64": [f"conda: {TORCH}", f"conda: {NUMPY}"]}}), [6, 7]),
        (
            "pixi.lock",
            pixi(
                {"x": {"linux-64": [f"conda: {TORCH}", f"pypi: {WHEEL}"]}},
                f"\n- pypi: {WHEEL}\n  name: numpy\n  version: 2.0",
            ),
            [6, 7],
        ),
        (
            "conda-lock.yml",
            conda_lock(
                ("pytorch", "2.2.2", "conda", "win-64", TORCH),
                ("numpy", "2.10", "pip", "win-64", WHEEL),
            ),
            [7, 12],
        ),
        ("conda-linux-64.lock", f"# platform: linux-64\n@EXPLICIT\n{TORCH}#0a\n{NUMPY}\n", [3, 4]),
        ("spec.txt", f"@EXPLICIT\r\n{TORCH}\r\n{OLD_NUMPY}\r\n# pip numpy @ {WHEEL}\r\n", [2, 4]),
    ],
)
def test_a_broken_pair_is_found_at_its_lines(name, content, lines):
    (finding,) = check(name, content).json["findings"]
    assert (finding["id"], [each["line"] for each in finding["locations"]]) == ("clash", lines)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pdm.lock", pdm("posix")),
        (
            "pixi.lock",
            pixi({"x": {"linux-64": [f"conda: {TORCH}"], "win-64": [f"conda: {NUMPY}"]}}),
        ),
        (
            "pixi.lock",
            pixi({"x": {"linux-64": [f"conda: {TORCH}"]}, "y": {"linux-64": [f"conda: {NUMPY}"]}}),
        ),
        ("conda-linux-64.lock", f"@EXPLICIT\n{TORCH}\n{CONDA}/numpy-2.0.0-h1_0.conda\n"),
    ],
)
def test_packages_that_never_meet_are_no_fault(name, content):
    result = check(name, content)
    assert (result.status, result.ids) == (0, [])


def test_a_lock_for_another_platform_is_not_called_clean():
    content = pixi({"x": {"linux-64": [f"conda: {TORCH}", f"conda: {NUMPY}"]}})
    result = check("pixi.lock", content, "--platform=windows")
    assert result.status == 2 and "no packages for the target's platform" in result.err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Pipfile.lock", "<<<<<<< HEAD\n{}", "is not as Pipenv writes it"),
        ("pixi.lock", "version: 6\nenvironments: [", "is not as pixi writes it"),
        ("pixi.lock", "version: 99\n", "has format 99"),
        ("conda-lock.yml", "package: 3\n", "is not as conda-lock writes it"),
        ("conda-linux-64.lock", "@EXPLICIT\nnumpy==2\n", "is not the address of a file"),
    ],
)
def test_a_damaged_lock_is_named(name, content, message):
    result = check(name, content)
    assert result.status == 2 and message in result.err


def test_the_fix_is_a_command_of_the_locks_own_tool():
    assert check("pdm.lock", pdm("nt")).json["findings"][0]["fix"].startswith("pdm add ")
