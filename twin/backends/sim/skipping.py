"""Fast-forward for one run: the engine's side of it, and what may come in a job's way."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from twin.audit import audit
from twin.backends.dataplane.playback import Playback
from twin.engine.clock import NEVER
from twin.engine.fast_forward import STARTING_PS, FastForward
from twin.engine.flow import UNFINISHED
from twin.engine.fluid_nic import TICK_PS, FluidNic
from twin.engine.fluid_queue import FluidQueue
from twin.engine.port import Port
from twin.engine.rng import mix
from twin.fabric.model import Fabric
from twin.run.timeline import fabrics_of

if TYPE_CHECKING:
    from twin.backends.sim.steps.stepper import Stepper


SETTLING_PACKETS = 1_000_000
"""Until a run has played this many, it skips nothing while DCQCN is cutting rates."""
_LOSING = "class", "headroom", "pools", "memory", "ecn", "watchdog", "hosts", "cycles"


def _sound(fabric: Fabric) -> bool:
    """Whether, by the audit, a full buffer can only pause RoCE and never drop it."""
    return all(finding.severity != "error" for finding in audit(fabric, _LOSING))


class Skipping:
    def __init__(self, run: Playback, until: int) -> None:
        self._run, self._until, network = run, until, run.network
        self.sound = all(fabric.cached(_sound) for fabric in fabrics_of(run.planned))
        # Where a full buffer loses RoCE, one mark more or less can decide the verdict. Such a
        # run is exact until its last transfer and fault have come, and while there are marks.
        settling = SETTLING_PACKETS if self.sound else NEVER
        self.forward = FastForward(network.ledger, mix(run.seed & 0xFFFFFFFF), settling)
        if not self.sound:
            starts = (own.transfer.start_ps for own in run.hosts.wired)
            settled = run.planned[-1].at_ps + run.paths.fabric.timing.detection_ps
            self.forward.hold(max(settled, *starts, 0) + STARTING_PS)
        self.jobs: Sequence[Stepper] = ()
        for nic in network.adapters.values():
            FluidNic(self.forward, nic)
        self.queues: list[FluidQueue] = []
        for asic in network.asics.values():
            siblings: list[FluidQueue] = []
            self.queues += (FluidQueue(self.forward, own, siblings) for own in asic.ports.values())
        self.ports: frozenset[Port] = frozenset(gate.link for gate in self.forward.gates)
        self.look_ahead()

    def look_ahead(self) -> None:
        self.forward.expect(self._run.next_change_ps)
        if self._run.sampler and self.forward.skipped:
            # Skipped bytes are counted once a tick, so samples between ticks would show gaps.
            self._run.sampler.slow_to(2 * TICK_PS)

    def forget(self) -> None:
        """The fabric is about to change, and with it the paths."""
        self.forward.forget()
        for job in self.jobs:
            job.ports = self.ports

    def finish(self) -> int:
        """Bring the counters up to date, and return the number of packets skipped."""
        self.forward.count()
        return int(self.forward.skipped)

    def conditions(self) -> Hashable | None:
        """Equal whenever the fabric treats a step alike. None if a fault is at work in it."""
        run, state = self._run, self._run.entered[-1]
        if state.impairments or state.storms or state.floods or run.unrouted:
            return None
        return id(state.fabric), id(run.tables), state.cut, state.muted, tuple(state.slowed)

    def alone_until(self, job: Stepper) -> int:
        """When a fault, other traffic or the end of the run could next come in a job's way."""
        others = self._run.hosts.posted.messages.values()
        starts = [own.earliest for own in others if own.status == UNFINISHED]
        for other in self.jobs:
            if other is not job and other.steps_left and not job.ports.isdisjoint(other.ports):
                starts.append(other.start_ps)
        return min([self.unchanged_until, *starts])

    @property
    def unchanged_until(self) -> int:
        return min(self._until, self._run.next_change_ps)
