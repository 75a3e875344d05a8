"""From a counter that rose to the setting that made it rise, which is often on another device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chaos.checks.base import count
from chaos.checks.causes import CLASS_FAMILIES
from chaos.verify.running import suspects
from chaos.verify.trial import Trial
from chaos.verify.window import NOISE
from twin.audit.roce_path import frame_bytes, port_qos
from twin.audit.rules.pools import egress_place
from twin.fabric import wire
from twin.fabric.finding import Finding, finding, nic_setting
from twin.fabric.model import Endpoint
from twin.fabric.source import Source
from twin.inputs.counters import host
from twin.inputs.counters.reading import Key


class Loss(NamedTuple):
    end: Endpoint
    kind: str
    packets: int


_SUSPECTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "ingress": ((*CLASS_FAMILIES, "headroom", "pools", "memory"), ()),
    "egress": (("pools", "memory", "ecn"), ("egress-limit", "pool-too-large", "wred-drops")),
    "WRED": (("ecn",), ("wred-drops", "nic-ect")),
    "CNPs": (("ecn",), ("cnp-class", "cnp-buffer")),
    "NIC": ((*CLASS_FAMILIES, "hosts"), ()),
}


def _ignores_pause(trial: Trial, loss: Loss, frames: int) -> bool:
    """Whether more was lost to each pause than can be on its way when the pause is sent."""
    fabric = trial.running
    link, far = fabric.link_at[loss.end], fabric.peer(loss.end)
    if far.node in fabric.hosts and (heard := trial.pauses_heard(far.node)) is not None:
        return not heard
    on_cable = wire.round_trip_bytes(fabric.cable_m(link), fabric.speed(link))
    sent = (
        trial.grown(far, "Counter/bytes", trial.queues(far)) if far.node in fabric.switches else 0
    )
    size = sent // (trial.roce_sent(far) or 1) if sent else frame_bytes(fabric)
    return loss.packets > frames * (4 + (on_cable + fabric.reaction_bytes(link)) / max(64, size))


def _at_ingress(trial: Trial, loss: Loss, seen: str) -> Finding:
    fabric, end, priority = trial.running, loss.end, trial.fabric.intent.priority
    frames, far = trial.grown(end, "Tx PFC", [priority]), fabric.peer(end)
    if frames == 0:
        fix = f"Check that pfc_enable has {priority}, and that the priority group has an xoff."
        message = f"{seen} It sent no pause."
        return finding("pfc-off", end.node, fabric.port(end).sources.qos, message, fix)
    unstopped = trial.grown(far, "Counter/pkts") if far.node in fabric.switches else 0
    if frames and far.node not in trial.read and (unstopped or 0) > max(NOISE, loss.packets):
        message = f"{seen} {far} sent it {unstopped:,} packets from queue 0, which no pause stops."
        fix = f"Check that every port of {far.node} has RoCE's DSCP and queue maps."
        return finding("class-map", far.node, fabric.port(far).dscp_to_tc.source, message, fix)
    if frames and far.node not in trial.read and _ignores_pause(trial, loss, frames):
        message = f"{seen} {far.node} went on sending through {count(frames, 'pause frame')}."
        if far.node in fabric.hosts:
            fix = f"Turn PFC on for priority {priority} and trust DSCP, with mlnx_qos."
            return finding("nic-pfc", far.node, nic_setting("pfc"), message, fix)
        fix = f"Check that pfc_enable has {priority}, and that its pause stops RoCE's queue."
        return finding("pfc-off", far.node, fabric.port(far).sources.qos, message, fix)
    group = trial.groups(end)[0]
    profile = fabric.switches[end.node].buffers.group(end.port, group)
    source = profile.source if profile.name else fabric.port(end).sources.group_buffers.at(group)
    message = f"{seen} xoff is {profile.xoff}, and more than that arrived after a pause."
    fix = "Check the cable's real length, and raise xoff, or the pool's xoff if headroom is shared."
    return finding("headroom", end.node, source, message, fix)


def _where_it_happened(trial: Trial, loss: Loss) -> Finding:
    fabric, end = trial.running, loss.end
    seen = f"{end} dropped {count(loss.packets, 'packet')}."
    if loss.kind == "NIC":
        fix = "Turn PFC on for RoCE's priority, and give mlnx_qos the cable's real length."
        return finding("nic-full", end.node, nic_setting("rx_buffer"), seen, fix)
    queue = trial.queues(end)[0]
    if end not in fabric.link_at:
        fix = "The topology has no cable for this port. Add it, and run `twin check`."
        return finding("egress-limit", end.node, Source("QUEUE", end.port).at(queue), seen, fix)
    if loss.kind == "ingress":
        return _at_ingress(trial, loss, seen)
    port = fabric.port(end)
    if loss.kind == "CNPs":
        source = port.sources.queues.at(trial.cnp_queue(end)[0])
        fix = "Give CNPs a strict queue, and keep other traffic out of it."
        return finding("cnp-class", end.node, source, f"{seen} They were in the CNPs' queue.", fix)
    if loss.kind == "WRED":
        wred = port.queue(queue).wred
        source = wred.source if wred else port.sources.queues.at(queue)
        fix = "Set ecn to ecn_all, and have the hosts send RoCE as ECN-capable."
        return finding("wred", end.node, source, f"{seen} WRED dropped them.", fix)
    message = f"{seen} RoCE's egress queue filled before ingress paused."
    fix = "Let the queue and its pool hold all that ingress can admit."
    return finding("egress-limit", end.node, egress_place(port_qos(fabric, end)), message, fix)


def of_drops(trial: Trial, lost: Sequence[Loss], misplaced: Sequence[Finding]) -> Iterator[Finding]:
    """`misplaced` says why some device has RoCE in a class that no pause stops."""
    audited = {kind: suspects(trial, *_SUSPECTS[kind]) for kind in {loss.kind for loss in lost}}
    for loss in lost:
        near = loss.end.node, trial.peer(loss.end)
        if loss.kind == "egress" and trial.grown(loss.end, "storms", trial.queues(loss.end)):
            yield from of_storms(trial, [loss.end])
            continue
        known = [
            *audited[loss.kind],
            *(misplaced if loss.kind == "ingress" else ()),
        ]
        yield from [f for f in known if f.device in near] or [_where_it_happened(trial, loss)]


def of_storms(trial: Trial, ends: Sequence[Endpoint]) -> Iterator[Finding]:
    """A host that pauses without end backs up the links behind it, so it is named before them."""
    fabric = trial.running
    at_hosts = [end for end in ends if end in fabric.link_at and fabric.peer(end) in fabric.nic_at]
    for end in at_hosts:
        message = f"It paused {end} for so long that the watchdog there acted."
        fix = "Find why its NIC stopped taking data, and turn on its PFC stall prevention."
        yield finding("host-stalled", fabric.peer(end).node, nic_setting("pfc"), message, fix)
    for end in () if at_hosts else ends:
        message = "The watchdog acted here, so the far end paused this port without a break."
        fix = "Look for a stalled host beyond this port, or a routing loop."
        yield finding("watchdog", end.node, Source("PFC_WD", end.port), message, fix)


def of_resends(
    trial: Trial, seen: Sequence[tuple[str, Key, int]], discards: Sequence[Loss]
) -> list[Finding]:
    """For losses that no queue or priority group of RoCE's counted."""
    if known := suspects(trial, (*CLASS_FAMILIES, "reach", "acls", "balancing")):
        return known
    for end in trial.down[:1]:
        fix = "Check the cable, and the port's admin_status, speed and FEC at both ends."
        message = "The port is down, and hosts had to resend."
        return [finding("link-down", end.node, trial.running.link_source(end), message, fix)]
    if discards:
        end, kind, packets = discards[0]
        message = f"{kind} rose by {packets:,} while hosts had to resend."
        if kind == "RX_ERR":
            fix = "Check the cable, its optics, and that both ends use RS FEC."
            return [finding("bit-errors", end.node, trial.running.link_source(end), message, fix)]
        fix = "See `show dropcounters counts` for the reason, and check MTU, ACLs and routes."
        return [finding("silent-loss", end.node, trial.running.link_source(end), message, fix)]
    name, key, n = seen[0]
    where = f" on {key.place}" * bool(key.place)
    message = f"{key.name} rose by {n:,}{where}, and no switch counted a drop of RoCE."
    if all(key.name in (*host.TIMEOUTS, *host.GIVEN_UP) for _, key, _ in seen):
        fix = "Raise the ACK timeout above the longest pause, and check that no peer had stopped."
        return [finding("nic-timeout", name, nic_setting("ack_timeout"), message, fix)]
    fix = "Check `ethtool -S` for discards and CRC errors, and that no switch sprays packets."
    return [finding("silent-loss", name, nic_setting(key.name), message, fix)]
