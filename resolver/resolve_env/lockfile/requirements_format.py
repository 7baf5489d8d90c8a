"""Writing a lock in pip-compile's format, and reading back what our comments in it say."""

import re
import shlex
from collections.abc import Iterator
from typing import Any, cast

from msgspec import Struct
from packaging.utils import canonicalize_name

from resolve_env.lockfile.record import OPENING_LINE, inline_toml, read_record, record_table
from resolve_env.model.lock import Lock, Pin, Reason, Record, UrlSource
from resolve_env.model.sources import ALL_PACKAGES, Sources
from resolve_env.system.files import parse_toml
from resolve_env.system.table import Table
from resolve_env.system.text import one_line

# The packages that pip-compile calls unsafe to pin.
_UNSAFE = ("pip", "setuptools", "distribute")
# pip-compile pads a pin to this width before a `# via` on the same line.
_PIN_WIDTH = 24
_RECORD_LINE = re.compile(
    r"^# ((?:lock-format|target|options|ignored|learned|built-with-torch|digest) = .*)$", re.M
)
_PACKAGE_NAME = re.compile(r"\w[\w.-]*")
_REASON_COMMENT = re.compile(
    r"\s+# (?P<effect>held back|added|warning): (?P<rule>[^\s:]+): (?P<summary>.*)"
)


class Style(Struct, frozen=True):
    """What to write besides the pins. Each field stands for one of pip-compile's flags."""

    header: bool = True
    annotate: bool = True
    one_line_via: bool = False
    hashes: bool = False
    extras: bool = True
    unsafe: bool = True
    """Whether pip and setuptools are pinned too."""


def render(lock: Lock, style: Style) -> str:
    """Return the text of a lock that pip can install."""
    lines = _header_lines(lock) if style.header else []
    if options := list(source_lines(lock.sources)):
        lines += [*options, ""]
    left_out, extensions = [], lock.record.built_with_torch
    for pin in lock.pins:
        if pin.name in _UNSAFE and not style.unsafe:
            left_out.append(f"# {pin.name}")
        else:
            lines += [*_address_lines(pin, style), *_pin_lines(pin, style)]
            if style.annotate and any(each.name == pin.name for each in extensions):
                lines.append("    # note: it is built after torch, and against it")
    if left_out:
        lines += ["", "# Left out by --no-allow-unsafe:", *left_out]
    return "".join(f"{line}\n" for line in lines)


def source_lines(sources: Sources) -> Iterator[str]:
    """Yield the lines of options that send pip to these sources, without their credentials."""
    values_by_option = {
        "--index-url": [sources.index_url.for_lock] if sources.index_url else [],
        "--extra-index-url": [url.for_lock for url in sources.extra_index_urls],
        "--find-links": [url.for_lock for url in sources.find_links],
        "--trusted-host": sources.trusted_hosts,
    }
    for option, values in values_by_option.items():
        for value in dict.fromkeys(values):
            yield _option_line(option, value)
    formats = [("--no-binary", name) for name in sorted(sources.no_binary)]
    formats += [("--only-binary", name) for name in sorted(sources.only_binary)]
    # `:all:` resets the opposite list, so it must come before the exceptions.
    for_all = [(option, name) for option, name in formats if name == ALL_PACKAGES]
    exceptions = [(option, name) for option, name in formats if name != ALL_PACKAGES]
    for option, name in for_all + exceptions:
        yield _option_line(option, name)
    if sources.no_index:
        yield "--no-index"


def parse_record(text: str, where: str) -> Record | None:
    """Return the record in a lock's header, or None if the header is not ours."""
    if OPENING_LINE not in text:
        return None
    toml = "\n".join(_RECORD_LINE.findall(text.replace("\r\n", "\n")))
    return read_record(Table(parse_toml(toml, f"the header of {where}"), where))


def parse_reasons(text: str) -> dict[str, list[Reason]]:
    """Return the reasons in the comments below each pin, by the package's name."""
    reasons: dict[str, list[Reason]] = {}
    package = ""
    for line in text.splitlines():
        if name := _PACKAGE_NAME.match(line):
            package = canonicalize_name(name[0])
        elif comment := _REASON_COMMENT.fullmatch(line):
            reason = Reason(cast(Any, comment["effect"]), comment["rule"], comment["summary"])
            reasons.setdefault(package, []).append(reason)
    return reasons


def _header_lines(lock: Lock) -> list[str]:
    record = [f"# {key} = {inline_toml(value)}" for key, value in record_table(lock.record).items()]
    return ["#", OPENING_LINE, "#", f"#    {one_line(lock.command)}", "#", *record, "#"]


def _option_line(option: str, value: str) -> str:
    return f"{option} {one_line(_quoted(value))}"


def _quoted(value: str) -> str:
    return shlex.quote(value) if re.search(r"[\s'\"]", value) else value


def _address_lines(pin: Pin, style: Style) -> list[str]:
    """Return the requirement on a pin's very file. Installers take it together with the version."""
    if not pin.file_address:
        return []
    is_url = "://" in pin.file_address
    line = f"{pin.name} @ {pin.file_address.replace(' ', '%20')}" if is_url else pin.file_address
    hashes = _hashes(pin) if style.hashes else []
    return " \\\n    --hash=sha256:".join([one_line(line), *hashes]).split("\n")


def _pin_lines(pin: Pin, style: Style) -> list[str]:
    """Return a pin's requirement, then its hashes, then its comments."""
    lines = [one_line(_requirement(pin, style))]
    hashes = _hashes(pin) if style.hashes else []
    for sha256 in hashes:
        lines[-1] += " \\"
        lines.append(f"    --hash=sha256:{sha256}")
    if not style.annotate:
        return lines
    comments = _via_comments(pin, style)
    if comments and style.one_line_via and not hashes:
        via = comments.pop()
        lines[0] = f"{lines[0]:{_PIN_WIDTH}}  # {one_line(via)}"
    comments += [f"{reason.effect}: {reason.rule}: {reason.summary}" for reason in pin.reasons]
    if pin.remark:
        comments.append(f"note: {pin.remark}")
    return lines + [f"    # {one_line(comment)}" for comment in comments]


def _via_comments(pin: Pin, style: Style) -> list[str]:
    if not pin.via:
        return []
    if style.one_line_via or len(pin.via) == 1:
        return [f"via {', '.join(pin.via)}"]
    return ["via", *(f"  {parent}" for parent in pin.via)]


def _hashes(pin: Pin) -> list[str]:
    if pin.url_source and pin.url_source.sha256:
        return [pin.url_source.sha256]
    return sorted({file.sha256 for file in pin.artifacts})


def _requirement(pin: Pin, style: Style) -> str:
    extras = f"[{','.join(pin.extras)}]" if pin.extras and style.extras else ""
    source = pin.url_source
    if source is None:
        return f"{pin.name}{extras}=={pin.version}"
    if source.local_path:
        path = source.local_path + extras
        return f"-e {_quoted(path)}" if source.editable else path
    url = _url_for_pip(pin.name, source)
    return f"-e {url}" if source.editable else f"{pin.name}{extras} @ {url}"


def _url_for_pip(name: str, source: UrlSource) -> str:
    url = source.url
    fragments = []
    if source.kind == "vcs":
        url = f"git+{url}@{source.commit}"
        if source.editable:
            fragments.append(f"egg={name}")
    if source.subdirectory:
        fragments.append(f"subdirectory={source.subdirectory}")
    if fragments:
        url += "#" + "&".join(fragments)
    return url.replace(" ", "%20")
