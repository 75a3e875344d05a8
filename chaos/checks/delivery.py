"""Whether transfers finish, and how fast."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chaos.analysis.ideal import latency_ps, wire_bytes
from chaos.checks import causes
from chaos.checks.base import Check, count, percentage
from chaos.checks.evidence import ended_early, roce_ended, steps_left_out
from chaos.traffic.base import Time
from chaos.verdict import Result
from twin import units
from twin.audit.rules.balancing import adapting
from twin.audit.rules.hosts import outlasted
from twin.errors import InputError
from twin.fabric.finding import Finding, finding, nic_setting
from twin.fabric.model import Endpoint, Fabric
from twin.files.host_list import host_list
from twin.run.flow import RETRIES_EXCEEDED, SUCCESS, Flow
from twin.run.recording import Recording

_HUNG_PS = 30 * units.SECOND
_LASTING = ("no_route", "link_down", "mtu", "ttl", "acl", "pkey")


def _transfers(flows: Sequence[Flow]) -> str:
    """In a long job, one listed flow stands for many steps."""
    return count(sum(flow.steps for flow in flows), "transfer")


def _timer(recording: Recording, flow: Flow, what: str) -> Finding:
    nic = recording.fabric.nics[flow.waiting_nic]
    own = nic.settings
    wait = units.show_time(own.ack_timeout_ps) if own.ack_timeout else "for ever"
    message = (
        f"ack_timeout is {own.ack_timeout} ({wait}) with {own.retry_count} retries, and {what}."
    )
    fix = "Choose a timeout that outlasts pauses and reconvergence, but that a job can wait out."
    if flow.status == SUCCESS and own.first_resend_ps < own.ack_timeout_ps > flow.longest_stall_ps:
        first = units.show_time(own.first_resend_ps)
        message = f"adaptive_retransmission resends after {first} without an ACK, and {what}."
        fix = "Shorten the pauses and queues on its path, or turn adaptive retransmission off."
        if any(drop.roce for drop in recording.drops):
            fix = "Its wait doubles while the loss lasts, so shorten the outage or allow for it."
        return finding(
            "nic-timeout", nic.host, nic_setting("adaptive_retransmission"), message, fix
        )
    return finding("nic-timeout", nic.host, nic_setting("ack_timeout"), message, fix)


def why_unfinished(
    recording: Recording, flows: Sequence[Flow], fabrics: Sequence[Fabric] = ()
) -> Iterator[Finding]:
    found = list(causes.of_drops(recording, recording.roce_lost, fabrics))
    if not found and any(c.out_of_order and c.naks for c in recording.connections):
        found = causes.suspects(recording, ["balancing"])
    yield from found
    for flow in () if found else flows:
        if flow.status == RETRIES_EXCEEDED:
            yield _timer(recording, flow, "the retries ran out")
        elif flow.status is None and any(drop.roce for drop in recording.drops):
            yield _timer(recording, flow, "a lost packet was not resent before the run ended")


def _on_hardware(recording: Recording, flow: Flow) -> str:
    """Say so if a real NIC, which gives up later, might have outlasted the run's faults."""
    own, ended = recording.fabric.nics[flow.waiting_nic].settings, flow.end_ps or 0
    ends = [action.end_ps for action in recording.actions if action.start_ps <= ended]
    # What the configuration itself drops, it drops for good.
    if None in ends or (not ends and any(d.reason in _LASTING for d in recording.roce_lost)):
        return ""
    return outlasted(own, max(filter(None, (*ends, ended))) - (ended - own.give_up_ps))


def _describe_unfinished(recording: Recording, flows: Sequence[Flow]) -> str:
    first = next((flow for flow in flows if flow.status == RETRIES_EXCEEDED), flows[0])
    how = f"ended with status {first.status}"
    if first.status is None:
        how = f"was unfinished after {units.show_time(recording.end_ps)}"
    elif first.status == RETRIES_EXCEEDED and (longer := _on_hardware(recording, first)):
        how += f" at the specification's time ({longer})"
    total = _transfers(recording.roce_flows)
    return f"{len(flows)} of {total} did not complete: {first.src} to {first.dst} {how}"


def is_broken(recording: Recording, flow: Flow) -> bool:
    """Whether the flow failed or is stuck, and was not merely under way when the run ended."""
    if flow.status is not None:
        return flow.status != SUCCESS
    # After two timeouts, a resend has gone unanswered too.
    patience = 2 * recording.fabric.nics[flow.waiting_nic].settings.ack_timeout_ps or _HUNG_PS
    return bool(recording.roce_lost) or flow.longest_stall_ps > min(patience, _HUNG_PS)


def not_completed(
    check: Check, recording: Recording, flows: Sequence[Flow], fabrics: Sequence[Fabric] = ()
) -> Result:
    """The result for flows that did not succeed: a failure, unless they only lacked the time."""
    if any(is_broken(recording, flow) for flow in flows):
        found = why_unfinished(recording, flows, fabrics)
        return check.failed(_describe_unfinished(recording, flows), found)
    left = count(len(flows), "RoCE transfer")
    return check.unproven(ended_early(recording, f"with {left} unfinished"))


