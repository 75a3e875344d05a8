"""Addresses and BGP settings that follow from the far end of a cable, or from the hosts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from chaos.fix.remedies.case import Case, Changes, Remedy
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.parts.interfaces import Interface
from twin.fabric.parts.routing import Neighbor
from twin.fabric.rules import Tag, has_tag
from twin.fabric.switch import Switch

_Found = Iterator[tuple[str, Changes]]
_TYPES = {"leaf": "ToRRouter", "spine": "LeafRouter", "superspine": "SpineRouter"}


def _expected(
    fabric: Fabric, switch: Switch
) -> Iterator[tuple[str, IPv4Interface, Interface, Neighbor, Switch]]:
    """Each port whose far end looks for a BGP neighbour there, with the address that it expects."""
    for link in fabric.links_between(switch.name):
        end = next(end for end in link.ends if end.node == switch.name)
        far = link.other(end)
        peer = fabric.switches.get(far.node)
        for interface in peer.interfaces.routed_on(far.port) if peer else ():
            assert peer
            bgp = peer.routing.bgp.get(interface.vrf)
            for neighbor in bgp.neighbors if bgp else ():
                for own in interface.addresses:
                    if isinstance(neighbor.peer, IPv4Address) and neighbor.peer in own.network:
                        wanted = IPv4Interface((neighbor.peer, own.network.prefixlen))
                        yield switch.interfaces.bundle[end.port], wanted, interface, neighbor, peer


def _metadata(case: Case, finding: Finding, switch: Switch) -> _Found:
    row = case.config(switch.name).metadata
    numbers = {neighbor.remote_as for *_, neighbor, _ in _expected(case.fabric, switch)}
    if (
        len(numbers) == 1
        and isinstance(asn := numbers.pop(), int)
        and row.text("bgp_asn") != str(asn)
    ):
        yield "gave it the AS that its neighbours expect", {row.at("bgp_asn"): str(asn)}
    if "type" not in row.row and switch.role in _TYPES:
        yield "gave it the type of its tier", {row.at("type"): _TYPES[switch.role]}


def _neighbor(case: Case, finding: Finding, switch: Switch) -> _Found:
    config = case.config(switch.name)
    for name, wanted, theirs, _, peer in _expected(case.fabric, switch):
        address = str(next(a.ip for a in theirs.addresses if a.network == wanted.network))
        row, asn = config.entry(finding.table, finding.key), str(peer.routing.bgp[theirs.vrf].asn)
        if wanted.ip not in switch.interfaces.addresses:
            continue
        if row.parts[-1] == address:
            if row.text("local_addr", str(wanted.ip)) != str(wanted.ip):
                yield (
                    "set local_addr to the facing port's",
                    {row.at("local_addr"): str(wanted.ip)},
                )
            yield "set asn to the neighbour's", {row.at("asn"): asn}
        elif finding.key == name and switch.routing.owner == "bgpcfgd":
            usual = config.first(finding.table).row
            timers = {f: usual[f] for f in ("keepalive", "holdtime") if f in usual}
            new = {
                "asn": asn,
                "name": peer.name,
                "local_addr": str(wanted.ip),
                "admin_status": "up",
            }
            yield "added the neighbour that expects it", {(finding.table, address): new | timers}


def _port_address(case: Case, finding: Finding, switch: Switch) -> _Found:
    config, (port, _, written) = case.config(switch.name), finding.key.partition("|")
    for name, wanted, *_ in _expected(case.fabric, switch):
        if name == port:
            key, rows = f"{name}|{wanted}", config.tables.get(finding.table, {})
            changes: Changes = {(finding.table, finding.key): None} if written else {}
            changes |= {(finding.table, k): {} for k in (name, key) if k not in rows}
            yield "gave it the address that its neighbour expects", changes


def _member(case: Case, finding: Finding, switch: Switch) -> _Found:
    end = Endpoint(switch.name, finding.key)
    nic = case.fabric.nic_at.get(case.fabric.peer(end)) if end in case.fabric.link_at else None
    for name in switch.interfaces.vlans if nic else ():
        routed = switch.interfaces.routed.get(name)
        if nic and routed and any(nic.address.ip in a.network for a in routed.addresses):
            key = f"{name}|{switch.interfaces.bundle[end.port]}"
            row = {"tagging_mode": "tagged" if nic.tag else "untagged"}
            yield "put the port in the VLAN of its host's subnet", {(finding.table, key): row}


def _gateway(case: Case, finding: Finding, switch: Switch) -> _Found:
    vlan, fabric = finding.key.partition("|")[0], case.fabric
    gateways = {
        IPv4Interface((hop.router, nic.address.network.prefixlen))
        for nic in fabric.nics.values()
        if nic.ip and (end := fabric.attachment(nic)).node == switch.name
        if vlan in switch.interfaces.names_on(end.port)
        for route in nic.ip.stack.routes
        for hop in route.hops
        if hop.router and hop.router in nic.address.network
    }
    if len(gateways) == 1:
        keys, config = (vlan, f"{vlan}|{gateways.pop()}"), case.config(switch.name)
        changes: Changes = {
            (finding.table, key): {} for key in keys if not config.has(finding.table, key)
        }
        yield "gave it the address that its hosts route by", changes


def _loopback(case: Case, finding: Finding, switch: Switch) -> _Found:
    """Only the row. Which address is free is for the owner of the address plan to say."""
    if not case.config(switch.name).has(finding.table, finding.key):
        yield "added the interface's own row", {(finding.table, finding.key): {}}


def _prefix(case: Case, finding: Finding, switch: Switch) -> _Found:
    row = case.config(switch.name).entry(finding.table, finding.key)
    with suppress(ValueError):
        key = "|".join([*row.parts[:-1], str(IPv4Network(row.parts[-1], strict=False))])
        if not case.config(switch.name).has(row.table, key):
            yield (
                "cleared the prefix's host bits",
                {(row.table, row.key): None, (row.table, key): dict(row.row)},
            )


_BY_TABLE = {
    "DEVICE_METADATA": _metadata,
    "BGP_NEIGHBOR": _neighbor,
    "INTERFACE": _port_address,
    "PORTCHANNEL_INTERFACE": _port_address,
    "VLAN_MEMBER": _member,
    "VLAN_INTERFACE": _gateway,
    "LOOPBACK_INTERFACE": _loopback,
    "STATIC_ROUTE": _prefix,
}


def remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    if has_tag(finding.rule, Tag.ROUTING) and finding.table in _BY_TABLE:
        switch = case.fabric.switches[finding.device]
        for how, changes in _BY_TABLE[finding.table](case, finding, switch):
            yield case.remedy(finding, how, changes)
