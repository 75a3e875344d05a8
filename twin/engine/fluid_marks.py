"""When WRED next marks a queue whose depth changes in straight lines."""

from __future__ import annotations

import math
from typing import Final, final

from mypy_extensions import i64

from twin.engine.rng import Stream

FOR_EVER: Final = 1e18
_DRAWS: Final = 1 << 30


@final
class Marks:
    """They come at random, at a rate that grows with the depth above `start`."""

    def __init__(self, seed: i64) -> None:
        self.start = FOR_EVER  # in bytes on the wire
        self.steepness = 0.0  # marks a picosecond, for each byte above `start`
        self.share = 1.0  # of the queue that is fluid. Real packets draw their own marks.
        self.expected = 0.0  # how many marks are expected before the next one comes
        self.stream = Stream(seed)
        self.draw()

    def random(self) -> float:
        return (float(self.stream.below(_DRAWS)) + 0.5) / float(_DRAWS)

    def draw(self) -> None:
        self.expected = -math.log(self.random())

    def due(self) -> bool:
        return self.expected <= 1e-9

    def elapse(self, depth: float, slope: float, time: float) -> None:
        """The queue began at this depth, and has changed by `slope` for this long."""
        before = depth - self.start
        after = before + slope * time
        if before > 0.0 or after > 0.0:
            top = max(before, after)
            whole = before >= 0.0 and after >= 0.0
            area = (before + after) * time if whole else top * top / abs(slope)
            self.expected -= self.steepness * self.share * area / 2.0

    def wait(self, depth: float, slope: float) -> float:
        """The time to the next mark."""
        if self.start == FOR_EVER or self.steepness == 0.0 or self.share == 0.0:
            return FOR_EVER
        above, area = depth - self.start, self.expected / self.steepness / self.share
        if area <= 0.0:
            return 0.0
        if above <= 0.0:
            return math.sqrt(2.0 * area / slope) - above / slope if slope > 0.0 else FOR_EVER
        square = above * above + 2.0 * slope * area
        return 2.0 * area / (above + math.sqrt(square)) if square > 0.0 else FOR_EVER
