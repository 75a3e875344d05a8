"""Transfers that are posted together: a whole run's, or one step's of a job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from twin.engine.flow import UNFINISHED, Message, Sender, Workload
from twin.engine.posted_pipe import PostedPipe
from twin.run.pipes import join, pacing
from twin.run.transfer import Transfer
from twin.units import LONGEST_PS


class Wired(NamedTuple):
    """A transfer, its queue pair if it uses the fabric, and that of its clear-to-sends."""

    transfer: Transfer
    sender: Sender | None
    back: Sender | None = None


class Outcome(NamedTuple):
    """How a transfer went. As in the engine, -1 is a status or a time that it never had."""

    status: int = UNFINISHED
    started: int = -1
    ended: int = -1
    resent: int = 0
    longest_stall: int = 0
    held_by_receiver: bool = False


def _stretched(time_ps: float, factor: float) -> int:
    return min(LONGEST_PS, round(time_ps * factor))


class Batch:
    def __init__(
        self,
        workload: Workload,
        wired: Sequence[Wired],
        positions: Sequence[int],
        slowed: Mapping[str, float],
    ) -> None:
        self._workload, self._wired = workload, wired
        self.messages: dict[int, Message] = {}
        streams = {n: own for n in positions if (own := wired[n].transfer.stream)}
        sliced = {n + qp for n, stream in streams.items() for qp in range(stream.qps)}
        for position in positions:
            transfer, sender, _ = wired[position]
            message = Message(workload, sender, transfer.size, transfer.start_ps)
            message.lasts = transfer.lasts_ps or 0
            if slowed and not transfer.size:
                message.lasts = _stretched(int(message.lasts), slowed.get(transfer.src, 1))
            if position not in sliced:
                self._release(message, transfer)
            self.messages[position] = message
        self._pipes = {n: self._pipe(n) for n in streams}
        join(self._pipes, streams)

    def _release(self, message: Message, transfer: Transfer) -> None:
        for other in transfer.after:
            message.wait_for(self.messages[other])
        message.release()

    def _pipe(self, position: int) -> PostedPipe:
        transfer, _, back = self._wired[position]
        assert transfer.stream is not None
        assert back is not None
        totals = [self.messages[position + qp] for qp in range(transfer.stream.qps)]
        pipe = PostedPipe(pacing(transfer.stream), totals, back)
        gate = Message(self._workload, None, 0, transfer.start_ps)
        gate.on_end = pipe.begin
        self._release(gate, transfer)
        return pipe

    def slow_down(self, before: Mapping[str, float], now: Mapping[str, float]) -> None:
        """Stretch what is left of all compute to the speed that each GPU now has."""
        clock = self._workload.clock
        for position, message in self.messages.items():
            transfer = self._wired[position].transfer
            old, new = before.get(transfer.src, 1), now.get(transfer.src, 1)
            if old == new or transfer.size or message.status != UNFINISHED:
                continue
            if message.started < 0:
                message.lasts = _stretched(transfer.lasts_ps or 0, new)
            else:
                left = _stretched(int(message.at - clock.now) * new / old, 1)
                clock.reschedule(message, clock.now + left)

    def close(self) -> dict[int, Outcome]:
        """How each transfer went, by its position. Nothing more may be played."""
        held: dict[Message, bool] = {}
        for pipe in self._pipes.values():
            pipe.close()
            held.update(zip(pipe.totals, pipe.held_back, strict=True))
        return {
            n: Outcome(m.status, m.started, m.ended, m.resent, m.longest_stall, held.get(m, False))
            for n, m in self.messages.items()
        }
