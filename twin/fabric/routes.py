"""The routes that the configs give: connected subnets, static routes and converged BGP."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from twin.fabric.interfaces import BgpNeighbor, Interface, ipv4_prefix
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.switch import Switch


class Hop(NamedTuple):
    """A next hop: one port, or the live members of a port channel. No ports: the switch's CPU."""

    ports: tuple[str, ...]
    mtu: int = 65535
    vlan: int = 0
    """Packets from this VLAN are bridged, not routed."""
    routable: bool = True
    """False for a host that only its own VLAN can reach."""


Prefix = tuple[int, int]
"""A network's address and its length."""
Table = dict[Prefix, tuple[Hop, ...]]
"""A switch's routes. An empty entry drops."""


@dataclass(frozen=True)
class Adjacency:
    """Two routed interfaces on different switches that can hear each other."""

    switch: Switch
    interface: Interface
    hop: Hop
    peer: Switch
    peer_interface: Interface

    def neighbor(self) -> BgpNeighbor | None:
        """This side's BGP_NEIGHBOR row for the far side, whatever its state."""
        own = self.interface.addresses
        names: list[IPv4Address | str] = [self.interface.name]
        names += [
            a.ip for a in self.peer_interface.addresses if any(a.ip in o.network for o in own)
        ]
        return next(filter(None, map(self.switch.interfaces.neighbor_at.get, names)), None)

    def refusal(self) -> str | None:
        """Why this side opens no BGP session to the far side, or None if it does."""
        neighbor, mine, theirs = self.neighbor(), self.switch.interfaces, self.peer.interfaces
        if mine.asn is None:
            return "DEVICE_METADATA has no bgp_asn"
        if neighbor is None:
            return f"no row names {self.peer.name}'s address in the subnet of {self.interface.name}"
        if not neighbor.admin_up:
            return "the neighbour is administratively down"
        if theirs.asn is not None and neighbor.asn not in (None, theirs.asn):
            return f"its asn is {neighbor.asn}, but {self.peer.name} is AS {theirs.asn}"
        if neighbor.local is not None and neighbor.local not in mine.addresses:
            return f"its local_addr {neighbor.local} is on no interface"
        return None


def prefix_of(network: IPv4Network) -> Prefix:
    return int(network.network_address), network.prefixlen


def longest_match(table: Table, address: int) -> tuple[Hop, ...]:
    for length in range(32, -1, -1):
        hops = table.get((address >> (32 - length) << (32 - length), length))
        if hops is not None:
            return hops
    return ()


def _bundles(fabric: Fabric, links: list[Link]) -> Iterator[tuple[Switch, Switch, list[Endpoint]]]:
    """Each direction of each working port or port channel between two switches."""
    grouped: dict[tuple[str, ...], list[Endpoint]] = {}
    for link in links:
        for end, far in (link.ends, link.ends[::-1]):
            names = [fabric.switches[e.node].interfaces.bundle[e.port] for e in (end, far)]
            grouped.setdefault((end.node, names[0], far.node, names[1]), []).append(end)
    for (node, name, far_node, far_name), ends in grouped.items():
        near, peer = fabric.switches[node], fabric.switches[far_node]
        channels = [near.interfaces.channels.get(name), peer.interfaces.channels.get(far_name)]
        # LACP needs a port channel at both ends.
        if not any(channels) or all(
            c and c.admin_up and len(ends) >= c.min_links for c in channels
        ):
            yield near, peer, ends


def _tag(switch: Switch, port: str, interface: Interface) -> int:
    vlan = switch.interfaces.vlans.get(interface.name)
    return vlan.id if vlan and vlan.tagged[switch.interfaces.bundle[port]] else 0


def _mtu(switch: Switch, port: str, interface: str) -> int:
    vlan = switch.interfaces.vlans.get(interface)
    return min(switch.mtu(port), vlan.mtu) if vlan else switch.mtu(port)


def adjacencies(fabric: Fabric, down: Collection[Link] = ()) -> list[Adjacency]:
    links = [link for link in fabric.fabric_links if link not in down and fabric.comes_up(link)]
    found = []
    for switch, peer, ends in _bundles(fabric, links):
        port, far = ends[0].port, fabric.peer(ends[0]).port
        for mine in switch.interfaces.routed_on(port):
            hop = Hop(tuple(end.port for end in ends), _mtu(switch, port, mine.name))
            found += [
                Adjacency(switch, mine, hop, peer, theirs)
                for theirs in peer.interfaces.routed_on(far)
                if _tag(switch, port, mine) == _tag(peer, far, theirs)
            ]
    return found


