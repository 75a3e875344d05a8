"""Making a change while a training job runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from chaos import checks
from chaos.analysis import PinnedFlow, as_time, spread, traffic_plans
from chaos.checks.base import count
from chaos.faults import Fault
from chaos.lab import Lab, expand
from chaos.rehearsal import drain
from chaos.rehearsal.cost import show_outage, worst_outage
from chaos.rehearsal.plan import Rollout, Wave
from chaos.rehearsal.rollback import RollbackCriteria
from chaos.traffic import Traffic
from chaos.verdict import Result
from twin.fabric.host import Nic
from twin.fabric.model import Fabric
from twin.fabric.switch import Switch
from twin.run.action import Action, CutLink, PatchConfig, SetNic
from twin.run.flow import SUCCESS
from twin.run.recording import Recording
from twin.run.transfer import Transfer, prepared
from twin.sonic.change import Change, lab_refusal
from twin.sonic.patch_cost import TIMES_ASSUMED
from twin.sonic.switch import config_of
from twin.units import SECOND, US, show_time

_BETWEEN_OPERATIONS_PS = 20 * US


def _patches(switch: Switch, step: Change, start: int, *, live: bool) -> list[Action]:
    """The rows change one at a time. A live switch gets them in one patch, and orders them."""
    name, operations = switch.name, (*step.patch, *step.by_command)
    rows = groupby(operations, key=lambda operation: operation["path"].split("/")[:3])
    groups = [tuple(own) for _, own in rows]
    if live:
        groups = [operations] * bool(operations and _lab_takes(switch, step))
    return [
        PatchConfig(
            fault=f"patch {name}",
            start_ps=start + n * _BETWEEN_OPERATIONS_PS,
            switch=name,
            patch=group,
        )
        for n, group in enumerate(groups)
    ]


def _lab_takes(switch: Switch, step: Change) -> bool:
    """Whether a live lab can play the change as a fault, which is a patch that is then undone."""
    there = lab_refusal(switch, step.after)
    return not (there or lab_refusal(switch.with_tables(step.after), config_of(switch).tables))


def _changeable(nic: Nic) -> dict[str, Any]:
    """The settings that a running job feels. The rest take effect with the next job."""
    own = nic.settings
    return {
        "trust": own.trust,
        "pfc": sorted(own.pfc),
        "dscp2prio": dict(own.dscp2prio),
        "tos": own.tos,
        "pkeys": list(own.pkeys),
    }


def _nic_changes(before: Fabric, after: Fabric, hosts: Sequence[str], start: int) -> list[Action]:
    nics = [nic for name in hosts for nic in after.hosts[name].nics if nic.name in after.nics]
    return [
        SetNic(
            fault=f"mlnx_qos on {nic.name}",
            start_ps=start + n * _BETWEEN_OPERATIONS_PS,
            nic=nic.name,
            settings=_changeable(nic),
        )
        for n, nic in enumerate(nics)
        if _changeable(nic) != _changeable(before.nic(nic.name))
    ]


@dataclass(frozen=True)
class _Given(Fault):
    given: tuple[Action, ...]

    def actions(self, fabric: Fabric) -> list[Action]:
        return list(self.given)


@dataclass(frozen=True)
class Step:
    """One switch, or a wave's hosts one after another, going from `before` to `after`."""

    rollout: Rollout
    wave: Wave
    nodes: tuple[str, ...]
    before: Fabric
    after: Fabric
    verb: str

    @property
    def _covering_flows(self) -> list[PinnedFlow]:
        plans = traffic_plans(self.rollout.routed or self.before)
        return [flow for plan in plans for flow in plan.covering_flows]

    @property
    def title(self) -> str:
        return (
            f"{self.verb} "
            f"{self.nodes[0] if len(self.nodes) == 1 else count(len(self.nodes), 'host')}"
        )

    def _default_traffic(self, lasting_ps: int) -> list[Transfer]:
        """Flows over the nodes and away from them, slow enough together to fill no link."""
        routes = self._covering_flows
        near = [
            r
            for r in routes
            if {r.dst.partition(":")[0], *(e.node for e in r.path)} & {*self.nodes}
        ]
        chosen = spread(near, 12) + spread([route for route in routes if route not in near], 4)
        return self._steady(chosen, lasting_ps)

    def _steady(self, chosen: Sequence[PinnedFlow], lasting_ps: int) -> list[Transfer]:
        fabric = self.rollout.routed or self.before
        mbps = max(1, min(map(fabric.speed, fabric.links), default=1) // 32)
        size = mbps * lasting_ps // (8 * US)
        return expand(self.before, [route.write(size, rate=mbps) for route in chosen], 0)[0]

    def _without(self, transfers: list[Transfer]) -> list[Transfer]:
        """What still runs once jobs have left the nodes' hosts."""
        gone = set(self.rollout.hosts_under(self.nodes))
        kept: dict[int, Transfer] = {}
        place: dict[int, int] = {}
        for index, t in enumerate(transfers):
            hosts = {self.before.nic(name).host for name in (t.src, t.dst)}
            if not hosts & gone:
                place[index] = len(kept)
                kept[index] = replace(t, after=tuple(place[n] for n in t.after if n in place))
        return list(kept.values())

    def _scenario(
        self, job: Sequence[Traffic], *, live: bool, seed: int
    ) -> tuple[list[Transfer], list[Action], Change | None]:
        name, detection = self.nodes[0], self.before.timing.detection_ps
        start, step, links = 200 * US, None, []
        if name not in self.before.switches:
            actions = _nic_changes(self.before, self.after, self.nodes, start)
        else:
            step = self.rollout.change(name, back=self.verb != "change")
            actions = _patches(self.before.switches[name], step, start, live=live)
        if step and step.refusal:
            # A drained switch has withdrawn its routes before the job's traffic starts.
            start, links = 0 if self.wave.drain else start, self.before.links_between(name)
            back, fault = start + self.rollout.reload_ps, f"config reload on {name}"
            actions = [
                CutLink(fault=fault, start_ps=start, end_ps=back, link=link) for link in links
            ]
            whole = ({"op": "replace", "path": "", "value": step.after},)
            # A live switch refuses that as a patch. It is really reloaded straight afterwards.
            actions += [
                PatchConfig(fault=fault, start_ps=start + 100 * US, switch=name, patch=whole)
            ] * (not live)
        elif step and self.rollout.changes_frr(name):
            start = max((action.start_ps for action in actions), default=start)
            back, switch = start + self.rollout.reload_ps, self.before.switches[name]
            actions.append(drain.shut(switch, f"restart of FRR on {name}", start, back))
        lasting = max((action.start_ps for action in actions), default=0) + 2 * detection + 500 * US
        transfers = expand(self.before, job, seed)[0] or self._default_traffic(lasting)
        transfers = prepared(self.before, transfers, seed)
        if self.wave.drain:
            drains = [drain.shut(self.before.switches[name], f"drain of {name}")] if step else []
            delay = detection + US if drains else 0
            transfers = [replace(t, start_ps=t.start_ps + delay) for t in self._without(transfers)]
            actions = [*drains, *actions]
        return transfers, actions, step

    def rehearse(self, lab: Lab) -> list[Result]:
        """Play the job without the change and with it, on a lab that is at `before`."""
        results, crossed = self._play(lab, self.wave.traffic)
        if self.wave.traffic and not self.wave.drain and not crossed:
            # The plan's traffic did not cross the nodes during the change, so it proves nothing.
            results += self._play(lab, ())[0]
        if self.nodes[0] in self.before.switches and not self.wave.drain:
            step = self.rollout.change(self.nodes[0], back=self.verb != "change")
            for job in [self.wave.traffic] * bool(self.wave.traffic) + [()] if step.outages else ():
                results += self._play_outage(lab, step, job)
        return results

    def _play_outage(self, lab: Lab, step: Change, job: Sequence[Traffic]) -> list[Result]:
        """What the updater takes down hides what the rows do, so it has runs of its own."""
        name, fabric, start = self.nodes[0], self.before, 200 * US
        if job:
            transfers = prepared(fabric, expand(fabric, job, lab.seed)[0], lab.seed)
            hit = worst_outage(fabric, name, step, transfers, start)
        else:
            flows = self._covering_flows
            hit = worst_outage(fabric, name, step, flows, start)
            chosen = spread([flows[n] for n in hit.stranded or hit.moved], 12) or spread(flows, 4)
            transfers = self._steady(chosen, start + 2 * fabric.timing.detection_ps + 500 * US)
        lab.journal.assumptions[TIMES_ASSUMED] = None
        if not hit.actions:
            return []
        title = f"{self.title}, while the updater {show_outage(hit.outage)}"
        until, criteria = as_time(hit.outage.lasting_ps + 120 * SECOND), self.wave.criteria
        lab.journal.heading = f"the training job alone, before the step to {self.title}"
        usual = lab.run(transfers, until=until).recording
        lab.journal.heading = title
        changed = lab.run(transfers, _Given(tuple(hit.actions)), until=until).recording
        judged = (
            RollbackCriteria(name, criteria, usual, False, "", hit)(changed),
            checks.ManagementReachable(max_outage=as_time(criteria.management_loss))(changed),
        )
        return [replace(r, summary=f"{title}: {r.summary}") for r in judged]

    def _play(self, lab: Lab, job: Sequence[Traffic]) -> tuple[list[Result], bool]:
        """The results, and whether the job was crossing each node while it changed."""
        transfers, actions, step = self._scenario(job, live=lab.backend != "sim", seed=lab.seed)
        until = as_time(self.rollout.reload_ps + 120 * SECOND)
        lab.journal.heading = f"the training job alone, before the step to {self.title}"
        usual = lab.run(transfers, until=until).recording
        lab.journal.heading = self.title
        changed = lab.run(transfers, _Given(tuple(actions)), until=until).recording
        how = f" in {count(len(step.patch) + len(step.commands), 'operation')}" if step else ""
        if (
            step
            and lab.backend != "sim"
            and not _lab_takes(self.before.switch(self.nodes[0]), step)
        ):
            lab.journal.assumptions[
                f"the new settings of {self.nodes[0]} were typed after its traffic had run, "
                "because no patch can both make and undo them"
            ] = None
        if refusal := step.refusal if step else "":
            how = " by reload"
            lab.journal.assumptions[
                f"a config reload keeps ports and BGP down for "
                f"{show_time(self.rollout.reload_ps)}, and eth0 up"
            ] = None
        elif step and (files := ", ".join(self.rollout.changes_frr(self.nodes[0]))):
            how, refusal = " by restarting FRR", f"{files}: FRR reads its own files when it starts"
            lab.journal.assumptions[
                f"restarting FRR keeps BGP down for {show_time(self.rollout.reload_ps)}"
            ] = None
        criteria = self.wave.criteria
        judged = (
            RollbackCriteria(self.nodes[0], criteria, usual, self.wave.drain, refusal)(changed),
            checks.ManagementReachable(max_outage=as_time(criteria.management_loss))(changed),
        )
        results = [replace(r, summary=f"{self.title}{how}: {r.summary}") for r in judged]
        return results, _busy_throughout(usual, actions).issuperset(self.nodes)


def _busy_throughout(usual: Recording, actions: Sequence[Action]) -> set[str]:
    """The nodes that one transfer crosses from the first of these actions to the last."""
    times = [action.start_ps for action in actions] or [0]
    return {
        node
        for flow in usual.roce_flows
        if flow.status == SUCCESS
        and (flow.start_ps or 0) <= min(times) <= max(times) < (flow.end_ps or 0)
        for node in (flow.dst.partition(":")[0], *(end.node for end in flow.path))
    }
