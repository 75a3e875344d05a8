"""Posting a job one step at a time, and reusing a step once the job has settled."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from twin.backends.dataplane.batch import Batch, Outcome
from twin.backends.dataplane.playback import Playback
from twin.backends.sim.skipping import Skipping
from twin.backends.sim.steps import tally
from twin.backends.sim.steps.history import History, Step
from twin.backends.sim.steps.settling import Observed, Settling
from twin.engine.flow import SUCCESS, Message
from twin.engine.port import Port
from twin.engine.rc import Connection
from twin.run.transfer import Repeating


class _Start(NamedTuple):
    """How things stood as a step began."""

    changes: int
    alarms: int
    strains: int
    ripples: int
    alone_until: int
    rate: float
    counters: tally.Reading


class Stepper:
    def __init__(self, run: Playback, job: Repeating, skipping: Skipping | None) -> None:
        self._run, self._skipping, self._steps = run, skipping, job.steps
        self.positions, wired = job.first, run.hosts.wired
        self.history = History(wired, *job)
        self.start_ps = wired[job.first.start].transfer.start_ps
        self.steps_left = job.steps
        self.batch: Batch | None = None
        senders = dict.fromkeys(own for n in job.first for own in wired[n][1:] if own)
        self._connections = [own for own in senders if isinstance(own, Connection)]
        self._all_roce = len(self._connections) == len(senders)
        self.ports = skipping.ports if skipping else frozenset()
        """Those that its packets leave by. Until that is known, all."""
        self._settling = Settling()
        self._began_ps = 0
        self._start: _Start | None = None

    @property
    def _changes(self) -> int:
        return len(self._run.entered) + len(self._run.reroutes)

    def _when(self, at: int, after: Iterable[Message], call: Callable[[Message], None]) -> None:
        message = Message(self._run.hosts.workload, None, 0, at)
        message.on_end = call
        for other in after:
            message.wait_for(other)
        message.release()

    def begin(self) -> None:
        """Post the next step."""
        self._began_ps = max(self.start_ps, int(self._run.clock.now))
        if skipping := self._skipping:
            forward, alone = skipping.forward, skipping.alone_until(self)
            forward.count()
            counters = tally.read(self.ports, self._connections)
            events = self._changes, forward.alarms, forward.strains, forward.ripples
            self._start = _Start(*events, alone, self._rate(), counters)
        self.batch = self._run.hosts.batch(self.positions)
        self._when(0, self.batch.messages.values(), self._end)

    def _close(self) -> Step:
        assert self.batch is not None
        number, now = self._steps - self.steps_left, int(self._run.clock.now)
        step, self.batch = Step(number, self._began_ps, now, self.batch.close()), None
        return step

    def _end(self, join: Message) -> None:
        step = self._close()
        self.steps_left = self.steps_left - 1 if join.status == SUCCESS else 0
        reused = self._reuse(step) if self.steps_left else None
        self.history.add(step, self._changes)
        if reused:
            self.history.repeat(reused[0], step.end_ps, reused[1])
        elif self.steps_left:
            self.begin()

    def _rate(self) -> float:
        controls = (own.control for own in self._connections if not own.signals)
        cut = [own.rate / own.line for own in controls if own and own.last_cut >= 0]
        return fmean(cut) if cut else 1.0

    def _own_ports(self, skipping: Skipping) -> frozenset[Port]:
        flows = [own.fluid for own in self._connections]
        if not all(flow and flow.gates for flow in flows):
            return skipping.ports
        return frozenset(gate.link for flow in flows if flow for gate in flow.gates)

    def _reuse(self, step: Step) -> tuple[Step, int] | None:
        """Let this step stand for as many of the next as it may. Return it, and how many."""
        skipping, start = self._skipping, self._start
        if not skipping or not start or not self._all_roce:
            return None
        known, self.ports = self.ports, self._own_ports(skipping)
        conditions, lasted = skipping.conditions(), step.end_ps - step.start_ps
        forward = skipping.forward
        calm = (start.changes, start.alarms) == (self._changes, forward.alarms)
        # A later step might go further than this one did, which must then cost no packet.
        calm = calm and (start.strains == forward.strains or skipping.sound)
        if not (calm and conditions and lasted and start.alone_until > step.end_ps):
            self._settling.restart()
            return None
        observed = Observed(lasted, start.rate, self._rate(), start.ripples != forward.ripples)
        if not self._settling.settled(observed, conditions) or not self.ports <= known:
            return None
        times = min(self.steps_left, (skipping.alone_until(self) - 1 - step.end_ps) // lasted)
        if times < 1:
            return None
        skipping.forward.count()
        gains = tally.gained(start.counters, tally.read(self.ports, self._connections))
        for control in filter(None, (own.control for own in self._connections)):
            control.postpone(times * lasted)
        if self._run.sampler:
            self._run.sampler.note()
        self._when(step.end_ps + times * lasted, (), lambda _: self._resume(gains, times))
        return step.again(step.number, step.start_ps, 1), times

    def _resume(self, gains: tally.Reading, times: int) -> None:
        """The reused steps have ended."""
        assert self._skipping is not None
        ledger = self._run.network.ledger
        packets = tally.add(gains, times, int(self._run.clock.now))
        ledger.sent += packets
        ledger.delivered += packets
        self._skipping.forward.skipped += packets
        if self._run.sampler:
            self._run.sampler.note()
        self.steps_left -= times
        if self.steps_left:
            self.begin()

    def outcomes(self) -> Iterator[tuple[int, Outcome, int]]:
        """Call it once, when the run is over."""
        if self.batch:
            self.history.add(self._close(), self._changes)
        return self.history.outcomes()
