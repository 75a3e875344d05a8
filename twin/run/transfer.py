"""What traffic expands to."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from twin.errors import InputError
from twin.fabric.model import Fabric
from twin.fabric.parts.acls import ROCE_PORT as ROCE_PORT
from twin.fabric.parts.acls import SOURCE_PORTS as SOURCE_PORTS
from twin.run.job import Operation
from twin.run.stream import Stream

DISCARD_PORT = 9


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """One RDMA write, or one burst of best-effort datagrams, between two NICs.

    With `lasts_ps` it does not use the fabric: it is an NVLink copy, or compute if `size` is 0.
    """

    src: str
    dst: str
    size: int
    start_ps: int = 0
    after: tuple[int, ...] = ()
    """Positions, earlier in the same list, of the transfers that it waits for."""
    roce: bool = True
    send: bool = False
    """True makes it an RDMA SEND, which carries no remote address, in place of a write."""
    tos: int | None = None
    """The ToS byte. By default RoCE has the sending NIC's, and best effort has 0."""
    packet_size: int | None = None
    """The payload bytes in each packet. By default it is the most that both NICs allow."""
    rate_mbps: int | None = None
    source_port: int | None = None
    """The UDP source port. By default it is chosen at random from the run's seed."""
    dcqcn: bool = True
    """False turns DCQCN off for this transfer, so that only PFC can slow it down."""
    qp: str | None = None
    """Transfers with the same ends and `qp` share a queue pair, with the first one's settings."""
    doubt: str = ""
    """Why a run that holds this transfer proves nothing, if there is a reason."""
    lasts_ps: int | None = None
    operation: Operation | None = None
    stream: Stream | None = None
    """How a collective paces it, slice by slice. A backend that ignores this sends it whole."""

    @property
    def local(self) -> bool:
        return self.lasts_ps is not None

    @property
    def joins(self) -> bool:
        """Whether it only waits for others, on behalf of those that wait for it."""
        return self.operation is not None and self.operation.kind == "wait"

    @property
    def port(self) -> int:
        """The UDP port that it is sent to."""
        return ROCE_PORT if self.roce else DISCARD_PORT

    def inside(
        self, src: str, dst: str, size: int, lasts_ps: int, after: tuple[int, ...], of: Operation
    ) -> Transfer:
        """Work that stays off the fabric, and starts no sooner than this transfer."""
        return Transfer(
            src=src,
            dst=dst,
            size=size,
            start_ps=self.start_ps,
            after=after,
            roce=False,
            lasts_ps=lasts_ps,
            operation=of,
            doubt=self.doubt,
        )

    def connection(self, position: int) -> Hashable:
        """Equal for transfers that share a queue pair."""
        return position if self.qp is None else (self.src, self.dst, self.qp)

    def payload(self, fabric: Fabric) -> int:
        ends = fabric.nic(self.src).settings, fabric.nic(self.dst).settings
        most = min(end.path_mtu if self.roce else end.mtu - 28 for end in ends)
        return min(most, self.packet_size or most)


class Repeating(NamedTuple):
    """Where a job of equal steps is in a list of transfers."""

    first: range
    whole: range
    """The same as `first` if only that step is listed."""
    steps: int


def repeating(transfers: Sequence[Transfer]) -> list[Repeating]:
    found, start = [], 0
    for _, group in groupby(transfers, lambda t: t.operation and id(t.operation.job)):
        own = [transfer.operation for transfer in group]
        if own[0] and own[0].job.equal_steps > 1:
            first = sum(1 for operation in own if operation and not operation.step)
            ranges = range(start, start + first), range(start, start + len(own))
            found.append(Repeating(*ranges, own[0].job.equal_steps))
        start += len(own)
    return found


def times_played(transfers: Sequence[Transfer]) -> list[int]:
    """For each transfer, the number of steps that it stands for."""
    times = [1] * len(transfers)
    for first, whole, steps in repeating(transfers):
        if first == whole:
            times[first.start : first.stop] = [steps] * len(first)
    return times


