"""A tensor goes to NumPy and back."""

import torch

assert torch.from_numpy(torch.ones(2).numpy()).sum() == 2
