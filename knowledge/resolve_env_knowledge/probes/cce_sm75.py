"""Compile the forward kernel of cut-cross-entropy for a T4, with fp16 inputs.

Compiling needs no GPU. Written for cut-cross-entropy 25.1.1 and triton 3.2 or newer.
"""

import triton
from cut_cross_entropy.cce_lse_forward import _cce_lse_forward_kernel
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

T4 = GPUTarget("cuda", 75, 32)
POINTERS = {
    "E": "*fp16",
    "C": "*fp16",
    "LSE": "*fp32",
    "LA": "*fp32",
    "Locks": "*u32",
    "Valids": "*i32",
}
CONSTANTS = {
    "BLOCK_B": 32,
    "BLOCK_V": 32,
    "BLOCK_D": 32,
    "GROUP_B": 8,
    "EVEN_D": True,
    "HAS_VALIDS": False,
    "HAS_SOFTCAP": False,
    "HAS_LA": False,
    "DOT_PRECISION": "ieee",
}


def main() -> None:
    """Compile the kernel down to machine code."""
    kernel = _cce_lse_forward_kernel
    while not isinstance(kernel, triton.JITFunction):
        kernel = kernel.fn  # Unwrap the autotuner and the heuristics.

    # From 3.3 on, triton wants the constants in the signature too.
    lists_constants = not triton.__version__.startswith("3.2.")
    signature = {
        name: "constexpr" if name in CONSTANTS else POINTERS.get(name, "i32")
        for name in kernel.arg_names
        if lists_constants or name not in CONSTANTS
    }
    triton.compile(ASTSource(kernel, signature, CONSTANTS), target=T4)


if __name__ == "__main__":
    main()
