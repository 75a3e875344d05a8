"""Each port's link settings and QoS, as orchagent applies them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from itertools import takewhile

from twin import units
from twin.errors import InputError
from twin.fabric.parts.ports import Port, PortSources, QosMap, Queue, Watchdog, Wred
from twin.fabric.source import Source
from twin.sonic.config import (
    REFERENCES,
    Config,
    Entry,
    Qos,
    c_number,
    port_number,
    unresolved_reference,
)

QUEUES = 16
_WATCHDOG_FIELDS = {"action", "detection_time", "restoration_time", "pfc_stat_history"}
_COLOURS = ("none", "all", "green", "yellow", "red", "green_yellow", "green_red", "yellow_red")
ECN_MODES = tuple(f"ecn_{colours}" for colours in _COLOURS)
_TABLES = ("PORT", "CABLE_LENGTH", "PORT_QOS_MAP", "PFC_WD", "QUEUE", "BUFFER_PG", "BUFFER_QUEUE")
# field -> the largest key and value of its map
_MAP_RANGES = {
    "dscp_to_tc_map": (63, 15),
    "dot1p_to_tc_map": (7, 15),
    "tc_to_pg_map": (15, 7),
    "tc_to_queue_map": (15, QUEUES - 1),
    "tc_to_dscp_map": (15, 63),
    "pfc_to_queue_map": (7, QUEUES - 1),
    "pfc_to_pg_map": (7, 7),
}


def _map(config: Config, field: str, name: str) -> QosMap:
    entry = config.entry(REFERENCES["PORT_QOS_MAP"][field], name)
    keys, values = _MAP_RANGES[field]
    pairs = {entry.whole(k, "a key", 0, keys): entry.number(k, high=values) for k in entry.row}
    if len(pairs) < len(entry.row):
        fix = "Keep one entry for each number, with no leading zero or space."
        raise InputError(entry.where, "two of its keys are the same number", fix)
    return QosMap(entry.table, name, pairs)


def _wred(entry: Entry) -> Wred:
    mode = entry.choice("ecn", *ECN_MODES)
    low = entry.number("green_min_threshold")
    return Wred(
        entry.key,
        enabled=entry.text("wred_green_enable") == "true",
        ecn=mode == "ecn_all" or "green" in mode,
        min_bytes=low,
        max_bytes=entry.number("green_max_threshold", low, low=low),
        percent=entry.number("green_drop_probability", 100, high=100),
        source=entry.at(),
    )


def _queue(config: Config, scheduler: str, wred: str) -> Queue:
    entry = config.entry("SCHEDULER", scheduler)
    return Queue(
        scheduler,
        strict=entry.choice("type", "WRR", "DWRR", "STRICT") == "STRICT",
        weight=max(1, entry.number("weight", 1, high=255)),
        wred=_wred(config.entry("WRED_PROFILE", wred)) if wred else None,
        scheduler_source=entry.at(),
    )


def _queue_bindings(config: Config) -> dict[str, dict[int, dict[str, str]]]:
    """port -> queue -> field -> name. orchagent takes rows by key, and sets only their fields."""
    found: dict[str, dict[int, dict[str, str]]] = {}
    for row in sorted(config.indexed("QUEUE"), key=lambda row: row.key):
        indexes = row.indexes()
        if row.is_range_of_one or unresolved_reference(config, row):
            continue
        # It gives a row up at the first port that does not exist.
        known = takewhile(lambda p: config.has("PORT", p) or not config.lists_lanes, row.ports())
        names = {field: row.text(field) for field in REFERENCES["QUEUE"] if field in row.row}
        for port in known:
            for index in indexes:
                found.setdefault(port, {}).setdefault(index, {}).update(names)
    return found


def _watchdog(config: Config, port: str, qos: Entry) -> Watchdog | None:
    """The port's watchdog, unless orchagent would reject its row."""
    entry = config.entry("PFC_WD", port)
    detection = c_number(entry.text("detection_time")) or 0
    restoration = c_number(entry.text("restoration_time")) or 0
    action = entry.text("action", "drop")
    if (
        not 100 <= detection <= 5000
        or ("restoration_time" in entry.row and not 100 <= restoration <= 60_000)
        or action not in ("drop", "forward", "alert")
        or not _WATCHDOG_FIELDS.issuperset(entry.row)
    ):
        return None
    poll = config.entry("PFC_WD", "GLOBAL").number("POLL_INTERVAL", 100, 1, 60_000)
    return Watchdog(
        qos.priorities("pfcwd_sw_enable"),
        action,
        detection * units.MS,
        restoration * units.MS or None,
        poll * units.MS,
    )


