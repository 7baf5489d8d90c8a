"""Store what the installed release writes and accepts. Run it once for each release.

Usage: PYTHONPATH=tests python -m released.freeze COMMIT
The resolve-env that Python imports must be the one of that commit.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from released import interface, sample
from support.index import FolderIndex
from support.project import run, write
from support.server import IndexServer


def freeze(folder, server):
    write("pyproject.toml", sample.SETTINGS)
    write("rules/app-hub-fetch.toml", sample.RULE)
    write("rules/plot-old-gpu.toml", sample.GPU_RULE)
    sample.write_inputs()
    assert run(*sample.SAVE_TARGET.split()).status == 0
    assert run("rules", "probe").status == 0
    for path in sample.LOCKS:
        sample.write_lock(path, server)

    rule_files = [path for path in Path("rules").rglob("*") if path.is_file()]
    for path in ("pyproject.toml", *sample.LOCKS, *rule_files):
        text = Path(path).read_text().replace(server.host, sample.STORED_HOST)
        write(folder / "project" / path, text)
    for name in sample.JSON_COMMANDS:
        answer = json.dumps(sample.json_answer(name), indent=1)
        write(folder / "json" / f"{name}.json", answer + "\n")
    write(folder / "interface.json", _compact(interface.describe()))

    os.chdir(server.index.folder)
    rules = run("rules", "list", "--format", "json").json["rules"]
    write(folder / "rule-ids.txt", "".join(f"{rule['id']}\n" for rule in rules))


def _compact(value, depth=0):
    """JSON with one line for each flag, so that the file can be read."""
    if depth == 3 or not isinstance(value, dict):
        return json.dumps(value)
    indent = " " * depth
    lines = [f'{indent} "{key}": {_compact(item, depth + 1)}' for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}" + ("" if depth else "\n")


def main():
    folder = Path(__file__).absolute().with_name(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        index = FolderIndex(Path(scratch, "index"))
        sample.publish(index)
        server = IndexServer(index)
        for name in [name for name in os.environ if name.startswith(("PIP_", "RESOLVE_ENV_"))]:
            del os.environ[name]
        os.environ["PIP_CONFIG_FILE"] = os.devnull
        os.environ["PIP_INDEX_URL"] = server.url
        os.environ["RESOLVE_ENV_CACHE_DIR"] = f"{scratch}/cache"
        Path(scratch, "project/.git").mkdir(parents=True)
        os.chdir(Path(scratch, "project"))
        freeze(folder, server)


if __name__ == "__main__":
    main()
