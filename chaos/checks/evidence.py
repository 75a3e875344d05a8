"""What a run must hold before a check may pass.

Each requirement returns a sentence that says what is missing and what to change, or nothing.
A check lists its requirements in `_needs`, and `Check` applies them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from chaos.analysis.exposure import Exposure, by_fault
from twin.fabric.model import Fabric
from twin.run.action import Action, CutLink, Impair, PatchConfig, SetNic, ShutBgp
from twin.run.flow import SUCCESS, Flow
from twin.run.recording import Recording
from twin.run.work import Work
from twin.units import show_time

Requirement = Callable[[Recording], str]


def ended_early(recording: Recording, what: str) -> str:
    """Say that the run ended too soon. `what` continues "The run ended at 1 ms"."""
    ended = f"the run ended at {show_time(recording.end_ps)}, {what}"
    if recording.stopped_because:
        return f"{ended}, because {recording.stopped_because}"
    return f"{ended}. Raise `until`"


def _changes(action: Action, before: Fabric, during: Fabric) -> bool:
    if isinstance(action, PatchConfig):
        return before.switch(action.switch) != during.switch(action.switch)
    if isinstance(action, SetNic):
        return before.nic(action.nic).settings != during.nic(action.nic).settings
    return True


def _has_effect(recording: Recording, action: Action) -> bool:
    # The first state is the healthy one, even when a fault starts at 0.
    entered = [state.fabric for state in recording.states if state.at_ps <= action.start_ps]
    fabrics = recording.fabric, *entered[-2:]
    if isinstance(action, CutLink | Impair):
        link = action.link if isinstance(action, CutLink) else fabrics[0].link_at[action.end]
        return any(fabric.comes_up(link) for fabric in fabrics)
    return isinstance(action, ShutBgp) or any(_changes(action, f, entered[-1]) for f in fabrics)


def faults_took_hold(recording: Recording) -> str:
    """Each fault started before the run ended, and changed something."""
    for action in recording.actions:
        if action.start_ps >= recording.end_ps:
            when = show_time(action.start_ps)
            return ended_early(recording, f"before {action.fault} could start at {when}")
    for fault, actions in by_fault(recording.actions).items():
        if any(_has_effect(recording, action) for action in actions):
            continue
        if isinstance(actions[0], CutLink | Impair):
            return f"{fault} changed nothing, because that link never comes up. Pick another link"
        return f"{fault} changed nothing, because that was the setting already. Give another value"
    return ""


def _unfinished(recording: Recording, outcomes: Iterable[Flow | Work], noun: str) -> str:
    if left := sum(outcome.status is None for outcome in outcomes):
        return ended_early(recording, f"with {left:,} {noun}{'s' * (left > 1)} unfinished")
    return ""


def roce_ended(recording: Recording) -> str:
    """Each RoCE transfer completed or failed. Nothing that happens later can harm RoCE."""
    return _unfinished(recording, recording.roce_flows, "RoCE transfer")


def run_ended(recording: Recording) -> str:
    """Each transfer ended, each fault that has a duration was undone, and routes followed."""
    end, detection = recording.end_ps, recording.fabric.timing.detection_ps
    for action in recording.actions:
        if action.end_ps is not None and action.end_ps > end:
            when = show_time(action.end_ps)
            return ended_early(recording, f"before {action.fault} was undone at {when}")
        if (action.end_ps or action.start_ps) + detection > end:
            return ended_early(recording, f"before routes could follow {action.fault}")
    return _unfinished(recording, (*recording.flows, *recording.work), "transfer")


def steps_left_out(recording: Recording) -> str:
    """Say so if the recording lists only some of a long job's steps."""
    if any(flow.steps > 1 for flow in recording.flows):
        return "a long job's steps were summarised, and this check needs each. Run fewer steps"
    return ""


def traffic_met(which: Callable[[Recording], Sequence[Action]]) -> Requirement:
    """RoCE was under way where each of these faults was, while it lasted."""

    def missing(recording: Recording) -> str:
        exposure = Exposure(recording)
        for fault, actions in by_fault(which(recording)).items():
            if not any(map(exposure.met, actions)):
                when = show_time(actions[0].start_ps)
                return (
                    f"no RoCE met {fault}, which started at {when}. "
                    "Send some through that link or device while the fault lasts"
                )
        return ""

    return missing


def traffic_returned(recording: Recording) -> str:
    """After each fault was undone, a RoCE transfer through its place completed."""
    exposure = Exposure(recording)
    for fault, actions in by_fault(recording.actions).items():
        undone = max(action.end_ps or recording.end_ps for action in actions)
        flows = (flow for action in actions for flow in exposure.through(action))
        if not any(flow.status == SUCCESS and (flow.end_ps or 0) > undone for flow in flows):
            return (
                f"no RoCE went through the place of {fault} after it was undone at "
                f"{show_time(undone)}. Add a later transfer through that link or device"
            )
    return ""
