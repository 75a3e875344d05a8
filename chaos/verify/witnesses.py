"""Each packet is counted in several places, so counters that missed the trial show up as short."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from chaos.verify.trial import Trial
from chaos.verify.window import NOISE
from twin.fabric.model import Endpoint
from twin.inputs.counters import host, switch

_SETTLE = "Wait for a poll after the traffic ends, and see `counterpoll show`"
_AGAIN = "Take its readings before and after all the traffic"
_Stale = Iterator[tuple[str, Collection[str], str]]
"""A device, the commands whose counters are short, and how that shows."""


def _short(counted: int, expected: int) -> bool:
    """Readings of running traffic are seconds apart, and a NIC ignores a closed queue pair's."""
    return expected - counted > min(expected / 10 + 50 * NOISE, counted + 10 * NOISE)


def _pauses(trial: Trial, end: Endpoint, way: str) -> int:
    """Some chips count pause frames among a port's packets."""
    return trial.grown(end, f"{way} PFC", range(8)) or 0


def _copies(trial: Trial) -> _Stale:
    owners: dict[object, str] = {}
    for name, device in trial.devices.items():
        if max(device.grown.values(), default=0) > NOISE:
            shown = frozenset(device.after.counters.items()), frozenset(device.after.names)
            if (owner := owners.setdefault(shown, name)) != name:
                reason = f"has the same counters as {owner}. Save each session with its prompts"
                yield name, sorted(device.after.commands), reason


def _ports_and_queues(trial: Trial) -> _Stale:
    queued = Counter[Endpoint]()
    for name in trial.switches:
        for key, packets in trial.devices[name].grown.items():
            if key.name in ("Counter/pkts", "multicast"):
                queued[Endpoint(name, key.place)] += packets
    for end, packets in queued.items():
        if (sent := trial.grown(end, "TX_OK")) is None:
            continue
        seen = f"counted {sent:,} packets out of {end.port}, and {packets:,} in its queues"
        reason = f"{seen}, so some counters are stale. {_SETTLE}"
        if _short(packets, sent - _pauses(trial, end, "Tx")):
            yield end.node, [switch.QUEUES], reason
        elif _short(sent, packets):
            yield end.node, [switch.PORTS, switch.PFC], reason


def _cables(trial: Trial) -> _Stale:
    for link in trial.fabric.fabric_links:
        for near, far in (link.ends, link.ends[::-1]):
            sent, received = trial.grown(near, "TX_OK"), trial.grown(far, "RX_OK")
            if sent is None or received is None:
                continue
            bad = sum(trial.grown(far, name) or 0 for name in ("RX_ERR", "RX_DRP"))
            if _short(received + bad, sent - _pauses(trial, near, "Tx")):
                end, seen = far, f"{received:,} packets into {far.port}, and {near} sent {sent:,}"
            elif _short(sent, received - _pauses(trial, far, "Rx")):
                end, seen = near, f"{sent:,} packets out of {near.port}, and {far} had {received:,}"
            else:
                continue
            reason = f"counted {seen}. {_AGAIN}, and check that the cable is as in the topology"
            yield end.node, switch.POLLED_AS, reason


def _missed(trial: Trial, name: str) -> str:
    """What its switches sent a host, and its counters do not show."""
    device, ends = trial.devices[name], trial.attachments(name)
    packets = sum(trial.roce_sent(end) or 0 for end in ends)
    counted = (
        None if device.total(host.RECEIVED) is None else device.total(host.SENT + host.RECEIVED)
    )
    if counted is not None and packets > NOISE and (not counted or _short(counted, packets)):
        return f"its NICs counted {counted:,} packets of {packets:,}"
    # A ConnectX's RDMA counters show the writes that it receives, but not those that it sends.
    # Its marks and CNPs may be a VF's, so alone they do not show that the job used this device.
    moved = any(n for key, n in device.grown.items() if key.name in host.OF_RDMA)
    data = any(trial.carried_data(end, trial.queues(end)) for end in ends)
    if packets > NOISE and data and not (device.total(host.REQUESTS) or (counted and moved)):
        return "its RDMA counters show none arriving"
    cnps = sum(trial.grown(end, "Counter/pkts", trial.cnp_queue(end)) or 0 for end in ends)
    if min(packets, cnps) > NOISE and not moved and device.total(host.CNPS_HANDLED) is not None:
        return "none of its RDMA counters moved, not even for the CNPs"
    return ""


def _hosts(trial: Trial) -> _Stale:
    for name in trial.hosts:
        device, ends = trial.devices[name], trial.attachments(name)
        if device.total(host.NAKS) is None:
            continue
        if missed := _missed(trial, name):
            fix = f"{_AGAIN}, with `{host.ETHTOOL}`, from the job's device, which may be a VF"
            yield name, [host.RDMA], f"was sent RoCE, and {missed}. {fix}"
        received = max(device.total([each]) or 0 for each in (*host.RECEIVED, *host.REQUESTS))
        sent = [trial.grown(end, "TX_OK") for end in ends]
        packets = sum(filter(None, sent))
        # It may be on another network too, so only ports that sent it next to nothing count.
        if ends and None not in sent and packets <= 10 * NOISE and _short(packets, received):
            seen = f"sent {name} {packets:,} packets, and its RDMA counters show {received:,}"
            fix = f"{_AGAIN}, and leave out RDMA devices on other networks"
            yield ends[0].node, switch.POLLED_AS, f"{seen}. {fix}"


def distrust_stale(trial: Trial) -> None:
    witnesses = (_copies, _ports_and_queues, _cables, _hosts)
    for name, commands, reason in [stale for witness in witnesses for stale in witness(trial)]:
        for command in commands:
            trial.devices[name].distrust(command, reason)
