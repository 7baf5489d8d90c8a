"""A request for a lock: its options, what its input files say, its output and its target."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path

from msgspec import Struct, to_builtins
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from resolve_env.config.fleet import PLACEHOLDER, fleet_of, with_target_name
from resolve_env.config.header import lock_command, recorded_options
from resolve_env.config.indexes import sources_for
from resolve_env.config.layers import Flags
from resolve_env.config.load import Config, load_config
from resolve_env.config.machine import Machine, find_machine
from resolve_env.config.schema import Settings
from resolve_env.config.target import described_target
from resolve_env.config.values import LAST_COMMIT
from resolve_env.inputs.demands import parse_demand
from resolve_env.inputs.last_commit import last_commit_day, last_commit_time
from resolve_env.inputs.project import find_input, read_inputs
from resolve_env.inputs.python_version import FILE_NAME, python_named_in
from resolve_env.inputs.requirements import read_requirements
from resolve_env.inputs.selection import Selection
from resolve_env.lockfile.existing import ExistingLock, is_pylock, read_lock
from resolve_env.lockfile.location import default_output, lock_to_replace
from resolve_env.lockfile.requirements_format import source_lines
from resolve_env.machine.installed import read_installed
from resolve_env.machine.interpreter import find_environment
from resolve_env.metadata.building import built_metadata
from resolve_env.model.copies import replace
from resolve_env.model.demand import FROM_ENV, UPGRADE_PACKAGE, Demand, Inputs
from resolve_env.model.lock import Record
from resolve_env.model.sources import ProjectIndex, Sources
from resolve_env.model.target import Target
from resolve_env.rules.rule_set import packages_of
from resolve_env.system.errors import InputError
from resolve_env.system.files import STDIO, shown

# The name of a script, or of the requirements for one side of the work.
_FOR_A_PART = re.compile(
    r"(?<![a-z])(build|ci|constraints|dev\w*|docs?|extras?|lint\w*|optional|test\w*|tools|typing)"
    r"(?![a-z])|^(?!setup\.py).*\.py$",
    re.I,
)
# As in uv, an override with this marker leaves a package out.
_NEVER = 'sys_platform == "never"'


class Request(Struct, frozen=True, dict=True):
    """Everything that is known of a lock before any index is asked."""

    config: Config
    files: tuple[Path, ...]
    """The input files, without those that they include."""
    inputs: Inputs
    output: Path | None
    """None for stdout."""
    existing: ExistingLock | None
    """The lock that is to be replaced."""
    machine: Machine
    prefers_installed: bool
    """Whether the target is the environment's own, so that what is installed there can stay."""
    sources: Sources
    """Those of the inputs, until a build of torch is chosen."""
    source_notices: tuple[str, ...] = ()

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def is_for_pylock(self) -> bool:
        return self.output is not None and is_pylock(self.output)

    @cached_property
    def upgrades(self) -> list[Demand]:
        """The packages that -P frees from their locked versions, with any bounds it gives."""
        return [parse_demand(text, UPGRADE_PACKAGE) for text in self.settings.upgrade_package]

    @property
    def serves_its_folder(self) -> bool:
        """Whether the inputs are for the code beside them, and not for tools or for one script."""
        is_for_a_part = (_FOR_A_PART.search(path.name) for path in self.files if path != STDIO)
        return not all(is_for_a_part) and not self.settings.from_env

    @cached_property
    def optional_demands(self) -> dict[str, Demand]:
        """The packages of extras that were not asked for, which the project can do without."""
        projects = [path for path in self.files if path.suffix in (".toml", ".py", ".cfg")]
        with suppress(InputError):
            everything = read_inputs(
                projects, (), Selection((), True, ()), self.config.knowledge, None
            )
            return {demand.name: demand for demand in reversed(everything.demands)}
        return {}

    @cached_property
    def commit_days(self) -> tuple[date, ...]:
        """When the input's folder was last committed and when the input was, the later first."""
        files = [path for path in self.files[:1] if path != STDIO]
        days = (last_commit_day(place) for path in files for place in (path.parent, path))
        return tuple(dict.fromkeys(filter(None, days)))

    @property
    def names_a_torch_build(self) -> bool:
        """Whether a flag, an index or a pin's label may ask for other than the default torch."""
        demands = (*self.inputs.demands, *self.inputs.constraints)
        has_label = any(demand.pinned and demand.pinned.local for demand in demands)
        has_index = any(url.has_torch_builds for url in self.inputs.sources.urls)
        return bool(self.settings.torch_backend) or has_label or has_index

    @cached_property
    def record(self) -> Record:
        """What the lock will say of itself, so that any machine can write it again."""
        folder = self.output.parent if self.output else Path()
        return Record(
            target=self.machine.target.as_settings(),
            options=recorded_options(self.config, self.files, folder),
            digest=self._digest(),
            ignored=tuple(self.inputs.ignored_rules),
        )

    @property
    def command(self) -> str:
        """The command for the lock's header."""
        is_default = self.output is None or self.output == default_output(self.files)
        return lock_command(self.config, self.files, None if is_default else self.output)

    def _digest(self) -> str:
        """Hash what the inputs mean, so that comments and spacing do not make a lock stale.

        Locks store this, so a part that is added must be left out wherever it is not used.
        """
        inputs, settings = self.inputs, self.settings
        meaning: list[object] = [
            [_with_markers(inputs.demands), _with_markers(inputs.constraints)],
            [*source_lines(inputs.sources), inputs.sources.pre],
            self.machine.target.as_settings(),
            [settings.uses, sorted(settings.ignore), settings.exclude_newer],
        ]
        if inputs.overrides:
            meaning.append([str(demand) for demand in inputs.overrides])
        if settings.torch_backend:
            meaning.append([settings.torch_backend])
        if from_tool_tables := _meaning_of_tool_tables(inputs):
            meaning.append(from_tool_tables)
        return f"sha256:{hashlib.sha256(json.dumps(meaning).encode()).hexdigest()}"


