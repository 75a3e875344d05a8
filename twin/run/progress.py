"""The results of training jobs and inference services: step times, bandwidth and latency."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

from twin.fabric.finding import Finding
from twin.run.flow import Flow


@dataclass(frozen=True)
class Collective:
    """One collective or pipeline send, timed from when its last rank was ready."""

    kind: str
    size: int
    ranks: int
    time_ps: int
    """How long it took, or has taken so far if it did not finish."""
    ideal_ps: int
    """The time that it would take if only NCCL and its own NICs, cables and NVLink limited it."""
    finished: bool
    flows: tuple[Flow, ...] = field(repr=False)
    """Empty if it stayed on NVLink."""
    steps: int = 1
    """How many steps of a long job it stands for."""

    @property
    def algbw(self) -> float:
        """The algorithm bandwidth in GB/s."""
        return 1000 * self.size / max(1, self.time_ps)

    @property
    def busbw(self) -> float:
        """The bus bandwidth in GB/s, as nccl-tests defines it."""
        share = 1 if self.kind == "send" else (self.ranks - 1) / self.ranks
        return self.algbw * share * (2 if self.kind == "all_reduce" else 1)

    @property
    def efficiency(self) -> float:
        return min(1.0, self.ideal_ps / max(1, self.time_ps))


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The progress of a training job. For a lone collective, each iteration counts as a step."""

    name: str
    ranks: tuple[str, ...] = field(repr=False)
    elapsed_ps: int
    """The time until the job finished, its first queue pair failed, or the run ended."""
    step_ps: tuple[int, ...]
    """The duration of each finished step."""
    ideal_step_ps: tuple[int, ...] = field(repr=False)
    """The duration of each planned step on a fabric with no congestion or loss."""
    kept_steps: int
    """The number of finished steps. After an error, only those up to the last checkpoint count."""
    error: Flow | None
    """The transfer whose queue pair failed first."""
    utilisation: float
    """The mean utilisation of the job's NICs while traffic ran, from 0 to 1."""
    collectives: tuple[Collective, ...] = field(repr=False)
    nvlink_bytes: int
    stragglers: tuple[tuple[str, float], ...]
    """Ranks whose compute took longer than planned, and how many times as long."""
    warnings: tuple[Finding, ...]

    @property
    def steps(self) -> int:
        """The number of steps that were planned."""
        return len(self.ideal_step_ps)

    @property
    def finished(self) -> bool:
        """Whether the job finished every step."""
        return len(self.step_ps) == self.steps

    @property
    def lost_steps(self) -> int:
        """The number of finished steps that an error lost, for want of a checkpoint."""
        return len(self.step_ps) - self.kept_steps

    @property
    def lost_ps(self) -> int:
        """The time from the last checkpoint to the error."""
        return self.elapsed_ps - sum(self.step_ps[: self.kept_steps]) if self.error else 0

    @property
    def goodput(self) -> float:
        """The ideal time of the steps that were kept, as a fraction of the elapsed time."""
        return min(1.0, sum(self.ideal_step_ps[: self.kept_steps]) / max(1, self.elapsed_ps))

    @cached_property
    def flows(self) -> tuple[Flow, ...]:
        """The flows of all the job's collectives."""
        return tuple(flow for collective in self.collectives for flow in collective.flows)

    @cached_property
    def alike(self) -> tuple[tuple[Collective, ...], ...]:
        """Its finished collectives by kind and size, starting with those that took most time."""
        found: dict[object, list[Collective]] = {}
        for c in self.collectives:
            if c.finished:
                found.setdefault((c.kind, c.size, c.ranks, not c.flows), []).append(c)
        ordered = sorted(found.values(), key=lambda row: -sum(c.time_ps * c.steps for c in row))
        return tuple(map(tuple, ordered))

    @property
    def busbw(self) -> float | None:
        """The mean bus bandwidth, in GB/s, of the collective that took most of the job's time."""
        return mean(self.alike[0]).busbw if self.alike else None


def mean(alike: tuple[Collective, ...]) -> Collective:
    """Average the iterations of a collective, as a line of nccl-tests output does."""
    first, n = alike[0], sum(c.steps for c in alike)
    time, ideal = sum(c.time_ps * c.steps for c in alike), sum(c.ideal_ps * c.steps for c in alike)
    return Collective(
        first.kind, first.size, first.ranks, time // n, ideal // n, True, first.flows, n
    )


@dataclass(frozen=True, repr=False)
class Latency:
    """Token latencies. A token that never arrived counts as slower than all that did."""

    came_ps: tuple[int, ...]
    awaited_ps: tuple[int, ...]
    """For each token that was outstanding when the run ended, the time waited so far."""
    failed: int

    def __repr__(self) -> str:
        return f"<Latency of {self.samples} samples, p99 {self.percentile_ps(99)} ps>"

    @property
    def samples(self) -> int:
        return len(self.came_ps) + len(self.awaited_ps) + self.failed

    def _ranked(self, known: tuple[int, ...], percent: int) -> float:
        rank = -(-self.samples * percent // 100)
        return sorted(known)[rank - 1] if 0 < rank <= len(known) else math.inf

    def percentile_ps(self, percent: int) -> float:
        """The percentile by nearest rank. It is infinite if that token never arrived."""
        return self._ranked(self.came_ps, percent)

    def at_least_ps(self, percent: int) -> float:
        """A lower bound on the percentile, as if outstanding tokens arrived as the run ended."""
        return self._ranked(self.came_ps + self.awaited_ps, percent)


@dataclass(frozen=True, kw_only=True)
class Service:
    """The requests and token latencies of an inference service."""

    name: str
    answered: int
    """The number of requests that got all their tokens."""
    first_token: Latency
    per_token: Latency
    """The times between tokens. Read them with `percentile_ps(99)`, as for `first_token`."""
    flows: tuple[Flow, ...] = field(repr=False)
    stragglers: tuple[tuple[str, float], ...]
    warnings: tuple[Finding, ...]

    @property
    def requests(self) -> int:
        """The number of requests that were planned."""
        return self.first_token.samples
