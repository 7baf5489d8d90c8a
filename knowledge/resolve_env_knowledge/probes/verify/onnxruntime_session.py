"""A model of one convolution gives the right result. With the argument "gpu", CUDA must run it.

The onnx package may be absent, so the model is written out here. The numbers of its fields are
those of onnx.proto.
"""

import sys

import numpy
import onnxruntime


def field(number: int, *parts: bytes) -> bytes:
    """Return a protobuf field that holds text or a message, of under 128 bytes."""
    content = b"".join(parts)
    return bytes([number << 3 | 2, len(content)]) + content


def number_field(number: int, value: int) -> bytes:
    """Return a protobuf field that holds a number below 128."""
    return bytes([number << 3, value])


def float_tensor(name: bytes) -> bytes:
    """Return a ValueInfoProto, with no shape."""
    return field(1, name) + field(2, field(1, number_field(1, 1)))


node = field(1, b"x") + field(1, b"w") + field(2, b"y") + field(4, b"Conv")
inputs = field(11, float_tensor(b"x")) + field(11, float_tensor(b"w"))
graph = field(1, node) + field(2, b"probe") + inputs + field(12, float_tensor(b"y"))
model = number_field(1, 7) + field(7, graph) + field(8, number_field(2, 13))

provider = "CUDAExecutionProvider" if sys.argv[1:] == ["gpu"] else "CPUExecutionProvider"
if provider != "CPUExecutionProvider" and hasattr(onnxruntime, "preload_dlls"):
    onnxruntime.preload_dlls()  # This finds CUDA's libraries among the installed packages.
session = onnxruntime.InferenceSession(model, providers=[provider])
assert provider in session.get_providers(), "onnxruntime fell back to the CPU"
session.disable_fallback()
ones = numpy.ones((1, 1, 4, 4), numpy.float32)
(result,) = session.run(None, {"x": ones, "w": ones})
assert result.sum() == 16, "the result is wrong"
