"""NCCL's choices for a collective: algorithm, protocol, channels and slices.

The figures are NCCL 2.30's defaults for Hopper GPUs on Intel hosts. They come from
`graph/tuning.cc`, unless a comment names another file.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple

from twin.errors import unknown
from twin.run.stream import Stream
from twin.units import SECOND, US

Algorithm = Literal["ring", "tree"]
Protocol = Literal["ll", "ll128", "simple"]
ALGORITHMS: tuple[Algorithm, ...] = ("ring", "tree")
PROTOCOLS: tuple[Protocol, ...] = ("ll", "ll128", "simple")


class _Format(NamedTuple):
    step: int
    """The data in one of a connection's steps (`init.cc`)."""
    share: float
    """The part of what is sent that is data, and not flags."""
    least: int
    """The data that justifies a channel (`enqueue.cc`)."""


class _Delays(NamedTuple):
    """In microseconds."""

    launch: float
    gpu: float
    network: float


_FORMATS = {
    "ll": _Format(32 << 10, 1 / 2, 4096),
    "ll128": _Format(576_000, 120 / 128, 5120),
    "simple": _Format(512 << 10, 1, 32 << 10),
}
_DELAYS = {
    ("ring", "ll"): _Delays(6.6, 1.0, 2.7),
    ("ring", "ll128"): _Delays(14.0, 1.9, 4.0),
    ("ring", "simple"): _Delays(8.4, 3.4, 14.0),
    ("tree", "ll"): _Delays(6.8, 0.6, 5.0),
    ("tree", "ll128"): _Delays(14.0, 1.25, 8.5),
    ("tree", "simple"): _Delays(8.4, 4.0, 14.0),
}
# The share of its bandwidth that a tree reaches, in tenths, at each power of two from 64 bytes.
_TREE_TENTHS = {
    "ll": (10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9),
    "ll128": (10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9),
    "simple": (9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9),
}
# GB/s, on one node, on two, and on more.
_LL_MOST, _TREE_MOST = (39.0, 39.0, 20.4), (38.7, 41.4, 36.0)
# NCCL plans 48 GB/s for a 400G NIC (`graph/search.cc`), and splits that between two channels.
_RING_CHANNEL, _RING_CHANNEL_MBPS = 24.0, 200_000
_STEPS, _MOST_CHANNELS = 8, 64
_PEER_CHUNK, _PEER_CHANNELS = 128 << 10, 2


def _ps(microseconds: float) -> int:
    return round(microseconds * US)


