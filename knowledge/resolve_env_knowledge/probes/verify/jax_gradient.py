"""A compiled gradient is right. With the argument "gpu", it must have been computed on one."""

import os
import sys

on_gpu = sys.argv[1:] == ["gpu"]
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if not on_gpu:
    os.environ["JAX_PLATFORMS"] = "cpu"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402

ones = jnp.ones((8, 8))
gradient = jax.jit(jax.grad(lambda weights: (weights @ ones).sum()))(ones)
assert float(gradient.sum()) == 512, "the gradient is wrong"
if on_gpu:
    assert jax.default_backend() != "cpu", "jax fell back to the CPU"
    image = jnp.ones((1, 1, 8, 8))
    assert float(jax.lax.conv(image, image, (1, 1), "VALID").sum()) == 64, "cuDNN's result is wrong"
