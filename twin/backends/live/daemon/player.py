"""Running one scenario on a live lab.

All times come from the engine's clock. The clock is paused while a fault is applied and FRR
reconverges, and FRR's new routes take effect one detection time after the fault starts or ends. A
busy machine therefore only makes a run slower. If FRR does not react at all, the run is unproven.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from twin.audit.assumptions import assumptions
from twin.backends.dataplane.playback import Playback, Tables
from twin.backends.live.daemon.counters import Publisher
from twin.backends.live.daemon.faults import Faults
from twin.backends.live.daemon.lab import LiveLab
from twin.backends.live.hosts.adapter import FramesLostError
from twin.backends.live.hosts.traffic import AgentHosts
from twin.backends.live.protocol import TIMEOUT_VARIABLE, RunOptions
from twin.backends.live.registry import RESTART
from twin.backends.live.sim_only import refuse_sim_only
from twin.backends.live.switch.fib import forwarding
from twin.errors import LabError, TwinError
from twin.fabric.access import accesses
from twin.run.action import Action
from twin.run.forecast import live_seconds
from twin.run.paths import Paths
from twin.run.recording import AccessAttempt, Probe, Recording
from twin.run.timeline import State, fabrics_of, timeline
from twin.run.transfer import Transfer, prepared
from twin.units import SECOND

_POLL_EVERY_S, _LOG_IN_EVERY_S = 0.5, 3.0
_SECONDS_A_STATE, _MARGIN, _MARGIN_WITH_GUESTS = 60, 20, 200
_MODELLED = (
    "switch buffers, PFC, ECN, scheduling and the watchdog",
    "cables, NICs and DCQCN",
    "the time that routes take to converge: the clock is paused while FRR does so",
)
_MEASURED = (
    "routes, as FRR installed them in each switch's kernel",
    "configuration, from each switch's running CONFIG_DB",
)


class _Run(Playback):
    # This is small, so that a capture's backlog stays small.
    events_at_once = 2000
    hosts: AgentHosts

    def __init__(
        self,
        lab: LiveLab,
        actions: Sequence[Action],
        seed: int,
        check: Callable[[], None],
        timelines: bool,
        timeout_s: float,
    ) -> None:
        self.lab, self.control, self.check = lab, lab.control, check
        self.timeout_s, self.began = timeout_s, time.monotonic()
        self.unexpected: set[str] = set()
        self.stale_routes: set[str] = set()
        """The switches that kept a route which a fault's start or end should have changed."""
        self.convergence_s: list[float] = []
        tables = self._converge()
        self.convergence_s.clear()
        fabric, self.version = self.control.current(), self.control.version
        super().__init__(Paths(fabric, tables=tables), timeline(fabric, actions), seed, timelines)
        # Keep using the original management addresses, as an operator would if a fault removed
        # them.
        self.accesses = {name: accesses(fabric, s) for name, s in fabric.switches.items()}
        self.faults = Faults(self.control, lab.management, self.planned[0], self.accesses)
        self.hosts = lab.hosts(self.network, fabric)
        self.publisher = Publisher(self.network, lab.runtime.nodes, lab.telemetry)
        self.pool = ThreadPoolExecutor(16)
        self.logins: list[tuple[str, int, Future[float | None]]] = []
        self.login_due = self.next_poll = 0.0

    def _converge(self) -> Tables:
        self.converged = converged = self.control.converge(self.check)
        self.unexpected.update(converged.unexpected)
        self.convergence_s.append(converged.seconds)
        return converged.tables

    def _as_running(self, state: State) -> State:
        """The state with the switches' configuration as read back from them."""
        switches, self.version = self.control.current().switches, self.control.version
        for known in (state.fabric, self.entered[-1].fabric):
            if known.hosts is state.fabric.hosts and known.switches == switches:
                return replace(state, fabric=known)
        return replace(state, fabric=replace(state.fabric, switches=switches))

    def take_hold(self, state: State) -> tuple[State, Tables | None]:
        before = self.entered[-1]
        real = state.cut, state.unplugged, state.fabric.switches
        if real == (before.cut, before.unplugged, before.fabric.switches):
            return state, None
        self.await_logins()
        self.faults.move_to(state)
        self.login_due = 0.0
        earlier, tables = self.converged, self._converge()
        was, now = forwarding(earlier.tables), forwarding(tables)
        newly_wrong = self.converged.differing - earlier.differing
        self.stale_routes.update(key[0] for key in newly_wrong if was.get(key) == now.get(key))
        return self._as_running(state), tables

    def try_access(
        self, state: State, switches: Sequence[str], tables: Tables
    ) -> list[AccessAttempt]:
        return self.lab.management.try_access(state.fabric, switches)

    def in_band(self, name: str) -> bool:
        return any(access.nic for access in self.accesses[name])

    def probe(self) -> None:
        # A real login bypasses the engine's queues, so in-band access needs the modelled probe too.
        if any(map(self.in_band, self.accesses)):
            super().probe()
        idle = all(login.done() for _, _, login in self.logins[-len(self.accesses) :])
        if idle and time.monotonic() >= self.login_due:
            self.login_due = time.monotonic() + _LOG_IN_EVERY_S
            for name, switch in self.paths.fabric.switches.items():
                login = self.pool.submit(self.lab.management.probe, switch, self.accesses[name])
                self.logins.append((name, self.clock.now, login))

    def await_logins(self) -> None:
        for _, _, login in self.logins:
            login.result()

    def probes(self, modelled: Sequence[Probe]) -> tuple[Probe, ...]:
        found = {(p.at_ps, p.switch): p for p in modelled if p.in_band}
        for name, at, login in self.logins:
            seconds, model = login.result(), found.get((at, name))
            if model is None or model.latency_ps is not None:
                latency = None if seconds is None else round(seconds * SECOND)
                found[at, name] = Probe(name, at, self.in_band(name), latency)
        return tuple(found[key] for key in sorted(found))

    def routes_not_restored(self) -> list[str]:
        """A lab error, if every fault has been undone but the routes differ from the first ones."""
        first, last = self.entered[0], self.entered[-1]
        undone = not (last.cut or self.unrouted) and last.fabric.switches == first.fabric.switches
        changed = forwarding(self.tables).items() ^ forwarding(self.paths.tables).items()
        names = ", ".join(sorted({name for (name, _), _ in changed}))
        return [f"the routes of {names} were not restored after the faults were undone"] * bool(
            undone and names
        )

    def _out_of_time(self) -> bool:
        return time.monotonic() - self.began > self.timeout_s

    def between_slices(self) -> None:
        while self.lab.captures.hold_for_readers() and not self._out_of_time():
            self.check()
            time.sleep(0.005)
        if self._out_of_time() and not self.stopped_because:
            self.stopped_because = (
                f"it reached the lab's limit of {self.timeout_s:g} s of wall time. Send less, "
                f"or set {TIMEOUT_VARIABLE} to a longer time, such as 1800s"
            )
        if time.monotonic() < self.next_poll:
            return
        self.check()
        self.lab.captures.tap(self.network, self.hosts.frame_of)
        self.publisher.publish()
        # Apply any change that a user has made on a switch since the last poll.
        self.control.refresh()
        if self.control.version != self.version:
            tables = self._converge()
            self.enter(self._as_running(replace(self.entered[-1], at_ps=self.clock.now)), tables)
        elif not self.unrouted and forwarding(self.control.tables()) != forwarding(self.tables):
            self.unrouted.append((self.clock.now, self._converge()))
        self.next_poll = time.monotonic() + _POLL_EVERY_S


