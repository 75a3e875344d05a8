"""The RoCE class, link by link. A link is lossless if the receiver pauses what the sender stops.

Where a link is not, the side that departs from the intent is named.
"""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit import patches
from twin.audit.port_finding import PortFinding, listed, port_finding
from twin.audit.roce_path import PortQos, port_qos, qos_on_path
from twin.fabric.finding import Finding, finding, nic_setting
from twin.fabric.host import Nic
from twin.fabric.model import Fabric
from twin.fabric.source import Source
from twin.fabric.switch import Switch


def unapplied(at: PortQos, source: Source) -> PortFinding | None:
    """A finding if the switch leaves this setting out because of a reference in it."""
    found = at.switch.unapplied.get(source)
    return found and port_finding(
        "dangling-reference", at.end, found.source, found.message, found.fix
    )


def _wrong_group(at: PortQos, priority: int) -> PortFinding:
    port, wanted = at.port, at.port.group_of(priority)
    trust = port.dot1p_to_tc if port.trusts_dot1p else port.dscp_to_tc
    for field, bound in (("dscp_to_tc_map", trust), ("tc_to_pg_map", port.tc_to_group)):
        if not bound.name:
            message = (
                f"{field} is not set, so RoCE falls in priority group {at.group}, not {wanted}."
            )
            patch = patches.bind_map(at, field)
            return port_finding(
                "map-unbound", at.end, port.sources.qos, message, f"Set {field}.", patch=patch
            )
    classes = [tc for tc in range(16) if port.tc_to_group(tc) == wanted]
    if at.traffic_class == priority or not classes:
        message = (
            f"RoCE's class {at.traffic_class} goes to priority group {at.group}, "
            f"but priority {priority} is paused by group {wanted}."
        )
        fix = f'Set "{at.traffic_class}" to "{wanted}".'
        patch = patches.roce_class(at, port.tc_to_group, wanted)
        return port_finding("group-map", at.end, port.tc_to_group.source, message, fix, patch=patch)
    needed = priority if priority in classes else classes[0]
    field, value = ("PCP", at.pcp) if port.trusts_dot1p else ("DSCP", at.dscp)
    safe = [key for key, tc in trust.entries.items() if tc == needed]
    effect = f"pauses priority {listed(at.pauses)}" if at.lossless else "is lossy"
    message = (
        f"Hosts send RoCE as {field} {value}, which this map puts in class {at.traffic_class}. "
        f"That class {effect}; priority {priority} needs class {needed}."
    )
    fix = f'Set "{value}" to "{needed}"'
    fix += f", or move the hosts and the intent to {field} {listed(safe)}." if safe else "."
    # Best-effort traffic is marked 0 too, and must stay lossy.
    patch = patches.map_entry(at, trust, value, needed) if value else ()
    return port_finding("class-map", at.end, trust.source, message, fix, patch=patch)


def _no_headroom(at: PortQos) -> PortFinding:
    buffers, port = at.switch.buffers, at.port
    row = buffers.group_sources[port.name].get(at.group)
    if broken := unapplied(at, port.sources.group_buffers.at(at.group)):
        return broken
    effect = f"PFC is on, but priority group {at.group} has no headroom, so it drops as it pauses."
    if at.profile.name:
        message = f"xoff is 0. {effect}"
        if buffers.group(port.name, 0) == at.profile and row and at.group:
            message = f"profile is {at.profile.name}, the lossy one. {effect}"
            return port_finding("no-headroom", at.end, row, message, "Bind a lossless profile.")
        fix = "Give it an xoff, or bind a lossless profile in BUFFER_PG."
        return port_finding("no-headroom", at.end, at.profile.source, message, fix)
    if at.switch.lookup or buffers.computes_headroom:
        cable = port.cable or "no length"
        if not port.cable_m or not buffers.computes_headroom:
            message = f"No lossless profile is made for {port.speed} Mb/s and {cable}. {effect}"
            fix = "Give the port a length that the SKU's pg_profile_lookup.ini has a row for."
            return port_finding("no-headroom", at.end, port.sources.cable, message, fix)
    row = port.sources.group_buffers.at(at.group)
    return port_finding("no-headroom", at.end, row, effect, "Bind a lossless profile to it.")


