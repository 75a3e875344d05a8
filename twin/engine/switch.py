"""A switch's pipeline: classify, route, admit, queue, mark and send. It stores and forwards."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from twin.engine.acl import Acl
from twin.engine.balancing import Adaptive
from twin.engine.buffer import PriorityGroup
from twin.engine.forwarding import Forwarding
from twin.engine.ledger import (
    ACL,
    EGRESS_FULL,
    HEADROOM,
    INGRESS_FULL,
    LINK_DOWN,
    MTU,
    NO_ROUTE,
    SHARED_HEADROOM,
    TTL,
    WATCHDOG,
    WRED,
    Ledger,
)
from twin.engine.packet import BEST_EFFORT, CE, DATA, ETHERNET_BYTES, NOT_ECT, Packet
from twin.engine.port import Port
from twin.engine.queue import Queue
from twin.engine.scheduler import Scheduler
from twin.engine.vxlan import Vtep
from twin.engine.watchdog import Watchdog

if TYPE_CHECKING:
    from twin.engine.fluid_queue import FluidQueue
    from twin.engine.management import Cpu

NONE: Final = 255


@final
class Switch:
    def __init__(self, ledger: Ledger, forwarding: Forwarding, cell: i64) -> None:
        self.ledger = ledger
        self.forwarding = forwarding  # of the default VRF
        self.vtep = Vtep()
        self.cell: i64 = cell
        self.cpu: Cpu | None = None

    def route(self, packet: Packet, source: SwitchPort, own: bool) -> SwitchPort | None:
        """The egress port, or None if the packet ends here. `own` packets come from the CPU."""
        cell = self.cell
        packet.charge = (packet.size + cell - 1) // cell * cell
        hop = source.forwarding.next_hop(packet)
        if packet.vni and hop is not None and (hop.vni or not hop.ports):
            # Tunnels end at the switch's own address, and do not nest.
            hop = None if hop.vni else self.vtep.unwrap(packet)
        if hop is None:
            self.ledger.drop(packet, source, NO_ROUTE)
            return None
        routed = own or not hop.vlan or hop.vlan != source.vlan
        if routed:
            if not hop.routable or not (own or source.routes):
                self.ledger.drop(packet, source, NO_ROUTE)
                return None
            if hop.only_port is None and not hop.ports:
                assert self.cpu is not None
                self.cpu.receive(packet, source)
                return None
            packet.ttl -= 1
            if packet.ttl <= 0:
                self.ledger.drop(packet, source, TTL)
                return None
            if hop.vni:
                self.vtep.wrap(packet, hop)
        egress = hop.only_port
        if egress is None:
            egress = self.forwarding.member(hop, packet)
        length = packet.size - ETHERNET_BYTES
        if length > egress.mtu or (routed and length > hop.mtu):
            self.ledger.drop(packet, egress, MTU)
            return None
        if not egress.up:
            self.ledger.drop(packet, egress, LINK_DOWN)
            return None
        if egress.egress_acl is not None and egress.egress_acl.drops(packet):
            self.ledger.drop(packet, egress, ACL)
            return None
        return egress

    def originate(self, packet: Packet, answering: SwitchPort) -> None:
        """Send a packet from the CPU, which has no ingress buffer."""
        packet.priority = answering.class_of[0]
        packet.group = None
        egress = self.route(packet, answering, True)
        if egress is not None:
            egress.enqueue(packet)


@final
class SwitchPort(Port):
    def __init__(self, switch: Switch, index: i64) -> None:
        super().__init__(switch.ledger, index)
        self.switch = switch
        self.forwarding = switch.forwarding  # of its VRF
        # Packets come in long runs of one class, so the last one's lookups are kept.
        self.last_marking: i64 = -1
        self.last_class: i64 = 0
        self.last_group: PriorityGroup | None = None
        self.last_queued: i64 = -1
        self.last_queue: Queue | None = None
        self.last_ready: i64 = 0
        self.last_served: Queue | None = None
        self.fluid: FluidQueue | None = None
        self.dropping: i64 = 0  # a bit for each queue that the watchdog empties
        self.ingress_acl: Acl | None = None
        self.egress_acl: Acl | None = None
        self.vlan: i64 = 0
        self.tagged = False
        self.routes = False  # whether a routed interface is behind it
        self.trusts_pcp = False
        self.rewrites = False
        # The QoS maps, each indexed by its key. NONE stands for no entry.
        self.class_of = b""
        self.group_of = b""
        self.queue_of = b""
        self.dscp_of = b""
        self.stops = b""
        self.column: i64 = 0  # of the buffer's slices
        self.groups: list[PriorityGroup] = []
        self.group_parts: list[PriorityGroup] = []  # those of all its groups
        self.queues: list[Queue] = []
        self.scheduler = Scheduler()
        self.adaptive: Adaptive | None = None
        self.watchdog: Watchdog | None = None
        self.forcing: i64 = 0  # a bit for each queue that the watchdog sends despite pause

    def reprogrammed(self) -> None:
        """Call it once the maps, the scheduler or the buffers have changed."""
        self.last_marking = -1
        self.last_queued = -1
        self.last_ready = 0
        self.review_pause()
        self.pause_changed()

    def classify(self, packet: Packet) -> PriorityGroup:
        marking = packet.pcp if self.trusts_pcp else packet.dscp
        if marking != self.last_marking:
            self.last_marking = marking
            self.last_class = self.class_of[marking]
            self.last_group = self.groups[self.group_of[self.last_class]]
        group = self.last_group
        assert group is not None
        packet.priority = self.last_class
        return group

    def forward(self, packet: Packet) -> SwitchPort | None:
        """The egress port of a classified packet, or None if it ends here."""
        if packet.size - ETHERNET_BYTES > self.mtu:
            self.ledger.drop(packet, self, MTU)
        elif self.dropping and self.dropping >> self.queue_of[packet.priority] & 1:
            self.ledger.drop(packet, self, WATCHDOG)
        elif self.ingress_acl is not None and self.ingress_acl.drops(packet):
            self.ledger.drop(packet, self, ACL)
        else:
            return self.switch.route(packet, self, False)
        return None

    def receive(self, packet: Packet) -> None:
        group = self.classify(packet)
        group.packets += 1
        if packet.kind == DATA:
            group.data_packets += 1
        elif packet.kind == BEST_EFFORT:
            group.best_effort_packets += 1
        egress = self.forward(packet)
        if egress is not None:
            self.store(packet, group.parts[egress.column] if egress.column else group, egress)

    def store(self, packet: Packet, group: PriorityGroup, egress: SwitchPort) -> None:
        if group.take(packet.charge) or self._overflow(packet, group, egress):
            packet.group = group
            egress.enqueue(packet)

    def _overflow(self, packet: Packet, group: PriorityGroup, egress: SwitchPort) -> bool:
        """The group is at its limit: pause the peer, and fit the packet in headroom or drop it."""
        if egress.fluid is not None:
            egress.fluid.alarm()
            egress.fluid.strain_from(self)
        if group.priorities and not group.full:
            group.full = True
            group.xoffs += 1
            queue = egress.queues[egress.queue_of[packet.priority]]
            if queue.first_xoff < 0 and 2 * queue.used >= group.used:
                queue.first_xoff = self.clock.now
            self._request_pause()
        if group.take_headroom(packet.charge):
            return True
        if not group.xoff and not group.priorities:
            self.ledger.drop(packet, self, INGRESS_FULL)
        else:
            own = group.headroom + packet.charge > group.xoff
            self.ledger.drop(packet, self, HEADROOM if own else SHARED_HEADROOM)
        return False

    def _request_pause(self) -> None:
        wanted: i64 = 0
        for group in self.group_parts:
            if group.full:
                wanted |= group.priorities
        self.pfc.request(wanted)

    def review_pause(self) -> None:
        for group in self.group_parts:
            if group.full and group.may_resume():
                group.full = False
        self._request_pause()

    def enqueue(self, packet: Packet) -> None:
        if packet.priority != self.last_queued:
            self.last_queued = packet.priority
            self.last_queue = self.queues[self.queue_of[packet.priority]]
        queue = self.last_queue
        assert queue is not None
        if self.fluid is not None and self.fluid.delays(packet, queue):
            return
        if self.dropping & queue.bit:
            self._discard(packet, WATCHDOG)
        elif queue.used > queue.calm and _wred_drops(queue, packet):
            self._discard(packet, WRED)
        elif not queue.admit(packet):
            self._discard(packet, EGRESS_FULL)
        elif queue.bit == self.last_ready & ~self.blocked and self.is_free():
            # It would be pushed and popped at once, and the scheduler would not be asked.
            self.sending = True
            queue.release(packet)
            self.transmit(self._leave(queue, packet))
        else:
            queue.push(packet)
            self.backlog |= queue.bit
            if not self.blocked & queue.bit:
                self.kick()

    def _discard(self, packet: Packet, reason: str) -> None:
        _release(packet)
        self.ledger.drop(packet, self, reason)

    def _dequeue(self, queue: Queue) -> Packet:
        if queue.length == 1:
            self.backlog &= ~queue.bit
        return queue.pop()

    def _next_queue(self) -> Queue:
        ready = self.backlog & ~self.blocked
        queue = self.last_served
        if queue is None or ready != self.last_ready:
            queue = self.queues[self.scheduler.pick(ready)]
            assert queue.head is not None
            self.scheduler.charge(queue.head.size)
            # The scheduler need not be asked again while one queue alone is ready.
            self.last_ready = ready if ready == queue.bit else 0
            self.last_served = queue
        return queue

    def _mark(self, queue: Queue, packet: Packet) -> None:
        """Marking is decided at dequeue, from the bytes still behind the packet."""
        wred = queue.wred
        if wred is not None and wred.marks and packet.ecn != NOT_ECT and wred.hits(queue.used):
            packet.ecn = CE
            queue.marks += 1
            if packet.kind == DATA:
                queue.data_marks += 1
            if queue.first_mark < 0:
                queue.first_mark = self.clock.now

    def take(self) -> Packet:
        queue = self._next_queue()
        return self._leave(queue, self._dequeue(queue))

    def _leave(self, queue: Queue, packet: Packet) -> Packet:
        _release(packet)
        queue.packets += 1
        queue.bytes += packet.size
        if packet.kind == DATA:
            queue.data_packets += 1
        if queue.used > queue.calm:
            self._mark(queue, packet)
        self.rewrite(packet)
        return packet

    def rewrite(self, packet: Packet) -> None:
        if self.rewrites and self.dscp_of[packet.priority] != NONE:
            packet.dscp = self.dscp_of[packet.priority]
        if not self.tagged:
            packet.pcp = 0

    def _flush(self, queues: i64, reason: str) -> None:
        for queue in self.queues:
            while queues & self.backlog & queue.bit:
                self._discard(self._dequeue(queue), reason)

    def carrier_changed(self) -> None:
        if not self.up:
            self._flush(-1, LINK_DOWN)

    def pause_changed(self) -> None:
        blocked: i64 = 0
        for priority in range(i64(8)):
            index: i64 = self.stops[priority]
            if self.pfc.paused >> priority & 1 and index != NONE:
                blocked |= 1 << index
                if self.queues[index].first_blocked < 0:
                    self.queues[index].first_blocked = self.clock.now
        self.blocked = blocked & ~self.forcing
        if self.fluid is not None and self.pfc.paused:
            self.fluid.alarm()
        if self.watchdog is not None:
            self.watchdog.wake()
        if self.up:
            self.kick()

    def mitigate(self, dropping: i64, forcing: i64) -> None:
        self.dropping = dropping
        self.forcing = forcing
        self._flush(dropping, WATCHDOG)
        self.pause_changed()

    def held(self) -> i64:
        delayed = 0 if self.fluid is None else self.fluid.waiting.length
        return delayed + sum(queue.length for queue in self.queues)


def _wred_drops(queue: Queue, packet: Packet) -> bool:
    wred = queue.wred
    return wred is not None and (packet.ecn == NOT_ECT or not wred.marks) and wred.hits(queue.used)


def _release(packet: Packet) -> None:
    """Give a packet's cells back to its ingress group, which may then resume its peer."""
    group = packet.group
    if group is not None:
        group.release(packet.charge)
        if group.full and group.may_resume():
            packet.port.review_pause()
