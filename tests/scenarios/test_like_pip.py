"""pip, pip-compile and uv as oracles, on seeded generated files and a folder index."""

import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name
from packaging.version import Version
from pip._internal.exceptions import PipError
from pip._internal.req.constructors import install_req_from_parsed_requirement
from pip._internal.req.req_file import parse_requirements

from resolve_env.inputs.requirements import read_requirements
from resolve_env.lockfile.existing import read_lock
from resolve_env.model.demand import Inputs
from resolve_env.model.markers import marker_environment
from resolve_env.model.target import Platform
from resolve_env.model.url import expand_variables
from resolve_env.system.errors import InputError
from support.project import lock, pins, run, write

NAMES = ("a", "A_b", "zope.Interface", "x-1", "${NAME}")
EXTRAS = ("", "", "[gpu]", " [ One , two_2 ]", "[]")
RANGES = ("", "==1.0", " >= 1.2 , < 2", "~=1.4.2", " (==2.*)", "===1.0", "==1+cu121", "!=v1.0RC1")
MARKERS = ("", "", '; os_name == "nt"', " ;python_version<'3.9' or 'a' in sys_platform")
HASHES = ("", "", " --hash=sha256:00", " --hash sha256:00 \\\n    --hash=sha512:11")
COMMENTS = ("", "", " # why", "\t#-r x", "  # 依赖 'open", " # swallows \\\nb")
LOCATED = (
    "a @ https://files.example/a.zip",
    "a[gpu]@https://files.example/a.zip ; os_name == 'nt'",
    "https://files.example/a.zip;v=1#egg=a ; os_name == 'nt'",
    "https://files.example/a_b-1.0-py3-none-any.whl#sha256=00",
    "https://files.example/a-1.0%2Bcpu-py3-none-any.whl; os_name == 'nt'",
    "git+https://git.example/a.git@v1#egg=a",
    "-e git+https://${NAME}@git.example/a.git#egg=a&subdirectory=b",
    "--editable=git+https://git.example/a.git#egg=a",
    "${WHEEL}",
)
OTHER = ("", "  ", "# alone \\", "\f", "# c\u2028d", "--pre", "-i 'https://index.example/s'")
WRONG = ("a=1", "a 1", "a b", "a==1#c", "a[", "a; nonsense", "--nonsense", "-r", "-f 'x", "a>=1.*")
INCLUDES = ("-r {}", "-r{}", "--requirement={}", '--requirem "{}"', "-c {}", "--constraint {}")


def generated_line(rng):
    if rng.random() < 0.3:
        return rng.choice(rng.choices((LOCATED, OTHER, WRONG), (5, 5, 1))[0])
    line = "".join(map(rng.choice, (NAMES, EXTRAS, RANGES, MARKERS)))
    if rng.random() < 0.2:
        at = rng.randint(1, len(line))
        line = f"{line[:at]}\\\n{line[at:]}"
    return rng.choice(("", " ", "\t")) + line + rng.choice(HASHES) + rng.choice(COMMENTS)


def generate_files(rng):
    for name, inner in (("r.in", "sub/b.in"), ("sub/b.in", "../c.in"), ("c.in", "")):
        lines = [generated_line(rng) for _ in range(rng.randint(1, 4))]
        if inner:
            lines.insert(rng.randint(0, len(lines)), rng.choice(INCLUDES).format(inner))
        text = ("\n".join(lines) + rng.choice(("", "\n"))).replace("\n", rng.choice(("\n", "\r\n")))
        write(name, "").write_bytes(text.encode(rng.choice(("utf-8", "utf-8-sig", "utf-16"))))


def described(name, specifier, extras, marker, url, editable):
    extras = sorted(map(canonicalize_name, extras))
    return f"{canonicalize_name(name)} {extras} {specifier} {marker} {url or ''} {editable}"


def as_pip_reads(path):
    found = {False: [], True: []}
    for parsed in parse_requirements(path, session=None):
        x = install_req_from_parsed_requirement(parsed)
        url = x.link and x.link.url
        text = described(x.name, x.specifier, x.extras, x.markers, url, x.editable)
        found[parsed.constraint].append(text)
    return [*found[False], "constraints", *found[True]]


def as_we_read(path):
    def each(demands):
        for x in demands:
            url = x.url and expand_variables(x.url.typed)
            yield described(x.name, x.specifier, x.extras, x.marker, url, x.editable)

    read_requirements(Path(path), inputs := Inputs())
    return [*each(inputs.demands), "constraints", *each(inputs.constraints)]


