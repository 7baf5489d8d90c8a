"""Reading a log's last error as a broken link: what was wanted, by whom, and of which package."""

import re
import sys
from collections.abc import Callable

from resolve_env.diagnosis.frames import Frame, frames_in, module_with
from resolve_env.diagnosis.log import Log
from resolve_env.knowledge import Knowledge
from resolve_env.link.miss import PROJECT, PYTHON, How, Miss, Shape
from resolve_env.link.world import is_standard_in_other_pythons
from resolve_env.model.copies import replace
from resolve_env.rules.matcher import PackageSet

_QUOTED = r"""\s+['"\u2018]?([\w.]+)['"\u2019]?"""
# Python's three messages for something missing. "Partially initialized" means a circular import.
_MISSING = re.compile(
    rf"cannot\s+import\s+name{_QUOTED}\s+from{_QUOTED}(?!\s+initialized)(?![\w.])"
    rf"|(?<!initialized )module{_QUOTED}\s+has\s+no\s+attribute{_QUOTED}"
    rf"|No\s+module\s+named{_QUOTED}"
)
_MISSING_MEMBER = re.compile(
    rf"AttributeError:(?:\s+type\s+object)?{_QUOTED}(?:\s+object)?\s+has\s+no\s+attribute{_QUOTED}"
)
_REFUSED_CALL = re.compile(
    rf"TypeError:\s+([\w.]+)\(\)\s+(?:got\s+an\s+unexpected\s+keyword\s+argument{_QUOTED}"
    r"|takes\s[^\n]{0,60}\sbut\s+(\d{1,2})\s"
    rf"|missing\s+\d+\s+required\s+[\w-]+\s+arguments?:{_QUOTED})"
)
_MOST_FRAMES_READ = 4
_PASS_IT_ON = ("__getattr__", "__call__", "_call_impl", "_wrapped_call_impl")


