"""VRFs, tunnels, hashing, redundant gateways, NAT, and switches that are not one plain chip."""

from __future__ import annotations

from twin.sonic.config import Entry
from twin.sonic.schema.scope import EVERYWHERE, NOWHERE, Context, Scope, in_key, named
from twin.sonic.schema.terms import (
    ANY_FIELD,
    MODELLED,
    ROW,
    Table,
    by_value,
    harmless,
    harmless_tables,
    modelled,
    unsupported,
    unsupported_tables,
)


def _with_nat(context: Context, _entry: Entry) -> Scope:
    enabled = context.config.first("NAT_GLOBAL").text("admin_mode") == "enabled"
    return EVERYWHERE if enabled else NOWHERE


def _hash_table_ports(context: Context, rule: Entry) -> Scope:
    table = context.config.entry("PBH_TABLE", rule.parts[0])
    return Scope(context.ports_in(table.items("interface_list")))


def _policed(context: Context, binding: Entry) -> Scope:
    """Enterprise SONiC ships a policy that limits ARP, DHCP and multicast on eth0."""
    policies = set(map(binding.text, binding.row))
    sections = (e for e in context.config.rows("POLICY_SECTIONS_TABLE") if e.parts[0] in policies)
    stock = binding.key == "CtrlPlane" and all(e.parts[-1] in _STOCK_CLASSES for e in sections)
    return NOWHERE if stock else named(context, binding)


_STOCK_CLASSES = {
    f"class-oob-{name}"
    for name in ("arp", "dhcp-client", "dhcp-server", "ip-multicast", "ipv6-multicast")
}
_OWN_HASH = "it only changes which of the equal paths a flow takes"
_ALGORITHM = by_value(
    {
        "CRC CRC_32LO CRC_32HI CRC_CCITT CRC_XOR": harmless(_OWN_HASH),
        "XOR": unsupported("an XOR hash"),
        "RANDOM": unsupported("a random hash"),
    }
)
_AS_USUAL = harmless("it says what its absence says")
_HASHES = ("ecmp_hash", "lag_hash")
_PACKETS = ("ipv6", "ipnip", "ipv6_rdma")

