"""Pairs of hosts and logins that a change harms, though the audit names the same causes.

The audit names a cause once, with one example, however many hosts suffer from it.
"""

from __future__ import annotations

from collections.abc import Iterator

from twin.audit.acl_paths import may_arrive
from twin.audit.rules.acls import let_through
from twin.audit.rules.management import routed
from twin.fabric.access import accesses
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.tenants import called, component, equivalence_classes, may_talk, shared_keys
from twin.routing.delivery import deliveries, home_of
from twin.routing.routes import routes

_FIX = "The cause is an error that is old or waived, and `twin check` names it."


def reached(fabric: Fabric) -> dict[str, set[str]]:
    """For each NIC, the switches whose hosts have a route to it."""
    found: dict[str, set[str]] = {}
    for delivery in fabric.cached(deliveries):
        nodes = {state.node for state in delivery.senders.keys() - delivery.cut_off}
        for name in delivery.alike:
            found[name] = found[name] | nodes if name in found else nodes
    return found


def _cut_off(old: Fabric, new: Fabric) -> Iterator[Finding]:
    for delivery in new.cached(deliveries):
        lost = {state.node for state in delivery.cut_off}
        for name in delivery.alike if lost else ():
            before = old.cached(reached).get(name)
            if before is None:
                # A new host is not to blame for the few switches that reach nobody.
                own = lost if 2 * len(lost) > len(delivery.senders) - 1 else set()
            else:
                own = lost & before
            if own:
                message = f"The hosts of {min(own)} have no route to {name}, which is new."
                device = home_of(new, new.nics[name]).node
                yield Finding("no-route", "error", device, "", "", message, _FIX)
                break


def _wrong(fabric: Fabric, one: str, other: str) -> str:
    """The rule on tenants that this pair breaks, if any."""
    if not {one, other} <= fabric.nics.keys() or component(fabric, one) != component(fabric, other):
        return ""
    src, dst = fabric.nics[one], fabric.nics[other]
    keyed = shared_keys(src.settings.pkeys, dst.settings.pkeys)
    if may_talk(fabric, one, other):
        return "" if keyed else "pkey-missing"
    return "tenant-leak" if keyed and may_arrive(fabric, fabric.cached(routes), src, dst) else ""


def _tenants(old: Fabric, new: Fabric) -> Iterator[Finding]:
    was = {name: n for n, alike in enumerate(equivalence_classes([old])) for name in alike}
    classes: dict[object, list[str]] = {}
    for number, alike in enumerate(equivalence_classes([new])):
        for name in alike:
            classes.setdefault((number, was.get(name)), []).append(name)
    for one, other in ((a[0], b[-1]) for a in classes.values() for b in classes.values()):
        if one != other and (rule := _wrong(new, one, other)) and rule != _wrong(old, one, other):
            how = "are not kept apart" if rule == "tenant-leak" else "have no P_Key in common"
            message = f"{called(new, one)} and {called(new, other)} {how}, which is new."
            yield Finding(rule, "error", new.nics[one].host, "nic", "pkeys", message, _FIX)
            return


def _filtered(fabric: Fabric, name: str) -> bool:
    """Whether data ACLs, or a lack of routes, stop every in-band login to a switch."""
    ways, tables = accesses(fabric, fabric.switches[name]), fabric.cached(routes)
    if not ways or not all(way.nic for way in ways):
        return False
    return not any(routed(fabric, way) and let_through(fabric, tables, way, "SSH") for way in ways)


def _logins(old: Fabric, new: Fabric) -> Iterator[Finding]:
    for name in new.switches:
        if _filtered(new, name) and not (name in old.switches and _filtered(old, name)):
            message = "A data ACL drops in-band SSH to this switch, which is new."
            yield Finding("acl-drop", "error", name, "", "", message, _FIX)


def newly_harmed(old: Fabric, new: Fabric, rules: set[str]) -> Iterator[Finding]:
    """`rules` are those of the new fabric's errors, which are all old or waived."""
    if rules:
        yield from _cut_off(old, new)
    if rules & {"tenant-leak", "pkey-missing"}:
        yield from _tenants(old, new)
    if "acl-drop" in rules:
        yield from _logins(old, new)
