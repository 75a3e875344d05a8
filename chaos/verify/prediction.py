"""The measured figures beside those that the twin gives for the same incast.

Counters hold no times, so only figures that do not depend on how long the traffic ran are compared.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import twin
from chaos.analysis import PinnedFlow, TrafficPlan
from chaos.lab import Lab
from chaos.verify import losses, signals
from chaos.verify.trial import Trial
from chaos.verify.window import NOISE
from twin.fabric.model import Endpoint
from twin.inputs.counters.reading import Key
from twin.run.recording import Recording
from twin.run.transfer import SOURCE_PORTS

QUEUE_PAIRS = 8
"""How many each sender of the leaf-pair sheet's incast has."""
_CLOSE = 0.25
_MOST_SENDERS = 8


@dataclass(frozen=True)
class Figure:
    name: str
    predicted: int | str
    measured: int | str | None
    """None if the counters do not show it."""
    agrees: bool | None
    note: str = ""


def _incast(trial: Trial) -> tuple[list[str], str] | None:
    """The senders and the receiver, if nearly all the bytes to hosts went to one NIC."""
    fabric, delivered, sent = trial.fabric, Counter[str](), Counter[str]()
    for end in trial.ends:
        if (nic := fabric.nic_at.get(fabric.peer(end))) and trial.peer(end):
            delivered[nic.name] += trial.grown(end, "Counter/bytes", trial.queues(end)) or 0
            sent[nic.name] += trial.grown(end, "RX_OK") or 0
    if not delivered.total() or trial.exits:
        return None
    ((receiver, most),) = delivered.most_common(1)
    del sent[receiver]
    senders = [name for name, packets in sent.items() if packets > sent.total() / 50]
    fits = most >= 0.9 * delivered.total() and 0 < len(senders) <= _MOST_SENDERS
    return (senders, receiver) if fits else None


def _played(trial: Trial, senders: Sequence[str], receiver: str) -> list[Recording]:
    """As the hosts are set and, if the switches had to pause, with DCQCN off too."""
    plan, lab = TrafficPlan(trial.running), Lab(twin.open(trial.running))
    flows: list[PinnedFlow] = []
    for sender in senders:
        hashed = [plan.flow(sender, receiver, port) for port in SOURCE_PORTS[: 8 * QUEUE_PAIRS]]
        # The real hash is not the twin's, so keep to the links that the real flows took.
        taken = [f for f in hashed if all((trial.roce_sent(e) or 0) > NOISE for e in f.path[1:])]
        flows += (taken or hashed)[:QUEUE_PAIRS]
    # A real trial lasts seconds, which is long enough for pauses to fill every buffer on the way.
    crossed: dict[str, set[Endpoint]] = {}
    for flow in flows:
        crossed.setdefault(flow.src, set()).update(map(trial.fabric.peer, flow.path[:-1]))
    held = max(sum(map(plan.xoff_bytes, ends)) for ends in crossed.values())
    sizes = {True: 2 * plan.incast_bytes(flows)}
    sizes |= {False: 4 * held} if signals.pauses(trial) else {}
    runs = ([f.write(size // QUEUE_PAIRS, dcqcn=on) for f in flows] for on, size in sizes.items())
    return [lab.run(writes, stop_at_loss=True).recording for writes in runs]


def _whether(name: str, predicted: bool, measured: int | None, note: str) -> Figure:
    agrees = None if measured is None else predicted == bool(measured)
    return Figure(name, "some" if predicted else 0, measured, agrees, note * (agrees is False))


def _peak(trial: Trial, title: str, key: Key, node: str, predicted: int) -> Figure:
    """A watermark is the peak since it was cleared, so it is this trial's only if it rose."""
    device = trial.devices[node]
    name, measured = f"{title} at {node}:{key.place}, bytes", device.last.get(key)
    if measured is None or not device.grown.get(key):
        note = "the watermark did not rise between the readings" * (measured is not None)
        return Figure(name, predicted, None, None, note)
    if key.name == "headroom_peak":
        # The model takes the slowest reaction that the standard allows, so less is no error.
        if measured <= predicted * (1 + _CLOSE):
            return Figure(name, predicted, measured, True, "the prediction is a worst case")
        note = "the model is too hopeful: check the cable's length, and leave more headroom"
        return Figure(name, predicted, measured, False, note)
    if abs(measured - predicted) <= _CLOSE * predicted:
        return Figure(name, predicted, measured, True)
    note = f"the model's is too {'low' if measured > predicted else 'high'} for this traffic"
    if not signals.pauses(trial):
        note += ", and queue depths under DCQCN are its weak point"
    return Figure(name, predicted, measured, False, note)


def _figures(
    trial: Trial, runs: Sequence[Recording], senders: Sequence[str], receiver: str
) -> Iterator[Figure]:
    fabric, priority, last = trial.fabric, trial.fabric.intent.priority, runs[-1].counters
    port = max(fabric.attachments(fabric.nics[receiver]), key=lambda e: trial.roce_sent(e) or 0)
    yield _whether(
        "RoCE packets dropped",
        any(run.roce_lost for run in runs),
        sum(loss.packets for loss in losses.dropped(trial)) or _none_dropped(trial),
        "the model is wrong, or a device is not set as the twin was told",
    )
    yield _whether(
        "ECN marks",
        any(run.ecn_marks for run in runs),
        signals.marked_packets(trial) or trial.grown(port, "EcnMarked/pkts", trial.queues(port)),
        "the queue was not as deep as in the model, or the other way round",
    )
    queues: Mapping[Endpoint, int] = {
        q.end: q.peak_bytes for q in last.queues if q.queue == trial.queues(port)[0]
    }
    key = Key("queue_peak", port.port, trial.queues(port)[0])
    yield _peak(
        trial,
        "Deepest queue",
        key,
        port.node,
        max(queues.get(e, 0) for e in fabric.attachments(fabric.nics[receiver])),
    )
    for end in (fabric.attachment(fabric.nics[name]) for name in senders):
        frames = trial.grown(end, "Tx PFC", [priority])
        paused = any(p.sent for run in runs for p in run.counters.pauses if p.end == end)
        yield _whether(
            f"Pause frames from {end}",
            paused,
            frames,
            "the buffer filled less than in the model"
            if paused
            else "the model's buffer never filled",
        )
        own = [
            g for g in last.groups if g.end == end and g.group == trial.groups(end)[0] and g.xoffs
        ]
        for group in own if frames else ():
            reserved = (
                trial.running.switches[end.node].buffers.group(end.port, group.group).reserved
            )
            peaks = {
                "Shared buffer": ("shared_peak", group.peak_bytes - reserved),
                "Headroom": ("headroom_peak", group.peak_headroom),
            }
            for title, (name, size) in peaks.items():
                yield _peak(trial, title, Key(name, end.port, group.group), end.node, size)


def _none_dropped(trial: Trial) -> int | None:
    counters = (("PG drops", trial.groups), ("Drop/pkts", trial.queues))
    known = (trial.grown(end, name, at(end)) for end in trial.ends for name, at in counters)
    return None if None in known else 0


def compare(trial: Trial) -> tuple[str, list[Figure]]:
    """What the twin played, and the figures. There are none unless the traffic was an incast."""
    if not (incast := _incast(trial)):
        return "", []
    senders, receiver = incast
    played = f"{QUEUE_PAIRS} queue pairs from each of {', '.join(senders)} to {receiver}"
    return played, list(_figures(trial, _played(trial, *incast), *incast))
