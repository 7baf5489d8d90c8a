"""From a GPU's name, as people or nvidia-smi write it, to its compute capability."""

import re

from packaging.version import Version

from resolve_env.knowledge import Knowledge
from resolve_env.model.target import Gpu
from resolve_env.system.errors import InputError, did_you_mean

_CAPABILITY = re.compile(r"(?:(?:sm|cc)_?)?(\d{1,2})\.(\d)|sm_?(\d{1,2})(\d)[af]?", re.I)
_WITH_CAPABILITY = re.compile(r"(.+?)\s*\((\d{1,2}\.\d)\)")
_OTHER_VENDORS = {
    "amd": r"\b(amd|radeon|instinct|rocm|gfx[0-9a-f]+|mi\d{2,3}[ax]?)\b",
    "apple": r"\b(apple|mps)\b",
    "intel": r"\b(intel|xpu)\b",
}
_BRANDS = {"nvidia", "geforce", "tesla"}


def parse_gpu(text: str, knowledge: Knowledge) -> Gpu:
    text = " ".join(text.split())
    if found := _CAPABILITY.fullmatch(text):
        capability = Version(".".join(filter(None, found.groups())))
        return Gpu(str(capability), capability)
    if found := _WITH_CAPABILITY.fullmatch(text):
        return Gpu(found[1], Version(found[2]))
    for vendor, pattern in _OTHER_VENDORS.items():
        if re.search(pattern, text, re.I):
            return Gpu(text, vendor=vendor)
    if known := capability_of(text, knowledge):
        return Gpu(text, known)
    how = "give its compute capability, as in --gpu 8.6"
    raise InputError(
        f"{text!r} is not a known GPU",
        f"{did_you_mean(text, knowledge.gpu_capabilities)} {how}".strip(),
    )


def capability_of(name: str, knowledge: Knowledge) -> Version | None:
    """That of the longest known name whose words all appear in this one."""
    words = _words(name)
    known = [x for x in knowledge.gpu_capabilities if _appears(_words(x), words)]
    if not known and len(words) > 1:
        return None
    known = known or [
        x for x in knowledge.gpu_capabilities if _words(x)[1:] == words and words[0].isdigit()
    ]
    return knowledge.gpu_capabilities[max(known, key=lambda x: len(_words(x)))] if known else None


def _appears(known: list[str], words: list[str]) -> bool:
    return any(words[start : start + len(known)] == known for start in range(len(words)))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(rtx|gtx)(?=a?\d)|(?<=\d{3})(?=ti|super)", r"\g<0> ", name.lower())
    return [word for word in re.findall(r"[a-z0-9]+", spaced) if word not in _BRANDS] or [""]
