"""Playing one scenario in virtual time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import NoReturn

from twin._garbage import uncollected
from twin._ticker import Ticker
from twin.audit.assumptions import assumptions
from twin.audit.rules.acls import let_through
from twin.backends.dataplane.playback import Playback, Tables
from twin.backends.sim.hosts import Hosts
from twin.backends.sim.skipping import Skipping
from twin.backends.sim.steady import Steady
from twin.backends.sim.steps.stepper import Stepper
from twin.errors import LabError
from twin.fabric.model import Endpoint, Fabric
from twin.fabric.parts.management import Access
from twin.routing.fib import arriving, trace_states
from twin.routing.routes import routes
from twin.run.access_attempts import SERVICES, attempts
from twin.run.action import Action
from twin.run.backend import UNTIL_PS, Closing
from twin.run.forecast import skips
from twin.run.paths import Paths
from twin.run.recording import AccessAttempt, Recording
from twin.run.timeline import State, timeline
from twin.run.transfer import Transfer, prepared, repeating, times_played
from twin.units import show_time

_MODELLED = (
    "switch buffers, PFC, ECN, scheduling and the watchdog",
    "cables, NICs, RC transport and DCQCN",
    "routes, derived from the configs' interfaces and BGP sessions",
    "management probes and control-plane ACLs",
)
_SKIPPED = "calm stretches as rates, and settled steps as repeats, without their packets"


def _routed_both_ways(fabric: Fabric, tables: Tables, way: Access) -> bool:
    """Whether routes lead from a host to a switch's own address, and back."""
    assert way.nic is not None
    first = arriving(fabric, Endpoint(way.nic.host, way.nic.port))
    ends = [
        stop
        for stop, hops in trace_states(fabric, tables, [first], int(way.target))
        if stop.node == way.switch and hops and not hops[0].ports
    ]
    back = trace_states(fabric, tables, ends, int(way.source))
    return any(stop.node == way.nic.host for stop, _ in back)


class _Run(Playback):
    hosts: Hosts
    skipping: Skipping | None = None
    steady: Steady | None = None
    roce_bytes = 0

    @cached_property
    def _ticker(self) -> Ticker:
        return Ticker()

    def post(self, transfers: Sequence[Transfer], until: int, *, skip: bool) -> None:
        self.hosts = hosts = Hosts(self.network, self.paths.fabric)
        hosts.wire(transfers, self.planned)
        sizes = zip(transfers, times_played(transfers), strict=True)
        self.roce_bytes = sum(t.size * times for t, times in sizes if t.roce)
        jobs = [job for job in repeating(transfers) if skip or job.first == job.whole]
        stepped = {position for job in jobs for position in job.whole}
        hosts.posted = hosts.batch([n for n in range(len(transfers)) if n not in stepped])
        self.skipping = Skipping(self, until) if skip else None
        hosts.jobs = [Stepper(self, job, self.skipping) for job in jobs]
        if self.skipping:
            self.skipping.jobs = hosts.jobs
            if any(transfer.stream for transfer in transfers):
                self.steady, self.next_look = Steady(self, self.skipping), 0
        for job in hosts.jobs:
            job.begin()

    def attend(self) -> None:
        if self.steady and self.next_look <= self.clock.now:
            self.next_look = self.steady.look()
        super().attend()
        if self.skipping:
            self.skipping.look_ahead()

    def before_change(self) -> None:
        if self.skipping:
            self.skipping.forget()

    def between_slices(self) -> None:
        self._ticker.tick(self._progress)

    def _progress(self) -> str:
        arrived = sum(int(nic.data_bytes) for nic in self.network.adapters.values())
        share = min(1.0, arrived / max(1, self.roce_bytes))
        steps = sum(job.steps_left for job in self.hosts.jobs)
        left = f"{steps:,} steps" if steps else f"{self.hosts.workload.unfinished:,} transfers"
        return (
            f"{show_time(int(self.clock.now))} of fabric time, {share:.0%} of the RoCE delivered, "
            f"{left} to go"
        )

    def take_hold(self, state: State) -> tuple[State, Tables | None]:
        before = self.entered[-1]
        if state.fabric is before.fabric and state.cut == before.cut:
            return state, None
        healthy = state.fabric is self.paths.fabric and not state.cut
        return state, self.paths.tables if healthy else routes(state.fabric, state.cut)

    def try_access(
        self, state: State, switches: Sequence[str], tables: Tables
    ) -> list[AccessAttempt]:
        fabric, found = state.fabric, []
        firewalls = {name: fabric.switches[name].management.firewall for name in switches}
        for way in attempts(fabric, switches):
            assert way.nic is not None
            routed = cache(partial(_routed_both_ways, fabric, tables, way))
            for service in SERVICES:
                answered = not firewalls[way.switch].refusal(way, service) and routed()
                answered = answered and let_through(fabric, tables, way, service)
                found.append(
                    AccessAttempt(way.nic.name, way.switch, str(way.target), service, answered)
                )
        return found


class Sim(Closing):
    name = "sim"
    in_steps = True
    """It can play a job from its first step alone."""

    def __init__(self, fabric: Fabric, *, timelines: bool = False, mode: str = "auto") -> None:
        self.fabric = fabric
        self.mode = mode
        self.timelines = timelines

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.fabric)

    @cached_property
    def _assumptions(self) -> tuple[str, ...]:
        return tuple(assumptions(self.fabric))

    @uncollected()
    def play(
        self,
        transfers: Sequence[Transfer],
        actions: Sequence[Action] = (),
        seed: int = 0,
        until: int = UNTIL_PS,
        *,
        stop_at_loss: bool = False,
    ) -> Recording:
        states = timeline(self.fabric, actions)
        run = _Run(self._paths, states, seed, self.timelines)
        run.attend()
        transfers = prepared(self.fabric, transfers, seed)
        run.post(transfers, until, skip=skips(self.mode, self.fabric, transfers, until))
        run.play(actions, until, stop_at_loss)
        skipped = run.skipping.finish() if run.skipping else 0
        observed = run.observed(actions, until)
        apart = any(not probe.in_band and probe.latency_ps for probe in observed["probes"])
        return Recording(
            backend=self.name,
            software="none (a model of SONiC)",
            basis={
                "modelled": _MODELLED + (_SKIPPED,) * bool(skipped),
                "measured": (),
                "true by topology": ("the OOBM network shares nothing with the fabric",) * apart,
            },
            assumptions=self._assumptions + run.assumed,
            doubts=tuple(run.prober.lab_errors),
            steps=tuple(job.history.summary() for job in run.hosts.jobs if job.history.summarised),
            skipped_packets=skipped,
            **observed,
        )

    def ssh(self, node: str) -> NoReturn:
        raise LabError(f"sim has no {node} to log in to. Use a live backend, such as netns.")

    def close(self) -> None:
        """There is nothing to release."""
