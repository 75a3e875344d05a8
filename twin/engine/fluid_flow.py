"""A connection that sends a rate. Its packets are counted, and its ACKs are worked out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.clock import Event
from twin.engine.fast_forward import BYTES_PER_PS, LONGEST_WAIT_PS, Gate
from twin.engine.flow import Message
from twin.engine.fluid_path import Path, trace
from twin.engine.packet import ACK, DATA, GAP_BYTES
from twin.engine.rc import ACK_BYTES, ASK_AFTER_PS, HEADER_BYTES, Connection

if TYPE_CHECKING:
    from twin.engine.fluid_nic import FluidNic

# A rate cannot stand for fewer packets than this, nor for packets further apart.
FEWEST_PACKETS: Final = 8
SLOWEST_MBPS: Final = 500
# Skipped ACKs only take a share of their links, so they must be a small part of the traffic.
_DATA_PER_ACK_BYTE: Final = 40


@final
class Ack(Event):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection
        self.unacked: i64 = connection.next_psn

    def fire(self) -> None:
        self.connection.skipped_ack(self.unacked)


@final
class FluidFlow:
    def __init__(self, connection: Connection, source: FluidNic) -> None:
        self.running = False
        self.rate: i64 = 0
        self.limit_mbps: i64 = 0
        self.left = 0.0  # of its current message, in bytes on the wire
        self.connection = connection
        self.source = source
        self.wire: i64 = connection.payload + HEADER_BYTES + GAP_BYTES
        self.gates: list[Gate] = []
        self.out: Path | None = None  # None: it can never be skipped
        self.back: Path | None = None
        self.acked_at: i64 = 0
        # What has been skipped, and is not yet in the ports' counters.
        self.packets: i64 = 0
        self.bytes: i64 = 0
        self.acks: i64 = 0
        self.last_data: i64 = -1
        nic = connection.nic
        self.priority: i64 = nic.priority_of[connection.own_tos() >> 2]
        # The largest packet is the first, but most are those that follow it.
        if self._trace(connection.first_header) is not None:
            self._join(self._trace(0), trace(connection.responder, nic, connection.answer(ACK)))

    def _trace(self, extra: i64) -> Path | None:
        own = self.connection
        packet = own.nic.issue(own, DATA, own.payload + HEADER_BYTES + extra, own.own_tos())
        packet.destination = own.destination
        packet.hash = own.hash
        return trace(own.nic, own.responder, packet)

    def _join(self, out: Path | None, back: Path | None) -> None:
        own, far = self.connection, self.connection.responder.fluid
        if out is None or back is None or far is None:
            return
        crossings = out.crossings + back.crossings
        slowest = out.time + back.time + 2 * ASK_AFTER_PS + len(crossings) * LONGEST_WAIT_PS
        if own.timeout and own.first_wait < slowest:
            return
        if own.ack_every * self.wire < _DATA_PER_ACK_BYTE * (ACK_BYTES + GAP_BYTES):
            return
        for crossing in out.crossings:
            crossing.flow = self
            if not crossing.fluid.admits(crossing, out.markable):
                return
        self.out, self.back = out, back
        self.gates = [self.source, far]
        for crossing in crossings:
            self.gates.append(crossing.fluid)
        for gate in self.gates:
            gate.flows.append(self)

    def fits(self) -> bool:
        """Whether a rate can stand for its current message."""
        own = self.connection
        message = own.current
        if message is None:
            return True
        if own.mbps and own.mbps < SLOWEST_MBPS:
            return False
        return own.signals or message.last_psn - message.first_psn + 1 >= FEWEST_PACKETS

    def may_start(self) -> bool:
        if self.out is None or not self.fits() or not self.connection.may_skip():
            return False
        for gate in self.gates:  # noqa: SIM110  A loop compiles to much less than a generator.
            if gate.hot and not gate.cools():
                return False
        return True

    def unsent(self, message: Message) -> i64:
        """The rest of a message, in bytes on the wire."""
        own = self.connection
        done = own.next_psn - message.first_psn
        packets = message.last_psn + 1 - own.next_psn
        data = (message.size - done * own.payload + 3) & ~3
        return data + packets * (HEADER_BYTES + GAP_BYTES) + (0 if done else own.first_header)

    def set_rate(self, rate: i64) -> None:
        out = self.out
        assert out is not None
        self.rate = rate
        for crossing in out.crossings:
            size = crossing.size + GAP_BYTES
            crossing.fluid.change(crossing, rate if size == self.wire else rate * size // self.wire)

    def round_trip(self) -> i64:
        out, back = self.out, self.back
        if out is None or back is None:
            return 0
        time = out.time + back.time
        for crossing in out.crossings:
            time += crossing.fluid.wait(crossing.queue)
        for crossing in back.crossings:
            time += crossing.fluid.wait(crossing.queue)
        return time

    def finish(self, message: Message, after: i64) -> None:
        """The message's last packet leaves the NIC `after` this time."""
        packets = message.last_psn + 1 - self.connection.next_psn
        self._skip(message, packets, self.unsent(message) - packets * GAP_BYTES, after)

    def catch_up(self, message: Message) -> None:
        """Count the whole packets that its rate has sent so far."""
        own = self.connection
        sent = i64(int((float(self.unsent(message)) - self.left) / float(self.wire)))
        packets = min(sent, message.last_psn - own.next_psn)
        if packets > 0:
            extra = own.first_header if own.next_psn == message.first_psn else 0
            self._skip(message, packets, packets * (self.wire - GAP_BYTES) + extra, 0)

    def _skip(self, message: Message, packets: i64, size: i64, after: i64) -> None:
        own = self.connection
        clock = own.clock
        gap = i64(int(float(self.wire) / (BYTES_PER_PS * float(self.rate)))) if self.rate else 1
        every = min(own.ack_every, ASK_AFTER_PS // gap + 1)
        own.skip(message, packets, every * gap)
        own.unasked += packets
        acks = own.unasked // every
        own.unasked -= acks * every
        if own.next_psn > message.last_psn and own.unasked:
            acks += 1
            own.unasked = 0
        own.last_asked = clock.now
        self._tally(packets, size, acks)
        self._carry(self.back, acks * (ACK_BYTES + GAP_BYTES))
        if own.signals:
            self._carry(self.out, size + packets * GAP_BYTES)
        self.acked_at = max(self.acked_at, clock.now + after + self.round_trip())
        clock.schedule(Ack(own), self.acked_at)
        if own.control is not None and own.mbps:
            own.control.sent(size)

    def _carry(self, path: Path | None, size: i64) -> None:
        assert path is not None
        assert path.first.fluid is not None
        path.first.fluid.carry(size)
        for crossing in path.crossings:
            crossing.fluid.carry(size)

    def repeat(self, size: i64, times: i64) -> None:
        """Count messages of this size, which are never posted, as sent and acknowledged."""
        own = self.connection
        packets = (size + own.payload - 1) // own.payload
        frames = ((size + 3) & ~3) + packets * HEADER_BYTES + own.first_header
        acks = (packets + own.ack_every - 1) // own.ack_every
        self._tally(times * packets, times * frames, times * acks)

    def _tally(self, packets: i64, size: i64, acks: i64) -> None:
        own, forward = self.connection, self.source.forward
        self.packets += packets
        self.bytes += size
        self.acks += acks
        self.last_data = own.clock.now
        own.received += packets
        own.responder.data_bytes += size
        forward.ledger.sent += packets + acks
        forward.ledger.delivered += packets + acks
        forward.skipped += packets + acks

    def count(self) -> None:
        out, back, own = self.out, self.back, self.connection
        if out is None or back is None or not self.packets:
            return
        out.count(self.packets, self.bytes, self.last_data)
        back.count(self.acks, self.acks * ACK_BYTES, -1)
        own.note_dscp(out.dscp)
        if not out.markable:
            own.not_ect += self.packets
        self.packets = 0
        self.bytes = 0
        self.acks = 0
