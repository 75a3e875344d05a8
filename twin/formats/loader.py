"""Putting a Fabric together from its topology, its switches' configs and twin.yml."""

from __future__ import annotations

import math
import os
import re
from dataclasses import replace
from functools import cache
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

from twin.errors import InputError, unknown
from twin.fabric.chip import CHIPS, identify
from twin.fabric.config import port_number
from twin.fabric.host import Host, Nic, NicSettings
from twin.fabric.management import eth0_address
from twin.fabric.model import Endpoint, Fabric, Intent, Link, Timing
from twin.fabric.switch import Switch
from twin.formats import schema
from twin.formats.config_db import read_config
from twin.formats.containerlab import Cable, Node, Topology, read_topology
from twin.formats.pg_lookup import read_lookup
from twin.formats.settings import Settings, SwitchSection
from twin.formats.text import YamlFile

_BRIDGES = ("bridge", "ovs-bridge")


def front_panel_port(switch: Switch, interface: str) -> str | None:
    """The port behind a topology's interface: its own name, or `ethN` for the Nth port."""
    if interface in switch.ports:
        return interface
    match = re.fullmatch(r"eth([1-9][0-9]{0,3})", interface)
    if not match:
        return None
    names, position = list(switch.ports), int(match[1]) - 1
    stride = math.gcd(*map(port_number, names))
    # With evenly numbered ports, a config may list only some of them.
    if stride in (4, 8):
        name = f"Ethernet{stride * position}"
        return name if name in switch.ports else None
    return names[position] if position < len(names) else None