def _usual_speed(port: Entry) -> int:
    """The real default is in the SKU's port_config.ini. The port's alias often shows it."""
    return 40_000 if port.text("alias").startswith("forty") else 100_000


def _speed(port: Entry) -> int:
    text = port.text("speed")
    return units.speed_mbps(c_number(text) or text or _usual_speed(port), f"{port.where}: speed")


def _mtu(port: Entry) -> int:
    read = c_number(port.text("mtu"))
    return port.whole(str(read), "mtu", 68, 9216) if read else port.number("mtu", 9100, 68, 9216)


def negotiates(port: Entry) -> frozenset[str]:
    return frozenset(f for f in ("autoneg", "link_training") if port.text(f) == "on")


def _advertised(port: Entry) -> frozenset[int]:
    speeds = port.items("adv_speeds")
    listed = port.text("autoneg") == "on" and all(
        re.fullmatch("[1-9][0-9]{0,6}", s) for s in speeds
    )
    return frozenset(map(int, speeds)) if listed else frozenset()


def resolve_ports(config: Config, release: str | None = None) -> Mapping[str, Port]:
    """Every PORT row, in front-panel order, with what orchagent would apply to it."""
    ports = _ports(config.qos)
    if not release or release >= "202511":
        return ports
    # An older orchagent does not know this field, and so rejects the row.
    newer = [e.key for e in config.rows("PFC_WD") if "pfc_stat_history" in e.row and e.key in ports]
    return {**ports, **{n: replace(ports[n], watchdog=None) for n in newer}} if newer else ports


@lru_cache(maxsize=64)
def _ports(part: Qos) -> Mapping[str, Port]:
    config = part.config
    qos_map = cache(lambda field, name: _map(config, field, name))
    queue = cache(lambda scheduler, wred: _queue(config, scheduler, wred))
    qos_rows = {
        p: e
        for p, e in config.by_port("PORT_QOS_MAP").items()
        if not unresolved_reference(config, e)
    }
    queue_rows = _queue_bindings(config)
    nothing = Entry(config.source, "PORT_QOS_MAP", "", {})
    switch_map = qos_rows.get("global", nothing).text("dscp_to_tc_map")
    ports = {}
    for entry in sorted(config.rows("PORT"), key=lambda entry: port_number(entry.key)):
        name, qos, cable = entry.key, qos_rows.get(entry.key, nothing), config.cable(entry.key)
        maps = {field: qos_map(field, qos.text(field)) for field in _MAP_RANGES}
        if not maps["dscp_to_tc_map"].name and not maps["dot1p_to_tc_map"].name:
            maps["dscp_to_tc_map"] = qos_map("dscp_to_tc_map", switch_map)
        ports[name] = Port(
            name,
            speed=_speed(entry),
            speed_assumed="speed" not in entry.row,
            mtu=_mtu(entry),
            admin_up=entry.choice("admin_status", "down", "up") == "up",
            lanes=len(entry.items("lanes")),
            fec=entry.text("fec"),
            cable=cable,
            cable_m=units.length_m(cable, f"{config.source}: CABLE_LENGTH {name}")
            if cable
            else None,
            dscp_to_tc=maps["dscp_to_tc_map"],
            dot1p_to_tc=maps["dot1p_to_tc_map"],
            tc_to_group=maps["tc_to_pg_map"],
            tc_to_queue=maps["tc_to_queue_map"],
            tc_to_dscp=maps["tc_to_dscp_map"],
            pfc_to_queue=maps["pfc_to_queue_map"],
            pfc_to_group=maps["pfc_to_pg_map"],
            pfc=qos.priorities("pfc_enable"),
            pfc_asym=entry.text("pfc_asym") == "on",
            negotiates=negotiates(entry),
            advertised=_advertised(entry),
            queues={index: queue("", "") for index in range(QUEUES)}
            | {
                index: queue(names.get("scheduler", ""), names.get("wred_profile", ""))
                for index, names in queue_rows.get(name, {}).items()
                if index < QUEUES
            },
            watchdog=_watchdog(config, name, qos),
            alias=entry.text("alias"),
            admin_stated="admin_status" in entry.row,
            watchdog_stated=config.has("PFC_WD", name),
            sources=PortSources(*(Source(table, name) for table in _TABLES)),
        )
    return ports