def _pfc_off(at: PortQos, priority: int) -> PortFinding:
    message = (
        f"pfc_enable is {listed(at.port.pfc)}, so the port neither sends nor obeys "
        f"pause on priority {priority}."
    )
    wanted = ",".join(map(str, sorted(at.port.pfc | {priority})))
    fix = f'Set pfc_enable to "{wanted}".'
    patch = patches.setting(at.switch, at.port.sources.qos, pfc_enable=at.port.pfc | {priority})
    return port_finding("pfc-off", at.end, at.port.sources.qos, message, fix, patch=patch)


def _receiver(at: PortQos, priority: int) -> PortFinding | None:
    """Why this port does not pause `priority` for RoCE and absorb what follows, if it does not."""
    if at.lossless and priority in at.pauses:
        return None
    if broken := unapplied(at, at.port.sources.qos):
        return broken
    if at.port.group_of(priority) != priority and at.group == priority:
        bound = at.port.pfc_to_group
        message = (
            f"Priority {priority} is tied to group {bound(priority)}, but RoCE uses {at.group}."
        )
        fix = f'Set "{priority}" to "{at.group}".'
        patch = patches.map_entry(at, bound, priority, at.group)
        return port_finding("group-map", at.end, bound.source, message, fix, patch=patch)
    if at.group != at.port.group_of(priority):
        return _wrong_group(at, priority)
    return _no_headroom(at) if priority in at.port.pfc else _pfc_off(at, priority)


def _sender(at: PortQos, priority: int) -> PortFinding | None:
    """Why this port does not stop RoCE and hold it when `priority` is paused, if it does not."""
    port, stopped = at.port, at.port.stops(priority)
    if stopped == at.queue:
        return unapplied(at, port.sources.queue_buffers.at(at.queue))
    if own := _receiver(at, priority):
        return own
    if not port.tc_to_queue.name:
        message = f"tc_to_queue_map is not set, so RoCE uses queue 0, but a pause stops {stopped}."
        fix, patch = "Set tc_to_queue_map.", patches.bind_map(at, "tc_to_queue_map")
        return port_finding("map-unbound", at.end, port.sources.qos, message, fix, patch=patch)
    message = (
        f"RoCE leaves by queue {at.queue}, but a pause on priority {priority} "
        f"stops queue {stopped}."
    )
    if at.queue == priority:
        bound, fix = port.pfc_to_queue, f'Set "{priority}" to "{at.queue}".'
        patch = patches.map_entry(at, bound, priority, at.queue)
    else:
        bound, fix = port.tc_to_queue, f'Set "{at.traffic_class}" to "{stopped}".'
        patch = () if stopped is None else patches.roce_class(at, bound, stopped)
    return port_finding("queue-map", at.end, bound.source, message, fix, patch=patch)


def _nic(fabric: Fabric, nic: Nic, at: PortQos) -> Iterator[PortFinding]:
    own, intent, end = nic.settings, fabric.intent, fabric.peer(at.end)
    priority = own.priority(own.dscp, tagged=fabric.tagged(nic))
    works = at.lossless and priority in at.pauses & own.pfc
    if own.dscp != intent.dscp:
        message = f"tos is {own.tos}, which is DSCP {own.dscp}; the intent is DSCP {intent.dscp}."
        fix = f"Set {own.tos_name} to {intent.dscp << 2 | 2}: it is DSCP x 4, plus 2 for ECN."
        message += " It stays lossless, but outside the class that was tuned for it." * works
        yield port_finding(
            "nic-tos", end, nic_setting("tos"), message, fix, "warning" if works else "error"
        )
        return
    if works:
        return
    effect = f"so it goes on sending when priority {intent.priority} is paused."
    if priority != intent.priority and own.trust == "pcp":
        message = f"trust is pcp, which puts its RoCE on priority {priority}, {effect}"
        yield port_finding(
            "nic-priority",
            end,
            nic_setting("trust"),
            message,
            "Run mlnx_qos --trust dscp, and set trust: dscp.",
        )
    elif priority != intent.priority:
        message = f"dscp2prio puts DSCP {own.dscp} on priority {priority}, {effect}"
        fix = (
            f"Run mlnx_qos --dscp2prio set,{own.dscp},{intent.priority}, "
            f"and set dscp2prio: {{{own.dscp}: {intent.priority}}}."
        )
        yield port_finding("nic-priority", end, nic_setting("dscp2prio"), message, fix)
    elif priority not in own.pfc:
        message = f"pfc is {listed(own.pfc)}, {effect}"
        yield port_finding(
            "nic-pfc", end, nic_setting("pfc"), message, f"Turn PFC on for priority {priority}."
        )
    if found := _receiver(at, intent.priority):
        yield found


