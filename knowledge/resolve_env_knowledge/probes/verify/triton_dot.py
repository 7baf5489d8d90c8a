"""An fp16 `tl.dot` kernel. With capabilities as arguments it is compiled; with none it is run."""

import os
import shutil
import sys

import triton
import triton.language as tl

SIZE = 32
RELEASE = tuple(int(part) for part in triton.__version__.split(".")[:2])


@triton.jit
def product(left, right, out, size: tl.constexpr):
    cells = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
    tl.store(out + cells, tl.dot(tl.load(left + cells), tl.load(right + cells)))


def compile_for(capability: str) -> None:
    if RELEASE < (3, 0):
        print("triton 2 cannot compile without a driver")
        sys.exit(77)
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    signature = {"left": "*fp16", "right": "*fp16", "out": "*fp32"}
    if RELEASE >= (3, 3):
        signature["size"] = "constexpr"
    target = GPUTarget("cuda", int(capability.replace(".", "")), 32)
    triton.compile(ASTSource(product, signature, {"size": SIZE}), target=target)


def run() -> None:
    import torch

    # triton builds a launcher in C for each kernel, with the first of these that it finds.
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        print("triton needs a C compiler to run a kernel, and this machine has none")
        sys.exit(77)
    left, right = torch.rand(SIZE, SIZE).half(), torch.rand(SIZE, SIZE).half()
    out = torch.empty(SIZE, SIZE, device="cuda")
    product[(1,)](left.cuda(), right.cuda(), out, SIZE)
    expected = left.float() @ right.float()
    assert torch.allclose(out.cpu(), expected, rtol=1e-2), "the kernel gave a wrong product"


if __name__ == "__main__":
    for each in sys.argv[1:]:
        compile_for(each)
    if not sys.argv[1:]:
        run()
