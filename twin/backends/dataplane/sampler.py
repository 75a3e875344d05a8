"""Timelines: the fabric's totals, sampled while packets move. It changes nothing in a run."""

from __future__ import annotations

from dataclasses import replace

from twin.backends.dataplane.network import Network
from twin.engine.clock import NEVER
from twin.engine.external import Timer
from twin.engine.packet import KINDS
from twin.engine.switch import SwitchPort
from twin.fabric.model import Endpoint
from twin.run.recording import ROCE_KINDS, Sample
from twin.units import US

_MOST = 600


class Sampler:
    def __init__(self, network: Network) -> None:
        self._network, self._clock = network, network.clock
        self._ports = [(e, p) for e, p in network.ports.items() if isinstance(p, SwitchPort)]
        self._period = 20 * US
        self._alarm = Timer(self._tick)
        self._progress = 0
        self._samples = [self._sample()]
        self.wake()

    def wake(self) -> None:
        """Resume sampling, since a fault or a new transfer may have started traffic."""
        if (
            not self._clock.now <= self._alarm.at <= self._clock.now + self._period
            or not self._alarm.at
        ):
            self._clock.reschedule(self._alarm, self._clock.now + self._period)

    def note(self) -> None:
        """Take a sample now, at the start or the end of a stretch that is counted at its end."""
        self._progress = self._moved()
        if self._clock.now > self._samples[-1].at_ps:
            self._samples.append(self._sample())

    def slow_to(self, period: int) -> None:
        self._period = max(self._period, period)

    def _moved(self) -> int:
        ledger = self._network.ledger
        return int(ledger.sent + ledger.delivered + ledger.dropped)

    def _fullest(self) -> tuple[Endpoint | None, int, int, int]:
        found: tuple[Endpoint | None, int, int, int] = None, 0, 0, 0
        share = 0.0
        for end, port in self._ports:
            for group in port.group_parts:
                if group.priorities and (used := group.used + group.headroom):
                    room = group.shared + group.pool.size - group.pool.used
                    limit = group.reserved + min(group.threshold(), room)
                    if (own := int(used) / max(1, int(limit))) > share:
                        share, found = own, (end, used, limit, group.xoff)
        return found

    def _sample(self) -> Sample:
        network = self._network
        return Sample(
            self._clock.now,
            sum(nic.data_bytes for nic in network.adapters.values()),
            sum(p.sent for port in network.ports.values() for p in port.pfc.priorities.values()),
            sum(queue.marks for _, port in self._ports for queue in port.queues),
            sum(loss.packets for loss in network.ledger.losses if KINDS[loss.kind] in ROCE_KINDS),
            *self._fullest(),
        )

    def _tick(self) -> None:
        clock, samples, progress = self._clock, self._samples, self._moved()
        if progress != self._progress:
            sample, before = self._sample(), clock.now - self._period
            if before > samples[-1].at_ps:
                # The end of an idle gap, in which only pause frames moved.
                samples.append(replace(samples[-1], at_ps=before, pause_frames=sample.pause_frames))
            samples.append(sample)
            if len(samples) > _MOST:
                self._thin()
        self._progress = progress
        soonest = (
            clock.now
            if clock.waiting or clock.filled
            else min(clock.far_at, NEVER - 2 * self._period)
        )
        clock.schedule(self._alarm, soonest + self._period)

    def _thin(self) -> None:
        """Drop every other sample, but keep those at both ends of the longest idle gaps."""
        samples = self._samples
        steps = sorted(
            range(1, len(samples)), key=lambda n: samples[n - 1].at_ps - samples[n].at_ps
        )
        gaps = [
            n
            for n in steps[: _MOST // 10]
            if samples[n].at_ps - samples[n - 1].at_ps > 4 * self._period
        ]
        kept = {*range(0, len(samples), 2), len(samples) - 1, *gaps, *(n - 1 for n in gaps)}
        self._samples = [samples[n] for n in sorted(kept)]
        self._period *= 2

    def samples(self) -> tuple[Sample, ...]:
        last = self._sample()
        return *[sample for sample in self._samples if sample.at_ps < last.at_ps][: _MOST - 1], last
