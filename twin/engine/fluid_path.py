"""A connection's path, found by taking one packet through the switches' own pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING, final

from mypy_extensions import i64

from twin.engine.buffer import PriorityGroup
from twin.engine.nic import Nic
from twin.engine.packet import GAP_BYTES, NOT_ECT, Packet
from twin.engine.port import Port
from twin.engine.queue import Queue
from twin.engine.switch import SwitchPort

if TYPE_CHECKING:
    from twin.engine.fluid_flow import FluidFlow
    from twin.engine.fluid_queue import FluidQueue, Inlet


@final
class Crossing:
    """How a path crosses one switch."""

    def __init__(
        self, packet: Packet, ingress: SwitchPort, group: PriorityGroup, egress: SwitchPort
    ) -> None:
        fluid = egress.fluid
        assert fluid is not None
        self.fluid: FluidQueue = fluid
        self.queue: Queue = egress.queues[egress.queue_of[packet.priority]]
        self.inlet: Inlet | None = None
        self.rate: i64 = 0
        self.since: i64 = 0
        self.arrived = 0.0  # since the queue last shared out its backlog
        self.held = 0.0  # its part of that backlog
        self.listed = False
        self.size: i64 = packet.size  # as it leaves
        self.charged: i64 = 0
        self.ingress = ingress
        self.group = group.parts[egress.column]
        self.priority: i64 = packet.priority
        self.charge: i64 = packet.charge
        self.flow: FluidFlow | None = None
        self.time_left: i64 = 0  # from here to the receiver, with empty queues


@final
class Path:
    def __init__(self, first: Nic, last: Nic, packet: Packet, crossings: list[Crossing]) -> None:
        self.crossings = crossings
        self.first = first
        self.last = last
        self.size: i64 = packet.size
        self.dscp: i64 = packet.dscp  # as it arrives
        self.markable = packet.ecn != NOT_ECT
        # From the moment that a packet has left its NIC.
        self.time: i64 = last.latency
        for crossing in reversed(crossings):
            egress = crossing.fluid.port
            self.time += egress.delay + egress.latency + egress.wire_time(crossing.size + GAP_BYTES)
            crossing.time_left = self.time
        self.time += first.delay + first.latency

    def count(self, packets: i64, size: i64, last_data: i64) -> None:
        """Add packets of `size` bytes in all to its counters. ACKs have no `last_data`."""
        data = packets if last_data >= 0 else 0
        sender: Port = self.first
        sent = size
        for crossing in self.crossings:
            _count_link(sender, crossing.ingress, packets, sent, last_data)
            sender, sent = crossing.fluid.port, size + packets * (crossing.size - self.size)
            group, queue = crossing.group, crossing.queue
            counting = crossing.ingress.groups[crossing.ingress.group_of[crossing.priority]]
            counting.packets += packets
            counting.data_packets += data
            queue.packets += packets
            queue.data_packets += data
            queue.bytes += sent
            group.peak = max(group.peak, crossing.charge)
            queue.peak = max(queue.peak, crossing.charge)
        _count_link(sender, self.last, packets, sent, last_data)


def _count_link(sender: Port, receiver: Port, packets: i64, size: i64, last_data: i64) -> None:
    sender.tx_packets += packets
    sender.tx_bytes += size
    receiver.rx_packets += packets
    receiver.rx_bytes += size
    if last_data >= 0:
        sender.data_packets += packets
        sender.last_data = max(sender.last_data, last_data)


def _follow(first: Nic, last: Nic, packet: Packet) -> Path | None:
    crossings: list[Crossing] = []
    port: Port = first
    while True:
        peer, impairment = port.peer, port.impairment
        if peer is None or not port.up or (impairment is not None and impairment.active()):
            return None
        if not isinstance(peer, SwitchPort):
            arrives = peer is last and last.accepts(packet) and last.receive_buffer is None
            return Path(first, last, packet, crossings) if arrives else None
        if peer.fluid is None or peer.fluid.adapts():
            return None
        packet.port = peer
        group = peer.classify(packet)
        egress = peer.forward(packet)
        if egress is None:
            return None
        crossings.append(Crossing(packet, peer, group, egress))
        egress.rewrite(packet)
        port = egress


def trace(first: Nic, last: Nic, packet: Packet) -> Path | None:
    """A new packet's path, or None if it could be dropped on an idle fabric, or its path vary."""
    ledger = first.ledger
    ledger.tracing = True
    path = _follow(first, last, packet)
    ledger.tracing = False
    ledger.recall(packet)
    return path
