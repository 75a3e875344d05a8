"""What is kept of a job's steps. Of a long job, one step stands for all that went as it did."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from twin.backends.dataplane.batch import Outcome, Wired
from twin.engine.flow import FLUSHED, SUCCESS, UNFINISHED
from twin.run.job import Steps

_ALIKE = math.log(1.02)


@dataclass
class Step:
    number: int
    start_ps: int
    end_ps: int
    outcomes: Mapping[int, Outcome]
    """By their transfers' positions in the job's first step."""
    delay_ps: int = 0
    """How much later it ran than its outcomes say, if they are those of an earlier step."""
    stands_for: int = 1

    @property
    def slowest_ps(self) -> int:
        return max(own.ended - own.started for own in self.outcomes.values() if own.longest_stall)

    def outcome(self, position: int) -> Outcome:
        own = self.outcomes[position]
        if not self.delay_ps:
            return own
        return own._replace(started=own.started + self.delay_ps, ended=own.ended + self.delay_ps)

    def again(self, number: int, start_ps: int, stands_for: int) -> Step:
        end, delay = start_ps + self.end_ps - self.start_ps, start_ps - self.start_ps
        return Step(number, start_ps, end, self.outcomes, delay, stands_for)

    def merged(self, other: Step) -> Step:
        """The step with the slower transfer, with the resends and the longest stalls of both."""
        sent = any(own.longest_stall for own in self.outcomes.values())
        kept, gone = (other, self) if sent and other.slowest_ps > self.slowest_ps else (self, other)
        kept.stands_for += gone.stands_for
        kept.outcomes = {
            position: own._replace(
                resent=own.resent + theirs.resent,
                longest_stall=max(own.longest_stall, theirs.longest_stall),
            )
            for position, own in kept.outcomes.items()
            for theirs in [gone.outcomes[position]]
        }
        return kept


def _joined(awaited: Sequence[Outcome]) -> Outcome:
    statuses, at = {own.status for own in awaited}, max(own.ended for own in awaited)
    if UNFINISHED in statuses:
        return Outcome()
    return Outcome(SUCCESS, at, at) if statuses == {SUCCESS} else Outcome(FLUSHED, -1, at)


class History:
    def __init__(self, wired: Sequence[Wired], first: range, whole: range, steps: int) -> None:
        self._wired, self._first, self._whole, self._steps = wired, first, whole, steps
        self.summarised = first == whole
        self.ends_ps: list[int] = []
        self._kept: dict[Hashable, Step] = {}
        self._changes: list[int] = []
        """How many changes the fabric had seen as each of the last three steps began."""

    def add(self, step: Step, changes: int) -> None:
        """A step that was played. By its end, the fabric had changed `changes` times."""
        done = all(own.status == SUCCESS for own in step.outcomes.values())
        self.ends_ps += [step.end_ps] * done
        self._changes = [*self._changes[-2:], changes]
        # Checks look for the traffic that met each fault, and for that which came after it.
        plain = done and self._changes == [changes] * 3 and step.number < self._steps - 1
        if not (self.summarised and plain):
            self._kept[step.number] = step
            return
        band = math.log(max(1, step.end_ps - step.start_ps)) // _ALIKE
        key = changes, band, any(own.resent for own in step.outcomes.values())
        self._kept[key] = self._kept[key].merged(step) if key in self._kept else step

    def repeat(self, step: Step, start_ps: int, times: int) -> None:
        """The next steps go as this one did."""
        lasts, first = step.end_ps - step.start_ps, len(self.ends_ps)
        self.ends_ps += [start_ps + (n + 1) * lasts for n in range(times)]
        runs = (
            [(0, times - 1), (times - 1, 1)] if self.summarised else [(n, 1) for n in range(times)]
        )
        for n, stands_for in runs:
            if stands_for:
                self._kept[first + n] = step.again(first + n, start_ps + n * lasts, stands_for)

    def _in_order(self) -> list[Step]:
        return sorted(self._kept.values(), key=lambda step: step.number)

    def summary(self) -> Steps:
        return Steps(tuple(self.ends_ps), tuple((s.number, s.stands_for) for s in self._in_order()))

    def outcomes(self) -> Iterator[tuple[int, Outcome, int]]:
        """Each listed transfer's position and outcome, and the number of steps it stands for."""
        steps = self._in_order()
        if self.summarised:
            yield from ((n, s.outcome(n), s.stands_for) for s in steps for n in self._first)
            return
        last = steps[-1]
        failed = all(own.status != UNFINISHED for own in last.outcomes.values())
        never = Outcome(FLUSHED, -1, last.end_ps) if failed else Outcome()
        # Later steps have more joins than the first, but all their other transfers are alike.
        others = [n for n in self._first if not self._wired[n].transfer.joins]
        turns = ((step, position) for step in steps for position in others)
        found: dict[int, Outcome] = {}
        for position in self._whole:
            transfer = self._wired[position].transfer
            if transfer.joins:
                found[position] = _joined([found[other] for other in transfer.after])
            else:
                step, like = next(turns, (None, 0))
                found[position] = step.outcome(like) if step else never
        yield from ((position, own, 1) for position, own in found.items())