def at_once(transfers: Sequence[Transfer]) -> list[int]:
    """For each transfer, the most connections that its sender has busy beside its own."""
    steps: list[int] = []
    for transfer in transfers:
        steps.append(max((steps[other] + 1 for other in transfer.after), default=0))
    busy = dict.fromkeys(
        ((t.src, t.start_ps, steps[n]), t.connection(n))
        for n, t in enumerate(transfers)
        if not t.local
    )
    counts = Counter(moment for moment, _ in busy)
    most: dict[Hashable, int] = {}
    for moment, connection in busy:
        most[connection] = max(most.get(connection, 1), counts[moment])
    return [most.get(t.connection(n), 1) for n, t in enumerate(transfers)]


def within_rate_limits(fabric: Fabric, transfers: Sequence[Transfer]) -> list[Transfer]:
    """The engine paces flows and not traffic classes, so a class's limit is split among them."""
    result = list(transfers)
    if not any(nic.settings.classes for nic in fabric.nics.values()):
        return result
    # Each traffic class counts as a sender of its own.
    senders, limits = list(transfers), {}
    for n, transfer in ((n, t) for n, t in enumerate(transfers) if not t.local):
        nic = fabric.nics[transfer.src]
        usual = nic.settings.tos if transfer.roce else 0
        dscp = (usual if transfer.tos is None else transfer.tos) >> 2
        own = nic.settings.traffic_class(dscp, tagged=fabric.tagged(nic))
        senders[n], limits[n] = replace(transfer, src=f"{nic.name} {own.index}"), own.limit_mbps
    for n, concurrent in enumerate(at_once(senders)):
        if limit := limits.get(n):
            share = -(-limit // concurrent)
            result[n] = replace(result[n], rate_mbps=min(share, result[n].rate_mbps or share))
    return result


def _is_whole(transfers: Sequence[Transfer], position: int, stream: Stream) -> bool:
    """Whether a stream's other transfers and its feeds are where it says."""
    own = transfers[position : position + stream.qps]
    places = [position + distance for distance in stream.feeds]
    feeds = [transfers[n].stream if 0 <= n < len(transfers) else None for n in places]
    times = stream.launch_ps, stream.copy_ps, stream.latency_ps, stream.tail_ps
    return (
        min(stream.slices, stream.window, stream.qps) > 0
        and all(0 <= number < 2**60 for number in (*times, stream.lag, stream.hops))
        and len(own) == stream.qps
        and all(t.size >= stream.slices and not t.local for t in own)
        and not any(t.stream for t in own[1:])
        and all(feed and feed.slices == stream.slices for feed in feeds)
    )


def prepared(fabric: Fabric, transfers: Sequence[Transfer], seed: int) -> list[Transfer]:
    """Validate the transfers, resolve their NIC names, and give each a UDP source port.

    What a host with RDMA turned off sends or receives becomes best effort.
    """
    rng = random.Random(seed)
    ports: dict[Hashable, int] = {}
    result = []
    for position, given in enumerate(transfers):
        transfer = replace(given, src=fabric.nic(given.src).name, dst=fabric.nic(given.dst).name)
        if transfer.src == transfer.dst and not transfer.local:
            raise InputError("traffic", f"{given.src} sends to itself", "Pick another receiver.")
        empty = transfer.size < 1 if transfer.lasts_ps is None else transfer.lasts_ps < 0
        if empty or not all(0 <= other < position for other in transfer.after):
            problem = f"transfer {position} is empty, or waits for one that is not before it"
            raise InputError(
                "traffic", problem, "Give it a size, and list it after those it needs."
            )
        if transfer.stream and not _is_whole(transfers, position, transfer.stream):
            problem = f"transfer {position} is part of a collective that was cut or reordered"
            fix = "Keep a collective's transfers together, or give each `stream=None`."
            raise InputError("traffic", problem, fix)
        if transfer.local:
            result.append(transfer)
            continue
        ends = fabric.nics[transfer.src], fabric.nics[transfer.dst]
        if transfer.roce and any(nic.settings.turned_off for nic in ends):
            transfer = replace(transfer, roce=False, tos=0)
        port = transfer.source_port or rng.choice(SOURCE_PORTS)
        port = ports.setdefault(transfer.connection(position), port)
        result.append(replace(transfer, source_port=port))
    return result
