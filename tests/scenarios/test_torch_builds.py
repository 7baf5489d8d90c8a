"""Against a loopback server that is laid out as PyTorch's index is."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from support.index import FolderIndex
from support.project import TARGET, Venv, pins, run, write

LINUX = "py3-none-manylinux_2_28_x86_64"
BUILDS = {
    "cpu": ["2.7.1", "2.14.0"],
    "cu118": ["2.5.1"],
    "cu126": ["2.7.1", "2.14.0"],
    "cu128": ["2.7.1", "2.10.0"],
    "cu130": ["2.10.0", "2.14.0"],
    "cu132": ["2.16.0"],
    "rocm6.4": ["2.9.1"],
    "rocm7.0": ["2.9.0"],
}


@pytest.fixture
def mirror(tmp_path, index, serve):
    index.releases("torch", "2.5.1 2.8.0 2.16.0", "jinja2", tag=LINUX)
    index.add("torchaudio 2.11.0", tag=LINUX)
    index.add("jinja2 3")
    for variant, versions in BUILDS.items():
        builds = FolderIndex(tmp_path / "whl" / variant)
        builds.add("jinja2 1")
        builds.add("torch 1.13.1", tag=LINUX)
        for version in versions:
            builds.add(f"torch {version}+{variant}", "jinja2", tag=LINUX)
            if version < "2.11" or version[3] == ".":
                builds.add(f"torchaudio {version}+{variant}", f"torch=={version}", tag=LINUX)
    server = serve(SimpleNamespace(folder=tmp_path / "whl"), prefix="/whl")
    server.json, server.missing_status = False, 403
    return server


def lock(mirror, text, *flags):
    write("requirements.in", text)
    return run("lock", *TARGET, "--torch-index-url", mirror.url, *flags)


@pytest.mark.parametrize(
    ("gpu", "driver", "torch"),
    [
        ("H100", "595", "2.16.0+cu132"),
        ("V100", "580", "2.14.0+cu126"),
        ("RTX 5090", "570", "2.10.0+cu128"),
        ("T4", "470", "2.5.1+cu118"),
        ("none", "580", "2.14.0+cpu"),
    ],
)
def test_auto_chooses_by_capability_and_driver_together(mirror, gpu, driver, torch):
    result = lock(mirror, "torch", "--torch-backend", "auto", "--gpu", gpu, "--driver", driver)
    assert (result.status, pins()) == (0, {"torch": torch, "jinja2": "3"})
    assert not [path for path, _ in mirror.requests if "jinja2" in path]


@pytest.mark.parametrize(
    ("gpu", "torch", "ids"),
    [
        ("MI300X", "2.9.1+rocm6.4", []),
        ("MI355X", "2.9.0+rocm7.0", []),
        ("RX 6700 XT", "2.9.1+rocm6.4", ["torch-amd-architecture"]),
    ],
)
def test_auto_chooses_a_rocm_build_by_its_architectures(mirror, gpu, torch, ids):
    result = lock(mirror, "torch", "--torch-backend=auto", "--gpu", gpu, "--format=json")
    assert (result.status, pins()["torch"], result.ids) == (0, torch, ids)


def test_the_family_gets_matching_builds(mirror):
    lock(mirror, "torch\ntorchaudio", "--torch-backend=auto", "--gpu=H100", "--driver=595")
    assert (pins()["torch"], pins()["torchaudio"]) == ("2.10.0+cu130", "2.10.0+cu130")


@pytest.mark.parametrize(
    "text",
    [
        "torch==2.5.1+cu118",
        "--extra-index-url {url}/cu118\ntorch",
        "--index-url {url}/cu118\ntorch==2.5.1",
    ],
)
def test_a_file_that_names_a_build_works_and_installs(mirror, text, without_uv):
    assert lock(mirror, text.format(url=mirror.url), "--gpu", "none").status == 0
    assert pins() == {"torch": "2.5.1+cu118", "jinja2": "3"}
    venv = Venv()
    run("lock", "--torch-index-url", mirror.url, "--venv", "venv")
    assert run("sync", "--venv", "venv").status == 0
    assert venv.installed == ["jinja2-3", "torch-2.5.1+cu118"]


def test_a_pin_that_the_extra_index_lacks_comes_from_the_main_one(mirror):
    lock(mirror, f"--extra-index-url {mirror.url}/cu118\ntorch==2.8.0", "--gpu", "none")
    assert pins()["torch"] == "2.8.0"


def test_bad_and_contradictory_backends_are_refused(mirror):
    assert lock(mirror, "torch", "--torch-backend", "cuda").status == 2
    assert lock(mirror, "torch==2.5.1+cu118", "--torch-backend", "cpu").status == 2
    assert "--driver" in lock(mirror, "torch", "--torch-backend=auto", "--gpu=T4").err
    assert not Path("requirements.txt").exists()


def test_windows_is_told_that_the_default_wheel_has_no_cuda(index):
    index.add("torch 2.8.0", tag="py3-none-win_amd64")
    write("requirements.in", "torch")
    result = run("lock", "--python-version=3.11", "--platform=windows", "--gpu=RTX 4090")
    assert "the default wheel for Windows has no CUDA" in result.err


@pytest.mark.parametrize(
    ("gpu", "torch"), [("GTX 1080", "2.9.0+cu126"), ("RTX 5090", "2.16.0+cu132")]
)
def test_auto_heeds_the_architecture_on_windows(mirror, tmp_path, gpu, torch):
    for variant, version in {"cu126": "2.9.0", "cu128": "2.10.0", "cu132": "2.16.0"}.items():
        builds = FolderIndex(tmp_path / "whl/test" / variant)
        builds.add(f"torch {version}+{variant}", tag="py3-none-win_amd64")
    flags = ("--torch-index-url", f"{mirror.url}/test", "--platform=windows", "--driver=595")
    lock(mirror, "torch", *flags, "--torch-backend=auto", "--gpu", gpu)
    assert pins() == {"torch": torch}


def test_the_root_of_the_index_may_refuse_a_name_that_it_lacks(mirror, tmp_path):
    write(tmp_path / "whl/torch/index.html", (tmp_path / "whl/cpu/torch/index.html").read_text())
    page = tmp_path / "whl/torch/index.html"
    page.write_text(page.read_text().replace('href="', 'href="../cpu/torch/'))
    result = lock(mirror, f"--extra-index-url {mirror.url}\ntorch==2.7.1+cpu", "--gpu", "none")
    assert (result.status, pins()) == (0, {"torch": "2.7.1+cpu", "jinja2": "3"})


def test_a_nightly_gets_the_triton_that_only_its_index_has(mirror, index, tmp_path):
    index.add("triton 3.6.0")
    nightly = FolderIndex(tmp_path / "whl/nightly/cu130")
    nightly.add("torch 2.17.0.dev1+cu130", "triton==3.7.0+git1234", "rocm-sdk-core", tag=LINUX)
    nightly.add("triton 3.7.0+git1234", tag=LINUX)
    nightly.add("rocm-sdk-core 7", tag=LINUX)
    lock(mirror, f"--pre\n--index-url {mirror.url}/nightly/cu130\ntorch", "--gpu", "none")
    assert (pins()["triton"], pins()["rocm-sdk-core"]) == ("3.7.0+git1234", "7")


def test_a_wheel_with_no_label_is_installed_from_the_index_that_was_chosen(
    mirror, index, tmp_path, without_uv
):
    builds = FolderIndex(tmp_path / "whl/test/cu126")
    builds.add("torch 2.7.1+cu126", tag=LINUX)
    builds.add("xformers 0.0.31", "torch", files={"xformers.py": "chosen"})
    index.add("xformers 0.0.31", "torch", files={"xformers.py": "default"})
    venv = Venv()
    write("requirements.in", "xformers")
    flags = ("--torch-index-url", f"{mirror.url}/test", "--torch-backend", "cu126")
    assert run("lock", *flags, "--venv", "venv", "--gpu", "none", "--no-link-check").status == 0
    venv.pip_install("-r", "requirements.txt")
    assert (venv.site / "xformers.py").read_text() == "chosen"


def test_another_projects_index_of_the_same_layout_serves_its_own_packages(index, tmp_path, serve):
    index.add("torch 2.5.1", tag=LINUX)
    index.add("llama 1")
    FolderIndex(tmp_path / "theirs/cu124").add("llama 2")
    server = serve(SimpleNamespace(folder=tmp_path / "theirs"), prefix="/llama/whl")
    server.json = False
    write("requirements.in", f"--extra-index-url {server.url}/cu124\ntorch\nllama")
    run("lock", *TARGET, "--gpu", "none")
    assert pins() == {"llama": "2", "torch": "2.5.1"}


@pytest.mark.parametrize(("path", "status"), [("/whl/cu124", 1), ("/llama/whl/cu124", 0)])
def test_check_does_not_take_another_projects_index_for_a_build_of_torch(path, status):
    write("pins.txt", f"--extra-index-url http://127.0.0.1{path}\ntorch==2.6.0")
    result = run("check", "pins.txt", "--gpu", "RTX 5090")
    assert (result.status, "that of torch 2.6.0 is not known" in result.out) == (status, not status)


def test_condas_own_packages_choose_the_build():
    write("environment.yml", "dependencies:\n  - pytorch=2.2.2\n  - pytorch-cuda=11.8\n")
    flags = ("--gpu", "T4", "--driver", "470", "--format", "json")
    assert "torch-driver-too-old" not in run("check", "environment.yml", *flags).ids
