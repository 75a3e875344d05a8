"""What a remedy is, and what it may look at."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jsonpatch import JsonPointer

from chaos.fix.files.draft import Draft
from chaos.fix.files.edit import Edit, Keys
from twin.audit.roce_path import PortQos, qos_on_path
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.source import JsonPatch
from twin.inputs.topology.containerlab import read_topology
from twin.inputs.topology.context import Context
from twin.sonic.config import Config
from twin.sonic.switch import config_of

Changes = dict[Keys, Any]
"""Values for CONFIG_DB, by (table, key) or (table, key, field). None removes."""
LIKE_SIZES = "switches of one chip and SKU have the same buffer, so one's sizes suit another"


@dataclass(frozen=True)
class Remedy:
    how: str
    """What it does, as a clause. Remedies that say the same are tried together."""
    edits: tuple[Edit, ...]
    assumptions: tuple[str, ...] = ()
    definite: bool = False
    """Whether it is right even if it uncovers more errors than it clears."""
    as_meant: bool = False
    """Whether it only respells the owner's value, which is right even if a warning stays."""


@dataclass(frozen=True)
class Options:
    templates: tuple[str, ...] = ()
    host_cable: str | None = None
    uplink_cable: str | None = None
    strict: bool = False
    logins: bool = False
    chip: str | None = None
    tune: bool = False
    traffic: Path | None = None


def changes_of(patch: JsonPatch) -> Changes:
    found: Changes = {}
    for operation in patch:
        keys, value = tuple(JsonPointer(operation["path"]).parts), operation.get("value")
        rows = {} if keys[1:] else operation["value"]
        found |= {keys: value} if keys[1:] else {(*keys, k): row for k, row in rows.items()}
    return found


def _of_links(device: str, changes: Changes) -> Iterator[str]:
    """What a change takes for granted that no file can show."""
    for (table, key, *field), value in changes.items():
        if field == ["admin_status"]:
            yield f"{device} {table}|{key} was not shut down on purpose"
        elif table == "PORT" and field == ["speed"] and value:
            yield f"the ports of {device} that are set to {value} Mb/s have optics or cables for it"


@dataclass(frozen=True)
class Case:
    """The copy as it stands."""

    draft: Draft
    fabric: Fabric
    findings: tuple[Finding, ...]
    options: Options

    @cached_property
    def made(self) -> dict[object, Any]:
        """What several findings' remedies share, so that it is worked out once."""
        return {}

    @cached_property
    def context(self) -> Context:
        return Context(read_topology(self.draft.topology))

    @cached_property
    def faulty(self) -> set[tuple[str, str, str]]:
        """The rows that an error names. They are no example to follow."""
        return {(f.device, f.table, f.key) for f in self.findings if f.severity == "error"}

    @cached_property
    def on_path(self) -> dict[str, list[PortQos]]:
        """How each switch's ports classify RoCE."""
        found: dict[str, list[PortQos]] = {}
        for at in qos_on_path(self.fabric):
            found.setdefault(at.end.node, []).append(at)
        return found

    def config(self, device: str) -> Config:
        return config_of(self.fabric.switches[device])

    def edits(self, device: str, changes: Changes) -> tuple[Edit, ...]:
        file = self.fabric.configs[device][0]
        return tuple(Edit(file, tuple(keys), value) for keys, value in changes.items())

    def remedy(
        self,
        finding: Finding,
        how: str,
        changes: Changes,
        assumptions: Iterable[str] = (),
        *,
        definite: bool = False,
    ) -> Remedy:
        notes = (*assumptions, *_of_links(finding.device, changes))
        return Remedy(how, self.edits(finding.device, changes), notes, definite)
