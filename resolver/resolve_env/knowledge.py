"""The knowledge base as one value: all that the tool knows of packages, modules and GPUs.

Each part is read when it is first asked for, since most commands need only a few of them.
"""

import hashlib
import re
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct, convert
from packaging.utils import canonicalize_name
from packaging.version import Version

import resolve_env_knowledge
from resolve_env.model.bounds import Bounds
from resolve_env.model.build_fault import BuildFault
from resolve_env.model.changed_call import ChangedCall
from resolve_env.model.cuda_table import CudaTable
from resolve_env.model.device_facts import DeviceFacts
from resolve_env.model.overlap import OverlapFacts
from resolve_env.model.torch_build import TORCH
from resolve_env.model.torch_extension import ExtensionFacts
from resolve_env.model.torch_table import TorchTable
from resolve_env.model.workload import Workload
from resolve_env.system.files import read_bytes, read_toml
from resolve_env.system.table import Table


class Placeholder(Struct, frozen=True):
    """A package that only points to another."""

    meant: str
    since: str = "0"
    """The first release that does so."""


class Misnamed(Struct, frozen=True, rename="kebab"):
    """The names that are no working package, by what each really is."""

    python: frozenset[str]
    standard_library: frozenset[str]
    modules: frozenset[str]
    placeholders: dict[str, Placeholder]


class RuntimeCheck(Struct, frozen=True, rename="kebab"):
    """How a package refuses generated code. modules.toml describes the keys."""

    unless_set: str
    version_at: int | None = None
    needs: str = "*"


