"""Posting transfers to the engine's NICs, and reporting how each went."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from twin.backends.dataplane.batch import Batch, Outcome, Wired
from twin.backends.dataplane.network import Network
from twin.backends.dataplane.read_counters import moment
from twin.engine.flow import Sender, Workload
from twin.engine.ledger import Loss
from twin.engine.management import Flood
from twin.engine.nic import Nic
from twin.engine.packet import ACK, CNP, NAK
from twin.engine.posted_pipe import CLEAR_TO_SEND_BYTES
from twin.fabric.model import Fabric
from twin.fabric.parts.acls import UDP, ip_header
from twin.fabric.tenants import shared_keys
from twin.routing.host_paths import host_paths
from twin.run.flow import Flow
from twin.run.paths import Paths, headers_of
from twin.run.recording import Connection
from twin.run.timeline import State
from twin.run.transfer import Transfer, within_rate_limits
from twin.run.work import SlowCompute, Work


def mark_and_limit(sender: Sender, transfer: Transfer) -> None:
    """Give a flow its transfer's ToS and rate."""
    sender.tos = transfer.tos if transfer.tos is not None else -1 if transfer.roce else 0
    if transfer.rate_mbps and transfer.rate_mbps < sender.nic.mbps:
        sender.mbps = sender.limit_mbps = transfer.rate_mbps


def _factors(slowed: Sequence[SlowCompute]) -> dict[str, float]:
    """Where faults overlap, the largest slowdown applies."""
    return {a.nic: a.factor for a in sorted(slowed, key=lambda action: action.factor)}


