"""Playing one scenario in virtual time."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from functools import cached_property

from twin.backends.hardware import readout
from twin.backends.hardware.network import Network
from twin.backends.sim.hosts import Hosts
from twin.backends.sim.probes import Prober
from twin.fabric.model import Fabric
from twin.fabric.routes import routes
from twin.fabric.uncertainty import assumptions
from twin.fabric.units import MS, US
from twin.lab.action import Action
from twin.lab.backend import UNTIL_PS
from twin.lab.charges import charged
from twin.lab.paths import Paths
from twin.lab.recording import Recording
from twin.lab.timeline import State, timeline
from twin.lab.transfer import Transfer, prepared

# Few enough that Ctrl-C is heard within some milliseconds.
_EVENTS_AT_ONCE = 200_000
_PROBE_GAP_PS = 100 * US
_DRAIN_PS = 100 * MS
_MODELLED = (
    "switch buffers, PFC, ECN, scheduling and the watchdog",
    "cables, NICs, RC transport and DCQCN",
    "routes, derived from the configs' interfaces and BGP sessions",
    "management probes and control-plane ACLs",
)


class _Run:
    def __init__(
        self, paths: Paths, states: list[State], transfers: list[Transfer], seed: int
    ) -> None:
        self.paths = paths
        self.network = Network(paths.fabric, seed)
        self.network.install(paths.tables)
        self.clock = self.network.clock
        self.prober = Prober(self.network, paths.fabric)
        self.coming = deque(states[1:])
        self.unrouted: deque[State] = deque()
        self.routed = states[0]
        self.next_probe = 0
        # A fault at time 0 takes hold before the first packet.
        self._attend()
        self.hosts = Hosts(self.network, paths.fabric, transfers)

    @property
    def finished(self) -> bool:
        return not (self.hosts.workload.unfinished or self.coming or self.unrouted)

    def _converges_at(self, state: State) -> int:
        return state.at_ps + self.paths.fabric.timing.detection_ps

    def _attend(self) -> None:
        """Do whatever is due now: a fault's edge, reconvergence, a round of probes."""
        now = self.clock.now
        while self.coming and self.coming[0].at_ps <= now:
            state = self.coming.popleft()
            self.network.enter(state)
            self.prober.follow(state.fabric)
            self.unrouted.append(state)
            self.next_probe = now
        while self.unrouted and self._converges_at(self.unrouted[0]) <= now:
            state = self.unrouted.popleft()
            if state.fabric is not self.routed.fabric or state.cut != self.routed.cut:
                healthy = state.fabric is self.paths.fabric and not state.cut
                self.network.install(
                    self.paths.tables if healthy else routes(state.fabric, state.cut)
                )
                self.next_probe = now
            self.routed = state
        if self.next_probe <= now:
            self.prober.probe()
            # Probes thin out while nothing changes, so that a long wait costs little.
            self.next_probe = now + max(_PROBE_GAP_PS, (now - self.network.state.at_ps) // 4)

    def play(self, until: int) -> None:
        while not self.finished and self.clock.now < until:
            stops = [until, self.next_probe]
            stops += [self.coming[0].at_ps] if self.coming else []
            stops += [self._converges_at(self.unrouted[0])] if self.unrouted else []
            if self.clock.advance(min(stops), _EVENTS_AT_ONCE):
                self._attend()

    def drain(self, until: int) -> bool:
        """Let the last packets land. False if some never did."""
        ledger, deadline = self.network.ledger, min(until, self.clock.now + _DRAIN_PS)
        while ledger.sent > ledger.delivered + ledger.dropped and self.clock.now < deadline:
            self.clock.advance(min(deadline, self.clock.now + 10 * US), _EVENTS_AT_ONCE)
        return ledger.sent == ledger.delivered + ledger.dropped


class Sim:
    name = "sim"

    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.fabric)

    @cached_property
    def _assumptions(self) -> tuple[str, ...]:
        return tuple(assumptions(self.fabric))

    def play(
        self,
        transfers: Sequence[Transfer],
        actions: Sequence[Action] = (),
        seed: int = 0,
        until: int = UNTIL_PS,
    ) -> Recording:
        states = timeline(self.fabric, actions)
        run = _Run(self._paths, states, prepared(self.fabric, transfers, seed), seed)
        run.play(until)
        end_ps, network = run.clock.now, run.network
        drained = run.drain(until)
        probes = run.prober.results(cut_short=not drained and run.clock.now >= until)
        apart = any(not probe.in_band and probe.latency_ps for probe in probes)
        return Recording(
            backend=self.name,
            software="none (a model of SONiC)",
            basis={
                "modelled": _MODELLED,
                "measured": (),
                "true by topology": ("the OOBM network shares nothing with the fabric",) * apart,
            },
            seed=seed,
            states=tuple(states[: len(states) - len(run.coming)]),
            actions=tuple(actions),
            end_ps=end_ps,
            flows=run.hosts.flows(self._paths),
            connections=run.hosts.connections(),
            drops=tuple(charged(readout.drops(network, run.hosts.describe), states, actions)),
            counters=readout.counters(network),
            probes=probes,
            ledger=readout.ledger(network),
            buffered_bytes=readout.buffered_bytes(network),
            assumptions=self._assumptions,
        )

    def close(self) -> None:
        """There is nothing to release."""
