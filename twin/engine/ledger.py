"""Packet accounting: every packet sent is counted as delivered, or as dropped with a reason."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.clock import Clock
from twin.engine.packet import BEST_EFFORT, DATA, NOT_ECT, PROBE, Packet

if TYPE_CHECKING:
    from twin.engine.flow import Flow
    from twin.engine.port import Port

LINK_DOWN: Final = "link_down"
NO_ROUTE: Final = "no_route"
MTU: Final = "mtu"
TTL: Final = "ttl"
INGRESS_FULL: Final = "ingress_full"
HEADROOM: Final = "headroom"
SHARED_HEADROOM: Final = "shared_headroom"
EGRESS_FULL: Final = "egress_full"
WRED: Final = "wred"
WATCHDOG: Final = "watchdog"
NIC_FULL: Final = "nic_full"
PKEY: Final = "pkey"
ACL: Final = "acl"
COPP: Final = "copp"
SILENT_LOSS: Final = "silent_loss"
BIT_ERRORS: Final = "bit_errors"


@final
class Loss:
    """Drops of one kind, at one place, within one epoch. The first is kept as a sample."""

    def __init__(self, port: Port, reason: str, packet: Packet, now: i64) -> None:
        self.port = port
        self.reason = reason
        self.priority: i64 = packet.priority
        self.kind: i64 = packet.kind
        self.flow = packet.flow
        self.psn: i64 = packet.psn
        self.size: i64 = packet.size
        self.dscp: i64 = packet.dscp
        self.first: i64 = now
        self.last: i64 = now
        self.packets: i64 = 0
        self.bytes: i64 = 0


@final
class Ledger:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.sent: i64 = 0
        self.delivered: i64 = 0
        self.dropped: i64 = 0
        self.losses: list[Loss] = []
        self.open: dict[tuple[int, str], Loss] = {}
        self.spare: Packet | None = None
        self.tracing = False  # the packet only finds out its path, and is not really sent

    def issue(self, flow: Flow, port: Port, kind: i64, size: i64) -> Packet:
        packet = self.spare
        if packet is None:
            packet = Packet(flow, port)
        else:
            self.spare = packet.behind
            packet.behind = None
            packet.flow = flow
        packet.step = flow.way_out if kind in (DATA, BEST_EFFORT, PROBE) else flow.way_back
        packet.kind = kind
        packet.owed = port.latency
        packet.size = size
        packet.ecn = NOT_ECT
        packet.ttl = 64
        packet.pcp = 0
        packet.vni = 0
        self.sent += 1
        return packet

    def deliver(self, packet: Packet) -> None:
        self.delivered += 1
        packet.behind = self.spare
        self.spare = packet

    def recall(self, packet: Packet) -> None:
        """Take back a packet that never reached a cable."""
        self.sent -= 1
        packet.behind = self.spare
        self.spare = packet

    def drop(self, packet: Packet, port: Port, reason: str) -> None:
        if self.tracing:
            return
        packet.flow.suffer()
        key = (int(port.index << 8 | packet.priority << 4 | packet.kind), reason)
        loss = self.open.get(key)
        if loss is None:
            loss = Loss(port, reason, packet, self.clock.now)
            self.open[key] = loss
            self.losses.append(loss)
        loss.packets += 1
        loss.bytes += packet.size
        loss.last = self.clock.now
        self.dropped += 1
        packet.behind = self.spare
        self.spare = packet

    def new_epoch(self) -> None:
        """Start new drop records, so that none spans the start or the end of a fault."""
        self.open = {}
