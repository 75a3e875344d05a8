"""What the topology and twin.yml take for granted. A change must not pass by altering that."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from chaos.diff.changes import named
from chaos.diff.masks import carried_roce, reconfigured
from twin.fabric.model import Fabric, Link, Tenant
from twin.fabric.switch import Switch
from twin.fabric.tenants import host_groups
from twin.inputs.topology.config_search import text_of


def _successors(old: Fabric, new: Fabric) -> dict[str, str]:
    """The name that each NIC now has: its own, or that of a new NIC on its port."""
    added = {new.attachment(nic): name for name, nic in new.nics.items() if name not in old.nics}
    now = ((n, n if n in new.nics else added.get(old.attachment(old.nics[n]))) for n in old.nics)
    return {was: name for was, name in now if name}


def _tenants(old: Fabric, new: Fabric) -> tuple[Tenant, ...]:
    """Each old NIC is in the tenants that it was in."""
    if old.tenants == new.tenants:
        return new.tenants
    kept = _successors(old, new)
    settled = set(kept.values())

    def members(name: str, role: str) -> tuple[str, ...]:
        was, now = (
            [n for t in f.tenants if t.name == name for n in getattr(t, role)] for f in (old, new)
        )
        return (*(kept[n] for n in was if n in kept), *(n for n in now if n not in settled))

    names = dict.fromkeys(tenant.name for fabric in (old, new) for tenant in fabric.tenants)
    tenants = (Tenant(n, members(n, "hosts"), members(n, "clients")) for n in names)
    return tuple(tenant for tenant in tenants if tenant.hosts or tenant.clients)


def _switches(old: Fabric, new: Fabric) -> Iterator[Switch]:
    """Each with the hardware that it was said to have, under this name or one that is gone."""
    gone = {(s.role, s.labels.sku): s for n, s in old.switches.items() if n not in new.switches}
    for name, now in new.switches.items():
        was, own = old.switches.get(name) or gone.get((now.role, now.labels.sku)), now.hardware
        if was and was.labels.sku == now.labels.sku:
            ports = max(was.port_count or 0, now.port_count or 0) or None
            own = replace(own, port_count=ports, release=was.hardware.release)
            own = own if was.chip.assumed else replace(own, chip=was.chip)
        yield now if own == now.hardware else now.config.build(name, now.role, own)


def _no_shorter(old: Fabric, new: Fabric, link: Link) -> Link:
    """Editing a length shortens no cable. One that was only assumed is not held against it."""
    was = next((old.link_at[end] for end in link.ends if end in old.link_at), None)
    if was is None or new.cable_m(link) >= old.cable_m(was):
        return link
    ports = (old.port(end) for end in was.ends if end.node in old.switches)
    stated = was.cable_m is not None or any(port.cable_m for port in ports)
    return replace(link, cable_m=old.cable_m(was)) if stated else link


def held_to(old: Fabric, new: Fabric) -> Fabric:
    """The new fabric, held to what the old one took for granted."""
    managed = old if old.oobm_jump else new
    held = replace(
        new,
        intent=replace(new.intent, min_packet_size=old.intent.min_packet_size),
        timing=old.timing,
        stack=old.stack,
        # Unless twin.yml states them, these are assumed to be whatever lets an operator in.
        oobm_jump=managed.oobm_jump,
        oobm_routed=managed.oobm_routed,
        tenants=_tenants(old, new),
        switches={switch.name: switch for switch in _switches(old, new)},
        links=tuple(_no_shorter(old, new, link) for link in new.links),
    )
    same = held == new and held.intent.min_packet_size == new.intent.min_packet_size
    return new if same else held


def _under_template(fabric: Fabric) -> set[str]:
    endings = tuple(f" with {name.removeprefix('the template ')}" for name in fabric.templates)
    return {name for name, own in fabric.switches.items() if own.config.source.endswith(endings)}


def _joins_hosts(fabric: Fabric) -> bool:
    return any(len(names) > 1 for _, names in host_groups(fabric))


def _dropped(old: Fabric, new: Fabric) -> Iterator[str]:
    """The NICs, pods and cables between switches that are gone, and not renamed or moved."""
    if old.cluster and not new.cluster:
        yield "the pods"
    kept = _successors(old, new)
    yield from (name for name in old.nics if name not in kept)

    def between(link: Link) -> frozenset[str]:
        return frozenset(end.node for end in link.ends)

    fewer = Counter(map(between, old.fabric_links)) - Counter(map(between, new.fabric_links))
    for link in old.fabric_links:
        if between(link) in fewer and new.cached(carried_roce).isdisjoint(link.ends):
            yield str(link)


def _edited_unread(old: Fabric, new: Fabric) -> Iterator[str]:
    """The files that the old side read, and that the new side has edited and passes over."""
    if old.path and new.path:
        read = {os.path.realpath(path) for path in new.files}
        for path in (path for path in old.files if path != old.path):
            now = new.path.parent / (name := os.path.relpath(path, old.path.parent))
            if os.path.realpath(now) not in read and text_of(now) not in ("", text_of(path)):
                yield name


def _with_known_routes(fabric: Fabric) -> set[str]:
    return {name for name, nic in fabric.nics.items() if nic.ip and nic.ip.routes_known}


def out_of_sight(old: Fabric, new: Fabric) -> Iterator[str]:
    """A sentence for each thing that the old fabric's audit judged, and the new one's cannot."""
    if old.configs and not new.configs:
        yield "the switches' configs are no longer read"
    elif files := list(_edited_unread(old, new)):
        yield f"the change edits {named(files)}, which the twin no longer reads"
    templated = _under_template(new) - _under_template(old)
    if templated & old.switches.keys() or (new.templates and not old.templates):
        yield "a template now stands in for the switches' own QoS, which was not judged"
    shown = _with_known_routes(old) & new.nics.keys()
    if hosts := sorted(shown - _with_known_routes(new)):
        yield f"the files no longer show the routes of {named(hosts)}, so they are only assumed"
    if _joins_hosts(old) and not _joins_hosts(new):
        yield "no two hosts are joined any more"
    elif (dropped := list(_dropped(old, new))) and (edited := reconfigured(old, new, new.switches)):
        yield (
            f"the change to {named(edited)} is not judged for {named(dropped)}, which it also "
            "removes. If that is meant, merge the removal first, by itself"
        )
