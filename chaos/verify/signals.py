"""How congestion was signalled: pauses on RoCE's priority only, and marks that CNPs answered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chaos.checks.base import count
from chaos.verdict import Result, Verdict, as_warning
from chaos.verify.running import suspects
from chaos.verify.trial import Inquiry, Trial
from twin.audit import audit, waived
from twin.fabric.finding import Finding, finding, nic_setting
from twin.fabric.model import Endpoint
from twin.inputs.counters import host, switch

_NO_MARKS = ("ecn-off", "ecn-late", "nic-ect", "wred-drops")


def pauses(trial: Trial) -> dict[Endpoint, int]:
    """The pause frames that each switch port sent on RoCE's priority."""
    sent = ((end, trial.grown(end, "Tx PFC", [trial.fabric.intent.priority])) for end in trial.ends)
    return {end: frames for end, frames in sent if frames}


def marks(trial: Trial) -> dict[Endpoint, int]:
    marked = ((end, trial.grown(end, "EcnMarked/pkts", trial.queues(end))) for end in trial.ends)
    return {end: packets for end, packets in marked if packets}


def _of_hosts(trial: Trial, names: tuple[str, ...]) -> dict[str, int]:
    totals = ((name, trial.devices[name].total(names)) for name in trial.hosts)
    return {name: total for name, total in totals if total}


def marked_packets(trial: Trial) -> int:
    return max(sum(marks(trial).values()), sum(_of_hosts(trial, host.MARKED).values()))


def congested(trial: Trial) -> Result:
    inquiry = Inquiry("congestion", trial)
    frames, marked = sum(pauses(trial).values()), marked_packets(trial)
    if (frames or marked) and any(map(trial.roce_sent, trial.ends)):
        return inquiry.concluded(
            f"RoCE drew {count(frames, 'pause frame')} and {count(marked, 'ECN mark')}"
        )
    for end in trial.ends:
        inquiry.need(end, "Tx PFC", [trial.fabric.intent.priority])
        inquiry.need(end, "Counter/pkts", trial.queues(end))
    summary = (
        "the counters show no pause and no ECN mark for RoCE, so nothing was congested. "
        "Send more, from several hosts at once"
    )
    return inquiry.concluded(summary, Verdict.UNPROVEN)


def _other_priorities(trial: Trial, inquiry: Inquiry) -> Iterator[Finding]:
    wanted = trial.fabric.intent.priority
    for end in trial.ends:
        peer = trial.peer(end)
        for priority in range(8):
            sent, received = (inquiry.need(end, f"{way} PFC", [priority]) for way in ("Tx", "Rx"))
            if priority == wanted:
                continue
            seen = f"on priority {priority}; the intent is {wanted}."
            if sent:
                message = f"The port sent {count(sent, 'pause frame')} {seen}"
                fix = f"Take {priority} out of pfc_enable, or correct roce.priority in twin.yml."
                source = trial.running.port(end).sources.qos
                yield finding("other-priority", end.node, source, message, fix)
            if received and peer in trial.fabric.hosts:
                message = f"It sent {end} {count(received, 'pause frame')} {seen}"
                fix = f"Turn PFC off for priority {priority}, with mlnx_qos --pfc."
                yield finding("other-priority", peer, nic_setting("pfc"), message, fix)


def pause_on_roce_only(trial: Trial) -> Result:
    inquiry = Inquiry("pause_on_roce_only", trial)
    found = waived(trial.fabric, _other_priorities(trial, inquiry))
    if wrong := [f for f in found if f.severity == "error"]:
        known = [f for f in suspects(trial, ["class"]) if f.device in {w.device for w in wrong}]
        return inquiry.failed(
            f"{wrong[0].device} paused another priority than RoCE's", known or found
        )
    for end, frames in pauses(trial).items():
        if (peer := trial.peer(end)) in trial.fabric.hosts and trial.pauses_heard(peer) == 0:
            inquiry.doubt(
                f"{end} sent {count(frames, 'pause frame')}, and `{host.ETHTOOL}` on {peer} shows "
                "none arriving. Check with mlnx_qos that PFC is on there"
            )
    if frames := sum(pauses(trial).values()):
        but = " but for those waived" * bool(found)
        result = inquiry.concluded(
            f"{count(frames, 'pause frame')}, all on priority {trial.fabric.intent.priority}{but}"
        )
    else:
        summary = "no switch sent a pause for RoCE, so PFC itself was not tried"
        result = inquiry.concluded(summary, Verdict.NOT_APPLICABLE)
    return replace(result, findings=tuple(found))


def _counts_marks(trial: Trial, end: Endpoint) -> bool:
    """Whether a mark at this port would have shown. SONiC does not poll them by default."""
    polled = trial.devices[end.node].after.polls_ms.get(switch.POLLED_AS[switch.WRED])
    return bool(polled) and trial.grown(end, "EcnMarked/pkts", trial.queues(end)) is not None


