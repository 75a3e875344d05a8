"""A training job: steps of compute, and of the collectives that each kind of parallelism needs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from random import Random
from typing import Literal

from chaos.traffic import nccl
from chaos.traffic.base import Hosts, Size, Time, Traffic, check_range
from chaos.traffic.ranks import Layout, rank_names
from chaos.traffic.schedule import MOST_TRANSFERS, AmongRanks, Positions, Schedule
from twin.errors import InputError, unknown
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.run.job import Job
from twin.run.transfer import Transfer
from twin.units import size_bytes, time_ps

Stage = list[Sequence[str]]
"""The tensor groups of one pipeline stage: one for each copy of the model."""


@dataclass(frozen=True)
class TrainingJob(AmongRanks):
    """A training job of compute steps and collectives.

    As in Megatron, ranks fill tensor groups first, then data groups, then pipeline stages.
    """

    hosts: Hosts = None
    parallel: Literal["data", "tensor", "pipeline"] = "data"
    """Which kind of parallelism takes the ranks that the other two do not use."""
    _: KW_ONLY
    data: int | None = None
    tensor: int | None = None
    pipeline: int | None = None
    steps: int = 3
    compute: Time = "1ms"
    """Each rank's compute time in a step: one third forward, and two thirds backward."""
    gradients: Size = "32MB"
    """The size of each rank's gradients, which its data group reduces at the end of a step."""
    activations: Size = "4MB"
    """The size of one microbatch's activations, which stages send and tensor groups reduce."""
    microbatches: int | None = None
    """The number of microbatches in a step. By default it is the number of stages."""
    layers: int = 1
    """The layers in each stage. Each takes two tensor all-reduces forward and two backward."""
    experts: Size | None = None
    """The size of a mixture-of-experts all-to-all. A layer has two forward and two backward."""
    sharded: bool = False
    """True gathers the weights before each pass and scatters the gradients, as FSDP does."""
    checkpoint_every: int | None = None
    """The number of steps between checkpoints. By default there are none."""
    algorithm: nccl.Algorithm | None = None
    """`ring` or `tree` for its all-reduces, as in `NCCL_ALGO`. By default NCCL chooses."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.parallel not in self._given():
            raise unknown("parallel", "preset", self.parallel, self._given())
        nccl.check_algorithm(self.algorithm)
        for name in (*self._given(), "steps", "microbatches", "layers", "checkpoint_every"):
            check_range(name, getattr(self, name), 1, MOST_TRANSFERS)
        time_ps(self.compute, "compute")
        for name in ("gradients", "activations", *["experts"] * (self.experts is not None)):
            size_bytes(getattr(self, name), name)

    def _one_step(self) -> tuple[Traffic, int]:
        return replace(self, steps=1), self.steps

    def _given(self) -> dict[str, int | None]:
        return {"data": self.data, "tensor": self.tensor, "pipeline": self.pipeline}

    def _stages(self, ranks: Sequence[str]) -> list[Stage]:
        degrees = {name: degree or 1 for name, degree in self._given().items()}
        if self._given()[self.parallel] is None:
            degrees[self.parallel] = max(1, len(ranks) // math.prod(degrees.values()))
        if math.prod(degrees.values()) != len(ranks):
            product = " x ".join(f"{name} {degree}" for name, degree in degrees.items())
            fix = "Change the degrees or the hosts. A host has one rank for each NIC."
            raise InputError("hosts", f"{len(ranks)} ranks are not {product}", fix)
        data, tensor, _ = degrees.values()
        groups = [ranks[n : n + tensor] for n in range(0, len(ranks), tensor)]
        return [groups[n : n + data] for n in range(0, len(groups), data)]

    def _split_groups(self, fabric: Fabric, stages: Sequence[Stage]) -> Iterator[Finding]:
        layout = Layout(fabric, nvlink=self.nvlink)
        for group in (group for stage in stages for group in stage):
            if len(parts := layout.by_domain(group)) > 1:
                message = (
                    f"The tensor-parallel group {group[0]} to {group[-1]} is not in one NVLink "
                    f"domain: {parts[0][0]} reaches {parts[1][0]} only by the fabric."
                )
                fix = (
                    "Choose a tensor degree that divides a domain, list each domain's hosts "
                    "together, and keep NVLink up on all of them."
                    if fabric.placement.domains
                    else "If the hosts have NVLink, say so under placement.nvlink in twin.yml."
                )
                host = fabric.nics[group[0]].host
                yield Finding("tensor-split", "warning", host, "placement", "nvlink", message, fix)

    def _pass(self, schedule: Schedule, stages: Sequence[Stage], compute_ps: int) -> None:
        """Every microbatch through the stages, as GPipe orders them."""
        size, batches = size_bytes(self.activations), self.microbatches or len(stages)
        members = [[rank for group in stage for rank in group] for stage in stages]
        for peers in _data_groups(stages) if self.sharded else ():
            schedule.collective("all_gather", peers, size_bytes(self.gradients))
        for _ in range(batches):
            coming: dict[str, Positions] = {}
            for stage, own, following in zip(stages, members, [*members[1:], []], strict=True):
                for rank, sent in coming.items():
                    schedule.receive(rank, sent)
                schedule.compute(own, compute_ps // batches)
                for _ in range(2 * self.layers if self.experts or len(stage[0]) > 1 else 0):
                    for group in stage:
                        schedule.collective("all_reduce", group, size, self.algorithm)
                    for peers in _data_groups([stage]) if self.experts else ():
                        schedule.all_to_all(peers, size_bytes(self.experts))
                pairs = zip(own, following, strict=False)
                coming = {dst: schedule.send(src, dst, size) for src, dst in pairs}

    def transfers(self, fabric: Fabric, chance: Random) -> list[Transfer]:
        ranks = rank_names(fabric, self.hosts, 2, "hosts")
        stages, compute = self._stages(ranks), time_ps(self.compute)
        warnings = tuple(self._split_groups(fabric, stages))
        job = Job(type(self).__name__, tuple(ranks), self.checkpoint_every, warnings)
        schedule = Schedule(self, fabric, job)
        for step in range(self.steps):
            schedule.begin(step)
            self._pass(schedule, stages, compute // 3)
            self._pass(schedule, stages[::-1], compute - compute // 3)
            for peers in _data_groups(stages):
                kind = "reduce_scatter" if self.sharded else "all_reduce"
                algorithm = None if self.sharded else self.algorithm
                schedule.collective(kind, peers, size_bytes(self.gradients), algorithm)
        return schedule.transfers


def _data_groups(stages: Sequence[Stage]) -> list[Sequence[str]]:
    """The ranks that hold the same part of the model."""
    return [peers for stage in stages for peers in zip(*stage, strict=True)]
