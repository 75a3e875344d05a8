"""Searching ECN thresholds and alpha for one scenario, and the margin that is then left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import twin
from chaos.fix.files.edit import Edit
from chaos.fix.remedies.case import Case, changes_of
from chaos.lab import Lab
from chaos.scenario import Scenario
from chaos.sweep import sweep
from chaos.traffic import Traffic
from chaos.verdict import Verdict
from chaos.workers import Workers
from twin.audit import audit
from twin.audit.patches import setting
from twin.audit.roce_path import PortQos, by_switch
from twin.fabric.model import Fabric
from twin.fabric.source import JsonPatch
from twin.run.recording import Recording

Entry = dict[str, Any]
WEAK_POINT = (
    "DCQCN's queue depths are the model's weak point, so tuned ECN thresholds are where to start "
    "on hardware, and no more than that"
)
_STEPS = (-2, -1, 1, 2)
_ALPHAS = range(-8, 8)
# Gains below these shares are noise.
_GOODPUT, _PAUSES = 0.01, 0.2


class _Shift(NamedTuple):
    """Powers of two. Each switch's own values are scaled, since they suit its chip."""

    ecn: int = 0
    alpha: int = 0


class _Score(NamedTuple):
    passed: bool
    goodput_gbps: float
    pause_frames: int

    def beats(self, other: _Score) -> bool:
        gain = self.goodput_gbps / max(other.goodput_gbps, 1e-9) - 1
        calmer = self.pause_frames < (1 - _PAUSES) * other.pause_frames
        return self.passed and (
            not other.passed or gain > _GOODPUT or (gain > -_GOODPUT and calmer)
        )


