"""What a transfer is part of. A backend may ignore it, and `measure` reads it afterwards."""

from __future__ import annotations

from dataclasses import dataclass

from twin.fabric.finding import Finding


@dataclass(frozen=True)
class Job:
    """A training job, a collective on its own, or an inference service."""

    name: str
    ranks: tuple[str, ...]
    checkpoint_every: int | None = None
    """The number of steps between checkpoints. None: nothing is saved until the job ends."""
    warnings: tuple[Finding, ...] = ()
    equal_steps: int = 0
    """The number of its steps, if all are alike and none begins before the last has ended.

    For `sim`, a long job's transfers are only those of its first step.
    """


@dataclass(frozen=True)
class Steps:
    """The steps of a long job, of which a recording lists only some."""

    ends_ps: tuple[int, ...]
    """When each finished step ended."""
    listed: tuple[tuple[int, int], ...]
    """The number of each step whose flows are listed, and how many steps it stands for."""


@dataclass(frozen=True)
class Operation:
    """One operation of a job. It consists of consecutive transfers that share this object."""

    job: Job
    step: int
    """For inference, the request."""
    kind: str
    """A collective's name, or `send`, `compute`, `wait`, `request` or `token`."""
    size: int = 0
    ranks: int = 1
