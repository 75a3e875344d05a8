"""Collectives. As in nccl-tests, `size` is each rank's whole buffer."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from random import Random

from chaos.traffic import nccl
from chaos.traffic.base import Hosts, Size, Traffic, check_range
from chaos.traffic.ranks import rank_names
from chaos.traffic.schedule import MOST_TRANSFERS, AmongRanks, Schedule
from twin.errors import unknown
from twin.fabric.model import Fabric
from twin.run.job import Job
from twin.run.transfer import Transfer
from twin.units import size_bytes


@dataclass(frozen=True)
class _Collective(AmongRanks):
    hosts: Hosts = None
    size: Size = "32MB"
    _: KW_ONLY
    iterations: int = 1

    @abstractmethod
    def once(self, schedule: Schedule, ranks: Sequence[str], size: int) -> None: ...

    def _one_step(self) -> tuple[Traffic, int]:
        check_range("iterations", self.iterations, 1, MOST_TRANSFERS)
        return replace(self, iterations=1), self.iterations

    def transfers(self, fabric: Fabric, chance: Random) -> list[Transfer]:
        check_range("iterations", self.iterations, 1, MOST_TRANSFERS)
        ranks, size = rank_names(fabric, self.hosts, 2, "hosts"), size_bytes(self.size)
        schedule = Schedule(self, fabric, Job(type(self).__name__, tuple(ranks)))
        for step in range(self.iterations):
            schedule.begin(step)
            self.once(schedule, ranks, size)
        return schedule.transfers


@dataclass(frozen=True)
class AllToAll(_Collective):
    """Each of n ranks sends size / n to every other, all at once."""

    def once(self, schedule: Schedule, ranks: Sequence[str], size: int) -> None:
        schedule.all_to_all(ranks, size)


@dataclass(frozen=True, kw_only=True)
class _OnChannels(_Collective):
    protocol: nccl.Protocol | None = None
    """`ll`, `ll128` or `simple`, as in `NCCL_PROTO`. By default NCCL's cost model chooses."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.protocol not in (None, *nccl.PROTOCOLS):
            raise unknown("protocol", "protocol", str(self.protocol), nccl.PROTOCOLS)


@dataclass(frozen=True, kw_only=True)
class AllReduce(_OnChannels):
    """An all-reduce on rings or trees, as NCCL runs it."""

    algorithm: nccl.Algorithm | None = None
    """`ring` or `tree`, as in `NCCL_ALGO`. By default NCCL's cost model chooses."""

    def __post_init__(self) -> None:
        super().__post_init__()
        nccl.check_algorithm(self.algorithm)

    def once(self, schedule: Schedule, ranks: Sequence[str], size: int) -> None:
        schedule.collective("all_reduce", ranks, size, self.algorithm, self.protocol)


@dataclass(frozen=True, kw_only=True)
class RingAllReduce(AllReduce):
    """An all-reduce on a ring of the hosts in the order given. By default it avoids NVLink."""

    nvlink: bool = False
    protocol: nccl.Protocol | None = "simple"
    algorithm: nccl.Algorithm | None = "ring"


@dataclass(frozen=True)
class AllGather(_OnChannels):
    """An all-gather on rings: n - 1 steps of `size` / n. Each rank ends with `size` bytes."""

    def once(self, schedule: Schedule, ranks: Sequence[str], size: int) -> None:
        schedule.collective("all_gather", ranks, size, protocol=self.protocol)


@dataclass(frozen=True)
class ReduceScatter(_OnChannels):
    """A reduce-scatter on rings: n - 1 steps of `size` / n. Each rank starts with `size` bytes."""

    def once(self, schedule: Schedule, ranks: Sequence[str], size: int) -> None:
        schedule.collective("reduce_scatter", ranks, size, protocol=self.protocol)


@dataclass(frozen=True)
class PipelineSend(_Collective):
    """Each rank sends `size` bytes to the next, after receiving them from the one before."""

    def once(self, schedule: Schedule, ranks: Sequence[str], size: int) -> None:
        for src, dst in pairwise(ranks):
            schedule.receive(dst, schedule.send(src, dst, size))
