"""The allow-list of CONFIG_DB's routing tables: which daemon reads each field, and to what end."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from twin.fabric.parts.routing import SRV6, VPN
from twin.fabric.source import Counts, Source
from twin.sonic.config import Entry
from twin.sonic.routing import frrcfgd_fields as commands
from twin.sonic.routing.script import Script, given
from twin.sonic.routing.static_routes import HOP_FIELDS
from twin.sonic.routing.templates import fields_of


class Table(NamedTuple):
    """What one daemon makes of a table. Any field that is not here is unknown."""

    modelled: frozenset[str] = frozenset()
    harmless: Mapping[str, str] = {}
    """field -> why it changes no IPv4 route"""
    unsupported: Mapping[str, str] = {}
    """field -> the feature's name"""
    unread: frozenset[str] = frozenset()
    """Fields that YANG or the other daemon has, and that this one does not read."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _each(names: str, text: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), text)


_PACE = "it changes how soon BGP converges, and not on what"
_RESTART = "it matters only while BGP restarts"
_SHOWN = "it changes only what FRR logs or shows"
_LAYER_2 = "it concerns only VLANs that EVPN stretches, which are named themselves"

_NEIGHBOR = Table(
    fields_of(commands.NEIGHBOR) | _names("asn peer_type name peer_group_name"),
    _each("conn_retry min_adv_interval", _PACE)
    | _each("shutdown_message", _SHOWN)
    | _each("capability_dynamic bfd_check_ctrl_plane_failure", _RESTART),
    unread=_names("rrclient nhopself"),
)
_NEIGHBOR_AF = Table(
    fields_of(commands.NEIGHBOR_AF),
    {"soft_reconfiguration_in": "it only keeps a copy of the routes that were received"},
)
_BFD_PEER = Table(
    fields_of(commands.BFD_PEER),
    {"desired-minimum-echo-receive": "it matters only with echo-active, which is read"},
)
FRRCFGD = {
    "BGP_GLOBALS": Table(
        fields_of(commands.GLOBALS) | {"local_asn"},
        _each("log_nbr_state_changes default_show_hostname", _SHOWN)
        | _each("gr_restart_time gr_stale_routes_time gr_preserve_fw_state", _RESTART)
        | _each("max_med_time max_med_val max_delay establish_wait", _RESTART)
        | _each("read_quanta write_quanta coalesce_time route_map_process_delay", _PACE)
        | _each("default_subgroup_pkt_queue_max", _PACE),
        {"confed_peers": "a BGP confederation"}
        | _each("srv6_locator sid_vpn_per_vrf_export_explicit", SRV6),
    ),
    "BGP_GLOBALS_AF": Table(
        fields_of(commands.GLOBALS_AF),
        _each("flooding dad-enabled dad-max-moves dad-time dad-freeze", _LAYER_2)
        | {
            f"route_flap_dampen_{name}": "it matters only with route_flap_dampen, which is named"
            for name in ("half_life", "reuse_threshold", "suppress_threshold", "max_suppress")
        },
        _each("import-rts export-rts autort", "route targets of its own")
        | _each("rd_vpn_export rt_vpn_export rt_vpn_import rt_vpn_both", VPN)
        | _each("export_vpn import_vpn rmap_vpn_export rmap_vpn_import", VPN),
    ),
    "BGP_GLOBALS_AF_NETWORK": Table(fields_of(commands.NETWORK)),
    "BGP_GLOBALS_AF_AGGREGATE_ADDR": Table(fields_of(commands.AGGREGATE)),
    "BGP_GLOBALS_LISTEN_PREFIX": Table(fields_of(commands.LISTEN)),
    "BGP_NEIGHBOR": _NEIGHBOR,
    "BGP_PEER_GROUP": _NEIGHBOR,
    "BGP_NEIGHBOR_AF": _NEIGHBOR_AF,
    "BGP_PEER_GROUP_AF": _NEIGHBOR_AF,
    "ROUTE_REDISTRIBUTE": Table(fields_of(commands.REDISTRIBUTE)),
    "ROUTE_MAP_SET": Table(harmless={"name": "it repeats the key"}),
    "ROUTE_MAP": Table(
        fields_of(commands.ROUTE_MAP)
        | _names("route_operation match_prefix_set set_community_inline set_community_ref")
        | _names("set_asn set_repeat_asn set_asn_list"),
        _each("set_ipv6_next_hop_global set_ipv6_next_hop_prefer_global", "it is for IPv6 routes"),
        _each("set_ext_community_inline set_ext_community_ref", "setting extended communities"),
        _names("match_ipv6_prefix_set set_tag"),
    ),
    "PREFIX_SET": Table(_names("mode")),
    "PREFIX": Table(_names("action")),
    "COMMUNITY_SET": Table(_names("set_type match_action community_member action")),
    "EXTENDED_COMMUNITY_SET": Table(
        harmless=_each(
            "set_type match_action community_member action",
            "it matters only to a route map that uses it, which is named",
        )
    ),
    "AS_PATH_SET": Table(_names("as_path_set_member action")),
    "NEIGHBOR_SET": Table(harmless={"address": "no route map of frrcfgd's can use it"}),
    "NEXTHOP_SET": Table(harmless={"address": "no route map of frrcfgd's can use it"}),
    "TAG_SET": Table(harmless={"tag_value": "no route map of frrcfgd's can use it"}),
    "STATIC_ROUTE": Table(
        frozenset((*HOP_FIELDS, "tag")),
        unsupported={"track": "a static route that depends on an IP SLA"},
        unread=_names("advertise bfd"),
    ),
    "BFD_PEER_SINGLE_HOP": _BFD_PEER,
    "BFD_PEER_MULTI_HOP": _BFD_PEER,
}

_SESSION = _names("asn name local_addr keepalive holdtime admin_status rrclient nhopself")
BGPCFGD = {
    "BGP_NEIGHBOR": Table(_SESSION, unread=_NEIGHBOR.modelled.union(_NEIGHBOR.harmless) - _SESSION),
    "BGP_PEER_RANGE": Table(_names("name ip_range peer_asn src_address")),
    "BGP_MONITORS": Table(harmless=dict.fromkeys(_SESSION, "no route is taken from a monitor")),
    "BGP_SENTINELS": Table(_names("name ip_range src_address")),
    "BGP_BBR": Table(_names("status")),
    "BGP_DEVICE_GLOBAL": Table(
        _names("tsa_enabled wcmp_enabled idf_isolation_state asn peers"),
        {"chassis_tsa_supported": "it matters only in a chassis"},
    ),
    "BGP_AGGREGATE_ADDRESS": Table(
        _names("bbr-required summary-only as-set")
        | _names("aggregate-address-prefix-list contributing-address-prefix-list")
    ),
    "STATIC_ROUTE": Table(frozenset((*HOP_FIELDS, "advertise", "bfd")), unread=_names("tag track")),
}

_SRV6 = _each("SRV6_MY_LOCATORS SRV6_MY_SIDS SRV6_MY_SOURCE", SRV6)
# Whole tables that a daemon reads, and the model does not hold.
_UNSUPPORTED = {
    "bgpcfgd": _SRV6
    | {
        "BGP_ALLOWED_PREFIXES": "BGP_ALLOWED_PREFIXES, a filter on received routes",
        "BGP_INTERNAL_NEIGHBOR": "BGP sessions between the chips of one switch",
        "BGP_VOQ_CHASSIS_NEIGHBOR": "BGP sessions within a chassis",
        "PREFIX_LIST": "anchor or suppressed prefixes",
    },
    "frrcfgd": _SRV6
    | _each("BGP_GLOBALS_EVPN_RT BGP_GLOBALS_EVPN_VNI_RT", "route targets of its own")
    | {
        "BGP_GLOBALS_EVPN_VNI": "EVPN settings for one VNI",
        "BFD_PEER": "BFD sessions in the older BFD_PEER table",
        "IP_SLA": "IP SLA",
    }
    | _each("OSPFV2_ROUTER OSPFV2_INTERFACE OSPFV2_ROUTER_PASSIVE_INTERFACE", "OSPF")
    | _each("OSPFV2_ROUTER_AREA OSPFV2_ROUTER_AREA_NETWORK OSPFV2_ROUTER_AREA_VIRTUAL_LINK", "OSPF")
    | _each("OSPFV2_ROUTER_AREA_POLICY_ADDRESS_RANGE OSPFV2_ROUTER_DISTRIBUTE_ROUTE", "OSPF")
    | _each("PIM_GLOBALS PIM_INTERFACE IGMP_INTERFACE IGMP_INTERFACE_QUERY", "multicast routing"),
}
_READ = {"bgpcfgd": BGPCFGD, "frrcfgd": FRRCFGD}
ROUTING_TABLES = frozenset(BGPCFGD).union(FRRCFGD, *_UNSUPPORTED.values())
"""The tables that this package accounts for, field by field."""

# Values that ask for nothing, so that it is no loss if they are not read.
_OFF = frozenset({"", "0", "false", "None", "disabled", "unisolated"})
_SWITCHES = ("BGP_DEVICE_GLOBAL", "BGP_BBR")


def _asks(entry: Entry, name: str) -> bool:
    return not _OFF.issuperset(entry.items(name))


def _unread_table(script: Script, table: str, daemon: str) -> None:
    rows = script.config.rows(table)
    if table in _SWITCHES and not any(_asks(e, name) for e in rows for name in e.row):
        return
    if table in _READ[daemon] or table in _UNSUPPORTED[daemon]:
        message = f"{table} has no effect at boot, because FRR starts from its own files."
        fix = "Put these settings in FRR's files, or remove docker_routing_config_mode."
    else:
        other, flag = ("frrcfgd", "true") if daemon == "bgpcfgd" else ("bgpcfgd", "false")
        message = f"{table} has no effect: only {other} reads it, and this switch runs {daemon}."
        fix = f'Remove it, or set DEVICE_METADATA\'s frr_mgmt_framework_config to "{flag}".'
    script.ignore(Source(table), message, fix)


def _judge(script: Script, name: str, table: Table, daemon: str) -> Counts:
    modelled = harmless = 0
    unread: dict[str, Source] = {}
    for entry in script.config.rows(name):
        if table.modelled.issuperset(entry.row):
            # A row with no fields is one setting.
            modelled += len(entry.row) or 1
            continue
        for field in entry.row:
            if field in table.modelled:
                modelled += 1
                continue
            harmless += 1
            if field in table.unread:
                if _asks(entry, field):
                    unread.setdefault(field, entry.at(field))
            elif field in table.unsupported:
                if _asks(entry, field):
                    script.lacks(entry.at(field), table.unsupported[field])
            elif field not in table.harmless and given(entry, field):
                script.lacks(entry.at(field), f"{name}'s field {field}", "unknown")
    if unread:
        message = f"{daemon}, which this switch runs, does not read {name}'s {', '.join(unread)}."
        script.ignore(next(iter(unread.values())), message, "Remove what has no effect.")
    return Counts(modelled, harmless)


def judge_tables(script: Script, daemon: str, reads_tables: bool) -> Counts:
    """Name each table and field that is not modelled or harmless, and count the settings.

    Those that are named are still counted as one of these two: `settle` moves them.
    """
    counts = Counts()
    for name, rows in script.config.tables.items():
        if name not in ROUTING_TABLES or not rows:
            continue
        size = sum(len(row) or 1 for row in rows.values())
        if reads_tables and name in _READ[daemon]:
            counts = counts.plus(_judge(script, name, _READ[daemon][name], daemon))
        elif reads_tables and name in _UNSUPPORTED[daemon]:
            script.lacks(Source(name), _UNSUPPORTED[daemon][name])
            counts = counts.plus(Counts(not_understood=size))
        else:
            _unread_table(script, name, daemon)
            counts = counts.plus(Counts(harmless=size))
    return counts


def settle(counts: Counts, lacking: set[Source], daemon: str) -> Counts:
    """The counts, with the fields and rows that were not understood moved to that heading."""
    modelled, harmless, not_understood = counts
    for table, key, field in lacking:
        if key and table in _READ[daemon]:
            read = not field or field in _READ[daemon][table].modelled
            modelled, harmless = modelled - read, harmless - (not read)
            not_understood += 1
    return Counts(max(0, modelled), harmless, not_understood)
