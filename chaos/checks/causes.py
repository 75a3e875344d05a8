"""From what went wrong in a run to the setting that caused it.

The cause is often not where the drop was, so the ports that RoCE crossed are audited first.
Only drops that the audit cannot explain are attributed to the port where they happened.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from chaos.checks import stalls
from chaos.checks.base import count
from chaos.checks.convergence import slow_timers
from twin.audit import audit
from twin.audit.roce_path import port_qos
from twin.audit.rules import host_ip
from twin.audit.rules.pools import cables_to_move, egress_place
from twin.audit.rules.reach import filtered
from twin.fabric.finding import Finding, finding, nic_setting
from twin.fabric.islands import joined, no_cable
from twin.fabric.model import Fabric
from twin.fabric.parts.buffers import Pool
from twin.fabric.source import Source
from twin.fabric.tenants import component
from twin.run.flow import FLUSHED, SUCCESS
from twin.run.hold_timers import silences
from twin.run.recording import Drop, Recording
from twin.units import show_bytes, show_time

CLASS_FAMILIES = ("class", "overlay", "pods")
# For each drop reason, the audit families and rules that can explain it. If no rule is listed,
# any error in those families can.
_SUSPECTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "ingress_full": (CLASS_FAMILIES, ()),
    "egress_full": ((*CLASS_FAMILIES, "memory"), ()),
    "nic_full": (CLASS_FAMILIES, ()),
    "headroom": ((*CLASS_FAMILIES, "headroom"), ()),
    "shared_headroom": (CLASS_FAMILIES, ()),
    "wred": (("ecn",), ("wred-drops", "nic-ect")),
    "pkey": (("tenants",), ("pkey-missing",)),
    "acl": (("acls",), ("acl-drop",)),
    "mtu": (("reach",), ("mtu",)),
    "no_route": (
        ("reach", "host-ip", "overlay"),
        (
            "startup-stall",
            "duplicate-address",
            "duplicate-mac",
            "link-down",
            "bgp-session",
            "link-unrouted",
            "no-route",
            "route-policy",
            "evpn",
            "bond",
            "vlan-tag",
            *host_ip.RULES,
        ),
    ),
    "link_down": (("reach",), ("startup-stall", "link-down")),
    "watchdog": (("watchdog",), ("watchdog", "watchdog-order", "watchdog-equal")),
}
BUFFER_REASONS = ("ingress_full", "egress_full", "headroom", "shared_headroom", "nic_full")


def _as_sent(fabric: Fabric, recording: Recording) -> Fabric:
    """The fabric with each NIC on the ToS that this run's traffic made it use."""
    for src, tos in {c.src: c.tos for c in recording.connections if c.tos is not None}.items():
        fabric = fabric.with_nic(src, replace(fabric.nics[src].settings, tos=tos))
    return fabric


def suspects(
    recording: Recording,
    families: Collection[str],
    rules: Collection[str] = (),
    fabrics: Sequence[Fabric] = (),
) -> list[Finding]:
    """The audit's findings on the run's path: those of `rules`, or else every error.

    It looks at `fabrics`, or else at every configuration that the run went through.
    """
    found = (
        f
        for fabric in fabrics or recording.fabrics
        for f in audit(_as_sent(fabric, recording), families, recording.crossed)
        if (f.rule in rules if rules else f.severity == "error")
    )
    return list(dict.fromkeys(found))


def _shared_headroom(
    recording: Recording, fabric: Fabric, drop: Drop, pool: Pool
) -> tuple[Source, str, str]:
    slices = fabric.switches[drop.device].slices
    paused = [g for g in recording.counters.groups if g.end.node == drop.device and g.xoffs]
    rows: Counter[int] = Counter()
    for group in paused:
        rows[slices.place(group.end.port).row] += group.headroom
    beside = [g for g in paused if slices.place(g.end.port).row == slices.place(drop.port).row]
    where = f" in one of the buffer's {slices.count} slices" * (slices.count > 1)
    message = (
        f"xoff is {pool.headroom_bytes}: the shared headroom ran out{where} "
        f"with {count(len(beside), 'port')} paused."
    )
    enough = slices.count * max(rows.values(), default=0)
    fix = f"Raise xoff; {enough} covers all of them at once."
    lossless = [at for g in paused if (at := port_qos(fabric, g.end)).lossless]
    # The advice is worked out for one paused group on each port.
    if lossless and len({at.end for at in lossless}) == len(paused):
        fix += cables_to_move(fabric, lossless)
    return pool.source, message, fix


def _in_the_buffer(recording: Recording, fabric: Fabric, drop: Drop) -> tuple[Source, str, str]:
    switch, port = fabric.switches[drop.device], fabric.port(drop.end)
    buffers, index = switch.buffers, port.tc_to_queue(drop.priority)
    group = buffers.group(drop.port, port.tc_to_group(drop.priority))
    if drop.kind == "cnp":
        message = f"CNPs are in class {drop.priority}, where they are dropped under congestion."
        fix = f"Map DSCP {fabric.intent.cnp_dscp} to a class of its own, with a strict queue."
        return port.dscp_to_tc.source, message, fix
    if drop.reason == "shared_headroom":
        return _shared_headroom(recording, fabric, drop, buffers.pools[group.pool])
    if drop.reason == "egress_full":
        queue = buffers.queue(drop.port, index)
        message = (
            f"RoCE's egress queue {index} filled at {show_bytes(buffers.limit(queue))} or less, "
            f"before ingress paused: each ingress port admits up to "
            f"{show_bytes(buffers.limit(group))}."
        )
        fix = (
            f"Let the queue and its pool hold all {buffers.pools[group.pool].shared_bytes} "
            f"bytes that ingress can admit{' in each slice' * (switch.slices.count > 1)}."
        )
        return egress_place(port_qos(fabric, drop.end)), message, fix
    message = f"xoff is {group.xoff}, and more than that arrived after the pause."
    return group.source, message, "Raise xoff. Small frames need more of it."


