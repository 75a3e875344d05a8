"""Flows, and the messages that are posted to them for a NIC to send."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.clock import IDLE, NEVER, Clock, Event
from twin.engine.headers import DEFAULT_PKEY, Headers
from twin.engine.hop_cache import Step
from twin.engine.packet import BEST_EFFORT, GAP_BYTES, Packet

if TYPE_CHECKING:
    from twin.engine.nic import Nic
    from twin.engine.port import Port
    from twin.engine.posted_pipe import PostedPipe

# Completion statuses are those of libibverbs.
UNFINISHED: Final = -1
SUCCESS: Final = 0
FLUSHED: Final = 5
RETRIES_EXCEEDED: Final = 12
UDP_BYTES: Final = 46  # Ethernet, IPv4 and UDP
CATCH_UP_PACKETS: Final = 8


class Flow(Event):
    """The traffic between two endpoints, in both directions."""

    def __init__(self) -> None:
        super().__init__()
        self.way_out = Step()
        self.way_back = Step()
        self.headers: Headers | None = None
        self.pkey: i64 = DEFAULT_PKEY
        self.back_pkey: i64 = DEFAULT_PKEY

    def deliver(self, packet: Packet, port: Port) -> None:
        """One of its packets has reached the address that it was sent to."""
        raise NotImplementedError

    def suffer(self) -> None:
        """One of its packets was lost, or seems to have been."""


@final
class Workload:
    """Counts unfinished messages, and interrupts the clock when the last one ends."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.unfinished: i64 = 0
        self.writing: i64 = 0  # how many are posted, apart from pipes' slices
        self.pipes: dict[PostedPipe, None] = {}  # those that are under way
        self.changes: i64 = 0  # goes up when one of either starts or ends


@final
class Message(Event):
    """A transfer. It fires when it is due to be posted.

    With no sender, it is work inside a host, which sends nothing and ends after `lasts`.
    """

    def __init__(self, workload: Workload, sender: Sender | None, size: i64, earliest: i64) -> None:
        super().__init__()
        self.workload = workload
        self.sender = sender
        self.size: i64 = size
        self.earliest: i64 = earliest
        self.lasts: i64 = 0
        self.waiting_for: i64 = 0
        self.dependants: list[Message] = []
        self.on_end: Callable[[Message], None] | None = None
        self.doomed = False
        self.writing = False
        self.first_psn: i64 = 0
        self.last_psn: i64 = 0
        self.following: Message | None = None
        self.status: i64 = UNFINISHED
        self.started: i64 = -1
        self.ended: i64 = -1
        self.resent: i64 = 0
        self.longest_stall: i64 = 0
        workload.unfinished += 1

    def wait_for(self, other: Message) -> None:
        self.waiting_for += 1
        other.dependants.append(self)

    def release(self) -> None:
        """Post it at its time, unless it still waits for another."""
        if not self.waiting_for:
            clock = self.workload.clock
            clock.schedule(self, clock.now if self.doomed else max(clock.now, self.earliest))

    def fire(self) -> None:
        clock = self.workload.clock
        if self.doomed:
            self.finish(FLUSHED)
        elif self.sender is not None:
            self.started = clock.now
            if self.on_end is None:
                self.writing = True
                self.workload.writing += 1
                self.workload.changes += 1
            self.sender.post(self)
        elif self.started < 0:
            self.started = clock.now
            clock.schedule(self, clock.now + self.lasts)
        else:
            self.finish(SUCCESS)

    def finish(self, status: i64) -> None:
        if self.writing:
            self.workload.writing -= 1
        self.status = status
        self.ended = self.workload.clock.now
        for dependant in self.dependants:
            dependant.waiting_for -= 1
            dependant.doomed = dependant.doomed or status != SUCCESS
            dependant.release()
        if self.on_end is not None:
            self.on_end(self)
        self.workload.unfinished -= 1
        if not self.workload.unfinished:
            self.workload.clock.interrupted = True


