"""A matrix product on each GPU agrees with the CPU's."""

import sys

import torch

if torch.version.cuda is None and getattr(torch.version, "hip", None) is None:
    print("this torch is not built for a GPU")
    sys.exit(77)

torch.cuda.init()  # With a GPU present, this raises the reason that it cannot be used.
left, right = torch.rand(64, 64), torch.rand(64, 64)
for number in range(torch.cuda.device_count()):
    product = (left.cuda(number) @ right.cuda(number)).cpu()
    assert torch.allclose(product, left @ right, rtol=1e-2), f"GPU {number} gave a wrong product"