def _where_it_happened(recording: Recording, drop: Drop) -> Finding:
    fabric = next(s for s in reversed(recording.states) if s.at_ps <= drop.first_ps).fabric
    switch, fix = fabric.switches.get(drop.device), "Check this port's settings."
    source = switch.ports[drop.port].sources.link if switch else nic_setting("mtu")
    message = f"RoCE was dropped here ({drop.reason}), first a packet from {drop.sample}."
    if drop.excused:
        message = f"{drop.fault} lost RoCE here, as such a fault does, and it had to be sent again."
        fix = "None is needed if you expect this fault to cause resends."
    elif drop.fault:
        limit = show_time(fabric.timing.convergence_ps)
        message = f"{drop.fault} went on losing RoCE for longer than the convergence time, {limit}."
        fix = "Give the traffic another path, or raise timing.convergence in twin.yml."
    elif drop.reason == "pkey":
        source, fix = nic_setting("pkeys"), "Send only within a tenant, or give both a shared key."
    elif switch is None:
        source = nic_setting("mtu" if drop.reason == "mtu" else "rx_buffer")
        fix = f"Raise this host's {source.key} in twin.yml, and on the NIC itself."
    elif drop.reason in BUFFER_REASONS:
        source, message, fix = _in_the_buffer(recording, fabric, drop)
    elif drop.reason == "watchdog":
        return stalls.fired_between_switches(recording, fabric, drop)
    elif drop.reason == "acl":
        source, fix = switch.management.sources.acls, "Check the data ACLs on this port."
    elif drop.reason in ("no_route", "ttl"):
        source, fix = switch.routing.source, "Check this switch's routes to that host."
    rule = "egress-limit" if drop.reason == "egress_full" else drop.reason.replace("_", "-")
    return finding(rule, drop.device, source, message, fix)


def _without_cables(recording: Recording) -> tuple[list[Finding], bool]:
    """The flows that no cables carry, once for each two parts, and whether only those failed."""
    fabric, found = recording.fabric, dict[frozenset[str], Finding]()
    failed = {
        (f.src, f.dst): None for f in recording.roce_flows if f.status not in (SUCCESS, FLUSHED)
    }
    apart = [pair for pair in failed if not joined(fabric, *pair)]
    for pair in apart:
        if (parts := frozenset(component(fabric, name) for name in pair)) not in found:
            found[parts] = no_cable(fabric, *pair)
    return list(found.values()), bool(apart) and len(apart) == len(failed)


def of_drops(
    recording: Recording, drops: Sequence[Drop], fabrics: Sequence[Fabric] = ()
) -> Iterator[Finding]:
    """The causes of these drops, starting with those of the commonest reason."""
    totals: Counter[str] = Counter()
    for drop in drops:
        totals[drop.reason] += drop.packets
    for reason, _ in totals.most_common():
        own = sorted((d for d in drops if d.reason == reason), key=lambda drop: -drop.packets)
        if reason == "no_route":
            missing, all_of_them = _without_cables(recording)
            yield from missing
            if all_of_them:
                continue
        yield from stalls.stalled_hosts(recording, own)
        if not (own := [drop for drop in own if not stalls.at_stalled_host(recording, drop)]):
            continue
        known = []
        if reason in _SUSPECTS and (reason == "acl" or any(drop.kind != "cnp" for drop in own)):
            known = suspects(recording, *_SUSPECTS[reason], fabrics)
        elif reason in BUFFER_REASONS:
            rule = "cnp-buffer" if reason == "ingress_full" else "cnp-class"
            known = suspects(recording, ["ecn"], [rule], fabrics)
        if reason == "nic_full" and not known:
            known = suspects(recording, ["hosts"], ["nic-headroom"], fabrics)
        if reason == "no_route" and not known:
            cuts = {(id(s.fabric), s.cut): s for s in recording.states if s.cut}.values()
            known = [f for state in cuts for f in filtered(state.fabric, state.cut)]
        if reason == "silent_loss":
            ends = {drop.end for drop in own}
            silent = (loss for loss in silences(recording.actions) if loss.end in ends)
            known = [f for loss in silent for f in slow_timers(recording.fabric, loss)]
        # What lies at a drop, or just upstream of it, is the likelier cause.
        near = [
            n
            for d in own
            if d.end in recording.fabric.link_at
            for n in (d.device, recording.fabric.peer(d.end).node)
        ]
        known.sort(key=lambda f: near.index(f.device) if f.device in near else len(near))
        yield from known or (_where_it_happened(recording, drop) for drop in own)


def causes_of_drops(recording: Recording, drops: Iterable[Drop]) -> list[Finding]:
    """Return the settings that explain some of `recording.drops`, to pass to `Check.failed`.

    The cause is often on another switch than the one that dropped the packets.
    """
    return list(of_drops(recording, list(drops)))


def describe(drops: Sequence[Drop]) -> str:
    """`1,200 RoCE packets dropped, most at leaf1:Ethernet0 (headroom)`."""
    places: Counter[str] = Counter()
    for drop in drops:
        places[f"{drop.end} ({drop.reason.replace('_', ' ')})"] += drop.packets
    (first, _), *others = places.most_common()
    text = (
        f"{count(places.total(), 'RoCE packet')} dropped, {'most at' if others else 'at'} {first}"
    )
    text += "".join(f", {packets:,} at {place}" for place, packets in others[:2])
    return text + f", and the rest at {count(len(others) - 2, 'more port')}" * (len(others) > 2)
