"""A pipe whose slices are posted to queue pairs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from twin.engine.flow import FLUSHED, SUCCESS, UNFINISHED, Message, Sender
from twin.engine.pipe import CLEARED, WRITTEN, Pacing, Pipe
from twin.engine.rc import Connection

CLEAR_TO_SEND_BYTES: Final = 64


def _repeat(sender: Sender | None, size: i64, times: i64) -> None:
    assert isinstance(sender, Connection)
    assert sender.fluid is not None
    sender.fluid.repeat(size, times)


@final
class PostedPipe(Pipe):
    """`totals` has a message for each queue pair. They are never posted, and sum up the slices."""

    def __init__(self, pacing: Pacing, totals: list[Message], back: Sender) -> None:
        super().__init__(back.clock, pacing)
        self.totals = totals
        self.parts: i64 = pacing.slices  # `pacing` leaves out those that were skipped
        self.back = back
        if isinstance(back, Connection):
            back.signals = True
        self.open: dict[Message, int] = {}  # unfinished writes, and the total that each counts in
        self.completed: list[int] = [0] * len(totals)
        # For each total, whether its first error, or else its longest stall, was a clear-to-send's.
        self.held_back: list[bool] = [False] * len(totals)
        self.errors: dict[int, int] = {}
        self.on_end: Callable[[Message], None] | None = self.ended

    def begin(self, gate: Message) -> None:
        """What its transfers waited for has ended."""
        if gate.status != SUCCESS:
            self._halt()
        elif not self.halted:
            for total in self.totals:
                total.started = self.clock.now
            gate.workload.pipes[self] = None
            gate.workload.changes += 1
            self.start()

    def write(self, number: i64) -> None:
        for index, total in enumerate(self.totals):
            self._send(total.sender, (total.size + number) // self.parts, index)

    def clear(self) -> None:
        self._send(self.back, CLEAR_TO_SEND_BYTES, 0)

    def _send(self, sender: Sender | None, size: i64, index: int) -> None:
        message = Message(self.totals[0].workload, sender, size, 0)
        message.on_end = self.on_end
        self.open[message] = index
        message.release()

    def _count(self, message: Message) -> int:
        index = self.open.pop(message)
        total = self.totals[index]
        worst = message.status > FLUSHED or message.longest_stall > total.longest_stall
        if worst and index not in self.errors:
            self.held_back[index] = message.sender is self.back
        total.resent += message.resent
        total.longest_stall = max(total.longest_stall, message.longest_stall)
        return index

    def ended(self, message: Message) -> None:
        index = self._count(message)
        if message.status != SUCCESS:
            self.errors[index] = max(int(message.status), self.errors.get(index, FLUSHED))
            self._halt()
        elif message.sender is self.back:
            self.reach(CLEARED)
        else:
            self.completed[index] += 1
            if min(self.completed) > self.written:
                self.reach(WRITTEN)
        if self.halted:
            self.end()

    def _halt(self) -> None:
        """Nothing more can pass through this ring or tree. Writes already posted run on."""
        left: list[Pipe] = [self]
        while left:
            pipe = left.pop()
            if not pipe.halted:
                pipe.halted = True
                pipe.end()
                left += [feed.source for feed in pipe.inputs]
                left += [feed.target for feed in pipe.outputs]

    def end(self) -> None:
        if self.open:
            return
        workload = self.totals[0].workload
        workload.pipes.pop(self, None)
        workload.changes += 1
        usual = SUCCESS if self.written == self.pacing.slices else FLUSHED
        for index, total in enumerate(self.totals):
            if total.status == UNFINISHED:
                total.finish(self.errors.get(index, usual))

    def spare_slices(self) -> i64:
        """How many slices it could leave out, and still end as it would have."""
        begun = max(self.offered, self.taken, self.written + self.pacing.window)
        return 0 if self.halted else self.pacing.slices - begun - self.pacing.window

    def skip(self, slices: i64, time: i64) -> None:
        """Count slices as sent, in a time by which the clock has jumped."""
        self.pacing.slices -= slices
        self.gpu_free += time
        for feed in self.inputs:
            feed.arrivals = [at + time for at in feed.arrivals]
        for total in self.totals:
            _repeat(total.sender, total.size // self.parts, slices)
        _repeat(self.back, CLEAR_TO_SEND_BYTES, slices)

    def close(self) -> None:
        """Count the writes that never completed, and let go of all that would keep it in memory."""
        for message in list(self.open):
            self._count(message)
        self.inputs, self.outputs = [], []
        self.on_end = None
