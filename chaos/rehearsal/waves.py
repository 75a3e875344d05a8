"""Rehearsing the waves in turn, up to the first no-go."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from chaos.journal import Journal
from chaos.lab import Item, Lab
from chaos.rehearsal import bounds, drain, gates, pairs
from chaos.rehearsal.hazards import hazards
from chaos.rehearsal.plan import GATES, Rollout
from chaos.rehearsal.shortcuts.busy_stage import BusyStage, with_routes_of
from chaos.rehearsal.shortcuts.conditions import nothing_queues
from chaos.rehearsal.stage import LiveStage, Stage
from chaos.rehearsal.steps import Step
from chaos.verdict import Result, Verdict
from chaos.workers import Kept, Workers
from twin.audit.assumptions import assumptions
from twin.fabric.finding import Finding
from twin.fabric.model import Fabric
from twin.fabric.parts.chip import Bound
from twin.run.recording import Recording

Entry = dict[str, Any]


def _state(
    rollout: Rollout,
    bounded: Mapping[str, Bound] | None,
    routed: Fabric | None,
    done: frozenset[str],
) -> Fabric:
    fabric = rollout.state(done, bounded)
    return with_routes_of(fabric, routed) if routed else fabric


class _Rehearsal:
    """One wave, on a stage that stands where the earlier waves left it."""

    def __init__(
        self, rollout: Rollout, index: int, stage: Stage, journal: Journal, bound: Bound | None
    ) -> None:
        self.rollout, self.wave, self.stage = rollout, rollout.waves[index], stage
        self.earlier, self.done = rollout.done_before(index), rollout.done_before(index + 1)
        bounded = dict.fromkeys(rollout.on_defaults(index), bound) if bound else None
        routed = stage.routed if isinstance(stage, BusyStage) else None
        self.state = cache(partial(_state, rollout, bounded, routed))
        self.before, self.after = self.state(self.earlier), self.state(self.done)
        self.lab = Lab(stage, seed=rollout.seed)
        self.lab.begin(f"wave {index + 1}")
        self.journal = self.lab.journal = journal
        self.new = set(rollout.new_nics(self.done))
        self.notes: list[str] = []
        self._drains: dict[str, Result] = {}
        changed = [name for name in self.wave.nodes if name in rollout.changed]
        hosts = tuple(name for name in changed if name in self.before.hosts)
        self.groups = [(name,) for name in changed if name in self.before.switches] + [
            hosts
        ] * bool(hosts)

    @property
    def go(self) -> bool:
        return all(result.counts_as is not Verdict.FAIL for result in self.journal.results)

    def _walk(self, *, forward: bool, judged: bool) -> None:
        """Change the devices one by one, or change them back."""
        done = self.earlier if forward else self.done
        for nodes in self.groups if forward else self.groups[::-1]:
            before = self.state(done)
            done ^= frozenset(nodes)
            step = Step(
                self.rollout,
                self.wave,
                nodes,
                before,
                self.state(done),
                "change" if forward else "roll back",
            )
            if judged and self.wave.drain and nodes[0] in before.switches:
                self.journal.results.append(self._drain(before, nodes[0]))
            self.journal.results += step.rehearse(self.lab) if judged and self.go else []
            if not self.go:
                return
            for name in self.stage.move_to(step.after, back=not forward):
                message = (
                    f"After the step to {step.verb} it, its configuration is not the one intended."
                )
                cause = Finding(
                    "not-restored", "error", name, "", "", message, "Compare it with the pack."
                )
                self.journal.results.append(
                    Result("configuration", Verdict.FAIL, message, (cause,))
                )

    def _drain(self, fabric: Fabric, name: str) -> Result:
        """It depends on the routes alone, so where they stay it is the same on the way back."""
        if not (self.rollout.routed and name in self._drains):
            moved = set(self.rollout.hosts_under([name]))
            self._drains[name] = drain.judge(self.rollout.routed or fabric, name, moved)
        return self._drains[name]

    def _refused(self) -> Iterator[Result]:
        for name in (nodes[0] for nodes in self.groups if nodes[0] in self.before.switches):
            if obstacle := self.rollout.change(name).obstacle:
                where, _, problem = obstacle.partition(": ")
                table, _, key = where.partition("|")
                message = f"SONiC takes the target neither by patch nor by reload: {problem}."
                fix = "Correct it in the target."
                cause = Finding("change-refused", "error", name, table, key, message, fix)
                yield Result("method", Verdict.FAIL, f"{name} would refuse {where}", (cause,))

    @cached_property
    def _probes(self) -> list[Item]:
        sides = self.rollout.current, self.rollout.target
        apart = isinstance(self.stage, BusyStage) and all(f.cached(nothing_queues) for f in sides)
        near = set(self.wave.nodes) if apart else None
        if self.rollout.routed:
            return pairs.probe_traffic(self.rollout.routed, self.new, near)
        return pairs.probe_traffic(self.before, self.new, near, self.after)

    def _measure(self, heading: str) -> Recording:
        self.journal.heading = heading
        return self.lab.run(self.wave.traffic or self._probes).recording

    def play(self, *, explain: bool) -> None:
        """With `explain`, the change is still tried after an audit error, to show what it does."""
        wanted, results, share = self.wave.gates, self.journal.results, self.wave.criteria.share
        self.stage.move_to(self.before)
        if "audit" in wanted:
            result, self.notes = gates.audit_wave(
                self.rollout, self.wave, self.before, self.after, self.done
            )
            results.append(result)
        if not (self.go or explain):
            return
        usual = self._measure("before the wave")
        failed, results[:] = (
            [r for r in results if r.counts_as is Verdict.FAIL],
            [r for r in results if r.counts_as is not Verdict.FAIL],
        )
        failed += self._refused()
        self._walk(forward=True, judged="change" in wanted)
        if self.go and "pairs" in wanted:
            results += pairs.compare(usual, self._measure("after the wave"), self.new, share)
        if self.go and "suites" in wanted:
            gates.run_suites(self.rollout, self.wave, self.lab, self.done)
        results[:0] = failed
        if self.go and "rollback" in wanted:
            self._walk(forward=False, judged=True)
            if self.go:
                again = pairs.compare(usual, self._measure("after the rollback"), self.new, share)
                results += [replace(result, check=f"rollback: {result.check}") for result in again]

    def _affected(self) -> list[str]:
        """The hosts at or under the devices at fault. For a spine, all that must be lossless."""
        failed = [result for result in self.journal.results if result.counts_as is Verdict.FAIL]
        devices = {f.device for result in failed for f in result.findings if f.severity == "error"}
        hosts = set(self.rollout.hosts_under(devices))
        if any(not self.rollout.hosts_under([device]) for device in devices):
            exposed = gates.protected(self.rollout, self.done) or self.before.nics
            hosts |= {self.before.nics[name].host for name in exposed}
        return [name for name in self.before.hosts if name in hosts]

    def entry(self) -> Entry:
        if skipped := [gate for gate in GATES if gate not in self.wave.gates]:
            self.journal.assumptions[
                f"the wave {self.wave.name} leaves out the gates {', '.join(skipped)}"
            ] = None
        steps = [
            {"device": name, "method": self._method(name)}
            for nodes in self.groups
            for name in nodes
        ]
        report = self.journal.report()
        if report["verdict"] == Verdict.NOT_APPLICABLE:
            report["verdict"] = str(Verdict.UNPROVEN)
        return {
            "name": self.wave.name,
            **report,
            "nodes": list(self.wave.nodes),
            "drain": self.wave.drain,
            "steps": steps,
            "hosts_affected": self._affected(),
            "notes": [*self.notes, *hazards(self.rollout, self.wave)],
            "runs": self.journal.runs,
        }

    def _method(self, name: str) -> str:
        if name in self.before.hosts:
            return "mlnx_qos"
        method = self.rollout.change(name).method
        return "restart" if method != "reload" and self.rollout.changes_frr(name) else method


def _one(rollout: Rollout, index: int, stage: Stage, sim: Stage) -> _Rehearsal:
    """A live lab has one size of buffer, so the bounds are tried in `sim` beside it."""
    journal, unknown = Journal(keep=stage.timelines), rollout.on_defaults(index)
    plain: list[Result] = []
    found: dict[Bound, list[Result]] = {}
    for bound in [None] * (stage is not sim or not unknown) + [*bounds.BOUNDS] * bool(unknown):
        journal.results, shown = found.setdefault(bound, []) if bound else plain, len(journal.runs)
        rehearsal = _Rehearsal(rollout, index, sim if bound else stage, journal, bound)
        rehearsal.play(explain=bound != "largest")
        for run in journal.runs[shown:] if bound else ():
            run["title"] += f", with the {bound} default buffers"
    if unknown:
        journal.results = [*plain, *bounds.agreed(unknown, found)]
        journal.assumptions[bounds.ASSUMED] = None
    return rehearsal


def _in_sim(rollout: Rollout, timelines: bool, index: int) -> Entry:
    start = rollout.state(rollout.done_before(index))
    if rollout.routed and not timelines:
        busy = BusyStage(start, rollout.routed, rollout.mode)
        short = _one(rollout, index, busy, busy)
        # Causes are sought in the whole fabric, and decide whether a failure is only a warning.
        if not {Verdict.FAIL, Verdict.UNPROVEN} & {r.verdict for r in short.journal.results}:
            short.journal.assumptions |= dict.fromkeys(rollout.target.cached(assumptions))
            return short.entry()
    stage = Stage(start, timelines=timelines, mode=rollout.mode)
    return _one(rollout, index, stage, stage).entry()


def _live(rollout: Rollout, stage: Stage, index: int) -> Entry:
    sim = Stage(
        rollout.state(rollout.done_before(index)), timelines=stage.timelines, mode=rollout.mode
    )
    return _one(rollout, index, stage, sim).entry()


def _until_no_go(entries: Iterator[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry
        if entry["verdict"] == Verdict.FAIL:
            return


def rehearse(
    rollout: Rollout, workers: Workers, *, backend: str = "sim", timelines: bool = False
) -> Generator[Entry, None, None]:
    """Each wave's result, as it comes. In `sim` the waves are independent, and run side by side."""
    indexes: Sequence[int] = range(len(rollout.waves))
    if backend == "sim":
        yield from _until_no_go(workers.map(Kept(partial(_in_sim, rollout, timelines)), indexes))
        return
    with closing(LiveStage(rollout.current, backend, timelines=timelines)) as stage:
        yield from _until_no_go(_live(rollout, stage, index) for index in indexes)
