import shutil

import pytest

from resolve_env.audits import binaries, torch_abi
from resolve_env.audits.extensions import extension_findings
from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import inspect_environment
from resolve_env.model.copies import replace
from resolve_env.model.target import Platform
from support.elf import shared_object
from support.knowledge import KNOWLEDGE
from support.project import Venv

C_API = ("_ARRAY_API", "_ARRAY_API is not PyCapsule object", "numpy.core._multiarray_umath")
NUMPY2 = (*C_API, "numpy._core._multiarray_umath")
PYBIND11 = ("_ARRAY_API", "pybind11")
KEPT, GONE = "_ZN3c105Error4keptEv", "_ZNK2at6Tensor4goneEv"


@pytest.fixture
def venv():
    return Venv()


def check(venv, platform="linux"):
    environment = replace(inspect_environment(venv.folder), platform=Platform.parse(platform))
    report = extension_findings(read_installed(environment.sites), environment, KNOWLEDGE)
    return list(report.findings), list(report.unchecked)


def severities(venv):
    return [finding.severity for finding in check(venv)[0]]


def module(*strings, **options):
    return shared_object(imports=["PyImport_ImportModule"], strings=strings, **options)


def operators(*symbols, needs=("libc10.so",), **options):
    return shared_object(imports=symbols, needs=needs, **options)


def put_torch(venv, *symbols):
    files = {f"torch/lib/lib{name}.so": shared_object() for name in ("c10", "torch")}
    files["torch/lib/libtorch_cpu.so"] = shared_object(exports=[KEPT, *symbols])
    venv.put("torch 2.5.1", files=files)


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("order", "<>")
def test_numpy1_extensions_are_one_error_for_their_distribution(venv, bits, order):
    venv.put("numpy 2.0.0rc1")
    built = module(*C_API, bits=bits, order=order)
    venv.put("old 1", "numpy>=1.20", files={"old/a.so": built, "old/b.so": built})
    [finding], unchecked = check(venv)
    assert (finding.id, finding.severity, unchecked) == ("numpy1-extension", "error", [])
    assert finding.packages == {"old": "1", "numpy": "2.0.0rc1"}
    assert finding.summary == "old has 2 extensions built for NumPy 1 only"


def test_numpy1_extensions_are_fine_with_numpy1(venv):
    put_torch(venv)
    venv.put("numpy 1.26.4")
    venv.put("old 1", "numpy", files={"old/a.so": module(*C_API)})
    assert check(venv) == ([], [])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a/x.so": module(*NUMPY2)}, []),
        ({"a/x.so": module(*PYBIND11, "numpy.core", "numpy._core", "multiarray")}, []),
        ({"a/x.so": module("numpy.core.multiarray_ARRAY_API", "pyo3")}, []),
        ({"a/x.so": module("numpy.core.multiarray failed to import")}, []),
        ({"a/tests/x.so": module(*C_API)}, []),
        ({"a/x.cpython-36m-x86_64-linux-gnu.so": module(*C_API)}, []),
        ({"a/x.so": module(*PYBIND11, "numpy.core.multiarray")}, ["note"]),
        ({"a/x.so": module(*C_API), "a/y.so": module(*NUMPY2)}, ["note"]),
        ({"a/x.pyd": b"MZ" + "\0".join(C_API).encode()}, ["error"]),
    ],
)
def test_only_a_build_that_numpy2_refuses_is_an_error(venv, files, expected):
    venv.put("numpy 2.1")
    venv.put("a 1", "numpy", files=files)
    assert severities(venv) == expected


def test_a_package_that_can_do_without_numpy_gets_a_warning(venv):
    venv.put("numpy 2.1")
    venv.put("a 1", "numpy; extra == 'x'", "numpy-stl", files={"a/x.so": module(*C_API)})
    assert severities(venv) == ["warning"]


def test_a_name_that_spans_two_reads_is_found(venv):
    venv.put("numpy 2.1")
    built = module("x" * (binaries._CHUNK_BYTES - 9), "numpy._core._multiarray_umath", *C_API)
    venv.put("a 1", "numpy", files={"a/x.so": built})
    assert severities(venv) == []


@pytest.mark.parametrize("symbol", [GONE, "_ZTVN5torch8autograd4NodeE", "aoti_torch_x", "torch_x"])
def test_a_symbol_that_torch_lacks_is_named(venv, symbol):
    put_torch(venv)
    venv.put("vision 1", files={"vision/_C.so": operators(KEPT, symbol, "malloc")})
    [finding], _ = check(venv)
    assert (finding.id, finding.severity) == ("torch-symbol-missing", "error")
    assert finding.packages == {"vision": "1", "torch": "2.5.1"}
    assert finding.symptom == f"vision/_C.so: undefined symbol: {symbol}"


