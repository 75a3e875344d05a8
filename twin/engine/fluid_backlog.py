"""Whose the fluid in a queue is, and the part of the real buffer that it takes."""

from __future__ import annotations

from typing import final

from mypy_extensions import i64

from twin.engine.clock import Clock
from twin.engine.fast_forward import BYTES_PER_PS
from twin.engine.fluid_path import Crossing
from twin.engine.packet import BACKLOG, ECT


@final
class Backlog:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.crossings: list[Crossing] = []  # those that have sent lately
        self.shared_at: i64 = 0  # when it was last shared out among them
        self.charged: i64 = 0

    def include(self, crossing: Crossing) -> None:
        if not crossing.listed:
            crossing.listed = True
            self.crossings.append(crossing)

    def postpone(self, time: i64) -> None:
        self.shared_at += time
        for crossing in self.crossings:
            crossing.since += time

    def gather(self, crossing: Crossing) -> None:
        """Count what has arrived from it. Call this before its rate changes."""
        since = max(crossing.since, self.shared_at)
        more = BYTES_PER_PS * float(crossing.rate) * float(self.clock.now - since)
        crossing.arrived = more if crossing.since <= self.shared_at else crossing.arrived + more
        crossing.since = self.clock.now

    def share_out(self, size: float) -> None:
        """Work out whose these bytes are. The oldest have left first."""
        new, old = 0.0, 0.0
        for crossing in self.crossings:
            self.gather(crossing)
            new += crossing.arrived
            old += crossing.held
        newer = min(1.0, size / new) if new > 0.0 else 0.0
        older = min(1.0, (size - newer * new) / old) if old > 0.0 else 0.0
        for crossing in self.crossings:
            crossing.held = newer * crossing.arrived + max(0.0, older) * crossing.held
            crossing.arrived = 0.0
        self.shared_at = self.clock.now

    def charge(self, crossing: Crossing, size: i64) -> bool:
        """Take this much of the buffer. False if there is no room."""
        if not crossing.group.take(size):
            return False
        if not crossing.queue.hold(crossing.group, size):
            crossing.group.give(size)
            return False
        crossing.charged = size
        self.charged += size
        return True

    def give_back(self) -> None:
        """Free all the buffer that it takes."""
        for crossing in self.crossings:
            if crossing.charged:
                crossing.group.release(crossing.charged)
                crossing.queue.free(crossing.group, crossing.charged)
                self.charged -= crossing.charged
                crossing.charged = 0

    def prune(self, everything: bool) -> None:
        """Forget the crossings that neither send nor hold anything, or all of them."""
        kept: list[Crossing] = []
        for crossing in self.crossings:
            crossing.listed = not everything and (crossing.rate > 0 or crossing.held >= 1.0)
            if crossing.listed:
                kept.append(crossing)
            else:
                crossing.held = 0.0
        self.crossings = kept

    def size(self) -> float:
        total = 0.0
        for crossing in self.crossings:
            total += crossing.held
        return total

    def owner(self, place: float) -> Crossing | None:
        """Whose the byte is that lies this far through it, from 0 to 1."""
        left = self.size() * place
        for crossing in self.crossings:
            left -= crossing.held
            if left < 0.0:
                return crossing
        return None


def queue_packet(crossing: Crossing) -> None:
    """Queue a real packet in place of a packet's worth of its backlog."""
    assert crossing.flow is not None
    ingress, queue, connection = crossing.ingress, crossing.queue, crossing.flow.connection
    packet = ingress.ledger.issue(connection, ingress, BACKLOG, crossing.size)
    packet.port = ingress
    packet.priority = crossing.priority
    packet.charge = crossing.charge
    packet.psn = connection.unsent
    packet.dscp = connection.own_tos() >> 2
    packet.ecn = ECT
    # It was counted when it was skipped, and will be again when it leaves.
    queue.packets -= 1
    queue.bytes -= packet.size
    ingress.store(packet, crossing.group, crossing.fluid.port)
