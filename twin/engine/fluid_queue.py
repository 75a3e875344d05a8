"""A switch port whose RoCE queue is filled by rates. Its depth changes in straight lines.

Real packets may share it, and then wait for the fluid ahead of them. The backlog takes its part of
the real buffer, and is marked by the real WRED curve. At half of any limit the port becomes hot.
"""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from twin.engine.buffer import Occupancy
from twin.engine.clock import IDLE, NEVER
from twin.engine.fast_forward import BYTES_PER_PS, HOLD_PS, LONGEST_WAIT_PS, FastForward, Gate
from twin.engine.fluid_backlog import Backlog, queue_packet
from twin.engine.fluid_marks import FOR_EVER, Marks
from twin.engine.fluid_path import Crossing
from twin.engine.packet import CNP, DATA, GAP_BYTES, NOT_ECT, Fifo, Packet
from twin.engine.port import Port
from twin.engine.queue import Queue
from twin.engine.switch import SwitchPort

_BURST_PACKETS: Final = 16.0


def _near(own: Occupancy) -> bool:
    return own.used > 0 and 2 * own.used > own.room()


def _crowded(own: Occupancy) -> bool:
    return 2 * own.pool.used > own.pool.size > 0


def ingress_pressed(port: Port | None) -> bool:
    if isinstance(port, SwitchPort):
        for group in port.group_parts:
            if group.full or _near(group) or _crowded(group):
                return True
    return False


@final
class Inlet:
    """What comes from one ingress port, which can never be more than its link brings."""

    def __init__(self, capacity: i64) -> None:
        self.capacity: i64 = capacity
        self.rate: i64 = 0
        self.spare = 0.0  # the bytes that its link has had room for, beside the rates
        self.since: i64 = 0

    def counts(self, size: float, now: i64) -> float:
        """How much a real packet adds. Rates arrive at once, and so overlap those sent before."""
        free = float(max(0, self.capacity - self.rate))
        most = _BURST_PACKETS * size * free / float(self.capacity)
        self.spare = min(most, self.spare + BYTES_PER_PS * free * float(now - self.since))
        self.since = now
        counted = min(size, self.spare)
        self.spare -= counted
        return counted