TABLES = {
    "VRF": Table(
        {
            f"{ROW} vni": MODELLED,
            "description": harmless("it is a label"),
            # orchagent makes no VRF from a row that has True or False with a capital.
            "fallback": by_value(
                {"false": _AS_USUAL, "true": unsupported("routes leaked between VRFs")}
            ),
            "v4 v6 enabled": by_value(
                {"true": _AS_USUAL, "false": unsupported("a VRF that is turned off")}
            ),
        },
        affects="routing",
    ),
    "VXLAN_TUNNEL": Table(
        {
            "src_ip qos-mode dscp": MODELLED,
            "dst_ip": unsupported("VXLAN without EVPN"),
            "ttl_mode": harmless("a fabric's paths are far shorter than a TTL", "uniform pipe"),
            "src_intf": harmless("src_ip holds the interface's address"),
            "primary_ip external_ip": unsupported("a VTEP with several addresses"),
        },
        affects="routing",
    ),
    "VXLAN_TUNNEL_MAP": Table({"vlan vni": MODELLED}, affects="routing"),
    "VXLAN_EVPN_NVO": Table({"source_vtep": MODELLED}, affects="routing"),
    "SWITCH_HASH": Table(
        {
            " ".join(f"{use} {use}_ipv4 {use}_ipv4_rdma" for use in _HASHES): MODELLED,
            " ".join(f"{use}_{packets}" for use in _HASHES for packets in _PACKETS): harmless(
                "it hashes only packets that are not RoCE over IPv4"
            ),
            "ecmp_hash_algorithm lag_hash_algorithm": _ALGORITHM,
        },
        keys="GLOBAL",
    ),
    "ECMP_LOADSHARE_TABLE_IPV4": Table(
        {
            "ipv4_src_ip ipv4_dst_ip ipv4_protocol ipv4_l4_src_port ipv4_l4_dst_port": unsupported(
                "an ECMP hash without part of the five-tuple", unless="true"
            )
        }
    ),
    **harmless_tables("it changes nothing for IPv4", {"ECMP_LOADSHARE_TABLE_IPV6": ANY_FIELD}),
    **harmless_tables(
        "it only says how ACLs are stored and counted", {"HARDWARE": "COUNTER_MODE LOOKUP_MODE"}
    ),
    **harmless_tables(
        "it only has the switch answer ARP for hosts that EVPN knows",
        {"SUPPRESS_VLAN_NEIGH": "suppress"},
    ),
    "SWITCH": Table(
        {
            "ecmp_hash_seed": MODELLED,
            "lag_hash_seed ecmp_hash_offset lag_hash_offset ordered_ecmp": harmless(_OWN_HASH),
            "fdb_aging_time": harmless("a host that is sending keeps its MAC address learned"),
            "fdb_unicast_miss_packet_action fdb_broadcast_miss_packet_action "
            "fdb_multicast_miss_packet_action": unsupported(
                "a limit on flooding", unless="forward"
            ),
            "vxlan_port": unsupported("VXLAN on another UDP port", unless="4789"),
            "vxlan_router_mac": harmless("only VNET's tunnels use it"),
        }
    ),
    "ARS_PROFILE": Table(
        {
            "ars_nhg_path_selector_mode default_ars_object": MODELLED,
            "ipv4_enable": modelled("true false"),
            "ipv6_enable": harmless("it changes nothing for IPv4"),
            "ars_lag_path_selector_mode": harmless("it picks among the same rows", "interface"),
            "algorithm max_flows sample_interval past_load_min_value past_load_max_value "
            "past_load_weight future_load_min_value future_load_max_value future_load_weight "
            "current_load_min_value current_load_max_value": harmless(
                "it tunes how the chip measures load, and the twin reads queues directly"
            ),
        }
    ),
    "ARS_OBJECT": Table(
        {
            f"{ROW} assign_mode flowlet_idle_time": MODELLED,
            "max_flows": harmless("the chip's flow table is taken to be large enough"),
            "primary_path_threshold alternative_path_cost alternative_path_bias": unsupported(
                "adaptive routing with alternative paths"
            ),
        }
    ),
    "ARS_INTERFACES": Table(
        {
            f"{ROW} ars_obj_name": MODELLED,
            "scaling_factor": harmless("it scales the load of a port to its speed"),
        },
        scope=in_key,
    ),
    **unsupported_tables("fine-grained ECMP", "FG_NHG FG_NHG_MEMBER FG_NHG_PREFIX", "routing"),
    **unsupported_tables("policy-based hashing", "PBH_RULE", "routing", _hash_table_ports),
    **harmless_tables(
        "it does nothing without a PBH_RULE",
        {
            "PBH_TABLE": "interface_list description",
            "PBH_HASH": "hash_field_list",
            "PBH_HASH_FIELD": "hash_field ip_mask sequence_id",
        },
    ),
    **unsupported_tables("VXLAN without EVPN", "VNET VNET_ROUTE VNET_ROUTE_TUNNEL", "routing"),
    **unsupported_tables("NVGRE", "NVGRE_TUNNEL NVGRE_TUNNEL_MAP", "routing"),
    **unsupported_tables("an IP-in-IP tunnel", "TUNNEL", "routing"),
    "SUBNET_DECAP": Table(
        {
            "status": unsupported("IP-in-IP decapsulation", unless="disable"),
            "src_ip src_ip_v6": harmless("it only qualifies status"),
        }
    ),
    **unsupported_tables(
        "MCLAG", "MCLAG_DOMAIN MCLAG_INTERFACE MCLAG_UNIQUE_IP MCLAG_GW_MAC MC_LAG", "routing"
    ),
    **unsupported_tables("dual-ToR MUX_CABLE", "MUX_CABLE PEER_SWITCH", "routing"),
    **harmless_tables(
        "it does nothing without MUX_CABLE",
        {
            "MUX_LINKMGR": "interval_v4 interval_v6 positive_signal_count negative_signal_count "
            "suspend_timer use_well_known_mac src_mac interval_pck_loss_count_update "
            "oscillation_enabled interval_sec log_verbosity kill_radv",
            "GRPCCLIENT": "type auth_level log_level client_crt client_key ca_crt "
            "grpc_ssl_credential",
        },
    ),
    **unsupported_tables("EVPN multihoming", "EVPN_ETHERNET_SEGMENT", "routing"),
    **harmless_tables(
        "it does nothing without an Ethernet segment",
        {"EVPN_MH_GLOBAL": "startup_delay mac_holdtime neigh_holdtime"},
    ),
    "SAG": Table(
        {
            "gateway_mac": harmless("it does nothing until a VLAN has an anycast gateway"),
            "gwip": unsupported("an anycast gateway"),
        },
        affects="routing",
        scope=in_key,
    ),
    **harmless_tables(
        "it does nothing until a VLAN has an anycast gateway", {"SAG_GLOBAL": "gwmac IPv4 IPv6"}
    ),
    **unsupported_tables("VRRP", "VRRP VRRP6 VRRP_TRACK VRRP6_TRACK", "routing", in_key),
    **unsupported_tables("link state tracking", "INTF_TRACKING"),
    **unsupported_tables(
        "a flow-based service policy", "POLICY_BINDING_TABLE", "routing", _policed
    ),
    **harmless_tables(
        "it does nothing until POLICY_BINDING_TABLE applies it",
        {"CLASSIFIER_TABLE POLICY_TABLE POLICY_SECTIONS_TABLE": ANY_FIELD},
    ),
    **harmless_tables("it concerns only multicast", {"CFG_L2MC_TABLE": ANY_FIELD}),
    **unsupported_tables(
        "NAT", "NAT_GLOBAL NAT_POOL NAT_BINDINGS STATIC_NAT STATIC_NAPT", "routing", _with_nat
    ),
    **unsupported_tables(
        "a chassis",
        "SYSTEM_PORT VOQ_INBAND_INTERFACE FABRIC_PORT FABRIC_MONITOR CHASSIS_MODULE",
        "routing",
    ),
    **unsupported_tables(
        "a SmartSwitch's DPUs",
        "DPU DPUS VDPU REMOTE_DPU MID_PLANE_BRIDGE DASH_ACL_GROUP DASH_ACL_IN DASH_ACL_OUT "
        "DASH_ACL_RULE DASH_APPLIANCE DASH_ENI DASH_HA_GLOBAL_CONFIG DASH_QOS DASH_ROUTE_TABLE "
        "DASH_ROUTING_TYPE DASH_VNET DASH_VNET_MAPPING_TABLE",
        "routing",
    ),
}
