"""Whether RoCE was in its queue.

A queue's counter does not say what was in it. So the RoCE that entered a switch, by its hosts' and
neighbours' counts, is compared with what left in RoCE's queue and in the others.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from chaos.checks.base import count
from chaos.checks.causes import CLASS_FAMILIES
from chaos.verdict import Result, Verdict
from chaos.verify.running import suspects
from chaos.verify.trial import Inquiry, Trial
from chaos.verify.window import NOISE
from twin.fabric.finding import Finding, finding, nic_setting
from twin.fabric.model import Endpoint
from twin.inputs.counters import host

# Readings of running traffic are seconds apart, so shares between these two prove nothing.
_TOLERATED, _CERTAIN = 0.02, 0.25
_QUEUES = 20


@dataclass(frozen=True)
class _Balance:
    switch: str
    entered: dict[Endpoint, int | None]
    """The RoCE that came in by each port."""
    in_class: int
    elsewhere: Counter[str]
    """The packets of each other queue."""
    busiest: int
    """The most RoCE that one port sent."""

    @property
    def known(self) -> int:
        return sum(filter(None, self.entered.values()))

    @property
    def misplaced(self) -> int:
        return min(self.known - self.in_class, self.elsewhere.total())

    @property
    def tolerated(self) -> float:
        """On a large switch, one port's whole traffic is under 2 % of the sum."""
        of_one_port = max(10 * NOISE, _TOLERATED * self.busiest)
        return max(NOISE, min(of_one_port, _TOLERATED * max(self.known, self.in_class)))


def _sent_by_host(trial: Trial, name: str, place: str | None = None) -> int | None:
    """Its RDMA packets. A hardware NIC may count its CNPs among them, which have another class."""
    total = trial.devices[name].total
    for counter in host.SENT:
        if (packets := total([counter], place)) is not None:
            return max(0, packets - (total(host.CNPS_SENT) or 0) * (counter != "sent_pkts"))
    return None


def _interfaces(trial: Trial, name: str) -> dict[str, int]:
    """The RDMA packets that each sent, by `ethtool -S`."""
    return {k.place: n for k, n in trial.devices[name].grown.items() if k.name == host.SENT[0]}


def _entered(trial: Trial, end: Endpoint) -> int | None:
    peer, received = trial.peer(end), trial.grown(end, "RX_OK")
    if peer in trial.fabric.switches:
        return trial.roce_sent(trial.fabric.peer(end))
    if not peer or (received is not None and received <= NOISE):
        return 0
    others = [trial.grown(own, "RX_OK") for own in trial.attachments(peer) if own != end]
    if received is None or None in others or (sent := _sent_by_host(trial, peer)) is None:
        return None
    if 0 < len(_interfaces(trial, peer)) <= len(others):
        return None
    # A host counts over all its NICs, and counts what it sends to itself.
    return max(0, min(received, sent - sum(filter(None, others))))


def _balances(trial: Trial, inquiry: Inquiry) -> Iterator[_Balance]:
    ends: dict[str, list[Endpoint]] = {}
    for end in trial.every_end:
        ends.setdefault(end.node, []).append(end)
    cabled = set(trial.ends)
    for name, own in ends.items():
        in_class, elsewhere, whole = 0, Counter[str](), True
        for end in own:
            wanted = [*trial.queues(end), *trial.cnp_queue(end)]
            for queue in sorted({0, *wanted}):
                whole &= inquiry.need(end, "Counter/pkts", [queue]) is not None or end not in cabled
            whole &= inquiry.need(end, "RX_OK") is not None or end not in cabled
            inquiry.need(end, "TX_OK")
            for queue in range(_QUEUES):
                packets = sum(
                    trial.grown(end, c, [queue]) or 0 for c in ("Counter/pkts", "Drop/pkts")
                )
                if queue in trial.queues(end):
                    in_class += packets
                elif queue not in wanted or trial.carried_data(end, [queue]):
                    elsewhere[f"UC{queue}"] += packets
                # RoCE is flooded in these while its receiver's MAC address is unknown.
                elsewhere[f"MC{queue}"] += trial.grown(end, "multicast", [queue]) or 0
            in_class += trial.grown(end, "PG drops", trial.groups(end)) or 0
        if whole:
            entered = {end: _entered(trial, end) for end in own if end in cabled}
            busiest = max(trial.roce_sent(end) or 0 for end in own)
            yield _Balance(name, entered, in_class, elsewhere, busiest)


