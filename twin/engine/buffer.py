"""The shared buffer. A packet counts against both its ingress priority group and its egress queue.

Each fills its reserved size, then uses its pool up to a static or dynamic threshold. Past that,
a lossless priority group uses headroom and pauses the peer; anything else drops.
Usage is counted in whole cells, and headroom is released first.

A buffer may be cut into slices, each with pools of its own. Slices form a grid: a packet's ingress
port chooses the row, and its egress port the column. So a priority group has a part in each column
of its row, and a queue a part in each row of its column.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from twin.engine.clock import NEVER

STATIC: Final = 100


@final
class Pool:
    """A pool's share of one slice."""

    def __init__(self) -> None:
        self.size: i64 = 0  # what dynamic thresholds share out
        self.most: i64 = 0  # static ones may go on to this
        self.used: i64 = 0
        self.peak: i64 = 0
        self.headroom_size: i64 = 0  # 0 when each group owns its headroom
        self.headroom_used: i64 = 0
        self.headroom_peak: i64 = 0


class Occupancy:
    """The buffer that one priority group or queue uses in a pool."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.reserved: i64 = 0
        self.alpha: i64 = 0  # as a power of two, or STATIC
        self.static: i64 = NEVER
        self.used: i64 = 0
        self.shared: i64 = 0
        self.peak: i64 = 0

    def configure(self, pool: Pool, reserved: i64, alpha: i64, static: i64) -> None:
        """Change the profile, moving what is held to the new pool. A `static` of 0 is no limit."""
        self.pool.used -= self.shared
        self.pool = pool
        self.reserved = reserved
        self.alpha = alpha
        self.static = static if static else NEVER
        self.shared = self.used - reserved if self.used > reserved else 0
        pool.used += self.shared

    def threshold(self) -> i64:
        if self.alpha == STATIC:
            return self.static
        free = self.pool.size - self.pool.used
        return free << self.alpha if self.alpha >= 0 else free >> -self.alpha

    def room(self) -> i64:
        """The most that it could hold, with the pool as full as it is now."""
        return self.reserved + min(self.threshold(), self.shared + self.pool.most - self.pool.used)

    def take(self, charge: i64) -> bool:
        used = self.used + charge
        more = used - self.reserved - self.shared
        if more > 0:
            pool = self.pool
            if self.shared + more > self.threshold() or pool.used + more > pool.most:
                return False
            self.shared += more
            pool.used += more
            if pool.used > pool.peak:
                pool.peak = pool.used
        self.used = used
        if used > self.peak:
            self.peak = used
        return True

    def give(self, charge: i64) -> None:
        self.used -= charge
        back = charge if charge < self.shared else self.shared
        self.shared -= back
        self.pool.used -= back


@final
class PriorityGroup(Occupancy):
    """An ingress priority group's part in one slice. The first part counts the packets of all."""

    def __init__(self, pool: Pool, row: i64) -> None:
        super().__init__(pool)
        self.row: i64 = row
        self.parts: list[PriorityGroup] = [self]  # by column
        self.headroom: i64 = 0
        self.full = False
        self.packets: i64 = 0
        self.data_packets: i64 = 0
        self.xoff: i64 = 0
        self.xon: i64 = 0
        self.xon_offset: i64 = 0
        self.priorities: i64 = 0  # a bit for each priority that it pauses
        self.headroom_peak: i64 = 0
        self.xoffs: i64 = 0
        self.best_effort_packets: i64 = 0

    def configure(self, pool: Pool, reserved: i64, alpha: i64, static: i64) -> None:
        self.pool.headroom_used -= self.headroom
        super().configure(pool, reserved, alpha, static)
        pool.headroom_used += self.headroom

    def take_headroom(self, charge: i64) -> bool:
        pool = self.pool
        if self.headroom + charge > self.xoff:
            return False
        if pool.headroom_size and pool.headroom_used + charge > pool.headroom_size:
            return False
        self.headroom += charge
        self.headroom_peak = max(self.headroom_peak, self.headroom)
        pool.headroom_used += charge
        pool.headroom_peak = max(pool.headroom_peak, pool.headroom_used)
        return True

    def release(self, charge: i64) -> None:
        if self.headroom:
            back = charge if charge < self.headroom else self.headroom
            self.headroom -= back
            self.pool.headroom_used -= back
            charge -= back
        self.give(charge)

    def may_resume(self) -> bool:
        if self.headroom:
            return False
        if self.used <= self.xon:
            return True
        # A static threshold can be larger than the pool, and then the pool is the limit.
        limit = min(self.threshold(), self.shared + self.pool.size - self.pool.used)
        return self.used <= self.reserved + limit - self.xon_offset
