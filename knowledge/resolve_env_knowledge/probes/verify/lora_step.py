"""One step on a LoRA adapter changes the model's output."""

import peft
import torch
import transformers

config = transformers.BertConfig(
    vocab_size=16, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
)
adapter = peft.LoraConfig(r=2, lora_alpha=64, lora_dropout=0.0, target_modules=["value"])
model = peft.get_peft_model(transformers.BertModel(config), adapter).eval()
tokens = torch.arange(1, 5).unsqueeze(0)
before = model(input_ids=tokens)[0]
before[..., 0].sum().backward()
torch.optim.SGD([x for x in model.parameters() if x.requires_grad], lr=1).step()
assert not torch.equal(before, model(input_ids=tokens)[0]), "the step changed nothing"