@final
class FluidQueue(Gate):
    """It fires for the next mark, the next real packet, or when its depth has moved by a step."""

    def __init__(self, forward: FastForward, port: SwitchPort, siblings: list[FluidQueue]) -> None:
        super().__init__(forward, port)
        self.on = False
        self.queue: Queue | None = None
        self.rate: i64 = 0
        self.depth = 0.0  # in bytes on the wire, with the real packets
        self.since: i64 = 0
        self.shared_depth = 0.0  # when the backlog was last shared out
        self.empty_at: i64 = 0
        self.fluid_until: i64 = 0
        self.step = FOR_EVER
        self.ceiling = FOR_EVER
        self.cells = 1.0  # bytes of buffer for each byte on the wire
        self.marks = Marks(forward.seed + port.index)
        self.backlog = Backlog(port.clock)
        self.waiting = Fifo()
        self.releasing = False
        self.port = port
        self.inlets: dict[int, Inlet] = {}
        self.siblings = siblings
        self.crowded_at: i64 = -HOLD_PS
        siblings.append(self)
        port.fluid = self

    def adapts(self) -> bool:
        """Whether its switch has adaptive routing."""
        balancer = self.port.forwarding.balancer
        return balancer is not None and any(s.port.adaptive is not None for s in self.siblings)

    def admits(self, crossing: Crossing, markable: bool) -> bool:
        """Prepare for a flow's data. False if only packets can show what it does here."""
        port, queue, group = self.port, crossing.queue, crossing.group
        if (
            self.queue is not None and self.queue is not queue
        ) or port.scheduler.strict & queue.bit:
            return False
        ingress, wire = crossing.ingress, float(crossing.size + GAP_BYTES)
        room = min(group.room(), queue.part(group).room())
        # Each port of the switch may hold a step of backlog that is not yet in the buffer.
        step = min(room // 8 * min(port.mbps, ingress.mbps) // ingress.mbps, group.pool.size // 256)
        # A packet from each ingress port at once makes a queue that rates do not show.
        jostle = (len(self.inlets) + 1) * crossing.charge
        if step < crossing.charge or 2 * jostle > min(room, queue.calm):
            return False
        self.queue = queue
        self.cells = max(self.cells, float(crossing.charge) / wire)
        self.step = min(self.step, float(step))
        speed, wred = BYTES_PER_PS * float(1000 * port.mbps), queue.wred
        self.ceiling = min(self.ceiling, speed * float(LONGEST_WAIT_PS))
        if wred is not None and wred.marks and markable and wred.high > wred.low:
            self.ceiling = min(self.ceiling, float(wred.high) / self.cells)
            self.marks.start = float(wred.low) / self.cells
            slope = float(wred.percent) / 100.0 * self.cells / float(wred.high - wred.low)
            self.marks.steepness = speed / wire * slope
        elif wred is not None:
            self.ceiling = min(self.ceiling, float(wred.low) / self.cells / 2.0)
        crossing.inlet = self.inlets.setdefault(ingress.index, Inlet(1000 * ingress.mbps))
        return True

    def forget(self) -> None:
        super().forget()
        self.queue = None
        self.inlets = {}
        self.cells = 1.0
        self.step = self.ceiling = self.marks.start = FOR_EVER

    def postpone(self, time: i64) -> None:
        super().postpone(time)
        self.since += time
        self.fluid_until += time
        self.backlog.postpone(time)
        packet = self.waiting.head
        while packet is not None:
            packet.at += time
            packet = packet.behind

    def _calm(self, queue: Queue) -> float:
        return self.step if queue.wred is None else float(max(1, queue.calm))

    def pressed(self) -> bool:
        port = self.port
        for queue in port.queues:
            for part in queue.parts:
                if _near(part) or _crowded(part):
                    return True
        deep = self.queue is not None and float(self.queue.used) > self.ceiling * self.cells
        return deep or port.dropping | port.forcing != 0 or ingress_pressed(port.peer)

    def strain_from(self, ingress: Port) -> None:
        """A pause would stop the port that feeds this one, so that becomes hot too."""
        self.strain()
        feeder = ingress.peer
        gate = None if feeder is None else self.forward.gate_at.get(feeder.index)
        if gate is not None:
            gate.disturb()

    def _watch(self, ingress: Port, group: Occupancy, part: Occupancy) -> None:
        if _near(group) or _near(part):
            self.strain_from(ingress)
        if (_crowded(group) or _crowded(part)) and self.clock.now > self.crowded_at + HOLD_PS // 2:
            for sibling in self.siblings:
                sibling.crowded_at = self.clock.now
                sibling.strain_from(sibling.port)

    def _slope(self) -> float:
        return BYTES_PER_PS * float(self.rate - self.capacity)

    def _advance(self) -> None:
        now = self.clock.now
        if self.depth > 0.0 or self.rate > self.capacity:
            slope, elapsed = self._slope(), float(now - self.since)
            self.marks.elapse(self.depth, slope, elapsed)
            self.depth = max(0.0, self.depth + slope * elapsed)
            queue, used = self.queue, self.depth * self.cells
            if queue is not None:
                queue.peak = max(queue.peak, i64(int(used)))
                if used > self._calm(queue):
                    self.forward.ripples += 1
        if self.depth == 0.0:
            self.backlog.shared_at = self.empty_at = now
        self.since = now
        self.measure()

    def carry(self, size: i64) -> None:
        self.signals += size
        if self.on and self.clock.now >= self.measured_at + HOLD_PS:
            self._advance()
            self._plan()

    def standing(self, since: i64) -> float:
        """Its depth as a share of that at which it would mark, unless it has emptied since then."""
        queue = self.queue
        if not self.on or queue is None:
            return 0.0
        self._advance()
        self._plan()
        return 0.0 if self.empty_at >= since else self.depth * self.cells / self._calm(queue)

    def wait(self, queue: Queue) -> i64:
        """How long a packet that came now would be queued."""
        if not self.on or queue is not self.queue:
            return self.port.wire_time(queue.used) if queue.used else 0
        depth = self.depth + self._slope() * float(self.clock.now - self.since)
        return i64(int(depth / (BYTES_PER_PS * float(self.capacity)))) if depth > 0.0 else 0

    def change(self, crossing: Crossing, rate: i64) -> None:
        """A flow now arrives at this rate."""
        inlet = crossing.inlet
        assert inlet is not None
        if not self.on and rate:
            self.on = True
            self.since = self.backlog.shared_at = self.clock.now
            self.depth = self.shared_depth = float(crossing.queue.used) / self.cells
        if self.on:
            self._advance()
        self.backlog.gather(crossing)
        self.rate -= min(inlet.rate, inlet.capacity)
        inlet.rate += rate - crossing.rate
        self.rate += min(inlet.rate, inlet.capacity)
        crossing.rate = rate
        if self.on:
            self.backlog.include(crossing)
            self.fluid_until = self.clock.now + self.wait(crossing.queue)
            if self.rate > self.capacity or self.backlog.charged:
                self._plan()

    def _plan(self) -> None:
        slope = self._slope()
        time = self.marks.wait(self.depth, slope)
        if slope > 0.0:
            time = min(
                time, (min(self.shared_depth + self.step, self.ceiling) - self.depth) / slope
            )
        elif slope < 0.0 and self.backlog.charged:
            time = min(time, (max(0.0, self.shared_depth - self.step) - self.depth) / slope)
        # Limits move with the pool, and ACKs that took a part of the link may have stopped.
        if self.backlog.charged or slope > 0.0:
            time = min(time, float(HOLD_PS))
        at = NEVER if time > FOR_EVER / 2.0 else self.clock.now + i64(int(max(0.0, time))) + 1
        if self.waiting.head is not None:
            at = min(at, self.waiting.head.at)
        if at < NEVER and (self.place == IDLE or at < self.at):
            self.clock.reschedule(self, at)

    def _share_out(self, queue: Queue) -> None:
        fluid = max(0.0, self.depth - float(queue.used - self.backlog.charged) / self.cells)
        self.backlog.share_out(fluid)
        self.shared_depth = self.depth
        self.marks.share = fluid / self.depth if self.depth > self.marks.start else 1.0

    def _recharge(self, queue: Queue) -> None:
        """Put the backlog in the real buffer."""
        self._share_out(queue)
        self.backlog.give_back()
        self.backlog.prune(everything=False)
        for crossing in self.backlog.crossings:
            charge, group = i64(int(crossing.held * self.cells)), crossing.group
            if charge and self.on:
                if not self.backlog.charge(crossing, charge):
                    self.strain_from(crossing.ingress)
                self._watch(crossing.ingress, group, queue.part(group))

    def _mark(self, queue: Queue) -> None:
        self.marks.draw()
        crossing = self.backlog.owner(self.marks.random())
        if crossing is not None and crossing.flow is not None:
            queue.marks += 1
            queue.data_marks += 1
            if queue.first_mark < 0:
                queue.first_mark = self.clock.now
            crossing.flow.connection.note_mark(crossing.time_left)

    def fire(self) -> None:
        queue = self.queue
        if not self.on or queue is None:
            return
        self._advance()
        marks = self.marks.due()
        moved = abs(self.depth - self.shared_depth) >= self.step - 1.0 or self.depth < 1.0
        stale = self.clock.now >= self.backlog.shared_at + HOLD_PS
        if marks or moved or stale or self.depth > self.marks.start:
            self._recharge(queue)
        if self.depth >= self.ceiling - 1.0:
            self.strain()
        if marks and self.on:
            self._mark(queue)
        self._release(queue, self.clock.now)
        if self.on:
            self._plan()

    def _release(self, queue: Queue, until: i64) -> None:
        while self.waiting.head is not None and self.waiting.head.at <= until:
            packet = self.waiting.pop()
            queue.release(packet)
            self.releasing = True
            self.port.enqueue(packet)
            self.releasing = False

    def delays(self, packet: Packet, queue: Queue) -> bool:
        """A real packet has come. True if it has to wait here for the fluid ahead of it."""
        if self.releasing:
            return False
        group = packet.group
        if group is not None:
            self._watch(packet.port, group, queue.part(group))
        if packet.kind != DATA:
            self.signals += packet.size + GAP_BYTES
        other_class = self.queue is not None and queue is not self.queue
        if packet.kind > CNP or (packet.kind == DATA and other_class):
            self.disturb()
        elif queue is self.queue and float(queue.used) > self.ceiling * self.cells:
            self.strain()
        elif float(queue.used) > self._calm(queue):
            self.forward.ripples += 1
        if self.on and not self.rate and self.clock.now >= self.fluid_until:
            self.unpack()
        if not self.on or queue is not self.queue:
            return False
        self._advance()
        if (packet.ecn == NOT_ECT and packet.kind == DATA) or not queue.admit(packet):
            self.disturb()
            return False
        packet.at = self.clock.now + self.wait(queue)
        self.waiting.push(packet)
        if packet.kind == DATA:
            size, inlet = float(packet.size + GAP_BYTES), self.inlets.get(packet.port.index)
            self.depth += size if inlet is None else inlet.counts(size, self.clock.now)
        self._plan()
        return True

    def unpack(self) -> None:
        queue = self.queue
        if not self.on or queue is None:
            return
        self._advance()
        self._share_out(queue)
        self.on = False
        self.clock.cancel(self)
        self.backlog.give_back()
        left = self.backlog.size()
        while True:
            owner = self.backlog.owner(self.marks.random())
            if owner is None or left < float(owner.size):
                break
            left -= float(owner.size + GAP_BYTES)
            self.releasing = True
            queue_packet(owner)
            self.releasing = False
        self.backlog.prune(everything=True)
        self.depth = 0.0
        self._release(queue, NEVER)
