"""Where packages come from, and which of their files may be used."""

from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from resolve_env.model.url import Url

ALL_PACKAGES = ":all:"
_NO_PACKAGES = ":none:"


@dataclass
class Sources:
    """pip's index options, as a project's files and settings give them."""

    index_url: Url | None = None
    """None for pip's default."""
    extra_index_urls: list[Url] = field(default_factory=list)
    find_links: list[Url] = field(default_factory=list)
    trusted_hosts: list[str] = field(default_factory=list)
    no_index: bool = False
    pre: bool = False
    only_binary: set[str] = field(default_factory=set)
    no_binary: set[str] = field(default_factory=set)
    torch_variant: str = ""
    """The one build of the torch family that may be used, such as cu128."""
    torch_index: Url | None = None
    """Where that build is, unless one of the other sources has it."""

    @property
    def urls(self) -> list[Url]:
        """Every index and page of links that is named."""
        main = [self.index_url] if self.index_url else []
        return [*main, *self.extra_index_urls, *self.find_links]

    def restrict(self, value: str, *, binary: bool) -> None:
        """Apply one value of `--only-binary`, or of `--no-binary`. As in pip, later ones win."""
        chosen = self.only_binary if binary else self.no_binary
        other = self.no_binary if binary else self.only_binary
        for word in map(str.strip, value.split(",")):
            if word == _NO_PACKAGES:
                chosen.clear()
            elif word == ALL_PACKAGES:
                other.clear()
                chosen.add(word)
            elif word:
                other.discard(canonicalize_name(word))
                chosen.add(canonicalize_name(word))

    def allows(self, name: str, *, wheel: bool) -> bool:
        """Whether a package's wheels, or its sdists, may be used."""
        barred = self.no_binary if wheel else self.only_binary
        excepted = self.only_binary if wheel else self.no_binary
        return name not in barred and (ALL_PACKAGES not in barred or name in excepted)
