"""Packets, and the queues that hold them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.clock import Event

if TYPE_CHECKING:
    from twin.engine.buffer import PriorityGroup
    from twin.engine.flow import Flow
    from twin.engine.port import Port

DATA: Final = 0
ACK: Final = 1
NAK: Final = 2
CNP: Final = 3
BEST_EFFORT: Final = 4
PROBE: Final = 5
REPLY: Final = 6
BACKLOG: Final = 7  # skipped data that is still in a queue when its port goes back to packets
KINDS: Final = ("data", "ack", "ack", "cnp", "best_effort", "management", "management", "data")

NOT_ECT: Final = 0
ECT: Final = 2
CE: Final = 3

ETHERNET_BYTES: Final = 18
GAP_BYTES: Final = 20


@final
class Packet(Event):
    """A frame. It fires when it arrives at the far end of a cable."""

    def __init__(self, flow: Flow, port: Port) -> None:
        super().__init__()
        self.port = port  # where it is arriving, or last arrived
        self.carrier: i64 = 0  # the port's carrier count when it was sent
        self.kind: i64 = DATA
        self.owed: i64 = 0  # the latency of the devices so far
        self.size: i64 = 0  # with the FCS, without preamble and gap
        self.charge: i64 = 0  # its size in whole cells
        self.group: PriorityGroup | None = None
        self.behind: Packet | None = None
        self.step = flow.way_out
        self.priority: i64 = 0  # its traffic class in the device that holds it
        self.destination: i64 = 0  # an index into the network's addresses
        self.hash: i64 = 0
        self.dscp: i64 = 0
        self.pcp: i64 = 0
        self.ttl: i64 = 0
        self.vni: i64 = 0  # if set, it is in a tunnel, and the other fields are the outer header's
        self.ecn: i64 = NOT_ECT
        self.flow = flow
        self.psn: i64 = 0
        self.wants_ack = False
        self.inner_destination: i64 = 0
        self.inner_dscp: i64 = 0

    def fire(self) -> None:
        self.port.arrive(self)


@final
class Fifo:
    def __init__(self) -> None:
        self.head: Packet | None = None
        self.tail: Packet | None = None
        self.length: i64 = 0

    def push(self, packet: Packet) -> None:
        tail = self.tail
        if tail is None:
            self.head = packet
        else:
            tail.behind = packet
        self.tail = packet
        self.length += 1

    def pop(self) -> Packet:
        packet = self.head
        assert packet is not None
        self.length -= 1
        if self.length:
            self.head = packet.behind
            packet.behind = None
        else:
            self.head = None
            self.tail = None
        return packet
