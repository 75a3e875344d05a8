"""A fabric's settings as their effects, in words. The names of maps and profiles play no part."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from twin.audit.port_finding import listed
from twin.audit.roce_path import port_qos
from twin.audit.rules.headroom import spare_headroom
from twin.fabric.access import accesses, eth0_address, oob_unreachable_reason
from twin.fabric.host import DCQCN, Nic
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.parts.acls import Acl
from twin.fabric.parts.buffers import BufferProfile, Buffers
from twin.fabric.switch import Switch
from twin.units import show_bytes, show_speed, show_time


class Topic(StrEnum):
    INTENT = "Intent"
    CABLES = "Cables"
    CLASSES = "Classes"
    BUFFERS = "Buffers"
    ROUTES = "Routes"
    LOGINS = "Logins"
    NICS = "NICs"


class Aspect(NamedTuple):
    topic: Topic
    what: str


Subject = Endpoint | str
"""A switch port, a switch or a NIC. Empty: the whole fabric."""
_Facts = Iterator[tuple[Topic, str, object]]
MARGIN = Aspect(Topic.BUFFERS, "the headroom margin")
_NOT_SETTINGS = ("variables", "skipped", "conflicts", "dcqcn", "classes")


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items)) or "none"


@cache
def _ranges(numbers: tuple[int, ...]) -> str:
    starts = [n for n in numbers if n - 1 not in numbers]
    ends = [n for n in numbers if n + 1 not in numbers]
    return _joined(a if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))


def _limit(profile: BufferProfile) -> str:
    if not profile.name:
        return "the vendor's default"
    share = profile.dynamic_th
    limit = f"static_th {profile.static_th}" if share is None else f"dynamic_th {share}"
    return f"{limit} with {profile.reserved:,} bytes reserved"


def _pool(buffers: Buffers, profile: BufferProfile) -> str:
    pool = buffers.pools[profile.pool]
    size = f"{pool.stated_bytes:,} bytes" if pool.stated_bytes else "not sized"
    return size + f" with {pool.headroom_bytes:,} of shared headroom" * bool(pool.headroom_bytes)


def _acl(acl: Acl | None) -> str:
    """The count may stay as the rules change, so a short hash of their effect goes with it."""
    rules = [(rule.matches, rule.drops) for table in (acl.tables if acl else ()) for rule in table]
    return f"{len(rules)} (#{zlib.crc32(repr(rules).encode()):08x})" if rules else "none"


def _qos(fabric: Fabric, end: Endpoint) -> _Facts:
    """Where RoCE is lossy, this describes the group and the queue that it is meant to use."""
    at, priority = port_qos(fabric, end, fabric.intent.dscp), fabric.intent.priority
    port, buffers = at.port, at.switch.buffers
    own = at.traffic_class if at.lossless else priority
    group, index = (at.group, at.queue) if at.lossless else (port.group_of(priority), priority)
    safe = {
        tc
        for tc in {0, *port.dscp_to_tc.entries.values(), *port.dot1p_to_tc.entries.values()}
        if port.pauses(g := port.tc_to_group(tc)) and buffers.group(port.name, g).xoff
    }
    trust = port.dot1p_to_tc if port.trusts_dot1p else port.dscp_to_tc
    marks = tuple(n for n in range(8 if port.trusts_dot1p else 64) if trust(n) in safe)
    kind = "PCP" if port.trusts_dot1p else "DSCP"
    yield Topic.CLASSES, "what is lossless", f"{kind} {_ranges(marks)}" if marks else "nothing"
    yield Topic.CLASSES, "PFC", listed(port.pfc)
    yield Topic.CLASSES, "RoCE's class", at.traffic_class
    yield Topic.CLASSES, "the priority group of RoCE's class", port.tc_to_group(own)
    yield Topic.CLASSES, "the queue of RoCE's class", port.tc_to_queue(own)
    yield Topic.CLASSES, "the queue that RoCE's pause stops", port.stops(priority)
    yield Topic.CLASSES, "the DSCP that RoCE is rewritten to", port.tc_to_dscp.entries.get(own)
    for name, dscp in (("CNPs", fabric.intent.cnp_dscp), ("best effort", 0)):
        yield Topic.CLASSES, f"the queue of {name}", port.tc_to_queue(port.traffic_class(dscp))
    queue, curve, watched = port.queue(index), "off", "off"
    if (wred := queue.wred) and wred.enabled:
        span = f"{wred.min_bytes:,} to {wred.max_bytes:,} bytes at {wred.percent} %"
        curve = f"{'marking' if wred.ecn else 'dropping'} from {span}"
    if (dog := port.watchdog) and index in dog.queues:
        back = show_time(dog.restoration_ps) if dog.restoration_ps else "ever"
        watched = f"{dog.action} after {show_time(dog.detection_ps)} for {back}"
    yield Topic.CLASSES, "RoCE's WRED", curve
    yield Topic.CLASSES, "RoCE's weight", "strict" if queue.strict else queue.weight
    yield Topic.CLASSES, "the PFC watchdog", watched
    ingress, egress = buffers.group(port.name, group), buffers.queue(port.name, index)
    yield Topic.BUFFERS, "RoCE's xoff", f"{ingress.xoff:,} bytes"
    for side, profile in (("ingress", ingress), ("egress", egress)):
        yield Topic.BUFFERS, f"RoCE's {side} limit", _limit(profile)
        yield Topic.BUFFERS, f"RoCE's {side} pool", _pool(buffers, profile)


def _port(fabric: Fabric, end: Endpoint) -> _Facts:
    switch, port, link = fabric.switches[end.node], fabric.port(end), fabric.link_at[end]
    yield Topic.CABLES, "the link", "up" if fabric.comes_up(link) else "down"
    yield Topic.CABLES, "the speed", show_speed(port.speed)
    yield Topic.CABLES, "FEC", port.fec or None
    yield Topic.CABLES, "the cable's length", f"{fabric.cable_m(link):g} m"
    yield Topic.CABLES, "the MTU", switch.mtu(end.port)
    routed = switch.interfaces.routed_on(end.port)
    names = (f"{i.name} {_joined(i.addresses)}{f' in {i.vrf}' * bool(i.vrf)}" for i in routed)
    yield Topic.ROUTES, "the routed interface", _joined(names)
    if fabric.peer(end).node in fabric.switches:
        sessions = (
            f"AS {bgp.asn} to AS {n.remote_as}{', shut' * (not n.admin_up)}"
            for i in routed
            if (bgp := switch.routing.bgp.get(i.vrf))
            for n in bgp.neighbors
            if n.peer == i.name
            or (not isinstance(n.peer, str) and any(n.peer in a.network for a in i.every_address))
        )
        yield Topic.ROUTES, "the BGP neighbour", _joined(sessions)
    for stage, acls in (("ingress", switch.acls.ingress), ("egress", switch.acls.egress)):
        yield Topic.ROUTES, f"the count of {stage} ACL rules", _acl(acls.get(end.port))
    yield from _qos(fabric, end)


def _allowed(switch: Switch, service: str) -> str:
    """The control-plane rules for a service, in the order in which they apply."""
    firewall = switch.management.firewall
    rules = [
        f"{'not ' * (not rule.accept)}{rule.senders}"
        + f" to {rule.targets}" * bool(rule.targets.prefixlen)
        + " on eth0" * (not rule.in_band)
        + " in band" * (not rule.out_of_band)
        for rule in firewall.rules
        if rule.service in (service, "ANY")
    ]
    return ", ".join(rules + ["anyone"] * (not firewall.drops_rest)) or "nobody"


def _switch(fabric: Fabric, switch: Switch) -> _Facts:
    own, chip = switch.management, switch.chip
    way = "in band" if oob_unreachable_reason(fabric, switch) else "out of band"
    admitted = any(not own.firewall.refusal(access) for access in accesses(fabric, switch))
    yield Topic.LOGINS, "the jump host's SSH", f"let in {way}" if admitted else "shut out"
    for service in ("SSH", "SNMP"):
        yield Topic.LOGINS, f"who may use {service}", _allowed(switch, service)
    yield Topic.LOGINS, "eth0's address", eth0_address(fabric, switch)
    yield Topic.LOGINS, "the management VRF", own.in_vrf
    yield Topic.LOGINS, "AAA", _joined(f"{s.method} {s.address}" for s in own.aaa_servers)
    yield Topic.ROUTES, "the ECMP hash", _joined(sorted(switch.balancing.ecmp))
    yield Topic.ROUTES, "the hash seed", switch.balancing.seed
    yield Topic.ROUTES, "adaptive routing", bool(switch.balancing.adaptive)
    yield Topic.INTENT, "the chip", f"{chip.name} with cells of {chip.cell_bytes} bytes"
    yield Topic.INTENT, "the chip's memory", chip.memory_bytes and show_bytes(chip.memory_bytes)
    yield Topic.INTENT, "the count of slices", switch.slices.count
    yield Topic.INTENT, "the production switch's port count", switch.port_count
    yield Topic.INTENT, "the release", switch.hardware.release


def _nic(nic: Nic) -> _Facts:
    own = nic.settings
    for name in (field.name for field in fields(own) if field.name not in _NOT_SETTINGS):
        yield Topic.NICS, name, getattr(own, name)
    named = (name for name, values in DCQCN.items() if values == own.dcqcn)
    yield Topic.NICS, "dcqcn", own.dcqcn and next(named, own.dcqcn)
    limit = own.traffic_class(own.dscp, tagged=True).limit_mbps
    yield Topic.NICS, "RoCE's rate limit", limit and show_speed(limit)
    yield Topic.NICS, "the job's variables", sorted(own.variables)
    yield Topic.ROUTES, "the host's address", nic.address
    routes = nic.ip.stack.routes if nic.ip else ()
    spelled = (route.spelled(*route.hops[:1]) for route in routes if route.protocol != "kernel")
    yield Topic.ROUTES, "the host's routing", _joined(spelled)
    yield Topic.ROUTES, "the host's sysctl", nic.ip.stack.sysctls if nic.ip else None


def _intent(fabric: Fabric) -> _Facts:
    for name, value in vars(fabric.intent).items():
        yield Topic.INTENT, f"roce.{name}", value
    for name, value in vars(fabric.timing).items():
        timed = name.endswith("_ps") and value is not None
        key = name.removesuffix("_ps").replace("reaction", "pause_reaction")
        yield Topic.INTENT, f"timing.{key}", show_time(value) if timed else value
    yield Topic.INTENT, "stack", fabric.stack
    yield Topic.INTENT, "the QoS template", [name.rpartition("/")[2] for name in fabric.templates]
    yield Topic.LOGINS, "the jump host", fabric.oobm_jump
    yield Topic.NICS, "the count of pods", len(fabric.cluster.pods) if fabric.cluster else 0


def _shown(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return _joined(f"{key}: {item}" for key, item in sorted(value.items()))
    if isinstance(value, frozenset | tuple | list):
        return _joined(sorted(value) if isinstance(value, frozenset) else value)
    return "none" if value is None else str(value)


def facts(fabric: Fabric) -> dict[Aspect, dict[Subject, str]]:
    tenants = {
        name: [t.name + " (client)" * (name in t.clients) for t in own]
        for name in fabric.nics
        for own in [[t for t in fabric.tenants if name in t.hosts or name in t.clients]]
    }
    every: list[tuple[Subject, Iterable[tuple[Topic, str, object]]]] = [("", _intent(fabric))]
    every += ((e, _port(fabric, e)) for e in fabric.link_at if e.node in fabric.switches)
    every += ((name, _switch(fabric, switch)) for name, switch in fabric.switches.items())
    every += ((name, _nic(nic)) for name, nic in fabric.nics.items())
    every += ((name, [(Topic.INTENT, "the tenant", own)]) for name, own in tenants.items())
    found: dict[tuple[Topic, str], dict[Subject, str]] = {}
    for subject, own in every:
        for topic, what, value in own:
            found.setdefault((topic, what), {})[subject] = _shown(value)
    found[MARGIN] = {end: f"{n:,} bytes" for end, n in fabric.cached(spare_headroom).items()}
    return {Aspect(*aspect): values for aspect, values in found.items()}
