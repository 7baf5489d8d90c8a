"""Which of a project's indexes are asked for a package, and in what order."""

from collections.abc import Callable

from msgspec import Struct

from resolve_env.knowledge import Knowledge
from resolve_env.model.sources import Sources
from resolve_env.model.url import Url

IsPytorchs = Callable[[Url], bool]
"""Tells whether an index is PyTorch's, or a mirror of it."""


class Locations(Struct, frozen=True):
    """Where a project's packages may come from."""

    sources: Sources
    default: Url
    """The main index, where the sources name none."""
    knowledge: Knowledge

    @property
    def urls(self) -> list[Url]:
        """Every address that may be asked."""
        sources = self.sources
        is_replaced = sources.index_url and not sources.index_url.may_be_pytorchs
        has_default = not (sources.no_index or sources.no_default_index or is_replaced)
        return [*sources.all_urls, *([self.default] if has_default else [])]

    def indexes_for(self, name: str, is_pytorchs: IsPytorchs) -> list[Url]:
        """Return the indexes that may serve a package, in the order in which they are asked."""
        if pinned := self.sources.pinned_index(name):
            return [pinned]
        indexes = self._indexes(is_pytorchs)
        for_torch = list(filter(is_pytorchs, indexes))
        others = [index for index in indexes if index not in for_torch]
        if name in self.knowledge.built_with_torch and for_torch:
            # The default build of one of these does not load beside another build of the others.
            return for_torch
        if name in self.knowledge.torch_family:
            return [*for_torch, *others]
        if self.knowledge.is_torch_runtime(name):
            return [*others, *for_torch]
        # It has stale copies of other projects. But what only seems to be a mirror may have more.
        return [*others, *(index for index in for_torch if not self.is_surely_pytorchs(index))]

    def merges(self, name: str, index: Url, is_pytorchs: IsPytorchs) -> bool:
        """Whether an index adds its releases to those that an earlier one has of a package."""
        if is_pytorchs(index):
            return self.knowledge.is_torch_runtime(name)
        return self.sources.merges_indexes

    def torch_variants(self, name: str, is_pytorchs: IsPytorchs) -> set[str]:
        """Return the builds of torch to which a package is limited; none if it is not."""
        if name not in self.knowledge.built_with_torch or self.sources.pinned_index(name):
            return set()
        if self.sources.torch_variant:
            return {self.sources.torch_variant}
        variants = {url.torch_variant for url in filter(is_pytorchs, self._indexes(is_pytorchs))}
        return variants - {""}

    def is_surely_pytorchs(self, index: Url) -> bool:
        """Whether an index is known to be PyTorch's without asking it."""
        return index == self.sources.torch_index or index.is_surely_pytorchs

    def _indexes(self, is_pytorchs: IsPytorchs) -> list[Url]:
        sources = self.sources
        if sources.no_index:
            return []
        main = [sources.index_url] if sources.index_url else []
        # PyTorch's index is asked only for torch's family, so the rest must come from elsewhere.
        if all(map(is_pytorchs, main)) and not sources.no_default_index:
            main.append(self.default)
        chosen = [sources.torch_index] if sources.torch_index else []
        return list(
            dict.fromkeys((*sources.extra_index_urls, *main, *chosen, *sources.last_indexes))
        )
