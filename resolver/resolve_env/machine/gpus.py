"""Detecting the GPUs and the driver of this machine, without torch."""

import csv
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from packaging.version import InvalidVersion, Version

from resolve_env.knowledge import Knowledge
from resolve_env.machine.gpu_names import capability_of
from resolve_env.model.target import Gpu

_WSL_SMI = "/usr/lib/wsl/lib/nvidia-smi"
_TEGRA_RELEASE = Path("/etc/nv_tegra_release")
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_PCI_DISPLAY_CLASS = "0x03"
_PCI_NVIDIA_VENDOR = "0x10de"
_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_ROCM_CPU_AGENT = "gfx000"
_SMI_COLUMNS = ("name", "uuid", "driver_version")
_TIMEOUT_SECONDS = 30

# The error numbers of nvml.h, which are also nvidia-smi's exit statuses.
_INVALID_ARGUMENT = 2
_NO_PERMISSION = 4
_DRIVER_NOT_LOADED = 9
_NO_LIBRARY = 12
_VERSION_MISMATCH = 18
# Our own, for a program that could not be started or did not finish.
_DID_NOT_RUN = -1

_MISMATCH = "the NVIDIA driver and its library differ in version; a reboot usually mends that"
_NOT_LOADED = "there is an NVIDIA GPU, but its driver is not loaded"
_ORDER_UNKNOWN = (
    "all GPUs are used, since CUDA may number them differently from nvidia-smi; "
    "set CUDA_DEVICE_ORDER=PCI_BUS_ID for CUDA_VISIBLE_DEVICES to count"
)


class Detection(Struct, frozen=True):
    """What could be learned of this machine's GPUs."""

    gpus: tuple[Gpu, ...] | None
    """Each kind once. None where there may be GPUs that could not be read."""
    driver: Version | None = None
    remark: str = ""
    """Why the GPUs are unknown, or are not those that the user may expect."""
    driver_cuda: Version | None = None
    """The newest CUDA that runs here, which forward compatibility can raise above the driver's."""


class _Device(Struct, frozen=True):
    """One NVIDIA card."""

    gpu: Gpu
    uuid: str


_Answer = tuple[list[_Device], str, str]
"""The devices, the driver's version, and the newest CUDA that it runs."""


class _QueryError(Exception):
    """NVML or nvidia-smi gave no answer. The code is one of the error numbers above."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


def detect_gpus(knowledge: Knowledge) -> Detection:
    """Return the GPUs that a program started from here would see."""
    if sys.platform == "darwin":
        if _is_apple_silicon():
            return Detection((Gpu("Apple silicon", vendor="apple"),))
        return Detection(())
    failures = []
    for query in (_query_nvml, partial(_query_smi, knowledge)):
        try:
            devices, driver, cuda = query()
        except _QueryError as error:
            failures.append(error)
        else:
            if devices:
                return _nvidia_detection(devices, driver, cuda)
            return Detection(_amd_gpus(knowledge))
    return _detection_after(failures, knowledge)


def _query_nvml() -> _Answer:
    """Ask the driver's library."""
    try:
        import pynvml

        pynvml.nvmlInit()
        try:
            return _nvml_answer(pynvml)
        finally:
            pynvml.nvmlShutdown()
    except Exception as error:
        # Older packages install a pynvml.py too, and fail in their own ways. So does a name that
        # is not UTF-8, which some drivers give under WSL.
        raise _QueryError(getattr(error, "value", _DID_NOT_RUN), f"NVML: {error}") from error


def _nvml_answer(pynvml: Any) -> _Answer:
    """Read an initialised NVML. Its older bindings give bytes in place of text."""
    devices = []
    for index in range(pynvml.nvmlDeviceGetCount()):
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        name = os.fsdecode(pynvml.nvmlDeviceGetName(handle))
        major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
        uuid = os.fsdecode(pynvml.nvmlDeviceGetUUID(handle))
        devices.append(_Device(Gpu(name, Version(f"{major}.{minor}")), uuid))
    cuda = ""
    with suppress(pynvml.NVMLError, AttributeError):
        # This is the answer of the libcuda that a program would load: 12040 for 12.4.
        major, rest = divmod(pynvml.nvmlSystemGetCudaDriverVersion_v2(), 1000)
        cuda = f"{major}.{rest // 10}"
    return devices, os.fsdecode(pynvml.nvmlSystemGetDriverVersion()), cuda


def _query_smi(knowledge: Knowledge) -> _Answer:
    """Ask nvidia-smi."""
    program = shutil.which("nvidia-smi") or shutil.which(_WSL_SMI)
    if program is None:
        raise _QueryError(_NO_LIBRARY, "there is no nvidia-smi")
    query = f"--query-gpu={','.join(_SMI_COLUMNS)}"
    status, output = _run(program, f"{query},compute_cap", "--format=csv,noheader")
    if status == _INVALID_ARGUMENT:  # R470's nvidia-smi does not know compute_cap.
        status, output = _run(program, query, "--format=csv,noheader")
    if "No devices were found" in output:
        return [], "", ""
    all_rows = csv.reader(output.splitlines(), skipinitialspace=True)
    rows = [row for row in all_rows if len(row) >= len(_SMI_COLUMNS)]
    if status or not rows:
        first_line = output.strip().partition("\n")[0]
        raise _QueryError(status, f"nvidia-smi: {first_line}")
    devices = []
    for name, uuid, _, *compute_cap in rows:
        capability = _version_or_none("".join(compute_cap)) or capability_of(name, knowledge)
        devices.append(_Device(Gpu(name, capability), uuid))
    cuda = re.search(r"CUDA Version *: *([\d.]+)", _run(program)[1])
    return devices, rows[0][_SMI_COLUMNS.index("driver_version")], cuda[1] if cuda else ""


