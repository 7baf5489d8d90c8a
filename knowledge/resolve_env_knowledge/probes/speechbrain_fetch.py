"""Have speechbrain fetch a file from a made-up Hub repository that is already in the cache."""

import os
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

COMMIT = "0" * 40
FILENAME = "hyperparams.yaml"


def fill_cache(cache: Path) -> None:
    """Lay out the repository example/model as huggingface-hub caches it."""
    repository = cache / "models--example--model"
    snapshot = repository / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    (snapshot / FILENAME).write_text("{}\n")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)


def main() -> None:
    """Fetch the file offline."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        fill_cache(cache)
        # huggingface-hub reads these when it is imported.
        os.environ.update(HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE="1")
        parent = "pretrained" if version("speechbrain").startswith("0.") else "utils"
        fetching = import_module(f"speechbrain.{parent}.fetching")
        fetching.fetch(FILENAME, "example/model", savedir=Path(folder, "model"))


if __name__ == "__main__":
    main()