class Knowledge(Struct, frozen=True, dict=True):
    """The facts in one folder, laid out as knowledge/resolve_env_knowledge is."""

    folder: Path

    @cached_property
    def digest(self) -> str:
        """A hash of the facts. Whatever is worked out from them has it in its cache key.

        The rules are left out: no verdict of theirs is cached, and there are hundreds of files.
        """
        digest = hashlib.sha256()
        patterns = ("*.toml", "hardware/*.toml", "made-names/*.toml")
        for path in sorted(path for pattern in patterns for path in self.folder.glob(pattern)):
            digest.update(read_bytes(path))
        return digest.hexdigest()

    @property
    def rules_folder(self) -> Path:
        return self.folder / "rules"

    @property
    def probes_folder(self) -> Path:
        return self.folder / "probes"

    @property
    def ledger_folder(self) -> Path:
        return self.folder / "ledger"

    @property
    def date(self) -> str:
        """The day on which the rules and the facts were last brought up to date."""
        return str(self._about["date"])

    @property
    def core_packages(self) -> tuple[str, ...]:
        """What `rules mine` samples."""
        return tuple(self._about["core"])

    @property
    def newest_majors(self) -> dict[str, int]:
        """For the packages that most rules concern, the newest major version that they know."""
        return dict(self._about.get("newest-major", {}))

    @cached_property
    def popular_submodules(self) -> dict[str, list[str]]:
        """For a package, the modules that its users import and that a bare import may not reach."""
        return self._read("submodules.toml")

    @cached_property
    def brought_by(self) -> dict[str, list[str]]:
        """For each package that requirements usually leave out, the packages that need it."""
        return dict(self._about.get("brought-by", {}))

    @cached_property
    def routes(self) -> dict[str, Any]:
        """For a module that rules break, the other names and packages that lead to it."""
        return self._read("routes.toml")

    @cached_property
    def misnamed(self) -> Misnamed:
        """The names that people write as requirements by mistake."""
        return convert(self._read("misnamed.toml"), Misnamed)

    @cached_property
    def overlaps(self) -> OverlapFacts:
        """What is known of packages that write to the same files."""
        return convert(self._read("overlaps.toml"), OverlapFacts)

    @cached_property
    def build_faults(self) -> tuple[BuildFault, ...]:
        """The known reasons why sdists do not build."""
        return convert(self._read("builds.toml")["fault"], tuple[BuildFault, ...])

    @cached_property
    def torch_extensions(self) -> ExtensionFacts:
        """What it takes to compile packages against torch."""
        return convert(self._read("torch-extensions.toml"), ExtensionFacts)

    @cached_property
    def changed_calls(self) -> tuple[ChangedCall, ...]:
        """The calls whose meaning a release changed."""
        return convert(self._read("changes.toml")["change"], tuple[ChangedCall, ...])

    @cached_property
    def workloads(self) -> dict[str, Workload]:
        """The workload of each package that has one."""
        paths = sorted((self.folder / "workloads").glob("*.toml"))
        tables = {name: table for path in paths for name, table in read_toml(path).items()}
        return convert(tables, dict[str, Workload])

    @cached_property
    def uses(self) -> dict[str, list[str]]:
        """What a project may declare that it does, each with the patterns that show it in code."""
        uses = self._read("uses.toml")
        return {name: use.get("signs", []) for name, use in uses.items()}

    @cached_property
    def module_providers(self) -> dict[str, list[str]]:
        """The distributions that provide each module: a top-level one, or a part of a namespace."""
        return {**self._read("providers.toml"), **self._modules["provided-by"]}

    def established_provider(self, module: str) -> str:
        """Return the distribution that people mean when they import a module; "" if in doubt."""
        names = self.module_providers.get(module, [])
        is_settled = len(names) == 1 or (names and module in self._modules["provided-by"])
        return names[0] if is_settled else ""

    @cached_property
    def common_names(self) -> frozenset[str]:
        """Names that so many projects give their own modules that they point to no package."""
        return frozenset(self._modules["common-names"])

    def parts_of_namespace(self, namespace: str, code: str) -> list[str]:
        """Return the parts of a namespace that have providers, and that some code imports."""
        dotted = re.sub(r"from (\S+) import ", r"\1.", code)
        parts = (name for name in self.module_providers if name.startswith(f"{namespace}."))
        return [name for name in parts if re.search(rf"\b{re.escape(name)}\b", dotted)]

    @cached_property
    def known_providers(self) -> frozenset[str]:
        """Every distribution that `module_providers` names."""
        return frozenset(name for names in self.module_providers.values() for name in names)

    def likely_providers(self, module: str, submodule: str = "") -> set[str]:
        """Return the distributions that a module could belong to.

        The last resort is the module's own name. That is a guess, so never install it.
        """
        listed = self.module_providers.get(f"{module}.{submodule}")
        return set(listed or self.module_providers.get(module) or [canonicalize_name(module)])

    @cached_property
    def modules_filled_by_extensions(self) -> frozenset[str]:
        """Python modules that have more names than their text shows."""
        return frozenset(self._modules["filled-by-extensions"])

    @cached_property
    def modules_in_some_releases(self) -> frozenset[str]:
        """Top-level modules that can be missing although their provider is installed."""
        return frozenset(self._modules["in-some-releases"])

    @cached_property
    def host_module_prefixes(self) -> tuple[str, ...]:
        """The modules that only a hosted notebook has, each followed by a dot."""
        return tuple(f"{module}." for module in self._modules["from-a-host"])

    @cached_property
    def version_parsers(self) -> tuple[str, ...]:
        """The dotted names of functions that turn text into a version."""
        return tuple(self._modules["version-parsers"])

    @cached_property
    def runtime_checks(self) -> dict[str, RuntimeCheck]:
        """What generated code calls in the package that runs it, by its dotted name."""
        return convert(self._modules["runtime-checks"], dict[str, RuntimeCheck])

    @cached_property
    def decorators_keeping_signature(self) -> frozenset[str]:
        """Decorators that refuse whatever arguments their function does."""
        return frozenset(self._modules["decorators-keeping-signature"])

    @cached_property
    def standard_names(self) -> dict[str, dict[str, str]]:
        """For each standard module, the names that only some Pythons have, with those Pythons."""
        return _ranges_by_name(self._read("standard-library.toml"))

    @cached_property
    def made_names(self) -> dict[str, dict[str, str]]:
        """For modules that make names as they run, the releases that have each, unless all do."""
        tables = map(read_toml, sorted(self.folder.glob("made-names/*.toml")))
        return _ranges_by_name({module: each[module] for each in tables for module in each})

    @cached_property
    def gpu_tests(self) -> frozenset[str]:
        """The dotted names of functions that are false on a machine with no GPU."""
        return frozenset(self._modules["gpu-tests"])

    @cached_property
    def transparent_decorators(self) -> frozenset[str]:
        """Decorators that change neither a function's arguments nor its result."""
        return frozenset(self._modules["transparent-decorators"])

    @cached_property
    def decorators_keeping_init(self) -> frozenset[str]:
        """Decorators after which calling a class still runs its `__init__`."""
        return frozenset(self._modules["decorators-keeping-init"])

    @cached_property
    def files_repeating_exports(self) -> tuple[str, ...]:
        """How the files begin that define a lazy package's names, but are not their source."""
        return tuple(self._modules["files-repeating-exports"])

    @cached_property
    def seed_packages(self) -> frozenset[str]:
        """Distributions that an environment may have although nothing requires them."""
        return frozenset(self._modules["seed-packages"])

    @property
    def windows_only(self) -> frozenset[str]:
        """Packages that have no release for any other system."""
        return frozenset(self._packages["windows-only"])

    @property
    def optional_kernels(self) -> frozenset[str]:
        """Packages that still work when their extensions do not load."""
        return frozenset(self._packages["optional-kernels"])

    def interface_since(self, name: str) -> Version | None:
        """Return the release below which a package is another library under the same name."""
        since = self._packages["interface-since"].get(name)
        return Version(since) if since else None

    @property
    def cuda_library_folders(self) -> frozenset[str]:
        """The top-level folders that hold CUDA's libraries, rather than a module."""
        return frozenset(self._packages["cuda-library-folders"])

    @cached_property
    def torch_family(self) -> frozenset[str]:
        """The packages that are taken from PyTorch's index."""
        return frozenset(self._packages["torch-family"])

    def is_torch_runtime(self, name: str) -> bool:
        """Whether some builds of torch need a release of this that only PyTorch's index has."""
        return any(fnmatchcase(name, pattern) for pattern in self._packages["torch-runtime"])

    @property
    def torch_companions(self) -> dict[str, Bounds]:
        """Packages built for one build of torch, with their releases that allow any minor CUDA."""
        companions = self._packages["torch-companions"]
        return {name: Bounds.parse(text) for name, text in companions.items()}

    @cached_property
    def built_with_torch(self) -> frozenset[str]:
        """torch and its companions, which must all be of one build."""
        return frozenset({TORCH, *self._packages["torch-companions"]})

    @property
    def conda_torch_builds(self) -> dict[str, str]:
        """conda's packages that choose a build of torch, each with "cuda" or "cpu"."""
        return dict(self._packages["conda-torch-builds"])

    def index_name_for_conda(self, name: str) -> str:
        """Return the name on the index of what conda calls by this name."""
        return str(self._packages["conda-names"].get(name, name))

    @cached_property
    def _classes(self) -> dict[str, Any]:
        return self._read("classes.toml")

    def method_called_for(self, cls: str) -> str:
        """Return the method that a call of this class's instances goes on to; "" if none."""
        return str(self._classes["called-as"].get(cls, ""))

    def classes_that_had(self, member: str) -> list[str]:
        """Return the classes with columns for attributes, in which this was once a member."""
        return [cls for cls, names in self._classes["former-members"].items() if member in names]

    def usual_module_of(self, cls: str) -> str:
        """Return the module that a well-known class is imported from; "" for any other."""
        patterns = self._classes["usual-modules"].items()
        return next((module for module, pattern in patterns if re.fullmatch(pattern, cls)), "")

    def facts_of_image(self, image: str) -> dict[str, str]:
        """Return the versions of `python`, `torch`, `cuda` and `toolkit` in a container's name."""
        facts: dict[str, str] = {}
        for pattern in self._packages["base-images"]["patterns"]:
            if found := re.search(pattern, image):
                facts |= found.groupdict()
        return facts

    def index_name_for_log(self, name: str) -> str:
        """Return the name on the index of what a log calls by this name."""
        name = canonicalize_name(name)
        return str(self._packages["log-names"].get(name, name))

    @cached_property
    def torch(self) -> TorchTable:
        """What each build of torch can run on."""
        return TorchTable.from_toml(self._read("hardware/torch.toml"))

    @cached_property
    def cuda_code(self) -> CudaTable:
        """What the CUDA code of other packages can run on."""
        stated = self._read("hardware/cuda-packages.toml")
        return CudaTable.from_toml(stated, self._read("hardware/cuda-wheels.toml"))

    @cached_property
    def devices(self) -> DeviceFacts:
        """Which packages would not use which GPUs."""
        return convert(self._read("hardware/devices.toml"), DeviceFacts)

    @cached_property
    def amd_architectures(self) -> dict[str, str]:
        """The architecture of each AMD GPU, such as gfx942, by its name."""
        listed = self._read("hardware/gpus.toml")["amd"]
        return {name: architecture for architecture, names in listed.items() for name in names}

    @cached_property
    def gpu_capabilities(self) -> dict[str, Version]:
        """The compute capability of each NVIDIA GPU, by its name."""
        listed = self._read("hardware/gpus.toml")["capability"]
        return {name: Version(number) for number, names in listed.items() for name in names}

    @cached_property
    def targets(self) -> dict[str, Table]:
        """The built-in targets, by name."""
        paths = sorted(self.folder.glob("targets/*.toml"))
        return {path.stem: Table(read_toml(path), str(path)) for path in paths}

    @cached_property
    def _about(self) -> dict[str, Any]:
        return self._read("about.toml")

    @cached_property
    def _modules(self) -> dict[str, Any]:
        return self._read("modules.toml")

    @cached_property
    def _packages(self) -> dict[str, Any]:
        return self._read("packages.toml")

    def _read(self, name: str) -> dict[str, Any]:
        return read_toml(self.folder / name)


def _ranges_by_name(tables: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """Turn each module's lists of names by range into its range for each name."""
    return {
        module: {name: bounds for bounds, names in table.items() for name in names.split()}
        for module, table in tables.items()
    }


@cache
def built_in_knowledge() -> Knowledge:
    """Return the knowledge base that ships with the tool. Only `config` calls this."""
    return Knowledge(Path(resolve_env_knowledge.__file__).parent)
