"""The GPUs and the driver of this machine, found without torch."""

import csv
import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from resolve_env.knowledge import Knowledge
from resolve_env.machine.gpu_names import capability_of
from resolve_env.model.target import Gpu

_WSL_SMI = "/usr/lib/wsl/lib/nvidia-smi"
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_TEGRA_RELEASE = Path("/etc/nv_tegra_release")
_MISMATCH = "the NVIDIA driver and its library differ in version; a reboot usually mends that"
_NOT_LOADED = "there is an NVIDIA GPU, but its driver is not loaded"
# The error numbers of nvml.h, which are also nvidia-smi's exit statuses.
_NO_PERMISSION, _DRIVER_NOT_LOADED, _NO_LIBRARY, _VERSION_MISMATCH = 4, 9, 12, 18


@dataclass(frozen=True)
class Detection:
    gpus: tuple[Gpu, ...] | None
    """None where there may be GPUs that could not be read."""
    driver: Version | None = None
    remark: str = ""


@dataclass(frozen=True)
class _Device:
    gpu: Gpu
    uuid: str


class _UnreadableError(Exception):
    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


def detect_gpus(knowledge: Knowledge) -> Detection:
    if sys.platform == "darwin":
        return Detection((Gpu("Apple silicon", vendor="apple"),) if _is_apple_silicon() else ())
    failures = []
    for ask in (_ask_nvml, partial(_ask_smi, knowledge)):
        try:
            devices, driver = ask()
        except _UnreadableError as error:
            failures.append(error)
        else:
            return _visible(devices, driver) if devices else Detection(_amd_gpus())
    return _without_nvidia(failures)


def _ask_nvml() -> tuple[list[_Device], str]:
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            count = pynvml.nvmlDeviceGetCount()
            devices = [
                _Device(
                    Gpu(
                        pynvml.nvmlDeviceGetName(handle),
                        Version("{}.{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(handle))),
                    ),
                    pynvml.nvmlDeviceGetUUID(handle),
                )
                for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(count))
            ]
            return devices, pynvml.nvmlSystemGetDriverVersion()
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise _UnreadableError(error.value, f"NVML: {error}") from error


def _ask_smi(knowledge: Knowledge) -> tuple[list[_Device], str]:
    program = shutil.which("nvidia-smi") or shutil.which(_WSL_SMI)
    if program is None:
        raise _UnreadableError(_NO_LIBRARY, "there is no nvidia-smi")
    query = "--query-gpu=name,uuid,driver_version"
    status, text = _run(program, f"{query},compute_cap", "--format=csv,noheader")
    if status == 2:  # R470's nvidia-smi does not know compute_cap.
        status, text = _run(program, query, "--format=csv,noheader")
    if "No devices were found" in text:
        return [], ""
    rows = [row for row in csv.reader(text.splitlines(), skipinitialspace=True) if len(row) >= 3]
    if status or not rows:
        raise _UnreadableError(status, f"nvidia-smi: {text.strip().partition(chr(10))[0]}")
    devices = [
        _Device(Gpu(name, _version("".join(capability)) or capability_of(name, knowledge)), uuid)
        for name, uuid, _, *capability in rows
    ]
    return devices, rows[0][2]


def _visible(devices: list[_Device], driver: str) -> Detection:
    """Apply CUDA_VISIBLE_DEVICES, which NVML and nvidia-smi ignore."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen, remark = devices, ""
    # A MIG slice has its parent's capability, and its id does not name the parent.
    if setting is not None and not setting.startswith("MIG-"):
        chosen = _select(devices, setting)
        mixed = len({device.gpu.capability for device in devices}) > 1
        by_bus = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
        if chosen and mixed and not by_bus and not setting.startswith("GPU-"):
            chosen = devices
            remark = (
                "all GPUs are used, since CUDA may number them differently from nvidia-smi; "
                "set CUDA_DEVICE_ORDER=PCI_BUS_ID for CUDA_VISIBLE_DEVICES to count"
            )
        elif len(chosen) < len(devices):
            remark = f"CUDA_VISIBLE_DEVICES leaves {len(chosen)} of {len(devices)} GPUs"
    # A Jetson's driver number is not one of the desktop branches that the floors refer to.
    tegra = _TEGRA_RELEASE.exists() or any("nvgpu" in device.gpu.name for device in devices)
    gpus = tuple(dict.fromkeys(device.gpu for device in chosen))
    return Detection(gpus, _version(driver) if gpus and not tegra else None, remark)


def _select(devices: list[_Device], setting: str) -> list[_Device]:
    chosen: list[_Device] = []
    for word in map(str.strip, setting.split(",")):
        if word.isdecimal():
            named = devices[int(word) : int(word) + 1]
        else:
            named = [x for x in devices if word.startswith("GPU-") and x.uuid.startswith(word)]
        if len(named) != 1:
            break
        if named[0] in chosen:
            return []
        chosen += named
    return chosen


def _without_nvidia(failures: list[_UnreadableError]) -> Detection:
    codes = {failure.code for failure in failures}
    if _VERSION_MISMATCH in codes:
        return Detection(None, remark=_MISMATCH)
    if _NO_PERMISSION in codes:
        return Detection(None, remark="this user may not query the NVIDIA driver")
    if _TEGRA_RELEASE.exists():
        return Detection(None, remark="this Jetson does not report its GPU")
    if not codes <= {_NO_LIBRARY, _DRIVER_NOT_LOADED}:
        return Detection(None, remark=next(str(x) for x in failures if x.code != _NO_LIBRARY))
    if _has_nvidia_card():
        return Detection(None, remark=_NOT_LOADED)
    return Detection(_amd_gpus())


def _has_nvidia_card() -> bool:
    for device in _PCI_DEVICES.glob("*"):
        with suppress(OSError):
            is_display = (device / "class").read_text().startswith("0x03")
            if is_display and (device / "vendor").read_text().strip() == "0x10de":
                return True
    return False


def _amd_gpus() -> tuple[Gpu, ...]:
    name = "rocm_agent_enumerator"
    program = shutil.which(name) or shutil.which(f"/opt/rocm/bin/{name}")
    agents = _run(program)[1].split() if program else []
    chips = dict.fromkeys(x for x in agents if x.startswith("gfx") and x != "gfx000")
    return tuple(Gpu(f"AMD ROCm {chip}", vendor="amd") for chip in chips)


def _is_apple_silicon() -> bool:
    # Under Rosetta the machine reads x86_64, but the kernel's version still names the chip.
    return platform.machine() == "arm64" or "ARM64" in platform.version()


def _run(*command: str) -> tuple[int, str]:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return -1, str(error)
    return done.returncode, done.stdout or done.stderr


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None
