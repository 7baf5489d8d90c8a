"""A lock's record of itself: the same table in both formats."""

import json
import re
from collections.abc import Mapping
from typing import Any

from resolve_env.model.lock import Record
from resolve_env.system.table import Table

FORMAT = 1


def record_table(record: Record) -> dict[str, Any]:
    return {
        "lock-format": FORMAT,
        "target": dict(record.target),
        "options": dict(record.options),
        **({"ignored": list(record.ignored)} if record.ignored else {}),
        "digest": record.digest,
    }


def read_record(table: Table) -> Record:
    table.check_format(FORMAT, "lock-format")
    target, options = table.table("target").data, table.table("options").data
    for key, value in options.items():
        items = value.values() if isinstance(value, dict) else value
        texts = isinstance(value, list | dict) and all(isinstance(x, str) for x in items)
        if not (texts or isinstance(value, str | bool)):
            problem = "expected text, a list of texts, true or false"
            raise table.table("options").error(key, problem, "write the lock again")
    return Record(target, options, table.text("digest"), table.texts("ignored"))


def inline(value: object) -> str:
    """One line of TOML in ASCII, which no reader of the file can split or misdecode."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {inline(item)}" for key, item in value.items()) + "}"
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[^ -~]", lambda found: f"\\U{ord(found[0]):08x}", text)
