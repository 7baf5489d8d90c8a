"""A scratch project, driven through the command line."""

import contextlib
import io
import json
import re
import subprocess
import sys
import sysconfig
import textwrap
from dataclasses import dataclass
from pathlib import Path

from resolve_env.cli.main import main
from support.index import metadata_text

TARGET = ("--python-version", "3.11", "--platform", "linux")


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def ids(self):
        return [finding["id"] for finding in self.json["findings"]]


def run(*words):
    with (
        contextlib.redirect_stdout(out := io.StringIO()),
        contextlib.redirect_stderr(err := io.StringIO()),
    ):
        status = main([str(word) for word in words])
    # That file is in every traceback of ours, and in none of an installer's.
    assert "resolve_env/cli/main.py" not in err.getvalue().replace("\\", "/"), err.getvalue()
    return Run(status, out.getvalue(), err.getvalue())


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def write_rule(rule_id, when, severity="error", more=""):
    head = f'id = "{rule_id}"\nsummary = "{rule_id} breaks"\nremedy = "Move on."\n'
    return write(
        f"rules/{rule_id}.toml", f'{head}severity = "{severity}"\n{more}\n[when]\n{when}\n'
    )


def lock(requirements, *flags, gpu="none"):
    """Lock for a fixed target, with the rules that the test wrote."""
    write("requirements.in", "".join(f"{line}\n" for line in requirements.split()))
    rules = ("--rules", "rules") if Path("rules").is_dir() else ()
    return run("lock", *TARGET, "--gpu", gpu, *rules, *flags)


def pins(path="requirements.txt"):
    found = re.findall(r"^([\w.-]+)(?:\[.*\])?==([^\s;]+)", Path(path).read_text(), re.M)
    return dict(found)


class Venv:
    """A real environment with no pip, into which records of packages can be put."""

    def __init__(self, folder="venv"):
        self.folder = Path(folder).absolute()
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        paths = sysconfig.get_paths(vars={"base": self.folder, "platbase": self.folder})
        self.site = Path(paths["purelib"])
        self.python = Path(paths["scripts"]) / "python"

    def put(self, pin, *requires, files=None):
        name, version = pin.split()
        info = self.site / f"{name.replace('-', '_')}-{version}.dist-info"
        write(info / "METADATA", metadata_text(name, version, requires))
        listed = [*(files or ()), f"{info.name}/METADATA", f"{info.name}/RECORD"]
        write(info / "RECORD", "".join(f"{path},,\n" for path in listed))
        for path, content in (files or {}).items():
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            (self.site / path).write_bytes(data)
        return info

    def pip_install(self, *words):
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        subprocess.run([*pip, "install", "--quiet", *words], check=True)

    def snapshot(self):
        """The content of every file, and None for every folder."""
        paths = (path for path in self.folder.rglob("*") if not path.is_symlink())
        return {path: path.read_bytes() if path.is_file() else None for path in paths}

    @property
    def installed(self):
        return sorted(path.stem for path in self.site.glob("*.dist-info"))
