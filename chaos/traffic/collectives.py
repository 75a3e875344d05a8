"""Collectives. As in nccl-tests, `size` is each rank's whole buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from chaos.traffic.base import Size, Traffic, nic_names
from twin.fabric.model import Fabric
from twin.fabric.units import size_bytes
from twin.lab.transfer import Transfer


def _split(fabric: Fabric, hosts: Sequence[str] | None, size: Size) -> tuple[Sequence[str], int]:
    """The ranks, and the bytes of one rank's share of the buffer."""
    ranks = nic_names(fabric, hosts, 2, "hosts")
    return ranks, max(1, size_bytes(size) // len(ranks))


@dataclass(frozen=True)
class AllToAll(Traffic):
    """Each of n ranks sends size / n to every other, all at once."""

    hosts: Sequence[str] | None = None
    size: Size = "32MB"

    def transfers(self, fabric: Fabric, chance: Random) -> list[Transfer]:
        ranks, chunk = _split(fabric, self.hosts, self.size)
        n = len(ranks)
        return [
            self.transfer(ranks[i], ranks[(i + d) % n], chunk)
            for d in range(1, n)
            for i in range(n)
        ]


@dataclass(frozen=True)
class RingAllReduce(Traffic):
    """2(n - 1) steps of size / n to the next rank, each waiting for the step before to arrive."""

    hosts: Sequence[str] | None = None
    size: Size = "32MB"

    def transfers(self, fabric: Fabric, chance: Random) -> list[Transfer]:
        ranks, chunk = _split(fabric, self.hosts, self.size)
        n = len(ranks)
        return [
            self.transfer(
                ranks[i],
                ranks[(i + 1) % n],
                chunk,
                after=((step - 1) * n + (i - 1) % n,) if step else (),
                qp="ring",
            )
            for step in range(2 * (n - 1))
            for i in range(n)
        ]