class Sender(Flow):
    """A flow that a NIC paces. It fires when pacing lets it send again."""

    def __init__(self, nic: Nic, destination: i64, hashed: i64, payload: i64) -> None:
        super().__init__()
        self.nic = nic
        self.clock = nic.clock
        self.destination: i64 = destination
        self.hash: i64 = hashed
        self.payload: i64 = payload
        self.tos: i64 = -1  # -1: the NIC's own
        self.limit_mbps: i64 = 0
        self.mbps: i64 = 0  # the rate that it is paced at; 0: the link's
        self.last_sent: i64 = 0
        self.last_size: i64 = 0
        self.due: i64 = NEVER  # when pacing let, or will let, the next packet go
        self.paced_from: i64 = 0
        self.paced_for: i64 = -1  # the `last_sent` that `paced_from` stands for
        self.in_line = False
        self.next_in_line: Sender | None = None
        self.oldest: Message | None = None
        self.newest: Message | None = None
        self.current: Message | None = None  # holds next_psn; None when all is sent
        self.next_psn: i64 = 0
        self.end_psn: i64 = 0

    def own_tos(self) -> i64:
        return self.tos if self.tos >= 0 else self.nic.tos

    def post(self, message: Message) -> None:
        message.first_psn = self.end_psn
        self.end_psn += (message.size + self.payload - 1) // self.payload
        message.last_psn = self.end_psn - 1
        if self.newest is not None:
            self.newest.following = message
        self.newest = message
        if self.oldest is None:
            self.oldest = message
        if self.current is None:
            self.current = message
        self.offer()

    def offer(self) -> None:
        """Join the NIC's transmit queue, now or when pacing allows, if there is data to send."""
        if self.in_line or self.current is None:
            return
        fluid = self.nic.fluid
        if fluid is not None and fluid.takes(self):
            return
        if self.place != IDLE:
            self.clock.cancel(self)
        if not self.mbps:
            self.due = NEVER
            self.nic.line_up(self)
        elif self._pace() > self.clock.now:
            self.clock.schedule(self, self.due)
        else:
            self.nic.line_up(self)

    def _pace(self) -> i64:
        """Gaps count from when a packet was due, so a short wait for the link costs no rate."""
        if self.paced_for != self.last_sent:
            self.paced_for = self.last_sent
            earliest = self.last_sent - self.nic.wire_time(CATCH_UP_PACKETS * self.last_size)
            self.paced_from = min(self.last_sent, max(self.due, earliest))
        self.due = self.paced_from + self.last_size * 8_000_000 // self.mbps
        if self.clock.now > self.last_sent:
            # Idle time builds up no credit for a later burst.
            self.due = max(self.due, self.clock.now)
        return self.due

    def fire(self) -> None:
        self.offer()

    def next_packet(self, message: Message, kind: i64, overhead: i64) -> Packet:
        """Build the packet at `next_psn`, and advance `next_psn`."""
        psn = self.next_psn
        size = self.payload
        if psn == message.last_psn:
            size = (message.size - (psn - message.first_psn) * size + 3) & ~3
            self.current = message.following
        packet = self.nic.issue(self, kind, max(64, size + overhead), self.own_tos())
        packet.destination = self.destination
        packet.hash = self.hash
        packet.psn = psn
        self.next_psn = psn + 1
        self.last_sent = self.clock.now
        self.last_size = packet.size + GAP_BYTES
        return packet

    def take(self, message: Message) -> Packet:
        raise NotImplementedError


@final
class Datagrams(Sender):
    """Best-effort traffic. Nothing is acknowledged: a message ends when it has been sent."""

    def take(self, message: Message) -> Packet:
        packet = self.next_packet(message, BEST_EFFORT, UDP_BYTES)
        if packet.psn == message.last_psn:
            message.finish(SUCCESS)
        return packet

    def deliver(self, packet: Packet, port: Port) -> None:
        """The receiver discards best-effort packets."""
