"""Fast-forward: where the fabric is calm, data moves as rates and not as packets.

Each NIC sends either packets or rates, and a switch port carries both. A port that is near a
pause or a drop is hot, and every NIC whose data or ACKs leave by it sends packets. So pauses and
drops are always decided by packets, and the rest of the fabric is not held back.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.clock import NEVER, Event
from twin.engine.ledger import Ledger
from twin.engine.port import Port

if TYPE_CHECKING:
    from twin.engine.fluid_flow import FluidFlow

US: Final = 1_000_000
BYTES_PER_PS: Final = 1.25e-10  # at one kbit/s, which is the unit of rates
HOLD_PS: Final = 200 * US  # how long a port stays hot
LONGEST_WAIT_PS: Final = 180 * US  # a longer queue is hot, so that no ACK timer comes near
# Packets are played for a while after a connection starts, and after DCQCN cuts a rate, since one
# mark can decide when a short job ends. In a long or a large job the marks even out, so this
# holds only until the run has played `settling_packets`.
STARTING_PS: Final = 300 * US
AFTER_CUT_PS: Final = 10_000 * US
_FIRST_LOOK_PS: Final = 4000 * US
_MARGIN_PS: Final = 10 * US


class Gate(Event):
    """Whether flows may be skipped past one port."""

    def __init__(self, forward: FastForward, port: Port) -> None:
        super().__init__()
        self.hot = False
        self.clock = port.clock
        self.forward = forward
        self.link = port
        self.capacity: i64 = 1000 * port.mbps  # what ACKs and clear-to-sends leave for data
        self.signals: i64 = 0  # their bytes since `measured_at`
        self.measured_at: i64 = 0
        self.hot_until: i64 = 0
        self.flows: list[FluidFlow] = []  # those whose data or ACKs leave by it
        forward.gates.append(self)
        forward.gate_at[port.index] = self

    def carry(self, size: i64) -> None:
        """ACKs or clear-to-sends have passed. On a full link, even they make a queue grow."""
        self.signals += size

    def measure(self) -> None:
        elapsed = self.clock.now - self.measured_at
        if elapsed >= HOLD_PS:
            line, used = 1000 * self.link.mbps, float(self.signals) / BYTES_PER_PS / float(elapsed)
            self.capacity = line - min(i64(int(used)), line // 8)
            self.signals = 0
            self.measured_at = self.clock.now

    def alarm(self) -> None:
        """It is paused, or has overflowed."""
        self.forward.alarms += 1
        self.strain()

    def strain(self) -> None:
        """A pause or a drop is near."""
        self.forward.strains += 1
        self.disturb()

    def disturb(self) -> None:
        """Play packets here for a while."""
        self.forward.ripples += 1
        self.hot_until = self.clock.now + HOLD_PS
        if not self.hot:
            self.hot = True
            self.unpack()
            for flow in self.flows:
                if flow.running:
                    flow.source.stop()

    def cools(self) -> bool:
        """Whether a hot port has become calm."""
        if self.clock.now < self.hot_until:
            return False
        if self.link.pfc.paused or self.pressed():
            self.hot_until = self.clock.now + HOLD_PS
            return False
        self.hot = False
        return True

    def pressed(self) -> bool:
        """Whether a buffer at either end of its link is near a limit."""
        raise NotImplementedError

    def unpack(self) -> None:
        """Turn what it holds as a fluid into packets."""

    def stop(self) -> None:
        """Make the flows that start here send packets."""

    def postpone(self, time: i64) -> None:
        """The clock has jumped, and what it was doing carries on from there."""
        self.measured_at += time

    def forget(self) -> None:
        self.flows = []
        self.capacity = 1000 * self.link.mbps


@final
class FastForward(Event):
    """One run's fast-forward. It fires ahead of a fault, so that packets are there to meet it."""

    def __init__(self, ledger: Ledger, seed: i64, settling_packets: i64) -> None:
        super().__init__()
        self.ledger = ledger
        self.clock = ledger.clock
        self.seed: i64 = seed
        self.gates: list[Gate] = []
        self.gate_at: dict[int, Gate] = {}  # by its port's index
        self.flows: list[FluidFlow] = []
        self.running: i64 = 0  # how many NICs are sending rates
        self.held_until: i64 = 0
        self.unsettled_until: i64 = 0
        self.change_at: i64 = NEVER
        self.skipped: i64 = 0  # packets, as the ledger counts them
        # Each of these goes up whenever it happens anywhere.
        self.alarms: i64 = 0  # a pause, a drop or a resend
        self.strains: i64 = 0  # a buffer at half of its limit
        self.ripples: i64 = 0  # a queue deep enough for a mark, or a port made hot
        self.settling_packets: i64 = settling_packets

    def hold(self, until: i64) -> None:
        """Play packets everywhere."""
        self.held_until = max(self.held_until, until)
        if self.running:
            for gate in self.gates:
                gate.stop()

    def unsettle(self, time: i64) -> None:
        if self._settling():
            self.unsettled_until = max(self.unsettled_until, self.clock.now + time)
            self.hold(0)

    def _settling(self) -> bool:
        return self.ledger.sent - self.skipped < self.settling_packets

    def held(self) -> bool:
        now = self.clock.now
        return now < self.held_until or (now < self.unsettled_until and self._settling())

    def expect(self, at: i64) -> None:
        """The links, the configuration or the routes will next change at this time."""
        if at != self.change_at:
            self.change_at = at
            self.clock.cancel(self)
            if at < NEVER:
                self.clock.schedule(self, max(self.clock.now, at - _FIRST_LOOK_PS))

    def fire(self) -> None:
        """All that was skipped must have been acknowledged by the time of the change."""
        left = self.change_at - self.clock.now
        trip: i64 = 0
        for flow in self.flows:
            trip = max(trip, flow.round_trip())
        if left <= 2 * trip + _MARGIN_PS:
            self.hold(self.change_at + 1)
        else:
            self.clock.schedule(self, self.clock.now + left // 4)

    def forget(self) -> None:
        """Call it just before a change. Each flow then has to find its path again."""
        self.hold(self.clock.now + _MARGIN_PS)
        for gate in self.gates:
            gate.unpack()
        self.count()
        for gate in self.gates:
            gate.forget()
        for flow in self.flows:
            flow.connection.fluid = None
        self.flows = []

    def jump(self, time: i64, moved: list[Event]) -> None:
        """Move the clock on, and all traffic with it, just as it is."""
        self.expect(NEVER)
        self.clock.jump(time, moved)
        for gate in self.gates:
            gate.postpone(time)
        for flow in self.flows:
            flow.connection.postpone(time)

    def count(self) -> None:
        """Bring the ports' counters up to date."""
        for flow in self.flows:
            flow.count()
