"""A workload: a short program that does real work with one package, offline and on a CPU."""

from msgspec import Struct


class Workload(Struct, frozen=True, forbid_unknown_fields=True):
    """One table of a file in the knowledge base's folder of workloads."""

    needs: tuple[str, ...]
    """Requirements with no versions. The first is the package that it is about."""
    code: str
    python: str = "3.11"
