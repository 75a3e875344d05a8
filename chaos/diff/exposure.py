"""Traffic that a change of routes sends through an old error, as when a faulty spine is undrained.

The audit judges every port that is up, whether or not any route leads through it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from chaos.diff.debts import Debt, matched
from chaos.diff.extent import is_measured
from chaos.diff.pairs import reached
from twin.audit.acl_pairs import Flows, Hosts, Packets
from twin.fabric.finding import Finding
from twin.fabric.model import Endpoint, Fabric
from twin.routing.delivery import deliveries
from twin.routing.fib import ForwardingState, arriving, trace_states
from twin.routing.routes import routes

_AT_EVERY_PORT = ("shared-headroom", "pool-too-large")


def _between_switches(fabric: Fabric, found: Iterable[Debt]) -> list[tuple[Debt, Endpoint]]:
    """The errors that harm traffic on links between switches, each with its port."""
    inner: dict[str, list[Endpoint]] = {}
    for end in (end for link in fabric.fabric_links for end in link.ends):
        inner.setdefault(end.node, []).append(end)
    return [
        (debt, end)
        for debt in found
        if debt.is_error and is_measured(debt.finding.rule)
        for end in inner.get(debt.end.node if debt.end else debt.finding.device, ())
        if end == debt.end or (debt.end is None and debt.finding.rule in _AT_EVERY_PORT)
    ]


def _ways_around(fabric: Fabric, avoided: set[Endpoint]) -> dict[str, set[str]]:
    """For each NIC, the switches with a path to it that leaves by none of these ports."""
    found: dict[str, set[str]] = {}
    tables = fabric.cached(routes)
    for delivery in fabric.cached(deliveries):
        before: dict[ForwardingState, set[ForwardingState]] = {}
        for at, hops in trace_states(
            fabric, tables, delivery.senders, int(delivery.nic.address.ip)
        ):
            for hop, end in ((h, Endpoint(at.node, port)) for h in hops for port in h.ports):
                if end not in avoided:
                    before.setdefault(arriving(fabric, end, hop), set()).add(at)
        seen, level = set[ForwardingState](), {ForwardingState(delivery.nic.host)}
        while level := {at for after in level for at in before.get(after, ())} - seen:
            seen |= level
        for name in delivery.alike:
            found.setdefault(name, set()).update(at.node for at in seen)
    return found


class _Victims:
    """The pairs of hosts whose RoCE may meet each of these errors."""

    def __init__(self, fabric: Fabric, errors: list[tuple[Debt, Endpoint]]) -> None:
        self._fabric, self._hosts = fabric, Hosts(fabric)
        links: dict[str, set[Endpoint]] = {}
        for debt, end in errors:
            links.setdefault(debt.finding.rule, set()).update(fabric.link_at[end].ends)
        self._around = {rule: _ways_around(fabric, ends) for rule, ends in links.items()}
        self._leaving = self._hosts.leaving(set[Endpoint]().union(*links.values()))
        self._kinds = {
            tunnel: [Packets(self._hosts, cnps=cnps, in_tunnel=tunnel) for cnps in (False, True)]
            for tunnel in {tunnel for _, tunnel in self._leaving}
        }
        self._flows = [(debt.finding, f) for debt, end in errors for f in self._meeting(debt, end)]
        self._racks: dict[str, int] = {}
        for name, nic in fabric.nics.items():
            node = fabric.attachment(nic).node
            self._racks[node] = self._racks.get(node, 0) | self._hosts.bit[name]

    def _meeting(self, debt: Debt, end: Endpoint) -> Iterator[Flows]:
        acls = self._fabric.switches[end.node].acls
        for sender, side in ((end, acls.egress), (self._fabric.peer(end), acls.ingress)):
            for tunnel, kinds in self._kinds.items():
                crossing = self._leaving.get((sender, tunnel), [])
                if debt.finding.rule != "acl-drop":
                    yield from crossing
                elif acl := side.get(end.port):
                    dropped = (flows for kind in kinds for _, flows in kind.dropped(acl))
                    yield from filter(None, (a.within(b) for a in dropped for b in crossing))

    def by_rule(self) -> dict[tuple[str, str], set[str]]:
        """For each rule and each switch, the NICs to which that switch's hosts suffer from it."""
        merged: dict[str, dict[int, int]] = {}
        for found, (senders, receivers, _) in self._flows:
            own = merged.setdefault(found.rule, {})
            own[senders] = own.get(senders, 0) | receivers
        harmed = {}
        for rule, own in merged.items():
            for node, rack in self._racks.items():
                bits = 0
                for senders, receivers in own.items():
                    bits |= receivers if senders & rack else 0
                harmed[rule, node] = {name for name, bit in self._hosts.bit.items() if bits & bit}
        return harmed

    def has_way_around(self, rule: str, node: str, name: str) -> bool:
        return node in self._around[rule].get(name, ())

    def cause(self, rule: str, node: str, name: str) -> Finding:
        pair = Flows(self._racks[node], self._hosts.bit[name])
        return next(f for f, flows in self._flows if f.rule == rule and flows.within(pair))


def newly_exposed(
    old: Fabric, new: Fabric, before: list[Debt], after: list[Debt]
) -> Iterator[tuple[Finding, str]]:
    """Each old error that harms hosts which it spared, or which had a way around it, and how."""
    staying = _between_switches(new, (now for _, now in matched(before, after).kept))
    if not staying or routes(old) == routes(new):
        return
    was, now = _Victims(old, _between_switches(old, before)), _Victims(new, staying)
    known, told = was.by_rule(), set()

    def worse(rule: str, node: str, name: str) -> str:
        # A route through an error is better than none.
        if not all(node in fabric.cached(reached).get(name, ()) for fabric in (old, new)):
            return ""
        if name not in known.get((rule, node), ()):
            return f"Routes from {node} to {name} now lead through it."
        if was.has_way_around(rule, node, name) and not now.has_way_around(rule, node, name):
            return f"No route from {node} to {name} avoids it any more."
        return ""

    for (rule, node), names in now.by_rule().items():
        name = min((name for name in names if worse(rule, node, name)), default="")
        if name and (found := now.cause(rule, node, name)) not in told:
            told.add(found)
            yield found, worse(rule, node, name)