def _usual_timeout_s(
    lab: LiveLab, transfers: Sequence[Transfer], states: Sequence[State], until: int
) -> int:
    """Far more wall time than the run needs if little is resent, even on a busy machine."""
    margin = _MARGIN_WITH_GUESTS if lab.guests else _MARGIN
    sending = margin * live_seconds(states[0].fabric, transfers, until)
    return round(_SECONDS_A_STATE * len(states) + sending)


def play(
    lab: LiveLab,
    transfers: Sequence[Transfer],
    actions: Sequence[Action],
    options: RunOptions,
    check: Callable[[], None],
) -> Recording:
    """Run a scenario, and always undo its faults. `check` is polled, and raises to cancel."""
    fabric, seed, until = lab.control.current(), options.seed, options.until
    transfers, states = prepared(fabric, transfers, seed), timeline(fabric, actions)
    for each in fabrics_of(states):
        refuse_sim_only(each, lab.guests.hosts if lab.guests else ())
    timeout_s = options.timeout_s or _usual_timeout_s(lab, transfers, states, until)
    run, doubts = _Run(lab, actions, seed, check, options.timelines, timeout_s), []
    try:
        with lab.captures.during(run.network):
            lab.captures.tap(run.network, run.hosts.frame_of)
            run.attend()
            run.hosts.post(transfers, states)
            run.play(actions, until, options.stop_at_loss)
            run.hosts.finish()
        doubts += run.routes_not_restored()
        doubts += (
            f"{name}'s routes did not change when a fault started or ended"
            for name in sorted(run.stale_routes)
        )
    except FramesLostError as error:
        doubts.append(f"the lab itself lost frames: {error}")
    finally:
        run.pool.shutdown()
        try:
            run.faults.undo()
        except TwinError as error:
            cause = str(error).removesuffix(f" {RESTART}")
            lab.broken = f"a fault could not be undone, so the lab is unusable: {cause} {RESTART}"
            raise LabError(lab.broken) from None
        run.hosts.close()
    # If a switch's software crashed, the results are worse than the fabric deserves.
    lab.control.check_alive()
    run.publisher.publish(over=True)
    observed = run.observed(actions, until)
    observed["probes"] = probes = run.probes(observed["probes"])
    in_band, out_of_band = (
        any(probe.in_band is kind for probe in probes) for kind in (True, False)
    )
    notes = [
        f"{name}'s routes differ from those computed from its configuration"
        for name in sorted(run.unexpected)
    ]
    notes += lab.control.refusals()
    notes += [
        f"{name} was changed on its console, because a fault had cut off SSH"
        for name in sorted(run.faults.by_console)
    ]
    notes += [
        f"{name}'s CONFIG_DB was edited by hand, and differs from its file"
        for name, switch in run.paths.fabric.switches.items()
        if switch is not lab.started.switches[name]
    ]
    notes += [
        f"{name}'s NIC was set by hand, and differs from twin.yml"
        for name, host in fabric.hosts.items()
        if host != lab.started.hosts[name]
    ]
    polls = all(node.has_snmp for node in lab.runtime.nodes.values())
    logins = f"SSH logins{' and SNMP polls' * polls}, in wall time"
    return Recording(
        backend=lab.backend,
        software=lab.runtime.description,
        basis={
            "modelled": _MODELLED
            + ("in-band probes between the real logins",) * in_band
            + ("whether SNMP would answer a host, from the ACLs",) * (not polls),
            "measured": (*_MEASURED, *run.hosts.measured(), logins, *notes),
            "true by topology": ("the OOBM network shares nothing with the fabric",) * out_of_band,
        },
        assumptions=(*assumptions(run.paths.fabric), *run.assumed),
        doubts=(*doubts, *run.prober.lab_errors),
        nic_counters=run.hosts.counted,
        convergence_wall_s=tuple(run.convergence_s),
        **observed,
    )
