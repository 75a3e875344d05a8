"""What faults expand to. An action holds from its start to its end, which is its undo."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from twin.fabric.model import Link


@dataclass(frozen=True, kw_only=True)
class Action:
    fault: str
    """Names the fault in results."""
    start_ps: int
    end_ps: int | None = None
    """None: it holds until the run ends."""

    def holds(self, at_ps: int) -> bool:
        return self.start_ps <= at_ps and (self.end_ps is None or at_ps < self.end_ps)


@dataclass(frozen=True, kw_only=True)
class CutLink(Action):
    """Both ends lose carrier."""

    link: Link


@dataclass(frozen=True, kw_only=True)
class CutOobm(Action):
    """A switch's eth0 loses carrier. Meanwhile, hosts try to reach it through the fabric."""

    switch: str


@dataclass(frozen=True, kw_only=True)
class PatchConfig(Action):
    """A JSON Patch is applied to a switch's running CONFIG_DB."""

    switch: str
    patch: tuple[Mapping[str, Any], ...]


@dataclass(frozen=True, kw_only=True)
class SetNic(Action):
    """A NIC takes other settings, written as in twin.yml."""

    nic: str
    settings: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class PauseFromNic(Action):
    """A NIC pauses one priority without a break."""

    nic: str
    priority: int


@dataclass(frozen=True, kw_only=True)
class Load(Action):
    """Marks the time for which a fault's own traffic runs."""
