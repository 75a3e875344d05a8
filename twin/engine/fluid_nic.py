"""A NIC that sends rates. Its flows share the link equally, each up to the rate it is paced at."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from twin.engine.clock import IDLE, NEVER
from twin.engine.fast_forward import BYTES_PER_PS, STARTING_PS, US, FastForward, Gate
from twin.engine.flow import Sender
from twin.engine.fluid_flow import FluidFlow
from twin.engine.fluid_queue import ingress_pressed
from twin.engine.nic import Nic
from twin.engine.rc import Connection

# Long messages are acknowledged as they go, at least this often.
TICK_PS: Final = 100 * US
_RETRY_PS: Final = 20 * US


@final
class FluidNic(Gate):
    """It fires when a message ends, and at each tick."""

    def __init__(self, forward: FastForward, nic: Nic) -> None:
        super().__init__(forward, nic)
        self.on = False
        self.retry_at: i64 = 0
        self.active: list[FluidFlow] = []
        self.since: i64 = 0
        self.tick_at: i64 = 0
        self.nic = nic
        self.obstacle: Sender | None = None  # the flow that last kept it to packets
        nic.fluid = self

    def pressed(self) -> bool:
        return ingress_pressed(self.nic.peer)

    def postpone(self, time: i64) -> None:
        super().postpone(time)
        self.since += time
        self.tick_at += time

    def takes(self, sender: Sender) -> bool:
        """A flow has data, or a new rate. False if it has to send packets."""
        if not self.on and (self.clock.now < self.retry_at or not self._start(sender)):
            return False
        flow = self._flow(sender)
        if flow is None:
            self.obstacle = sender
            self.stop()
            return False
        if flow.connection.signals:
            self._signal(flow)
        elif not flow.running or flow.limit_mbps != sender.mbps:
            self._advance()
            self._add(flow)
            self._share()
        return True

    def _flow(self, sender: Sender) -> FluidFlow | None:
        """The sender's flow, if it may be skipped now."""
        if not isinstance(sender, Connection):
            return None
        flow = sender.fluid
        if flow is None:
            flow = FluidFlow(sender, self)
            sender.fluid = flow
            self.forward.flows.append(flow)
            self.forward.unsettle(STARTING_PS)
        if flow.running:
            return flow if flow.fits() else None
        if self.active and self.active[0].priority != flow.priority:
            return None
        return flow if not self.forward.held() and flow.may_start() else None

    def _start(self, sender: Sender) -> bool:
        """Change to rates, if all the flows that are waiting for the link can."""
        self.retry_at = self.clock.now + _RETRY_PS
        waiting: list[Sender] = []
        for lane in self.nic.lanes:
            other = lane.first
            while other is not None:
                waiting.append(other)
                other = other.next_in_line
        judged = [sender, *waiting]
        if self.obstacle is not None and self.obstacle.current is not None:
            judged.append(self.obstacle)
        first = self._flow(sender)
        for other in judged:
            flow = self._flow(other) if other.nic is self.nic else first
            if first is None or flow is None or flow.priority != first.priority:
                self.obstacle = other
                return False
        self.on = True
        self.forward.running += 1
        self.obstacle = None
        for other in waiting:
            self.nic.withdraw(other)
        for other in waiting:
            other.offer()
        return self.on

    def _signal(self, flow: FluidFlow) -> None:
        """A clear-to-send waits for its turn among the flows, and is too small to slow them."""
        own = flow.connection
        self.clock.cancel(own)
        turn = self.nic.wire_time(len(self.active) * flow.wire)
        while own.current is not None:
            flow.finish(own.current, turn)

    def _add(self, flow: FluidFlow) -> None:
        if flow.running:
            return
        message = flow.connection.current
        assert message is not None
        self.clock.cancel(flow.connection)
        if not self.active:
            self.tick_at = self.clock.now + TICK_PS
        flow.running = True
        flow.left = float(flow.unsent(message))
        self.active.append(flow)

    def _advance(self) -> None:
        elapsed = BYTES_PER_PS * float(self.clock.now - self.since)
        self.since = self.clock.now
        for flow in self.active:
            flow.left -= elapsed * float(flow.rate)

    def _fair_share(self) -> i64:
        """The rate of the flows that pacing does not hold back."""
        share: i64 = self.capacity // len(self.active)
        while True:
            left, others = self.capacity, i64(0)
            for flow in self.active:
                limit = 1000 * flow.connection.mbps
                if limit and limit < share:
                    left -= limit
                else:
                    others += 1
            if not others or left // others <= share:
                return share
            share = left // others

    def _share(self) -> None:
        if not self.active:
            return
        self.measure()
        share, soonest = self._fair_share(), self.tick_at
        for flow in self.active:
            flow.limit_mbps = flow.connection.mbps
            rate = min(share, 1000 * flow.limit_mbps) if flow.limit_mbps else share
            if rate != flow.rate:
                flow.set_rate(rate)
            needs = min(flow.left / (BYTES_PER_PS * float(rate)), float(TICK_PS))
            soonest = min(soonest, self.clock.now + i64(int(needs)) + 1)
        soonest = max(soonest, self.clock.now)
        if self.place == IDLE or soonest != self.at:
            self.clock.reschedule(self, soonest)

    def fire(self) -> None:
        self._advance()
        tick, fits = self.clock.now >= self.tick_at, True
        if tick:
            self.tick_at = self.clock.now + TICK_PS
        index: i64 = 0
        while index < len(self.active):
            flow = self.active[index]
            message = flow.connection.current
            assert message is not None
            if flow.left < 0.5:
                flow.finish(message, 0)
                if message.following is None:
                    self._remove(flow)
                    self.active.pop(index)
                    continue
                flow.left = float(flow.unsent(message.following))
                fits = fits and flow.fits()
            elif tick:
                flow.catch_up(message)
            index += 1
        if fits:
            self._share()
        else:
            self.stop()

    def _remove(self, flow: FluidFlow) -> None:
        flow.running = False
        flow.set_rate(0)
        own = flow.connection
        own.last_sent = self.clock.now
        own.last_size = 0
        own.due = NEVER

    def stop(self) -> None:
        self.retry_at = self.clock.now + _RETRY_PS
        if not self.on:
            return
        self.on = False
        self.forward.running -= 1
        self.clock.cancel(self)
        self._advance()
        stopped, self.active = self.active, []
        for flow in stopped:
            message = flow.connection.current
            assert message is not None
            flow.catch_up(message)
            self._remove(flow)
        for flow in stopped:
            flow.connection.offer()