def new_request(flags: Flags, *, in_a_fleet: bool = False) -> Request:
    """Return the request that the flags and the project's settings make, for one target."""
    named = [Path(text) for text in flags.get("inputs", ())]
    config = load_config("lock", flags, near=named[0].parent if named else Path())
    if fleet := fleet_of(config):
        raise InputError(f"there are {len(fleet)} targets", f"name one, as in --target {fleet[0]}")
    settings = config.settings
    files = tuple(named) if settings.from_env else settings.inputs
    passed_over = None
    if not (files or settings.from_env):
        chosen, passed_over = find_input()
        files = (chosen,)
    output = _output(config, files, inputs_are_named=bool(named), in_a_fleet=in_a_fleet)
    inputs = _read_inputs(config, files)
    config = _as_the_inputs_say(config, inputs, files)
    if passed_over is not None:
        inputs.notices.insert(0, _choice_notice(inputs, passed_over, output))

    existing = None
    if output:
        is_bare = not (settings.header or settings.annotate)
        existing = lock_to_replace(output, inputs.files, bare=is_bare)
    described = described_target(config)
    python = described.python or inputs.python or _python_of_the_folder(files, settings, inputs)
    described = replace(described, python=python)
    is_complete = described.python and described.platform and described.gpus is not None
    environment = None if is_complete else find_environment(settings.venv)
    machine = find_machine(described, environment, config.knowledge)
    prefers_installed = not (described.python or described.platform)
    return Request(
        config, files, inputs, output, existing, machine, prefers_installed, inputs.sources
    )


def recorded_request(flags: Flags, path: Path) -> Request:
    """Return the request that wrote a lock, whatever machine this is. Flags still count."""
    existing = read_lock(path)
    if existing.recorded is None:
        problem = f"{shown(path)} does not record how it was written"
        raise InputError(problem, "write it with `resolve-env lock`")
    without_inputs = {key: value for key, value in flags.items() if key != "inputs"}
    config = load_config("lock", without_inputs, path.parent, existing.recorded)
    files = config.settings.inputs
    target = config.recorded_target.overlaid_with(described_target(config))
    if not ((files or config.settings.from_env) and target.python and target.platform):
        raise InputError(f"the record in {shown(path)} is incomplete", "write the lock again")
    inputs = _read_inputs(config, files)
    config = _as_the_inputs_say(config, inputs, files)
    machine = find_machine(target, None, config.knowledge)
    return Request(config, files, inputs, path, existing, machine, False, inputs.sources)


def request_for_newest(
    config: Config, files: tuple[Path, ...], inputs: Inputs, target: Target
) -> Request:
    """Return a request that has no lock to keep to, and takes nothing from this machine."""
    inputs = _completed(inputs, config)
    config = _as_the_inputs_say(config.with_settings(upgrade=True), inputs, files)
    machine = find_machine(target, None, config.knowledge)
    return Request(config, files, inputs, None, None, machine, False, inputs.sources)


def _python_of_the_folder(
    files: Sequence[Path], settings: Settings, inputs: Inputs
) -> Version | None:
    """Return what `.python-version` asks for, unless an environment is named or has that anyway."""
    if settings.venv or settings.from_env or files[0] == STDIO:
        return None
    python = python_named_in(files[0].parent)
    if python is None:
        return None
    with suppress(InputError):
        if find_environment(None).python.release[:2] == python.release:
            return None
    inputs.notices.append(f"Python {python} is from {shown(files[0].with_name(FILE_NAME))}")
    return python


