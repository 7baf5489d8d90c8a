"""The manual's examples do what it says."""

import re
import shlex
from pathlib import Path

import pytest

from resolve_env.cli.arguments import parse
from support.project import TARGET, Venv, run, write

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "lockfiles/README.md", *sorted(ROOT.glob("docs/*.md"))]
README = PAGES[0].read_text(encoding="utf-8")
ERROR, HELD_BACK = re.findall(r"```text\n(.*?)```", README, re.S)


@pytest.fixture
def project(index):
    source = {"diffusers.py": "from huggingface_hub import cached_download"}
    index.add("diffusers 0.27.2", "huggingface-hub", files=source)
    index.add("huggingface-hub 0.25.2", files={"huggingface_hub.py": "cached_download = 1"})
    index.add("huggingface-hub 2.8.0", files={"huggingface_hub.py": ""})
    write("requirements.in", "diffusers==0.27.2")


def test_the_before_and_after(project):
    assert run(*TARGET).status == 0
    assert HELD_BACK in Path("requirements.txt").read_text()


def test_each_command_in_the_table_runs(project, without_uv):
    Venv(".venv")
    write("error.log", f'  File "/v/site-packages/diffusers/utils/x.py"\n{ERROR}')
    commands = re.findall(r"^\| `resolve-env(.*?)` \|", README, re.M)
    commands = [
        command.replace("pytest -x", "python -c 'import diffusers'") for command in commands
    ]
    commands = [command.replace("add peft", "add diffusers --dry-run") for command in commands]
    assert [run(*shlex.split(command)).status for command in commands] == [0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_parse_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for command in re.findall(r"(?:`|^ *|&& |run: )resolve-env (\w[^`#\n]*)", text, re.M):
        if not re.search(r"[\[|]|COMMAND", command):
            parse(shlex.split(command))
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
        assert anchor in ("", *(re.sub(r"[^\w-]+", "-", x.lower()) for x in headings))
