"""VXLAN tunnels and the VNIs of VRFs, from their tables."""

from __future__ import annotations

from collections.abc import Iterator

from twin.fabric.parts.interfaces import Interfaces, ipv4_prefix
from twin.fabric.parts.overlay import Overlay, RejectedEvpn
from twin.fabric.parts.routing import Routing
from twin.fabric.source import Skipped, Source
from twin.sonic.config import Config, Entry

_VNIS = 2**24 - 1


def _rejected_tunnel(
    config: Config, interfaces: Interfaces, routing: Routing, tunnel: Entry
) -> Iterator[RejectedEvpn]:
    if not config.has("VXLAN_TUNNEL", tunnel.key):
        message = "A VRF has a vni, but no source_vtep here names a VXLAN_TUNNEL."
        yield RejectedEvpn(
            Source("VXLAN_EVPN_NVO"), message, "Add the tunnel, and name it as source_vtep."
        )
        return
    own = (a.ip for i in interfaces.routed.values() if not i.vrf for a in i.addresses)
    if tunnel.text("src_ip") not in map(str, own):
        message = f"src_ip is {tunnel.text('src_ip')!r}, which is no address of the default VRF."
        yield RejectedEvpn(tunnel.at("src_ip"), message, "Use a loopback's address.")
    if "" not in routing.bgp or not routing.bgp[""].advertises_vnis:
        source = (
            routing.bgp[""].source_of("advertises_vnis") if "" in routing.bgp else routing.source
        )
        message = "advertise-all-vni is not set, so FRR takes no part in EVPN."
        fix = "Set advertise-all-vni in the default VRF's l2vpn evpn address family."
        if routing.owner == "bgpcfgd":
            source = config.metadata.at("frr_mgmt_framework_config")
            message = "bgpcfgd configures BGP here, and it never turns EVPN on."
            fix = 'Set frr_mgmt_framework_config to "true", or keep routing in FRR\'s own files.'
        yield RejectedEvpn(source, message, fix)


def resolve_overlay(config: Config, interfaces: Interfaces, routing: Routing) -> Overlay:
    wanted = {e.key: vni for e in config.rows("VRF") if (vni := e.number("vni", high=_VNIS))}
    if not wanted and not config.tables.get("VXLAN_TUNNEL"):
        return Overlay()
    tunnel = config.entry("VXLAN_TUNNEL", config.first("VXLAN_EVPN_NVO").text("source_vtep"))
    vlans = {
        e.number("vni", high=_VNIS): e.text("vlan")
        for e in config.rows("VXLAN_TUNNEL_MAP")
        if e.parts[0] == tunnel.key
    }
    source = ipv4_prefix(tunnel.where, tunnel.text("src_ip")) if tunnel.text("src_ip") else None
    rejected = list(_rejected_tunnel(config, interfaces, routing, tunnel)) if wanted else []
    vnis: dict[str, int] = {}
    for vrf, vni in () if rejected else wanted.items():
        routed = interfaces.routed.get(vlans.get(vni, ""))
        if vni in vnis.values():
            message = f"vni {vni} is another VRF's too."
            rejected.append(RejectedEvpn(Source("VRF", vrf), message, "Give each VRF its own."))
        elif vrf not in routing.bgp:
            message = f"{vrf} has no BGP instance, so it announces nothing."
            place = Source("BGP_GLOBALS", vrf) if routing.owner == "frrcfgd" else routing.source
            rejected.append(RejectedEvpn(place, message, f"Add a BGP instance for {vrf}."))
        elif routed and routed.vrf == vrf and routed.name in interfaces.vlans:
            vnis[vrf] = vni
        else:
            message = f"{vrf}'s vni, {vni}, is mapped to no VLAN that has an interface in {vrf}."
            fix = "Map it to a VLAN of its own, and bind that VLAN's interface to the VRF."
            rejected.append(RejectedEvpn(Source("VXLAN_TUNNEL_MAP", tunnel.key), message, fix))
    pipe = tunnel.choice("qos-mode", "uniform", "pipe") == "pipe"
    dscp = tunnel.number("dscp", high=63) if pipe else None
    address = source.ip if source else None
    return Overlay(
        tunnel.key, address, dscp, vnis, tuple(rejected), "qos-mode" in tunnel.row, tunnel.at()
    )


def skipped(config: Config, interfaces: Interfaces) -> Iterator[Skipped]:
    found = [
        (e.at(), "VXLAN over IPv6") for e in config.rows("VXLAN_TUNNEL") if ":" in e.text("src_ip")
    ]
    for entry in config.rows("VXLAN_TUNNEL_MAP"):
        if (vlan := interfaces.vlans.get(entry.text("vlan"))) and vlan.tagged:
            found.append((entry.at(), "a VLAN that VXLAN stretches between switches"))
    return (Skipped(source, "unsupported", name, affects="routing") for source, name in found)
