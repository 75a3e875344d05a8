"""Which of the settings that the twin does not understand a verdict depends on."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from twin.audit import host_coverage
from twin.audit.port_finding import PortFinding, switch_finding
from twin.audit.roce_path import roce_ports
from twin.audit.rules import host_ip
from twin.audit.unmodelled_routing import unmodelled_routing
from twin.fabric.accepted import Accepted, setting_name
from twin.fabric.finding import CoverageGap, Finding, finding
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.negotiation import doubts
from twin.fabric.source import Skipped, Source
from twin.fabric.switch import Switch

_ON_ROCE = ("forwarding", "routing", "forwarding and login", "everything")
_EVERYWHERE = ("routing", "everything")
_ON_LOGINS = ("login", "forwarding and login", "everything")


class Coverage(NamedTuple):
    """How many of a fabric's settings are of each kind. A setting is a field or a line."""

    modelled: int
    harmless: int
    accepted: int
    not_understood: int


class _Triage(NamedTuple):
    open: Mapping[str, list[Skipped]]
    """By switch: what is not understood, and not accepted either."""
    accepted: Mapping[Accepted, list[str]]
    """The switch of each setting that an entry covers."""
    accepted_count: int
    hosts: Mapping[str, list[Skipped]]
    """As `open`, by host or job."""


def _doubtful_links(fabric: Fabric) -> Iterator[tuple[str, Skipped]]:
    """Settings with which a link may or may not come up."""
    for end, link in fabric.link_at.items():
        if end.node in fabric.switches and fabric.comes_up(link):
            own, far = fabric.port(end), link.other(end)
            theirs = fabric.port(far) if far.node in fabric.switches else None
            for name, message in doubts(own, theirs, fabric.speed(link)):
                source, ports = own.sources.link._replace(field=name), frozenset({end.port})
                yield end.node, Skipped(source, "unsupported", message, ports=ports)


def _triage(fabric: Fabric) -> _Triage:
    found = [(n, s) for n, own in fabric.switches.items() for s in own.skipped if not s.understood]
    left: dict[str, list[Skipped]] = {}
    accepted: dict[Accepted, list[str]] = {entry: [] for entry in fabric.accepted}
    count = 0
    hosts: dict[str, list[Skipped]] = {}
    found += host_coverage.not_understood(fabric)
    for name, skipped in (*found, *_doubtful_links(fabric), *unmodelled_routing(fabric)):
        entries = [entry for entry in accepted if entry.covers(name, skipped.source)]
        count += bool(entries)
        for entry in entries:
            accepted[entry].append(name)
        if not entries:
            (left if name in fabric.switches else hosts).setdefault(name, []).append(skipped)
    return _Triage(left, accepted, count, hosts)


def acceptances(fabric: Fabric) -> Mapping[Accepted, list[str]]:
    """For each entry under `accept`, the switch of each setting that it covers."""
    return fabric.cached(_triage).accepted if fabric.accepted else {}


def coverage(fabric: Fabric) -> Coverage:
    own, counts = fabric.cached(_triage), [s.counts for s in fabric.switches.values()]
    return Coverage(
        sum(each.modelled for each in counts),
        sum(each.harmless for each in counts),
        own.accepted_count,
        sum(map(len, (*own.open.values(), *own.hosts.values()))),
    )


def _markings(fabric: Fabric) -> set[tuple[int, int]]:
    """The DSCP and priority of RoCE's data, and of its congestion notifications."""
    found = {(fabric.intent.dscp, fabric.intent.priority)}
    for own in (nic.settings for nic in fabric.nics.values()):
        dscps = (own.dscp, fabric.intent.cnp_dscp)
        found |= {(dscp, own.priority(dscp, tagged=True)) for dscp in dscps}
    return found


