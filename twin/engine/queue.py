"""An egress queue: its packets, its share of the buffer, and its counters."""

from __future__ import annotations

from typing import final

from mypy_extensions import i64

from twin.engine.buffer import Occupancy, Pool, PriorityGroup
from twin.engine.clock import NEVER
from twin.engine.ecn import Wred
from twin.engine.packet import Packet


@final
class Queue(Occupancy):
    """It holds its packets itself, as a Fifo of its own would cost each one a cache miss."""

    def __init__(self, pool: Pool, index: i64) -> None:
        super().__init__(pool)
        self.bit: i64 = 1 << index
        self.sliced = False  # if so, `used` is the sum of the parts, which take from the pools
        self.head: Packet | None = None
        self.tail: Packet | None = None
        self.length: i64 = 0
        self.calm: i64 = NEVER  # the depth up to which WRED does nothing
        self.packets: i64 = 0
        self.bytes: i64 = 0
        self.data_packets: i64 = 0
        self.wred: Wred | None = None
        self.marks: i64 = 0
        self.data_marks: i64 = 0
        self.first_mark: i64 = -1
        self.first_blocked: i64 = -1
        self.first_xoff: i64 = -1  # when its backlog first made an ingress port pause
        self.parts: list[Occupancy] = [self]  # by row

    def slice(self, parts: list[Occupancy]) -> None:
        self.parts = parts
        self.sliced = True

    def part(self, group: PriorityGroup | None) -> Occupancy:
        """Where it counts what came in by this priority group."""
        return self.parts[0 if group is None or not self.sliced else group.row]

    def hold(self, group: PriorityGroup | None, charge: i64) -> bool:
        if not self.part(group).take(charge):
            return False
        if self.sliced:
            self.used += charge
            self.peak = max(self.peak, self.used)
        return True

    def free(self, group: PriorityGroup | None, charge: i64) -> None:
        self.part(group).give(charge)
        if self.sliced:
            self.used -= charge

    def admit(self, packet: Packet) -> bool:
        return self.hold(packet.group, packet.charge) if self.sliced else self.take(packet.charge)

    def release(self, packet: Packet) -> None:
        if self.sliced:
            self.free(packet.group, packet.charge)
        else:
            self.give(packet.charge)

    def set_wred(self, wred: Wred | None) -> None:
        self.wred = wred
        self.calm = NEVER if wred is None else wred.low

    def push(self, packet: Packet) -> None:
        tail = self.tail
        if tail is None:
            self.head = packet
        else:
            tail.behind = packet
        self.tail = packet
        self.length += 1

    def pop(self) -> Packet:
        """Remove the first packet, and release its cells."""
        packet = self.head
        assert packet is not None
        self.length -= 1
        self.head = packet.behind
        if self.length:
            packet.behind = None
        else:
            self.tail = None
        self.release(packet)
        return packet