def _side_effects(at: PortQos) -> Iterator[PortFinding]:
    port = at.port
    rewritten = port.tc_to_dscp.entries.get(at.traffic_class, at.dscp)
    if rewritten != at.dscp:
        message = f"RoCE leaves with DSCP {rewritten} instead of {at.dscp}."
        fix = f'Set "{at.traffic_class}" to "{at.dscp}".'
        patch = patches.roce_class(at, port.tc_to_dscp, at.dscp)
        yield port_finding(
            "dscp-rewrite", at.end, port.tc_to_dscp.source, message, fix, patch=patch
        )
    plain = PortQos(at.end, at.switch, port, 0, 0)
    if plain.pauses and at.dscp:
        shared = plain.group != 0 or plain.group == at.group
        bound = port.dscp_to_tc if plain.traffic_class == at.traffic_class else port.tc_to_group
        source = bound.source if shared else port.sources.qos
        message = (
            f"Best-effort traffic (DSCP 0) triggers PFC on priority {listed(plain.pauses)}, "
            "which blocks other traffic."
        )
        fix = "Keep DSCP 0 in a priority group with PFC off."
        patch = patches.lossy_best_effort(at, plain, bound) if shared else ()
        yield port_finding("best-effort-paused", at.end, source, message, fix, patch=patch)


def without_qos(fabric: Fabric) -> set[str]:
    """The switches on which no port has PFC, or so much as a map to priority groups."""
    return {
        name
        for name, switch in fabric.switches.items()
        if not any(port.pfc or port.tc_to_group.name for port in switch.ports.values())
    }


def _no_qos(switch: Switch, *, everywhere: bool) -> Finding:
    message = "This switch has no QoS, so RoCE is lossy through it."
    if everywhere:
        message = "No switch has QoS, so nothing here is lossless."
    fix = "Add QoS maps, PFC and buffers. `--template FILE` tries those of a working switch."
    table = next((port.sources.qos.table for port in switch.ports.values()), "")
    return finding("no-qos", switch.name, Source(table), message, fix)


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    priority, bare = fabric.intent.priority, without_qos(fabric)
    everywhere = len(bare) == len(fabric.switches)
    # A lone config, which has no path, may be a fragment whose QoS is in another file.
    for name in sorted(bare) if everywhere and fabric.path else ():
        yield PortFinding(_no_qos(fabric.switches[name], everywhere=True), None)
    for at in qos_on_path(fabric):
        if at.end.node in bare:
            yield PortFinding(_no_qos(at.switch, everywhere=everywhere), at.end)
            continue
        yield from _side_effects(at)
        peer = fabric.peer(at.end)
        if nic := fabric.nic_at.get(peer):
            yield from _nic(fabric, nic, at)
            # The way out to the host, which pauses its own RoCE priority when it falls behind.
            if at.lossless and priority in at.pauses and (found := _sender(at, priority)):
                yield found
            continue
        sender = port_qos(fabric, peer, at.dscp)
        if peer.node in bare:
            yield from filter(None, [_receiver(at, priority)])
        elif not at.lossless or all(sender.port.stops(p) != sender.queue for p in at.pauses):
            yield from filter(None, (_receiver(at, priority), _sender(sender, priority)))
