"""Everything observed in one run, as plain data. Times are fabric time, in picoseconds."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from twin.fabric.model import Endpoint, Fabric
from twin.run.action import Action
from twin.run.flow import Flow
from twin.run.job import Steps
from twin.run.progress import Progress, Service
from twin.run.timeline import State, fabrics_of
from twin.run.transfer import Transfer
from twin.run.work import Work

ROCE_KINDS = ("data", "ack", "cnp")


@dataclass(frozen=True)
class Connection:
    """What the two NICs of one queue pair counted."""

    src: str
    dst: str
    tos: int | None
    """The ToS that the traffic asked for, if it overrode the NIC's."""
    dcqcn: bool
    received: int
    dscps_received: tuple[int, ...]
    marked: int
    not_ect: int
    cnps_sent: int
    cnps_received: int
    naks: int
    timeouts: int
    out_of_order: int = 0
    """Data packets that arrived ahead of one sent before them, or after a lost one.

    Soft-RoCE counts only the first of each gap.
    """


@dataclass(frozen=True)
class Drop:
    """Packets of one kind that were dropped at one port for one reason.

    A new Drop begins whenever a fault starts or ends.
    """

    device: str
    port: str
    priority: int
    reason: str
    kind: str
    packets: int
    first_ps: int
    last_ps: int
    sample: str
    """A description of the first packet."""
    fault: str = ""
    """The fault that the drops are attributed to, if any."""
    late: bool = False
    """Whether the drops went on after the fabric should have recovered from that fault."""

    @property
    def roce(self) -> bool:
        """Whether the packets were RoCE data, ACKs or CNPs."""
        return self.kind in ROCE_KINDS

    @property
    def excused(self) -> bool:
        """Whether the drops are an expected result of a fault, and stopped in time."""
        return bool(self.fault) and not self.late

    @property
    def end(self) -> Endpoint:
        """The device and the port."""
        return Endpoint(self.device, self.port)


@dataclass(frozen=True)
class PauseCounters:
    """The PFC counters of one priority on one port. XON frames are not counted."""

    end: Endpoint
    priority: int
    sent: int
    received: int
    paused_ps: int


@dataclass(frozen=True)
class PortCounters:
    """The packets and bytes that one port sent and received."""

    end: Endpoint
    tx_packets: int
    tx_bytes: int
    rx_packets: int
    rx_bytes: int
    data_packets: int
    """RoCE data packets sent."""
    last_data_ps: int | None


@dataclass(frozen=True)
class GroupCounters:
    """The counters of an ingress priority group, or of a NIC's receive buffer."""

    end: Endpoint
    group: int
    packets: int
    data_packets: int
    best_effort_packets: int
    peak_bytes: int
    peak_headroom: int
    headroom: int
    xoffs: int


@dataclass(frozen=True)
class QueueCounters:
    """The counters of one egress queue."""

    end: Endpoint
    queue: int
    packets: int
    bytes: int
    data_packets: int
    peak_bytes: int
    marks: int
    data_marks: int
    first_mark_ps: int | None
    first_paused_ps: int | None
    first_xoff_ps: int | None
    """When its backlog first made an ingress port of the same switch pause."""


@dataclass(frozen=True)
class PoolCounters:
    """The size and peak occupancy of one buffer pool and its shared headroom, in one slice."""

    device: str
    pool: str
    ingress: bool
    size: int
    peak_bytes: int
    headroom: int
    peak_headroom: int


@dataclass(frozen=True)
class WatchdogEvent:
    """One time that the PFC watchdog detected a storm on a queue."""

    end: Endpoint
    queue: int
    action: str
    detected_ps: int
    restored_ps: int | None


@dataclass(frozen=True)
class Counters:
    """The hardware's counters, leaving out those that stayed at zero."""

    ports: tuple[PortCounters, ...] = ()
    pauses: tuple[PauseCounters, ...] = ()
    groups: tuple[GroupCounters, ...] = ()
    queues: tuple[QueueCounters, ...] = ()
    pools: tuple[PoolCounters, ...] = ()
    watchdogs: tuple[WatchdogEvent, ...] = ()


