"""Against the real index: `pytest -m live`."""

import shutil
import subprocess

import pytest

from support.project import lock, pins

pytestmark = pytest.mark.live


@pytest.mark.parametrize(
    ("wanted", "gpu", "flag", "expected"),
    [
        ("torch==2.5.1 transformers", "A100", "--exclude-newer=2024-11-26", "transformers 4.46.1"),
        ("unsloth", "T4", "--exclude-newer=2024-11-26", "unsloth 2024.11.7"),
        ("torch cut-cross-entropy", "T4", "--exclude-newer=2025-07-01", "torch 2.6.0"),
        ("torch cut-cross-entropy", "A100", "--exclude-newer=2025-07-01", "torch 2.7.1"),
        ("torch", "V100", "--driver=580", "torch 2.10.0"),
        ("torch", "6.1", "--driver=570", "torch 2.7.1"),
        ("torch", "T4", "--driver=470", "torch 2.0.1"),
        ("torch", "L4", "--driver=570", "torch 2.10.0"),
    ],
)
def test_known_breakages_are_avoided(wanted, gpu, flag, expected):
    assert lock(wanted, flag, gpu=gpu).status == 0
    name, version = expected.split()
    assert pins()[name] == version


def test_broken_pins_get_the_rule_and_a_solved_change():
    result = lock("torch==2.5.1 transformers==4.46.3", "--uses", "fsdp")
    assert result.status == 1
    assert "transformers-fsdp-optimizer-step" in result.err
    assert "transformers==4.46.3 -> transformers==4.47.0" in result.err


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.parametrize(
    "wanted",
    [
        "torch transformers triton peft trl bitsandbytes accelerate datasets",
        "vllm",
        "transformers==4.28.1 peft sentence-transformers datasets",
    ],
)
def test_with_no_rules_the_pins_are_uvs(wanted):
    lock(wanted, "--no-builtin-rules", "--no-link-check")
    target = ["--python-version", "3.11", "--python-platform", "x86_64-manylinux_2_28"]
    subprocess.run(
        ["uv", "pip", "compile", "-q", "requirements.in", "-o", "uv.txt", *target], check=True
    )
    assert pins() == pins("uv.txt")
