"""Exports that load on first use, so that `twin --help` and the pytest plugin start quickly."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module


def lazy(package: str, exports: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A module-level `__getattr__`, from module -> the names that it provides."""

    def find(name: str) -> object:
        for module, names in exports.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