@pytest.mark.parametrize("seed", range(4))
def test_generated_files_are_read_or_refused_as_pip_does(seed, monkeypatch):
    monkeypatch.setenv("NAME", "from-variable")
    monkeypatch.setenv("WHEEL", "https://files.example/w-2-py3-none-any.whl")
    rng, accepted = random.Random(seed), 0
    for _ in range(60):
        generate_files(rng)
        try:
            expected = as_pip_reads("r.in")
        except (PipError, ValueError):  # An older pip lets the error of a bad marker through.
            with pytest.raises(InputError):
                as_we_read("r.in")
        else:
            assert as_we_read("r.in") == expected
            accepted += 1
    assert 30 < accepted < 60


@pytest.fixture
def stack(index):
    index.releases(
        "app",
        "1.0 2.0",
        "Core_Lib>=1",
        "plug[fast]; extra == 'gpu'",
        "unused; extra == 'docs'",
        "unused; python_version < '3'",
        extras=["gpu", "docs"],
    )
    index.releases("Core_Lib", "1.0 1.5 2.0 3.0rc1", "base")
    index.add("Core_Lib 1.5", "base", tag="py3-none-win_arm64")
    index.releases("plug", "0.9 1.0.post1", "core-lib<3", "speed; extra == 'fast'", extras=["fast"])
    index.releases("base", "1 2")
    index.add("tool 1", "base")
    index.add("tool 2", "base>=5")
    for name in ("speed", "unused", "base-2", "base2"):
        index.add(f"{name} 1")
    write("requirements.in", "App[gpu]\n-r sub/more.in\n-c limits.txt\nunused; os_name == 'java'\n")
    write("sub/more.in", "tool\nbase2\nbase_2\nBASE>=1\n")
    write("limits.txt", "core.lib<2\nunused==1\n")
    write("second.in", "plug\n")
    write("flag.txt", "speed<5\nplug<1\n")
    return index


def pip_compile(*words):
    command = [sys.executable, "-m", "piptools", "compile", "--no-config", "--cache-dir=../tools"]
    done = subprocess.run([*command, "--no-emit-index-url", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def body(path):
    return re.sub(r"\A(#.*\n)*", "", Path(path).read_text())


@pytest.mark.parametrize(
    "words",
    [
        "requirements.in --generate-hashes",
        "requirements.in second.in -c flag.txt --strip-extras --annotation-style=line",
        "pyproject.toml --extra ml -c limits.txt",
    ],
)
def test_the_pins_hashes_and_via_lines_are_pip_compiles(stack, words):
    write(
        "pyproject.toml",
        """
        [project]
        name = "demo"
        version = "1"
        dependencies = ["tool", "app<2"]
        optional-dependencies = { ml = ["app[gpu]", "base"], other = ["unused"] }
        """,
    )
    stack.add("base 3", python=">=4")
    pip_compile(*words.split(), "-o", "theirs.txt")
    assert run("lock", *words.split(), "-o", "ours.txt").status == 0
    assert body("ours.txt") == body("theirs.txt")
    assert len(pins("ours.txt")) >= 6


def uv_compile(*words):
    if not shutil.which("uv"):
        pytest.skip("uv is not installed")
    command = ["uv", "pip", "compile", "--offline", "--no-config", "--python", sys.executable]
    subprocess.run([*command, *words], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("tool", "flags", "output"),
    [
        (pip_compile, "--generate-hashes", "requirements.txt"),
        (uv_compile, "", "requirements.txt"),
        (uv_compile, "--no-header --annotation-style=line", "requirements.txt"),
        (uv_compile, "--universal --generate-hashes", "requirements.txt"),
        (uv_compile, "", "pylock.toml"),
    ],
)
def test_taking_over_a_lock_changes_no_pin(stack, tool, flags, output):
    def locked():
        found = re.findall(r'^name = "(.*)"\nversion = "(.*)"', Path(output).read_text(), re.M)
        return dict(found) or pins(output)

    tool("requirements.in", "--index-url", stack.url, "-o", output, *flags.split())
    before = locked()
    for name in before:
        stack.add(f"{name} 1.99" if name == "core-lib" else f"{name} 9")
    assert run("lock", "requirements.in", "-o", output).status == 0
    assert "autogenerated by resolve-env" in Path(output).read_text()
    assert locked() == {name: x for name, x in before.items() if name != "unused"}
    assert len(before) >= 8


def test_taking_over_a_universal_lock_keeps_the_targets_pin(index):
    index.releases("a", "1 2 3")
    lines = ("a==1 ; python_version < '3.12'", "a==2 ; python_version >= '3.12'")
    write("requirements.txt", "\n".join(("# This file was autogenerated by uv", *lines)))
    lock("a")
    assert pins() == {"a": "1"}


def test_of_two_pins_in_a_universal_lock_the_targets_counts():
    path = write("r.txt", "a==1 ; python_version < '3.12'\na==2 ; python_version >= '3.12'\n")
    for python, expected in (("3.11", "1"), ("3.12", "2")):
        environment = marker_environment(Version(python), Platform.parse("linux"))
        assert read_lock(path).versions_for(environment) == {"a": Version(expected)}
