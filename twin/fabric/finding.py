"""What the twin has to say about a configuration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong, where to find it, and how to mend it.

    For a host, `table` is `nic` and `key` is the setting.
    """

    rule: str
    severity: Severity
    device: str
    table: str
    key: str
    message: str
    fix: str

    def __str__(self) -> str:
        place = " ".join(part for part in (self.device, self.table, self.key) if part)
        return f"{place}: {self.message} Fix: {self.fix}"