def _connected(fabric: Fabric, down: Collection[Link]) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for switch in fabric.switches.values():
        addresses = [a for i in switch.interfaces.routed.values() for a in i.addresses]
        table: Table = {prefix_of(address.network): () for address in addresses}
        tables[switch.name] = table | {(int(a.ip), 32): (Hop(()),) for a in addresses}
    for end, nic in fabric.nic_at.items():
        link, (node, port) = fabric.link_at[end], fabric.peer(end)
        switch = fabric.switches[node]
        # A host here speaks no LACP, so a port channel never comes up towards it.
        if link in down or not fabric.comes_up(link) or switch.interfaces.bundle[port] != port:
            continue
        vlans = switch.interfaces.vlans_on(port)[:1]
        interface = switch.interfaces.routed.get(vlans[0].name if vlans else port)
        inside = bool(interface and any(nic.address.ip in a.network for a in interface.addresses))
        if vlans or inside:
            mtu = _mtu(switch, port, vlans[0].name if vlans else port)
            hop = Hop((port,), mtu, vlans[0].id if vlans else 0, inside)
            tables[node].setdefault((int(nic.address.ip), 32), (hop,))
    return tables


def _static(switch: Switch, near: list[Adjacency]) -> Iterator[tuple[Prefix, tuple[Hop, ...]]]:
    for entry in switch.config.rows("STATIC_ROUTE"):
        prefix = ipv4_prefix(entry.where, entry.parts[-1])
        if prefix is None or entry.parts[:-1] not in ([], ["default"]):
            continue
        wanted = entry.items("nexthop")
        hops = tuple(
            a.hop for a in near if any(str(x.ip) in wanted for x in a.peer_interface.addresses)
        )
        if hops or "true" in entry.items("blackhole"):
            yield prefix_of(prefix.network), hops


def advertised(switch: Switch) -> list[Prefix]:
    """SONiC's BGP template announces Loopback0 and VLAN subnets, and no routed port's subnet."""
    found = [
        prefix_of(address.network)
        for interface in switch.interfaces.routed.values()
        if interface.name == "Loopback0" or interface.name in switch.interfaces.vlans
        for address in interface.addresses
    ]
    for entry in switch.config.rows("BGP_GLOBALS_AF_NETWORK"):
        if prefix := ipv4_prefix(entry.where, entry.parts[-1]):
            found.append(prefix_of(prefix.network))
    return found


def _spread(
    origins: tuple[str, ...], asn: dict[str, int], listeners: dict[str, list[tuple[str, Hop]]]
) -> dict[str, tuple[Hop, ...]]:
    """Every switch's shortest AS paths to the origins, as its next hops."""
    paths = {name: frozenset({asn[name]}) for name in origins}
    learned: dict[str, tuple[Hop, ...]] = {}
    internal: set[str] = set()
    wave = list(origins)
    while wave:
        heard: dict[str, list[Hop]] = {}
        for speaker in wave:
            path = paths[speaker]
            for name, hop in listeners.get(speaker, ()):
                if name in paths and name not in heard:
                    continue
                same = asn[name] == asn[speaker]
                # eBGP refuses its own AS; iBGP does not pass on what iBGP told it.
                if speaker in internal if same else asn[name] in path:
                    continue
                if name not in heard:
                    paths[name] = path | {asn[name]}
                    if same:
                        internal.add(name)
                heard.setdefault(name, []).append(hop)
        learned |= {name: tuple(sorted(hops)) for name, hops in heard.items()}
        wave = list(heard)
    return learned


def routes(fabric: Fabric, down: Collection[Link] = ()) -> dict[str, Table]:
    """Each switch's converged routes, with the links in `down` out of service."""
    tables = _connected(fabric, down)
    near: dict[str, list[Adjacency]] = {name: [] for name in fabric.switches}
    willing = {}
    for a in adjacencies(fabric, down):
        near[a.switch.name].append(a)
        if a.refusal() is None:
            willing[a.switch.name, a.interface.name, a.peer.name, a.peer_interface.name] = a.hop
    listeners: dict[str, list[tuple[str, Hop]]] = {}
    for (name, interface, peer, far), hop in willing.items():
        if (peer, far, name, interface) in willing:
            listeners.setdefault(peer, []).append((name, hop))
    asn = {name: switch.interfaces.asn or 0 for name, switch in fabric.switches.items()}
    origins: dict[Prefix, list[str]] = {}
    for name, switch in fabric.switches.items():
        for prefix, hops in _static(switch, near[name]):
            tables[name].setdefault(prefix, hops)
        for prefix in advertised(switch):
            origins.setdefault(prefix, []).append(name)
    # Prefixes from the same switches take the same paths.
    alike: dict[tuple[str, ...], list[Prefix]] = {}
    for prefix, names in origins.items():
        alike.setdefault(tuple(names), []).append(prefix)
    for sources, prefixes in alike.items():
        for name, hops in _spread(sources, asn, listeners).items():
            for prefix in prefixes:
                tables[name].setdefault(prefix, hops)
    return tables
