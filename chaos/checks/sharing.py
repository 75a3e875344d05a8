"""How flows share the fabric: victims of others' pauses, fairness, and the spread over ECMP."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from chaos.analysis.pauses import pause_origins
from chaos.analysis.shares import overlap, shares
from chaos.checks import causes
from chaos.checks.base import Check, count, percentage
from chaos.checks.delivery import adaptive_ports, not_completed
from chaos.checks.evidence import roce_ended, steps_left_out
from chaos.verdict import Result
from twin.audit import audit
from twin.fabric.finding import Finding, finding, nic_setting
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.tiers import levels, switch_neighbours
from twin.run.flow import SUCCESS, Flow
from twin.run.recording import Recording

_MOVED = "a fault or adaptive routing moved or slowed the paths, so fair shares are not known"


def _paths_changed(recording: Recording) -> bool:
    faulty = any(state.cut or state.impairments for state in recording.states)
    return bool(recording.reroutes_ps or faulty or adaptive_ports(recording))


def _why_paused(recording: Recording, flow: Flow, rule: str) -> list[Finding]:
    """What let pauses, and not DCQCN, set this flow's rate."""
    fabric = recording.fabric
    if found := causes.suspects(
        recording, ["ecn"], ["ecn-off", "ecn-late", "nic-ect", "nic-dcqcn"]
    ):
        return found
    pausers = {fabric.peer(end) for end in flow.path}
    for origin in (origin for origin in pause_origins(recording) if origin.end in pausers):
        root = origin.chain[-1]
        message = f"Pauses spread by {' < '.join(map(str, origin.chain))}: {origin.why}."
        if root.node not in fabric.switches:
            fix = "Check this NIC's PCIe link speed and width, and its transmitted pause counters."
            return [finding(rule, root.node, nic_setting("pfc"), message, fix)]
        fix = "Have ECN slow the senders first: mark earlier here, and keep DCQCN on at every NIC."
        return [finding(rule, root.node, fabric.port(root).sources.queues, message, fix)]
    message = f"Its flow to {flow.dst} was held back with no pause on its path."
    fix = "Use the same DCQCN settings on every NIC, and the same ECN thresholds on every hop."
    return [finding(rule, fabric.nics[flow.src].host, nic_setting("dcqcn"), message, fix)]


@dataclass(frozen=True)
class NoVictims(Check):
    """Pauses hold no bystander below `at_least` of its max-min fair share of the links.

    A bystander is a transfer whose receiver sent no pause, and had no other sender at the time.
    """

    _needs = (roce_ended,)
    at_least: str = "70%"

    def __post_init__(self) -> None:
        percentage(self.at_least, "at_least")

    def judge(self, recording: Recording) -> Result:
        fabric, pauses = recording.fabric, recording.counters.pauses
        if _paths_changed(recording):
            return self.unproven(_MOVED)
        if missing := steps_left_out(recording):
            return self.unproven(missing)
        pausing = {fabric.nic_at[p.end].name for p in pauses if p.sent and p.end in fabric.nic_at}
        paused = {pause.end for pause in pauses if pause.paused_ps}

        def is_bystander(flow: Flow) -> bool:
            others = (f for f in recording.flows if f.dst == flow.dst and f.src != flow.src)
            return flow.dst not in pausing and not any(overlap(flow, f, recording) for f in others)

        if bad := [f for f in recording.roce_flows if f.status != SUCCESS and is_bystander(f)]:
            return not_completed(self, recording, bad)
        found = [(share, flow) for flow, share in shares(recording) if is_bystander(flow)]
        held = [(share, flow) for share, flow in found if paused.intersection(flow.path)]
        if held and (worst := min(held, key=lambda pair: pair[0]))[0] < percentage(
            self.at_least, ""
        ):
            share, flow = worst
            summary = f"{flow.src} to {flow.dst} was paused down to {share:.0%} of its fair share"
            return self.failed(summary, _why_paused(recording, flow, "victim-flow"))
        congested = [flow for flow in recording.roce_flows if not is_bystander(flow)]
        met = [f for _, f in found if any(overlap(f, other, recording) for other in congested)]
        if not met or not (recording.pause_frames or recording.ecn_marks):
            return self.unproven("no long transfer ran beside an incast or a pausing receiver")
        least = min(share for share, _ in found)
        return self.passed(
            f"{count(len(met), 'bystander')} beside the congestion, {len(held)} paused; "
            f"the slowest had {least:.0%} of its fair share"
        )


