"""The outcome of one transfer."""

from __future__ import annotations

from dataclasses import dataclass

from twin.fabric.model import Endpoint

SUCCESS, FLUSHED, RETRIES_EXCEEDED = 0, 5, 12


@dataclass(frozen=True)
class Flow:
    """The outcome of one transfer."""

    src: str
    dst: str
    bytes: int
    roce: bool
    status: int | None
    """As in libibverbs: 0 is success, 5 flushed and 12 retries exceeded. None is unfinished."""
    start_ps: int | None
    end_ps: int | None
    resent_packets: int
    longest_stall_ps: int
    payload: int
    rate_mbps: int | None
    path: tuple[Endpoint, ...]
    """The ports that it leaves by on the healthy fabric, starting at the sender's NIC."""
    held_by_receiver: bool = False
    """Whether its failure, or else its longest stall, was that of the receiver's clear-to-send."""
    steps: int = 1
    """How many steps of a long job it stands for. Its resends and its stall cover them all."""

    @property
    def waiting_nic(self) -> str:
        """The NIC whose timers decided its failure or its longest stall."""
        return self.dst if self.held_by_receiver else self.src

    @property
    def completion_ps(self) -> int | None:
        """How long the transfer took, or None if it did not succeed."""
        if self.status != SUCCESS or self.start_ps is None or self.end_ps is None:
            return None
        return self.end_ps - self.start_ps
