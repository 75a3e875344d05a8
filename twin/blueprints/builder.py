"""Turning a wiring plan into files: addresses, BGP, management and each port's QoS."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from pathlib import Path
from typing import Any

from twin.blueprints.template import Template
from twin.errors import InputError
from twin.fabric.config import MutableTables
from twin.formats import config_db
from twin.formats.containerlab import ROLE_LABEL
from twin.formats.loader import load
from twin.formats.text import dump_yaml

OOBM = IPv4Network("172.30.0.0/16")
JUMP_SUBNETS = IPv4Network("10.254.0.0/16")
_HOST_SUBNETS = IPv4Address("10.1.0.0")
_LINK_SUBNETS = IPv4Address("10.192.0.0")
_LOOPBACKS = IPv4Address("10.255.0.0")
SWITCH_IMAGE = "docker-sonic-vs:latest"
HOST_IMAGE = "alpine:3"


@dataclass(frozen=True)
class PortStyle:
    """How to configure one kind of port."""

    model: str
    """The template's port to copy."""
    cable: str
    watchdog: Mapping[str, str | list[str]] | None = None
    """A PFC_WD row for it, if the template has none."""


@dataclass
class PlannedSwitch:
    name: str
    role: str
    asn: int
    template: Template
    number: int
    tables: MutableTables = field(default_factory=dict)
    hosts: int = 0

    def put(self, table: str, key: str, **row: str | list[str]) -> None:
        self.tables.setdefault(table, {}).setdefault(key, {}).update(row)


