"""VRFs, EVPN and VXLAN: whether routes get across, and whether RoCE keeps its class in a tunnel."""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit.port_finding import PortFinding, port_finding, switch_finding
from twin.audit.roce_path import piped
from twin.audit.rules.attachments import mismatches
from twin.audit.rules.tenants import binding
from twin.fabric.host import Nic
from twin.fabric.model import Fabric
from twin.fabric.parts.routing import EVPN
from twin.fabric.source import Source
from twin.fabric.tenants import may_talk
from twin.routing.delivery import deliveries, home_of, ingress_points
from twin.routing.evpn import exports
from twin.routing.fib import ForwardingState, choices, longest_match, matching
from twin.routing.peering import peerings
from twin.routing.routes import converged, routes


def is_tunnelled(fabric: Fabric, ingress: ForwardingState, home: ForwardingState) -> bool:
    """Whether a missing route between the two is a matter of VRFs or EVPN, and reported here."""
    overlays = (fabric.switches[state.node].overlay for state in (ingress, home))
    tunnels = any(overlay.vnis or overlay.rejected for overlay in overlays)
    return bool(ingress.vrf or home.vrf) and (tunnels or ingress.vrf != home.vrf)


def _why_no_route(
    fabric: Fabric, sender: str, ingress: ForwardingState, nic: Nic, home: ForwardingState
) -> PortFinding:
    near, far = fabric.switches[ingress.node], fabric.switches[home.node]
    vnis = near.overlay.vnis.get(ingress.vrf), far.overlay.vnis.get(home.vrf)
    effect = f"so {sender} has no route to {nic.address.network}."
    if ingress.vrf != home.vrf and (None in vnis or vnis[0] != vnis[1]):
        names = ingress.vrf or "the default VRF", home.vrf or "the default VRF"
        message = f"{sender} is in {names[0]} and {nic.name} in {names[1]}, {effect}"
        fix = "Put them in one VRF, or declare them as different `tenants` in twin.yml."
        # Blame the NIC that shares a VRF with another tenant, as it is more likely to be wrong.
        others = (name for name in fabric.nics if not may_talk(fabric, name, sender))
        misplaced = fabric.nics[sender] if ingress in ingress_points(fabric, others) else nic
        return switch_finding("no-route", *binding(fabric, misplaced), message, fix)
    if None in vnis or vnis[0] != vnis[1]:
        own, other = (
            (ingress, home) if vnis[0] is None or ingress.node < home.node else (home, ingress)
        )
        mine, theirs = (fabric.switches[s.node].overlay.vnis.get(s.vrf) for s in (own, other))
        message = f"vni is {mine or 'not set'} here, and {theirs or 'not set'} on {other.node}."
        return switch_finding(
            "evpn",
            own.node,
            Source(near.interfaces.places.vrf, own.vrf),
            message,
            "Give both the same vni.",
        )
    rib, bgp = converged(fabric), far.routing.bgp[home.vrf]
    if not exports(far, home.vrf):
        message = f"IPv4 routes are not advertised into EVPN, so {home.vrf}'s stay here."
        fix = 'Set advertise-ipv4-unicast to "true", or in FRR, `advertise ipv4 unicast`.'
        return switch_finding("evpn", home.node, bgp.source_of("exports_to_evpn"), message, fix)
    if not matching(set(rib.announced((home.node, home.vrf))), int(nic.address.ip)):
        message = f"{home.vrf} does not announce {nic.address.network}."
        fix = "Redistribute its connected routes."
        return switch_finding("evpn", home.node, bgp.source_of("redistribute"), message, fix)
    if not longest_match(rib.tables[ingress.node], int(far.overlay.address or 0)):
        message = f"Some switches have no route to src_ip, {far.overlay.address}."
        fix = "Announce it in the default VRF."
        return switch_finding("evpn", home.node, far.overlay.source, message, fix)
    message = f"No chain of sessions with the {EVPN} family carries this switch's routes to all."
    fix = "Turn the family on at both ends of each session, on the spines too."
    neighbors = far.routing.bgp[""].neighbors
    source = neighbors[0].source_of(EVPN) if neighbors else far.routing.source
    return switch_finding("evpn", home.node, source, message, fix)


def _routes(fabric: Fabric) -> Iterator[PortFinding]:
    for nic, *_, senders, _ in fabric.cached(deliveries):
        home = home_of(fabric, nic)
        for ingress, sender in senders.items():
            incomplete = any(
                fabric.switches[state.node].overlay.rejected for state in (ingress, home)
            )
            if ingress == home or incomplete or not is_tunnelled(fabric, ingress, home):
                continue
            if choices(routes(fabric), ingress, int(nic.address.ip)):
                continue
            # A host that its own switch does not reach is reported with its port.
            if not (mismatches(fabric, nic) or mismatches(fabric, fabric.nics[sender])):
                yield _why_no_route(fabric, sender, ingress, nic, home)
                break


def _addresses(fabric: Fabric) -> Iterator[PortFinding]:
    owners: dict[object, str] = {}
    for switch in (switch for switch in fabric.switches.values() if switch.overlay.vnis):
        if (other := owners.setdefault(switch.overlay.address, switch.name)) != switch.name:
            message = f"src_ip is {other}'s too, so tunnels to either may end at the other."
            source, fix = switch.overlay.source, "Give each switch its own src_ip."
            yield switch_finding("evpn", switch.name, source, message, fix)


def _sessions(fabric: Fabric) -> Iterator[PortFinding]:
    for near, far in fabric.cached(peerings):
        one_sided = EVPN in far.neighbor.families and EVPN not in near.neighbor.families
        if one_sided and not near.speaker[1]:
            message = f"The session with {far.speaker[0]} has the {EVPN} family only at that end."
            source = near.neighbor.source_of(EVPN)
            yield switch_finding(
                "evpn", near.speaker[0], source, message, "Activate the family at this end too."
            )


def _classes(fabric: Fabric) -> Iterator[PortFinding]:
    for end, at in piped(fabric):
        source = fabric.switches[end.node].overlay.source
        mode = f"qos-mode is pipe, so every tunnelled packet has DSCP {at.dscp}"
        fix = "Set qos-mode to uniform."
        if at.lossless:
            message = f"{mode}: best effort and CNPs share RoCE's lossless class."
            yield port_finding("tunnel-dscp", end, source, message, fix, "warning")
        else:
            message = f"{mode}, which is lossy at the next switch."
            yield port_finding("tunnel-dscp", end, source, message, fix)


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    switches = fabric.switches.values()
    for switch in switches:
        yield from (switch_finding("evpn", switch.name, *row) for row in switch.overlay.rejected)
    explained = any(switch.stalled for switch in switches) or any(_addresses(fabric))
    if any(switch.interfaces.vrf_at for switch in switches) and not explained:
        yield from _routes(fabric)
    if any(switch.overlay.vnis for switch in switches):
        yield from _addresses(fabric)
        yield from _sessions(fabric)
        yield from _classes(fabric)
