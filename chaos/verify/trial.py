"""The devices under test, where RoCE belongs on them, and what their counters show of it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from chaos.verdict import Result, Verdict
from chaos.verify.window import NOISE, Device
from twin.audit.roce_path import port_qos, qos_on_path, roce_ports
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric
from twin.inputs.counters import host
from twin.inputs.counters.reading import Key

_MOST_REASONS = 3
_LARGEST_ACK = 200
"""Or CNP, in bytes, over IPv6 and in a tunnel."""


@dataclass(frozen=True)
class Trial:
    fabric: Fabric
    """As its files describe it."""
    running: Fabric
    """The same, with the QoS of each switch in `read` as it showed it."""
    read: Collection[str]
    devices: Mapping[str, Device]

    @cached_property
    def switches(self) -> list[str]:
        return [name for name in self.fabric.switches if name in self.devices]

    @cached_property
    def ends(self) -> list[Endpoint]:
        """The ports of those switches that RoCE can cross."""
        return [end for end in roce_ports(self.fabric) if end.node in self.devices]

    @cached_property
    def every_end(self) -> list[Endpoint]:
        """Those, and the ports in the output that the topology has no cable for."""
        shown = (Endpoint(n, key.place) for n in self.switches for key in self.devices[n].last)
        return list(dict.fromkeys((*self.ends, *shown)))

    @cached_property
    def _lossless(self) -> dict[Endpoint, set[tuple[int, int]]]:
        found: dict[Endpoint, set[tuple[int, int]]] = {}
        for at in qos_on_path(self.fabric):
            if at.lossless and at.queue and at.dscp != self.fabric.intent.dscp:
                found.setdefault(at.end, set()).add((at.queue, at.group))
        return found

    def _places(self, end: Endpoint) -> set[tuple[int, int]]:
        """The intent says where RoCE belongs, because the maps in the files may be the fault."""
        priority = self.fabric.intent.priority
        port = self.fabric.switches[end.node].ports.get(end.port)
        if port is None:
            return {(priority, priority)}
        queue = port.stops(priority)
        own = priority if queue is None else queue, port.group_of(priority)
        return {own, *self._lossless.get(end, ())}

    def queues(self, end: Endpoint) -> list[int]:
        return sorted({queue for queue, _ in self._places(end)})

    def groups(self, end: Endpoint) -> list[int]:
        return sorted({group for _, group in self._places(end)})

    def cnp_queue(self, end: Endpoint) -> list[int]:
        """The queue for CNPs, if they share it with neither RoCE nor best effort."""
        if end not in self.fabric.link_at:
            return []
        cnp, plain = (port_qos(self.fabric, end, d).queue for d in (self.fabric.intent.cnp_dscp, 0))
        return [cnp] * (cnp not in (plain, *self.queues(end)))

    def grown(self, end: Endpoint, name: str, numbers: Iterable[int] = (0,)) -> int | None:
        own = self.devices[end.node].grown if end.node in self.devices else {}
        keys = [Key(name, end.port, number) for number in numbers]
        return sum(own[key] for key in keys) if all(key in own for key in keys) else None

    def roce_sent(self, end: Endpoint) -> int | None:
        return self.grown(end, "Counter/pkts", self.queues(end))

    def carried_data(self, end: Endpoint, queues: Collection[int]) -> bool:
        """Whether their packets may have been more than ACKs and CNPs."""
        packets, size = (self.grown(end, f"Counter/{unit}", queues) for unit in ("pkts", "bytes"))
        return bool(packets) and (size is None or size > _LARGEST_ACK * (packets or 0))

    def pauses_heard(self, name: str) -> int | None:
        """By a host's own count. mlx5 lists a priority's pauses only while PFC is on for it."""
        total, priority = self.devices[name].total, self.fabric.intent.priority
        heard = total([f"rx_prio{priority}_pause"])
        return 0 if heard is None and total([f"rx_prio{priority}_packets"]) is not None else heard

    def peer(self, end: Endpoint) -> str:
        """The device at the other end, or "" if it is not under test."""
        name = self.fabric.peer(end).node if end in self.fabric.link_at else ""
        return name if name in self.devices else ""

    @cached_property
    def hosts(self) -> list[str]:
        return [name for name in self.fabric.hosts if name in self.devices]

    def attachments(self, name: str) -> list[Endpoint]:
        nics = self.fabric.hosts[name].nics
        return [end for nic in nics for end in self.fabric.attachments(nic)]

    @cached_property
    def active_hosts(self) -> list[str]:
        """All but those that have no RDMA counters, and that their switches show to be idle."""

        def idle(end: Endpoint) -> bool:
            received = self.grown(end, "RX_OK")
            return self.roce_sent(end) == 0 and received is not None and received <= NOISE

        return [
            name
            for name in self.hosts
            if host.RDMA in self.devices[name].after.commands
            or not all(map(idle, self.attachments(name)))
        ]

    @cached_property
    def down(self) -> list[Endpoint]:
        """The ports that the files have up, and the second reading does not."""
        return [end for end in self.ends if self.devices[end.node].last.get(Key("down", end.port))]

    @cached_property
    def exits(self) -> list[Endpoint]:
        """The ports by which RoCE left for a device that is not under test."""
        return [end for end in self.every_end if not self.peer(end) and self.roce_sent(end)]


@dataclass
class Inquiry:
    """One check's use of the counters. It cannot pass if one that it needed was unknown."""

    name: str
    trial: Trial
    doubts: dict[str, None] = field(default_factory=dict)

    def doubt(self, reason: str) -> None:
        self.doubts[reason] = None

    def need(self, end: Endpoint, name: str, numbers: Iterable[int] = (0,)) -> int | None:
        numbers = list(numbers)
        value = self.trial.grown(end, name, numbers)
        if value is None and end in self._needed:
            self.doubt(self.trial.devices[end.node].why_unknown(Key(name, end.port)))
        return value

    @cached_property
    def _needed(self) -> set[Endpoint]:
        return {*self.trial.ends, *self.trial.exits}

    def need_of_host(self, name: str, names: tuple[str, ...]) -> int | None:
        device = self.trial.devices[name]
        value = device.total(names)
        if value is None:
            self.doubt(device.why_unknown(Key(names[0], "every RDMA device")))
        return value

    def failed(self, summary: str, causes: Iterable[Finding]) -> Result:
        return Result(self.name, Verdict.FAIL, summary, tuple(dict.fromkeys(causes)))

    def concluded(self, summary: str, verdict: Verdict = Verdict.PASS) -> Result:
        if not (reasons := list(self.doubts)):
            return Result(self.name, verdict, summary)
        more = [f"and {len(reasons) - _MOST_REASONS} more"] * (len(reasons) > _MOST_REASONS)
        return Result(self.name, Verdict.UNPROVEN, "; ".join(reasons[:_MOST_REASONS] + more))