def _divided(size: int, most: int) -> int:
    return -(-size // most)


@dataclass(frozen=True)
class Group:
    """The ranks of a collective. To NCCL, an NVLink domain is a node."""

    ranks: int
    nodes: int
    nics: int
    """The NICs that every node has."""
    mbps: int
    """The speed of the slowest NIC."""
    nvlink_rate: int

    @property
    def channels(self) -> int:
        """Two for each NIC, and twice that for a few fast NICs (`graph/connect.cc`)."""
        count = self.nics * max(2, _divided(self.mbps, _RING_CHANNEL_MBPS))
        doubled = count < 16 and self.mbps >= 2 * _RING_CHANNEL_MBPS
        return max(self.nics, min(_MOST_CHANNELS, count * (1 + doubled)))

    @property
    def column(self) -> int:
        return min(self.nodes, 3) - 1


@dataclass(frozen=True)
class Plan:
    """One way to run a collective of `size` bytes."""

    group: Group
    kind: str
    size: int
    algorithm: Algorithm
    protocol: Protocol

    @property
    def _rounds(self) -> int:
        return 2 if self.kind == "all_reduce" else 1

    @property
    def steps(self) -> int:
        """The steps of a ring."""
        return self._rounds * (self.group.ranks - 1)

    @property
    def nvlink_bytes(self) -> int:
        ranks, nodes = self.group.ranks, self.group.nodes
        if self.algorithm == "tree":
            return 2 * self.size * (ranks - nodes)
        return max(1, self.size // ranks) * self.steps * (ranks - nodes * (nodes > 1))

    @property
    def _latency_us(self) -> float:
        group, (launch, gpu, network) = self.group, _DELAYS[self.algorithm, self.protocol]
        if self.algorithm == "tree":
            depth = group.nodes.bit_length() - 1
            return launch + 2 * ((group.ranks // group.nodes - 1) * gpu + depth * network)
        if group.ranks == group.nodes:
            network = _DELAYS["tree", self.protocol].network
        crossings = self._rounds * (group.nodes - 1)
        total = launch + (self.steps - crossings) * gpu + crossings * network
        plateau = self.protocol == "simple" and self._rounds == 2 and group.nodes > 1
        return total * (1.4 if plateau else 1)

    @property
    def _algbw(self) -> float:
        """In GB/s."""
        group, protocol = self.group, self.protocol
        if group.nodes == 1:
            bus = group.nvlink_rate / 1e9
        else:
            bus = group.nics * group.mbps / _RING_CHANNEL_MBPS * _RING_CHANNEL
        if self.algorithm == "ring":
            rates = {"ll": min(bus / 2, _LL_MOST[group.column]), "ll128": 0.92 * bus}
            return rates.get(protocol, bus) * group.ranks / self.steps
        bus = min(0.92 * bus, group.channels / 2 * _TREE_MOST[group.column])
        rates = {"ll": min(bus / 3.8, _LL_MOST[group.column]), "ll128": bus * 120 / 128}
        tenths, power = _TREE_TENTHS[protocol], (self.size >> 6).bit_length() - 1
        return (
            rates.get(protocol, bus) / 2 * (tenths[power] / 10 if 0 <= power < len(tenths) else 1)
        )

    @property
    def estimate_ps(self) -> int:
        """The time that NCCL's cost model expects."""
        return _ps(self._latency_us + self.size / 1000 / self._algbw)

    @property
    def channels(self) -> int:
        """A small collective uses only some of the channels."""
        spread = self.group.ranks if (self.algorithm, self.protocol) == ("ring", "ll") else 1
        least = _FORMATS[self.protocol].least * spread
        return max(1, min(self.group.channels, self.size // least))

    def _ring_slices(self, share: int) -> tuple[int, int, int, int]:
        """The data that a connection carries, its slices, its window, and the slices in a step."""
        step, part = _FORMATS[self.protocol].step, max(1, share // self.group.ranks)
        if self.protocol != "simple":
            return part * self.steps, _divided(part, step) * self.steps, _STEPS, 1
        # A chunk is four steps and a slice two (`collectives.h`), but a small chunk is not cut.
        halves = 2 if part > 2 * step // 32 else 1
        slices = _divided(part, 4 * step) * self.steps * halves
        return part * self.steps, slices, _STEPS // 2, halves

    def _tree_slices(self, share: int) -> int:
        chunk, group = _FORMATS[self.protocol].step, self.group
        if self.protocol == "ll128":
            # Smaller chunks fill the pipeline sooner (`enqueue.cc`).
            gpus = group.ranks / group.nodes
            depth = (group.nodes.bit_length() + 0.1 * gpus) / gpus
            for many, least in ((64, 128 << 10), (16, 32 << 10)):
                while share // chunk < depth * many and chunk > least:
                    chunk //= 2
        return _divided(share, chunk)

    def connection(self) -> tuple[int, Stream]:
        """The bytes that each connection sends, and its stream if its sender is a lone GPU."""
        group, share = self.group, max(1, self.size // self.channels)
        if self.algorithm == "ring":
            data, slices, window, lag = self._ring_slices(share)
            rate = _RING_CHANNEL * 1e9
        else:
            data, slices, window, lag = share, self._tree_slices(share), _STEPS, 0
            rate = _TREE_MOST[group.column] * 1e9
        if group.ranks > group.nodes:
            # In a tree, each GPU sends both up and down.
            ways = 2 if self.algorithm == "tree" else 1
            rate = min(rate, group.nvlink_rate / (ways * self.channels))
        size = round(data / _FORMATS[self.protocol].share)
        launch, gpu, _ = _DELAYS[self.algorithm, self.protocol]
        copy = _ps(gpu) + round(size / slices * SECOND / rate)
        # NCCL's figure for a ring assumes that pipelining hides a part. Here that is played out.
        latency = _ps(_DELAYS["tree", self.protocol].network)
        stream = Stream(slices=slices, window=window, lag=lag, launch_ps=_ps(launch))
        return size, replace(stream, copy_ps=copy, latency_ps=latency, tail_ps=copy)


def check_algorithm(algorithm: object) -> None:
    if algorithm not in (None, *ALGORITHMS):
        raise unknown("algorithm", "algorithm", str(algorithm), ALGORITHMS)


def choose(
    group: Group, kind: str, size: int, algorithm: Algorithm | None, protocol: Protocol | None
) -> Plan:
    """The plan that NCCL expects to be the fastest. Only an all-reduce has a tree."""
    algorithms = ALGORITHMS if kind == "all_reduce" else ALGORITHMS[:1]
    ways = product([algorithm] if algorithm else algorithms, [protocol] if protocol else PROTOCOLS)
    return min((Plan(group, kind, size, *way) for way in ways), key=lambda plan: plan.estimate_ps)


def between_peers(size: int) -> Stream:
    """The stream of a send. One connection stands for NCCL's two channels to a peer."""
    launch, _, network = _DELAYS["ring", "simple"]
    return Stream(
        slices=_divided(size, _PEER_CHUNK),
        window=_PEER_CHANNELS * _STEPS,
        launch_ps=_ps(launch),
        latency_ps=_ps(network),
    )
