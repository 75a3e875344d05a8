"""Cyclic buffer dependencies: a ring of links, each of which can be paused by the next.

Such a ring can deadlock. A link depends on another if some route between hosts takes the one
and then the other.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from twin.audit.port_finding import PortFinding, switch_finding
from twin.fabric.finding import Severity
from twin.fabric.model import Endpoint, Fabric, Link
from twin.fabric.tiers import levels, switch_neighbours
from twin.routing.fib import Fib, arriving, trace_states
from twin.routing.routes import routes

Step = tuple[str, str]
Onward = dict[str, dict[str, int]]
"""For one destination: switch -> next switch -> how many links lead there."""
# Each link failure that is tried recomputes every route.
_MOST_FAILURES = 64


def _onward(fabric: Fabric, tables: Mapping[str, Fib]) -> Iterator[Onward]:
    """For each subnet of hosts, the switches that traffic from other hosts passes through."""
    attached = [(fabric.attachment(nic).node, nic.address) for nic in fabric.nics.values()]
    starts = sorted({arriving(fabric, Endpoint(n.host, n.port)) for n in fabric.nics.values()})
    known: dict[tuple[str, object], dict[str, int]] = {}
    for address in {(node, a.network): int(a.ip) for node, a in attached}.values():
        onward: Onward = {}
        for (node, _, _, vni), hops in trace_states(fabric, tables, starts, address):
            if node not in fabric.switches:
                continue
            # Outside a tunnel the hops are the table's own tuple, which need not be hashed.
            if (key := (node, hops if vni else id(hops))) not in known:
                peers = (
                    fabric.peer(Endpoint(node, port)).node for hop in hops for port in hop.ports
                )
                known[key] = Counter(peer for peer in peers if peer in fabric.switches)
            onward[node] = {**onward[node], **known[key]} if node in onward else known[key]
        yield onward


def _has_valley(fabric: Fabric, destinations: list[Onward]) -> bool:
    """Whether any route goes level, or up again after going down. Without one there is no ring."""
    leaves = {fabric.attachment(nic).node for nic in fabric.nics.values()}
    height = {
        n: level for level, own in enumerate(levels(switch_neighbours(fabric), leaves)) for n in own
    }
    for onward in destinations:
        climbing = {n for n, nexts in onward.items() if any(height[x] >= height[n] for x in nexts)}
        for node, nexts in onward.items():
            if any(height[after] <= height[node] for after in climbing.intersection(nexts)):
                return True
    return False


def _ring(fabric: Fabric, destinations: list[Onward]) -> list[str]:
    """The switches of one ring, or none."""
    if not _has_valley(fabric, destinations):
        return []
    import networkx

    graph: networkx.DiGraph[Step] = networkx.DiGraph()
    graph.add_edges_from(
        sorted({((a, b), (b, c)) for on in destinations for a in on for b in on[a] for c in on[b]})
    )
    try:
        return [edge[0][0] for edge in networkx.find_cycle(graph)]
    except networkx.NetworkXNoCycle:
        return []


def _critical(fabric: Fabric, destinations: list[Onward]) -> list[Link]:
    """Links whose loss leaves some hosts with no shortest path. Only these can add dependencies."""
    leaves = {fabric.attachment(nic).node for nic in fabric.nics.values()}
    steps: set[Step] = set()
    for onward in destinations:
        # For each switch, the single links that all its paths use.
        needs: dict[str, set[Step]] = {}
        for node in _from_the_destination(onward):
            own = [
                needs.get(after, set()) | ({(node, after)} if links == 1 else set())
                for after, links in onward[node].items()
            ]
            needs[node] = set.intersection(*own) if own else set()
        steps.update(*(needs[node] for node in leaves & needs.keys()))
    return [k for k in fabric.fabric_links if {(k.a.node, k.b.node), (k.b.node, k.a.node)} & steps]


def _from_the_destination(onward: Onward) -> tuple[str, ...]:
    try:
        return tuple(TopologicalSorter(onward).static_order())
    except CycleError:
        # A routing loop, which is a ring already.
        return ()


def _found(
    fabric: Fabric, name: str, message: str, fix: str, severity: Severity = "error"
) -> PortFinding:
    source = fabric.switches[name].routing.source
    return switch_finding("buffer-cycle", name, source, message, fix, severity)


def audit(fabric: Fabric) -> Iterator[PortFinding]:
    return iter(fabric.cached(rings))


def rings(fabric: Fabric) -> list[PortFinding]:
    """They follow from the routes alone."""
    return list(_rings(fabric))


def _rings(fabric: Fabric) -> Iterator[PortFinding]:
    destinations = list(_onward(fabric, fabric.cached(routes)))
    fix = "Keep routes from going down and up again: give the switches of an upper tier one AS."
    effect = "so pauses can deadlock them all."
    if ring := _ring(fabric, destinations):
        message = f"The links {' > '.join([*ring, ring[0]])} wait on each other, {effect}"
        yield _found(fabric, ring[0], message, fix)
        return
    critical = _critical(fabric, destinations)
    for link in critical[:_MOST_FAILURES]:
        if ring := _ring(fabric, list(_onward(fabric, routes(fabric, [link])))):
            message = (
                f"If {link} fails, {' > '.join([*ring, ring[0]])} wait on each other, {effect}"
            )
            yield _found(fabric, ring[0], message, fix, "warning")
            return
    if len(critical) > _MOST_FAILURES:
        message = (
            f"Only {_MOST_FAILURES} of {len(critical)} links with no equal alternative were tried."
        )
        fix = "Check a smaller part of the fabric."
        yield _found(fabric, critical[-1].a.node, message, fix, "warning")
