"""The JSON Patches of findings. Each function returns an empty one if the fix needs a choice."""

from __future__ import annotations

from collections.abc import Callable, Set

from twin.audit.roce_path import PortQos, qos_on_path
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.parts.ports import Port, QosMap, Watchdog, Wred
from twin.fabric.source import JsonPatch, Skipped, Source
from twin.fabric.switch import Switch
from twin.units import MS

_LARGEST_MTU = 9216
_MAPS: dict[str, Callable[[Port], QosMap]] = {
    "dscp_to_tc_map": lambda port: port.dscp_to_tc,
    "tc_to_pg_map": lambda port: port.tc_to_group,
    "tc_to_queue_map": lambda port: port.tc_to_queue,
}


def setting(switch: Switch, source: Source, /, **values: str | int | Set[int]) -> JsonPatch:
    """Set fields of the row at `source`, if there is such a row."""
    texts = {
        name: ",".join(map(str, sorted(value))) if isinstance(value, Set) else str(value)
        for name, value in values.items()
    }
    return switch.config.patch_for(source, texts, create=False)


def field_at(switch: Switch, source: Source, value: str | int) -> JsonPatch:
    """Set the one field that `source` names."""
    return setting(switch, source, **{source.field: value}) if source.field else ()


def correction(switch: Switch, skipped: Skipped) -> JsonPatch:
    """Rewrite a value that the switch misreads."""
    return field_at(switch, skipped.source, skipped.correction) if skipped.correction else ()


def map_entry(at: PortQos, bound: QosMap, key: int, value: int) -> JsonPatch:
    return setting(at.switch, bound.source, **{str(key): value})


def roce_class(at: PortQos, bound: QosMap, value: int) -> JsonPatch:
    """Change what a map does with RoCE's class, unless best-effort traffic is in that class."""
    shared = at.traffic_class == at.port.traffic_class(0)
    return () if shared else map_entry(at, bound, at.traffic_class, value)


def lossy_best_effort(at: PortQos, plain: PortQos, bound: QosMap) -> JsonPatch:
    """Send DSCP 0 to class 0, or its class to group 0, if that takes it out of PFC."""
    port = at.port
    if port.pauses(0) or port.trusts_dot1p:
        return ()
    if bound is port.tc_to_group:
        return map_entry(at, bound, plain.traffic_class, 0)
    return () if port.pauses(port.tc_to_group(0)) else map_entry(at, bound, 0, 0)


def separate_cnps(at: PortQos, cnps: PortQos, bound: QosMap) -> JsonPatch:
    """Give CNPs the class or queue that has their priority's number, if it is free."""
    port, usual = at.port, cnps.dscp // 8
    taken = at.queue, port.tc_to_queue(port.traffic_class(0))
    if bound is port.tc_to_queue:
        own = cnps.traffic_class
        return () if own in taken or own > 7 else map_entry(at, bound, own, own)
    busy = port.tc_to_queue(usual) in taken or port.pauses(port.tc_to_group(usual))
    return () if busy else map_entry(at, bound, cnps.dscp, usual)


def bind_map(at: PortQos, field: str) -> JsonPatch:
    """Bind the map that the switch's other ports use, if they agree on one."""
    names = {_MAPS[field](port).name for port in at.switch.ports.values()} - {""}
    if len(names) != 1:
        return ()
    return setting(at.switch, at.port.sources.qos, **{field: names.pop()})


def enable_marking(at: PortQos, wred: Wred) -> JsonPatch:
    """Turn on a WRED profile that has its thresholds."""
    ecn = {} if wred.ecn else {"ecn": "ecn_all"}
    return (
        setting(at.switch, wred.source, wred_green_enable="true", **ecn) if wred.max_bytes else ()
    )


def bind_wred(at: PortQos) -> JsonPatch:
    """Bind the profile that marks the same queue on the other ports, if they agree on one."""
    others = (port.queue(at.queue).wred for port in at.switch.ports.values())
    names = {wred.name for wred in others if wred and wred.marks}
    if len(names) != 1:
        return ()
    source = at.port.sources.queues.at(at.queue)
    return at.switch.config.patch_for(source, {"wred_profile": names.pop()}, create=True)


def _watchdogs(fabric: Fabric) -> dict[tuple[str, bool], set[Watchdog]]:
    """By switch, and by whether the port faces a host. Those ports have shorter timers."""
    found: dict[tuple[str, bool], set[Watchdog]] = {}
    for at in qos_on_path(fabric):
        if at.port.watchdog:
            faces_host = fabric.peer(at.end) in fabric.nic_at
            found.setdefault((at.end.node, faces_host), set()).add(at.port.watchdog)
    return found


def start_watchdog(fabric: Fabric, at: PortQos) -> JsonPatch:
    """Copy the watchdog of the switch's ports of the same kind, if they agree on one."""
    faces_host = fabric.peer(at.end) in fabric.nic_at
    alike = list(fabric.cached(_watchdogs).get((at.end.node, faces_host), ()))
    if len(alike) != 1 or alike[0].action == "alert" or not alike[0].restoration_ps:
        return ()
    row = {
        "action": alike[0].action,
        "detection_time": str(alike[0].detection_ps // MS),
        "restoration_time": str(alike[0].restoration_ps // MS),
    }
    return at.switch.config.patch_for(at.port.sources.watchdog, row, create=True)


def raise_mtu(fabric: Fabric, end: Endpoint, source: Source, least: int) -> JsonPatch:
    """Raise an MTU to `least`, or to the far end's if that is more."""
    far = fabric.peer(end)
    peer = fabric.switches.get(far.node)
    theirs = peer.mtu(far.port) if peer else fabric.nic_at[far].settings.mtu
    if least > _LARGEST_MTU:
        return ()
    return setting(fabric.switches[end.node], source, mtu=min(max(least, theirs), _LARGEST_MTU))
