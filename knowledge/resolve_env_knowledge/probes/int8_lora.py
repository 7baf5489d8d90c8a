"""Load a tiny Bloom in 8 bits, add LoRA, and check that peft chose its 8-bit layer.

The 8-bit layer needs CUDA to run, so choosing it counts as a pass. Any other layer is called, and
fails on the int8 weight.
"""

import sys
import tempfile

import peft
import torch
import transformers

WIDTH = 16


def main() -> None:
    """Exit with an error unless the adapter sits on an 8-bit layer."""
    config = transformers.BloomConfig(vocab_size=32, hidden_size=WIDTH, n_layer=1, n_head=2)
    with tempfile.TemporaryDirectory() as folder:
        transformers.BloomForCausalLM(config).save_pretrained(folder)
        model = transformers.BloomForCausalLM.from_pretrained(
            folder, load_in_8bit=True, device_map={"": torch.device("cpu")}
        )

    # bitsandbytes quantises on the move to CUDA, which never happens here.
    attention = model.transformer.h[0].self_attention
    weight = attention.query_key_value.weight
    weight.data = weight.data.to(torch.int8)

    lora = peft.LoraConfig(
        r=2,
        lora_alpha=2,
        lora_dropout=0.0,
        target_modules=["query_key_value"],
        task_type="CAUSAL_LM",
    )
    peft.get_peft_model(model, lora)
    layer = attention.query_key_value
    if "8bit" not in type(layer).__name__:
        layer(torch.ones(1, 3, WIDTH, dtype=torch.half))
        sys.exit(f"peft wrapped an int8 weight in {type(layer).__name__}")


if __name__ == "__main__":
    main()