def test_a_cuda_extension_beside_a_cpu_torch_names_the_library(venv):
    put_torch(venv)
    built = operators(KEPT, needs=["libtorch_cuda.so", "libcudart.so.12"])
    venv.put("flash-attn 2", files={"flash_attn_2_cuda.so": built})
    [finding], _ = check(venv)
    assert finding.severity == "error"
    assert finding.symptom.startswith("libtorch_cuda.so: cannot open shared object file")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a/_C.so": operators(KEPT, weak=[GONE])}, []),
        ({"a/_C.so": operators(GONE), "a.libs/libx.so.1": shared_object(exports=[GONE])}, []),
        ({"a/liba_core4.so": operators(GONE), "a/liba_core7.so": operators(KEPT)}, []),
        ({"a/_C_cuda.so": operators(GONE), "a/_C_cpu.so": operators(KEPT)}, []),
        ({"a/torch24-cu121/_C.so": operators(GONE), "a/torch25-cpu/_C.so": operators(KEPT)}, []),
        ({"a/test/_C.so": operators(GONE)}, []),
        ({"a/video.so": operators(GONE), "a/_C.so": operators(KEPT)}, ["note"]),
        ({"a/lib/liba.so": operators(GONE), "a/lib/_a.so": operators(KEPT)}, ["error"]),
        ({"a/contrib/_C.so": operators(GONE)}, ["warning"]),
        ({"a/liba_core4.so": operators(GONE), "a/liba_core7.so": operators(GONE)}, ["error"]),
    ],
)
def test_only_a_main_extension_that_cannot_load_is_an_error(venv, files, expected):
    put_torch(venv)
    venv.put("a 1", files=files)
    assert severities(venv) == expected


def test_kernels_known_to_be_optional_get_a_note(venv):
    put_torch(venv)
    venv.put("torchao 1", files={"torchao/_C.so": operators(GONE)})
    assert severities(venv) == ["note"]


def test_a_linked_library_of_another_package_may_define_the_symbol(venv):
    put_torch(venv)
    venv.put("a 1", files={"a/_C.so": operators(GONE, needs=["libbackend.so"])})
    assert severities(venv) == ["error"]
    venv.put("backend 1", files={"backend/libbackend.so": shared_object(exports=[GONE])})
    assert severities(venv) == []


def test_other_platforms_are_said_to_be_unchecked(venv):
    put_torch(venv)
    venv.put("a 1", files={"a/_C.so": operators(GONE)})
    findings, [gap] = check(venv, "macos")
    assert (findings, gap.why) == ([], "symbols are read only on Linux")


@pytest.mark.parametrize("harm", ["cut", "remove"])
def test_an_unreadable_torch_blames_no_extension(venv, harm):
    put_torch(venv)
    venv.put("a 1", files={"a/_C.so": operators(KEPT)})
    library = venv.site / "torch/lib/libtorch_cpu.so"
    if harm == "cut":
        library.write_bytes(library.read_bytes()[:100])
    else:
        shutil.rmtree(library.parent)
    findings, unchecked = check(venv)
    assert findings == []
    assert "Whether a fits this torch" in [gap.what for gap in unchecked]


def test_no_damage_to_a_file_stops_the_check(venv):
    put_torch(venv)
    venv.put("numpy 2.1")
    whole = shared_object(needs=["libc10.so"], imports=["PyImport_Import", GONE], strings=C_API)
    files = {f"a/cut{n}.so": whole[:n] for n in range(len(whole))}
    files |= {f"a/bad{n}.so": whole[:n] + b"\xff" + whole[n + 1 :] for n in range(len(whole))}
    venv.put("a 1", files=files)
    (venv.site / "a/cut1.so").unlink()
    (venv.site / "a/cut2.so").unlink()
    (venv.site / "a/cut2.so").mkdir()
    assert "Some binaries of a" in [gap.what for gap in check(venv)[1]]


def test_a_second_run_opens_no_binary(venv, monkeypatch):
    put_torch(venv)
    venv.put("numpy 2.1")
    venv.put("a 1", files={"a/_C.so": operators(GONE), "a/x.so": module(*C_API)})
    first = check(venv)
    monkeypatch.delattr(binaries, "mapped")
    monkeypatch.delattr(torch_abi, "mapped")
    assert len(first[0]) == 2
    assert check(venv) == first


def test_a_changed_torch_or_extension_is_read_again(venv):
    put_torch(venv)
    venv.put("a 1", files={"a/_C.so": operators(GONE)})
    assert severities(venv) == ["error"]
    put_torch(venv, GONE)
    assert severities(venv) == []
    (venv.site / "a/_C.so").write_bytes(operators(GONE, "aoti_torch_new"))
    assert severities(venv) == ["error"]
    venv.put("a 1", files={"a/_ext.so": operators(KEPT)})
    assert severities(venv) == []
