"""Every check on two readings, as one report."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import asdict
from typing import Any

from chaos.checks.base import count
from chaos.journal import Journal
from chaos.verdict import Result, Verdict, as_warning
from chaos.verify import losses, prediction, queues, running, signals, witnesses
from chaos.verify.trial import Inquiry, Trial
from chaos.verify.window import between
from twin.fabric.model import Fabric
from twin.files.host_list import folded
from twin.inputs.counters import switch
from twin.inputs.counters.sessions import Sessions


def _evidence(trial: Trial) -> Result:
    inquiry = Inquiry("evidence", trial)
    for device in trial.devices.values():
        if device.unusable:
            inquiry.doubt(f"{device.name} {device.unusable}")
        for command, reason in device.void.items():
            if command != switch.WRED:
                inquiry.doubt(f"{device.name} {reason}")
    for end in trial.exits:
        known = end in trial.fabric.link_at
        beyond = f"{trial.fabric.peer(end).node}, which --nodes leaves out" if known else ""
        inquiry.doubt(f"RoCE left by {end} for {beyond or 'a device that the topology lacks'}")
    for name in trial.active_hosts:
        if left := [end.node for end in trial.attachments(name) if end.node not in trial.devices]:
            inquiry.doubt(f"{name} is cabled to {left[0]}, which --nodes leaves out")
    switches = f"{len(trial.switches)} switch{'es' * (len(trial.switches) != 1)}"
    return inquiry.concluded(f"two readings of {switches} and {count(len(trial.hosts), 'host')}")


def _untried(trial: Trial) -> Iterator[Result]:
    """Warnings for what a pass does not vouch for."""
    busy = {end.node for end in trial.ends if trial.roce_sent(end)}
    if idle := [name for name in trial.switches if name not in busy]:
        result = Result("coverage", Verdict.UNPROVEN, f"no RoCE crossed {folded(idle)}")
        yield as_warning(result, "The counters say nothing about those switches.")
    if down := [str(end) for end in trial.down]:
        result = Result("links", Verdict.UNPROVEN, f"these ports are down: {', '.join(down[:8])}")
        yield as_warning(result, "The counters say nothing about their links.")
    if not signals.pauses(trial):
        result = Result("pfc", Verdict.UNPROVEN, "ECN alone held the queues, so PFC was not tried")
        yield as_warning(result, "Run the incast twice, the second time with DCQCN off.")


def _results(trial: Trial) -> list[Result]:
    classes = queues.in_its_queue(trial)
    drops, storms = losses.nothing_dropped(trial, classes.findings), losses.no_storm(trial)
    causes = [*classes.findings, *drops.findings, *storms.findings]
    results = [
        _evidence(trial),
        signals.congested(trial),
        classes,
        signals.pause_on_roce_only(trial),
        signals.marks_and_cnps(trial),
        drops,
        losses.nothing_resent(trial, causes),
        storms,
        running.configuration(trial),
    ]
    passed = all(result or result.verdict is Verdict.NOT_APPLICABLE for result in results)
    return results + list(_untried(trial) if passed else ())


def _assumptions(trial: Trial) -> Iterator[str]:
    fabric = trial.fabric
    every = [*fabric.switches, *{nic.host: None for nic in fabric.nics.values()}]
    if left := [name for name in every if name not in trial.devices]:
        yield f"nothing about {folded(left)}, which --nodes leaves out"
    if unread := [name for name in trial.switches if name not in trial.read]:
        yield f"the QoS of {folded(unread)} is as in the files"
    yield "the hosts are set as twin.yml says, and all their RDMA devices are on this fabric"


def verify(
    fabric: Fabric, nodes: Collection[str], before: Sessions, after: Sessions
) -> dict[str, Any]:
    trial = running.trial_of(fabric, between(fabric, nodes, before, after))
    witnesses.distrust_stale(trial)
    journal = Journal(_results(trial), assumptions=dict.fromkeys(_assumptions(trial)))
    played, figures = prediction.compare(trial)
    journal.software = "the switches' own"
    journal.basis = {
        "modelled": [f"only the predicted figures, in sim, for {played}"] * bool(played),
        "measured": ["the devices' own counters, between two readings"],
    }
    report = {"fabric": fabric.name, "backend": "none", "devices": list(nodes)} | journal.report()
    return report | {"figures": [asdict(figure) for figure in figures]}
