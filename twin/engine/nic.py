"""A NIC: priorities, PFC, a receive buffer, and round-robin service of its flows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.clock import IDLE, Event
from twin.engine.flow import Flow, Sender
from twin.engine.headers import DEFAULT_PKEY, pkeys_match
from twin.engine.ledger import MTU, NIC_FULL, NO_ROUTE, PKEY, Ledger
from twin.engine.packet import ACK, BEST_EFFORT, CNP, DATA, ETHERNET_BYTES, GAP_BYTES, Fifo, Packet
from twin.engine.port import Port
from twin.engine.scheduler import Scheduler

if TYPE_CHECKING:
    from twin.engine.fluid_nic import FluidNic

EQUAL_WEIGHT: Final = 16


@final
class TransmitQueue:
    """One priority's transmit side. ACKs and CNPs go ahead of the flows, which take turns."""

    def __init__(self) -> None:
        self.urgent = Fifo()
        self.first: Sender | None = None
        self.last: Sender | None = None


@final
class ReceiveBuffer(Event):
    """Holds data for a host that is slower than its link. It fires as each packet drains.

    Lossy priorities have a buffer of their own, of the same size, so they cannot take the headroom.
    Data must reach it on time, or it would need more headroom, so the answers pay what data owes.
    """

    def __init__(self, nic: Nic) -> None:
        super().__init__()
        self.nic = nic
        self.fifo = Fifo()
        self.mbps: i64 = 1
        self.size: i64 = 0
        self.xoff: i64 = 0
        self.used: i64 = 0
        self.lossy: i64 = 0
        self.peak: i64 = 0
        self.xoffs: i64 = 0
        self.packets: i64 = 0
        self.data_packets: i64 = 0
        self.pausing: i64 = 0
        nic.settles = ~(1 << DATA | 1 << BEST_EFFORT)

    def accept(self, packet: Packet) -> None:
        nic = self.nic
        self.packets += 1
        if packet.kind == DATA:
            self.data_packets += 1
        bit = nic.lossless & 1 << packet.priority
        if (self.used if bit else self.lossy) + packet.size > self.size:
            nic.ledger.drop(packet, nic, NIC_FULL)
            return
        packet.charge = packet.size if bit else 0
        self.used += packet.charge
        self.lossy += packet.size - packet.charge
        self.peak = max(self.peak, self.used)
        if self.used > self.xoff and bit & ~self.pausing:
            self.pausing |= bit
            self.xoffs += 1
            nic.review_pause()
        self.fifo.push(packet)
        self._drain()

    def _drain(self) -> None:
        head = self.fifo.head
        if head is not None and self.place == IDLE:
            clock = self.nic.clock
            clock.schedule(self, clock.now + head.size * 8_000_000 // self.mbps)

    def fire(self) -> None:
        packet = self.fifo.pop()
        self.used -= packet.charge
        self.lossy -= packet.size - packet.charge
        if self.pausing and self.used <= self.xoff >> 1:
            self.pausing = 0
            self.nic.review_pause()
        self.nic.unpaid = packet.owed
        self.nic.hand_over(packet)
        self._drain()


@final
class Nic(Port):
    def __init__(self, ledger: Ledger, index: i64, address: i64) -> None:
        super().__init__(ledger, index)
        self.settles = -1
        self.fluid: FluidNic | None = None
        self.unpaid: i64 = 0  # what the last packet out of its receive buffer owed
        self.address: i64 = address
        self.priority_of = bytes(64)  # by DSCP
        self.tagged = False
        self.pkeys: list[int] = [DEFAULT_PKEY]
        self.usual_pkey: i64 = DEFAULT_PKEY  # a full member's among them, which needs no search
        self.data_bytes: i64 = 0  # of the RoCE data frames delivered to the host
        self.tos: i64 = 0
        self.cnp_tos: i64 = 0
        self.lossless: i64 = 0  # a bit for each priority with PFC on
        self.storming: i64 = 0  # a bit for each priority in an injected PFC storm
        self.ignores_cnps = False
        self.lanes: list[TransmitQueue] = [TransmitQueue() for _ in range(8)]
        self.scheduler = Scheduler()
        self.receive_buffer: ReceiveBuffer | None = None
        for priority in range(i64(8)):
            self.scheduler.configure(priority, False, EQUAL_WEIGHT)

    def issue(self, flow: Flow, kind: i64, size: i64, tos: i64) -> Packet:
        packet = self.ledger.issue(flow, self, kind, size)
        packet.dscp = tos >> 2
        packet.ecn = tos & 3
        packet.priority = self.priority_of[tos >> 2]
        if self.tagged:
            packet.pcp = packet.priority
        return packet

    def send(self, packet: Packet) -> None:
        """Send a packet ahead of the flows of its priority."""
        if self.fluid is not None:
            self.fluid.carry(packet.size + GAP_BYTES)
            if packet.kind > CNP:
                self.fluid.disturb()
        packet.owed += self.unpaid
        urgent = self.lanes[packet.priority].urgent
        if packet.kind == ACK and urgent.length:
            self._coalesce(urgent, packet.flow)
        urgent.push(packet)
        self.backlog |= 1 << packet.priority
        self.kick()

    def _coalesce(self, urgent: Fifo, flow: Flow) -> None:
        """ACKs are cumulative, so a paused responder keeps only the newest one for a flow."""
        for _ in range(urgent.length):
            waiting = urgent.pop()
            if waiting.kind == ACK and waiting.flow is flow:
                self.ledger.recall(waiting)
            else:
                urgent.push(waiting)

    def line_up(self, sender: Sender) -> None:
        priority: i64 = self.priority_of[sender.own_tos() >> 2]
        lane = self.lanes[priority]
        sender.in_line = True
        if lane.last is None:
            lane.first = sender
        else:
            lane.last.next_in_line = sender
        lane.last = sender
        self.backlog |= 1 << priority
        self.kick()

    def withdraw(self, sender: Sender) -> None:
        """Remove a flow from the transmit queue, because it no longer has anything to send."""
        for priority in range(i64(8)):
            lane = self.lanes[priority]
            previous: Sender | None = None
            current = lane.first
            while current is not None and current is not sender:
                previous = current
                current = current.next_in_line
            if current is not None:
                self._unlink(priority, lane, previous, current)

    def _unlink(
        self, priority: i64, lane: TransmitQueue, previous: Sender | None, sender: Sender
    ) -> None:
        if previous is None:
            lane.first = sender.next_in_line
        else:
            previous.next_in_line = sender.next_in_line
        if sender.next_in_line is None:
            lane.last = previous
        else:
            sender.next_in_line = None
        sender.in_line = False
        if lane.first is None and not lane.urgent.length:
            self.backlog &= ~(1 << priority)

    def take(self) -> Packet:
        priority = self.scheduler.pick(self.backlog & ~self.blocked)
        lane = self.lanes[priority]
        if lane.urgent.length:
            packet = lane.urgent.pop()
            if lane.first is None and not lane.urgent.length:
                self.backlog &= ~(1 << priority)
        else:
            sender = lane.first
            assert sender is not None
            message = sender.current
            assert message is not None
            self._unlink(priority, lane, None, sender)
            packet = sender.take(message)
            sender.offer()
        self.scheduler.charge(packet.size)
        return packet

    def accepts(self, packet: Packet) -> bool:
        """If not, the packet has been dropped."""
        packet.priority = self.priority_of[packet.dscp]
        if packet.destination != self.address:
            self.ledger.drop(packet, self, NO_ROUTE)
        elif packet.size - ETHERNET_BYTES > self.mtu:
            self.ledger.drop(packet, self, MTU)
        elif packet.flow.pkey != self.usual_pkey and not self._admits(packet):
            self.ledger.drop(packet, self, PKEY)
        else:
            return True
        return False

    def receive(self, packet: Packet) -> None:
        if not self.accepts(packet):
            return
        if self.receive_buffer is not None and packet.kind in (DATA, BEST_EFFORT):
            self.receive_buffer.accept(packet)
        else:
            self.hand_over(packet)

    def _admits(self, packet: Packet) -> bool:
        if packet.kind > CNP:  # not RoCE
            return True
        key = packet.flow.pkey if packet.kind == DATA else packet.flow.back_pkey
        return any(pkeys_match(key, own) for own in self.pkeys)

    def hand_over(self, packet: Packet) -> None:
        if packet.kind == DATA:
            self.data_bytes += packet.size
        packet.flow.deliver(packet, self)
        self.ledger.deliver(packet)

    def pause_changed(self) -> None:
        self.blocked = self.pfc.paused & self.lossless
        if self.fluid is not None and self.pfc.paused:
            self.fluid.alarm()
        self.kick()

    def review_pause(self) -> None:
        buffer = self.receive_buffer
        self.pfc.request(self.storming | (buffer.pausing & self.lossless if buffer else 0))

    def held(self) -> i64:
        buffered = self.receive_buffer.fifo.length if self.receive_buffer else 0
        return buffered + sum(lane.urgent.length for lane in self.lanes)
