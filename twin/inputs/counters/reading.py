"""What one device's counters were at one moment."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from twin.sonic.config import MutableTables

_NUMBER = re.compile(r"[0-9]{1,20}|[0-9]{1,3}(,[0-9]{3}){1,6}")


class Key(NamedTuple):
    name: str
    place: str
    """A switch's port as it was printed, or a host's RDMA device or interface."""
    number: int = 0
    """The priority, the queue or the priority group, for a counter that has one."""


@dataclass
class Reading:
    counters: dict[Key, int | None] = field(default_factory=dict)
    """None stands for N/A, and for anything else that is not a count."""
    earliest: dict[Key, int | None] = field(default_factory=dict)
    """What each was when the session first printed it, since it was last cleared."""
    commands: set[str] = field(default_factory=set)
    """The commands whose output was recognised, even if it had no rows."""
    zeroed: dict[str, set[str]] = field(default_factory=dict)
    """For each command, the times at which it says that its counters were last cleared."""
    cleared_before: set[str] = field(default_factory=set)
    """The commands whose counters the session cleared before it printed them."""
    cleared_after: set[str] = field(default_factory=set)
    """Those whose counters it cleared, and did not print again."""
    polls_ms: dict[str, int] = field(default_factory=dict)
    """The interval of each group in `counterpoll show`, or 0 if it is not polled."""
    config: MutableTables | None = None
    """The running ports, QoS and buffers."""
    config_damaged: bool = False
    """Whether it has the lines of a configuration that is not whole JSON."""
    names: set[str] = field(default_factory=set)
    """The host names in its configuration, and in the prompts under which counters were printed."""

    def note(self, key: Key, cell: object) -> None:
        text = str(cell)
        self.counters[key] = int(text.replace(",", "")) if _NUMBER.fullmatch(text) else None
        self.earliest.setdefault(key, self.counters[key])
