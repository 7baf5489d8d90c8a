"""The GPU facts of packages other than torch, and packages that would leave a GPU unused."""

import struct

import pytest

from resolve_env.authoring.cuda_code import code_in_library
from support.project import TARGET, Venv, lock, pins, run, write

LINUX = "py3-none-manylinux_2_28_x86_64"


def check(lines, *flags):
    write("requirements.txt", "\n".join(lines.split()))
    return run("check", "requirements.txt", "--format=json", *flags)


@pytest.mark.parametrize(
    ("gpu", "driver", "version"),
    [
        ("H100", "580", "1.32.0"),
        ("V100", "580", "1.26.0"),
        ("B200", "580", "1.28.0"),
        ("T4", "470", "1.18.1"),
        ("none", "580", "1.32.0"),
    ],
)
def test_onnxruntime_is_held_to_a_build_for_the_machine(index, gpu, driver, version):
    index.releases("onnxruntime-gpu", "1.18.1 1.26.0 1.28.0 1.32.0")
    assert lock("onnxruntime-gpu", "--driver", driver, gpu=gpu).status == 0
    assert pins() == {"onnxruntime-gpu": version}


def test_a_framework_follows_from_its_libraries(index):
    index.releases("nvidia-cudnn-cu12", "9.10.2.21 9.11.0.98")
    index.add("framework 1", "nvidia-cudnn-cu12>=9")
    lock("framework", gpu="V100")
    assert pins()["nvidia-cudnn-cu12"] == "9.10.2.21"


def test_cudas_own_bindings_follow_the_driver(index):
    index.releases("cuda-bindings", "12.9.4 13.0.0")
    lock("cuda-bindings", "--driver=575", gpu="B200")
    assert pins() == {"cuda-bindings": "12.9.4"}


def test_a_release_after_the_table_keeps_its_floor_and_is_otherwise_unknown():
    assert check("onnxruntime-gpu==9.0", "--gpu=V100").ids == ["cuda-package-gpu-architecture"]
    later = check("onnxruntime-gpu==9.0", "--gpu=B200")
    assert (later.ids, "GPU architectures" in later.out) == ([], True)


def test_a_release_before_the_table_is_no_way_out(index):
    index.releases("paddlepaddle-gpu", "2.5.2 2.6.2")
    result = lock("paddlepaddle-gpu", gpu="RTX 5090")
    assert (result.status, "what it was built for is not known" in result.err) == (1, True)


def test_a_range_is_judged_by_the_releases_in_it():
    assert check("onnxruntime-gpu", "--gpu=H100", "--driver=580").ids == []
    assert check("onnxruntime-gpu>=1.27", "--gpu=V100").status == 1


@pytest.mark.parametrize("flags", [[], ["--ignore=torch-gpu-architecture"]])
def test_torchs_own_libraries_do_not_repeat_its_finding(flags):
    result = check("torch==2.11.0 nvidia-cudnn-cu13==9.19.0.56", "--gpu=V100", *flags)
    assert result.ids == ([] if flags else ["torch-gpu-architecture"])


def test_a_rule_is_not_escaped_by_losing_the_extra(index):
    index.add("jax 0.6.0")
    index.add("jax 0.7.0", "jax-cuda13-plugin; extra == 'cuda13'", extras=["cuda13"])
    index.add("jax-cuda13-plugin 0.7.0")
    result = lock("jax[cuda13]", gpu="V100")
    assert (result.status, "has no extra 'cuda13'" in result.err) == (1, True)


@pytest.mark.parametrize(("asked", "status"), [("flash-attn", 1), ("flash-attn<2", 0)])
def test_another_interface_is_no_way_out_unless_it_is_asked_for(index, asked, status):
    index.releases("flash-attn", "1.0.9 2.8.3")
    assert lock(asked, gpu="T4").status == status


@pytest.mark.parametrize(
    ("asked", "gpu", "ids"),
    [
        ("jax", "H100", ["runs-on-cpu"]),
        ("flax", "H100", ["runs-on-cpu"]),
        ("jax[cuda12]", "H100", []),
        ("jax", "none", []),
        ("tool", "H100", []),
        ("jax[cuda12]", "MI300X", ["needs-cuda"]),
        ("flax", "MI300X", ["runs-on-cpu"]),
        ("torch", "MI300X", ["needs-cuda"]),
    ],
)
def test_a_lock_says_what_would_not_use_the_gpu(index, asked, gpu, ids):
    index.add("jax 0.9.0", "jax-cuda12-plugin; extra == 'cuda12'", extras=["cuda12"])
    index.add("jax-cuda12-plugin 0.9.0")
    index.add("flax 0.12.9", "jax")
    index.add("tool 1", "jax")
    index.add("torch 2.10.0", tag=LINUX)
    result = lock(asked, "--format=json", "--no-builtin-rules", gpu=gpu)
    assert (result.status, result.ids) == (0, ids)
    checked = run("check", "requirements.txt", "--format=json")
    assert checked.ids == ids


@pytest.mark.parametrize(
    ("lines", "ids"),
    [
        ("jax", ["runs-on-cpu"]),
        ("jax[cuda12_local]", []),
        ("jax==0.4.20 jaxlib==0.4.20+cuda12.cudnn89", []),
    ],
)
def test_check_reads_the_extra_and_the_label(lines, ids):
    assert check(lines, "--gpu=A100", "--no-builtin-rules").ids == ids


def test_an_audit_sees_jax_without_its_plugin():
    Venv().put("jax 0.9.0")
    assert run("audit", "venv", "--gpu=A100", "--format=json").ids == ["runs-on-cpu"]
    assert run("audit", "venv", "--gpu=A100", "--ignore=runs-on-cpu").status == 0


def test_a_mac_is_told_that_a_package_needs_cuda(index):
    index.add("cupy-cuda12x 13.6.0", tag=LINUX)
    write("requirements.in", "cupy-cuda12x")
    result = run("lock", *TARGET[:2], "--target=apple-silicon")
    assert (result.status, "needs CUDA, which no Mac has" in result.err) == (1, True)


def library(*kernels):
    """A file with a container of nvcc's for each kind and architecture."""
    content = b"libcudart.so.12\0"
    for kind, architecture in kernels:
        entry = struct.pack("<H2xIQ12xI", kind, 64, 100, architecture).ljust(164, b"\0")
        content += b"\x50\xed\x55\xba\x01\x00\x10\x00" + struct.pack("<Q", len(entry)) + entry
    return content


@pytest.mark.parametrize("size", [1, 7, 100, 10_000])
def test_kernels_are_found_however_the_file_is_cut(size):
    content = library((2, 70), (2, 90), (1, 90))
    chunks = (content[start : start + size] for start in range(0, len(content), size))
    assert code_in_library(chunks) == ("12", (70, 90), (90,))


def test_the_table_is_written_from_the_wheels(index):
    path = "onnxruntime/capi/libonnxruntime_providers_cuda.so"
    index.releases("onnxruntime-gpu", "1.20 1.21 1.22", files={path: library((2, 70))}, tag=LINUX)
    index.releases("onnxruntime-gpu", "1.23 1.24", files={path: library((2, 80))}, tag=LINUX)
    text = run("rules", "hardware", "onnxruntime-gpu").out
    assert '{first = "1.20", last = "1.22", cuda = "12", sm = [70], ptx = []}' in text
    assert '{first = "1.23", last = "1.24", cuda = "12", sm = [80], ptx = []}' in text
    assert "tensorflow = [" in text
