"""Running the clock through a scenario: each fault's start and end, reconvergence and probes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any

from twin.backends.dataplane import read_counters
from twin.backends.dataplane.deadlocks import DeadlockWatch
from twin.backends.dataplane.network import Network
from twin.backends.dataplane.probes import Prober
from twin.backends.dataplane.sampler import Sampler
from twin.backends.dataplane.work_requests import WorkRequests
from twin.engine.clock import NEVER
from twin.routing.fib import Fib
from twin.run import hold_timers
from twin.run.action import Action
from twin.run.attribution import attributed
from twin.run.paths import Paths
from twin.run.recording import AccessAttempt, Drop
from twin.run.timeline import State
from twin.units import MS, US

Tables = dict[str, Fib]
_PROBE_GAP_PS = 100 * US
_DRAIN_PS = 100 * MS
# Long enough for the other places that drop for the same reason to show.
_AFTER_LOSS_PS = 100 * US


class Playback(ABC):
    """One run. Each backend defines how a state is applied, and which routes result."""

    events_at_once = 200_000
    """Few enough that Ctrl-C takes effect within a few milliseconds."""
    hosts: WorkRequests

    def __init__(self, paths: Paths, states: Sequence[State], seed: int, timelines: bool) -> None:
        self.paths = paths
        self.seed = seed
        self.network = Network(paths.fabric, seed, states)
        self.network.install(paths.tables)
        self.tables = paths.tables
        self.clock = self.network.clock
        self.prober = Prober(self.network, paths.fabric)
        self.sampler = Sampler(self.network) if timelines else None
        self.deadlocks = DeadlockWatch(self.network)
        self.planned = states
        self.entered = [states[0]]
        self.coming = deque(states[1:])
        self.unrouted: deque[tuple[int, Tables | None]] = deque()
        self.reroutes: list[int] = []
        self.access_attempts: list[AccessAttempt] = []
        self.next_probe = self.end_ps = 0
        self.next_look = NEVER
        """When the backend wants the clock to stop, for a reason of its own."""
        self.probed_ps = 0
        self.stopped_because = ""
        """Setting this ends the run."""

    @abstractmethod
    def take_hold(self, state: State) -> tuple[State, Tables | None]:
        """Apply a state. Return it as applied, with its converged routes if they may differ."""

    @abstractmethod
    def try_access(
        self, state: State, switches: Sequence[str], tables: Tables
    ) -> list[AccessAttempt]:
        """Have hosts try to reach these switches' management through the fabric."""

    def probe(self) -> None:
        self.prober.probe()

    def between_slices(self) -> None:  # noqa: B027
        """Called whenever the clock stops."""

    def before_change(self) -> None:  # noqa: B027
        """Called just before the links, the configuration or the routes change."""

    @property
    def next_change_ps(self) -> int:
        times = [at for at, tables in self.unrouted if tables is not None]
        return min([*times[:1], self.coming[0].at_ps if self.coming else NEVER])

    def enter(self, state: State, tables: Tables | None) -> None:
        unplugged = sorted(state.unplugged - self.entered[-1].unplugged - state.stopped)
        self.before_change()
        self.network.enter(state)
        self.prober.follow(state)
        self.entered.append(state)
        self.unrouted.append((state.at_ps + self.paths.fabric.timing.detection_ps, tables))
        self.next_probe = self.clock.now
        if unplugged:
            self.access_attempts += self.try_access(state, unplugged, tables or self.tables)

    def attend(self) -> None:
        """Do whatever is due now. Call it before posting, so that a fault at 0 comes first."""
        now = self.clock.now
        while self.coming and self.coming[0].at_ps <= now:
            self.enter(*self.take_hold(self.coming.popleft()))
        while self.unrouted and self.unrouted[0][0] <= now:
            if (tables := self.unrouted.popleft()[1]) is not None:
                self.before_change()
                self.network.install(tables)
                self.reroutes += [now] * (tables != self.tables)
                self.tables = tables
                # At time 0 there are no queue pairs yet.
                if self.network.follow_bonds() and now:
                    self.hosts.move_to_working_members()
                self.next_probe = now
        if self.sampler:
            self.sampler.wake()
        if self.next_probe <= now:
            self.probe()
            self.probed_ps = now
            # Probes get less frequent while nothing changes, so that a long wait costs little.
            self.next_probe = now + max(_PROBE_GAP_PS, (now - self.network.state.at_ps) // 4)

    @property
    def pending(self) -> bool:
        return bool(self.hosts.workload.unfinished or self.coming or self.unrouted)

    def drops(self, actions: Sequence[Action]) -> list[Drop]:
        found = read_counters.drops(self.network, self.hosts.describe)
        return attributed(found, self.planned, actions)

    def _stop_if_lost(self, actions: Sequence[Action]) -> None:
        settled = self.clock.now - _AFTER_LOSS_PS
        if any(d.roce and not d.excused and d.first_ps <= settled for d in self.drops(actions)):
            self.stopped_because = "RoCE had been lost, which settles the verdict"

    def play(self, actions: Sequence[Action], until: int, stop_at_loss: bool) -> None:
        """Run until the transfers end and the faults are undone, then drain packets in flight."""
        clock, ledger = self.clock, self.network.ledger
        while self.pending and clock.now < until and not self.stopped_because:
            self.hosts.slow_down(self.entered[-1].slowed)
            stops = [until, self.next_probe, self.next_look]
            stops += [self.coming[0].at_ps] if self.coming else []
            stops += [self.unrouted[0][0]] if self.unrouted else []
            # Only where the clock stops on every backend, so that they all end at the same time.
            if clock.advance(min(stops), self.events_at_once):
                self.attend()
                if stop_at_loss and ledger.dropped:
                    self._stop_if_lost(actions)
            self.between_slices()
        self.end_ps = clock.now
        self.stopped_because *= self.pending
        deadline = min(until, clock.now + _DRAIN_PS * (not self.stopped_because))
        while ledger.sent > ledger.delivered + ledger.dropped and clock.now < deadline:
            clock.advance(min(deadline, clock.now + 10 * US), self.events_at_once)

    @property
    def assumed(self) -> tuple[str, ...]:
        """What this run's faults add to the fabric's assumptions."""
        silent = any(action.silent for state in self.entered for action in state.impairments)
        return (hold_timers.ASSUMPTION,) * silent

    def observed(self, actions: Sequence[Action], until: int) -> dict[str, Any]:
        """The fields of a Recording that come from the data plane."""
        network, ledger = self.network, read_counters.ledger(self.network)
        flows, work = self.hosts.results(self.paths)
        return {
            "seed": self.seed,
            "states": tuple(self.entered),
            "actions": tuple(actions),
            "end_ps": self.end_ps,
            "flows": flows,
            "work": work,
            "connections": self.hosts.connections(),
            "drops": tuple(self.drops(actions)),
            "counters": read_counters.counters(network),
            "probes": self.prober.results(
                cut_short=ledger.in_flight > 0
                and bool(self.clock.now >= until or self.stopped_because)
            ),
            "ledger": ledger,
            "buffered_bytes": read_counters.buffered_bytes(network),
            "samples": self.sampler.samples() if self.sampler else (),
            "deadlocks": tuple(self.deadlocks.found.values()),
            "knocks": tuple(self.access_attempts),
            "reroutes_ps": tuple(self.reroutes),
            "stopped_because": self.stopped_because,
        }
