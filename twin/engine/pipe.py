"""A connection that carries its bytes slice by slice, as NCCL's do.

A GPU copies a slice into the connection's buffer. The slice is written once the receiver has
cleared its slot, and the receiver clears that slot again when its GPU has used the slice. Each
write is asked for as it falls due, so memory follows the window and not the size.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from twin.engine.clock import Clock, Event

COPIED: Final = 0
WRITTEN: Final = 1
LANDED: Final = 2
CLEARED: Final = 3
USED_UP: Final = 4


@final
class Pacing:
    """The figures of a `twin.run.stream.Stream`, which explains them."""

    def __init__(self) -> None:
        self.slices: i64 = 1
        self.window: i64 = 1
        self.lag: i64 = 0
        self.hops: i64 = 0
        self.launch: i64 = 0
        self.copy: i64 = 0
        self.latency: i64 = 0
        self.tail: i64 = 0


@final
class Stage(Event):
    """It fires when a pipe's next slice reaches a stage."""

    def __init__(self, pipe: Pipe, stage: i64) -> None:
        super().__init__()
        self.pipe = pipe
        self.stage: i64 = stage

    def fire(self) -> None:
        self.pipe.reach(self.stage)


@final
class Feed:
    """One pipe's slices on their way into another."""

    def __init__(self, source: Pipe, target: Pipe) -> None:
        self.source = source
        self.target = target
        self.arrivals: list[int] = []  # when each that is not yet taken can be copied


class Pipe:
    def __init__(self, clock: Clock, pacing: Pacing) -> None:
        self.clock = clock
        self.pacing = pacing
        self.inputs: list[Feed] = []
        self.outputs: list[Feed] = []
        self.halted = False
        self.gpu_free: i64 = -1  # -1: it has not started
        # How many slices have got this far.
        self.taken: i64 = 0
        self.copied: i64 = 0
        self.offered: i64 = 0
        self.cleared: i64 = 0
        self.posted: i64 = 0
        self.written: i64 = 0
        self.landed: i64 = 0
        self.lapped_at: i64 = 0  # when it last completed a whole window

    def write(self, number: i64) -> None:
        """Send a slice, and reach WRITTEN when it has completed."""
        raise NotImplementedError

    def clear(self) -> None:
        """Send the receiver's clear-to-send, and reach CLEARED when it has completed."""
        raise NotImplementedError

    def end(self) -> None:
        """The receiver has used the last slice."""
        raise NotImplementedError

    def feed_from(self, source: Pipe) -> None:
        feed = Feed(source, self)
        self.inputs.append(feed)
        source.outputs.append(feed)

    def start(self) -> None:
        self.gpu_free = self.clock.now + self.pacing.launch
        self._offer()
        self._copy()

    def reach_at(self, stage: i64, at: i64) -> None:
        self.clock.schedule(Stage(self, stage), at)

    def reach(self, stage: i64) -> None:
        if stage == COPIED:
            self.copied += 1
            self._post()
            for feed in self.inputs:
                feed.source._offer()
        elif stage == WRITTEN:
            self._pass_on()
        elif stage == LANDED:
            self.landed += 1
            self._offer()
        elif stage == CLEARED:
            self.cleared += 1
            self._post()
        else:
            self.end()

    def _copy(self) -> None:
        own = self.pacing
        if self.gpu_free < 0 or self.halted:
            return
        while self.taken < min(own.slices, self.written + own.window):
            ready = max(self.gpu_free, self.clock.now)
            if self.taken >= own.lag:
                for feed in self.inputs:
                    if not feed.arrivals:
                        return
                for feed in self.inputs:
                    ready = max(ready, i64(feed.arrivals.pop(0)))
            self.taken += 1
            self.gpu_free = ready + own.copy
            self.reach_at(COPIED, self.gpu_free)

    def _post(self) -> None:
        while self.posted < min(self.copied, self.cleared) and not self.halted:
            self.posted += 1
            self.write(self.posted - 1)

    def _offer(self) -> None:
        """Clear each free slot. A slice holds its slot until there is room to pass it on."""
        used = self.landed
        for feed in self.outputs:
            copied, theirs = feed.target.copied, feed.target.pacing
            if copied < theirs.slices:
                used = min(used, max(0, copied - theirs.lag + theirs.hops * theirs.window))
        while self.offered < min(self.pacing.slices, used + self.pacing.window) and not self.halted:
            self.offered += 1
            self.clear()

    def _pass_on(self) -> None:
        own = self.pacing
        self.written += 1
        if not self.written % own.window:
            self.lapped_at = self.clock.now
        seen = self.clock.now + own.latency
        for feed in self.outputs:
            feed.arrivals.append(seen + feed.target.pacing.hops * feed.target.pacing.copy)
            feed.target._copy()
        self._copy()
        if self.written == own.slices:
            self.reach_at(USED_UP, seen + own.tail)
        elif self.written + own.window <= own.slices:
            self.reach_at(LANDED, seen + own.copy)
