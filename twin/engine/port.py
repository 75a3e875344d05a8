"""One end of a cable: serialisation, propagation, latency and carrier.

A packet owes the latency of each device that it passes, and waits it all out on its last cable.
That takes no event, and keeps it out of the PFC loops, whose reaction time already covers it.
"""

from __future__ import annotations

from collections.abc import Callable

from mypy_extensions import i64

from twin.engine.clock import IDLE, Event
from twin.engine.impairment import CORRUPTED, CUT_OFF, VANISHED, Impairment
from twin.engine.ledger import BIT_ERRORS, LINK_DOWN, SILENT_LOSS, Ledger
from twin.engine.packet import BACKLOG, DATA, GAP_BYTES, Packet
from twin.engine.pfc import PAUSE_BYTES, PauseFrame, Pfc


class Port(Event):
    """One end of a link. It fires when the transmitter is free and has something to send."""

    def __init__(self, ledger: Ledger, index: i64) -> None:
        super().__init__()
        # What every packet needs comes first, so that it shares few cache lines.
        self.carrier: i64 = 0  # counts changes, so that a frame in flight can tell it was cut off
        self.latency: i64 = 0  # of its device
        self.settles: i64 = 0  # a bit for each kind of packet that arrives late by all that it owes
        self.rx_packets: i64 = 0
        self.rx_bytes: i64 = 0
        self.mtu: i64 = 1500
        self.clock = ledger.clock
        self.peer: Port | None = None
        self.up = False
        self.sending = False
        self.pause_due = False
        self.busy_until: i64 = 0
        self.backlog: i64 = 0  # a bit for each queue that has something to send
        self.blocked: i64 = 0  # a bit for each queue that a pause holds
        self.ps_per_kib: i64 = 0
        self.delay: i64 = 0
        self.tx_packets: i64 = 0
        self.tx_bytes: i64 = 0
        self.data_packets: i64 = 0
        self.last_data: i64 = -1
        self.impairment: Impairment | None = None
        self.tap: Callable[[Port, Packet | None], None] | None = None  # None: a pause frame
        self.ledger = ledger
        self.index: i64 = index
        self.mbps: i64 = 1
        self.pfc = Pfc(ledger.clock)

    def attach(self, peer: Port, mbps: i64, delay: i64, reaction: i64) -> None:
        """Cable this end to `peer`, which takes `reaction` picoseconds to obey a pause."""
        self.peer = peer
        self.mbps = mbps
        self.ps_per_kib = 8_000_000 * 1024 // mbps
        self.delay = delay
        self.pfc.attach(self, reaction)

    def wire_time(self, size: i64) -> i64:
        return (size * self.ps_per_kib) >> 10

    def set_carrier(self, up: bool) -> None:
        if up != self.up:
            self.up = up
            self.carrier += 1
            self.pause_due = False
            self.pfc.restart()
            self.carrier_changed()

    def kick(self) -> None:
        """Start the transmitter if it is idle. Call this when a frame may have become ready."""
        if self.place != IDLE or self.sending:
            return
        if self.clock.now < self.busy_until:
            self.clock.schedule(self, self.busy_until)
        else:
            self.fire()

    def is_free(self) -> bool:
        """Whether a packet that came now would leave at once."""
        waiting = self.place != IDLE or self.sending or self.pause_due or self.backlog != 0
        return not waiting and self.clock.now >= self.busy_until

    def fire(self) -> None:
        peer = self.peer
        if peer is None:
            return
        if self.pause_due:
            self.pause_due = False
            self.busy_until = self.clock.now + self.wire_time(PAUSE_BYTES + GAP_BYTES)
            if self.tap is not None:
                self.tap(self, None)
            self._launch_pause(self.pfc.transmit(peer))
            self._go_on()
        elif self.backlog & ~self.blocked:
            self.sending = True
            self.transmit(self.take())

    def transmit(self, packet: Packet) -> None:
        """Put a packet on the cable. Set `sending` while getting it ready."""
        peer, now = self.peer, self.clock.now
        assert peer is not None
        self.sending = False
        self.busy_until = now + self.wire_time(packet.size + GAP_BYTES)
        if packet.kind == DATA:
            self.data_packets += 1
            self.last_data = now
        elif packet.kind == BACKLOG:
            self._end_backlog(packet)
            return
        self.tx_packets += 1
        self.tx_bytes += packet.size
        if self.tap is not None:
            self.tap(self, packet)
        packet.port = peer
        packet.carrier = peer.carrier if self.up else CUT_OFF
        arrival = self.busy_until + self.delay
        if self.impairment is not None:
            if self.up:
                packet.carrier = self.impairment.fate(packet.size, packet.carrier)
            arrival = self._impaired_arrival(self.impairment, packet.size)
        packet.owed += peer.latency
        if peer.settles >> packet.kind & 1:
            arrival += packet.owed
        self.clock.schedule(packet, arrival)
        self._go_on()

    def _end_backlog(self, packet: Packet) -> None:
        """It has taken its turn on the link, and its journey was counted when it was skipped."""
        self._go_on()
        packet.flow.deliver(packet, self)
        self.ledger.recall(packet)

    def _go_on(self) -> None:
        if self.backlog & ~self.blocked or self.pause_due:
            self.clock.schedule(self, self.busy_until)

    def _impaired_arrival(self, impairment: Impairment, size: i64) -> i64:
        slowed = self.clock.now + (((size + GAP_BYTES) * impairment.ps_per_kib) >> 10)
        self.busy_until = max(self.busy_until, slowed)
        return impairment.arrival(self.busy_until + self.delay)

    def _launch_pause(self, frame: PauseFrame) -> None:
        arrival = self.busy_until + self.delay
        impairment = self.impairment
        if impairment is not None:
            frame.carrier = impairment.fate(PAUSE_BYTES, frame.carrier)
            arrival = self._impaired_arrival(impairment, PAUSE_BYTES)
        self.clock.schedule(frame, arrival + self.pfc.reaction)

    def arrive(self, packet: Packet) -> None:
        if packet.carrier != self.carrier:
            if packet.carrier == CORRUPTED:
                self.ledger.drop(packet, self, BIT_ERRORS)
            else:
                reason = SILENT_LOSS if packet.carrier == VANISHED else LINK_DOWN
                self.ledger.drop(packet, self.peer or self, reason)
            return
        self.rx_packets += 1
        self.rx_bytes += packet.size
        self.receive(packet)

    def take(self) -> Packet:
        """The next packet. Called only when a queue that is not blocked has a backlog."""
        raise NotImplementedError

    def receive(self, packet: Packet) -> None:
        raise NotImplementedError

    def held(self) -> i64:
        """How many packets are waiting in this port."""
        raise NotImplementedError

    def carrier_changed(self) -> None:
        self.kick()

    def pause_changed(self) -> None:
        """Called when a pause frame arrives or a pause expires."""

    def review_pause(self) -> None:
        """Called before pauses are repeated, so that any that are no longer needed can end."""
