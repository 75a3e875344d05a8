"""A switch's routing settings, from the commands that its FRR is given at boot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from twin.fabric.parts.routing import EVPN, IPV4, IPV6, Bgp, Neighbor
from twin.fabric.source import Cause, Skipped, Source
from twin.sonic.config import Entry
from twin.sonic.frr import Interpreted
from twin.sonic.routing.owner import Boot
from twin.sonic.routing.tables import judge_tables, settle


def _row_sources(boot: Boot, row: Entry, neighbor: Neighbor) -> Neighbor:
    """The neighbour, with the places where what it lacks would go."""
    places = {"local": row.at("local_addr"), "admin_up": row.at("admin_status")}
    places |= neighbor.sources
    if places["remote_as"] == neighbor.source:
        places["remote_as"] = row.at("asn" if "asn" in row.row else "peer_type")
    places.setdefault("password", row.at("auth_password"))
    for family in IPV4, IPV6, EVPN:
        if boot.daemon == "bgpcfgd":
            places[family] = row.at()
        elif not places.get(family, Source()).table.endswith("_AF"):
            places[family] = Source("BGP_NEIGHBOR_AF", f"{row.key}|{family}", "admin_status")
    return replace(neighbor, sources=places)


def _places(boot: Boot, vrf: str) -> dict[str, Source]:
    if boot.files:
        return {}
    if boot.daemon == "bgpcfgd":
        # bgpcfgd has no table for these, so the choice of daemon is what to change.
        flag = boot.config.metadata.at("frr_mgmt_framework_config")
        return dict.fromkeys(("advertises_vnis", "exports_to_evpn", "redistribute"), flag)
    key = vrf or "default"
    return {
        "router_id": Source("BGP_GLOBALS", key, "router_id"),
        "multipath_relax": Source("BGP_GLOBALS", key, "load_balance_mp_relax"),
        "maximum_paths": Source("BGP_GLOBALS_AF", f"{key}|{IPV4}", "max_ebgp_paths"),
        "advertises_vnis": Source("BGP_GLOBALS_AF", f"{key}|{EVPN}", "advertise-all-vni"),
        "exports_to_evpn": Source("BGP_GLOBALS_AF", f"{key}|{EVPN}", "advertise-ipv4-unicast"),
        "redistribute": Source("ROUTE_REDISTRIBUTE", f"{key}|connected|bgp|ipv4"),
        "networks": Source("BGP_GLOBALS_AF_NETWORK"),
    }


def _instance(boot: Boot, vrf: str, bgp: Bgp) -> Bgp:
    neighbors = []
    for neighbor in bgp.neighbors:
        row = boot.script.neighbor_rows.get(neighbor.source)
        neighbors.append(_row_sources(boot, row, neighbor) if row else neighbor)
    if not boot.runs_bfd and (first := next((n for n in neighbors if n.bfd), None)):
        message = "BFD does not run, because SONiC starts bfdd only beside frrcfgd."
        fix = 'Set DEVICE_METADATA\'s frr_mgmt_framework_config to "true".'
        boot.script.ignore(first.source, message, fix)
        neighbors = [replace(neighbor, bfd=None) for neighbor in neighbors]
    return replace(bgp, neighbors=tuple(neighbors), sources=_places(boot, vrf) | dict(bgp.sources))


def _unfiltered(bgp: Bgp) -> Iterator[Skipped]:
    """eBGP families that carry no routes on community SONiC, and may on other builds."""
    what = "eBGP with no route map under frrcfgd, on what may be a vendor's build"
    fix = (
        "Community SONiC carries eBGP routes only in a direction that has a route map. Give this "
        "row a route_map_in and a route_map_out, even ones that permit everything."
    )
    for neighbor in (n for n in bgp.neighbors if n.remote_as not in (bgp.asn, "internal")):
        for name, family in neighbor.families.items():
            if name != IPV6 and not (family.inbound and family.outbound):
                row = neighbor.source_of(name)._replace(field="")
                yield Skipped(row, "unsupported", what, fix, "routing")


def _absent(boot: Boot, bgp: dict[str, Bgp]) -> Cause | None:
    absent = boot.script.absent
    if boot.missing:
        return None
    if not boot.files:
        return absent
    if absent and boot.config.tables.get("BGP_NEIGHBOR"):
        message = f"BGP_NEIGHBOR has no effect, because {absent.reason}."
        boot.script.ignore(
            absent.source, message, "Add that, or keep every neighbour in FRR's files."
        )
    name = boot.files[-1].name
    return None if bgp else Cause(Source(name), f"{name} has no `router bgp`", "Add it.")


def resolve_routing(boot: Boot) -> Interpreted:
    script = boot.script
    counts = judge_tables(script, boot.daemon, boot.reads_tables)
    routing, refused, of_lines = boot.interpreted()
    bgp = {vrf: _instance(boot, vrf, each) for vrf, each in routing.bgp.items()}
    assumptions = [*routing.assumptions, *script.assumptions, *script.release.assumptions]
    if boot.owner == "frrcfgd" and not script.release.is_community:
        script.skipped += (doubt for each in bgp.values() for doubt in _unfiltered(each))
    source = Source("BGP_NEIGHBOR")
    if boot.files:
        source = routing.source if routing.source.is_line else Source(boot.files[-1].name)
    routing = replace(
        routing,
        bgp=bgp,
        owner=boot.owner,
        source=source,
        absent=_absent(boot, bgp),
        left_out=script.left_out,
        assumptions=tuple(dict.fromkeys(assumptions)),
    )
    skipped = tuple(dict.fromkeys((*script.skipped, *script.release.doubts, *refused)))
    lacking = {each.source for each in skipped if not each.understood}
    return Interpreted(routing, skipped, settle(counts, lacking, boot.daemon).plus(of_lines))
