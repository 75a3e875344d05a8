"""Modelled hosts: they post transfers to the engine's NICs, and report how each went."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from twin.backends.hardware.network import Network
from twin.backends.hardware.nics import rate_control
from twin.backends.hardware.readout import moment
from twin.engine import rc
from twin.engine.flow import Datagrams, Message, Sender, Workload
from twin.engine.ledger import Loss
from twin.engine.packet import ACK, CNP, NAK
from twin.fabric.model import Fabric
from twin.lab.paths import Paths, udp_hash
from twin.lab.recording import Connection, Flow
from twin.lab.transfer import DISCARD_PORT, ROCE_PORT, Transfer


def _sender(network: Network, fabric: Fabric, transfer: Transfer) -> Sender:
    src, dst, port = fabric.nics[transfer.src], fabric.nics[transfer.dst], transfer.source_port or 0
    near, far, payload = network.nics[src.name], network.nics[dst.name], transfer.payload(fabric)
    sender: Sender
    if transfer.roce:
        sender = rc.Connection(
            near, far, udp_hash(src, dst, port), udp_hash(dst, src, port), payload
        )
        sender.tos = -1 if transfer.tos is None else transfer.tos
    else:
        sender = Datagrams(near, far.address, udp_hash(src, dst, port, DISCARD_PORT), payload)
        sender.tos = transfer.tos or 0
    if transfer.rate_mbps and transfer.rate_mbps < near.mbps:
        sender.mbps = sender.limit_mbps = transfer.rate_mbps
    if isinstance(sender, rc.Connection):
        own = src.settings
        sender.timeout, sender.retry_count = own.ack_timeout_ps, own.retry_count
        sender.ack_every = own.ack_every
        if transfer.dcqcn and own.dcqcn:
            sender.control = rate_control(sender, own.dcqcn)
        if transfer.dcqcn and dst.settings.dcqcn:
            sender.cnp_period = dst.settings.dcqcn.cnp_period_ps
    return sender


class Hosts:
    def __init__(self, network: Network, fabric: Fabric, transfers: Sequence[Transfer]) -> None:
        self.workload = Workload(network.clock)
        self._transfers = transfers
        self._messages: list[Message] = []
        self._first: dict[Sender, Transfer] = {}
        senders: dict[Hashable, Sender] = {}
        for position, transfer in enumerate(transfers):
            key = transfer.connection(position)
            if key not in senders:
                senders[key] = _sender(network, fabric, transfer)
                self._first[senders[key]] = transfer
            message = Message(self.workload, senders[key], transfer.size, transfer.start_ps)
            for other in transfer.after:
                message.wait_for(self._messages[other])
            self._messages.append(message)
            message.release()

    def flows(self, paths: Paths) -> tuple[Flow, ...]:
        traced = {}
        for sender, t in self._first.items():
            port = ROCE_PORT if t.roce else DISCARD_PORT
            traced[sender] = paths.trace(t.src, t.dst, t.source_port or 0, port)
            if isinstance(sender, rc.Connection):
                sender.note_stall()
        return tuple(
            Flow(
                t.src,
                t.dst,
                t.size,
                t.roce,
                moment(m.status),
                moment(m.started),
                moment(m.ended),
                m.resent,
                m.longest_stall,
                m.sender.payload,
                t.rate_mbps,
                traced[m.sender],
            )
            for t, m in zip(self._transfers, self._messages, strict=True)
        )

    def connections(self) -> tuple[Connection, ...]:
        found = []
        for c, t in self._first.items():
            if isinstance(c, rc.Connection):
                seen = c.high_dscps_seen << 32 | c.dscps_seen
                dscps = tuple(dscp for dscp in range(64) if seen >> dscp & 1)
                counts = c.marked, c.not_ect, c.cnps_sent, c.cnps_received, c.naks, c.timeouts
                dcqcn = c.control is not None
                found.append(Connection(t.src, t.dst, t.tos, dcqcn, c.received, dscps, *counts))
        return tuple(found)

    def describe(self, loss: Loss) -> str:
        if not isinstance(loss.flow, Sender):
            return "a management probe"
        t = self._first[loss.flow]
        return f"{t.dst} to {t.src}" if loss.kind in (ACK, NAK, CNP) else f"{t.src} to {t.dst}"
