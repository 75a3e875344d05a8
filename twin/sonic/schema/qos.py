"""QoS maps, schedulers, WRED, buffers, the PFC watchdog, policers and mirroring."""

from __future__ import annotations

from twin.sonic.config import REFERENCES, Entry
from twin.sonic.schema.scope import NOWHERE, Context, Scope, bindings, in_key, joined, named
from twin.sonic.schema.terms import (
    ANY_FIELD,
    BOOLEAN,
    MODELLED,
    Table,
    harmless,
    harmless_tables,
    modelled,
    unsupported,
    unsupported_tables,
)

_MAPS = [table for table in REFERENCES["PORT_QOS_MAP"].values() if table != "SCHEDULER"]
_COLOURED = "yellow_drop_probability red_drop_probability"

# These follow from `Config.qos` alone, so switches with the same QoS share one survey of them.
QOS = {
    **dict.fromkeys((*_MAPS, "CABLE_LENGTH"), Table({ANY_FIELD: MODELLED})),
    "PORT_QOS_MAP": Table(
        {
            " ".join(REFERENCES["PORT_QOS_MAP"]): MODELLED,
            "pfc_enable pfcwd_sw_enable": MODELLED,
            "dscp_to_fc_map exp_to_fc_map": unsupported("class-based forwarding"),
            "tc_to_dot1p_map": unsupported("rewriting of the VLAN priority"),
            "mpls_tc_to_tc_map": harmless("it classifies only MPLS packets"),
        },
        scope=in_key,
    ),
    "QUEUE": Table({"scheduler wred_profile": MODELLED}, scope=bindings),
    "SCHEDULER": Table(
        {
            "type weight": MODELLED,
            "pir": unsupported("a shaper (SCHEDULER pir)", unless="0", own_queue=True),
            "cir": unsupported("a guaranteed rate (SCHEDULER cir)", unless="0"),
            "priority": unsupported("a scheduler's own priority"),
            "cbs pbs": harmless("it only qualifies cir and pir"),
            "meter_type": harmless("it only qualifies cir and pir", "bytes packets"),
        },
        scope=bindings,
    ),
    "WRED_PROFILE": Table(
        {
            "ecn green_min_threshold green_max_threshold green_drop_probability": MODELLED,
            "yellow_min_threshold yellow_max_threshold": MODELLED,
            "red_min_threshold red_max_threshold": MODELLED,
            "wred_yellow_enable wred_red_enable": MODELLED,
            "wred_green_enable": modelled(BOOLEAN),
            _COLOURED: harmless("packets are green unless a policer colours them"),
        },
        scope=bindings,
    ),
    "BUFFER_POOL": Table(
        {"type size xoff percentage": MODELLED, "mode": modelled("static dynamic")}, scope=bindings
    ),
    "BUFFER_PROFILE": Table(
        {
            "pool size static_th dynamic_th xon xon_offset xoff": MODELLED,
            "headroom_type": modelled("static dynamic"),
            "packet_discard_action": unsupported("packet trimming", unless="drop", own_queue=True),
        },
        scope=bindings,
    ),
    **dict.fromkeys(("BUFFER_PG", "BUFFER_QUEUE"), Table({"profile": MODELLED}, scope=bindings)),
    **dict.fromkeys(
        ("BUFFER_PORT_INGRESS_PROFILE_LIST", "BUFFER_PORT_EGRESS_PROFILE_LIST"),
        Table({"profile_list": MODELLED}, scope=in_key),
    ),
    "DEFAULT_LOSSLESS_BUFFER_PARAMETER": Table(
        {"default_dynamic_th over_subscribe_ratio": MODELLED}
    ),
    "LOSSLESS_TRAFFIC_PATTERN": Table({"mtu small_packet_percentage": MODELLED}),
    "PFC_WD": Table(
        {
            "action detection_time restoration_time POLL_INTERVAL": MODELLED,
            "pfc_stat_history": harmless("it only keeps statistics", "enable disable"),
            "BIG_RED_SWITCH": unsupported("the watchdog's BIG_RED_SWITCH", unless="disable"),
        },
        scope=in_key,
    ),
}


def _through_acls(context: Context, entry: Entry) -> Scope:
    """The ports of the ACLs whose rules name this row."""
    config = context.config
    rules = (r for r in config.rows("ACL_RULE") if entry.key in map(r.text, r.row))
    return joined(named(context, config.entry("ACL_TABLE", rule.parts[0])) for rule in rules)


def _copied_to(context: Context, session: Entry) -> Scope:
    """A SPAN session's destination. ERSPAN copies of whole ports may leave by any port."""
    if not session.text("src_port") and _through_acls(context, session) == NOWHERE:
        return NOWHERE
    return Scope(context.ports_in([session.text("dst_port") or session.text("src_port")]))


TABLES = {
    **QOS,
    **harmless_tables(
        "it does nothing until a port's QoS row names it",
        {"DSCP_TO_FC_MAP EXP_TO_FC_MAP MPLS_TC_TO_TC_MAP TC_TO_DOT1P_MAP": ANY_FIELD},
    ),
    **harmless_tables(
        "it does nothing until a buffer profile trims packets",
        {"SWITCH_TRIMMING": "size dscp_value tc_value queue_index"},
    ),
    **unsupported_tables("storm control", "PORT_STORM_CONTROL", scope=in_key),
    **unsupported_tables("a policer", "POLICER", scope=_through_acls),
    "MIRROR_SESSION": Table(
        {
            "src_port dst_port": unsupported("port mirroring that adds traffic to the fabric"),
            "type src_ip dst_ip gre_type dscp ttl queue direction policer sample_rate "
            "truncate_size": harmless("it only describes the copies"),
        },
        scope=_copied_to,
    ),
}
