"""Building a job: each rank does one thing after another, and collectives join ranks up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from chaos.traffic import channels, nccl
from chaos.traffic.base import Traffic, check_range
from chaos.traffic.ranks import Layout
from twin.errors import InputError
from twin.fabric.model import Fabric
from twin.run.job import Job, Operation
from twin.run.stream import Stream
from twin.run.transfer import Transfer
from twin.units import SECOND

MOST_TRANSFERS = 10_000_000
"""In memory at once. That is one step's, where a job is played a step at a time."""
_STRIPE_BYTES = 128
Positions = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class AmongRanks(Traffic):
    """Traffic that a collective library sends."""

    qps: int = 1
    """Queue pairs per connection. Each message is striped across them."""
    nvlink: bool = True
    """False sends everything over the fabric."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("qps", self.qps, 1, 128)

    def _one_step(self) -> tuple[Traffic, int]:
        """The same job with a single step, and how many it has."""
        return self, 1


def too_many() -> InputError:
    problem = f"it comes to more than {MOST_TRANSFERS:,} transfers at once"
    return InputError("", problem, "Use fewer ranks, microbatches, requests or queue pairs.")


class Schedule:
    def __init__(self, traffic: AmongRanks, fabric: Fabric, job: Job) -> None:
        self.transfers: list[Transfer] = []
        self._job, self._qps, self._step = job, traffic.qps, 0
        self._base = traffic.transfer("", "", 0)
        self._layout = Layout(fabric, nvlink=traffic.nvlink)
        self._nvlink_rate = fabric.placement.nvlink_rate
        self._speeds = {rank: fabric.nic_speed(fabric.nics[rank]) for rank in job.ranks}
        self._busy_with: dict[str, Positions] = dict.fromkeys(job.ranks, ())
        self._joins: dict[Positions, Positions] = {}

    def _add(self, transfer: Transfer) -> int:
        if len(self.transfers) >= MOST_TRANSFERS:
            raise too_many()
        self.transfers.append(transfer)
        return len(self.transfers) - 1

    def _work(self, rank: str, kind: str, lasts_ps: int, after: Positions) -> Positions:
        operation = Operation(self._job, self._step, kind)
        return (self._add(self._base.inside(rank, rank, 0, lasts_ps, after, operation)),)

    def _ready(self, ranks: Sequence[str], also: Positions = ()) -> Positions:
        """The transfers to wait for until these ranks are free. A join avoids n x n waits."""
        awaited = {id(own): own for own in map(self._busy_with.__getitem__, ranks)}.values()
        after = tuple(sorted({n for own in awaited for n in own}.union(also)))
        if len(after) > 1 and after not in self._joins:
            self._joins[after] = self._work(ranks[0], "wait", 0, after)
        return self._joins.get(after, after)

    def _stripes(self, size: int, stream: Stream) -> int:
        return min(self._qps, -(-(size // stream.slices) // _STRIPE_BYTES))

    def _connection(self, whole: Transfer, stream: Stream) -> Positions:
        """A transfer for each of its queue pairs."""
        qps, src = self._stripes(whole.size, stream), self._layout.sending_nic(whole.src, whole.dst)
        return tuple(
            self._add(
                replace(
                    whole,
                    src=src,
                    size=(whole.size + n) // qps,
                    qp=f"{whole.qp}.{n}",
                    stream=None if n else replace(stream, qps=qps),
                )
            )
            for n in range(qps)
        )

    def _message(
        self, op: Operation, src: str, dst: str, size: int, after: Positions, sharing: int
    ) -> Positions:
        """On NVLink it gets an equal part of the rate, among `sharing` messages."""
        if self._layout.joined(src, dst):
            lasts = -(-size * sharing * SECOND // self._nvlink_rate)
            return (self._add(self._base.inside(src, dst, size, lasts, after, op)),)
        whole = replace(self._base, src=src, dst=dst, size=size, after=after, operation=op, qp=src)
        return self._connection(whole, nccl.between_peers(size))

    def _occupy(self, ranks: Iterable[str], ends: Iterable[Positions]) -> None:
        self._busy_with |= dict.fromkeys(ranks, tuple(n for own in ends for n in own))

    def compute(self, ranks: Sequence[str], lasts_ps: int) -> None:
        for rank in ranks if lasts_ps else ():
            self._busy_with[rank] = self._work(rank, "compute", lasts_ps, self._ready([rank]))

    def _channel(self, plan: nccl.Plan, nodes: channels.Nodes, number: int, base: Transfer) -> None:
        """Channels take a node's NICs in turn."""
        (size, lone), nics = plan.connection(), plan.group.nics
        turned = [[*own[number % nics :], *own[: number % nics]] for own in nodes]
        if plan.algorithm == "ring":
            hops = channels.ring(turned, lone)
        else:
            hops = channels.tree(turned, lone, second=sum(divmod(number, nics)) % 2 == 1)
        sharing = len(range(number % nics, plan.channels, nics))
        rate = base.rate_mbps and -(-base.rate_mbps // sharing)
        base = replace(base, size=size, rate_mbps=rate, qp=f"{plan.algorithm}{number}")
        qps = self._stripes(size, lone)
        for index, (src, dst, stream, fed_by) in enumerate(hops):
            feeds = tuple((other - index) * qps for other in fed_by)
            self._connection(replace(base, src=src, dst=dst), replace(stream, feeds=feeds))

    def collective(
        self,
        kind: str,
        ranks: Sequence[str],
        size: int,
        algorithm: nccl.Algorithm | None = None,
        protocol: nccl.Protocol | None = None,
    ) -> None:
        """An all-reduce, all-gather or reduce-scatter, as NCCL would run it."""
        n, nodes = len(ranks), self._layout.by_domain(ranks)
        if n < 2:
            return
        start, op = self._ready(ranks), Operation(self._job, self._step, kind, size, n)
        mbps = min(map(self._speeds.__getitem__, ranks))
        group = nccl.Group(n, len(nodes), min(map(len, nodes)), mbps, self._nvlink_rate)
        plan, first = nccl.choose(group, kind, size, algorithm, protocol), len(self.transfers)
        for number in range(plan.channels if len(nodes) > 1 else 0):
            self._channel(plan, nodes, number, replace(self._base, after=start, operation=op))
        ends = tuple(range(first, len(self.transfers)))
        if copied := plan.nvlink_bytes:
            # Between nodes, the streams have allowed for the time that NVLink takes.
            lasts, after = (0, ends) if ends else (plan.estimate_ps, start)
            ends = (self._add(self._base.inside(ranks[0], ranks[-1], copied, lasts, after, op)),)
        self._occupy(ranks, [ends])

    def all_to_all(self, ranks: Sequence[str], size: int) -> None:
        if (n := len(ranks)) < 2:
            return
        if n * (n - 1) > MOST_TRANSFERS:
            raise too_many()
        start, op = self._ready(ranks), Operation(self._job, self._step, "all_to_all", size, n)
        peers = {rank: len(own) - 1 for own in self._layout.by_domain(ranks) for rank in own}
        chunk = max(1, size // n)
        ends = [
            self._message(op, src, ranks[(i + distance) % n], chunk, start, peers[src])
            for distance in range(1, n)
            for i, src in enumerate(ranks)
        ]
        self._occupy(ranks, ends)

    def send(self, src: str, dst: str, size: int) -> Positions:
        """The sender waits for it. Give the result to `receive` when the receiver needs it."""
        start, op = self._ready([src]), Operation(self._job, self._step, "send", size, 2)
        self._busy_with[src] = self._message(op, src, dst, size, start, 1)
        return self._busy_with[src]

    def receive(self, rank: str, sent: Positions) -> None:
        self._busy_with[rank] = self._ready([rank], sent)

    def begin(self, step: int) -> None:
        """No rank begins a step until all have ended the one before."""
        self._step = step
        self._occupy(self._job.ranks, [self._ready(self._job.ranks)])