@dataclass(frozen=True)
class Probe:
    """One attempt to reach a switch's management plane, by every way that the jump host has."""

    switch: str
    at_ps: int
    in_band: bool
    latency_ps: int | None
    """How long the switch took to answer, or None if it did not."""


@dataclass(frozen=True)
class AccessAttempt:
    """A host's attempt, through the fabric, on SSH or SNMP at one of a switch's addresses."""

    host: str
    switch: str
    address: str
    service: str
    answered: bool


@dataclass(frozen=True)
class Sample:
    """The fabric's totals so far, and the pausing priority group that is nearest its limit."""

    at_ps: int
    delivered_bytes: int
    """The bytes of RoCE data frames, with their headers."""
    pause_frames: int
    ecn_marks: int
    roce_drops: int
    fullest: Endpoint | None
    used_bytes: int
    """The occupancy of that priority group, including its headroom."""
    threshold_bytes: int
    """Its XOFF point at this moment."""
    headroom_bytes: int


@dataclass(frozen=True)
class Deadlock:
    """Egress ports that each wait for the next to send, and the last for the first."""

    at_ps: int
    """When it was seen. It formed a little earlier."""
    ports: tuple[Endpoint, ...]


@dataclass(frozen=True)
class Ledger:
    """Packet totals, leaving out pause frames. Each is counted independently of the others."""

    sent: int
    delivered: int
    dropped: int
    in_flight: int

    @property
    def balanced(self) -> bool:
        """Whether every packet that was sent was delivered, dropped or still in flight."""
        return self.sent == self.delivered + self.dropped + self.in_flight


