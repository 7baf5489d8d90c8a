"""Train a tiny Llama with Trainer and FSDP on two CPU ranks.

Each rank gets 11 batches an epoch and accumulates 4, so an epoch ends on a partial group. The
script starts its own ranks, which meet over loopback.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from typing import Any

RANKS = 2
SAMPLES = 21
ACCUMULATION_STEPS = 4


def launch() -> int:
    """Run this file once a rank, and return the launcher's exit status."""
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        f"--nproc-per-node={RANKS}",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        __file__,
    ]
    return subprocess.run(command, check=False).returncode


def train(output_dir: str) -> None:
    """Train for two epochs as one rank."""
    import torch
    import transformers
    from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision

    class CpuFsdpTrainer(transformers.Trainer):
        """Applies FSDP itself, because accelerate does so only on a GPU."""

        def _wrap_model(self, model: Any, training: bool = True, dataloader: Any = None) -> Any:
            sharded = FullyShardedDataParallel(
                model,
                device_id=torch.device("cpu"),
                use_orig_params=True,
                mixed_precision=MixedPrecision(torch.bfloat16, torch.bfloat16, torch.bfloat16),
            )
            # The foreach path is the default on CUDA, and the one that checks dtypes.
            self.optimizer = torch.optim.AdamW(sharded.parameters(), foreach=True)
            self.lr_scheduler = transformers.get_constant_schedule(self.optimizer)
            return sharded

    torch.manual_seed(0)
    arguments = transformers.TrainingArguments(
        output_dir,
        use_cpu=True,
        ddp_backend="gloo",
        per_device_train_batch_size=1,
        gradient_accumulation_steps=ACCUMULATION_STEPS,
        num_train_epochs=2,
        max_grad_norm=0,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    config = transformers.LlamaConfig(
        vocab_size=32,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        use_cache=False,
    )
    rows = torch.randint(config.vocab_size, (SAMPLES, 8))
    dataset = [{"input_ids": row, "labels": row} for row in rows]
    CpuFsdpTrainer(transformers.LlamaForCausalLM(config), arguments, train_dataset=dataset).train()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    if "LOCAL_RANK" not in os.environ:
        sys.exit(launch())
    with tempfile.TemporaryDirectory() as folder:
        train(folder)