class LastError:
    """Reads one log. `source_of` gives the text of a frame's file, or ""."""

    def __init__(
        self,
        log: Log,
        packages: PackageSet,
        public: set[str],
        knowledge: Knowledge,
        source_of: Callable[[Frame], str],
    ) -> None:
        self._log = log
        self._packages = packages
        self._public = public
        self._knowledge = knowledge
        self._source_of = source_of

    def miss(self) -> Miss | None:
        """Return the last error about a name or a call, if a package could be to blame for it."""
        readers = {
            _MISSING: self._missing_name,
            _MISSING_MEMBER: self._missing_member,
            _REFUSED_CALL: self._refused_call,
        }
        errors = [error for pattern in readers for error in pattern.finditer(self._log.text)]
        last = max(errors, key=lambda error: error.start(), default=None)
        return readers[last.re](last) if last else None

    def provider(self, module: str) -> str:
        """Return the distribution that should have a module: an installed one, or the usual one."""
        parts = module.split(".")
        if parts[0] in sys.stdlib_module_names or is_standard_in_other_pythons(parts[0]):
            return PYTHON
        prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
        listed = next(filter(None, map(self._knowledge.module_providers.get, prefixes)), None)
        candidates = listed or sorted(self._knowledge.likely_providers(parts[0]))
        return next((each for each in candidates if each in self._packages.versions), candidates[0])

    def owner(self, frame: Frame) -> str:
        """Return the distribution whose code a frame is in, or else the project."""
        return self.provider(frame.module) if frame.module else PROJECT

    def _missing_name(self, error: re.Match[str]) -> Miss | None:
        imported, imported_from, owner, attribute, absent_module = error.groups(default="")
        module = (imported_from or owner or absent_module).strip(".")
        name = (imported or attribute).strip(".")
        top, provider = module.partition(".")[0], self.provider(module)
        if provider == PYTHON:
            differs = name in self._knowledge.standard_names.get(module, {})
            if not (differs or (not name and is_standard_in_other_pythons(top))):
                return None
        elif provider not in self._public:
            is_absent_altogether = module == absent_module.partition(".")[0]
            if is_absent_altogether or not self._is_installed(provider, top):
                return None
        importer = _importer(Log(self._log.text[: error.start()], self._knowledge), provider, top)
        how: How = "attribute" if attribute else "import"
        return Miss(importer, "", 0, provider, module, name, how=how)

    def _missing_member(self, error: re.Match[str]) -> Miss | None:
        module, _, cls = error[1].rpartition(".")
        member = error[2].strip(".")
        frames = self._frames_before(error)
        found = self._link_to(cls, frames, module) or self._link_to_table(cls, member, frames)
        if found is None:
            return None
        route = f"{found.module}:{cls}().{member}"
        return replace(found, name=f"{cls}.{member}", how="attribute", route=route)

    def _refused_call(self, error: re.Match[str]) -> Miss | None:
        callee, keyword, given, required = error.groups(default="")
        name, _, method = callee.partition(".")
        frames = self._frames_before(error)
        if name == "__init__":  # Before 3.10, Python does not name the class.
            called = re.search(r"\b([A-Z]\w*)\(", frames[-1].code) if frames else None
            if called is None:
                return None
            name, method = called[1], "__init__"
        found = self._link_to(name, frames)
        if found is None:
            return None
        steps = name if method in ("", "__init__") else f"{name}().{method}"
        route = f"{found.module}:{steps}"
        found = replace(found, name=steps.replace("()", ""), how="call", route=route)
        if keyword:
            return replace(found, keyword=keyword, shape=Shape(0, (keyword,)))
        if required:
            # The message does not tell how many arguments the call has.
            return replace(found, keyword=required, mismatch="missing", route="")
        count = int(given) - 1 if method else int(given)  # Python counts `self` too.
        words = f"{count} positional arguments"
        return replace(found, keyword=words, mismatch="surplus", shape=Shape(count))

    def _frames_before(self, error: re.Match[str]) -> list[Frame]:
        return frames_in(self._log.text[: error.start()])[-_MOST_FRAMES_READ:]

    def _link_to(self, name: str, frames: list[Frame], known_module: str = "") -> Miss | None:
        """Return the link of the last frame whose file takes a name from another package."""
        for frame in reversed(frames):
            source = self._source_of(frame) or _as_a_file(frame.code)
            module = module_with(name, source) or known_module
            provider, importer = self.provider(module or "builtins"), self.owner(frame)
            is_there = self._is_installed(provider, module.partition(".")[0])
            if provider not in (PYTHON, importer) and (provider in self._public or is_there):
                return Miss(importer, "", 0, provider, module)
        if frames and (module := self._knowledge.usual_module_of(name)):
            return self._link_from_outside(module, frames)
        return None

    def _link_to_table(self, cls: str, member: str, frames: list[Frame]) -> Miss | None:
        """Return the link to a class such as DataFrame, if the name is no mistyped column."""
        classes = (each.rpartition(".") for each in self._knowledge.classes_that_had(member))
        module = next((module for module, _, name in classes if name == cls), "")
        return self._link_from_outside(module.partition(".")[0], frames) if module else None

    def _link_from_outside(self, module: str, frames: list[Frame]) -> Miss | None:
        """Return the link from the last frame that does more than pass a call on."""
        provider = self.provider(module)
        callers = [self.owner(frame) for frame in frames if frame.function not in _PASS_IT_ON]
        if not callers or callers[-1] == provider:
            return None
        return Miss(callers[-1], "", 0, provider, module)

    def _is_installed(self, provider: str, top: str) -> bool:
        return provider in self._packages.versions or f"-packages/{top}/" in self._log.text


def _as_a_file(code: str) -> str:
    """Return a line of code after an import of each name in it that could be a module."""
    names = re.findall(r"(?<![\w.])(\w+)\.", code)
    return "".join(f"import {name}\n" for name in names) + code


def _importer(traceback: Log, provider: str, top: str) -> str:
    """Return whose code wanted a name: that of the last frame outside the provider."""
    others = [min(frame) for frame in traceback.frames if provider not in frame]
    paths = (frame.path for frame in frames_in(traceback.text))
    outside = [path for path in paths if f"/{top}/" not in path and "importlib" not in path]
    ends_in_own_code = outside and "-packages/" not in outside[-1]
    return others[-1] if others and not ends_in_own_code else PROJECT
