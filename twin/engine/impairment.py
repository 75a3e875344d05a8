"""Loss, bit errors, delay or a lower rate on one direction of a link that is still up."""

from __future__ import annotations

import math
from typing import Final, final

from mypy_extensions import i64

from twin.engine.rng import Stream

# A frame that will not arrive carries one of these in place of its port's carrier count.
CUT_OFF: Final = -1
VANISHED: Final = -2
CORRUPTED: Final = -3
_DRAWS: Final = 1 << 30


@final
class Impairment:
    def __init__(self, seed: i64) -> None:
        self.stream = Stream(seed)
        self.silent = False
        self.bit_error_rate = 0.0
        self.ps_per_kib: i64 = 0  # if slower than the port's own
        self.delay: i64 = 0
        self.last_arrival: i64 = 0

    def active(self) -> bool:
        slowed = self.ps_per_kib > 0 or self.delay > 0
        return slowed or self.silent or self.bit_error_rate > 0.0

    def arrival(self, undelayed: i64) -> i64:
        """When a frame arrives. Frames stay in order when an added delay is removed."""
        self.last_arrival = max(self.last_arrival, undelayed + self.delay)
        return self.last_arrival

    def fate(self, size: i64, carrier: i64) -> i64:
        if self.silent:
            return VANISHED
        if self.bit_error_rate > 0.0:
            intact = math.pow(1.0 - self.bit_error_rate, float(8 * size))
            if float(self.stream.below(_DRAWS)) >= intact * float(_DRAWS):
                return CORRUPTED
        return carrier
