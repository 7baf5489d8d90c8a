"""Run unsloth-zoo's fused loss, forward and backward, with fp16 hidden states and an fp32 head.

Those are the dtypes of a model whose head is being trained on a T4. unsloth cannot be imported
without a GPU, so the loss function is loaded alone from its file, and each kernel launch becomes a
type check by triton's front end. The numbers are meaningless. Written for triton 3.1.
"""

from __future__ import annotations

import ast
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import torch
import triton
from cut_cross_entropy import linear_cross_entropy
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import ASTSource, make_backend

T4 = GPUTarget("cuda", 75, 32)
LOSS = "fused_linear_cross_entropy"
TOKENS, WIDTH, VOCABULARY = 8, 32, 64


def load_loss() -> Any:
    """Return the installed loss function, without running the rest of its module."""
    path = Path(str(distribution("unsloth-zoo").locate_file("unsloth_zoo/loss_utils.py")))
    module = ast.parse(path.read_text(encoding="utf-8"))
    module.body = [node for node in module.body if getattr(node, "name", None) == LOSS]
    namespace = {"torch": torch, "linear_cross_entropy": linear_cross_entropy}
    exec(compile(module, str(path), "exec"), namespace)
    return namespace[LOSS]


def type_check(kernel: Any, *args: Any, **kwargs: Any) -> None:
    """Stand in for a launch: lower the kernel to Triton IR for these arguments."""
    values = {**{kernel.arg_names[i]: value for i, value in enumerate(args)}, **kwargs}
    signature, constants = {}, {}
    for parameter in kernel.params:
        value = values.get(parameter.name, parameter.default)
        if parameter.is_constexpr or value is None:
            constants[parameter.name] = value
        else:
            signature[parameter.name] = kernel._type_of(kernel._key_of(value))

    backend, context = make_backend(T4), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    ASTSource(kernel, signature, constants).make_ir(
        backend.parse_options({}), backend.get_codegen_implementation(), context
    )


def main() -> None:
    """Take one training step's worth of loss and gradients."""
    triton.JITFunction.run = type_check
    hidden = torch.zeros(1, TOKENS, WIDTH, dtype=torch.float16, requires_grad=True)
    head = torch.zeros(VOCABULARY, WIDTH, dtype=torch.float32, requires_grad=True)
    labels = torch.zeros(1, TOKENS, dtype=torch.long)
    load_loss()(hidden, head, labels).backward()


if __name__ == "__main__":
    main()
