"""A reliable connection: both queue pairs of one stream of RDMA writes.

The responder executes the expected PSN, acknowledges a duplicate, and answers a gap with one
NAK. The requester goes back to the first unacknowledged PSN on a NAK or a timeout. When its
retries run out, that message fails with status 12 and the rest are flushed.

With adaptive retransmission, the requester also goes back before its first timeout, after waits
that double. Those resends use no retry, so it gives up at the same time.

With out-of-order placement, the responder keeps early packets and NAKs only a gap that persists.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.clock import IDLE, Event
from twin.engine.dcqcn import RateControl
from twin.engine.flow import FLUSHED, RETRIES_EXCEEDED, SUCCESS, Message, Sender
from twin.engine.nic import Nic
from twin.engine.packet import ACK, BACKLOG, CE, CNP, DATA, NAK, NOT_ECT, Packet
from twin.engine.port import Port

if TYPE_CHECKING:
    from twin.engine.fluid_flow import FluidFlow

HEADER_BYTES: Final = 62
RETH_BYTES: Final = 16
ACK_BYTES: Final = 66
CNP_BYTES: Final = 78
# A slow flow asks for ACKs by time, so that ACK coalescing alone never causes a timeout.
ASK_AFTER_PS: Final = 50_000_000


@final
class AckTimer(Event):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection

    def fire(self) -> None:
        self.connection.check_timeout()


@final
class Reordering(Event):
    """The packets placed ahead of a gap. It fires to check if the gap has lasted too long."""

    def __init__(self, connection: Connection, patience: i64) -> None:
        super().__init__()
        self.connection = connection
        self.patience: i64 = patience
        self.early: dict[int, bool] = {}  # PSN -> whether it asked for an ACK
        self.since: i64 = 0

    def keep(self, packet: Packet) -> None:
        if not self.early:
            self._wait()
        self.early[packet.psn] = packet.wants_ack

    def _wait(self) -> None:
        clock = self.connection.clock
        self.since = clock.now
        if self.place == IDLE:
            clock.schedule(self, clock.now + self.patience)

    def catch_up(self) -> bool:
        """Advance past the early packets now in sequence. True if any asked for an ACK."""
        connection = self.connection
        asked = False
        while connection.expected in self.early:
            asked = self.early.pop(connection.expected) or asked
            connection.expected += 1
        if self.early:
            self._wait()
        return asked

    def fire(self) -> None:
        clock = self.connection.clock
        if not self.early:
            return
        if clock.now < self.since + self.patience:
            clock.schedule(self, self.since + self.patience)
        else:
            self.connection.report_gap()


@final
class Connection(Sender):
    def __init__(self, nic: Nic, responder: Nic, hashed: i64, back_hash: i64, payload: i64) -> None:
        super().__init__(nic, responder.address, hashed, payload)
        # The requester.
        self.timeout: i64 = 0  # 0: never
        self.first_wait: i64 = 0
        self.patience: i64 = 0  # from `waiting_since` until it next resends
        self.retry_count: i64 = 7
        self.ack_every: i64 = 1
        self.first_header: i64 = RETH_BYTES  # a SEND has none
        self.control: RateControl | None = None
        self.timer: AckTimer | None = None
        self.unacked: i64 = 0
        self.unsent: i64 = 0  # the first PSN never sent
        self.unasked: i64 = 0
        self.last_asked: i64 = 0
        self.waiting_since: i64 = 0
        self.last_progress: i64 = 0
        self.retries: i64 = 0
        self.failed = False
        self.timeouts: i64 = 0
        self.cnps_received: i64 = 0
        # The responder.
        self.responder = responder
        self.back_hash: i64 = back_hash
        self.cnp_period: i64 = -1  # -1: it sends none
        self.expected: i64 = 0
        self.naked = False
        self.reordering: Reordering | None = None
        self.out_of_order: i64 = 0
        self.last_cnp: i64 = -1
        self.received: i64 = 0
        self.marked: i64 = 0
        self.not_ect: i64 = 0
        self.dscps_seen: i64 = 0  # a bit for each; DSCP 32 and up are in `high_dscps_seen`
        self.high_dscps_seen: i64 = 0
        self.naks: i64 = 0
        self.cnps_sent: i64 = 0
        # Fast-forward.
        self.fluid: FluidFlow | None = None
        self.signals = False  # it carries only clear-to-sends
        self.recovered_at: i64 = 0  # its last loss is repaired once `unacked` has got here
        # Skipped PSNs that follow packets still in flight, and whether an ACK waits for them.
        self.skip_from: i64 = -1
        self.skip_to: i64 = -1
        self.skip_asked = False

    def set_timer(self, first_wait: i64, timeout: i64, retry_count: i64) -> None:
        self.first_wait = first_wait
        self.patience = first_wait
        self.timeout = timeout
        self.retry_count = retry_count

    def post(self, message: Message) -> None:
        if self.failed:
            message.finish(FLUSHED)
            return
        if self.oldest is None:
            self.last_progress = self.clock.now
        if self.control is not None:
            self.control.resume()
        super().post(message)

    def take(self, message: Message) -> Packet:
        now = self.clock.now
        psn = self.next_psn
        extra: i64 = self.first_header if psn == message.first_psn else 0
        packet = self.next_packet(message, DATA, HEADER_BYTES + extra)
        self.unasked += 1
        packet.wants_ack = (
            self.unasked >= self.ack_every
            or psn == message.last_psn
            or now - self.last_asked > ASK_AFTER_PS
        )
        if packet.wants_ack:
            self.unasked = 0
            self.last_asked = now
        if psn < self.unsent:
            message.resent += 1
        else:
            if self.unsent == self.unacked:
                self._wait()
            self.unsent = psn + 1
        if self.control is not None and self.mbps:
            self.control.sent(packet.size)
        return packet

    def skip(self, message: Message, packets: i64, gap: i64) -> None:
        """Count the message's next packets as sent and received, with an ACK every `gap`."""
        first, end = self.next_psn, self.next_psn + packets
        if self.unsent == self.unacked:
            self._wait()
        self.next_psn = end
        self.unsent = end
        if end > message.last_psn:
            self.current = message.following
        if self.expected == first:
            self.expected = end
            self.last_progress = max(self.last_progress, self.clock.now - gap)
            return
        if self.skip_from < 0:
            self.skip_from = first
        self.skip_to = end

    def postpone(self, time: i64) -> None:
        """Make its timers carry on, after a jump of the clock, as if no time had passed."""
        self.waiting_since += time
        self.last_progress += time

    def may_skip(self) -> bool:
        whole = self.unacked >= self.recovered_at and self.next_psn == self.unsent
        return whole and (self.skip_from < 0 or self.skip_to == self.next_psn)

    def skipped_ack(self, unacked: i64) -> None:
        if self.expected < unacked:
            self.skip_asked = True
        elif not self.failed:
            self._acknowledged(unacked)

    def suffer(self) -> None:
        if self.nic.fluid is not None:
            self.nic.fluid.forward.alarms += 1
            self.nic.fluid.stop()
        self.recovered_at = self.unsent

    def _wait(self) -> None:
        self.waiting_since = self.clock.now
        timer = self.timer
        if timer is None:
            timer = AckTimer(self)
            self.timer = timer
        if self.timeout and timer.place == IDLE:
            self.clock.schedule(timer, self.clock.now + self.patience)

    def check_timeout(self) -> None:
        """The timer is not reset on every ACK, so check here whether the timeout has passed."""
        timer = self.timer
        if timer is None or self.unacked == self.unsent:
            return
        if self.clock.now < self.waiting_since + self.patience:
            self.clock.schedule(timer, self.waiting_since + self.patience)
            return
        self.suffer()
        self.timeouts += 1
        if self.patience < self.timeout:
            self.patience = min(2 * self.patience + self.first_wait, self.timeout)
            self.clock.schedule(timer, self.waiting_since + self.patience)
            self._go_back()
            return
        self.retries += 1
        if self.retries > self.retry_count:
            self._fail()
        else:
            self._wait()
            self._go_back()

    def _fail(self) -> None:
        self.note_stall()
        self.failed = True
        self.current = None
        self.nic.withdraw(self)
        status: i64 = RETRIES_EXCEEDED
        while self.oldest is not None:
            self.oldest.finish(status)
            self.oldest = self.oldest.following
            status = FLUSHED

    def _go_back(self) -> None:
        self.next_psn = self.unacked
        self.current = self.oldest
        if self.current is None:
            self.nic.withdraw(self)
        elif self.control is not None:
            self.control.resume()
        self.offer()

    def note_stall(self) -> None:
        message = self.oldest
        if message is not None:
            message.longest_stall = max(message.longest_stall, self.clock.now - self.last_progress)

    def _acknowledged(self, unacked: i64) -> None:
        if unacked <= self.unacked:
            return
        self.note_stall()
        self.unacked = unacked
        self.retries = 0
        self.last_progress = self.clock.now
        self.waiting_since = self.clock.now
        if self.patience != self.first_wait and self.timer is not None:
            self.patience = self.first_wait
            self.clock.reschedule(self.timer, self.clock.now + self.patience)
        while self.oldest is not None and self.oldest.last_psn < unacked:
            self.oldest.finish(SUCCESS)
            self.oldest = self.oldest.following
        if unacked > self.next_psn:
            self._go_back()

    def deliver(self, packet: Packet, port: Port) -> None:
        if packet.kind == DATA:
            self._respond(packet)
        elif packet.kind == CNP:
            self.cnps_received += 1
            if self.control is not None:
                self.control.notified()
        elif packet.kind == BACKLOG:
            if packet.ecn == CE:
                self.note_mark(0)
        elif self.failed:
            return
        elif packet.kind == ACK:
            self._acknowledged(packet.psn + 1)
        elif packet.psn >= self.unacked:
            self.suffer()
            self._acknowledged(packet.psn)
            self._go_back()

    def note_dscp(self, dscp: i64) -> None:
        if dscp < 32:
            self.dscps_seen |= 1 << dscp
        else:
            self.high_dscps_seen |= 1 << (dscp - 32)

    def _respond(self, packet: Packet) -> None:
        self.received += 1
        self.note_dscp(packet.dscp)
        if packet.ecn == CE:
            self.note_mark(0)
        elif packet.ecn == NOT_ECT:
            self.not_ect += 1
        reordering = self.reordering
        if packet.psn > self.expected:
            self.out_of_order += 1
            if reordering is None:
                self.report_gap()
            else:
                reordering.keep(packet)
            return
        asked = packet.wants_ack
        if packet.psn == self.expected:
            self.expected += 1
            self.naked = False
            if reordering is not None and reordering.early:
                asked = reordering.catch_up() or asked
            if self.expected == self.skip_from:
                asked = asked or self.skip_asked
                self.expected = self.skip_to
                self.skip_from = -1
                self.skip_asked = False
        if asked:
            self._answer(ACK, self.expected - 1, 0)

    def note_mark(self, early: i64) -> None:
        """A marked packet has arrived, or a skipped one will after the time `early`."""
        self.marked += 1
        now = self.clock.now
        if self.cnp_period >= 0 and (self.last_cnp < 0 or now - self.last_cnp >= self.cnp_period):
            self.last_cnp = now
            self.cnps_sent += 1
            self._answer(CNP, 0, early)

    def report_gap(self) -> None:
        if not self.naked:
            self.naked = True
            self.naks += 1
            self._answer(NAK, self.expected, 0)

    def _answer(self, kind: i64, psn: i64, early: i64) -> None:
        packet = self.answer(kind)
        packet.psn = psn
        packet.owed += early
        self.responder.send(packet)

    def answer(self, kind: i64) -> Packet:
        nic = self.responder
        if kind == CNP:
            packet = nic.issue(self, kind, CNP_BYTES, nic.cnp_tos)
        else:
            packet = nic.issue(self, kind, ACK_BYTES, self.tos if self.tos >= 0 else nic.tos)
        packet.destination = self.nic.address
        packet.hash = self.back_hash
        return packet