class WorkRequests(ABC):
    """A run's hosts. Each backend supplies the sender for each queue pair."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.workload = Workload(network.clock)
        self.wired: list[Wired] = []
        self.first: dict[Sender, Transfer] = {}
        self._states: Sequence[State] = ()
        self._senders: dict[Hashable, Sender] = {}
        self._nth: dict[Sender, int] = {}
        self._alike: Counter[tuple[str, str, int]] = Counter()
        self._slowed: Sequence[SlowCompute] = ()
        self.posted = self.batch(())

    @abstractmethod
    def sender(self, transfer: Transfer) -> Sender: ...

    @abstractmethod
    def connections(self) -> tuple[Connection, ...]: ...

    def move_to_working_members(self) -> None:  # noqa: B027
        """A bond has lost or regained a member. Only `sim` has bonds."""

    def _fabric_for(self, transfer: Transfer) -> Fabric:
        """The fabric as it is when a transfer's queue pair is set up."""
        begun = (state for state in reversed(self._states) if state.at_ps <= transfer.start_ps)
        return next(begun, self.network.state).fabric

    def ports(self, transfer: Transfer, hashes: Sequence[int] = (0, 0)) -> tuple[Nic, Nic]:
        """The ports that send a transfer's data and its ACKs, given the hosts' own routes."""
        network, paths = self.network, host_paths(self._fabric_for(transfer))
        ways = (transfer.src, transfer.dst, hashes[0]), (transfer.dst, transfer.src, hashes[1])
        near, far = (
            network.dead_end(src) if paths.between(src, dst) else network.sending(src, hashed)
            for src, dst, hashed in ways
        )
        return near, far

    def pkeys(self, transfer: Transfer) -> tuple[int, int]:
        """The P_Keys of a queue pair's two ends: a matching pair, if the NICs have one."""
        nics = self._fabric_for(transfer).nics
        mine, theirs = nics[transfer.src].settings.pkeys, nics[transfer.dst].settings.pkeys
        return shared_keys(mine, theirs) or (mine[0], theirs[0])

    def _address(self, sender: Sender, transfer: Transfer) -> None:
        nics = self.network.state.fabric.nics
        src, dst = nics[transfer.src], nics[transfer.dst]
        ends = transfer.src, transfer.dst, transfer.source_port or 0
        self._nth[sender] = self._alike[ends]
        self._alike[ends] += 1
        sender.headers = headers_of(src, dst, ends[2], transfer.port, self._nth[sender])
        self.network.filters.headers[sender] = ip_header(
            src.address.ip, dst.address.ip, UDP, source_port=ends[2], port=transfer.port
        )
        sender.pkey, sender.back_pkey = self.pkeys(transfer)

    def _queue_pair(self, key: Hashable, transfer: Transfer, limited: Transfer) -> Sender:
        if key not in self._senders:
            sender = self._senders[key] = self.sender(limited)
            self.first[sender] = transfer
            self._address(sender, transfer)
        return self._senders[key]

    def _clear_to_send(self, position: int, t: Transfer) -> Sender:
        """It goes back on a queue pair of its own, by the path of the ACKs."""
        back = replace(
            t, src=t.dst, dst=t.src, size=CLEAR_TO_SEND_BYTES, packet_size=None, rate_mbps=None
        )
        return self._queue_pair(("back", t.connection(position)), back, back)

    def wire(self, transfers: Sequence[Transfer], states: Sequence[State]) -> None:
        """Set up the transfers' queue pairs."""
        self._states = states
        limited = within_rate_limits(self.network.state.fabric, transfers)
        streams = {n: t.stream for n, t in enumerate(transfers) if t.stream}
        sliced = {n + qp: stream for n, stream in streams.items() for qp in range(stream.qps)}
        for position, transfer in enumerate(transfers):
            sender, first, key = None, limited[position], transfer.connection(position)
            if position in sliced and key not in self._senders:
                first = replace(first, size=first.size // sliced[position].slices)
            if not transfer.local:
                sender = self._queue_pair(key, transfer, first)
            self.wired.append(Wired(transfer, sender))
        for n in streams:
            self.wired[n] = self.wired[n]._replace(back=self._clear_to_send(n, transfers[n]))

    def batch(self, positions: Sequence[int]) -> Batch:
        return Batch(self.workload, self.wired, positions, _factors(self._slowed))

    def post(self, transfers: Sequence[Transfer], states: Sequence[State] = ()) -> None:
        self.wire(transfers, states)
        self.posted = self.batch(range(len(transfers)))

    def batches(self) -> Iterable[Batch]:
        """Those that are under way."""
        return [self.posted]

    def slow_down(self, slowed: Sequence[SlowCompute]) -> None:
        if slowed != self._slowed:
            for batch in self.batches():
                batch.slow_down(_factors(self._slowed), _factors(slowed))
            self._slowed = slowed

    def outcomes(self) -> Iterable[tuple[int, Outcome, int]]:
        """Each transfer's position and outcome, and the number of steps that it stands for."""
        return ((position, own, 1) for position, own in self.posted.close().items())

    def results(self, paths: Paths) -> tuple[tuple[Flow, ...], tuple[Work, ...]]:
        traced = {
            sender: paths.trace(t.src, t.dst, t.source_port or 0, t.port, self._nth.get(sender, 0))
            for sender, t in self.first.items()
        }
        flows, work = [], []
        for position, own, steps in self.outcomes():
            t, sender, _ = self.wired[position]
            times = moment(own.status), moment(own.started), moment(own.ended)
            if sender is None:
                work.append(Work(*times))
                continue
            flows.append(
                Flow(
                    t.src,
                    t.dst,
                    t.size,
                    t.roce,
                    *times,
                    own.resent,
                    own.longest_stall,
                    sender.payload,
                    t.rate_mbps,
                    traced[sender],
                    own.held_by_receiver,
                    steps,
                )
            )
        return tuple(flows), tuple(work)

    def describe(self, loss: Loss) -> str:
        if not isinstance(loss.flow, Sender):
            return "a flood at the CPU" if isinstance(loss.flow, Flood) else "a management probe"
        t = self.first[loss.flow]
        return f"{t.dst} to {t.src}" if loss.kind in (ACK, NAK, CNP) else f"{t.src} to {t.dst}"
