"""Whether anything was dropped or resent, by the switches' count and by the hosts'."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from chaos.checks.base import count
from chaos.verdict import Result, Verdict, as_warning
from chaos.verify import causes
from chaos.verify.causes import Loss
from chaos.verify.trial import Inquiry, Trial
from chaos.verify.window import NOISE
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint
from twin.inputs.counters import host, switch
from twin.inputs.counters.reading import Key

_RESENT_BECAUSE = {
    **dict.fromkeys(
        host.EARLY_RESENDS,
        "either a pause outlasted adaptive retransmission, or a message's last packet was lost",
    ),
    **dict.fromkeys(
        host.NOT_READY,
        "it resent because a receiver's program had posted no buffer, which hides losses",
    ),
}


def _dropped(trial: Trial, inquiry: Inquiry) -> Iterator[Loss]:
    for end in trial.every_end:
        at_ingress = inquiry.need(end, "PG drops", trial.groups(end))
        if at_ingress and not trial.peer(end):
            inquiry.doubt(
                f"{end} dropped {count(at_ingress, 'packet')} from a device that was not read"
            )
        elif at_ingress:
            yield Loss(end, "ingress", at_ingress)
        by_wred = trial.grown(end, "WredDrp/pkts", trial.queues(end))
        at_egress = inquiry.need(end, "Drop/pkts", trial.queues(end))
        if packets := max(by_wred or 0, at_egress or 0):
            yield Loss(end, "WRED" if by_wred else "egress", packets)
        if cnps := inquiry.need(end, "Drop/pkts", trial.cnp_queue(end)):
            yield Loss(end, "CNPs", cnps)
    priority = trial.fabric.intent.priority
    discards = (f"rx_prio{priority}_discards", f"rx_prio{priority}_buf_discard", *host.DISCARDS)
    for name in trial.hosts:
        # One packet may be in several of them.
        own = [
            (n, key.place) for key, n in trial.devices[name].grown.items() if key.name in discards
        ]
        packets, place = max(own, default=(0, ""))
        if packets:
            yield Loss(Endpoint(name, place), "NIC", packets)


def dropped(trial: Trial) -> list[Loss]:
    return sorted(_dropped(trial, Inquiry("", trial)), key=lambda loss: -loss.packets)


def _discards(trial: Trial, inquiry: Inquiry) -> Iterator[Loss]:
    """What the ports that RoCE crossed lost, and no queue or priority group accounts for."""
    for end in trial.ends:
        counted = {name: inquiry.need(end, name) or 0 for name in ("RX_ERR", "RX_DRP", "TX_DRP")}
        # A chip may charge a full queue's drop to the port that the packet came in by.
        counted["RX_DRP"] -= sum(trial.grown(end, "PG drops", [n]) or 0 for n in range(8))
        counted["TX_DRP"] -= sum(trial.grown(end, "Drop/pkts", [n]) or 0 for n in range(16))
        if trial.peer(end):
            yield from (Loss(end, name, n) for name, n in counted.items() if n > 0)


def nothing_dropped(trial: Trial, misplaced: Sequence[Finding]) -> Result:
    inquiry = Inquiry("nothing_dropped", trial)
    if lost := sorted(_dropped(trial, inquiry), key=lambda loss: -loss.packets):
        places = ", ".join(f"{loss.packets:,} at {loss.end} ({loss.kind})" for loss in lost[:3])
        summary = f"{count(sum(loss.packets for loss in lost), 'RoCE packet')} dropped: {places}"
        return inquiry.failed(summary, causes.of_drops(trial, lost, misplaced))
    if misplaced:
        inquiry.doubt("RoCE was in another class, whose drops cannot be told from others")
    others = sorted(_discards(trial, inquiry), key=lambda loss: -loss.packets)
    if not others or inquiry.doubts:
        return inquiry.concluded("no drop in RoCE's queues and priority groups")
    summary = (
        f"{others[0].end} counted {others[0].packets:,} in {others[0].kind}, of no known class. "
        "See `show dropcounters counts`"
    )
    result = inquiry.concluded(summary, Verdict.UNPROVEN)
    if others[0].packets > NOISE:
        return result
    return as_warning(result, "Ports discard a few control frames, and lost RoCE would be resent.")


def nothing_resent(trial: Trial, known: Sequence[Finding]) -> Result:
    """`known` are the causes that the other checks found."""
    inquiry, seen = Inquiry("nothing_resent", trial), []
    for name in trial.active_hosts:
        device = trial.devices[name]
        for names in (host.NAKS, host.TIMEOUTS):
            inquiry.need_of_host(name, names)
        for key in {*device.before.counters, *device.last} - device.grown.keys():
            if key.name in (*host.LOST, *host.DISCARDS, *_RESENT_BECAUSE):
                inquiry.doubt(device.why_unknown(key))
        shown = {key.place for key in device.grown if key.name in host.NAKS}
        if 0 < len(shown) < (nics := len(trial.fabric.hosts[name].nics)):
            inquiry.doubt(f"{name} has {nics} NICs, and shows the counters of {len(shown)}")
        seen += [(name, key, n) for key, n in device.grown.items() if n and key.name in host.LOST]
        for key, n in device.grown.items():
            if n and (why := _RESENT_BECAUSE.get(key.name)):
                inquiry.doubt(
                    f"{name}'s {key.name} rose by {n:,}, with no gap and no timeout: {why}"
                )
    if not seen:
        if not trial.active_hosts:
            inquiry.doubt("no host's RDMA counters were read")
        return inquiry.concluded(
            f"no gap, NAK or timeout on {count(len(trial.active_hosts), 'host')}"
        )
    seen.sort(key=lambda each: -each[2])
    summary = ", ".join(f"{name}'s {key.name} rose by {n:,}" for name, key, n in seen[:3])
    if trial.exits and not known:
        reason = f"{summary}, but RoCE also left by {trial.exits[0]}, and may have been lost beyond"
        return Result(inquiry.name, Verdict.UNPROVEN, reason)
    discards = sorted(_discards(trial, inquiry), key=lambda loss: -loss.packets)
    return inquiry.failed(summary, known or causes.of_resends(trial, seen, discards))


def no_storm(trial: Trial) -> Result:
    inquiry, storms = Inquiry("no_storm", trial), []
    watched = {end.node for end in trial.ends if trial.running.port(end).watchdog}
    for name in trial.switches:
        device = trial.devices[name]
        shown = switch.WATCHDOG in device.before.commands & device.after.commands
        if name in watched and (not shown or switch.WATCHDOG in device.void):
            inquiry.doubt(device.why_unknown(Key("storms", "")))
        for key in device.last:
            end = Endpoint(name, key.place)
            if key.name != "storms" or key.number not in trial.queues(end):
                continue
            # A storm may have begun before the first reading, and may outlast the second.
            moved = [device.grown.get(key._replace(name=each)) for each in ("storms", "restored")]
            if any(moved) or (device.last[key._replace(name="stormed")] and end in trial.ends):
                storms.append(end)
            elif None in moved:
                inquiry.doubt(device.why_unknown(key))
    if storms:
        summary = f"the PFC watchdog acted on {', '.join(map(str, storms[:3]))}"
        return inquiry.failed(summary, causes.of_storms(trial, storms))
    if not watched:
        return inquiry.concluded("no switch has a PFC watchdog", Verdict.NOT_APPLICABLE)
    return inquiry.concluded("the PFC watchdog saw no storm")