def _meets_roce(fabric: Fabric, switch: Switch, ports: Collection[str], setting: Skipped) -> bool:
    if setting.affects not in _ON_ROCE:
        return False
    shared = setting.ports.intersection(ports) if setting.ports else ports
    if not (setting.queues or setting.groups):
        return bool(shared) or (not setting.ports and setting.affects in _EVERYWHERE)
    return any(
        port.tc_to_queue(own) in setting.queues or port.tc_to_group(own) in setting.groups
        for port in (switch.ports[name] for name in shared)
        for own in (port.traffic_class(*marking) for marking in fabric.cached(_markings))
    )


def _not_understood(device: str, alike: list[Skipped], *, matters: bool) -> Finding:
    first, more = alike[0], len(alike) - 1
    source = first.source
    message = f"The twin does not model {first.message}"
    if not source.is_line and source.field.lower() not in first.message.lower():
        message += f" ({source.field})"
    message += f", here and in {more:,} more place{'s' * (more > 1)}." if more else "."
    if not matters:
        message += " Neither RoCE nor a login depends on it."
    name = json.dumps(setting_name([setting.source for setting in alike]), ensure_ascii=False)
    fix = (
        f"{first.fix} If it changes neither RoCE nor logins, add "
        f"`accept: [{{setting: {name}, reason: WHY}}]` to twin.yml."
    )
    return finding("not-understood", device, source, message, fix.strip(), "warning")


def _alike(settings: Iterable[Skipped]) -> Iterable[list[Skipped]]:
    """Group the settings, so that one feature on many ports is reported once."""
    groups: dict[object, list[Skipped]] = {}
    for setting in settings:
        kind = setting.source.table, setting.message, setting.affects
        groups.setdefault(kind, []).append(setting)
    return groups.values()


def _gaps(device: str, settings: Iterable[Skipped]) -> Iterator[CoverageGap]:
    for alike in _alike(settings):
        first = alike[0]
        invalidates = (
            first.affects if first.affects == "routing" or first.affects == "everything" else ""
        )
        cause = _not_understood(device, alike, matters=True)
        yield CoverageGap(device, first.message, invalidates, source=first.source, cause=cause)