def _unmarked(trial: Trial, inquiry: Inquiry) -> Result:
    busy = sorted(filter(trial.roce_sent, trial.ends), key=lambda e: -(trial.roce_sent(e) or 0))
    on_hosts = all(trial.devices[h].total(host.MARKED) is not None for h in trial.active_hosts)
    paused = {end.node for end in pauses(trial)}
    if not (busy := [end for end in busy if end.node in paused]):
        return inquiry.concluded("no ECN mark was counted", Verdict.UNPROVEN)
    if trial.exits or not (on_hosts or all(_counts_marks(trial, end) for end in busy)):
        summary = (
            "nothing here would have counted an ECN mark. Add the receivers' "
            f"{host.MARKED[0]}, or run `counterpoll wredqueue enable` on the switches"
        )
        return inquiry.concluded(summary, Verdict.UNPROVEN)
    end = max(busy, key=lambda end: trial.grown(end, "Counter/bytes", trial.queues(end)) or 0)
    message = "The switch paused RoCE, but its busiest queue marked no packet."
    fix = "Bind a WRED profile with ECN on, whose thresholds are below the point of pausing."
    source = trial.running.port(end).sources.queues.at(trial.queues(end)[0])
    causes = suspects(trial, ["ecn"], _NO_MARKS) or [
        finding("ecn-off", end.node, source, message, fix)
    ]
    result = inquiry.failed(f"{end.node} sent pauses, and no packet was marked", causes)
    if set(result.findings) <= {replace(f, severity="error") for f in audit(trial.fabric, ["ecn"])}:
        return as_warning(result, "The files say so too, and it only lowers throughput.")
    return result


def _unanswered(trial: Trial, dcqcn: list[str]) -> Iterator[Finding]:
    for name in dcqcn:
        total = trial.devices[name].total
        if (marked := total(host.MARKED)) and total(host.CNPS_SENT) == 0:
            message, side = f"It received {count(marked, 'marked packet')}, and sent no CNP.", "np"
        elif (ignored := total(host.CNPS_IGNORED)) and total(host.CNPS_HANDLED) == 0:
            message, side = f"It ignored {count(ignored, 'CNP')}, and slowed down for none.", "rp"
        else:
            continue
        priority = trial.fabric.intent.priority
        fix = f"Write 1 to /sys/class/net/IFACE/ecn/roce_{side}/enable/{priority}."
        yield finding("nic-dcqcn", name, nic_setting("dcqcn"), message, fix)


def _cnps_received(trial: Trial, name: str) -> int | None:
    total = trial.devices[name].total
    if (handled := total(host.CNPS_HANDLED)) is not None:
        # ConnectX also handles CNPs of its own making, after a timeout.
        return max(0, handled - (total(host.CNPS_MADE_UP) or 0))
    if total(["sent_pkts"]) is None:
        return None
    # Soft-RoCE counts none, so take those that its switch sent it.
    ends = [end for end in trial.attachments(name) if trial.cnp_queue(end)]
    return sum(trial.grown(end, "Counter/pkts", trial.cnp_queue(end)) or 0 for end in ends) or None


def marks_and_cnps(trial: Trial) -> Result:
    inquiry, hosts = Inquiry("marks_and_cnps", trial), trial.fabric.hosts
    dcqcn = [h for h in trial.active_hosts if any(nic.settings.dcqcn for nic in hosts[h].nics)]
    if not dcqcn:
        return inquiry.concluded("no host that took part uses DCQCN", Verdict.NOT_APPLICABLE)
    if not (marked := marked_packets(trial)):
        return _unmarked(trial, inquiry)
    if found := list(_unanswered(trial, dcqcn)):
        return inquiry.failed(f"DCQCN is not working on {found[0].device}", found)
    received = {name: _cnps_received(trial, name) for name in dcqcn}
    if cnps := sum(filter(None, received.values())):
        return inquiry.concluded(
            f"{count(marked, 'ECN mark')}, and {count(cnps, 'CNP')} reached the senders"
        )
    sent = _of_hosts(trial, host.CNPS_SENT)
    if not sent or trial.exits or None in received.values() or dcqcn != trial.active_hosts:
        summary = (
            f"{count(marked, 'packet')} were marked, but no counter shows a CNP reaching a sender"
        )
        return inquiry.concluded(summary, Verdict.UNPROVEN)
    name, dscp = max(sent, key=sent.__getitem__), trial.fabric.intent.cnp_dscp
    message = f"It sent {count(sent[name], 'CNP')}, and no sender received one."
    fix = f"Send CNPs with DSCP {dscp}, and check that no ACL on the way drops them."
    causes = suspects(trial, ["ecn", "acls"], ["cnp-class", "cnp-buffer", "acl-drop"])
    own = finding("cnp-class", name, nic_setting("cnp_dscp"), message, fix)
    return inquiry.failed("no CNP reached a sender", causes or [own])
