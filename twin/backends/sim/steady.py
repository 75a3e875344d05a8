"""Jumping over the middle of collectives, once every connection repeats itself window by window.

This needs a fabric in which nothing else is sent and no queue comes near a mark. The clock moves
on with all traffic as it is, and each ring or tree is left with that many fewer slices to send.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean

from twin.backends.dataplane.playback import Playback
from twin.backends.sim.skipping import Skipping
from twin.engine.flow import Message
from twin.engine.pipe import Pipe
from twin.engine.posted_pipe import PostedPipe
from twin.engine.rc import Connection
from twin.units import MS, US

_FIRST_WAIT_PS, _FEWEST_WINDOWS, _FEWEST_SLICES = 50 * US, 2, 8
# How far a slice's time may differ: between connections, and in their mean from count to count.
_EXACT = 0.002, 0.001
# Where latency sets the pace, channels drift apart for a long time, and slowly gain by it.
_ROUGH, _ROUGH_AFTER_SLICES = (0.1, 0.01), 320
# Time for a probe to return, and for packets to take over before a fault.
_AFTER_PROBE_PS, _BEFORE_CHANGE_PS = 50 * US, MS


def _channels(pipes: Iterable[PostedPipe]) -> Iterator[list[PostedPipe]]:
    """The sets of pipes that feed one another."""
    seen: set[Pipe] = set()
    for first in pipes:
        found: list[Pipe] = [first] * (first not in seen)
        seen.add(first)
        for pipe in found:
            for other in (*(f.source for f in pipe.inputs), *(f.target for f in pipe.outputs)):
                found += [other] * (other not in seen)
                seen.add(other)
        if found:
            yield [pipe for pipe in found if isinstance(pipe, PostedPipe)]


def _at_full_rate(pipe: PostedPipe) -> bool:
    senders = pipe.back, *(total.sender for total in pipe.totals)
    return all(
        isinstance(own, Connection) and own.fluid and own.fluid.gates and own.mbps == own.limit_mbps
        for own in senders
    )


class Steady:
    def __init__(self, run: Playback, skipping: Skipping) -> None:
        self._run, self._skipping, self._workload = run, skipping, run.hosts.workload
        self._events: tuple[int, ...] = ()
        self._wait, self._windows = _FIRST_WAIT_PS, _FEWEST_WINDOWS
        self._laps: dict[PostedPipe, tuple[int, int]] = {}
        """How many windows each had completed at the last count, and when."""
        self._paces: dict[PostedPipe, float] = {}
        """Each one's time for a slice, between the last two counts."""
        self._counted_ps = 0
        self._standing: list[float] = []
        """Each port's standing queue at the last count, where 1 is deep enough for a mark."""

    def look(self) -> int:
        """Jump if the time has come. Return when to look again."""
        forward, workload = self._skipping.forward, self._workload
        events = workload.changes, forward.alarms, forward.ripples, len(self._run.entered)
        before, self._events = self._events, events
        usable = workload.pipes and not workload.writing and self._skipping.conditions()
        if events != before or not usable or forward.held():
            self._laps, self._paces, self._windows = {}, {}, _FEWEST_WINDOWS
            # Look less often while there is nothing to find, but soon after a collective starts.
            started = usable and events[:1] != before[:1]
            self._wait = _FIRST_WAIT_PS if started else min(2 * self._wait, MS)
        else:
            self._count()
        return int(self._run.clock.now) + self._wait

    def _count(self) -> None:
        laps = {
            p: (int(p.written // p.pacing.window), int(p.lapped_at)) for p in self._workload.pipes
        }
        before = self._laps
        if min(own[0] - before.get(pipe, (0, 0))[0] for pipe, own in laps.items()) < (
            self._windows if before else 1
        ):
            self._wait = min(self._wait + self._wait // 4, MS)
            return
        self._laps, earlier = laps, self._paces
        self._paces = {
            pipe: (laps[pipe][1] - at) / (laps[pipe][0] - count) / int(pipe.pacing.window)
            for pipe, (count, at) in before.items()
        }
        calm_ps = self._calm_ps()
        if earlier and not self._jump(earlier, calm_ps):
            most = min(int(p.parts // p.pacing.window) for p in laps) // 48
            self._windows = max(self._windows, min(self._windows + self._windows // 2, most))

    def _calm_ps(self) -> float:
        """How long until a queue that is creeping up would draw a mark."""
        now, since, before = int(self._run.clock.now), self._counted_ps, self._standing
        self._counted_ps = now
        self._standing = [queue.standing(since) for queue in self._skipping.queues]
        rising = ((a, b) for a, b in zip(before, self._standing, strict=False) if b > a)
        return min(((now - since) * (1 - b) / (b - a) for a, b in rising), default=math.inf)

    def _pace(self, channel: list[PostedPipe], earlier: Mapping[PostedPipe, float]) -> float | None:
        """A slice's time, if all the channel's connections keep to it."""
        if not all(pipe in self._paces and _at_full_rate(pipe) for pipe in channel):
            return None
        pace, before = (fmean(own[pipe] for pipe in channel) for own in (self._paces, earlier))
        late = channel[0].written >= _ROUGH_AFTER_SLICES
        each, mean = _ROUGH if late else _EXACT
        alike = all(abs(self._paces[pipe] - pace) <= each * pace for pipe in channel)
        return pace if alike and abs(pace - before) <= mean * pace else None

    def _jump(self, earlier: Mapping[PostedPipe, float], calm_ps: float) -> bool:
        run, skipping, paced = self._run, self._skipping, []
        for channel in _channels(self._workload.pipes):
            if not (pace := self._pace(channel, earlier)):
                return False
            paced.append((channel, pace))
        now, pending = int(run.clock.now), run.clock.pending()
        # Compute, and transfers that start later, keep their times.
        ends = [int(event.at) - 1 for event in pending if isinstance(event, Message)]
        time = min([skipping.unchanged_until - _BEFORE_CHANGE_PS, *ends]) - now
        for channel, pace in paced:
            time = min(time, int(int(min(pipe.spare_slices() for pipe in channel)) * pace))
        slowest = max(pace for _, pace in paced)
        time = int(time // slowest * slowest)
        if not _FEWEST_SLICES * slowest <= time <= calm_ps or now < run.probed_ps + _AFTER_PROBE_PS:
            return False
        if run.sampler:
            run.sampler.note()
        kept = Message, type(skipping.forward)
        skipping.forward.jump(time, [event for event in pending if not isinstance(event, kept)])
        for channel, pace in paced:
            for pipe in channel:
                pipe.skip(round(time / pace), time)
        if run.sampler:
            run.sampler.note()
        self._events = ()
        return True
