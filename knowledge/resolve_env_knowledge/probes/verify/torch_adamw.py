"""One AdamW step changes a weight."""

import torch

model = torch.nn.Linear(2, 1)
before = model.weight.detach().clone()
optimizer = torch.optim.AdamW(model.parameters())
model(torch.ones(1, 2)).sum().backward()
optimizer.step()
assert not torch.equal(before, model.weight), "the step changed no weight"
