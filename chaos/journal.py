"""The record of one test, from which its JSON report is made."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from chaos.checks.base import count
from chaos.faults.config import patch_assumptions
from chaos.snapshot import snapshot
from chaos.verdict import Result, Verdict, worst
from twin._printable import plain
from twin.fabric.finding import Finding, as_json
from twin.run.progress import Progress, Service
from twin.run.recording import Recording
from twin.units import show_bytes, show_time


@dataclass
class Journal:
    """A test's results, and totals over its runs. The recordings are too large to keep."""

    results: list[Result] = field(default_factory=list)
    evidence: dict[str, int] = field(default_factory=dict)
    assumptions: dict[str, None] = field(default_factory=dict)
    basis: dict[str, list[str]] = field(default_factory=dict)
    software: str = ""
    placement: list[Finding] = field(default_factory=list)
    """Warnings about how the jobs were placed on the hosts."""
    keep: bool = False
    """Whether to keep a snapshot of each run in `runs`, titled `heading`."""
    heading: str = ""
    runs: list[dict[str, Any]] = field(default_factory=list)

    def record(self, results: Iterable[Result]) -> None:
        """Add results, leaving out any that `Lab.warn` has added already."""
        known = set(map(id, self.results))
        self.results += (result for result in results if id(result) not in known)

    def add(self, recording: Recording) -> None:
        """Add a run's counters and assumptions to the totals."""
        if self.keep:
            self.runs.append(snapshot(recording, self.heading))
        totals = {
            "runs": 1,
            "pause_frames": recording.pause_frames,
            "ecn_marks": recording.ecn_marks,
            "roce_drops": sum(drop.packets for drop in recording.roce_lost),
            "fault_drops": sum(d.packets for d in recording.drops if d.roce and d.excused),
            "other_drops": sum(drop.packets for drop in recording.drops if not drop.roce),
            "data_packet_hops": recording.data_packet_hops,
            "packets": recording.ledger.sent,
            "skipped_packets": recording.skipped_packets,
        }
        peaks = {
            "peak_buffer_bytes": recording.peak_buffer_bytes,
            "longest_stall_ns": recording.longest_stall_ps // 1000,
        }
        self.evidence |= {k: self.evidence.get(k, 0) + v for k, v in totals.items()}
        self.evidence |= {k: max(self.evidence.get(k, 0), v) for k, v in peaks.items()}
        self.assumptions |= dict.fromkeys(recording.assumptions)
        self.assumptions |= dict.fromkeys(_idle_faults(recording))
        self.assumptions |= dict.fromkeys(patch_assumptions(recording.fabric, recording.actions))
        jobs: tuple[Progress | Service, ...] = (*recording.jobs, *recording.services)
        self.placement += (warning for job in jobs for warning in job.warnings)
        self.software = self.software or recording.software
        for kind, texts in recording.basis.items():
            self.basis[kind] = list(dict.fromkeys([*self.basis.get(kind, []), *texts]))

    @property
    def findings(self) -> list[Finding]:
        found = dict.fromkeys(finding for result in self.results for finding in result.findings)
        found |= {f: None for f in self.placement if replace(f, severity="error") not in found}
        return list(found)

    def fail_on_warnings(self) -> Result | None:
        """Add and return a failure if a check or a finding is a warning, as --strict asks."""
        warned = [result for result in self.results if result.warning]
        found = [finding for finding in self.findings if finding.severity == "warning"]
        if not warned and not found:
            return None
        names = dict.fromkeys([*(r.check for r in warned), *(finding.rule for finding in found)])
        summary = f"warnings count as failures, and these gave one: {', '.join(names)}"
        self.results.append(Result("strict", Verdict.FAIL, summary, tuple(found)))
        return self.results[-1]

    def report(self, verdict: Verdict | None = None) -> dict[str, Any]:
        """The journal as JSON. The verdict is that of its results, unless one is given."""
        distinct = dict.fromkeys(replace(result, findings=()) for result in self.results)
        checks = [
            {"name": r.check, "verdict": str(r.verdict), "summary": r.summary, "warning": r.warning}
            for r in distinct
        ]
        return {
            "verdict": str(verdict or worst(result.counts_as for result in self.results)),
            "checks": checks,
            "warnings": [check for check in checks if check["warning"]],
            "evidence": self.evidence,
            "findings": [as_json(finding) for finding in self.findings],
            "assumptions": list(self.assumptions),
            "software": self.software,
            "basis": self.basis,
        }


def _idle_faults(recording: Recording) -> Iterable[str]:
    last = max((flow.end_ps or recording.end_ps for flow in recording.roce_flows), default=None)
    for action in recording.actions:
        if last is not None and action.start_ps >= last:
            yield f"{action.fault} started after the last transfer had ended, so it affected none"


def show_warning(check: dict[str, str]) -> str:
    """An entry of a report's `warnings`, as one line."""
    return plain(f"{check['name']} ({check['verdict']}): {check['summary']}. {check['warning']}")


def _show_skipped(skipped: int, packets: int) -> str:
    # Rounded down, since some packets are always played.
    return f", {1000 * skipped // packets / 10}% of packets skipped" if skipped else ""


def show_evidence(evidence: dict[str, int]) -> str:
    """A report's `evidence`, as one line."""
    if not evidence:
        return ""
    drops = count(evidence["roce_drops"], "RoCE drop")
    drops += f" (+{evidence['fault_drops']:,} attributed to faults)" * bool(evidence["fault_drops"])
    drops += f", {count(evidence['other_drops'], 'other drop')}" * bool(evidence["other_drops"])
    return (
        f"peak buffer {show_bytes(evidence['peak_buffer_bytes'])}, "
        f"{count(evidence['pause_frames'], 'pause')}, {count(evidence['ecn_marks'], 'mark')}, "
        f"{drops}, longest stall {show_time(evidence['longest_stall_ns'] * 1000)}"
        + _show_skipped(evidence.get("skipped_packets", 0), evidence.get("packets", 0))
    )