@dataclass(frozen=True, kw_only=True, repr=False)
class Recording:
    """Everything that was observed in one run. Checks judge nothing else."""

    backend: str
    """The name of the backend that ran it."""
    software: str
    """The software that ran the switches' control plane."""
    basis: Mapping[str, tuple[str, ...]]
    """Which parts of the result were `modelled`, `measured` and `true by topology`."""
    seed: int
    """The seed of the run's random choices."""
    states: tuple[State, ...]
    actions: tuple[Action, ...]
    """The changes that the faults made."""
    end_ps: int
    """When the run ended."""
    flows: tuple[Flow, ...]
    """The outcome of each transfer that used the fabric, in the order given.

    A long job has flows only for the steps that `steps` lists.
    """
    connections: tuple[Connection, ...]
    """The counters of each queue pair."""
    drops: tuple[Drop, ...]
    """Every dropped packet, grouped by place and reason."""
    counters: Counters
    """The counters of the switches and NICs."""
    probes: tuple[Probe, ...]
    """The jump host's attempts to reach each switch during the run."""
    ledger: Ledger
    """The packet accounting for the whole run."""
    buffered_bytes: int
    """The bytes that were still in the switches' buffers at the end."""
    work: tuple[Work, ...] = ()
    """The outcome of each compute step and NVLink copy. These do not use the fabric."""
    jobs: tuple[Progress, ...] = ()
    """The progress of each training job and collective."""
    services: tuple[Service, ...] = ()
    """The latencies of each inference service."""
    samples: tuple[Sample, ...] = ()
    """Totals over time, if the backend was opened with `timelines`."""
    knocks: tuple[AccessAttempt, ...] = ()
    """Hosts' attempts on the SSH and SNMP of each switch whose eth0 a fault took down."""
    deadlocks: tuple[Deadlock, ...] = ()
    reroutes_ps: tuple[int, ...] = ()
    """The times at which any switch's routes changed."""
    convergence_wall_s: tuple[float, ...] = ()
    """On a live lab, the wall time that routing took to settle after each change."""
    nic_counters: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The counters of each soft-RoCE NIC, under the names that Linux gives them."""
    assumptions: tuple[str, ...] = ()
    """The values that the twin had to choose because the files do not give them."""
    doubts: tuple[str, ...] = ()
    """Reasons not to trust the run, such as errors in the lab. Any makes every check unproven."""
    transfers: tuple[Transfer, ...] = ()
    """The transfers that `Lab.run` gave the backend to send."""
    until_ps: int = 0
    """The time limit that `Lab.run` gave the backend."""
    stopped_because: str = ""
    """Why the backend stopped the run early, before `until`. It is empty if it did not."""
    steps: tuple[Steps, ...] = ()
    """For each job of over 10,000 transfers: when its steps ended, and which are listed."""
    skipped_packets: int = 0
    """How many of the ledger's packets fast-forward counted without playing them."""

    def __repr__(self) -> str:
        return f"<Recording of {len(self.flows)} flows on {self.backend}, seed {self.seed}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recording as JSON, compressed if the name ends in `.gz`.

        The file holds each switch's whole configuration, including any passwords and keys.
        """
        from twin.run import saved

        saved.write(Path(path), self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recording:
        """Read a file that `save` wrote. It needs no other file, and no code in it is run.

        To judge it again, call `chaos.Run.of(recording).judge(...)`.
        """
        from twin.run import saved

        return saved.read(Path(path), cls)

    @property
    def access_attempts(self) -> tuple[AccessAttempt, ...]:
        """The hosts' attempts to reach a switch's SSH or SNMP through the fabric."""
        return self.knocks

    @property
    def lab_errors(self) -> tuple[str, ...]:
        """What went wrong in the lab itself. Any of these makes every verdict unproven."""
        return self.doubts

    @property
    def fabric(self) -> Fabric:
        """The fabric before any fault."""
        return self.states[0].fabric

    @property
    def fabrics(self) -> list[Fabric]:
        """The fabric in each configuration that the faults put it in."""
        return fabrics_of(self.states)

    @cached_property
    def roce_flows(self) -> tuple[Flow, ...]:
        """The flows that were RoCE, and not best effort."""
        return tuple(flow for flow in self.flows if flow.roce)

    @cached_property
    def roce_lost(self) -> tuple[Drop, ...]:
        """The drops of RoCE packets that are not an expected result of a fault."""
        return tuple(drop for drop in self.drops if drop.roce and not drop.excused)

    @cached_property
    def crossed(self) -> frozenset[Endpoint]:
        """Both ends of each link that RoCE data crossed, or was meant to."""
        ends = {port.end for port in self.counters.ports if port.data_packets}
        ends |= {end for flow in self.roce_flows for end in flow.path}
        for name in {flow.dst for flow in self.roce_flows}:
            ends.update(self.fabric.attachments(self.fabric.nics[name]))
        return frozenset(ends | {self.fabric.peer(end) for end in ends})

    @property
    def skipped(self) -> float:
        """The share of its packets that fast-forward skipped, from 0 to 1."""
        return self.skipped_packets / max(1, self.ledger.sent)

    @property
    def pause_frames(self) -> int:
        """The number of PFC pause frames that switches and NICs sent."""
        return sum(pause.sent for pause in self.counters.pauses)

    @property
    def ecn_marks(self) -> int:
        """The number of times that a switch marked a packet with ECN."""
        return sum(queue.marks for queue in self.counters.queues)

    @property
    def data_packet_hops(self) -> int:
        """The number of times that any port sent a RoCE data packet."""
        return sum(port.data_packets for port in self.counters.ports)

    @property
    def peak_buffer_bytes(self) -> int:
        """The highest occupancy of any ingress pool or priority group."""
        held = [p.peak_bytes + p.peak_headroom for p in self.counters.pools if p.ingress]
        return max(held + [group.peak_bytes for group in self.counters.groups], default=0)

    @property
    def longest_stall_ps(self) -> int:
        """The longest time that a queue pair with data to send went without an ACK."""
        return max((flow.longest_stall_ps for flow in self.flows), default=0)

    @cached_property
    def digest(self) -> str:
        """A hash of the flows, drops and counters. In `sim`, equal runs give equal digests."""
        facts = (
            [
                (f.src, f.dst, f.bytes, f.status, f.start_ps, f.end_ps, f.resent_packets)
                for f in self.flows
            ],
            [
                (d.device, d.port, d.priority, d.reason, d.kind, d.packets, d.last_ps)
                for d in self.drops
            ],
            [(str(p.end), p.tx_packets, p.tx_bytes, p.rx_packets) for p in self.counters.ports],
            [(str(p.end), p.priority, p.sent, p.paused_ps) for p in self.counters.pauses],
            [(str(g.end), g.group, g.peak_bytes, g.peak_headroom) for g in self.counters.groups],
            [(str(q.end), q.queue, q.packets, q.peak_bytes, q.marks) for q in self.counters.queues],
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()
