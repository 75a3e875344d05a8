"""Building a Switch from all that a SONiC switch boots from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from twin.errors import InputError
from twin.fabric.parts.interfaces import Interfaces
from twin.fabric.parts.routing import Neighbor, Routing
from twin.fabric.source import JsonPatch, Source
from twin.fabric.switch import Hardware, Labels, PlannedNeighbor, Switch
from twin.sonic import config_db
from twin.sonic.config import Config, Qos, Tables
from twin.sonic.edits import patch_for
from twin.sonic.frr import FrrFile
from twin.sonic.release import Release, release_of_stamp
from twin.sonic.routing import Boot, files_beside, read_frr_file, resolve_routing
from twin.sonic.routing.files import by_sonic_name
from twin.sonic.routing.shut import Shut, name_in_frr
from twin.sonic.schema.survey import survey
from twin.sonic.tables import balancing, copp, management, overlay, startup
from twin.sonic.tables.acls import resolve_acls
from twin.sonic.tables.buffers import resolve_buffers
from twin.sonic.tables.chip import resolve_slices
from twin.sonic.tables.interfaces import resolve_interfaces
from twin.sonic.tables.lossless_pg import with_rebound_groups
from twin.sonic.tables.ports import resolve_ports
from twin.sonic.tables.references import unresolved


def _labels(config: Config) -> Labels:
    metadata = config.metadata
    return Labels(
        metadata.text("hostname"),
        metadata.text("hwsku"),
        metadata.text("description"),
        {e.key: text for e in config.rows("PORT") if (text := e.text("description"))},
        {
            e.key: PlannedNeighbor(e.text("name"), e.text("port"), e.at())
            for e in config.rows("DEVICE_NEIGHBOR")
            if e.text("name")
        },
        Source("DEVICE_NEIGHBOR"),
    )


@dataclass(frozen=True)
class ConfigDb(Config):
    """A SONiC switch's configuration: its CONFIG_DB, and the operator's own FRR files."""

    frr: tuple[FrrFile, ...] = ()
    shut: frozenset[Shut] = frozenset()
    """The BGP neighbours that have been shut in vtysh since the switch started."""
    running: bool = field(default=False, compare=False)
    """Whether the switch had already started when it was given these tables."""
    changed: frozenset[Source] = field(default=frozenset(), compare=False)
    """If so, the rows that have changed since it started."""

    def release(self, hardware: Hardware) -> str | None:
        """The release that the switch runs, if anything says."""
        stamp = config_db.stamp_of(self.tables) if self.stamp is None else self.stamp
        return hardware.release or release_of_stamp(stamp)

    def boot(self, hardware: Hardware, interfaces: Interfaces) -> Boot:
        """What FRR is given when the switch starts."""
        release = Release(self.release(hardware))
        return Boot(self, self.frr, self.shut, interfaces, release, self.changed)

    def _applied_qos(self, hardware: Hardware) -> Qos:
        """The QoS tables as orchagent gets them from buffermgrd."""
        if hardware.lookup and unresolved(self.qos) and not self.dynamic_buffers:
            return with_rebound_groups(self.qos.config, hardware.lookup).qos
        return self.qos

    def build(self, name: str, role: str, hardware: Hardware) -> Switch:
        ports = resolve_ports(self, self.release(hardware))
        qos = self._applied_qos(hardware)
        buffers = resolve_buffers(qos, hardware.chip, hardware.lookup)
        interfaces = resolve_interfaces(self, ports)
        hashing = balancing.resolve_balancing(self, interfaces)
        unapplied, stalls = unresolved(qos), startup.stalls(qos)
        routed = resolve_routing(self.boot(hardware, interfaces))
        acls, of_acls = resolve_acls(self, interfaces)
        release = Release(self.release(hardware))
        managed, of_management = management.resolve_management(self, interfaces, release)
        reported = (
            *unapplied.values(),
            *startup.possible_stalls(qos),
            *buffers.skipped,
            *balancing.skipped(self, interfaces, hashing),
            *overlay.skipped(self, interfaces),
            *of_acls,
            *interfaces.skipped,
            *copp.skipped(self),
            *of_management,
        )
        surveyed = survey(self, interfaces, reported)
        stalling = {stall.source for stall in stalls}
        skipped = (s for s in (*surveyed.skipped, *routed.skipped) if s.source not in stalling)
        return Switch(
            name,
            role,
            hardware,
            self,
            labels=_labels(self),
            ports=ports,
            buffers=buffers,
            slices=resolve_slices(self, hardware, ports),
            interfaces=interfaces,
            balancing=hashing,
            routing=routed.routing,
            overlay=overlay.resolve_overlay(self, interfaces, routed.routing),
            management=managed,
            acls=acls,
            skipped=tuple(dict.fromkeys(skipped)),
            unapplied=unapplied,
            stalls=stalls,
            stalled=bool(stalls) and not self.running,
            counts=surveyed.counts.plus(routed.counts),
        )

    def patched(self, patch: Sequence[Mapping[str, Any]], where: str, *, running: bool) -> ConfigDb:
        tables = config_db.patched(self, patch, where)
        # Replacing the whole document stands for `config reload`.
        running &= all(operation["path"] for operation in patch)
        rows = ((table, key) for table, own in tables.items() for key in own if running)
        changed = {Source(t, k) for t, k in rows if tables[t][k] != self.entry(t, k).row}
        since_start = self.changed | changed if running else frozenset[Source]()
        return replace(self, tables=tables, running=running, changed=since_start, unmigrated=None)

    def patch_for(self, source: Source, values: Mapping[str, str], *, create: bool) -> JsonPatch:
        return patch_for(self, source, values, create=create)

    def with_tables(self, tables: Tables) -> ConfigDb:
        return replace(self, tables=tables, unmigrated=None)

    def with_neighbor_shut(self, routing: Routing, vrf: str, neighbor: Neighbor) -> ConfigDb:
        table, key, _ = neighbor.source
        if routing.owner == "bgpcfgd" and self.has(table, key):
            row = {**self.tables[table][key], "admin_status": "down"}
            return self.with_tables({**self.tables, table: {**self.tables[table], key: row}})
        if (name := name_in_frr(neighbor)) is None:
            raise InputError(str(neighbor.source), "a range has no one session to shut")
        return replace(self, shut=self.shut | {Shut(routing.bgp[vrf].asn, vrf, name)})


def read_switch_config(path: Path, frr: Sequence[Path] | None = None) -> ConfigDb:
    """A config_db.json, with the FRR files that `frr` names, or else those that lie beside it."""
    config = config_db.read_config(path)
    files = tuple(map(read_frr_file, files_beside(path) if frr is None else frr))
    return ConfigDb(config.tables, config.source, config.stamp, files, unmigrated=config.unmigrated)


def boots_from_files(config: Config) -> bool:
    """Whether FRR keeps its own configuration."""
    return config.metadata.text("docker_routing_config_mode").strip().startswith("split")


def config_of(switch: Switch) -> ConfigDb:
    """What the switch was built from, for code that needs the CONFIG_DB tables."""
    assert isinstance(switch.config, ConfigDb)
    return switch.config


def frr_texts(switch: Switch) -> dict[str, str]:
    """The operator's own files that the switch's FRR starts from, by SONiC's name for each."""
    config = config_of(switch)
    return by_sonic_name(
        config.boot(switch.hardware, switch.interfaces).files if config.frr else ()
    )
