"""DCQCN's reaction point, by the paper's rules or by those of ConnectX NICs.

A CNP cuts the rate by alpha / 2. A timer, and in the paper a byte counter too, raises it again:
first halfway back to the target, then with the target growing additively, then by larger steps.
A NIC differs from the paper in that it cuts at most once a period, keeps the target through a
run of cuts, and counts stages by the timer alone.
"""

from __future__ import annotations

import math
from typing import final

from mypy_extensions import i64

from twin.engine.clock import IDLE, Event
from twin.engine.fast_forward import AFTER_CUT_PS
from twin.engine.flow import Sender


@final
class Parameters:
    def __init__(self) -> None:
        self.paper = False
        self.g = 0.0
        self.alpha_period: i64 = 1
        self.cut_period: i64 = 0
        self.increase_period: i64 = 1
        self.increase_bytes: i64 = 0  # 0: no byte counter
        self.fast_steps: i64 = 0
        self.additive = 0.0
        self.hyper = 0.0
        self.floor = 1.0


@final
class RateControl(Event):
    """One flow's rate. It fires as the rate increase timer, which stops while the flow is idle."""

    def __init__(self, sender: Sender, parameters: Parameters, line_mbps: float) -> None:
        super().__init__()
        self.sender = sender
        self.clock = sender.clock
        self.parameters = parameters
        self.line = line_mbps
        self.rate = line_mbps
        self.target = line_mbps
        self.alpha = 1.0
        self.alpha_at: i64 = -1
        self.last_cut: i64 = -1
        self.next_increase: i64 = 0
        self.time_stage: i64 = 0
        self.byte_stage: i64 = 0
        self.bytes: i64 = 0

    def notified(self) -> None:
        if self.sender.nic.ignores_cnps:
            return
        p = self.parameters
        now = self.clock.now
        self.resume()
        periods: i64 = 1
        if self.alpha_at >= 0:
            # Alpha decays in each period with no CNP. Only a CNP reads it, so it is updated here.
            periods = (now - self.alpha_at) // p.alpha_period
            quiet = periods if p.paper or not periods else periods - 1
            self.alpha *= math.pow(1.0 - p.g, float(quiet))
        if self.last_cut < 0 or now - self.last_cut >= p.cut_period:
            self._cut()
        if p.paper or periods:
            self.alpha = (1.0 - p.g) * self.alpha + p.g
            self.alpha_at = now

    def _cut(self) -> None:
        p = self.parameters
        if p.paper or self.time_stage:
            self.target = self.rate
        self.rate = max(p.floor, self.rate * (1.0 - self.alpha / 2.0))
        if self.sender.nic.fluid is not None:
            self.sender.nic.fluid.forward.unsettle(AFTER_CUT_PS)
        self.last_cut = self.clock.now
        self.time_stage = 0
        self.byte_stage = 0
        self.bytes = 0
        self.next_increase = self.clock.now + p.increase_period
        self._pace()
        self.resume()
        self.sender.offer()

    def _increase(self) -> None:
        p = self.parameters
        if self.time_stage > p.fast_steps and (self.byte_stage > p.fast_steps or not p.paper):
            self.target = min(self.line, self.target + p.hyper)
        elif self.time_stage >= p.fast_steps or self.byte_stage >= p.fast_steps:
            self.target = min(self.line, self.target + p.additive)
        self.rate = (self.rate + self.target) / 2.0
        if self.line - self.rate < 1.0:
            self.rate = self.line
        self._pace()

    def _pace(self) -> None:
        self.sender.mbps = self.sender.limit_mbps if self.rate >= self.line else i64(int(self.rate))

    def sent(self, size: i64) -> None:
        self.bytes += size
        if self.parameters.increase_bytes and self.bytes >= self.parameters.increase_bytes:
            self.bytes = 0
            self._increase()
            self.byte_stage += 1

    def resume(self) -> None:
        """Apply the increases that fell due while the timer was stopped, and restart it."""
        if self.place != IDLE:
            return
        while self.rate < self.line and self.next_increase <= self.clock.now:
            self._increase()
            self.time_stage += 1
            self.next_increase += self.parameters.increase_period
        if self.rate < self.line:
            self.clock.schedule(self, self.next_increase)

    def postpone(self, time: i64) -> None:
        """Have an idle flow, after this time, in the state that it is in now."""
        if self.last_cut >= 0:
            self.clock.cancel(self)
            self.last_cut += time
            self.alpha_at += time
            self.next_increase += time

    def fire(self) -> None:
        if self.sender.current is not None:
            self.resume()
            self.sender.offer()
