"""Links between switches that carry no routes."""

from __future__ import annotations

from collections.abc import Iterator, Set

from twin.audit.port_finding import PortFinding, port_finding
from twin.audit.rules.attachments import unjoined_interfaces
from twin.audit.rules.carrier import link_down
from twin.audit.rules.duplicates import at_both_ends
from twin.audit.rules.link_ends import (
    channel_down,
    has_usual_password,
    misaddressed,
    session_patch,
    wrong_as,
)
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.parts.routing import IPV4
from twin.fabric.source import Source
from twin.routing.adjacency import Adjacency, adjacencies
from twin.routing.peering import Peering, Refusal, Side, paired, refusal

_Ends = list[tuple[Side, Side | None]]


def _unconfigured(link: Adjacency, expected: list[Side]) -> Refusal:
    """Why this end has no neighbour where the far end has those that are `expected`."""
    routing, interface, peer = link.switch.routing, link.interface, link.peer.name
    if routing.absent:
        return Refusal(*routing.absent)
    names = (*(address.ip for address in link.peer_interface.every_address), interface.name)
    if cause := next(filter(None, map(routing.left_out.get, names)), None):
        return Refusal(*cause)
    source = (
        routing.source if routing.source.is_line else routing.source._replace(key=interface.name)
    )
    if interface.vrf not in routing.bgp:
        where = f" in {interface.vrf}" * bool(interface.vrf)
        return Refusal(source, f"BGP is not configured{where}", "Add BGP, or static routes.")
    if wanted := next((side.own for side in expected if side.own), None):
        return Refusal(source, f"no neighbour is {wanted}", f"Add it, for {interface.name}.")
    reason = f"no neighbour is {interface.name}, or {peer}'s address in its subnet"
    return Refusal(source, reason, "Add one, and give both ends addresses in one subnet.")


def _no_ipv4(session: Peering) -> Refusal | None:
    near = session.near.neighbor
    if IPV4 not in near.families:
        reason = "the IPv4 family is not turned on for the neighbour"
        return Refusal(near.source_of(IPV4), reason, "Activate IPv4 unicast for the neighbour.")
    if IPV4 in session.far.neighbor.families and not near.extended_next_hop:
        reason = "it runs over IPv6, and the link has no IPv4 subnet for next hops"
        return Refusal(
            near.source, reason, "Turn on the extended next hop capability at both ends."
        )
    return None


def _refusals(
    fabric: Fabric, link: Adjacency, own: _Ends, theirs: _Ends
) -> Iterator[tuple[str, Refusal]]:
    """Each problem at this end of the link, with its effect."""
    down = f"There is no BGP session with {link.peer.name}"
    # Where IPv6 runs beside IPv4, only the sessions that are meant for IPv4 routes matter.
    both = [side for side, _ in (*own, *theirs)]
    meant = [side for side in both if IPV4 in side.neighbor.families] or both
    kinds = {side.over_ipv4 for side in meant}
    own, theirs = ([e for e in ends if e[0].over_ipv4 in kinds] for ends in (own, theirs))
    if not own or (theirs and all(far is None for _, far in theirs)):
        yield down, _unconfigured(link, [side for side, _ in theirs])
    for near, far in own:
        if found := refusal(near, far):
            if not (far and refusal(far, near) and has_usual_password(fabric, near, far)):
                yield down, found
        elif far and not refusal(far, near) and (found := _no_ipv4(Peering(near, far))):
            if IPV4 in link.switch.routing.families:
                yield f"The session with {link.peer.name} carries no IPv4 routes", found
            else:
                reason, fix = "RoCE over IPv6 is not modelled", "Activate the IPv4 family."
                if near.over_ipv4:
                    reason = "the IPv4 family is not turned on for any neighbour"
                source = near.bgp.neighbors[0].source_of(IPV4)
                yield "BGP here carries no IPv4 routes", Refusal(source, reason, fix)


def _unused(
    fabric: Fabric, link: Link, sides: list[tuple[Adjacency, _Ends]]
) -> Iterator[PortFinding]:
    """Why no route crosses a link between switches that is up."""
    if repeated := [found for side, _ in sides for found in at_both_ends(side)]:
        yield from repeated
        return
    ends = (end for _, own in sides for end in own)
    pairs = (Peering(near, far) for near, far in ends if far)
    if any(p.carries(IPV4) and not refusal(*p) and not refusal(p.far, p.near) for p in pairs):
        return
    adjacent = [side for side, _ in sides]
    wrong = [misaddressed(link, adjacent), *(wrong_as(fabric, link, side) for side in adjacent)]
    if any(wrong):
        yield from filter(None, wrong)
        return
    for side, own in sides:
        theirs = [e for far, ends in sides if far.interface is side.peer_interface for e in ends]
        end = next(e for e in link.ends if e.node == side.switch.name)
        for effect, (source, reason, fix) in _refusals(fabric, side, own, theirs):
            patch = session_patch(side, (near for near, _ in own), source)
            yield port_finding("bgp-session", end, source, f"{effect}: {reason}.", fix, patch=patch)
    if sides:
        return
    if found := list(unjoined_interfaces(fabric, link)) or list(channel_down(fabric, link)):
        yield from found
        return
    bare = [e for e in link.ends if not fabric.switches[e.node].interfaces.routed_on(e.port)]
    for end in bare or link.ends:
        interfaces = fabric.switches[end.node].interfaces
        channel = interfaces.channels.get(interfaces.bundle[end.port])
        source = channel.source if channel else Source(interfaces.places.port_address, end.port)
        message = f"No routed interface is up on both ends of the link to {link.other(end).node}."
        fix = "Give both ends an address, and the same port channel or VLAN settings."
        yield port_finding("link-unrouted", end, source, message, fix)


def sessions_down(fabric: Fabric, used: Set[Endpoint] = frozenset()) -> Iterator[PortFinding]:
    """Why links between switches have no BGP session, leaving out those with an end in `used`."""
    idle = {link for link in fabric.fabric_links if used.isdisjoint(link.ends)}
    over: dict[Link, list[Adjacency]] = {link: [] for link in idle}
    for side in fabric.cached(adjacencies) if idle else ():
        for port in side.hop.ports:
            over.get(fabric.link_at[Endpoint(side.switch.name, port)], []).append(side)
    for link in fabric.fabric_links:
        if not fabric.comes_up(link):
            yield from link_down(fabric, link)
        elif link in idle:
            ends = list(paired(over[link]))
            sides = [(side, [e for e in ends if e[0].link is side]) for side in over[link]]
            yield from _unused(fabric, link, sides)
