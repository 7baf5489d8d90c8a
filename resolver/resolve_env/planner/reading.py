"""A job's inputs: read, and made fit to lock from an index."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from resolve_env.config.load import Options
from resolve_env.config.target import environment_of
from resolve_env.inputs.project import read_inputs
from resolve_env.inputs.pyproject import Selection
from resolve_env.inputs.requirements import read_requirements
from resolve_env.machine.installed import read_installed
from resolve_env.model.demand import Demand, Inputs, Origin
from resolve_env.rules.rule_set import module_providers
from resolve_env.solver.opening import add_source_options, builder
from resolve_env.system.errors import InputError
from resolve_env.system.files import shown

_FROM_ENV = Origin(Path("--from-env"))


def job_inputs(options: Options, files: list[Path]) -> Inputs:
    selection = Selection(
        options.words("extra"), options.flag("all-extras"), options.words("group")
    )
    inputs = read_inputs(files, options.paths("constraint"), selection, builder(options))
    for path in options.paths("override"):
        read_requirements(path, listed := Inputs(files=inputs.files, notices=inputs.notices))
        inputs.overrides += listed.demands
    if options.flag("from-env"):
        inputs.demands += _installed(options)
    if any(demand.conda for demand in inputs.demands):
        _leave_to_conda(inputs, options)
    add_source_options(options, inputs.sources)
    options.check_ids(inputs.ignores)
    for reasons in inputs.ignores.values():
        options.ignored_inline |= reasons
    if options.text("exclude-newer") == "git":
        options.settle("exclude-newer", _last_commit(files))
    inputs.notices += options.notices
    return inputs


def _installed(options: Options) -> list[Demand]:
    installed = read_installed(environment_of(options).sites)
    for path, problem in installed.damaged:
        raise InputError(
            f"{shown(path)} cannot be read: {problem}", "`resolve-env audit` says more"
        )
    return [
        Demand(name, url=found.url, origin=_FROM_ENV, editable=found.editable)
        if found.url
        else Demand(name, SpecifierSet(f"=={found.version}"), origin=_FROM_ENV)
        for name, found in sorted(installed.distributions.items())
        if name != "pip"
    ]


def _leave_to_conda(inputs: Inputs, options: Options) -> None:
    """On an index, the name of a conda package such as `cuda` could be anybody's."""
    known = {name for names in module_providers().values() for name in names}
    known |= {name for rule in options.knowledge().rules for name in rule.packages}
    left = [x for x in inputs.demands if x.conda and x.name not in known]
    inputs.demands = [
        replace(x, conda=False) for x in inputs.demands if not x.conda or x.name in known
    ]
    if listed := ", ".join(f"{x.name} ({x.origin})" for x in left if x.name != "pip"):
        inputs.notices.append(f"left to conda; list any under `pip:` to lock it: {listed}")


def _last_commit(files: list[Path]) -> str:
    times = []
    for path in files if shutil.which("git") else ():
        command = ["git", "--literal-pathspecs", "log", "-1", "--format=%cI", "--", path.name]
        done = subprocess.run(command, cwd=path.parent, capture_output=True)
        times += os.fsdecode(done.stdout).split()
    if not times:
        raise InputError("--exclude-newer git: no commit holds the input", "give a date instead")
    return max(times)