@dataclass(frozen=True, kw_only=True)
class Completes(Check):
    """Every RoCE transfer ends with status 0, apart from those to or from `except_hosts`.

    None may take longer than `within`, nor stall for longer than `max_stall`
    (by default timing.stall in twin.yml).
    """

    _needs = ()  # It passes only if the transfers that it judges have ended.
    within: Time | None = None
    max_stall: Time | None = None
    except_hosts: Sequence[str] | str = ()

    def __post_init__(self) -> None:
        units.time_ps(self.within or 0, "within")
        units.time_ps(self.max_stall or 0, "max_stall")

    def judge(self, recording: Recording) -> Result:
        fabric = recording.fabric
        names = host_list(self.except_hosts, "except_hosts")
        excused = {fabric.nic(name, "except_hosts").name for name in names}
        flows = [flow for flow in recording.roce_flows if not excused & {flow.src, flow.dst}]
        if not flows:
            return self.unproven("there was no RoCE transfer to judge")
        bad = [flow for flow in flows if flow.status != SUCCESS]
        if any(is_broken(recording, flow) for flow in bad):
            return not_completed(self, recording, bad)

        def lasted_ps(flow: Flow) -> int:
            return 0 if flow.start_ps is None else (flow.end_ps or recording.end_ps) - flow.start_ps

        stalled = max(flows, key=lambda flow: flow.longest_stall_ps)
        slowest = max(flows, key=lasted_ps)
        stall = fabric.timing.stall_ps if self.max_stall is None else units.time_ps(self.max_stall)
        within = None if self.within is None else units.time_ps(self.within)
        for flow, verb, taken, limit in (
            (stalled, "stalled for", stalled.longest_stall_ps, stall),
            (slowest, "took at least" if bad else "took", lasted_ps(slowest), within),
        ):
            if limit is not None and taken > limit:
                what = f"{flow.src} to {flow.dst} {verb} {units.show_time(taken)}"
                found = list(why_unfinished(recording, []))
                if not found and flow.resent_packets:
                    found = [_timer(recording, flow, what)]
                return self.failed(f"{what}; the limit is {units.show_time(limit)}", found)
        if bad:
            return not_completed(self, recording, bad)
        longest = units.show_time(lasted_ps(slowest))
        return self.passed(f"{_transfers(flows)} completed, the slowest in {longest}")


def adaptive_ports(recording: Recording) -> set[Endpoint]:
    """The ports on the run's paths among which routing adapted."""
    return {end for f in recording.fabrics for end in f.cached(adapting)} & recording.crossed


def _ideal_ps(recording: Recording, flows: Sequence[Flow]) -> int:
    """How long the busiest link needs for these flows, or the slowest of them that is paced."""
    fabric, adaptive = recording.fabric, adaptive_ports(recording)
    load: Counter[Endpoint] = Counter()
    pooled: Counter[str] = Counter()
    paced = 0
    for flow in flows:
        size = wire_bytes(flow) * flow.steps
        # Where routing adapts, any of the links between switches might carry it.
        fixed = (flow.path[0], flow.path[-1]) if adaptive.intersection(flow.path) else flow.path
        load.update(dict.fromkeys(fixed, size))
        paced = max(paced, units.wire_ps(size, flow.rate_mbps) if flow.rate_mbps else 0)
        pooled.update({end.node: size for end in adaptive.intersection(flow.path)})
    times = [units.wire_ps(n, fabric.speed(fabric.link_at[end])) for end, n in load.items()]
    for node, size in pooled.items():
        ends = {end for f in recording.fabrics for end in f.cached(adapting) if end.node == node}
        times.append(units.wire_ps(size, sum(fabric.speed(fabric.link_at[end]) for end in ends)))
    return max(paced, *times) + min(latency_ps(fabric, flow) for flow in flows)


def _collectives_ps(recording: Recording) -> int:
    """The ideal time of collectives that ran one after another. NCCL's delays are part of it."""
    spans = sorted(
        (
            max(f.end_ps or 0 for f in c.flows),
            min(f.start_ps or 0 for f in c.flows),
            c.ideal_ps * c.steps,
        )
        for job in recording.jobs
        for c in job.collectives
        if c.flows and all(flow.roce for flow in c.flows)
    )
    total = reached = 0
    for end, start, ideal in spans:
        if start >= reached:
            total, reached = total + ideal, end
    return total


def _busy_ps(flows: Sequence[Flow]) -> int:
    """The time during which any of them was under way.

    It is an upper bound if steps that are not listed ran beside other traffic.
    """
    total, reached = 0, Counter[int]()
    spans = sorted((flow.start_ps or 0, flow.end_ps or 0, flow.steps) for flow in flows)
    for start, end, steps in spans:
        total += steps * max(0, end - max(start, reached[steps]))
        reached[steps] = max(reached[steps], end)
    return min(total, max(reached.values()) - spans[0][0])


