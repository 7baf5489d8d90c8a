import io
import shlex
import subprocess
import sys
import zipfile

import pytest

from support.index import metadata_text
from support.project import Venv, run, write, write_rule


@pytest.fixture
def venv():
    return Venv()


def audit(*flags):
    return run("audit", "venv", "--format", "json", *flags)


def torch_files(variant, cuda, architectures=b""):
    return {
        "torch/version.py": f"__version__ = '2.5.1+{variant}'\ncuda = {cuda!r}\n",
        "torch/lib/libtorch_python.so": b"\0" + architectures + b"\0",
    }


def owning(venv, pin, path, digest):
    info = venv.put(pin, files={path: "", "ns/__init__.py": ""})
    write(info / "RECORD", f"{path},sha256={digest},1\nns/__init__.py,sha256={digest},1\n")


def test_a_healthy_environment_is_clean(venv):
    venv.put("a 1", "b>=1", "c; extra == 'x'", "d; os_name == 'other'")
    venv.put("b 2rc1")
    assert (audit().status, audit().ids) == (0, [])


def test_every_problem_is_reported_in_one_run(venv):
    venv.put("torch 2.2.2")
    venv.put("numpy 2.0.0")
    venv.put("a 1", "missing", "numpy<2")
    venv.put("twice 1")
    venv.put("twice 2")
    owning(venv, "cv 1", "cv2/cv2.abi3.so", "x")
    owning(venv, "cv-headless 1", "cv2/cv2.abi3.so", "y")
    (venv.site / "hollow-1.dist-info").mkdir()
    result = audit()
    assert result.status == 1
    assert result.ids == [
        "torch-numpy2-abi",
        *["unmet-requirement"] * 2,
        "shared-module",
        "damaged-metadata",
        "duplicate-install",
    ]
    assert result.json["findings"][0]["fix"].endswith(" 'numpy<2'")
    assert "shared-module" not in audit("--ignore", "shared-module").ids


def test_namespace_packages_and_identical_files_are_no_clash(venv):
    owning(venv, "one 1", "ns/one.py", "x")
    owning(venv, "two 1", "ns/two.py", "y")
    owning(venv, "two-slim 1", "ns/two.py", "y")
    assert audit().ids == []


@pytest.mark.parametrize(
    ("build", "flags", "expected"),
    [
        (("cu124", "12.4", b"sm_70 sm_80"), ["--gpu", "V100", "--driver", "550"], []),
        (("cu124", "12.4", b"sm_80 sm_90"), ["--gpu", "A100,V100"], ["torch-gpu-architecture"]),
        (
            ("cu124", "12.4", b"sm_70 sm_80"),
            ["--gpu", "T4", "--driver", "470"],
            ["torch-driver-too-old"],
        ),
        (("cu118", "11.8", b"sm_70 sm_80"), ["--gpu", "T4", "--driver", "470"], []),
        (("cpu", None), ["--gpu", "T4"], ["torch-cpu-build"]),
        (("cpu", None), [], []),
    ],
)
def test_the_build_is_read_from_torchs_own_files(venv, build, flags, expected):
    venv.put("torch 2.5.1", files=torch_files(*build))
    assert audit(*flags).ids == expected


def test_mixed_cuda_builds(venv):
    venv.put("torch 2.5.1", files=torch_files("cu124", "12.4"))
    venv.put("torchvision 0.20.1", files={"torchvision/version.py": "__version__ = '0.20.1+cu121'"})
    assert audit().ids == []
    venv.put("torchaudio 2.5.1", files={"torchaudio/version.py": "__version__ = '2.5.1+cu121'"})
    owning(venv, "nvidia-nccl-cu11 2", "nvidia/nccl/lib/libnccl.so.2", "x")
    owning(venv, "nvidia-nccl-cu12 2", "nvidia/nccl/lib/libnccl.so.2", "y")
    assert audit().ids == ["mixed-cuda", "mixed-cuda"]


def test_eggs_and_checkouts_are_read(venv, tmp_path):
    with zipfile.ZipFile(venv.site / "old-1-py3.egg", "w") as egg:
        egg.writestr("EGG-INFO/PKG-INFO", metadata_text("old", "1"))
        egg.writestr("EGG-INFO/requires.txt", "gone\n[extra]\nother\n")
    write(tmp_path / "src/fairseq.egg-info/PKG-INFO", metadata_text("fairseq", "0.7.2"))
    write(venv.site / "easy-install.pth", f"./old-1-py3.egg\n{tmp_path / 'src'}\n")
    assert audit().ids == ["unmet-requirement", "fairseq-checkout-head-device"]


def test_a_release_is_not_taken_for_a_checkout(venv):
    info = venv.put("fairseq 0.7.2")
    assert audit().ids == []
    write(info / "direct_url.json", '{"url": "file:///src", "vcs_info": {}}')
    assert audit().ids == ["fairseq-checkout-head-device"]


def test_drift(venv):
    venv.put("a 1+local")
    venv.put("b 2")
    venv.put("stray 1")
    write("lock.txt", "a==1\nb==1\nc==1\nd==1; os_name == 'other'\n")
    assert [x["summary"] for x in audit("--lock", "lock.txt").json["findings"]] == [
        "The lock has b==1, but 2 is installed",
        "The lock has c==1, but none is installed",
        "Some installed packages are not in the lock",
    ]


def test_fix_asks_installs_the_smallest_change_and_can_be_undone(
    venv, index, monkeypatch, without_uv
):
    index.releases("lib", "1 2 3 4")
    index.add("needed 1")
    venv.put("private 1+mine", "lib", "needed")
    venv.put("lib 3")
    write_rule("clash", 'packages = { private = "*", lib = ">=3" }', "warning")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    declined = audit("--rules", "rules", "--fix")
    assert "  - lib 3 -> 2\n  - needed (new) -> 1\nInstall?" in declined.err
    assert (declined.status, venv.installed) == (1, ["lib-3", "private-1+mine"])

    fixed = audit("--rules", "rules", "--fix", "--yes")
    assert (fixed.status, venv.installed) == (0, ["lib-2", "needed-1", "private-1+mine"])
    saved = next(word for word in shlex.split(fixed.err.partition("run: ")[2]) if "undo" in word)
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", venv.python, "install", "-qr", saved], check=True
    )
    assert "lib-3" in venv.installed
