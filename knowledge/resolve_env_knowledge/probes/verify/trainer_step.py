"""One Trainer step on a tiny random model changes a weight."""

import importlib.util
import sys

import torch
import transformers

if importlib.util.find_spec("accelerate") is None:
    print("Trainer needs accelerate, which is not installed")
    sys.exit(77)

config = transformers.BertConfig(
    vocab_size=16, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
)
model = transformers.BertForSequenceClassification(config)
before = model.classifier.weight.detach().clone()
rows = [{"input_ids": torch.arange(1, 5), "labels": torch.tensor(x)} for x in (0, 1)]
arguments = transformers.TrainingArguments("out", max_steps=1, report_to=[], save_strategy="no")
transformers.Trainer(model=model, args=arguments, train_dataset=rows).train()
assert not torch.equal(before, model.classifier.weight.cpu()), "the step changed no weight"
