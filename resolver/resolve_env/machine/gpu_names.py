"""From a GPU's name, as people or nvidia-smi write it, to its compute capability."""

import re

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.model.target import Gpu
from resolve_env.system.errors import InputError, did_you_mean

_CAPABILITY = re.compile(
    r"(?:(?:sm|cc)_?)?(\d{1,2})\.(\d)"  # 8.6, cc8.6
    r"|sm_?(\d{1,2})(\d)[af]?",  # sm_86, sm90a
    re.I,
)
_NAME_WITH_CAPABILITY = re.compile(r"(?P<name>.+?)\s*\((?P<capability>\d{1,2}\.\d)\)")
_OTHER_VENDORS = {
    "amd": r"\b(amd|radeon|instinct|rocm|gfx[0-9a-f]+|mi\d{2,3}[ax]?|rx ?\d{4}\w*)\b",
    "apple": r"\b(apple|mps)\b|^m[1-5]( (pro|max|ultra))?$",
    "intel": r"\b(intel|xpu)\b",
}
_BRANDS = {"nvidia", "geforce", "tesla"}
# Where people leave a space out, as both are in rtx3080ti.
_BEFORE_MISSING_SPACE = re.compile(r"(rtx|gtx|rx)(?=a?\d)|(?<=\d{3})(?=ti|super|xt)")
_AMD_ARCHITECTURE = re.compile(r"\bgfx[0-9a-f]+")


def parse_gpu(text: str, knowledge: Knowledge) -> Gpu:
    """Read a GPU's name, its capability, or `name (capability)`. Raises InputError if unknown."""
    text = " ".join(text.split())
    if number := _CAPABILITY.fullmatch(text):
        major, minor = filter(None, number.groups())
        capability = Version(f"{major}.{minor}")
        return Gpu(str(capability), capability)
    if both := _NAME_WITH_CAPABILITY.fullmatch(text):
        return Gpu(both["name"], Version(both["capability"]))
    for vendor, pattern in _OTHER_VENDORS.items():
        if re.search(pattern, text, re.I):
            return Gpu(text, vendor=vendor, architecture=_amd_architecture(text, knowledge))
    if known_capability := capability_of(text, knowledge):
        return Gpu(text, known_capability)
    suggestion = did_you_mean(text, knowledge.gpu_capabilities)
    hint = f"{suggestion} give its compute capability, as in --gpu 8.6".strip()
    raise InputError(f"{text!r} is not a known GPU", hint)


def capability_of(name: str, knowledge: Knowledge) -> Version | None:
    """Return the capability of the longest known name that appears in this one, if any does."""
    capabilities = knowledge.gpu_capabilities
    words = _words(name)
    matches = [known for known in capabilities if _contains(words, _words(known))]
    if not matches and len(words) == 1 and words[0].isdigit():
        # A bare number, such as 4090, leaves out the series.
        matches = [known for known in capabilities if _words(known)[1:] == words]
    if not matches:
        return None
    longest = max(matches, key=lambda known: len(_words(known)))
    return capabilities[longest]


def _amd_architecture(name: str, knowledge: Knowledge) -> str:
    """Return the architecture that a name states or stands for; "" if it is not known."""
    if stated := _AMD_ARCHITECTURE.search(name.lower()):
        return stated[0]
    known = knowledge.amd_architectures.items()
    return next((each for model, each in known if _contains(_words(name), _words(model))), "")


def _contains(words: list[str], phrase: list[str]) -> bool:
    return any(words[start : start + len(phrase)] == phrase for start in range(len(words)))


def _words(name: str) -> list[str]:
    """Return the words that tell a model from others. There is always one, if only ""."""
    spaced = _BEFORE_MISSING_SPACE.sub(r"\g<0> ", name.lower())
    words = [word for word in re.findall(r"[a-z0-9]+", spaced) if word not in _BRANDS]
    return words or [""]
