"""For `check`: lines that do not fit the target's GPU, or the torch beside them."""

from collections.abc import Iterator, Sequence

from resolve_env.commands.check_file import FileToCheck, matcher_for
from resolve_env.model.copies import replace
from resolve_env.model.demand import Demand, Inputs
from resolve_env.model.finding import Finding
from resolve_env.rules.build_tags import tag_findings
from resolve_env.rules.devices import Wanted, device_findings
from resolve_env.rules.matcher import PackageSet


def misfits(file: FileToCheck, inputs: Inputs) -> Iterator[Finding]:
    """Yield the findings for one part of a file, each at the lines of its packages."""
    matcher, graph = matcher_for(file, inputs), file.content.graph
    for judged in file.judged:
        if judged.inputs is not inputs:
            continue
        lines = judged.install.demands
        packages = _packages(lines, complete=bool(file.content.lock))
        wanted = Wanted.of(each for each in lines if not graph.is_surely_indirect(each.name))
        devices = device_findings(matcher, packages, wanted)
        for finding in (*tag_findings(packages.versions, matcher), *devices):
            origins = (each.origin for each in lines if each.name in finding.packages)
            yield replace(finding, locations=tuple(filter(None, origins)))


def _packages(lines: Sequence[Demand], *, complete: bool) -> PackageSet:
    versions = {each.name: pin for each in lines if (pin := each.pinned)}
    return PackageSet(
        versions,
        complete,
        unversioned=frozenset(each.name for each in lines if each.name not in versions),
        from_conda=frozenset(each.name for each in lines if each.conda),
    )
