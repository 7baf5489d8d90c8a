"""Wheels whose labels name the torch that they were compiled against."""

import pytest
from packaging.version import Version

from resolve_env.model.build_tag import BuildTag
from support.index import FolderIndex
from support.project import Venv, lock, pins, run, write

LINUX = "py3-none-manylinux_2_28_x86_64"
LABELS = [
    f"cu12torch{torch}cxx11abi{abi}"
    for torch in ("2.6", "2.8", "2.10")
    for abi in ("TRUE", "FALSE")
]


@pytest.mark.parametrize(
    ("label", "tag"),
    [
        ("cu12torch2.8cxx11abiTRUE", BuildTag((2, 8), "cuda", (12,), True)),
        ("pt24cu121", BuildTag((2, 4), "cuda", (12, 1))),
        ("pt113cpu", BuildTag((1, 13), "cpu")),
        ("pt210cu128", BuildTag((2, 10), "cuda", (12, 8))),
        ("torch230cu118", BuildTag((2, 3), "cuda", (11, 8))),
        ("cuda12.1.torch2.4.0", BuildTag((2, 4), "cuda", (12, 1))),
        ("5043d15pt2.4.0cu124", BuildTag((2, 4), "cuda", (12, 4))),
        ("cu121", None),
        ("git1a2b3c", None),
    ],
)
def test_labels(label, tag):
    assert BuildTag.of(Version(f"1+{label}")) == tag


@pytest.fixture
def wheels(index, tmp_path):
    """The folder of an extension's wheels. The index has only its sdist."""
    index.releases("torch", "2.6.0 2.8.0 2.9.0 2.10.0 2.11.0", tag=LINUX)
    metadata = "Metadata-Version: 2.2\nName: fast\nVersion: 2\nRequires-Dist: torch\n"
    index.add_sdist("fast 2", {"PKG-INFO": metadata})
    offered = FolderIndex(tmp_path / "offered")
    for label in LABELS:
        offered.add(f"fast 2+{label}", "torch")
    (offered.folder / "fast/index.html").unlink()
    return offered.folder / "fast"


@pytest.mark.parametrize(
    ("asked", "torch", "fast"),
    [
        ("fast", "2.10.0", "2+cu12torch2.10cxx11abitrue"),
        ("torch fast", "2.10.0", "2+cu12torch2.10cxx11abitrue"),
        ("fast torch<2.10", "2.8.0", "2+cu12torch2.8cxx11abitrue"),
        ("fast torch==2.6.0", "2.6.0", "2+cu12torch2.6cxx11abifalse"),
        ("fast torch==2.9.0", "2.9.0", "2"),
    ],
)
def test_the_wheel_that_fits_is_chosen(wheels, asked, torch, fast):
    assert lock(asked, "--find-links", wheels, "--no-builtin-rules").status == 0
    assert pins() == {"torch": torch, "fast": fast}
    assert run("lock", "--refresh", "--check").status == 0


def test_a_wheel_that_no_allowed_torch_fits_is_refused(wheels):
    wheel = wheels / "fast-2+cu12torch2.8cxx11abiTRUE-py3-none-any.whl"
    assert (lock(f"{wheel} torch", "--no-builtin-rules").status, pins()["torch"]) == (0, "2.8.0")
    result = lock(f"{wheel} torch==2.9.0", "--no-builtin-rules")
    assert (result.status, "was built for torch 2.8" in result.err) == (1, True)
    assert pins()["torch"] == "2.8.0"


@pytest.mark.parametrize(
    ("torch", "label", "built_for"),
    [
        ("2.5.1", "pt24cu121", "torch 2.4"),
        ("2.4.0+cpu", "pt24cu121", "CUDA 12"),
        ("2.4.0+cu118", "pt24cu121", "CUDA 12"),
        ("2.4.0", "pt24cu124", ""),
        ("2.6.0", "cu12torch2.6cxx11abiTRUE", "the C++11 ABI"),
        ("2.6.0+cu126", "cu12torch2.6cxx11abiTRUE", ""),
        ("2.6.0a0+df5bbc09d1.nv24.12", "cu12torch2.6cxx11abiTRUE", ""),
    ],
)
def test_check_reads_the_label(torch, label, built_for):
    write("requirements.txt", f"torch=={torch}\nfast==2+{label}\n")
    result = run("check", "--platform=linux", "--no-builtin-rules", "--format=json")
    summaries = [finding["summary"] for finding in result.json["findings"]]
    assert summaries == ([f"This wheel of fast was built for {built_for}"] if built_for else [])


def test_an_audit_reads_the_label_from_the_name_of_the_wheel():
    venv = Venv()
    venv.put("torch 2.9.0")
    address = "https://example.org/fast-2%2Bcu12torch2.8cxx11abiTRUE-py3-none-any.whl"
    write(venv.put("fast 2") / "direct_url.json", f'{{"url": "{address}", "archive_info": {{}}}}')
    assert run("audit", "venv", "--format=json").ids == ["build-tag-fast"]
