"""Whether an error that both fabrics have does more harm in the new one."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from chaos.diff.debts import Debt
from twin.audit.acl_pairs import Flows, Hosts, Packets
from twin.audit.roce_path import by_switch, port_qos
from twin.audit.rules import host_ip, nic_qos
from twin.audit.rules.headroom import spare_headroom
from twin.audit.rules.pools import port_count, present_shortage, xoff_point
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.parts.acls import Acl
from twin.fabric.rules import RULES
from twin.routing.host_paths import host_paths

Size = tuple[float, ...]
"""An error is worse if any of these numbers grows."""


def _ratio(taken: int, room: int) -> Size:
    # Any reservation moves both sides by a few bytes, which is no news.
    return (float(f"{taken / max(room, 1):.2g}"),)


def _egress(fabric: Fabric, end: Endpoint) -> Size:
    at = port_qos(fabric, end)
    holds = at.switch.buffers.limit(at.switch.buffers.queue(end.port, at.queue))
    ports = port_count(fabric.cached(by_switch)[end.node])
    return _ratio(ports * xoff_point(at, ports), holds)


def _wred(fabric: Fabric, end: Endpoint) -> Size:
    wred = fabric.port(end).queue(port_qos(fabric, end).queue).wred
    return (-wred.min_bytes, -wred.max_bytes, wred.percent) if wred else ()


def _watchdog(fabric: Fabric, end: Endpoint) -> Size:
    """A host's port is wrong for being late, and any other for being early."""
    own = fabric.port(end).watchdog
    time = own.latest_ps(own.detection_ps) if own else 0
    if fabric.peer(end) in fabric.nic_at:
        return (time,)
    return -time, (own and own.restoration_ps) or math.inf


def _mtu(fabric: Fabric, end: Endpoint) -> Size:
    switch = fabric.switches[end.node]
    return (-min(switch.mtu_on(end.port, n) for n in ("", *switch.interfaces.names_on(end.port))),)


def _cnp_buffer(fabric: Fabric, end: Endpoint) -> Size:
    cnps, plain = (port_qos(fabric, end, dscp) for dscp in (fabric.intent.cnp_dscp, 0))
    buffers = cnps.switch.buffers
    flood = buffers.limit(buffers.queue(end.port, plain.queue))
    return _ratio(flood, buffers.limit(cnps.profile))


def _nic_headroom(fabric: Fabric, end: Endpoint) -> Size:
    nic, link = fabric.nic_at[end], fabric.link_at[end]
    kept = nic.settings.headroom(fabric.speed(link)) or nic.settings.rx_buffer
    return (max(0, nic_qos.headroom_needed(fabric, nic, link) - kept),)


def _shared_headroom(fabric: Fabric, name: str) -> Size:
    own = fabric.cached(by_switch)[name]
    short = present_shortage(fabric, own)
    return (-short.fit, port_count(own)) if short else ()


def _memory(fabric: Fabric, name: str) -> Size:
    switch = fabric.switches[name]
    sizes = (pool.stated_bytes for pool in switch.buffers.pools.values() if pool.beyond_memory)
    return (max(sizes) - (switch.chip.capacity_bytes or 0),)


_AT_A_PORT: dict[str, Callable[[Fabric, Endpoint], Size]] = {
    "headroom": lambda fabric, end: (-fabric.cached(spare_headroom)[end],),
    "egress-limit": _egress,
    "wred-drops": _wred,
    "watchdog-order": _watchdog,
    "mtu": _mtu,
    "cnp-buffer": _cnp_buffer,
    "nic-headroom": _nic_headroom,
    "nic-timeout": lambda fabric, end: (-fabric.nic_at[end].settings.give_up_ps,),
    "nic-mtu": lambda fabric, end: (-fabric.nic_at[end].settings.path_mtu,),
}
_ON_A_SWITCH: dict[str, Callable[[Fabric, str], Size]] = {
    "shared-headroom": _shared_headroom,
    "pool-too-large": _memory,
    "startup-stall": lambda fabric, name: (len(fabric.switches[name].stalls),),
}


def _size(fabric: Fabric, debt: Debt) -> Size:
    rule = debt.finding.rule
    if debt.end and rule in _AT_A_PORT:
        return _AT_A_PORT[rule](fabric, debt.end)
    return _ON_A_SWITCH[rule](fabric, debt.finding.device) if rule in _ON_A_SWITCH else ()


def is_measured(rule: str) -> bool:
    """False if only its message shows how bad an error is, as for one example of many pods."""
    families = "kubernetes", "placement", "cycles"
    return RULES[rule].family not in families and rule != "dscp-rewrite"


def _outside(flows: Flows, known: Flows) -> Iterable[Flows]:
    both = flows.within(known)
    return flows.without(both) if both else [flows]


class Extent:
    def __init__(self, old: Fabric, new: Fabric) -> None:
        self._old, self._new = old, new

    def growth(self, was: Debt, now: Debt) -> str:
        """A sentence on how it is worse, or nothing."""
        rule, end = now.finding.rule, now.end
        if end and rule == "acl-drop":
            return self._more_dropped(end)
        if end and rule in host_ip.RULES:
            return self._more_cut_off(end)
        sizes = zip(_size(self._old, was), _size(self._new, now), strict=False)
        if not any(after > before for before, after in sizes):
            return ""
        same = was.finding.message == now.finding.message
        return "This is worse than before" + ("." if same else f": {was.finding.message}")

    @cached_property
    def _packets(self) -> tuple[Hosts, list[Packets]]:
        """The new fabric's packets, told apart as finely as either fabric's rules do."""
        hosts = Hosts(self._new)
        hosts.ports = sorted({*hosts.ports, *Hosts(self._old).ports})
        tunnels = {False, any(switch.overlay.vnis for switch in self._new.switches.values())}
        return hosts, [Packets(hosts, cnps=c, in_tunnel=t) for c in (False, True) for t in tunnels]

    def _more_dropped(self, end: Endpoint) -> str:
        hosts, kinds = self._packets
        nic = self._new.nic_at.get(self._new.peer(end))
        near = hosts.bit.get(nic.name, 0) if nic else hosts.everyone
        was, now = (fabric.switches[end.node].acls for fabric in (self._old, self._new))
        for before, after, crossing in (
            (was.ingress, now.ingress, Flows(near, hosts.everyone)),
            (was.egress, now.egress, Flows(hosts.everyone, near)),
        ):
            for kind in kinds:
                dropped = kind.dropped(after.get(end.port, Acl(())))
                left = [part for _, flows in dropped if (part := flows.within(crossing))]
                for _, known in kind.dropped(before.get(end.port, Acl(()))):
                    left = [rest for flows in left for rest in _outside(flows, known)]
                if found := next(filter(None, map(hosts.example, left)), None):
                    src, dst, port = found
                    return f"It now also drops from {src.name}, UDP port {port}, to {dst.name}."
        return ""

    @cached_property
    def _peers(self) -> list[str]:
        """Of the NICs that both fabrics have, the first and last of each subnet on each switch."""
        racks: dict[Hashable, list[str]] = {}
        for name, nic in self._new.nics.items():
            if name in self._old.nics:
                rack = self._new.attachment(nic).node, nic.address.network
                racks.setdefault(rack, []).append(name)
        return [name for own in racks.values() for name in (own[0], own[-1])]

    def _more_cut_off(self, end: Endpoint) -> str:
        name = self._new.nic_at[end].name
        before, after = host_paths(self._old), host_paths(self._new)
        for peer in self._peers if name in self._old.nics else ():
            if after.between(name, peer) and not before.between(name, peer):
                return f"It now also keeps {name} from {peer}."
        return ""