class Builder:
    def __init__(self, name: str, speed: int, *, in_band: bool = False) -> None:
        self.name, self.speed, self.in_band = name, speed, in_band
        self.switches: list[PlannedSwitch] = []
        self._hosts: dict[str, dict[str, Any]] = {}
        self._links: list[dict[str, list[str]]] = []
        self._routed_links = 0

    def switch(self, name: str, role: str, asn: int, template: Template) -> PlannedSwitch:
        number = len(self.switches) + 1
        switch = PlannedSwitch(name, role, asn, template, number, template.switch_tables())
        self.switches.append(switch)
        switch.put("VERSIONS", "DATABASE", VERSION=config_db.CURRENT_VERSION)
        switch.put(
            "DEVICE_METADATA",
            "localhost",
            hostname=name,
            type="ToRRouter" if role == "leaf" else "LeafRouter",
            bgp_asn=str(asn),
            mac=f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}",
        )
        switch.put("LOOPBACK_INTERFACE", "Loopback0")
        switch.put("LOOPBACK_INTERFACE", f"Loopback0|{_LOOPBACKS + number}/32")
        if not self.in_band:
            switch.put("MGMT_PORT", "eth0", admin_status="up", alias="eth0")
            switch.put("MGMT_INTERFACE", f"eth0|{self._eth0(switch)}", gwaddr=str(OOBM[1]))
            switch.put("MGMT_VRF_CONFIG", "vrf_global", mgmtVrfEnabled="false")
        for service in ("SSH", "SNMP"):
            table = f"{service}_ONLY"
            switch.put("ACL_TABLE", table, type="CTRLPLANE", stage="ingress", services=[service])
            source = str(JUMP_SUBNETS if self.in_band else OOBM)
            switch.put(
                "ACL_RULE", f"{table}|JUMP", PRIORITY="9999", PACKET_ACTION="ACCEPT", SRC_IP=source
            )
        return switch

    def _eth0(self, switch: PlannedSwitch) -> IPv4Interface:
        return IPv4Interface((OOBM[10 + switch.number], OOBM.prefixlen))

    def _port(self, switch: PlannedSwitch, style: PortStyle) -> tuple[str, str]:
        """The switch's next port: its SONiC name, and its endpoint in the topology."""
        index = len(switch.tables.get("PORT", {}))
        name, model = f"Ethernet{4 * index}", switch.template.config.entry("PORT", style.model)
        lanes = len(model.items("lanes")) or (8 if self.speed >= 400_000 else 4)
        switch.put(
            "PORT",
            name,
            alias=f"etp{index + 1}",
            index=str(index + 1),
            lanes=",".join(str(8 * index + lane + 1) for lane in range(lanes)),
            speed=str(self.speed),
            mtu=model.text("mtu", "9100"),
            admin_status="up",
            **{field: model.text(field) for field in ("pfc_asym",) if field in model.row},
        )
        switch.put("CABLE_LENGTH", "AZURE", **{name: style.cable})
        switch.template.copy_port(switch.tables, style.model, name)
        if style.watchdog and name not in switch.tables.get("PFC_WD", {}):
            switch.put("PFC_WD", name, **style.watchdog)
            switch.tables["PFC_WD"].setdefault("GLOBAL", {"POLL_INTERVAL": "200"})
        return name, f"{switch.name}:eth{index + 1}"

    def attach(
        self, host: str, switch: PlannedSwitch, style: PortStyle, *, jump: bool = False
    ) -> None:
        """Cable a host's next NIC to the switch, as an untagged member of its VLAN."""
        node = self._hosts.setdefault(host, {"kind": "linux", "exec": []})
        nic = f"eth{sum(line.startswith('ip addr') for line in node['exec']) + 1}"
        port, endpoint = self._port(switch, style)
        if jump:
            vlan, base, host_number = "Vlan900", JUMP_SUBNETS[0] + (switch.number << 4), 10
            length, node["labels"] = 28, {ROLE_LABEL: "jump"}
        else:
            switch.hosts += 1
            vlan, base, host_number = (
                "Vlan100",
                _HOST_SUBNETS + (switch.number << 8),
                switch.hosts + 1,
            )
            length = 24
        switch.put("VLAN", vlan, vlanid=vlan.removeprefix("Vlan"))
        switch.put("VLAN_INTERFACE", vlan)
        switch.put("VLAN_INTERFACE", f"{vlan}|{base + 1}/{length}")
        switch.put("VLAN_MEMBER", f"{vlan}|{port}", tagging_mode="untagged")
        switch.put("DEVICE_NEIGHBOR", port, name=host, port=nic)
        node["exec"] += [
            f"ip link set {nic} mtu 9000",
            f"ip addr add {base + host_number}/{length} dev {nic}",
            f"ip route append 10.0.0.0/8 via {base + 1} dev {nic}",
        ]
        self._links.append({"endpoints": [endpoint, f"{host}:{nic}"]})

    def join(
        self, a: PlannedSwitch, a_style: PortStyle, b: PlannedSwitch, b_style: PortStyle
    ) -> None:
        """Cable two switches with a routed /31 and an eBGP session."""
        base = _LINK_SUBNETS + 2 * self._routed_links
        self._routed_links += 1
        sides = [(a, *self._port(a, a_style), base + 1), (b, *self._port(b, b_style), base)]
        for (near, port, _, address), (far, far_port, _, far_address) in (sides, sides[::-1]):
            near.put("INTERFACE", port)
            near.put("INTERFACE", f"{port}|{address}/31")
            near.put("DEVICE_NEIGHBOR", port, name=far.name, port=far_port)
            near.put(
                "BGP_NEIGHBOR",
                str(far_address),
                asn=str(far.asn),
                name=far.name,
                local_addr=str(address),
                admin_status="up",
                keepalive="3",
                holdtime="10",
            )
        self._links.append({"endpoints": [side[2] for side in sides]})

    def _topology(self) -> dict[str, Any]:
        nodes: dict[str, Any] = {}
        for switch in self.switches:
            nodes[switch.name] = {
                "kind": "sonic-vs",
                "labels": {ROLE_LABEL: switch.role},
                "binds": [f"configs/{switch.name}/config_db.json:/var/sonic/config_db.json:ro"],
            }
            if self.in_band:
                nodes[switch.name]["network-mode"] = "none"
            else:
                nodes[switch.name]["mgmt-ipv4"] = str(self._eth0(switch).ip)
        # Hosts take their addresses from the upper half, clear of the switches' fixed ones.
        upper_half = str(list(OOBM.subnets())[1])
        return {
            "name": self.name,
            "mgmt": {
                "network": "roce-twin-oobm",
                "ipv4-subnet": str(OOBM),
                "ipv4-range": upper_half,
            },
            "topology": {
                "kinds": {"sonic-vs": {"image": SWITCH_IMAGE}, "linux": {"image": HOST_IMAGE}},
                "nodes": nodes | self._hosts,
                "links": self._links,
            },
        }

    def files(self, settings: str) -> dict[str, str]:
        """Each file's text by its path in the fabric's folder. `settings` is twin.yml."""
        return {
            f"{self.name}.clab.yml": dump_yaml(self._topology()),
            "twin.yml": settings,
            **{f"configs/{s.name}/config_db.json": config_db.dump(s.tables) for s in self.switches},
        }


def refuse_occupied(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            str(folder), "it already exists and is not an empty folder", "Pick another name."
        )


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Write a fabric whole or not at all, and only if it loads."""
    refuse_occupied(folder)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in files.items():
                path = Path(scratch, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
            try:
                load(scratch)
            except InputError as error:
                where = error.where.replace(scratch + os.sep, "")
                raise InputError(
                    f"copied from the template into {where}", error.problem, error.fix
                ) from None
            folder.mkdir(parents=True, exist_ok=True)
            for path in Path(scratch).iterdir():
                shutil.move(path, folder / path.name)
    except OSError as error:
        raise InputError(
            str(folder), error.strerror or str(error), "Pick a writable place."
        ) from None
