"""The sample project that each release is frozen with: its index, its files and its commands."""

import json
import os
import re
import zipfile
from unittest import mock

from support.index import metadata_text, wheel_bytes
from support.project import Venv, run, write

STORED_HOST = "127.0.0.1:8000"
"""Stands in the stored files for the test server, whose port changes."""

RELEASES = (
    ("hub", "1", (), "def fetch(): pass"),
    ("hub", "2", (), "def fetch(): pass"),
    ("hub", "3", (), ""),
    ("app", "1", ("hub", "plot; extra == 'plots'"), "from hub import fetch"),
    ("plot", "1", (), ""),
    ("base", "1", (), "old = 1"),
    ("base", "2", (), ""),
    ("tool", "1", ("base",), "from base import old"),
)

RULE = """
    format = 1
    id = "app-hub-fetch"
    summary = "app fails at import"
    severity = "error"
    cause = "app imports fetch, which hub 3 removed."
    remedy = "Hold hub below 3. No release of app does without it."
    evidence = "reproduced"
    sources = ["https://example.org/app/issues/1"]
    symptoms = ["cannot import name 'fetch' from 'hub'"]
    context = ["app.py"]

    [[when]]
    packages = { hub = ">=3", app = ["<2", "==2.1"] }
    python = ">=3.8"

    [probe]
    code = "import app"
    fails = ["app==1", "hub==3"]
    passes = ["app==1", "hub==2"]
    date = 2025-01-01
"""

GPU_RULE = """
    id = "plot-old-gpu"
    summary = "plot draws nothing on an old GPU"
    severity = "warning"
    uses = "plotting"
    remedy = "Use a newer GPU."

    [when]
    packages = { plot = "*" }
    capability = "<8"
    driver = "<600"
    platform = "linux"
    enforced = false
"""

SETTINGS = """
    [project]
    name = "sample"
    version = "1"
    dependencies = ["app[plots]", "tool"]

    [tool.pip-tools]
    emit-trusted-host = false

    [tool.resolve-env]
    settings-format = 1
    rules = "rules"
    no-builtin-rules = true
    ignore = { some-old-rule = "it does not concern us" }
    offline = false
    format = "text"
    fail-on = "warning"
    link-check = true
    exclude-newer = "2025-06-01"
    inputs = ["pyproject.toml"]
    output-file = "requirements.txt"
    constraint = []
    override = []
    extra = []
    all-extras = false
    group = []
    pre = false
    only-binary = ":all:"
    no-binary = []
    generate-hashes = false
    strip-extras = false
    extra-index-url = []
    find-links = []
    trusted-host = []
    allow-unsafe = true
    allow-build = false
    header = true
    annotate = true
    annotation-style = "split"
    emit-index-url = true
"""

LOG = """
    Traceback (most recent call last):
      File "/v/lib/python3.11/site-packages/app/app.py", line 1, in <module>
    ImportError: cannot import name 'fetch' from 'hub'
"""

SAVE_TARGET = "detect --save cluster --python-version 3.11 --platform linux --gpu T4 --driver 550"

LOCKS = {
    "requirements.txt": ("lock", {}),
    "pylock.toml": ("lock -o pylock.toml", {}),
    "locks/flags.txt": (
        "lock requirements.in -o locks/flags.txt --target cluster --python-version 3.12"
        " --platform linux-aarch64 --gpu A100 --gpu 9.0 --driver 560.1 --uses lora,fsdp"
        " --ignore plot-old-gpu --rules rules --no-builtin-rules --link-check --source main.py"
        " -c constraints.txt --exclude-newer 2025-02-01 --pre --only-binary :all:"
        " --no-binary other -i http://${SAMPLE_HOST}/simple --trusted-host 127.0.0.1"
        " --relax --generate-hashes"
        " --strip-extras --annotation-style line --emit-index-url --override overrides.txt"
        " --no-allow-unsafe --emit-options --no-emit-find-links --emit-trusted-host --newline LF",
        {},
    ),
    "locks/variables.txt": (
        "lock requirements.in -o locks/variables.txt",
        {
            "RESOLVE_ENV_TARGET": "cluster",
            "RESOLVE_ENV_PYTHON_VERSION": "3.10",
            "RESOLVE_ENV_PLATFORM": "windows",
            "RESOLVE_ENV_GPU": "H100",
            "RESOLVE_ENV_DRIVER": "570",
            "RESOLVE_ENV_USES": "lora fsdp",
            "RESOLVE_ENV_IGNORE": "plot-old-gpu",
            "RESOLVE_ENV_RULES": "rules",
            "RESOLVE_ENV_NO_BUILTIN_RULES": "yes",
            "RESOLVE_ENV_LINK_CHECK": "0",
            "RESOLVE_ENV_SOURCE": "main.py",
            "RESOLVE_ENV_EXCLUDE_NEWER": "2025-03-01",
            "RESOLVE_ENV_TORCH_INDEX_URL": "https://mirror.example/whl",
        },
    ),
}
"""Each lock's path, with the command and the variables that write it."""

JSON_COMMANDS = {
    "lock": "lock --format json",
    "lock-refused": "lock broken.txt -o - --format json",
    "check": "check broken.txt requirements.txt --format json",
    "check-sarif": "check broken.txt --format sarif",
    "audit": "audit venv --lock requirements.txt --format json",
    "diagnose": "diagnose error.log --format json",
    "verify": "verify venv --offline --format json",
    "why": "why hub --format json",
    "detect": "detect --python-version 3.11.9 --platform linux --gpu T4 --driver 550 --format json",
    "rules-list": "rules list --format json",
    "rules-show": "rules show app-hub-fetch --format json",
}


def publish(index):
    """The wheels are not compressed, so that their hashes are the same with every zlib."""
    for name, version, requires, code in RELEASES:
        metadata = metadata_text(name, version, requires, extras=["plots"] if name == "app" else [])
        wheel = wheel_bytes(
            name, version, metadata, {f"{name}.py": code}, method=zipfile.ZIP_STORED
        )
        index.publish(name, f"{name}-{version}-py3-none-any.whl", wheel, date="2024-01-01")


def write_inputs():
    """The files that the commands read, apart from the settings and the rules."""
    write("requirements.in", "app[plots]\ntool  # resolve-env: ignore another-rule our reason\n")
    write("constraints.txt", "hub<9\n")
    write("overrides.txt", "plot==1\n")
    write("broken.txt", "app==1\nhub==3\n")
    write("main.py", "import app\n")
    write("error.log", LOG)
    venv = Venv()
    venv.put("app 1", "hub", files={"app.py": "from hub import fetch"})
    venv.put("hub 3", files={"hub.py": ""})
    venv.put("tool 1", "base", files={"tool.py": ""})


def write_lock(path, server):
    command, variables = LOCKS[path]
    with mock.patch.dict(os.environ, variables, SAMPLE_HOST=server.host):
        result = run(*command.split())
    assert result.status == 0, result.err


def json_answer(name):
    """A command's exit status and JSON, without this machine's folder or Python."""
    result = run(*JSON_COMMANDS[name].split())
    text = re.sub(r"/python3\.\d+/", "/python3/", result.out.replace(os.getcwd(), "."))
    return {"status": result.status, "json": json.loads(text)}
