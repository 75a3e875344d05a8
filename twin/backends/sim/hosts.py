"""Modelled hosts: the engine runs their transport."""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter

from twin.backends.dataplane.batch import Batch, Outcome
from twin.backends.dataplane.network import Network
from twin.backends.dataplane.nics import rate_control
from twin.backends.dataplane.work_requests import WorkRequests, mark_and_limit
from twin.backends.sim.steps.stepper import Stepper
from twin.engine import rc
from twin.engine.flow import Datagrams, Sender
from twin.fabric.host import REORDER_PATIENCE_PS
from twin.fabric.model import Fabric
from twin.run.flow import Flow
from twin.run.paths import Paths, udp_hash
from twin.run.recording import Connection
from twin.run.transfer import Transfer
from twin.run.work import Work


class Hosts(WorkRequests):
    def __init__(self, network: Network, fabric: Fabric) -> None:
        super().__init__(network)
        self._fabric = fabric
        self.jobs: list[Stepper] = []
        """Those that are played a step at a time. `posted` has all the other transfers."""

    def sender(self, transfer: Transfer) -> Sender:
        fabric, port = self._fabric, transfer.source_port or 0
        src, dst = fabric.nics[transfer.src], fabric.nics[transfer.dst]
        hashes = udp_hash(src, dst, port, transfer.port), udp_hash(dst, src, port)
        near, far = self.ports(transfer, hashes)
        payload = transfer.payload(fabric)
        if not transfer.roce:
            flood = Datagrams(near, far.address, hashes[0], payload)
            mark_and_limit(flood, transfer)
            return flood
        sender, own = rc.Connection(near, far, *hashes, payload), src.settings
        mark_and_limit(sender, transfer)
        sender.set_timer(own.first_resend_ps, own.ack_timeout_ps, own.retry_count)
        sender.ack_every = own.ack_every
        if transfer.send:
            sender.first_header = 0
        elif own.out_of_order and dst.settings.out_of_order:
            sender.reordering = rc.Reordering(sender, REORDER_PATIENCE_PS)
        if transfer.dcqcn and own.dcqcn:
            sender.control = rate_control(sender, own.dcqcn)
        if transfer.dcqcn and dst.settings.dcqcn:
            sender.cnp_period = dst.settings.dcqcn.cnp_period_ps
        return sender

    def move_to_working_members(self) -> None:
        for sender, transfer in self.first.items():
            back = sender.back_hash if isinstance(sender, rc.Connection) else 0
            port, responder = self.ports(transfer, (sender.hash, back))
            if port is not sender.nic:
                sender.nic.withdraw(sender)
                sender.nic = port
                sender.offer()
            if isinstance(sender, rc.Connection):
                sender.responder = responder

    def batches(self) -> Iterable[Batch]:
        return [self.posted, *(job.batch for job in self.jobs if job.batch)]

    def outcomes(self) -> Iterable[tuple[int, Outcome, int]]:
        parts = [(n, [(n, own, 1)]) for n, own in self.posted.close().items()]
        parts += [(job.positions.start, list(job.outcomes())) for job in self.jobs]
        return (each for _, own in sorted(parts, key=itemgetter(0)) for each in own)

    def results(self, paths: Paths) -> tuple[tuple[Flow, ...], tuple[Work, ...]]:
        for sender in self.first:
            if isinstance(sender, rc.Connection):
                sender.note_stall()
        return super().results(paths)

    def connections(self) -> tuple[Connection, ...]:
        found = []
        for c, t in self.first.items():
            if isinstance(c, rc.Connection):
                seen = c.high_dscps_seen << 32 | c.dscps_seen
                dscps = tuple(dscp for dscp in range(64) if seen >> dscp & 1)
                counts = c.marked, c.not_ect, c.cnps_sent, c.cnps_received, c.naks, c.timeouts
                dcqcn = c.control is not None
                found.append(
                    Connection(
                        t.src, t.dst, t.tos, dcqcn, c.received, dscps, *counts, c.out_of_order
                    )
                )
        return tuple(found)
