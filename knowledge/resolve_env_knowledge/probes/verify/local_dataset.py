"""A local file is loaded, mapped and split."""

from pathlib import Path

from datasets import load_dataset

Path("table.jsonl").write_text("".join(f'{{"ids": [{n}, 0]}}\n' for n in range(4)))
table = load_dataset("json", data_files="table.jsonl", split="train")
parts = table.map(lambda row: {"size": len(row["ids"])}).train_test_split(test_size=0.5)
assert [row["size"] for row in parts["test"]] == [2, 2]