def _by_switch(fabric: Fabric, crossed: Iterable[Endpoint]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for end in sorted(crossed):
        if end.node in fabric.switches:
            found.setdefault(end.node, []).append(end.port)
    return found


def setting_gaps(
    fabric: Fabric, crossed: Collection[Endpoint], *, local: bool = False
) -> list[CoverageGap]:
    """The settings that are not understood, and that RoCE meets at the ports in `crossed`.

    Unless every flow is `local` to one switch, any switch's routing counts too.
    """
    left, hosts = fabric.cached(_triage).open, fabric.cached(_triage).hosts
    ports = _by_switch(fabric, (end for end in crossed if end.node in left))
    found: list[CoverageGap] = []
    for name in ports if local else left:
        meets = partial(_meets_roce, fabric, fabric.switches[name], frozenset(ports.get(name, ())))
        found += _gaps(name, filter(meets, left[name]))
    if sending := {nic.host for nic in host_coverage.nics_at(fabric, crossed)} if hosts else None:
        for name in (name for name in hosts if name in sending or name not in fabric.hosts):
            found += _gaps(name, hosts[name])
    return found


def _vendor_defaults(fabric: Fabric, switch: Switch, name: str) -> Iterator[str]:
    """What a port leaves unset, and the twin cannot know."""
    port = switch.ports[name]
    index = port.tc_to_queue(port.traffic_class(fabric.intent.dscp, fabric.intent.priority))
    if port.speed_assumed:
        yield "its SKU's default speed (a PORT row has no speed)"
    if port.pfc and not port.pfc_to_queue.name:
        yield "the vendor's default for an unset pfc_to_queue_map"
    # Without PFC the port is lossy, whatever its buffer. A rehearsal tries both bounds.
    if port.pfc and not (switch.buffers.queue(name, index).name or switch.chip.default_buffer):
        yield f"the vendor's default buffer for queue {index} (no BUFFER_QUEUE row)"


def gaps(
    fabric: Fabric, crossed: Collection[Endpoint], *, local: bool = False
) -> list[CoverageGap]:
    """All that is not modelled, and that RoCE meets at the switch ports in `crossed`."""
    found = [gap for gap in fabric.gaps if not gap.login]
    found += setting_gaps(fabric, crossed, local=local)
    found += host_coverage.tcp_gaps(fabric, crossed)
    found += host_ip.gaps(fabric, crossed)
    for name, ports in _by_switch(fabric, crossed).items():
        switch = fabric.switches[name]
        texts = dict.fromkeys(t for port in ports for t in _vendor_defaults(fabric, switch, port))
        found += (CoverageGap(name, text) for text in texts)
    return list(dict.fromkeys(found))


def login_gaps(fabric: Fabric, *, in_band: bool = False) -> list[CoverageGap]:
    """The settings that are not understood, and that a login depends on."""
    found = [gap for gap in fabric.gaps if gap.login or gap.invalidates == "everything"]
    for name, settings in fabric.cached(_triage).open.items():
        found += _gaps(name, (s for s in settings if s.affects in _ON_LOGINS))
    if in_band:
        jumps = map(fabric.attachment, fabric.jump_nics)
        ends = (*jumps, *(end for link in fabric.fabric_links for end in link.ends))
        found += setting_gaps(fabric, ends)
    return list(dict.fromkeys(found))


def _used(fabric: Fabric) -> list[Endpoint]:
    """The ports that RoCE or an in-band login can cross."""
    return [*roce_ports(fabric), *map(fabric.attachment, fabric.jump_nics)]


def open_settings(fabric: Fabric) -> list[CoverageGap]:
    """The settings that are not understood, and that RoCE or a login anywhere depends on."""
    return list(dict.fromkeys([*setting_gaps(fabric, _used(fabric)), *login_gaps(fabric)]))


def each_open_setting(fabric: Fabric) -> Iterator[tuple[CoverageGap, frozenset[str]]]:
    """`open_settings` ungrouped, each with the ports in use that it is limited to."""
    own = fabric.cached(_triage)
    used = _by_switch(fabric, _used(fabric)) if own.open else {}
    for name, settings in (*own.open.items(), *own.hosts.items()):
        switch, ports = fabric.switches.get(name), frozenset(used.get(name, ()))
        for s in settings:
            if not switch or s.affects in _ON_LOGINS or _meets_roce(fabric, switch, ports, s):
                yield next(_gaps(name, [s])), s.ports & ports


def open_gaps(fabric: Fabric) -> list[CoverageGap]:
    """The gaps of `open_settings`, and everything else on RoCE's path that is not modelled."""
    return list(dict.fromkeys([*gaps(fabric, roce_ports(fabric)), *open_settings(fabric)]))


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    own = fabric.cached(_triage)
    used = _by_switch(fabric, _used(fabric)) if own.open else {}
    for name, settings in own.open.items():
        switch, ports = fabric.switches[name], frozenset(used.get(name, ()))
        sides: dict[bool, list[Skipped]] = {True: [], False: []}
        for setting in settings:
            on_roce = _meets_roce(fabric, switch, ports, setting)
            sides[on_roce or setting.affects in _ON_LOGINS].append(setting)
        for matters, side in sides.items():
            yield from (
                PortFinding(_not_understood(name, a, matters=matters), None) for a in _alike(side)
            )
    for name, settings in own.hosts.items():
        for alike in _alike(settings):
            yield PortFinding(_not_understood(name, alike, matters=True), None)
    for entry in (entry for entry, devices in own.accepted.items() if not devices):
        where = "any switch or host" if entry.device == "*" else entry.device
        message = (
            f"{entry.setting} matches no setting on {where} that the twin does not understand."
        )
        fix = "Copy the name from a not-understood finding, or remove the entry."
        source = Source("twin.yml", "accept")
        yield switch_finding("accept-unused", "", source, message, fix, "warning")
