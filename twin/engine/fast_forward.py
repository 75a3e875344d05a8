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
# While DCQCN still cuts deeply, one mark can decide a small job's time, so its packets are played.
# Among thousands of connections the marks even out, which is why this is limited.
DEEP_CUT: Final = 0.01
SETTLING_PS: Final = 1000 * US
SETTLING_PACKETS: Final = 500_000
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
        self.capacity: i64 = 1000 * port.mbps
        self.hot_until: i64 = 0
        self.flows: list[FluidFlow] = []  # those whose data or ACKs leave by it
        forward.gates.append(self)
        forward.gate_at[port.index] = self

    def strain(self) -> None:
        """A pause or a drop is near."""
        self.forward.strains += 1
        self.disturb()

    def disturb(self) -> None:
        """Play packets here for a while."""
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

    def forget(self) -> None:
        self.flows = []
        self.capacity = 1000 * self.link.mbps


@final
class FastForward(Event):
    """One run's fast-forward. It fires ahead of a fault, so that packets are there to meet it."""

    def __init__(self, ledger: Ledger, seed: i64) -> None:
        super().__init__()
        self.ledger = ledger
        self.clock = ledger.clock
        self.seed: i64 = seed
        self.gates: list[Gate] = []
        self.gate_at: dict[int, Gate] = {}  # by its port's index
        self.flows: list[FluidFlow] = []
        self.running: i64 = 0  # how many NICs are sending rates
        self.held_until: i64 = 0
        self.change_at: i64 = NEVER
        self.skipped: i64 = 0  # packets, as the ledger counts them
        self.strains: i64 = 0  # goes up whenever a pause or a drop comes near
        self.settling_packets: i64 = SETTLING_PACKETS

    def hold(self, until: i64) -> None:
        """Play packets everywhere."""
        self.held_until = max(self.held_until, until)
        if self.running:
            for gate in self.gates:
                gate.stop()

    def unsettle(self) -> None:
        if self.ledger.sent - self.skipped < self.settling_packets:
            self.hold(self.clock.now + SETTLING_PS)

    def note_cut(self, share: float) -> None:
        if share > DEEP_CUT:
            self.unsettle()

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

    def count(self) -> None:
        """Bring the ports' counters up to date."""
        for flow in self.flows:
            flow.count()