@dataclass(frozen=True)
class Fairness(Check):
    """Of the transfers to one receiver, the slowest gets `at_least` of the fastest one's rate.

    Each is measured against its max-min fair share, so a narrower path does not count as unfair.
    """

    _needs = (roce_ended,)
    at_least: str = "50%"

    def __post_init__(self) -> None:
        percentage(self.at_least, "at_least")

    def judge(self, recording: Recording) -> Result:
        if bad := [flow for flow in recording.roce_flows if flow.status != SUCCESS]:
            return not_completed(self, recording, bad)
        if _paths_changed(recording):
            return self.unproven(_MOVED)
        if missing := steps_left_out(recording):
            return self.unproven(missing)
        into: dict[str, list[tuple[Flow, float]]] = {}
        for flow, share in shares(recording):
            into.setdefault(flow.dst, []).append((flow, share))
        pairs = [
            (low / high, slower, faster)
            for own in into.values()
            for slower, low in own
            for faster, high in own
            if low <= high and slower.src != faster.src and overlap(slower, faster, recording)
        ]
        if not pairs or not (recording.pause_frames or recording.ecn_marks):
            return self.unproven("no long transfers from two hosts congested one receiver")
        ratio, slower, faster = min(pairs, key=lambda pair: pair[0])
        summary = (
            f"towards {slower.dst}, {slower.src} was served {ratio:.0%} as well as {faster.src}"
        )
        if ratio >= percentage(self.at_least, ""):
            return self.passed(f"at worst, {summary}")
        found = _why_paused(recording, slower, "unfair")
        return self.failed(f"{summary}; {self.at_least} is needed", found)


def _shortest_path_ports(fabric: Fabric, target: str) -> dict[str, frozenset[Endpoint]]:
    """Each switch's ports on a shortest path to `target`, by the cabling and not the routes."""
    ends = [end for link in fabric.fabric_links for end in link.ends]
    found: dict[str, frozenset[Endpoint]] = {}
    for nearer, tier in pairwise(levels(fabric.cached(switch_neighbours), [target])):
        onward = [end for end in ends if end.node in tier and fabric.peer(end).node in nearer]
        found |= {node: frozenset(end for end in onward if end.node == node) for node in tier}
    return found


def _ecmp_groups(recording: Recording) -> Iterator[list[Endpoint]]:
    """The sets of equal-cost ports that had at least as many flows as ports."""
    fabric, ports_to = recording.fabric, {}
    flows: Counter[frozenset[Endpoint]] = Counter()
    for flow in recording.roce_flows:
        target = fabric.attachment(fabric.nics[flow.dst]).node
        if target not in ports_to:
            ports_to[target] = _shortest_path_ports(fabric, target)
        flows.update(ports_to[target].get(end.node, frozenset()) for end in flow.path[1:])
    return (sorted(ends) for ends, number in flows.items() if 1 < len(ends) <= number)


@dataclass(frozen=True)
class EcmpBalanced(Check):
    """Of a switch's equal paths, none carries more than `at_most` of their mean RoCE load."""

    _needs = (roce_ended,)
    at_most: str = "150%"

    def __post_init__(self) -> None:
        percentage(self.at_most, "at_most")

    def judge(self, recording: Recording) -> Result:
        fabric = recording.fabric
        if not fabric.fabric_links:
            return self.not_applicable("no link joins two switches")
        if recording.reroutes_ps:
            return self.unproven("a fault moved the paths during the run")
        sent = Counter({port.end: port.data_packets for port in recording.counters.ports})
        loads = [
            (max(sent[end] for end in ends) * len(ends) / total, ends)
            for ends in _ecmp_groups(recording)
            if (total := sum(sent[end] for end in ends))
        ]
        if not loads:
            return self.unproven("no switch had as many flows to spread as it has equal paths")
        load, ends = max(loads)
        busiest, idle = max(ends, key=sent.__getitem__), [end for end in ends if not sent[end]]
        summary = f"{busiest} carried {load:.0%} of the mean of {len(ends)} equal paths"
        if load <= percentage(self.at_most, ""):
            return self.passed(f"at worst, {summary}")
        rules = ("link-down", "bgp-session", "link-unrouted")
        found = [f for f in audit(fabric, ["reach"], idle) if f.rule in rules] if idle else []
        hashing = (f for each in recording.fabrics for f in audit(each, ["balancing"]))
        found += (f for f in hashing if f.rule == "ecmp-hash" and f.device == busiest.node)
        message = f"Few flows hashed unevenly: {summary}."
        fix = "Use more queue pairs a connection (NCCL_IB_QPS_PER_CONNECTION)."
        collision = finding(
            "ecmp-collision", busiest.node, recording.fabric.link_source(busiest), message, fix
        )
        return self.failed(f"{summary}; the limit is {self.at_most}", found or [collision])