def _on_other_priority(trial: Trial, name: str) -> Finding | None:
    """A host that, in all or on one NIC, counted less on RoCE's priority than it sent as RoCE."""
    device, intent = trial.devices[name], trial.fabric.intent
    nics = trial.fabric.hosts[name].nics
    if any(nic.settings.dscp != intent.dscp for nic in nics):
        return None
    for place in (None, *_interfaces(trial, name)):
        sent = _sent_by_host(trial, name, place)
        own = device.total([f"tx_prio{intent.priority}_packets"], place)
        every = device.total([f"tx_prio{n}_packets" for n in range(8)], place)
        if sent is None or own is None or every is None:
            continue
        if min(sent, every) - own > max(NOISE, _CERTAIN * sent):
            message = (
                f"{place or 'It'} sent {count(sent, 'RDMA packet')}, and only {own:,} packets on "
                f"priority {intent.priority}, so a pause does not stop them."
            )
            fix = f"Send with ToS {intent.dscp << 2 | 2}, and run mlnx_qos --trust dscp."
            return finding("nic-priority", name, nic_setting("tos"), message, fix)
    return None


def _causes(trial: Trial, balance: _Balance) -> Iterator[Finding]:
    name, intent = balance.switch, trial.fabric.intent
    busiest = sorted(balance.entered, key=lambda end: -(balance.entered[end] or 0))
    peers = [trial.peer(end) for end in busiest if (balance.entered[end] or 0) > NOISE]
    senders = [peer for peer in dict.fromkeys(peers) if peer in trial.fabric.hosts]
    known = [f for f in suspects(trial, CLASS_FAMILIES) if f.device in (name, *peers)]
    if known := known or list(filter(None, (_on_other_priority(trial, h) for h in senders))):
        yield from known
        return
    ((queue, _),) = balance.elsewhere.most_common(1)
    seen = f"{count(balance.misplaced, 'RoCE packet')} left {name} in other queues ({queue})."
    from_hosts = sum(n or 0 for end, n in balance.entered.items() if trial.peer(end) in senders)
    by_hosts = balance.misplaced <= (1 + _TOLERATED) * from_hosts
    if name in trial.read and by_hosts:
        message = f"{seen} Its running maps are right, so a sender uses another DSCP."
        fix = f"Check that this host's job sends with ToS {intent.dscp << 2 | 2}."
        yield from (finding("nic-tos", own, nic_setting("tos"), message, fix) for own in senders)
        return
    port = trial.running.port(busiest[0])
    source = port.dscp_to_tc.source if port.dscp_to_tc.name else port.sources.qos
    fix = (
        f"Check that DSCP {intent.dscp} has class {intent.priority} on this switch, and that this "
        f"class has queue {trial.queues(busiest[0])[0]}"
    )
    if name in trial.read:
        fix = "CONFIG_DB is right, so look in syslog for a map that orchagent did not apply"
    elif by_hosts:
        fix += f"; and that {', '.join(senders[:4])} sent with ToS {intent.dscp << 2 | 2}"
    yield finding("class-map", name, source, seen, f"{fix}.")


def in_its_queue(trial: Trial) -> Result:
    inquiry, wrong = Inquiry("roce_in_its_queue", trial), []
    for own in _balances(trial, inquiry):
        tolerated = own.tolerated
        unknown = [trial.peer(end) for end, packets in own.entered.items() if packets is None]
        if own.misplaced > max(NOISE, _CERTAIN * own.known) or (
            own.misplaced > tolerated and _explained(trial, own)
        ):
            wrong.append(own)
        elif own.misplaced > tolerated:
            inquiry.doubt(
                f"up to {own.misplaced / own.known:.1%} of the RoCE that entered {own.switch} left "
                "in other queues. Take both readings with no traffic running. If they were, one "
                "port's map or one host's ToS is wrong"
            )
        elif unknown and own.elsewhere.total() > tolerated:
            hint = f". Add `{host.ETHTOOL}` there" * (unknown[0] in trial.fabric.hosts)
            inquiry.doubt(
                f"{own.switch} sent {count(own.elsewhere.total(), 'packet')} in other queues, and "
                f"nothing shows how much RoCE {unknown[0]} sent it{hint}"
            )
    if wrong:
        summary = "; ".join(
            f"{own.switch} sent {own.misplaced:,} of {own.known:,} RoCE packets in other queues"
            for own in wrong[:3]
        )
        return inquiry.failed(summary, (f for own in wrong for f in _causes(trial, own)))
    hosts = []
    for found in filter(None, (_on_other_priority(trial, name) for name in trial.hosts)):
        busy = sum(packets > NOISE for packets in _interfaces(trial, found.device).values())
        if busy > len(trial.attachments(found.device)):
            inquiry.doubt(
                f"{found.device} sent RoCE on another priority, and used more interfaces than it "
                "has cables. Leave out those that are on another network"
            )
        else:
            hosts.append(found)
    if hosts:
        return inquiry.failed(f"{hosts[0].device} sent RoCE on another priority", hosts)
    if not (packets := sum(trial.roce_sent(end) or 0 for end in trial.ends)):
        return inquiry.concluded("no switch sent a packet in RoCE's queue", Verdict.UNPROVEN)
    return inquiry.concluded(f"the switches sent {count(packets, 'packet')} in RoCE's queue")


def _explained(trial: Trial, balance: _Balance) -> bool:
    return balance.switch in trial.read and any(
        f.device == balance.switch for f in suspects(trial, CLASS_FAMILIES)
    )
