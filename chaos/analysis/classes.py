"""Ports, links and switches that are set alike, so that testing one of a class tests them all.

Settings are compared by value. What a map, a profile or a pool is called makes no difference.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from chaos.analysis.plan import TrafficPlan, path_counts
from twin.audit.roce_path import roce_ports
from twin.audit.rules.backup_routes import single_paths
from twin.fabric.host import Nic
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.parts.buffers import BufferProfile, Buffers
from twin.fabric.parts.ports import Port, QosMap, Queue
from twin.fabric.switch import Switch
from twin.units import show_speed

T = TypeVar("T")
_NIC_FIELDS = (
    *("trust", "pfc", "tos", "mtu", "pcp", "dcqcn", "cnp_dscp", "out_of_order"),
    *("ack_timeout", "retry_count", "ack_every", "rx_buffer", "rx_mbps"),
    *("model", "adaptive_retransmission"),
)
_NIC = "NIC settings"


@dataclass(frozen=True)
class FabricClass(Generic[T]):
    """Ports, links or switches that are set alike. It prints as its description and members."""

    members: tuple[T, ...]
    description: str
    """What they are, and how they differ from the largest class of their kind."""

    def __str__(self) -> str:
        named = [str(member) for member in self.members[: 2 if len(self.members) == 2 else 1]]
        named += [f"{len(self.members) - 1:,} more"] * (len(self.members) > 2)
        return f"{self.description} ({' and '.join(named)})"


class _Settings(NamedTuple):
    kind: str
    """What such things are called, with `{s}` or `{es}` where a plural ends."""
    values: tuple[tuple[str, Hashable], ...]
    """Each group of settings, under the name that a description gives it."""


def _grouped(members: Iterable[T], settings: Callable[[T], _Settings]) -> list[FabricClass[T]]:
    alike: dict[_Settings, list[T]] = {}
    for member in members:
        alike.setdefault(settings(member), []).append(member)
    largest: dict[str, _Settings] = {}
    for own in sorted(alike, key=lambda own: -len(alike[own])):
        largest.setdefault(own.kind, own)
    found = []
    for own, same in alike.items():
        plural = len(same) > 1
        text = f"{len(same):,} {own.kind}".replace("{s}", "s" * plural).replace(
            "{es}", "es" * plural
        )
        if own != (usual := largest[own.kind]):
            differing = [value[0] for value in own.values if value[0] and value not in usual.values]
            text += f", with different {' and '.join(differing) or 'settings'}"
        found.append(FabricClass(tuple(same), text))
    return found


def _map(bound: QosMap) -> Hashable:
    return bool(bound.name), frozenset(bound.entries.items())


def scheduler_value(queue: Queue) -> Hashable:
    return replace(queue, scheduler="", wred=None)


def wred_value(queue: Queue) -> Hashable:
    return queue.wred and replace(queue.wred, name="")


def profile_value(buffers: Buffers, profile: BufferProfile) -> Hashable:
    return replace(profile, name="", pool=""), replace(buffers.pools[profile.pool], name="")


def _buffers(buffers: Buffers, port: Port) -> Hashable:
    profiles = [buffers.group(port.name, index) for index in range(8)]
    profiles += (buffers.queue(port.name, index) for index in sorted(port.queues))
    pools = [profile.pool for profile in profiles]
    values = {profile: profile_value(buffers, profile) for profile in set(profiles)}
    # Which of them share a pool matters too.
    return tuple((values[profile], pools.index(profile.pool)) for profile in profiles)


def _nic(fabric: Fabric, nic: Nic) -> Hashable:
    own = nic.settings
    return (
        tuple(getattr(own, name) for name in _NIC_FIELDS),
        frozenset(own.dscp2prio.items()),
        fabric.tagged(nic),
        nic.bond and nic.bond.mode,
    )


def _cable(fabric: Fabric, link: Link) -> str:
    return f"{show_speed(fabric.speed(link))} over {fabric.cable_m(link):g} m"


def _tier(fabric: Fabric, node: str) -> str:
    return fabric.switches[node].role if node in fabric.switches else "host"


def _qos(buffers: Buffers, port: Port) -> dict[str, Hashable]:
    maps = port.dscp_to_tc, port.dot1p_to_tc, port.tc_to_group, port.tc_to_queue, port.tc_to_dscp
    queues = [port.queue(index) for index in sorted(port.queues)]
    return {
        "QoS maps": tuple(map(_map, maps)),
        "PFC": (port.pfc, port.pfc_asym, _map(port.pfc_to_queue), _map(port.pfc_to_group)),
        "schedulers": tuple(map(scheduler_value, queues)),
        "WRED": tuple(map(wred_value, queues)),
        "watchdog settings": port.watchdog,
        "buffers": _buffers(buffers, port),
    }


def _ports(fabric: Fabric) -> Mapping[Endpoint, _Settings]:
    """Each group of settings is replaced by a number, which is much quicker to compare."""
    numbers: dict[Hashable, int] = {}

    def numbered(values: Mapping[str, Hashable]) -> tuple[tuple[str, Hashable], ...]:
        return tuple((name, numbers.setdefault(v, len(numbers))) for name, v in values.items())

    # Switches with the same tables share their ports and buffers.
    qos: dict[tuple[int, int], tuple[tuple[str, Hashable], ...]] = {}
    found = {}
    for end in roce_ports(fabric):
        switch, port, far = fabric.switches[end.node], fabric.port(end), fabric.peer(end)
        if (key := (id(switch.buffers), id(port))) not in qos:
            qos[key] = numbered(_qos(switch.buffers, port))
        nic = fabric.nic_at.get(far)
        others = {
            "MTU": switch.mtu(end.port),
            "ASIC": switch.chip,
            "port count": max(switch.port_count or 0, len(switch.ports)),
            _NIC: nic and _nic(fabric, nic),
        }
        kind = f"{switch.role} port{{s}} to a {_tier(fabric, far.node)}"
        cable = _cable(fabric, fabric.link_at[end])
        found[end] = _Settings(f"{kind}, {cable}", qos[key] + numbered(others))
    return found


def port_classes(plan: TrafficPlan) -> list[FabricClass[Endpoint]]:
    """The classes of the switch ports that the plan's RoCE can cross.

    Ports of one class have the same QoS, watchdog, buffers, MTU, speed and cable length. Their
    switches have the same ASIC and port count, and any NICs that they face the same settings.
    """
    fabric, ports = plan.fabric, plan.fabric.cached(_ports)
    used = (end for end in ports if plan.routable_ports & {end, fabric.peer(end)})
    return _grouped(
        sorted(used, key=lambda e: fabric.peer(e) not in fabric.nic_at), ports.__getitem__
    )


def link_classes(plan: TrafficPlan) -> list[FabricClass[Link]]:
    """The classes of the links that the plan's RoCE can cross.

    Links of one class join ports of the same classes, and have as many equal-cost paths beside
    them. A link that is a switch's only path to some hosts is a class of its own.
    """
    fabric, ports, counts = plan.fabric, plan.fabric.cached(_ports), path_counts(plan)
    single, onward = set(single_paths(fabric)), dict[str, set[frozenset[int]]]()
    for end, own in counts.items():
        if fabric.peer(end).node in fabric.switches:
            onward.setdefault(end.node, set()).add(own)
    # What a failure does also depends on the paths that the neighbouring switches have.
    around: dict[str, set[Hashable]] = {}
    for link in fabric.fabric_links:
        for near, far in (link.ends, link.ends[::-1]):
            paths = counts.get(near), counts.get(far), frozenset(onward.get(far.node, ()))
            around.setdefault(near.node, set()).add(paths)

    def settings(link: Link) -> _Settings:
        ends = sorted(link.ends, key=lambda end: _tier(fabric, end.node))
        own = [end for end in ends if end in ports]
        values = list(zip(*(ports[end].values for end in own), strict=True))
        if len(own) == 2:
            routes = [(counts.get(end), frozenset(around[end.node])) for end in own]
            values.append((("routes", (*routes, link if link in single else None)),))
        tiers = "-to-".join(_tier(fabric, end.node) for end in ends)
        kind = f"{tiers} link{{s}}, {_cable(fabric, link)}"
        return _Settings(kind, tuple((pair[0][0], pair) for pair in values))

    used = (k for k in fabric.links if plan.routable_ports & {*k.ends} and ports.keys() & k.ends)
    return _grouped(used, settings)


def _slicing(switch: Switch, cabled: Mapping[str, _Settings]) -> Hashable:
    """How many ports of each kind each slice has."""
    slices = switch.slices
    kinds = (
        (index, port in cabled and cabled[port].kind) for port, index in slices.indexes.items()
    )
    return slices.known and frozenset(Counter(kinds).items())


def switch_classes(fabric: Fabric, names: Iterable[str]) -> list[FabricClass[str]]:
    """The classes of these switches. Those of one class have as many ports of each class."""
    ports: dict[str, dict[str, _Settings]] = {}
    for end, own in fabric.cached(_ports).items():
        ports.setdefault(end.node, {})[end.port] = own

    def settings(name: str) -> _Settings:
        switch = fabric.switches[name]
        each = [[v for v in own.values if v[0] != _NIC] for own in ports[name].values()]
        kinds = [own.kind for own in ports[name].values()]
        values: list[tuple[str, Hashable]] = [("cabling", frozenset(Counter(kinds).items()))]
        for same in zip(*each, strict=True):
            values.append((same[0][0], frozenset(same)))
        mix = frozenset(Counter(zip(kinds, map(tuple, each), strict=True)).items())
        values.append(("buffer slices", _slicing(switch, ports[name])))
        total = max(switch.port_count or 0, len(switch.ports))
        return _Settings(f"{switch.role} switch{{es}} of {total} ports", (*values, ("", mix)))

    known = [fabric.switch(name, "switch_classes").name for name in names]
    return _grouped((name for name in known if name in ports), settings)
