import pytest
from packaging.version import Version

from resolve_env.machine.targets import read_target
from resolve_env.model.target import Platform
from resolve_env.model.torch_build import read_build
from resolve_env.rules.matcher import Matcher, PackageSet
from resolve_env.rules.parse import read_rule
from resolve_env.rules.rule_set import RuleSet
from resolve_env.system.table import Table
from support.knowledge import KNOWLEDGE
from support.project import write_rule

BUILTIN = RuleSet.load([KNOWLEDGE.rules_folder])


def verdict(rule, pins, complete=True, **target):
    described = {key.replace("_", "-"): value for key, value in target.items()}
    matcher = Matcher(read_target(Table(described, ""), KNOWLEDGE), KNOWLEDGE)
    versions = {name: Version(text) for name, text in (pin.split("==") for pin in pins.split())}
    found = list(matcher.matches([rule], PackageSet(versions, complete)))
    return found[0].answer.verdict.value if found else "clear"


def rule(when):
    return read_rule(write_rule("sample", when))


def test_all_packages_must_be_present_and_in_range():
    pair = rule('packages = { a = "<2", b = ">=3" }')
    assert verdict(pair, "a==1 b==3") == "broken"
    assert verdict(pair, "a==2 b==3") == verdict(pair, "a==1") == "clear"


def test_an_unnamed_package_is_unknown_in_an_incomplete_set():
    assert verdict(rule('packages = { a = "*", b = "*" }'), "a==1", complete=False) == "unknown"
    wanting = rule('packages = { a = "*" }\nabsent = ["b", "c"]')
    assert verdict(wanting, "a==1", complete=False) == "unknown"
    assert verdict(wanting, "a==1") == "broken"
    assert verdict(wanting, "a==1 c==1") == "clear"


@pytest.mark.parametrize(
    ("condition", "target", "expected"),
    [
        ('driver = "<525"', {}, "unknown"),
        ('driver = "<525"', {"gpu": "T4"}, "unknown"),
        ('driver = "<525"', {"gpu": "none"}, "clear"),
        ('driver = "<525"', {"gpu": "T4", "driver": "470.57.02"}, "broken"),
        ('capability = "<8"', {"gpu": ["A100", "T4"]}, "broken"),
        ('capability = "<8"', {"gpu": "Radeon RX 7900"}, "clear"),
        ('python = ">=3.13"', {}, "unknown"),
        ('python = "<=3.12"', {"python_version": "3.12.4"}, "broken"),
        ('platform = "linux-aarch64"', {"platform": "linux"}, "clear"),
        ('platform = ["windows", "macos"]', {"platform": "macos"}, "broken"),
    ],
)
def test_what_the_target_leaves_open_is_never_clear(condition, target, expected):
    assert verdict(rule(f'packages = {{ a = "*" }}\n{condition}'), "a==1", **target) == expected


def test_a_clear_package_outweighs_an_unknown_machine():
    assert verdict(rule('packages = { a = "<1" }\ndriver = "<525"'), "a==1") == "clear"


@pytest.mark.parametrize(
    ("torch", "gpu", "expected"),
    [
        ("2.10.0", "V100", "clear"),
        ("2.11.0", "V100", "broken"),
        ("2.11.0+cu126", "V100", "clear"),
        ("2.7.1", "6.1", "clear"),
        ("2.0.1", "RTX 4090", "clear"),
        ("2.0.1", "H100", "broken"),
        ("2.0.1+cu118", "H100", "clear"),
        ("2.7.1", "RTX 5090", "broken"),
        ("2.7.1+cu128", "12.1", "clear"),
        ("2.5.1", "Orin", "broken"),
        ("2.5.1+cpu", "RTX 5090", "clear"),
        ("2.4.0a0+nv24.5", "T4", "unknown"),
        ("9.0.0", "T4", "unknown"),
    ],
)
def test_torch_builds_against_gpus(torch, gpu, expected):
    architecture = BUILTIN.get("torch-gpu-architecture")
    assert verdict(architecture, f"torch=={torch}", gpu=gpu, platform="linux") == expected


@pytest.mark.parametrize(
    ("torch", "driver", "expected"),
    [
        ("2.1.0", "470.182.03", "broken"),
        ("2.1.0+cu118", "470.182.03", "clear"),
        ("2.10.0", "525", "clear"),
        ("2.10.0", "525.53", "broken"),
        ("2.11.0", "575.57.08", "broken"),
        ("2.16.0", "580.65.06", "clear"),
        ("3.0.0+cu140", "570", "broken"),
        ("3.0.0+cu140", "620", "unknown"),
    ],
)
def test_torch_builds_against_drivers(torch, driver, expected):
    old = BUILTIN.get("torch-driver-too-old")
    assert verdict(old, f"torch=={torch}", gpu="T4", driver=driver, platform="linux") == expected


@pytest.mark.parametrize("name", ["linux", "linux-aarch64", "windows", "macos"])
def test_the_table_covers_every_release_from_1_10(name):
    platform = Platform.parse(name)
    for release in (x for x in KNOWLEDGE.torch.releases if x >= Version("1.10")):
        build = KNOWLEDGE.torch.build(release, platform)
        assert build.backend == "cpu" or (
            build.sm and KNOWLEDGE.torch.driver_floor(build.cuda, platform)
        )


def test_a_build_is_read_across_chunks_and_no_further():
    chunks = iter([b"\0sm_80\0junk\0sm_75 sm_9", b"0a compute_90\0", b"unread"])
    build = read_build("cuda: Optional[str] = '12.8'\nhip = None\n", chunks)
    assert (str(build.cuda), build.sm, build.ptx) == ("12.8", (75, 90), (90,))
    assert list(chunks) == [b"unread"]
    assert read_build("cuda = None\nhip = '6.2.41133-dd7f'\n", ()).backend == "rocm"
