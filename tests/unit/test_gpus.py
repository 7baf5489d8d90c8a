"""The answers of NVML and nvidia-smi here follow their documented forms; none is from a GPU."""

import os

import pynvml
import pytest

from resolve_env.machine import gpus
from resolve_env.machine.gpu_names import parse_gpu
from resolve_env.system.errors import InputError
from support.knowledge import KNOWLEDGE
from support.project import write

pytestmark = pytest.mark.skipif(os.uname().sysname != "Linux", reason="fakes Linux's tools")
T4 = ("Tesla T4", (7, 5), "GPU-aa11")
A100 = ("NVIDIA A100-SXM4-80GB", (8, 0), "GPU-bb22")


@pytest.fixture(autouse=True)
def _bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in ("_PCI_DEVICES", "_TEGRA_RELEASE", "_WSL_SMI"):
        monkeypatch.setattr(gpus, name, tmp_path / name)
    nvml_fails(monkeypatch, pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)


def nvml_fails(monkeypatch, code):
    def fail():
        raise pynvml.NVMLError(code)

    monkeypatch.setattr(pynvml, "nvmlInit", fail)


def nvml_has(monkeypatch, *devices):
    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlSystemGetDriverVersion": lambda: "550.54.14",
        "nvmlSystemGetCudaDriverVersion_v2": lambda: 13000,
        "nvmlDeviceGetCount": lambda: len(devices),
        "nvmlDeviceGetHandleByIndex": devices.__getitem__,
        "nvmlDeviceGetName": lambda handle: handle[0],
        "nvmlDeviceGetCudaComputeCapability": lambda handle: handle[1],
        "nvmlDeviceGetUUID": lambda handle: handle[2],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)


def program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)


def capabilities():
    return [str(gpu.capability) for gpu in gpus.detect_gpus(KNOWLEDGE).gpus]


def test_nvml_gives_each_kind_of_gpu_once_and_the_driver(monkeypatch):
    nvml_has(monkeypatch, T4, A100, T4)
    assert capabilities() == ["7.5", "8.0"]
    assert str(gpus.detect_gpus(KNOWLEDGE).driver) == "550.54.14"


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("1", ["8.0"]),
        ("GPU-bb,GPU-aa", ["8.0", "7.5"]),
        ("0,7,1", ["7.5"]),
        ("", []),
        ("-1", []),
        ("0,0", []),
        ("MIG-1234", ["7.5", "8.0"]),
    ],
)
def test_cuda_visible_devices(monkeypatch, setting, expected):
    nvml_has(monkeypatch, T4, A100)
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    assert capabilities() == expected