class _Loader:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.folder = topology.file.path.parent
        found = [p for name in ("twin.yml", "twin.yaml") if (p := self.folder / name).exists()]
        self.file = YamlFile(found[0]) if found else None
        self.settings = schema.parse(self.file, Settings) if self.file else Settings()
        self.assumptions: list[str] = []
        self.lookup = cache(read_lookup)
        self.switches: dict[str, Switch] = {}

    def config_path(self, node: Node) -> Path | None:
        """Where a switch's config is, or None if the node is no switch."""
        usual = self.folder / "configs" / node.name / "config_db.json"
        named = node.config is not None and node.config.name == usual.name
        if "sonic" in node.kind or named or usual.exists():
            return node.config or usual
        return None

    def switch(self, node: Node, path: Path, role: str) -> Switch:
        given: dict[str, object] = {}
        for key in ("defaults", role, node.name):
            given |= self.settings.switches.get(key, SwitchSection()).model_dump(exclude_none=True)
        section = SwitchSection.model_validate(given)
        config = read_config(path)
        chip = CHIPS[section.chip] if section.chip else identify(config)
        if section.cell:
            chip = replace(chip, cell_bytes=section.cell, assumed=False)
        chip = replace(chip, memory_bytes=section.memory)
        lookup = self.lookup(self.folder / section.pg_lookup) if section.pg_lookup else None
        eth0 = [c for c in self.topology.cables if (node.name, "eth0") in c.ends]
        oobm = self.reaches_bridge(eth0[0]) if eth0 else node.on_management_network
        return Switch(node.name, role, config, chip, lookup, section.ports, oobm).validated()

    def reaches_bridge(self, cable: Cable) -> bool:
        nodes = self.topology.nodes
        return any(
            n == "mgmt-net" or (n in nodes and nodes[n].kind in _BRIDGES) for n, _ in cable.ends
        )

    def endpoint(self, cable: Cable, node: str, interface: str) -> Endpoint:
        if node not in self.switches:
            return Endpoint(node, interface)
        switch = self.switches[node]
        port = front_panel_port(switch, interface)
        if port is None:
            raise InputError(
                self.topology.file.place(cable.keys),
                f"unknown port {interface!r}: it matches no PORT row of {switch.config.source}",
                (
                    f"ethN is the switch's Nth port. It has "
                    f"{', '.join(list(switch.ports)[:12]) or 'none'}."
                ),
            )
        return Endpoint(node, port)

    def links(self) -> tuple[Link, ...]:
        links, used = [], set()
        for cable in self.topology.cables:
            names = [node for node, _ in cable.ends]
            if any(node in self.switches and port == "eth0" for node, port in cable.ends):
                continue
            modelled = [
                n in self.switches
                or (n in self.topology.nodes and self.topology.nodes[n].kind == "linux")
                for n in names
            ]
            if len(names) < 2 or not all(modelled) or not self.switches.keys() & names:
                text = " - ".join(":".join(end) for end in cable.ends)
                self.assumptions.append(
                    f"the link {text} is left out: only SONiC switches and Linux hosts are modelled"
                )
                continue
            a, b = (self.endpoint(cable, *end) for end in cable.ends)
            for end in (a, b):
                if end in used:
                    place = self.topology.file.place(cable.keys)
                    raise InputError(
                        place, f"{end} is cabled twice", "Give each link its own port."
                    )
                used.add(end)
            links.append(Link(a, b, cable.length_m))
        return tuple(links)

    def free_address(self, end: Endpoint, port: Endpoint, taken: set[IPv4Address]) -> IPv4Interface:
        for interface in self.switches[port.node].interfaces.routed_on(port.port):
            for own in interface.addresses:
                for ip in own.network.hosts():
                    if ip != own.ip and ip not in taken:
                        address = IPv4Interface((ip, own.network.prefixlen))
                        self.assumptions.append(f"{end} is given the address {address}")
                        return address
        raise InputError(
            self.topology.file.place(("topology", "nodes", end.node)),
            f"{end} has no address, and {port} is in no subnet to take one from",
            f"Set hosts.{end.node}.address in twin.yml, or give {port} a VLAN with an address.",
        )

    def hosts(self, links: tuple[Link, ...]) -> dict[str, Host]:
        cabled: dict[str, dict[Endpoint, Endpoint]] = {name: {} for name in self.topology.nodes}
        for link in links:
            for end in link.ends:
                if end.node not in self.switches:
                    cabled[end.node][end] = link.other(end)
        sections = self.settings.hosts
        taken = {a.ip for node in self.topology.nodes.values() for a in node.addresses.values()}
        taken |= {section.address.ip for section in sections.values() if section.address}
        hosts = {}
        for name, ends in cabled.items():
            node, nics = self.topology.nodes[name], []
            for end, port in ends.items():
                settings, address = NicSettings(), node.addresses.get(end.port)
                for key in filter(sections.__contains__, ("defaults", name, str(end))):
                    settings, address = (
                        sections[key].over(settings),
                        sections[key].address or address,
                    )
                address = address or self.free_address(end, port, taken)
                taken.add(address.ip)
                nics.append(
                    Nic(name if len(ends) == 1 else str(end), name, end.port, address, settings)
                )
            if nics:
                hosts[name] = Host(name, tuple(nics), jump=node.role == "jump")
        return hosts

    def jump(self) -> IPv4Interface | None:
        """The jump host's address: as set, or the last in the management subnet."""
        attached = [switch for switch in self.switches.values() if switch.oobm]
        if not attached or self.settings.management.jump:
            return self.settings.management.jump
        subnet = self.topology.subnet
        if "mgmt" not in self.topology.file.data:
            # The topology says nothing, so the configs' own subnet is the better guess.
            subnet = next((a.network for a in map(eth0_address, attached) if a), subnet)
        return IPv4Interface((subnet[max(0, subnet.num_addresses - 2)], subnet.prefixlen))

    def check_names(self, fabric: Fabric) -> None:
        known = {
            "hosts": ["defaults", *fabric.hosts, *map(str, fabric.nic_at)],
            "switches": [
                "defaults",
                *{s.role: 0 for s in fabric.switches.values()},
                *fabric.switches,
            ],
        }
        for section, names in known.items():
            for name in getattr(self.settings, section):
                if self.file and name not in names:
                    raise unknown(self.file.place((section, name)), "node", name, names)
        owners: dict[IPv4Address, Endpoint] = {}
        for end, nic in fabric.nic_at.items():
            if (owner := owners.setdefault(nic.address.ip, end)) != end:
                place = self.topology.file.place(("topology", "nodes", end.node))
                problem = f"{owner} and {end} both have the address {nic.address.ip}"
                raise InputError(place, problem, "Give each its own.")

    def timing(self) -> Timing:
        given, usual = self.settings.timing, Timing()
        return Timing(
            usual.detection_ps if given.detection is None else given.detection,
            usual.convergence_ps if given.convergence is None else given.convergence,
            given.stall,
            given.pause_reaction,
        )

    def fabric(self) -> Fabric:
        nodes = self.topology.nodes
        paths = {name: path for name, node in nodes.items() if (path := self.config_path(node))}
        if not paths:
            place = self.topology.file.place(("topology", "nodes"))
            fix = "Give the switches the kind sonic-vs, and each a configs/NAME/config_db.json."
            raise InputError(place, "there is no SONiC switch", fix)
        hosts = {name for name, node in nodes.items() if name not in paths and node.kind == "linux"}
        serving = {
            n for c in self.topology.cables for n, _ in c.ends if hosts & dict(c.ends).keys()
        }
        for name, path in paths.items():
            role = nodes[name].role or ("leaf" if name in serving else "spine")
            self.switches[name] = self.switch(nodes[name], path, role)
        links = self.links()
        cabled_hosts = self.hosts(links)
        if "defaults" not in self.settings.hosts:
            self.assumptions.append(
                "twin.yml gives no hosts.defaults: NICs trust DSCP, send ToS 106 and have PFC on 3"
            )
        fabric = Fabric(
            self.topology.name,
            self.switches,
            cabled_hosts,
            links,
            Intent(**self.settings.roce.model_dump()),
            self.timing(),
            self.jump(),
            tuple(self.assumptions),
            self.topology.file.path,
        )
        self.check_names(fabric)
        return fabric


def _require_lookup(fabric: Fabric) -> None:
    """Refuse to guess headroom that a real switch would take from a file we were not given."""
    for switch in fabric.switches.values():
        if switch.lookup or switch.config.dynamic_buffers:
            continue
        rows = switch.config.by_index("BUFFER_PG")
        for name, port in switch.ports.items():
            group = port.group_of(fabric.intent.priority)
            if (
                Endpoint(switch.name, name) in fabric.link_at
                and fabric.intent.priority in port.pfc
                and port.cable_m
                and group not in rows.get(name, {})
                and group not in switch.buffers.groups[name]
            ):
                raise InputError(
                    f"{switch.config.source}: BUFFER_PG|{name}|{group}",
                    "PFC is on but the row is missing. A switch makes it from its SKU's "
                    "pg_profile_lookup.ini, and that file was not given",
                    "Add the row, or name the file in twin.yml as switches.defaults.pg_lookup.",
                )


def load(path: str | os.PathLike[str]) -> Fabric:
    """Read a fabric from a containerlab topology file, or from the folder that holds one."""
    fabric = _Loader(read_topology(Path(path))).fabric()
    _require_lookup(fabric)
    return fabric
