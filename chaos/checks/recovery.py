"""Whether a fault's damage stays where it is, and ends with it."""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter

from chaos.analysis.exposure import overlaps
from chaos.analysis.pauses import storm_detection_ps
from chaos.checks import causes
from chaos.checks.base import Check, count
from chaos.checks.delivery import is_broken, not_completed, why_unfinished
from chaos.checks.evidence import roce_ended, traffic_met, traffic_returned
from chaos.traffic.base import Time
from chaos.verdict import Result
from twin.audit.rules import watchdog
from twin.fabric.model import Endpoint
from twin.run.action import PauseFromNic
from twin.run.attribution import restoration_ps
from twin.run.flow import SUCCESS
from twin.run.recording import Recording
from twin.units import show_time, time_ps


@dataclass(frozen=True, kw_only=True)
class Recovers(Check):
    """Once faults are undone, RoCE flows again and losses stop `within` the convergence time."""

    _needs = (roce_ended, traffic_met(attrgetter("actions")), traffic_returned)
    within: Time | None = None

    def __post_init__(self) -> None:
        time_ps(self.within or 0, "within")

    def judge(self, recording: Recording) -> Result:
        fabric, restored = recording.fabric, [recording.fabric]
        if not recording.actions:
            return self.not_applicable("there was no fault")
        if any(a.end_ps is None or a.end_ps > recording.end_ps for a in recording.actions):
            return self.unproven("a fault lasted until the run ended. Give it a duration")
        undone = max(action.end_ps or 0 for action in recording.actions)
        grace = fabric.timing.convergence_ps if self.within is None else time_ps(self.within)
        grace += max(
            (restoration_ps(fabric, w.end) for w in recording.counters.watchdogs), default=0
        )
        if late := [d for d in recording.drops if d.roce and d.last_ps > undone + grace]:
            summary = f"after the fault was undone, {causes.describe(late)}"
            return self.failed(summary, causes.of_drops(recording, late, restored))
        # Completes judges the queue pairs that failed while the fault was active.
        after = [
            f
            for f in recording.roce_flows
            if f.end_ps is None or f.end_ps > undone + grace or f.status == SUCCESS
        ]
        if bad := [flow for flow in after if flow.status != SUCCESS]:
            return not_completed(self, recording, bad, restored)
        if not (done := sum(flow.steps for flow in after if (flow.end_ps or 0) > undone)):
            if dead := [flow for flow in recording.roce_flows if flow.status != SUCCESS]:
                return not_completed(self, recording, dead)
            return self.unproven(
                "no RoCE was still flowing when the fault was undone. Add some later"
            )
        return self.passed(f"{count(done, 'transfer')} completed after the fault was undone")


def _storm_ports(recording: Recording, name: str) -> list[Endpoint]:
    """The switch port that faces a NIC. For a bond, the member ports that carried RoCE to it."""
    ends = recording.fabric.attachments(recording.fabric.nics[name])
    used = {flow.path[-1] for flow in recording.roce_flows if flow.dst == name}
    return [end for end in ends if end in used] or ends[:1]


def _storms(recording: Recording) -> list[PauseFromNic]:
    return [action for action in recording.actions if isinstance(action, PauseFromNic)]


@dataclass(frozen=True, kw_only=True)
class StormContained(Check):
    """The watchdog stops each pause storm, and other hosts stall no longer than that takes.

    It needs RoCE to each storming host, and between two other hosts, during the storm. Where
    there are no two other hosts, `bystanders=False` judges the watchdog without them.
    """

    _needs = (roce_ended, traffic_met(_storms))
    bystanders: bool = True

    def judge(self, recording: Recording) -> Result:
        fabric, storms = recording.fabric, _storms(recording)
        if not storms:
            return self.not_applicable("there was no pause storm")
        if not watchdog.configured(fabric):
            return self.unproven(
                "no switch has a PFC_WD row, so nothing shows whether production "
                "runs the watchdog. "
                "Add the rows, or make the fabric with --pfcwd"
            )
        limit, slowest = storm_detection_ps(fabric), 0
        for storm, port in ((s, port) for s in storms for port in _storm_ports(recording, s.nic)):
            events = [
                w for w in recording.counters.watchdogs if w.end == port and w.action != "alert"
            ]
            if caught := [w.detected_ps for w in events if w.detected_ps >= storm.start_ps]:
                slowest = max(slowest, min(caught) - storm.start_ps)
                continue
            if min(storm.end_ps or recording.end_ps, recording.end_ps) - storm.start_ps < limit:
                return self.unproven(
                    f"the storm was too short: the watchdog may take {show_time(limit)}"
                )
            found = causes.suspects(recording, ["watchdog"], ["watchdog"]) or causes.suspects(
                recording, ["class"]
            )
            if not found:
                return self.unproven(f"the storm from {storm.nic} held no RoCE back")
            return self.failed(f"the watchdog never cut off the storm from {storm.nic}", found)
        storm_nics = {storm.nic for storm in storms}
        others = [flow for flow in recording.roce_flows if not storm_nics & {flow.src, flow.dst}]
        limit += fabric.timing.convergence_ps
        if stalled := [f for f in others if is_broken(recording, f) or f.longest_stall_ps > limit]:
            stall = show_time(stalled[0].longest_stall_ps)
            summary = (
                f"{stalled[0].src} to {stalled[0].dst}, away from the storm, stalled for {stall}"
            )
            return self.failed(summary, why_unfinished(recording, stalled))
        for storm in storms if self.bystanders else ():
            if not any(overlaps(flow, storm) for flow in others):
                return self.unproven(
                    f"no RoCE ran between two other hosts during {storm.fault}, so nothing shows "
                    "that they were spared. Add such a transfer"
                )
        return self.passed(
            f"the watchdog cut off {count(len(storms), 'storm')} within {show_time(slowest)}"
        )