def _output(
    config: Config, files: Sequence[Path], *, inputs_are_named: bool, in_a_fleet: bool
) -> Path | None:
    """Return where the lock goes; None is stdout."""
    output = config.settings.output_file
    is_explicit = any(layer.is_explicit for layer in config.layers_with("output-file"))
    project_has_inputs = any(not layer.is_explicit for layer in config.layers_with("inputs"))
    if inputs_are_named and project_has_inputs and not is_explicit:
        output = None  # The project's output belongs to the project's inputs, and not to these.
    if output is None and (output := default_output(files)) and in_a_fleet:
        output = output.with_stem(f"{output.stem}-{PLACEHOLDER}")
    if output is None:
        raise InputError("several inputs, or stdin, need an output file", "add -o FILE")
    return None if output == STDIO else with_target_name(output, config)


def _choice_notice(inputs: Inputs, others: Sequence[Path], output: Path | None) -> str:
    """Say which file is locked although none was named, and which could have been."""
    notice = f"the input is {shown(inputs.files[0])}"
    unread = [shown(path) for path in others if path != output and path not in inputs.files]
    if not unread:
        return notice
    return f"{notice}, and not {' or '.join(unread)}; name a file to lock that one"


def _read_inputs(config: Config, files: Sequence[Path]) -> Inputs:
    """Read the input files, and add what the options ask for."""
    settings = config.settings
    selection = Selection(settings.extra, settings.all_extras, settings.group)
    build = built_metadata if settings.allow_build else None
    inputs = read_inputs(files, settings.constraint, selection, config.knowledge, build)
    for path in settings.override:
        listed = Inputs(files=inputs.files, notices=inputs.notices)
        read_requirements(path, listed)
        inputs.overrides += listed.demands
        inputs.replaced |= {each.name for each in listed.demands if str(each.marker) == _NEVER}
    if settings.from_env:
        inputs.demands += _installed_demands(settings)
    return _completed(inputs, config)


def _completed(inputs: Inputs, config: Config) -> Inputs:
    """Return the inputs as the solver takes them. Raises InputError if they cannot be locked."""
    if inputs.refusals:
        raise inputs.refusals[0]
    if any(demand.conda for demand in inputs.demands):
        inputs = _without_unknown_conda_packages(inputs, config)
    return replace(inputs, sources=sources_for(config.settings, inputs.sources))


def _as_the_inputs_say(config: Config, inputs: Inputs, files: Sequence[Path]) -> Config:
    """Return the configuration, with the rules that comments ignore and the last commit's time."""
    config = config.also_ignoring(inputs.ignored_rules)
    if inputs.torch_backend and not config.settings.torch_backend:
        config = config.with_settings(torch_backend=inputs.torch_backend)
    if config.settings.exclude_newer == LAST_COMMIT:
        return config.with_settings(exclude_newer=last_commit_time(files))
    return config


def _installed_demands(settings: Settings) -> list[Demand]:
    """Return a pin for each package of the environment, apart from pip itself."""
    installed = read_installed(find_environment(settings.venv).sites)
    if installed.damaged:
        path, problem = installed.damaged[0]
        raise InputError(
            f"{shown(path)} cannot be read: {problem}", "`resolve-env audit` says more"
        )
    demands = []
    for name in sorted(installed.distributions.keys() - {"pip"}):
        found = installed.distributions[name]
        if found.url:
            demands.append(Demand(name, url=found.url, origin=FROM_ENV, editable=found.editable))
        else:
            demands.append(Demand(name, SpecifierSet(f"=={found.version}"), origin=FROM_ENV))
    return demands


def _without_unknown_conda_packages(inputs: Inputs, config: Config) -> Inputs:
    """Leave to conda what the knowledge base does not know. On an index it could be anybody's."""
    known = config.knowledge.known_providers | packages_of(config.rule_set.rules)
    kept, left = [], []
    for demand in inputs.demands:
        if not demand.conda or demand.name in known:
            kept.append(demand)
        elif demand.name != "pip":
            left.append(f"{demand.name} ({demand.origin})")
    notices = list(inputs.notices)
    if left:
        notices.append(f"left to conda; list any under `pip:` to lock it: {', '.join(left)}")
    return replace(inputs, demands=kept, notices=notices)


def _meaning_of_tool_tables(inputs: Inputs) -> dict[str, object]:
    """Return what only `[tool.uv]` and its like can say, without the parts that are not used."""
    sources = inputs.sources
    limits = {name: limit.typed for name, limit in sources.upload_limits.items()}
    for url in sources.all_urls:
        if isinstance(url, ProjectIndex) and url.upload_limit:
            limits[url.for_lock] = url.upload_limit.typed
    parts = {
        "pins": [f"{pin.name} {pin.index.for_lock}; {pin.marker}" for pin in sources.index_pins],
        "located": _with_markers(inputs.located),
        "replaced": sorted(inputs.replaced),
        "virtual": sorted(inputs.virtual),
        "last": [url.for_lock for url in sources.last_indexes],
        "no default": sources.no_default_index,
        "merged": sources.merges_indexes,
        "limits": limits,
        "stated": to_builtins(sources.stated_metadata),
    }
    return {key: part for key, part in parts.items() if part}


def _with_markers(demands: Sequence[Demand]) -> list[str]:
    return [f"{demand}; {demand.marker}" for demand in demands]
