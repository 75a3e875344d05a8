"""A switch's FIB, which holds all its VRFs, and how packets are forwarded by it."""

from __future__ import annotations

import zlib
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from ipaddress import IPv4Network
from typing import NamedTuple

from twin.fabric.model import Endpoint, Fabric


class Hop(NamedTuple):
    """A next hop: one port, or the live members of a port channel. No ports: the switch's CPU."""

    ports: tuple[str, ...]
    mtu: int = 65535
    vlan: int = 0
    """Packets from this VLAN are bridged, not routed."""
    routable: bool = True
    """False for a host that only its own VLAN can reach."""
    vtep: int = 0
    """With `vni`, the address at the far end of the tunnel that the packet leaves in."""
    vni: int = 0


Prefix = tuple[int, int]
"""A network's address, plus its VRF's `offset`, and its length."""
Fib = dict[Prefix, tuple[Hop, ...]]
"""A switch's routes. An empty entry drops."""
ADDRESSES = 1 << 32


def offset(vrf: str) -> int:
    """Each VRF has an address space of its own, above the default VRF's."""
    return (zlib.crc32(vrf.encode()) + 1) * ADDRESSES if vrf else 0


def prefix_of(network: IPv4Network, vrf: str = "") -> Prefix:
    return offset(vrf) + int(network.network_address), network.prefixlen


def network_of(prefix: Prefix) -> IPv4Network:
    return IPv4Network((prefix[0] % ADDRESSES, prefix[1]))


def covers(whole: Prefix, part: Prefix) -> bool:
    return whole[1] <= part[1] and not (whole[0] ^ part[0]) >> (32 - whole[1])


@lru_cache(maxsize=1 << 12)
def _holding(address: int) -> tuple[Prefix, ...]:
    """Every prefix that holds the address, longest first."""
    return tuple([(address >> spare << spare, 32 - spare) for spare in range(33)])


def matching(prefixes: Container[Prefix], address: int, shortest: int = 0) -> Prefix | None:
    """The longest of these prefixes that holds the address."""
    found = next(filter(prefixes.__contains__, _holding(address)), None)
    return found if found and found[1] >= shortest else None


def longest_match(table: Fib, address: int, shortest: int = 0) -> tuple[Hop, ...]:
    prefix = matching(table, address, shortest)
    return () if prefix is None else table[prefix]


class ForwardingState(NamedTuple):
    """A packet at a node: the VRF that routes it, and the tunnel that it is in, if any."""

    node: str
    vrf: str = ""
    vtep: int = 0
    vni: int = 0


def arriving(fabric: Fabric, end: Endpoint, hop: Hop | None = None) -> ForwardingState:
    """Where a packet is once it has left by this port, on this hop."""
    node, port = fabric.peer(end)
    if (switch := fabric.switches.get(node)) is None:
        return ForwardingState(node)
    vrf = switch.interfaces.vrf_at.get(port, "")
    if hop is None or not hop.vni:
        return ForwardingState(node, vrf)
    if int(switch.overlay.address or 0) == hop.vtep and (inner := switch.overlay.vrf_of(hop.vni)):
        return ForwardingState(node, inner)
    return ForwardingState(node, vrf, hop.vtep, hop.vni)


def choices(tables: Mapping[str, Fib], state: ForwardingState, address: int) -> tuple[Hop, ...]:
    """The next hops of a packet for this address."""
    table = tables.get(state.node, {})
    if not state.vni:
        return longest_match(table, offset(state.vrf) + address)
    outer = longest_match(table, offset(state.vrf) + state.vtep)
    return tuple(h._replace(vtep=state.vtep, vni=state.vni) for h in outer if h.ports and not h.vni)


def trace_states(
    fabric: Fabric, tables: Mapping[str, Fib], starts: Iterable[ForwardingState], address: int
) -> Iterator[tuple[ForwardingState, tuple[Hop, ...]]]:
    """Each state that packets for an address can reach, once, with its next hops."""
    waiting = list(starts)
    seen = set(waiting)
    while waiting:
        state = waiting.pop()
        hops = choices(tables, state, address)
        yield state, hops
        if new := next_states(fabric, state.node, hops) - seen:
            seen |= new
            waiting += sorted(new)


def next_states(fabric: Fabric, node: str, hops: tuple[Hop, ...]) -> frozenset[ForwardingState]:
    """Where these next hops lead. Many destinations share them, so the answer is kept."""
    known = fabric.cached(_next_states_cache)
    # Hashing many hops is slow. The key by value keeps the tuple alive, and so its id unique.
    onward = known.get((node, id(hops)))
    if onward is None and (onward := known.get((node, hops))) is None:
        ends = ((Endpoint(node, port), hop) for hop in hops for port in hop.ports)
        onward = frozenset(arriving(fabric, *end) for end in ends)
        known[node, hops] = known[node, id(hops)] = onward
    return onward


def _next_states_cache(_: Fabric) -> dict[tuple[str, Hashable], frozenset[ForwardingState]]:
    return {}
