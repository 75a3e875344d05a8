"""Running the examples that Hypothesis generates. An example is some traffic and some faults."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings, target
from hypothesis import strategies as st

import twin
from chaos import checks, strategies
from chaos.checks.base import missing_evidence
from chaos.faults import Fault
from chaos.journal import Journal
from chaos.lab import Lab, Run
from chaos.strategies._workloads import HOPS
from chaos.suites.stock import standard_checks
from chaos.traffic import Traffic
from chaos.verdict import Result, Verdict
from twin.fabric.model import Fabric

Example = tuple[Traffic | Fault, ...]
CHECKS = (checks.NoDeadlock(), *standard_checks())


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits on what an example may contain. The fields are the options of `chaos.strategies`."""

    max_faults: int = 3
    kinds: tuple[str, ...] | None = None
    disconnect: bool = False
    hops: int = HOPS

    def examples(self, fabric: Fabric) -> st.SearchStrategy[Example]:
        def schedules(traffic: list[Traffic]) -> st.SearchStrategy[Example]:
            return strategies.schedules(
                fabric,
                traffic,
                max_faults=self.max_faults,
                kinds=self.kinds,
                disconnect=self.disconnect,
            ).map(lambda faults: (*traffic, *faults))

        schedules([])  # This raises for a bad option now, before any worker starts.
        return strategies.workloads(fabric, hops=self.hops).flatmap(schedules)


@dataclass(frozen=True)
class Trial:
    """What a search needs to remember of one run."""

    failure: tuple[str, str] | None
    """The first check that failed, and the rule of its first cause."""
    unproven: Result | None
    """A result that is unproven only because of an assumed value or an unmodelled feature."""
    warnings: tuple[Result, ...]
    """The failures that twin.yml waives."""
    filled: bool
    """Whether RoCE filled a buffer up to its XOFF threshold."""
    headroom: float
    """The largest share of a headroom, or of a shared headroom pool, that was used."""
    paused_ps: int
    """The total time for which the most paused port was paused."""
    journal: Journal


class Trials:
    """Runs examples on one fabric with one seed, and remembers each so that it runs only once."""

    def __init__(self, fabric: Fabric, seed: int, mode: str = "auto") -> None:
        self.fabric, self.seed = fabric, seed
        self.known: dict[Example, Trial] = {}
        self._lab = Lab(twin.open(fabric, mode=mode), seed=seed)

    def play(self, example: Example) -> tuple[Run, list[Result]]:
        self._lab.journal = Journal()
        run = self._lab.run(example)
        return run, run.judge(*CHECKS)

    def __call__(self, example: Example) -> Trial:
        if example not in self.known:
            self.known[example] = self._summary(*self.play(example))
        return self.known[example]

    def _summary(self, run: Run, results: list[Result]) -> Trial:
        counters = run.recording.counters
        failures = (
            (result.check, result.findings[0].rule if result.findings else "")
            for result in results
            if result.counts_as is Verdict.FAIL
        )
        unproven = (
            result
            for check, result in zip(CHECKS, results, strict=True)
            if result.verdict is Verdict.UNPROVEN
            and check.judge(run.recording).verdict in (Verdict.PASS, Verdict.FAIL)
            and not missing_evidence(check, run.recording)
        )
        groups = [group for group in counters.groups if group.end.node in self.fabric.switches]
        shares = [g.peak_headroom / g.headroom for g in groups if g.headroom]
        shares += [p.peak_headroom / p.headroom for p in counters.pools if p.headroom]
        return Trial(
            next(failures, None),
            next(unproven, None),
            tuple(result for result in results if result.warning),
            any(group.xoffs and group.data_packets for group in groups),
            max(shares, default=0.0),
            max((pause.paused_ps for pause in counters.pauses), default=0),
            self._lab.journal,
        )


class _StopSearch(BaseException):
    """Ends `run_examples`. Hypothesis would take an Exception for a failure, and shrink it."""


def run_examples(trials: Trials, budget: Budget, count: int, deadline: float | None) -> None:
    """Play up to `count` examples, stopping at one that fails. The seed decides which."""

    @seed(trials.seed)
    @settings(
        settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.target),
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(budget.examples(trials.fabric))
    def holds(example: Example) -> None:
        if (deadline and time.time() > deadline) or trials(example).failure:
            raise _StopSearch
        target(trials(example).headroom, label="headroom")
        target(trials(example).paused_ps, label="pause")

    with suppress(_StopSearch):
        holds()