def test_an_index_among_unlike_gpus_is_not_trusted_without_bus_order(monkeypatch):
    nvml_has(monkeypatch, T4, A100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert capabilities() == ["7.5", "8.0"]
    assert "CUDA_DEVICE_ORDER" in gpus.detect_gpus(KNOWLEDGE).remark


def test_forward_compatibility_is_read_from_either_source(monkeypatch, tmp_path):
    listing = "echo 'Tesla T4, GPU-1, 535.104.05, 7.5'"
    header = "echo '| NVIDIA-SMI 535.104.05   Driver Version: 535.104.05   CUDA Version: 12.9 |'"
    program(tmp_path / "bin/nvidia-smi", f'if [ -n "$1" ]; then {listing}; else {header}; fi')
    assert str(gpus.detect_gpus(KNOWLEDGE).driver_cuda) == "12.9"
    nvml_has(monkeypatch, T4)
    assert str(gpus.detect_gpus(KNOWLEDGE).driver_cuda) == "13.0"


def test_old_bindings_that_give_bytes_are_read(monkeypatch):
    nvml_has(monkeypatch, (b"Tesla T4", (7, 5), b"GPU-aa11"))
    monkeypatch.setattr(pynvml, "nvmlSystemGetDriverVersion", lambda: b"550.54.14")
    monkeypatch.delattr(pynvml, "nvmlSystemGetCudaDriverVersion_v2")
    detected = gpus.detect_gpus(KNOWLEDGE)
    assert (str(detected.gpus[0]), str(detected.driver)) == ("Tesla T4 (7.5)", "550.54.14")


@pytest.mark.parametrize("fault", ["a missing function", "a name that is not UTF-8"])
def test_bindings_that_fail_give_way_to_nvidia_smi(monkeypatch, tmp_path, fault):
    nvml_has(monkeypatch, T4)
    if fault == "a missing function":
        monkeypatch.delattr(pynvml, "nvmlDeviceGetCudaComputeCapability")
    else:
        monkeypatch.setattr(pynvml, "nvmlDeviceGetName", lambda handle: b"\xf8".decode())
    assert gpus.detect_gpus(KNOWLEDGE).gpus is None
    program(tmp_path / "bin/nvidia-smi", "echo 'NVIDIA GeForce RTX 4090, GPU-1, 555.85, 8.9'")
    assert capabilities() == ["8.9"]


def test_wsl_keeps_nvidia_smi_off_path():
    program(gpus._WSL_SMI, "echo 'NVIDIA GeForce RTX 4090, GPU-1, 560.94, 8.9'")
    assert capabilities() == ["8.9"]


def test_an_old_nvidia_smi_gives_only_names(tmp_path):
    script = "case $1 in *compute_cap) exit 2;; esac; echo 'Tesla K80, GPU-1, 470.57.02'"
    program(tmp_path / "bin/nvidia-smi", script)
    assert capabilities() == ["3.7"]


def test_no_library_and_no_card_is_no_gpu():
    assert gpus.detect_gpus(KNOWLEDGE) == gpus.Detection(())


def test_a_card_with_no_driver_is_unknown():
    write(gpus._PCI_DEVICES / "0000/class", "0x030200\n")
    write(gpus._PCI_DEVICES / "0000/vendor", "0x10de\n")
    assert gpus.detect_gpus(KNOWLEDGE) == gpus.Detection(None, remark=gpus._NOT_LOADED)


def test_a_mismatch_is_unknown_and_named(monkeypatch):
    nvml_fails(monkeypatch, pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    assert gpus.detect_gpus(KNOWLEDGE) == gpus.Detection(None, remark=gpus._MISMATCH)


def test_amd_is_seen_through_the_kernel_where_rocm_is_not_installed(tmp_path, monkeypatch):
    # A processor, an MI250, and a laptop's graphics part that torch is not built for.
    for node, number in enumerate((0, 90010, 90012)):
        (tmp_path / str(node)).mkdir()
        text = f"simd_count 4\ngfx_target_version {number}\nvendor_id 4098\n"
        (tmp_path / str(node) / "properties").write_text(text)
    monkeypatch.setattr(gpus, "_AMD_NODES", tmp_path)
    assert [gpu.architecture for gpu in gpus.detect_gpus(KNOWLEDGE).gpus] == ["gfx90a"]


@pytest.mark.parametrize(
    ("name", "vendor", "architecture"),
    [
        ("MI300X", "amd", "gfx942"),
        ("AMD Instinct MI250X", "amd", "gfx90a"),
        ("rx7900xtx", "amd", "gfx1100"),
        ("AMD ROCm gfx1201", "amd", "gfx1201"),
        ("Radeon HD 5450", "amd", ""),
        ("M2 Max", "apple", ""),
        ("M40", "nvidia", ""),
    ],
)
def test_other_vendors_names(name, vendor, architecture):
    gpu = parse_gpu(name, KNOWLEDGE)
    assert (gpu.vendor, gpu.architecture) == (vendor, architecture)


def test_rocm_and_apple_are_named(tmp_path, monkeypatch):
    program(tmp_path / "bin/rocm_agent_enumerator", "echo gfx000; echo gfx942; echo gfx942")
    assert [str(gpu) for gpu in gpus.detect_gpus(KNOWLEDGE).gpus] == ["AMD ROCm gfx942"]
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    assert gpus.detect_gpus(KNOWLEDGE).gpus == (parse_gpu("Apple silicon", KNOWLEDGE),)


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("t4", "7.5"),
        ("sm_86", "8.6"),
        ("sm_120", "12.0"),
        ("Tesla V100S-PCIE-32GB", "7.0"),
        ("NVIDIA A10G", "8.6"),
        ("NVIDIA RTX A1000", "8.6"),
        ("rtx4070ti", "8.9"),
        ("4090", "8.9"),
        ("Quadro RTX 6000", "7.5"),
        ("NVIDIA RTX 6000 Ada Generation", "8.9"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "12.0"),
        ("NVIDIA H100 80GB HBM3", "9.0"),
        ("Next Year's (15.0)", "15.0"),
    ],
)
def test_names(name, capability):
    gpu = parse_gpu(name, KNOWLEDGE)
    assert str(gpu.capability) == capability
    assert parse_gpu(str(gpu), KNOWLEDGE) == gpu


@pytest.mark.parametrize("name", ["A1OO", "RTX 6000", ""])
def test_an_unknown_or_ambiguous_name_is_not_guessed(name):
    with pytest.raises(InputError, match="not a known GPU"):
        parse_gpu(name, KNOWLEDGE)