def _nvidia_detection(devices: list[_Device], driver: str, cuda: str) -> Detection:
    visible, remark = _visible_devices(devices)
    gpus = tuple(dict.fromkeys(device.gpu for device in visible))
    # A Jetson's driver number is not one of the desktop branches that the floors refer to.
    is_jetson = _TEGRA_RELEASE.exists() or any("nvgpu" in device.gpu.name for device in devices)
    if is_jetson or not gpus:
        return Detection(gpus, remark=remark)
    return Detection(gpus, _version_or_none(driver), remark, _version_or_none(cuda))


def _visible_devices(devices: list[_Device]) -> tuple[list[_Device], str]:
    """Apply CUDA_VISIBLE_DEVICES, which NVML and nvidia-smi ignore. Also returns any remark."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    # A MIG slice has its parent's capability, and its id does not name the parent.
    if setting is None or setting.startswith("MIG-"):
        return devices, ""
    selected = _select(devices, setting)
    are_unlike = len({device.gpu.capability for device in devices}) > 1
    is_in_bus_order = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    if selected and are_unlike and not is_in_bus_order and not setting.startswith("GPU-"):
        return devices, _ORDER_UNKNOWN
    if len(selected) < len(devices):
        return selected, f"CUDA_VISIBLE_DEVICES leaves {len(selected)} of {len(devices)} GPUs"
    return selected, ""


def _select(devices: list[_Device], setting: str) -> list[_Device]:
    """Read a list of devices as CUDA does: a bad entry ends it, and a repeated one voids it."""
    selected: list[_Device] = []
    for entry in setting.split(","):
        device = _named_device(devices, entry.strip())
        if device is None:
            break
        if device in selected:
            return []
        selected.append(device)
    return selected


def _named_device(devices: list[_Device], entry: str) -> _Device | None:
    """Return the device with this index, or the only one whose UUID begins so."""
    if entry.isdecimal():
        index = int(entry)
        return devices[index] if index < len(devices) else None
    if not entry.startswith("GPU-"):
        return None
    matches = [device for device in devices if device.uuid.startswith(entry)]
    return matches[0] if len(matches) == 1 else None


def _detection_after(failures: list[_QueryError], knowledge: Knowledge) -> Detection:
    """Tell a machine that has no NVIDIA GPU from one whose GPU cannot be read."""
    codes = {failure.code for failure in failures}
    if _VERSION_MISMATCH in codes:
        return Detection(None, remark=_MISMATCH)
    if _NO_PERMISSION in codes:
        return Detection(None, remark="this user may not query the NVIDIA driver")
    if _TEGRA_RELEASE.exists():
        return Detection(None, remark="this Jetson does not report its GPU")
    if not codes <= {_NO_LIBRARY, _DRIVER_NOT_LOADED}:
        telling = next(failure for failure in failures if failure.code != _NO_LIBRARY)
        return Detection(None, remark=str(telling))
    if _has_nvidia_card():
        return Detection(None, remark=_NOT_LOADED)
    return Detection(_amd_gpus(knowledge))


def _has_nvidia_card() -> bool:
    for device in _PCI_DEVICES.glob("*"):
        with suppress(OSError):
            is_display = (device / "class").read_text().startswith(_PCI_DISPLAY_CLASS)
            if is_display and (device / "vendor").read_text().strip() == _PCI_NVIDIA_VENDOR:
                return True
    return False


def _amd_gpus(knowledge: Knowledge) -> tuple[Gpu, ...]:
    """Ask ROCm's own program, or without that the kernel: torch's wheels need no ROCm installed."""
    name = "rocm_agent_enumerator"
    if program := shutil.which(name) or shutil.which(f"/opt/rocm/bin/{name}"):
        # A feature may follow an architecture, as in gfx90a:xnack-.
        chips = [agent.partition(":")[0] for agent in _run(program)[1].split()]
    else:
        # The kernel also lists the graphics part of many a laptop's processor.
        chips = [chip for chip in _kernel_amd_chips() if knowledge.torch.is_built_for(chip)]
    gpus = (chip for chip in chips if chip.startswith("gfx") and chip != _ROCM_CPU_AGENT)
    return tuple(Gpu(f"AMD ROCm {chip}", None, "amd", chip) for chip in dict.fromkeys(gpus))


def _kernel_amd_chips() -> Iterator[str]:
    """Yield the architecture of each node of AMD's compute driver, where 90010 is gfx90a."""
    for path in sorted(_AMD_NODES.glob("*/properties")):
        with suppress(OSError):
            if number := re.search(r"^gfx_target_version (\d+)$", path.read_text(), re.M):
                major, rest = divmod(int(number[1]), 10000)
                yield f"gfx{major}{rest // 100:x}{rest % 100:x}"


def _is_apple_silicon() -> bool:
    # Under Rosetta the machine reads x86_64, but the kernel's version still names the chip.
    return platform.machine() == "arm64" or "ARM64" in platform.version()


def _run(*command: str) -> tuple[int, str]:
    """Return a command's exit status and what it said, or why it could not be run."""
    try:
        result = subprocess.run(
            command, capture_output=True, errors="replace", timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return _DID_NOT_RUN, str(error)
    return result.returncode, result.stdout or result.stderr


def _version_or_none(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None
