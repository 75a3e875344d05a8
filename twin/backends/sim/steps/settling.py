"""When a job's steps have settled, so that the last can stand for those that follow.

Queues are empty between steps, so all that one step hands on to the next is DCQCN's state.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from twin.units import MS

# DCQCN raises a rate so slowly that its trend shows only over this long.
_SHORTEST_PS, _FEWEST_STEPS, _MOST_STEPS = 30 * MS, 3, 2000
_TIME_TOLERANCE, _RATE_TOLERANCE = 0.005, 0.03


class Observed(NamedTuple):
    """A step in which nothing was paused or dropped."""

    lasted_ps: int
    rate_before: float
    """The mean rate, as a share of line rate, of the connections that DCQCN has ever cut.

    Single rates wander for as long as there are marks, and only their mean settles.
    """
    rate_after: float
    marking: bool
    """Whether any queue was deep enough for a mark."""


def _same_time(a: float, b: float) -> bool:
    return abs(a - b) <= _TIME_TOLERANCE * b


def _same_rate(a: float, b: float) -> bool:
    return abs(a - b) <= _RATE_TOLERANCE * b


def _steady(steps: Sequence[Observed]) -> bool:
    """Whether their times show no trend, their mean is known, and the last is close to it."""
    times, half = [step.lasted_ps for step in steps], len(steps) // 2
    mean = fmean(times)
    return (
        _same_rate(steps[0].rate_before, steps[-1].rate_after)
        and _same_time(times[-1], mean)
        and _same_time(fmean(times[:half]), fmean(times[-half:]))
        and stdev(times) / len(times) ** 0.5 <= _TIME_TOLERANCE * mean
    )


class Settling:
    def __init__(self) -> None:
        self._steps: deque[Observed] = deque(maxlen=_MOST_STEPS)
        self._settled: dict[Hashable, Observed] = {}

    def restart(self) -> None:
        self._steps.clear()

    def settled(self, step: Observed, conditions: Hashable) -> bool:
        """Add the next step, which ran under these conditions. True if it may be reused."""
        rates = step.rate_before, step.rate_after
        if not step.marking and min(rates) >= 1:
            return True
        known = self._settled.get(conditions)
        seen = known and all(_same_rate(rate, known.rate_after) for rate in rates)
        if known and seen and _same_time(step.lasted_ps, known.lasted_ps):
            return True
        self._steps.append(step)
        long_enough = -(-_SHORTEST_PS // max(1, step.lasted_ps))
        count = max(_FEWEST_STEPS, len(self._steps) // 2, long_enough)
        if count > len(self._steps) or not _steady(list(self._steps)[-count:]):
            return False
        self._settled[conditions] = step
        return True
