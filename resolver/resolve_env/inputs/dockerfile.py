"""Reading the `pip install` commands of a Dockerfile, and what the tag of its base image says."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.inputs.demands import note_ignores
from resolve_env.inputs.pip_steps import Lines, PipSteps, Script
from resolve_env.inputs.requirements import physical_lines
from resolve_env.inputs.shell_installs import expand
from resolve_env.knowledge import Knowledge
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.model.torch_build import TORCH
from resolve_env.system.files import read_text

_ESCAPE_DIRECTIVE = re.compile(r"\A(?:#.*=.*\n)*?#\s*escape\s*=\s*`", re.I)
_KEYWORD = re.compile(r"\s*(?P<keyword>\S*)\s*(?P<flags>(?:--\S+\s+)*)")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?[\"']?(?P<end>[A-Za-z_]\w*)[\"']?")


@dataclass
class _Stage:
    """What is known of an image at one point of its build."""

    steps: PipSteps
    variables: dict[str, str] = field(default_factory=dict)
    copied: dict[str, Path] = field(default_factory=dict)
    """The project's files and folders, by their paths in the image."""
    folder: PurePosixPath = field(default_factory=lambda: PurePosixPath("/"))

    def inside(self, name: str) -> str:
        """Return the whole path of a file in the image."""
        return os.path.normpath(self.folder / name).replace(os.sep, "/")

    def find_file(self, name: str) -> Path | None:
        """Return the project's file that lies at this path of the image."""
        wanted = PurePosixPath(self.inside(name))
        for place, source in reversed(self.copied.items()):
            if wanted.is_relative_to(place):
                path = source / wanted.relative_to(place)
                if os.path.isfile(path):
                    return path
        return None


def read_dockerfile(path: Path, knowledge: Knowledge) -> list[Inputs]:
    """Return what is installed at the end of each stage that no other goes on from.

    An `ARG` has its default value, as in a build with no `--build-arg`.
    """
    text = read_text(path)
    stage = outermost = _Stage(PipSteps(path))
    named: dict[str, _Stage] = {}
    last_stages: list[_Stage] = []
    for keyword, flags, lines in _instructions(path, text):
        words = _words(lines, (outermost if keyword == "FROM" else stage).variables)
        if keyword == "FROM" and words:
            base = named.get(words[0].lower())
            stage = _after(base) if base else _from_image(words[0], lines[0][0], knowledge)
            last_stages = [*(each for each in last_stages if each is not base), stage]
            named |= {name.lower(): stage for name in words[2:3]}
        elif keyword in ("ARG", "ENV"):
            stage.variables |= _assigned(keyword, words, outermost.variables)
        elif keyword == "WORKDIR" and words:
            stage.folder /= words[0]
        elif keyword in ("COPY", "ADD") and "--from" not in flags and len(words) > 1:
            _copy(words[:-1], words[-1], path, stage)
        elif keyword == "RUN":
            stage.steps.run(Script(_as_shell(lines)), stage.variables, stage.find_file)
    found = [inputs for each in last_stages for inputs in each.steps.environments]
    for inputs in found:
        _note_ignores(path, text, inputs)
    return found


def _instructions(path: Path, text: str) -> Iterator[tuple[str, str, Lines]]:
    """Yield each instruction's keyword, its flags, and the lines of the rest."""
    lines = physical_lines(text)
    escape = "`" if _ESCAPE_DIRECTIVE.match("\n".join(lines[:5])) else "\\"
    numbered = ((Origin(path, number), line.rstrip()) for number, line in enumerate(lines, 1))
    own: Lines = []
    for origin, line in numbered:
        if not line or line.lstrip().startswith("#"):
            continue
        own.append((origin, f"{line[:-1]}\\" if line.endswith(escape) else line))
        if line.endswith(escape):
            continue
        head = _KEYWORD.match(own[0][1])
        assert head
        own[0] = (own[0][0], own[0][1][head.end() :])
        ends = [found["end"] for _, each in own for found in _HERE_DOCUMENT.finditer(each)]
        # Only a here-document that goes to the shell holds commands.
        is_script = bool(re.fullmatch(r"((ba)?sh\s*)?<<\S+(\s+(ba)?sh)?", own[0][1]))
        for end in ends:
            for following in numbered:
                if following[1].strip() == end:
                    break
                own += [following] if is_script else []
        yield head["keyword"].upper(), head["flags"], own
        own = []


def _words(lines: Lines, variables: dict[str, str]) -> list[str]:
    """Return an instruction's arguments, whether they are written in JSON or as for a shell."""
    text = expand("".join(line.removesuffix("\\") for _, line in lines), variables)
    with suppress(ValueError):
        return list(map(str, json.loads(text))) if text.startswith("[") else shlex.split(text)
    return []


def _as_shell(lines: Lines) -> Lines:
    if lines[0][1].startswith("[") and (words := _words(lines, {})):
        return [(lines[0][0], shlex.join(words))]
    return lines


def _assigned(keyword: str, words: list[str], outermost: dict[str, str]) -> dict[str, str]:
    """Return the variables that an `ARG` or an `ENV` sets."""
    if keyword == "ENV" and words and "=" not in words[0]:
        return {words[0]: " ".join(words[1:])}
    inherited = {word: outermost[word] for word in words if word in outermost}
    return inherited | dict(word.split("=", 1) for word in words if "=" in word)


def _copy(sources: list[str], destination: str, dockerfile: Path, stage: _Stage) -> None:
    """Record where files go. The build starts from the Dockerfile's folder, or from this one."""
    for source in sources:
        pattern = source.lstrip("/")
        for context in dict.fromkeys((dockerfile.parent, Path())):
            has_wildcard = "*" in pattern and "**" not in pattern
            paths = sorted(context.glob(pattern)) if has_wildcard else [context / pattern]
            paths = list(filter(os.path.exists, paths))
            for path in paths:
                is_into_folder = path.is_file() and destination.endswith(("/", "."))
                place = f"{destination}/{path.name}" if is_into_folder else destination
                stage.copied[stage.inside(place)] = path
            if paths:
                break


def _after(base: _Stage) -> _Stage:
    steps = base.steps.continued()
    return replace(base, steps=steps, variables=dict(base.variables), copied=dict(base.copied))


def _from_image(image: str, origin: Origin, knowledge: Knowledge) -> _Stage:
    """Return a stage that starts with the Python, CUDA and torch that an image's tag names."""
    stage = _Stage(PipSteps(origin.path))
    facts = knowledge.facts_of_image(image)
    if "python" in facts:
        stage.steps.usual.python = Version(facts["python"])
    if "toolkit" in facts:
        stage.steps.usual.toolkit = Version(facts["toolkit"]), origin
    if "torch" in facts:
        label = f"+cu{facts['cuda'].replace('.', '')}" if "cuda" in facts else ""
        pin = SpecifierSet(f"=={facts['torch']}{label}")
        stage.steps.usual.demands.append(Demand(TORCH, pin, origin=origin))
    return stage


def _note_ignores(path: Path, text: str, inputs: Inputs) -> None:
    """Apply a comment for us to the lines below it, up to the end of that instruction."""
    comment = ""
    for number, line in enumerate(physical_lines(text), 1):
        if line.lstrip().startswith("#"):
            comment = line if "resolve-env" in line else comment
        else:
            note_ignores(inputs, Origin(path, number), f"{line} {comment}")
            comment = comment if line.rstrip().endswith(("\\", "`")) else ""