def _patch(own: Sequence[PortQos], shift: _Shift) -> JsonPatch:
    switch, patch = own[0].switch, list[Any]()
    for wred in dict.fromkeys(at.port.queue(at.queue).wred for at in own):
        if wred and wred.marks and shift.ecn:
            low, high = (
                max(1, int(n * 2.0**shift.ecn) // 1024) * 1024
                for n in (wred.min_bytes, wred.max_bytes)
            )
            patch += setting(switch, wred.source, green_min_threshold=low, green_max_threshold=high)
    for profile in dict.fromkeys(at.profile for at in own):
        if profile.dynamic_th is not None and profile.dynamic_th + shift.alpha in _ALPHAS:
            patch += setting(switch, profile.source, dynamic_th=profile.dynamic_th + shift.alpha)
    return patch


def _problems(fabric: Fabric, *severities: str) -> set[tuple[str, ...]]:
    return {(f.rule, f.device, f.table) for f in audit(fabric) if f.severity in severities}


def _headrooms(fabric: Fabric, recording: Recording) -> Iterator[tuple[int, int, str]]:
    """What was never used of each headroom, its size and its place. Peaks are taken to coincide."""
    shared = Counter[tuple[str, int]]()
    for own in recording.counters.groups:
        if own.xoffs and (switch := fabric.switches.get(own.end.node)):
            yield own.headroom - own.peak_headroom, own.headroom, str(own.end)
            pool = switch.buffers.pools[switch.buffers.group(own.end.port, own.group).pool]
            shared[switch.name, pool.slice_headroom_bytes] += own.peak_headroom
    for (name, size), used in shared.items():
        if size:
            yield max(0, size - used), size, f"{name}'s shared pool"


class Tuning:
    def __init__(self, case: Case, scenario: Scenario) -> None:
        self._case, self._scenario = case, scenario
        self._searched = [scenario.seed + 1001, scenario.seed + 1002]
        self._judged = [scenario.seed, scenario.seed + 1]
        self._shift, self._why = _Shift(), "no other settings did better"
        self._before = self._after = self._score(case.fabric, self._judged)

    def _patches(self, shift: _Shift) -> dict[str, JsonPatch]:
        patches = ((name, _patch(own, shift)) for name, own in by_switch(self._case.fabric).items())
        return {name: patch for name, patch in patches if patch}

    def _shifted(self, shift: _Shift) -> Fabric:
        fabric = self._case.fabric
        for name, patch in self._patches(shift).items():
            fabric = fabric.patched(name, patch)
        return fabric

    def _score(self, fabric: Fabric, seeds: Sequence[int]) -> _Score:
        scenarios = (replace(self._scenario, seed=seed) for seed in seeds)
        points = [point for own in scenarios for point in sweep(fabric, own, {}, Workers(1))]
        reports = [point.journal.report() for point in points]
        return _Score(
            all(report["verdict"] == Verdict.PASS for report in reports),
            round(sum(point.goodput_mbps for point in points) / 1000 / len(points), 2),
            sum(report["evidence"].get("pause_frames", 0) for report in reports) // len(points),
        )

    def search(self) -> Iterator[Edit]:
        """The thresholds and then alpha. Settings that bring a new finding are not played."""
        base, best = self._case.fabric, _Shift()
        known, score = _problems(base, "error", "warning"), self._score(base, self._searched)
        for knob in _Shift._fields:
            for shift in [best._replace(**{knob: step}) for step in sorted(_STEPS, key=abs)]:
                fabric = self._shifted(shift)
                differs = self._patches(shift) != self._patches(best)
                sound = differs and _problems(fabric, "error", "warning") <= known
                if sound and (own := self._score(fabric, self._searched)).beats(score):
                    best, score = shift, own
        if best == _Shift():
            return
        self._shift, self._after = best, self._score(self._shifted(best), self._judged)
        if not self._after.beats(self._before):
            self.reject("the best settings did no better on the seeds that judge them")
        for name, patch in self._patches(self._shift).items():
            yield from self._case.edits(name, changes_of(patch))

    def reject(self, why: str) -> None:
        self._shift, self._after, self._why = _Shift(), self._before, why

    def _without_dcqcn(self, fabric: Fabric) -> Recording:
        """Only pauses then hold the traffic back, which is the hardest case for the buffer."""
        own = self._scenario
        items = [replace(i, dcqcn=False) if isinstance(i, Traffic) else i for i in own.items]
        return Lab(twin.open(fabric), seed=own.seed).run(items, until=own.until).recording

    def _first_loss(self, known: set[tuple[str, ...]]) -> int | None:
        """How many times larger alpha must be for RoCE to be lost, or the audit to fail."""
        for step in range(1, len(_ALPHAS)):
            shift = self._shift._replace(alpha=self._shift.alpha + step)
            if self._patches(shift) == self._patches(shift._replace(alpha=0)) and shift.alpha:
                break
            fabric = self._shifted(shift)
            if _problems(fabric, "error") - known or self._without_dcqcn(fabric).roce_lost:
                return 1 << step
        return None

    def _margin(self) -> Entry:
        fabric = self._shifted(self._shift)
        recording = self._without_dcqcn(fabric)
        found: Entry = {"lost_packets": sum(drop.packets for drop in recording.roce_lost)}
        if tight := min(_headrooms(fabric, recording), default=None):
            found |= dict(zip(("spare_bytes", "xoff", "where"), tight, strict=True))
        return found | {"alpha_times": self._first_loss(_problems(fabric, "error"))}

    def report(self) -> Entry:
        kept = self._shift != _Shift()
        return {
            "kept": kept,
            "why": "" if kept else self._why,
            "ecn_times": 2.0**self._shift.ecn,
            "alpha_times": 2.0**self._shift.alpha,
            "search_seeds": self._searched,
            "judging_seeds": self._judged,
            "before": self._before._asdict(),
            "after": self._after._asdict(),
            "margin": self._margin(),
        }


def described(tuning: Entry) -> Iterator[str]:
    """A tuning's report, as sentences."""
    if not tuning["kept"]:
        yield f"Nothing was changed: {tuning['why']}."
    else:
        ecn, alpha = tuning["ecn_times"], tuning["alpha_times"]
        yield f"The ECN thresholds were multiplied by {ecn:g}, and alpha by {alpha:g}."
    if "margin" not in tuning:
        return
    seeds = (" and ".join(map(str, tuning[key])) for key in ("search_seeds", "judging_seeds"))
    before, after = (
        f"{own['goodput_gbps']:g} Gb/s with {own['pause_frames']:,} pauses"
        + " and did not pass" * (not own["passed"])
        for own in (tuning["before"], tuning["after"])
    )
    change = f", and now gets {after}" * tuning["kept"]
    yield (
        "The search used seeds {}. On seeds {}, the traffic got ".format(*seeds)
        + f"{before}{change}."
    )
    margin = tuning["margin"]
    if margin["lost_packets"]:
        yield f"There is no margin: without DCQCN, it loses {margin['lost_packets']:,} packets."
    elif "where" in margin:
        yield (
            f"The margin to the first loss, without DCQCN, is {margin['spare_bytes']:,} of the "
            f"{margin['xoff']:,} bytes of headroom at {margin['where']}."
        )
    else:
        yield "The margin of headroom is not known, because the traffic draws no pause."
    if times := margin["alpha_times"]:
        yield f"At {times} times this alpha, RoCE is lost in this traffic or on a full switch."
    yield f"{WEAK_POINT}."