@dataclass(frozen=True)
class Throughput(Check):
    """Total goodput is `at_least` a rate (`40G`), or a percentage of what the links allow.

    A collective is not expected to be faster than it would be on an idle fabric.
    """

    _needs = (roce_ended,)
    at_least: str = "70%"

    def __post_init__(self) -> None:
        self._wanted(1)

    def _wanted(self, best_mbps: float) -> float:
        if str(self.at_least).strip().endswith("%"):
            return best_mbps * percentage(self.at_least, "at_least")
        if not re.search("[A-Za-z]", str(self.at_least)):
            raise InputError(
                "at_least", f"{self.at_least!r} has no unit", "Write it like 70% or 40G."
            )
        return units.speed_mbps(self.at_least, "at_least")

    def judge(self, recording: Recording) -> Result:
        flows = recording.roce_flows
        if bad := [flow for flow in flows if flow.status != SUCCESS]:
            return not_completed(self, recording, bad)
        if all(flow.bytes < 16 * flow.payload for flow in flows):
            return self.unproven("the transfers are too short to show a rate")
        bits = 8 * units.US * sum(flow.bytes * flow.steps for flow in flows)
        busy = _busy_ps(flows)
        links, library = _ideal_ps(recording, flows), min(busy, _collectives_ps(recording))
        reached, best = bits / busy, bits / max(links, library)
        limit = "NCCL reaches on an idle fabric" if library > links else "the busiest link allows"
        summary = (
            f"goodput was {units.show_speed(reached)}, {reached / best:.0%} of the "
            f"{units.show_speed(best)} that {limit}"
        )
        if reached >= self._wanted(best):
            return self.passed(summary)
        one_job = len(recording.jobs) == 1 and len(recording.jobs[0].flows) == len(flows)
        if not one_job and (missing := steps_left_out(recording)):
            return self.unproven(missing)
        found = list(why_unfinished(recording, [])) or list(slow_points(recording))
        return self.failed(f"{summary}; {self.at_least} is needed", found)


def slow_points(recording: Recording) -> Iterator[Finding]:
    """Limited senders, slow receivers, and RoCE queues that the scheduler held back."""
    fabric, queues = recording.fabric, recording.counters.queues
    yield from causes.suspects(recording, ["hosts"], ["nic-rate"])
    for group in recording.counters.groups:
        if group.xoffs and (nic := fabric.nic_at.get(group.end)):
            rate = units.show_speed(nic.settings.rx_mbps or 0)
            message = f"rx_rate is {rate}: the host takes data more slowly than its link brings it."
            fix = "Check the NIC's PCIe link speed and width, or correct rx_rate in twin.yml."
            yield finding("slow-receiver", nic.host, nic_setting("rx_rate"), message, fix)
    for roce in (queue for queue in queues if queue.data_packets):
        port = fabric.port(roce.end)
        own = port.queue(roce.queue)
        for competing in (q for q in queues if q.end == roce.end and q.bytes > roce.bytes):
            other = port.queue(competing.queue)
            if not own.strict and (other.strict or other.weight > own.weight):
                how = "strict priority" if other.strict else f"weight {other.weight}"
                message = (
                    f"Queue {competing.queue} has {how}, and RoCE's queue has weight {own.weight}."
                )
                source = (other if other.strict else own).scheduler_source
                fix = "Use DWRR, and give RoCE's queue the larger weight."
                yield finding("starved", roce.end.node, source, message, fix)


@dataclass(frozen=True)
class NoResends(Check):
    """Every RoCE transfer completed with no packet sent twice, whether for loss or reordering."""

    _needs = (roce_ended,)

    def judge(self, recording: Recording) -> Result:
        flows = recording.roce_flows
        bad = [flow for flow in flows if flow.status != SUCCESS]
        if any(is_broken(recording, flow) for flow in bad):
            return not_completed(self, recording, bad)
        if not flows:
            return self.unproven("there was no RoCE transfer to judge")
        early = count(sum(c.out_of_order for c in recording.connections), "packet")
        if not (resent := sum(flow.resent_packets for flow in flows)):
            return self.passed(f"nothing was sent twice; {early} arrived out of order")
        drops = [drop for drop in recording.drops if drop.roce]
        summary = (
            f"{count(resent, 'packet')} sent again, after "
            f"{count(sum(drop.packets for drop in drops), 'drop')} and {early} out of order"
        )
        found = list(why_unfinished(recording, [])) or list(causes.of_drops(recording, drops))
        worst = max(flows, key=lambda flow: flow.resent_packets)
        return self.failed(
            summary,
            found or [*_flowlets(recording)] or [_timer(recording, worst, "its timer expired")],
        )


def _flowlets(recording: Recording) -> Iterator[Finding]:
    for end in sorted(adaptive_ports(recording)):
        for fabric in recording.fabrics:
            own = fabric.switches[end.node].balancing.adaptive.get(end.port)
            if own and any(c.out_of_order for c in recording.connections):
                gap = units.show_time(own.gap_ps)
                message = f"A flow may change paths after {gap}, and overtook its own packets."
                fix = "Use per_flowlet_quality, with a flowlet_idle_time above the longest queue."
                yield finding("reordering", end.node, own.source, message, fix)
