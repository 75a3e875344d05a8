"""Which end of a link between switches is at fault, where the two ends disagree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv4Interface

from twin.audit.patches import field_at, setting
from twin.audit.port_finding import PortFinding, port_finding
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.source import JsonPatch, Source
from twin.routing.adjacency import Adjacency, adjacencies
from twin.routing.peering import Side, Speaker, paired

_ADMIN = "admin_status"


def channel_down(fabric: Fabric, link: Link) -> Iterator[PortFinding]:
    """Why the port channel that a link is in stays down."""
    own = {end: fabric.switches[end.node].interfaces for end in link.ends}
    channels = {end: i.channels.get(i.bundle[end.port]) for end, i in own.items()}
    for end, channel in channels.items():
        if channel is None:
            continue
        far = link.other(end)
        patch: JsonPatch = ()
        links = (fabric.link_at.get(Endpoint(end.node, port)) for port in channel.members)
        up = sum(fabric.comes_up(k) for k in links if k and far.node in (k.a.node, k.b.node))
        switch, effect = fabric.switches[end.node], f"{channel.name} to {far.node} stays down."
        if channels[far] is None:
            message = f"{far} is in no port channel and speaks no LACP, so {effect}"
            fix = f"Put {far} in a port channel, or take {end.port} out of this one."
        elif not channel.admin_up:
            message, fix = f"admin_status is not up, so {effect}", "Set admin_status to up."
            patch = setting(switch, channel.source, admin_status="up")
        elif up < channel.min_links:
            message = (
                f"min_links is {channel.min_links}, above the {up} that can come up, so {effect}"
            )
            fix = f"Bring up more members, or set min_links to {up}."
        else:
            continue
        yield port_finding("link-unrouted", end, channel.source, message, fix, patch=patch)


def _expects(side: Adjacency) -> IPv4Interface | None:
    """The address at which this end looks for a neighbour in its own subnet, if just one."""
    bgp = side.switch.routing.bgp.get(side.interface.vrf)
    peers = [n.peer for n in (bgp.neighbors if bgp else ()) if isinstance(n.peer, IPv4Address)]
    found = [
        IPv4Interface((peer, own.network.prefixlen))
        for own in side.interface.addresses
        for peer in peers
        if peer in own.network and peer != own.ip
    ]
    return found[0] if len(found) == 1 else None


def misaddressed(link: Link, sides: list[Adjacency]) -> PortFinding | None:
    """The end whose address is wrong, where the two share no subnet and one expects a neighbour."""
    if len(sides) != 2:
        return None
    near, far = sorted(sides, key=lambda side: _expects(side) is not None)
    mine, theirs, wanted = near.interface.addresses, far.interface.addresses, _expects(far)
    if not wanted or any(a.ip in b.network for a in mine for b in theirs):
        return None
    name, peer = near.interface.name, far.switch.name
    has = mine[0] if mine else "no IPv4 address"
    message = (
        f"There is no BGP session with {peer}: {name} has {has}, "
        f"but {peer} expects its neighbour at {wanted}."
    )
    fix = f"Give {name} the address {wanted}."
    if _expects(near):
        fix = f"Check that the cable is meant to go to {peer}, or give both ends one subnet."
    source = near.interface.source_of(mine[0]) if mine else near.interface.source
    end = next(end for end in link.ends if end.node == near.switch.name)
    return port_finding("bgp-session", end, source, message, fix)


def _expected_as(fabric: Fabric) -> dict[Speaker, dict[str, object]]:
    """For each BGP speaker, the AS that each neighbouring switch takes it to have."""
    found: dict[Speaker, dict[str, object]] = {}
    for side, _ in paired(fabric.cached(adjacencies)):
        speaker = side.link.peer.name, side.link.peer_interface.vrf
        found.setdefault(speaker, {})[side.link.switch.name] = side.neighbor.remote_as
    return found


def wrong_as(fabric: Fabric, link: Link, side: Adjacency) -> PortFinding | None:
    """A finding on this end's own AS, if several neighbours all expect another."""
    name, bgp = side.switch.name, side.switch.routing.bgp.get(side.interface.vrf)
    expected = fabric.cached(_expected_as).get((name, side.interface.vrf), {})
    if not bgp or len(expected) < 2 or len(numbers := set(expected.values())) > 1:
        return None
    if not isinstance(asn := numbers.pop(), int) or asn == bgp.asn:
        return None
    message = (
        f"Its AS is {bgp.asn}, but all {len(expected)} of its neighbours expect {asn}, so none of "
        "their BGP sessions comes up."
    )
    end = next(end for end in link.ends if end.node == name)
    source = bgp.source_of("asn")
    patch = field_at(side.switch, source, asn)
    return port_finding("bgp-session", end, source, message, f"Make its AS {asn}.", patch=patch)


def session_patch(link: Adjacency, own: Iterable[Side], source: Source) -> JsonPatch:
    """The patch for a neighbour that is shut down, or that expects another AS than its peer's."""
    theirs = link.peer.routing.bgp.get(link.peer_interface.vrf)
    for neighbor in (side.neighbor for side in own):
        if not neighbor.admin_up and source == neighbor.source_of("admin_up"):
            return setting(link.switch, source, admin_status="up") if source.field == _ADMIN else ()
        wrong = theirs and neighbor.remote_as not in (theirs.asn, "internal", "external", "auto")
        if theirs and wrong and source == neighbor.source_of("remote_as"):
            return setting(link.switch, source, asn=theirs.asn)
    return ()


def _passwords(fabric: Fabric) -> Counter[object]:
    routers = (bgp for switch in fabric.switches.values() for bgp in switch.routing.bgp.values())
    return Counter(neighbor.password for bgp in routers for neighbor in bgp.neighbors)


def has_usual_password(fabric: Fabric, near: Side, far: Side) -> bool:
    """Whether, of two ends whose passwords differ, the far one is to be named."""
    counts = fabric.cached(_passwords)
    mine, theirs = ((counts[side.neighbor.password], side.speaker) for side in (near, far))
    return near.neighbor.password != far.neighbor.password and mine > theirs
